"""`xce provider`."""

import click


@click.group()
def provider() -> None:
    """Start hosts for waiting jobs, and return idle ones."""
