"""`xce maintenance`."""

from typing import Any

import click

from xce.cli.job_tables import local
from xce.cli.options import as_usage_error, connection_options, json_option, with_client
from xce.cli.render import Row, print_results
from xce.cli.site_control import host_argument, reason_option, report_hosts
from xce.client.blocking import Client
from xce.client.site_results import Maintenance


@click.group()
@connection_options
def maintenance() -> None:
    """Drain hosts at a set time, and bring them back.

    NAME is a worker's name, a glob such as 'gpu*', a host group, or `all`.
    """


@maintenance.command()
@host_argument
@click.option("--start", metavar="TIME", help="Such as 18:00, +2h or a date.  [default: now]")
@click.option("--end", metavar="TIME", help="When they come back. It is read from the start on.")
@click.option(
    "--duration",
    metavar="DURATION",
    help="How long, in place of --end.  [default: until `xce maintenance end`]",
)
@reason_option
@click.option("--requeue", is_flag=True, help="At the start, run their batch jobs again elsewhere.")
@json_option
@with_client
def schedule(client: Client, /, name: str, as_json: bool, **window: Any) -> None:
    """Set hosts' maintenance. No job starts there that would run into it."""
    with as_usage_error():
        count = client.schedule_maintenance(name, **window)
    report_hosts(count, "Scheduled the maintenance of", as_json)


@maintenance.command()
@json_option
@with_client
def status(client: Client, as_json: bool) -> None:
    """List the hosts whose maintenance is scheduled, draining or drained.

    The answers are those of the sessions that were asked to give back what they hold there.
    """
    print_results(client.maintenance(), as_json, _row, "No maintenance is scheduled.")


def _row(window: Maintenance) -> Row:
    return {
        "HOST": window.worker,
        "STATE": window.state,
        "JOBS": window.jobs,
        "START": local(window.start),
        "END": local(window.end),
        "BY": window.user,
        "ANSWERS": ", ".join(
            f"{each.name} ({each.session}) {each.answer}" for each in window.inverse_offers
        ),
        "REASON": window.reason,
    }


@maintenance.command()
@host_argument
@json_option
@with_client
def end(client: Client, name: str, as_json: bool) -> None:
    """Bring hosts back, or call off what is scheduled for them."""
    with as_usage_error():
        report_hosts(client.end_maintenance(name), "Ended the maintenance of", as_json)
