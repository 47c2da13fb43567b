"""`xce kill`, `xce hold` and `xce release`."""

import click

from xce.cli.job_values import SIGNAL, job_ids_argument
from xce.cli.options import with_client
from xce.client.blocking import Client


@click.command()
@job_ids_argument
@click.option(
    "--signal",
    "-s",
    type=SIGNAL,
    help="Only deliver this signal, such as USR1, sighup or 10. KILL cancels at once.",
)
@click.option(
    "--force",
    is_flag=True,
    help="For admins: make a stuck job `cancelled` and free its resources, without waiting.",
)
@with_client
def kill(client: Client, job_ids: tuple[str, ...], signal: str | None, force: bool) -> None:
    """Cancel jobs, or send them a signal.

    A running job gets SIGTERM, and SIGKILL 10 s later. `xce wait` returns once it has ended.
    """
    if force and signal:
        raise click.UsageError("Give --force or --signal, not both.")
    client.kill(*job_ids, signal=signal, force=force)


@click.command()
@job_ids_argument
@with_client
def hold(client: Client, job_ids: tuple[str, ...]) -> None:
    """Keep pending jobs from starting."""
    client.hold(*job_ids)


@click.command()
@job_ids_argument
@with_client
def release(client: Client, job_ids: tuple[str, ...]) -> None:
    """Let held jobs start."""
    client.release(*job_ids)
