"""A controller's data directory: its identity, Raft's log and its snapshots."""
