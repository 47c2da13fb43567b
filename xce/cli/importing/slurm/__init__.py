"""Reading `slurm.conf`."""
