"""`xce executor`."""

import click


@click.command()
def executor() -> None:
    """Lease jobs from this cluster, and run them on another."""
