"""TLS connections and the credentials that they need. Private to XCE."""
