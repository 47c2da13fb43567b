"""`xce events`, `xce whoami` and `xce log-level`."""

from typing import Any

import click

from xce.cli.filters import job_filters
from xce.cli.job_tables import local
from xce.cli.options import as_usage_error, completed, json_option, with_client
from xce.cli.render import print_fields, print_json, print_json_line, print_line, print_notice
from xce.client.blocking import Client
from xce.client.monitor_results import ClusterEvent
from xce.model.monitor_messages import LogLevel
from xce.model.text import counted

LEVELS = click.Choice([level.name.lower() for level in LogLevel], case_sensitive=False)


@click.command()
@click.option("--after", metavar="CURSOR", help="Go on behind that event, without a snapshot.")
@click.option(
    "--snapshot/--no-snapshot", default=True, help="Begin with how things stand.  [default: yes]"
)
@job_filters
@json_option
@with_client
def events(client: Client, /, as_json: bool, **options: Any) -> None:
    """Print how things stand, and then every change, until Ctrl-C.

    With --json each event is one line, with its cursor, and a heartbeat comes after 5 s of quiet.
    With a filter, only jobs are told of. It exits 1 rather than leave a gap.
    """
    with as_usage_error():
        for event in client.events(**options):
            if as_json:
                print_json_line(event.to_json())
            elif event.kind == "ready":
                print_notice("Up to date. Changes follow.")
            elif event.state:
                print_line(_line(event))


def _line(event: ClusterEvent) -> str:
    state = f"version {event.state}" if event.kind == "config" else event.state
    details = [event.reason]
    if job := event.job:
        hosts = f"on {job.workers[0]}" if job.workers and not job.finished else ""
        details = [f"({job.name})" if job.name else "", f"of {job.user}", hosts, event.reason]
        if job.counts:
            details.append(
                " ".join(f"{name}={count}" for name, count in job.counts.items() if count)
            )
    words = (local(event.at), f"{event.kind:<7}", event.id, state, *details)
    return "  ".join(word for word in words if word)


@click.command()
@json_option
@with_client
def whoami(client: Client, as_json: bool) -> None:
    """Say whom the cluster takes you for."""
    caller = client.whoami()
    if as_json:
        print_json(caller.to_json())
        return
    print_fields(
        [
            ("User", caller.user),
            ("Role", caller.role),
            ("Token", caller.token),
            ("Expires", caller.expires_at and local(caller.expires_at)),
            ("Operates", ", ".join(caller.operates)),
        ]
    )


@click.command("log-level")
@click.argument("level", type=LEVELS)
@click.option("--controller", metavar="NAME", help="Only this one.  [default: every controller]")
@click.option(
    "--workers",
    metavar="NAME",
    shell_complete=completed("hosts"),
    help="These workers instead: a name, a glob, a host group or all.",
)
@json_option
@with_client
def log_level(
    client: Client, level: str, controller: str | None, workers: str | None, as_json: bool
) -> None:
    """Set what running daemons log, until they restart."""
    with as_usage_error():
        count = client.set_log_level(level, controller=controller, workers=workers)
    if as_json:
        print_json({"count": count})
    else:
        told = counted(count, "controller" if workers is None else "worker")
        print_notice(f"Set the log level of {told} to {level}.")
