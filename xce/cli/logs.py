"""`xce logs`."""

import os
import select
from collections.abc import Iterable

import click

from xce.cli.job_values import job_id_argument
from xce.cli.options import with_client
from xce.client.blocking import Client

STDOUT, STDERR = 1, 2


def copy_chunks(chunks: Iterable[bytes], descriptor: int) -> None:
    """Write each chunk as it comes, byte for byte and unbuffered."""
    for chunk in chunks:
        rest = memoryview(chunk)
        while rest:
            try:
                rest = rest[os.write(descriptor, rest) :]
            except BlockingIOError:  # Some parents hand over a non-blocking pipe.
                select.select([], [descriptor], [])


@click.command()
@job_id_argument
@click.option("--stderr", is_flag=True, help="Print its stderr instead of its stdout.")
@click.option(
    "--follow", "-f", is_flag=True, help="Keep printing, through retries, until it has finished."
)
@click.option(
    "--attempt",
    type=click.IntRange(min=1),
    metavar="N",
    help="Which run of the job.  [default: the latest]",
)
@with_client
def logs(client: Client, job_id: str, stderr: bool, follow: bool, attempt: int | None) -> None:
    """Print a job's output."""
    read = client.follow if follow else client._log_chunks
    copy_chunks(read(job_id, stderr, attempt), STDOUT)
