"""LSF's commands."""
