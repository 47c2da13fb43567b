"""`xce reservation`."""

from typing import Any

import click

from xce.cli.filters import warn_of_unknown_queue
from xce.cli.job_tables import local
from xce.cli.lending_values import (
    RESERVATION,
    SESSION,
    find_session,
    loan_row,
    reservation_argument,
)
from xce.cli.options import (
    as_usage_error,
    completed,
    connection_options,
    json_option,
    max_wait_option,
    with_client,
)
from xce.cli.render import print_json, print_notice, print_results
from xce.cli.reservation_details import print_reservation, reservation_row
from xce.cli.reservation_waits import report_grant, unreleased
from xce.cli.reserving import expand
from xce.client.blocking import Client
from xce.model.errors import Refused, XceError
from xce.model.text import counted

_EXPLAINED = 20  # Of the pending ones in a list. Each takes a request.
_QUEUE: dict[str, Any] = {"metavar": "NAME", "shell_complete": completed("queues")}


@click.group()
@connection_options
def reservation() -> None:
    """List, show, expand, renew or release what `xce reserve` has set aside."""


reservation.add_command(expand)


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
    pending = [place for place, each in enumerate(found) if each.state == "pending"]
    for place in pending[:_EXPLAINED]:
        found[place] = client.reservation(found[place].id)
    none = "No reservations." + " Add --all for those that have ended." * (not with_ended)
    print_results(found, as_json, reservation_row, none)


@reservation.command()
@reservation_argument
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
@reservation_argument
@max_wait_option
@json_option
@with_client
def wait_for(client: Client, reservation_id: str, max_wait: float | None, as_json: bool) -> None:
    """Wait until none of its resources is pending. Exits 0 if all were granted."""
    found = client.reservation(reservation_id)
    report_grant(client, found, unreleased(found), wait=True, max_wait=max_wait, as_json=as_json)


@reservation.command()
@reservation_argument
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
    "reservation_ids",
    metavar="[ID]...",
    type=RESERVATION,
    nargs=-1,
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
    reservation_ids: tuple[str, ...],
    names: tuple[str, ...],
    queue: str | None,
    session: str | None,
    cache: bool,
    as_json: bool,
) -> None:
    """Give resources back. The jobs that run on them are stopped."""
    if bool(reservation_ids) + (queue is not None) + (session is not None) != 1:
        raise click.UsageError("Say which reservations: give either ids, --queue or --session.")
    if names and len(reservation_ids) != 1:
        raise click.UsageError("--resource is a part of one reservation. Give that one's id.")
    _check_is_not_empty(queue)
    count, refusals = 0, []
    with as_usage_error():
        if not reservation_ids:
            holder = session and find_session(client, session).id
            count = client.release_reservations(queue=queue, session=holder, cache=cache)
        for each in reservation_ids:
            try:
                count += client.release_reservation(each, names or None, cache=cache)
            except Refused as error:
                refusals.append(str(error))
    if count or not refusals:
        done = (
            f"Released {counted(count, 'resource')}." if count else "Nothing was left to release."
        )
        _report(count, done, as_json)
    if refusals:
        raise XceError("\n".join(refusals))


def _check_is_not_empty(queue: str | None) -> None:
    """An unset shell variable must not mean every queue."""
    if queue is not None and not queue.strip():
        raise click.UsageError("--queue is empty. Name a queue: `xce queues` lists them.")


@reservation.command("cache")
@click.option("--queue", **_QUEUE, help="Only this queue's.")
@json_option
@with_client
def list_cache(client: Client, queue: str | None, as_json: bool) -> None:
    """List the released resources that queues keep for reuse."""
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
    _check_is_not_empty(queue)
    with as_usage_error():
        count = client.empty_cache(queue)
    _report(count, f"Freed {counted(count, 'cached resource')}.", as_json)


def _report(count: int, done: str, as_json: bool) -> None:
    if as_json:
        print_json({"count": count})
    else:
        print_notice(done)
