"""Runs jobs on one host: an agent that talks to the cluster, and a keeper that owns the jobs."""
