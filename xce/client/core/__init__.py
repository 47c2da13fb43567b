"""Every decision that a client makes, with no socket or clock. Start at `machine.ClientCore`."""
