"""Reads the files of services and cron entries, and mappings with the same keys."""
