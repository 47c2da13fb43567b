"""Asking for resources: `xce reserve` and `xce reservation expand`."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import click

from xce.cli.job_flags import job_flag
from xce.cli.lending_values import reservation_argument
from xce.cli.options import (
    Function,
    as_usage_error,
    completed,
    decorated,
    json_option,
    max_wait_option,
    with_client,
)
from xce.cli.render import print_line, print_notice
from xce.cli.reservation_waits import report_grant, unreleased
from xce.client.blocking import Client
from xce.client.operations.reservations import RESOURCE_KEYS
from xce.client.reservation_results import Reservation
from xce.model import limits
from xce.model.text import counted

_HOST: dict[str, Any] = {"metavar": "HOST", "shell_complete": completed("hosts")}


def asking_options(command: Function) -> Function:
    flags: list[Callable[[Function], Function]] = [
        click.option(
            "--count",
            metavar="N",
            type=click.IntRange(1, limits.RESOURCES_PER_ASK),
            default=1,
            help="How many resources, each on one host.  [default: 1]",
        ),
        click.option("--cpus", metavar="N", help="CPUs of each, such as 4 or 0.5.  [default: 1]"),
        click.option("--mem", metavar="SIZE", help="Memory of each, such as 2G.  [default: none]"),
        click.option("--gpus", metavar="N", help="GPUs of each.  [default: 0]"),
        click.option("--on", **_HOST, help="Only on this host."),
        click.option("--prefer", **_HOST, help="On this host if it has room, or else on another."),
        click.option(
            "--name", metavar="TEXT", help="Their name, to release them by.  [default: a number]"
        ),
        click.option(
            "--gang/--no-gang", default=True, help="Grant all or none, or else each as it fits."
        ),
        click.option(
            "--patience",
            metavar="DURATION",
            help="Reject what is not granted within this long.  [default: never]",
        ),
        click.option("--key", metavar="TEXT", help="A repeat with this key asks for no more."),
        click.option("--wait", is_flag=True, help="Return once granted, or exit 1 with why not."),
        max_wait_option,
    ]
    return decorated(command, flags)


def _take_resource(options: dict[str, Any]) -> dict[str, Any]:
    if options["on"] is not None and options["prefer"] is not None:
        raise click.UsageError("Give --on or --prefer, not both.")
    return {key: options.pop(key) for key in RESOURCE_KEYS}


@click.command()
@asking_options
@click.option(
    "--ttl", metavar="DURATION", help="How long it lasts from when it is granted.  [default: 1h]"
)
@job_flag("begin")
@job_flag("queue")
@click.option("--project", metavar="NAME", help="The project that it counts under.")
@click.option(
    "--tier",
    type=click.Choice(("preferred", "preemptible"), case_sensitive=False),
    help="A preferred one needs a quota, and is never preempted.  [default: preemptible]",
)
@job_flag("priority")
@job_flag("tolerate")
@click.option("--user", metavar="NAME", help="For an operator: whose it is.  [default: yours]")
@json_option
@with_client
def reserve(
    client: Client, /, wait: bool, max_wait: float | None, as_json: bool, **options: Any
) -> None:
    """Set resources aside for your jobs, and print the reservation's id.

    \b
      id=$(xce reserve --count 2 --cpus 4 --mem 8G --ttl 2h --wait)
      xce run --in $id -- make -j4
      xce reservation release $id
    """
    resource = _take_resource(options)
    given = {keyword: value for keyword, value in options.items() if value is not None}
    with as_usage_error():
        reservation_id = client.reserve(resource, **given)
    if not as_json:
        print_line(reservation_id)
    found = client.reservation(reservation_id)
    _warn_if_not_booked(client, found)
    asked = found.resources[: resource["count"]]
    report_grant(client, found, asked, wait=wait, max_wait=max_wait, as_json=as_json)


def _warn_if_not_booked(client: Client, found: Reservation) -> None:
    if found.state != "pending" or not found.begin or found.begin <= datetime.now(UTC):
        return
    if found.queue not in client.whoami().operates:
        print_notice(
            f"Warning: {found.id} only joins the line at its begin time. To have the room kept "
            "free, ask an operator to reserve it for you, with --user."
        )


@click.command()
@reservation_argument
@asking_options
@json_option
@with_client
def expand(
    client: Client,
    /,
    reservation_id: str,
    wait: bool,
    max_wait: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Ask for more resources, on the reservation's own terms."""
    resource = _take_resource(options)
    earlier = {each.job_id for each in client.reservation(reservation_id).resources}
    with as_usage_error():
        client.expand_reservation(reservation_id, resource, **options)
    found = client.reservation(reservation_id)
    if asked := [each for each in found.resources if each.job_id not in earlier]:
        done = f"Asked for {counted(len(asked), 'more resource')} in {found.id}."
    else:
        asked, done = unreleased(found), f"{found.id} already has the request with that key."
    if not as_json:
        print_notice(done)
    report_grant(client, found, asked, wait=wait, max_wait=max_wait, as_json=as_json)
