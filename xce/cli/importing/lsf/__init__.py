"""Reading the configuration files of LSF."""
