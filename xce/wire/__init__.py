"""Frames and their Cap'n Proto encoding. Private to XCE."""
