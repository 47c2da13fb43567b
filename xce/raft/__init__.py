"""Raft without input or output: time and messages come in, writes and messages go out."""
