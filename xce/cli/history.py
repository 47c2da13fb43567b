"""`xce history` and `xce usage`."""

import csv
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

from xce.cli.job_tables import print_jobs
from xce.cli.job_values import JOB_ID, STATES
from xce.cli.options import Function, completed, json_option, with_client
from xce.cli.render import print_json, print_notice, print_table
from xce.client.blocking import Client
from xce.client.history_results import UsageRow
from xce.client.result_base import Result
from xce.model.errors import InvalidInput
from xce.model.text import printable
from xce.model.units import format_size

_JOB_COLUMNS = (
    *("id", "name", "user", "project", "queue", "state", "exit_code", "signal", "attempt"),
    *("workers", "cpus", "mem", "submitted_at", "started_at", "finished_at", "reason"),
)
_GROUP_COLUMNS = ("period", "user", "project", "queue")
# Where a spreadsheet may see a cell begin: some split at semicolons, whatever the quotes say.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")

_SHARED_OPTIONS = (
    click.option("--since", metavar="TIME", help="Finished from then: 2026-03-01, 7d, today."),
    click.option("--until", metavar="TIME", help="Finished before then."),
    click.option("--state", type=STATES, multiple=True, help="Only in these states. Repeatable."),
    click.option("--user", metavar="NAME", help="Only this user's."),
    click.option("--project", metavar="NAME", help="Only in this project."),
    click.option(
        "--queue", metavar="NAME", shell_complete=completed("queues"), help="Only in this queue."
    ),
    click.option("--name", metavar="GLOB", help="Only with such a name, as in 'build-*'."),
    click.option(
        "--worker", metavar="NAME", shell_complete=completed("hosts"), help="Only on this worker."
    ),
    click.option("--set", metavar="NAME", help="Only in this job set."),
    click.option(
        "--label",
        "labels",
        metavar="K[=V]",
        multiple=True,
        help="Only with this label. Repeatable.",
    ),
    click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for spreadsheets."),
    json_option,
)


def _shared_options(command: Function) -> Function:
    for option in reversed(_SHARED_OPTIONS):
        command = option(command)
    return command


@click.command()
@click.option("--array", type=JOB_ID, help="List this array's elements.")
@click.option(
    "--limit",
    "-n",
    type=click.IntRange(min=0),
    metavar="N",
    help="At most this many jobs, or 0 for all.  [default: 100 in a table, else all]",
)
@_shared_options
@with_client
def history(
    client: Client, /, limit: int | None, as_json: bool, as_csv: bool, **filters: Any
) -> None:
    """List finished jobs, latest first, however long ago they finished."""
    _check_format(as_json, as_csv)
    if limit is None:
        limit = 0 if as_json or as_csv else 100
    try:
        found = client.history(limit=limit, **filters)
    except InvalidInput as error:
        raise click.UsageError(str(error)) from None
    if as_json:
        print_json([job.to_json() for job in found.jobs])
    elif as_csv:
        _print_csv(_JOB_COLUMNS, found.jobs)
    elif found.jobs:
        print_jobs(found.jobs)
    else:
        print_notice("No finished jobs match.")
    if found.more:
        print_notice(f"More than {limit} jobs match. Use --limit 0 for all of them.")
    _warn(found.warning)


@click.command()
@click.option(
    "--by",
    metavar="WHAT",
    multiple=True,
    default=["user"],
    help="Any of user,project,queue, or none.  [default: user]",
)
@click.option("--period", metavar="UNIT", help="A row for each day, week, month or year.")
@click.option("--time-zone", metavar="ZONE", help="Such as Europe/Paris.  [default: this host's]")
@_shared_options
@with_client
def usage(client: Client, /, as_json: bool, as_csv: bool, **options: Any) -> None:
    """Sum up what finished jobs used, by user, project, queue and period."""
    _check_format(as_json, as_csv)
    try:
        report = client.usage(**options)
    except InvalidInput as error:
        raise click.UsageError(str(error)) from None
    if as_json:
        print_json([row.to_json() for row in report.rows])
    elif as_csv:
        _print_csv(UsageRow.__struct_fields__, report.rows)
    elif report.rows:
        _print_usage(report.rows)
        if report.rows[0].period:
            print_notice(f"Periods begin at midnight in {report.time_zone}.")
    else:
        print_notice("No finished jobs match.")
    _warn(report.warning)


def _check_format(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")


def _warn(warning: str | None) -> None:
    if warning:
        print_notice(f"Warning: {warning}")


def _print_usage(rows: Sequence[UsageRow]) -> None:
    groups = [name for name in _GROUP_COLUMNS if getattr(rows[0], name) is not None]
    sums = ("JOBS", "SUCCEEDED", "WAITED", "RAN", "CPU_CLAIMED", "CPU_USED", "GPU_CLAIMED")
    print_table(
        (*map(str.upper, groups), *sums, "PEAK_MEM"),
        (
            (
                *(getattr(row, name) for name in groups),
                row.jobs,
                row.succeeded,
                *map(_hours, (row.wait_ms, row.run_ms, row.claimed_cpu_ms, row.used_cpu_ms)),
                _hours(row.claimed_gpu_ms),
                format_size(row.peak_mem) if row.peak_mem else None,
            )
            for row in rows
        ),
    )


def _hours(duration_ms: int) -> str:
    minutes, seconds = divmod(round(duration_ms / 1000), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _print_csv(columns: Sequence[str], results: Iterable[Result]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    for result in results:
        fields = result.to_json()
        writer.writerow(csv_cell(fields[name]) for name in columns)


def csv_cell(value: object) -> object:
    """Text that neither a spreadsheet nor a terminal will act on. Numbers stay numbers."""
    if isinstance(value, list):
        value = " ".join(value)
    if not isinstance(value, str):
        return value
    encoding = sys.stdout.encoding or "utf-8"
    text = printable(value).encode(encoding, "backslashreplace").decode(encoding)
    return _FORMULA.sub(r"\1'", text)
