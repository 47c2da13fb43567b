"""`xce cron`."""

import click

from xce.cli.definition_files import given
from xce.cli.job_tables import local
from xce.cli.job_values import Checked
from xce.cli.options import (
    as_usage_error,
    completed,
    connection_options,
    file_argument,
    json_option,
    with_client,
)
from xce.cli.render import Row, print_fields, print_json, print_notice, print_results, print_rows
from xce.cli.service_details import print_settings
from xce.client.blocking import Client
from xce.client.cron_results import CronEntry, CronRun
from xce.client.service_values import parse_name
from xce.model.time_zones import zone_named
from xce.model.units import format_duration

_name_argument = click.argument(
    "name",
    type=Checked("name", lambda name: parse_name(name, "entry")),
    shell_complete=completed("cron"),
)


@click.group()
@connection_options
def cron() -> None:
    """Run jobs on a schedule.

    NAME is NAME, ENVIRONMENT/NAME or OWNER/ENVIRONMENT/NAME. FILE may be - for standard input.
    """


def _next_run(entry: CronEntry) -> str:
    """In the entry's zone, where it can be read against the schedule."""
    if entry.next_run is None:
        return "never"
    try:
        moment = entry.next_run.astimezone(zone_named(entry.time_zone))
    except KeyError:  # This host's database lacks the zone.
        moment = entry.next_run
    return f"{moment:%Y-%m-%d %H:%M:%S %Z}"


@cron.command()
@file_argument
@json_option
@with_client
def apply(client: Client, file: str, as_json: bool) -> None:
    """Make an entry from a file, or replace the one of that name.

    \b
      name = "nightly"
      schedule = "30 2 * * *"
      shell = "make test"
    """
    change = client.apply_cron(**given(file))
    if as_json:
        print_json(change.to_json())
        return
    done = "Applied" if change.changed else "Nothing changed for"
    print_notice(f"{done} {change.full_name}.")
    print_notice(f"Its next run: {_next_run(client.cron_entry(change.full_name))}.")


@cron.command("list")
@click.option("--owner", "--user", metavar="NAME", help="Only this user's.")
@json_option
@with_client
def list_entries(client: Client, owner: str | None, as_json: bool) -> None:
    """List everyone's entries, with the next run of each."""
    with as_usage_error():
        found = client.cron_entries(owner=owner)
    none = "There are no such entries. Make one with: xce cron apply FILE"
    print_results(found, as_json, _entry_row, none)


def _entry_row(entry: CronEntry) -> Row:
    return {
        "OWNER": entry.owner,
        "ENVIRONMENT": entry.environment,
        "NAME": entry.name,
        "SCHEDULE": entry.schedule,
        "ZONE": entry.time_zone,
        "NEXT RUN": _next_run(entry),
        "ACTIVE JOB": entry.active_job_id,
    }


@cron.command()
@_name_argument
@json_option
@with_client
def show(client: Client, name: str, as_json: bool) -> None:
    """Show an entry, its next run and its latest ones."""
    entry = client.cron_entry(name)
    if as_json:
        print_json(entry.to_json())
        return
    print_fields(
        (
            ("Entry", entry.full_name),
            ("Schedule", f"{entry.schedule} ({entry.time_zone})"),
            ("Next run", _next_run(entry)),
            ("On collision", entry.on_collision),
            ("Catch up", format_duration(entry.catch_up_ms)),
            ("Active job", entry.active_job_id),
        )
    )
    if entry.runs:
        print()
        print_rows(list(map(_run_row, entry.runs)))
    print_settings(entry.settings)


def _run_row(run: CronRun) -> Row:
    return {
        "TIME": local(run.at),
        "TICK": local(run.tick),
        "BY": run.user,
        "JOB": run.job_id,
        "NOTE": run.note,
    }


@cron.command()
@_name_argument
@json_option
@with_client
def run(client: Client, name: str, as_json: bool) -> None:
    """Make an entry's job now, and print its id."""
    change = client.run_cron(name)
    if as_json:
        print_json(change.to_json())
    else:
        print(change.job_id)


@cron.command()
@_name_argument
@json_option
@with_client
def remove(client: Client, name: str, as_json: bool) -> None:
    """Forget an entry. A run that has begun goes on."""
    change = client.remove_cron(name)
    if as_json:
        print_json(change.to_json())
    else:
        print_notice(f"Removed {change.full_name}.")
