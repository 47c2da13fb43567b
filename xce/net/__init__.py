"""TLS connections, credentials, and the files that hold them."""
