"""Every decision that a controller makes. Pure, so that the simulator runs this same code."""
