"""Runs the jobs that one cluster, the home, leases to it on another, the site."""
