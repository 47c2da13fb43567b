"""`xce jobs`, `xce show`, `xce why` and `xce wait`."""

from collections.abc import Sequence
from typing import Any

import click

from xce.cli.filters import job_filters, warn_of_unknown_queue
from xce.cli.job_details import print_explanation, print_job
from xce.cli.job_tables import print_jobs
from xce.cli.job_values import JOB_ID, JOB_IDS, job_id_argument
from xce.cli.options import (
    as_usage_error,
    json_option,
    max_wait_option,
    with_client,
)
from xce.cli.progress import progress_bar
from xce.cli.render import print_json, print_notice
from xce.client.blocking import Client
from xce.client.operations.job_sets import wait_for_set
from xce.client.operations.waiting import wait_for_jobs
from xce.client.results import Job
from xce.model import limits

_ELEMENT_ROWS = 1000  # An array may have a million.


@click.command(context_settings={"allow_extra_args": True})  # To say where an id goes.
@click.option("--all", "-a", is_flag=True, help="Finished jobs too.")
@click.option("--array", type=JOB_ID, help="List this array's elements, finished or not.")
@job_filters
@click.option(
    "--limit",
    "-n",
    type=click.IntRange(0, limits.JOBS - 1),
    metavar="N",
    help="At most this many, or 0 for all.  "
    f"[default: {_ELEMENT_ROWS} in an array's table, else all]",
)
@click.option("--newest-first", is_flag=True, help="In the reverse order. Not with --array.")
@click.option("--stale", is_flag=True, help="Let any controller answer, even with no primary.")
@json_option
@with_client
def jobs(client: Client, /, as_json: bool, limit: int | None, **filters: Any) -> None:
    """List every user's unfinished jobs, oldest first. An array is one row."""
    if click.get_current_context().args:
        raise click.UsageError(
            "It takes only options. Use `xce show ID` for one job, or a filter such as --name."
        )
    if limit is None:
        limit = _ELEMENT_ROWS if filters["array"] and not as_json else 0
    with as_usage_error():
        found = client.jobs(limit=limit and limit + 1, **filters)
    has_more = 0 < limit < len(found)
    found = found[: limit or None]
    if filters["stale"]:
        print_notice("This list may be out of date: no majority confirmed it.")
    elif not found:
        warn_of_unknown_queue(client, filters["queue"])
    if as_json:
        print_json([job.to_json() for job in found])
    elif found:
        print_jobs(found)
    elif filters["all"] or filters["state"] or filters["array"]:
        print_notice("No jobs.")
    else:
        print_notice("No unfinished jobs. Add --all for the finished ones.")
    if has_more:
        print_notice(f"More than {limit} match. Add a filter such as --state, or --limit 0.")


@click.command()
@job_id_argument
@json_option
@with_client
def show(client: Client, job_id: str, as_json: bool) -> None:
    """Show one job: what it asked for, what it uses, and what has happened to it."""
    job = client.show(job_id)
    if as_json:
        print_json(job.to_json())
    else:
        print_job(job)


@click.command()
@job_id_argument
@json_option
@with_client
def why(client: Client, job_id: str, as_json: bool) -> None:
    """Say why a job waits, what is in its way, and when it may start."""
    explanation = client.why(job_id)
    if as_json:
        print_json(explanation.to_json())
    else:
        print_explanation(explanation)


@click.command()
@click.argument("job_ids", metavar="ID...", type=JOB_IDS, nargs=-1)
@click.option("--set", "job_set", metavar="NAME", help="Wait for a job set: see `xce set wait`.")
@max_wait_option
@json_option
@with_client
def wait(
    client: Client,
    job_ids: tuple[str, ...],
    job_set: str | None,
    max_wait: float | None,
    as_json: bool,
) -> None:
    """Wait for jobs or arrays to finish. Exits 0 if all succeeded, else 1."""
    if bool(job_ids) == (job_set is not None):
        raise click.UsageError("Say which jobs: give either ids or --set.")
    with as_usage_error(), progress_bar() as tally:
        if job_set is None:
            finished = client._run(wait_for_jobs(job_ids, max_wait, tally))
        else:
            finished = client._run(wait_for_set(job_set, max_wait, tally=tally)).jobs
    conclude(finished, as_json)


def conclude(finished: Sequence[Job], as_json: bool) -> None:
    if as_json:
        print_json([job.to_json() for job in finished])
    else:
        print_jobs(finished)
    if any(job.state != "succeeded" for job in finished):
        click.get_current_context().exit(1)
