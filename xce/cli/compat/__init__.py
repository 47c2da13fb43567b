"""The commands of LSF and Slurm, as translations onto the client."""
