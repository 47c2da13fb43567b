"""Turning the configuration of LSF or Slurm into `cluster.toml`."""
