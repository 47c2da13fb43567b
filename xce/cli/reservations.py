"""`xce reserve` and `xce reservation`."""

from collections.abc import Callable
from typing import Any

import click

from xce.cli.filters import warn_of_unknown_queue
from xce.cli.job_flags import job_flag
from xce.cli.job_tables import local
from xce.cli.job_values import Checked
from xce.cli.lending_values import SESSION, loan_row
from xce.cli.options import (
    Function,
    as_usage_error,
    completed,
    connection_options,
    decorated,
    json_option,
    max_wait_option,
    with_client,
)
from xce.cli.render import print_json, print_line, print_notice, print_results
from xce.cli.reservation_details import print_reservation, reservation_row
from xce.cli.reservation_waits import report_grant
from xce.client.blocking import Client
from xce.client.operations.reservations import parse_reservation_id
from xce.model import limits
from xce.model.text import counted

_ID = Checked("id", parse_reservation_id)
_RESOURCE_KEYS = ("name", "count", "cpus", "mem", "gpus", "on", "prefer")
_HOST: dict[str, Any] = {"metavar": "HOST", "shell_complete": completed("hosts")}
_QUEUE: dict[str, Any] = {"metavar": "NAME", "shell_complete": completed("queues")}

id_argument = click.argument(
    "reservation_id", metavar="ID", type=_ID, shell_complete=completed("reservations")
)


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
    return {key: options.pop(key) for key in _RESOURCE_KEYS}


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
    asked = found.resources[: resource["count"]]
    report_grant(client, found, asked, wait=wait, max_wait=max_wait, as_json=as_json)


@click.group()
@connection_options
def reservation() -> None:
    """List, show, expand, renew or release what `xce reserve` has set aside."""


@reservation.command("list")
@click.option("--all", "-a", "with_ended", is_flag=True, help="Those that have ended too.")
@click.option("--user", metavar="NAME|all", default="all", help="Only this user's.")
@click.option("--queue", **_QUEUE, help="Only in this queue.")
@json_option
@with_client
def list_reservations(
    client: Client, with_ended: bool, user: str, queue: str | None, as_json: bool
) -> None:
    """List every user's reservations that wait or hold something."""
    found = [
        each
        for each in client.reservations(all=with_ended)
        if user in ("all", each.user) and queue in (None, each.queue)
    ]
    if not found:
        warn_of_unknown_queue(client, queue)
    none = "No reservations." + " Add --all for those that have ended." * (not with_ended)
    print_results(found, as_json, reservation_row, none)


@reservation.command()
@id_argument
@json_option
@with_client
def show(client: Client, reservation_id: str, as_json: bool) -> None:
    """Show one: where each of its resources is, or why it waits."""
    found = client.reservation(reservation_id)
    if as_json:
        print_json(found.to_json())
    else:
        print_reservation(found)


@reservation.command("wait")
@id_argument
@max_wait_option
@json_option
@with_client
def wait_for(client: Client, reservation_id: str, max_wait: float | None, as_json: bool) -> None:
    """Wait until none of its resources is pending. Exits 0 if all were granted."""
    found = client.reservation(reservation_id)
    asked = [each for each in found.resources if each.state != "released"] or found.resources
    report_grant(client, found, asked, wait=True, max_wait=max_wait, as_json=as_json)


@reservation.command()
@id_argument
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
    with as_usage_error():
        client.expand_reservation(reservation_id, resource, **options)
    found = client.reservation(reservation_id)
    asked = found.resources[-resource["count"] :]
    if not as_json:
        print_notice(f"Asked for {counted(len(asked), 'more resource')} in {found.id}.")
    report_grant(client, found, asked, wait=wait, max_wait=max_wait, as_json=as_json)


@reservation.command()
@id_argument
@click.option("--ttl", metavar="DURATION", help="From now.  [default: its time to live]")
@json_option
@with_client
def renew(client: Client, reservation_id: str, ttl: str | None, as_json: bool) -> None:
    """Make it last longer, or end sooner."""
    with as_usage_error():
        client.renew_reservation(reservation_id, ttl)
    found = client.reservation(reservation_id)
    if as_json:
        print_json(found.to_json())
    else:
        until = f" until {local(found.until)}" if found.until else ", from when it is granted"
        print_notice(f"Renewed {found.id}{until}.")


@reservation.command()
@click.argument(
    "reservation_id",
    metavar="[ID]",
    type=_ID,
    required=False,
    shell_complete=completed("reservations"),
)
@click.option(
    "--resource", "names", metavar="NAME", multiple=True, help="Only this one of ID's. Repeatable."
)
@click.option("--queue", **_QUEUE, help="For its operators: everyone's in this queue.")
@click.option(
    "--session",
    metavar="ID",
    type=SESSION,
    shell_complete=completed("sessions"),
    help="All that this session holds.",
)
@click.option("--cache/--no-cache", default=True, help="Let the queue keep them, if it caches.")
@json_option
@with_client
def release(
    client: Client,
    /,
    reservation_id: str | None,
    names: tuple[str, ...],
    cache: bool,
    as_json: bool,
    **whose: Any,
) -> None:
    """Give resources back. The jobs that run on them are stopped."""
    if sum(each is not None for each in (reservation_id, *whose.values())) != 1:
        raise click.UsageError("Say which reservations: give one of an id, --queue and --session.")
    if names and reservation_id is None:
        raise click.UsageError("--resource is a part of one reservation. Give that one's id.")
    with as_usage_error():
        if reservation_id is None:
            count = client.release_reservations(cache=cache, **whose)
        else:
            count = client.release_reservation(reservation_id, names or None, cache=cache)
    _report(count, f"Released {counted(count, 'resource')}.", as_json)


@reservation.command("cache")
@click.option("--queue", **_QUEUE, help="Only this queue's.")
@json_option
@with_client
def list_cache(client: Client, queue: str | None, as_json: bool) -> None:
    """List the released resources that queues keep for their next reservations."""
    found = [e for e in client.loans() if e.kind == "cached" and queue in (None, e.queue)]
    if not found:
        warn_of_unknown_queue(client, queue)
    print_results(found, as_json, loan_row, "Nothing is cached.")


@reservation.command("empty-cache")
@click.option("--queue", **_QUEUE, help="Only this queue's.")
@json_option
@with_client
def empty_cache(client: Client, queue: str | None, as_json: bool) -> None:
    """Free the cached resources at once."""
    if queue is not None and not queue.strip():
        raise click.UsageError("--queue is empty. Name a queue, or leave it out for all of them.")
    with as_usage_error():
        count = client.empty_cache(queue)
    _report(count, f"Freed {counted(count, 'cached resource')}.", as_json)


def _report(count: int, done: str, as_json: bool) -> None:
    if as_json:
        print_json({"count": count})
    else:
        print_notice(done)
