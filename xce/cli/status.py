"""`xce ctrlstatus`: what each controller says of itself."""

from typing import TYPE_CHECKING

import click

from xce.cli.options import json_option, with_client
from xce.cli.render import print_json, print_notice, print_table
from xce.client.health import DEGRADED, HEALTHY
from xce.model.text import printable
from xce.model.units import format_duration

if TYPE_CHECKING:
    from xce.client.blocking import Client
    from xce.client.cluster_results import ClusterStatus, Controller

NOTABLE_SKEW_MS = 2000


@click.command()
@json_option
@with_client
def ctrlstatus(client: "Client", as_json: bool) -> None:
    """Show the controllers, and which one is the primary.

    Exits 0 when all vote and follow one primary, 1 when there is a primary but a controller is
    missing, fenced (cut off or damaged) or still catching up, and 2 when there is none.
    """
    status = client.status()
    if as_json:
        print_json(status.to_json())
    else:
        click.echo(printable(_headline(status)))
        print_table(
            ("NAME", "ADDRESS", "ROLE", "TERM", "COMMITTED", "APPLIED", "CONFIG", "NOTE"),
            map(_row, status.controllers),
        )
        if advice := _advice(status):
            print_notice(advice)
    for warning in status.warnings:
        print_notice(f"Warning: {warning}.")
    click.get_current_context().exit(status.health)


def _headline(status: "ClusterStatus") -> str:
    if status.cluster is None:
        return "No controller answered."
    if status.primary is None:
        return f"Cluster {status.cluster} has no primary."
    condition = "healthy" if status.health == HEALTHY else "degraded"
    return f"Cluster {status.cluster} is {condition}. The primary is {status.primary}."


def _row(controller: "Controller") -> tuple[object, ...]:
    return (
        controller.name,
        controller.address,
        controller.role or "unreachable",
        controller.term,
        controller.committed_lsn,
        controller.applied_lsn,
        controller.config_version,
        "; ".join(_notes(controller)),
    )


def _notes(controller: "Controller") -> list[str]:
    notes = [controller.error] if controller.error else []
    if controller.fenced:
        notes.append(f"fenced: {controller.fenced_reason or 'no reason given'}")
    if abs(skew_ms := controller.clock_skew_ms or 0) >= NOTABLE_SKEW_MS:
        direction = "ahead of" if skew_ms > 0 else "behind"
        notes.append(f"its clock is {format_duration(abs(skew_ms))} {direction} this host's")
    return notes


def _advice(status: "ClusterStatus") -> str:
    if status.health == HEALTHY:
        return ""
    if status.cluster is None:
        return "Start the controllers (`xce up` for a local cluster), or check the addresses."
    missing = [each.name or each.address for each in status.controllers if not each.reachable]
    step = f"Start or reconnect {', '.join(missing)}." if missing else "See the controllers' logs."
    if status.health == DEGRADED and 2 * len(missing) >= len(status.controllers):
        return f"No majority answered, and a primary can't go on without one. {step}"
    if status.health == DEGRADED:
        return f"The cluster works, but can survive fewer failures. {step}"
    return f"Running jobs go on, but nothing else does until a majority is connected. {step}"
