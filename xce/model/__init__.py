"""Typed records, commands, messages, units and errors. Pure, and private to XCE."""
