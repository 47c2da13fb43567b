"""A write-ahead log and snapshot files that survive power loss."""
