"""Starts and returns hosts as the cluster asks."""
