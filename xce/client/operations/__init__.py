"""The clients' methods, written once for both. `steps` says how."""
