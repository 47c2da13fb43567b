"""`xce workers` and `xce queues`."""

from typing import TYPE_CHECKING

import click

from xce.cli.options import json_option, with_client
from xce.cli.render import print_json, print_notice, print_table
from xce.model.units import format_size

if TYPE_CHECKING:
    from xce.client.blocking import Client
    from xce.client.results import Worker

stale_option = click.option(
    "--stale", is_flag=True, help="Let any controller answer, even without a primary. It may lag."
)


@click.command()
@stale_option
@json_option
@with_client
def workers(client: "Client", stale: bool, as_json: bool) -> None:
    """List the workers, with what is in use on each."""
    found = client.workers(stale=stale)
    if as_json:
        print_json([worker.to_json() for worker in found])
        return
    print_table(("NAME", "STATE", "JOBS", "CPUS", "MEMORY", "SINCE"), map(_worker_row, found))
    if not found:
        print_notice("No worker has joined. Start one with: xce worker --config worker.toml")


def _worker_row(worker: "Worker") -> tuple[object, ...]:
    return (
        worker.name,
        worker.state if worker.takes_jobs else f"{worker.state} (takes no jobs)",
        worker.jobs,
        f"{worker.cpus_used}/{worker.cpus}",
        f"{format_size(worker.mem_used)}/{format_size(worker.mem)}",
        f"{worker.since.astimezone():%Y-%m-%d %H:%M:%S}",
    )


@click.command()
@stale_option
@json_option
@with_client
def queues(client: "Client", stale: bool, as_json: bool) -> None:
    """List the queues, highest priority first."""
    found = client.queues(stale=stale)
    if as_json:
        print_json([queue.to_json() for queue in found])
        return
    print_table(
        ("NAME", "PRIORITY", "DEFAULT", "PENDING", "HELD", "RUNNING"),
        (
            (
                queue.name,
                queue.priority,
                "yes" if queue.default else None,
                queue.pending,
                queue.held,
                queue.running,
            )
            for queue in found
        ),
    )
