"""The clients. Their public names are the ones that `xce` itself exports."""
