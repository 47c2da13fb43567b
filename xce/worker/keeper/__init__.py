"""The keeper process: one thread, few imports, and the parent of every job."""
