"""Daemons that join a cluster to another site, or to a source of hosts, as its clients."""
