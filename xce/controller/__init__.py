"""A controller: its pure core, and what joins that to the disk and the network."""
