"""`xce session`."""

from collections.abc import Sequence
from typing import NamedTuple

import click

from xce.cli.inventory import print_workers
from xce.cli.job_tables import local, print_jobs
from xce.cli.lending_values import SESSION, amounts_text, find_session, loan_row
from xce.cli.options import completed, connection_options, json_option, with_client
from xce.cli.render import Row, print_fields, print_json, print_notice, print_results, print_rows
from xce.cli.reservation_details import reservation_row
from xce.client.blocking import Client
from xce.client.offer_results import Loan
from xce.client.reservation_results import Reservation
from xce.client.results import Job
from xce.client.session_results import Session
from xce.client.session_values import parse_session
from xce.client.site_results import Worker
from xce.model.session_ids import format_session
from xce.model.units import format_duration

_PLACED = ("running", "suspended", "unknown")

id_argument = click.argument(
    "session_id", metavar="ID", type=SESSION, shell_complete=completed("sessions")
)


class Holdings(NamedTuple):
    reservations: Sequence[Reservation] = ()
    open_offers: Sequence[Loan] = ()
    tasks: Sequence[Job] = ()
    nodes: Sequence[Worker] = ()
    leased: Sequence[Job] = ()


@click.group()
@connection_options
def session() -> None:
    """List, show or close the sessions of other schedulers."""


@session.command("list")
@json_option
@with_client
def list_sessions(client: Client, as_json: bool) -> None:
    """List the sessions, with what each holds."""
    print_results(client.sessions(), as_json, _row, "No sessions.")


def _state(found: Session) -> str:
    return ("connected" if found.connected else "silent") + ",suppressed" * found.suppressed


def _row(found: Session) -> Row:
    return {
        "ID": found.id,
        "KIND": found.kind,
        "NAME": found.name,
        "USER": found.user,
        "STATE": _state(found),
        "ROLE": found.role,
        "QUEUES": ",".join(found.queues),
        "WATCHES": found.host,
        "HOLDS": amounts_text(found.holds),
        "JOBS": found.jobs,
        "OFFERS": found.offers or None,
        "OPENED": local(found.opened_at),
    }


@session.command()
@id_argument
@json_option
@with_client
def show(client: Client, session_id: str, as_json: bool) -> None:
    """Show one, with its reservations, its offers and tasks, or its nodes and leased jobs."""
    found = find_session(client, session_id)
    holdings = _holdings(client, found)
    if as_json:
        parts = holdings._asdict().items()
        print_json(found.to_json() | {name: [e.to_json() for e in part] for name, part in parts})
        return
    _print_terms(found)
    for rows in (
        map(reservation_row, holdings.reservations),
        map(_offer_row, holdings.open_offers),
    ):
        if listed := list(rows):
            print()
            print_rows(listed)
    if holdings.nodes:
        print()
        print_workers(holdings.nodes)
    if jobs := holdings.tasks or holdings.leased:
        print()
        print_jobs(jobs)


def _holdings(client: Client, found: Session) -> Holdings:
    if found.kind == "holder":
        return Holdings([each for each in client.reservations() if each.session == found.id])
    if found.kind == "framework":
        jobs = client.jobs(state=_PLACED, user=found.user) if found.jobs else []
        return Holdings(
            open_offers=[each for each in client.loans() if each.session == found.id],
            tasks=[each for each in jobs if each.session == found.id],
        )
    if found.kind != "executor":
        return Holdings()
    nodes = [each for each in client.workers() if each.executor == found.id]
    busy = (node.name for node in nodes if node.jobs)
    return Holdings(nodes=nodes, leased=[job for name in busy for job in client.jobs(worker=name)])


def _print_terms(found: Session) -> None:
    print_fields(
        (
            ("Session", found.id),
            ("Kind", found.kind),
            ("Name", found.name),
            ("User", found.user),
            ("State", _state(found)),
            ("Instance", found.instance),
            ("Opened", local(found.opened_at)),
            ("Failover timeout", format_duration(found.failover_timeout_ms)),
            ("Unacknowledged notices", found.unacknowledged),
            ("Holds", amounts_text(found.holds)),
            ("Watches", found.host),
            ("Role", found.role),
            ("Queues", ",".join(found.queues)),
            ("Project", found.project),
            ("Tolerates", ",".join(found.tolerate)),
            ("Revocable offers", "yes" if found.revocable else None),
            *((f"Reports in {name}", amounts_text(e)) for name, e in found.reported.items()),
        )
    )


def _offer_row(offer: Loan) -> Row:
    kind = "reserved" if offer.reserved else "revocable" if offer.revocable else None
    return {"OFFER": offer.id, "OF": kind} | loan_row(offer)


@session.command()
@id_argument
@json_option
@with_client
def close(client: Client, session_id: str, as_json: bool) -> None:
    """End one: release its reservations, kill its tasks, and let its leases expire."""
    client.unregister(session_id)
    closed = format_session(parse_session(session_id).id)
    if as_json:
        print_json({"id": closed})
    else:
        print_notice(f"Closed session {closed}.")
