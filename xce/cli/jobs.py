"""`xce jobs`, `xce show` and `xce wait`."""

from typing import Any

import click

from xce.cli.job_tables import print_job, print_jobs
from xce.cli.job_values import STATES, job_id_argument, job_ids_argument
from xce.cli.options import DURATION, Function, json_option, with_client
from xce.cli.render import print_json, print_notice
from xce.client.blocking import Client
from xce.model.errors import InvalidInput
from xce.model.text import quoted

_FILTERS = (
    click.option(
        "--state",
        type=STATES,
        multiple=True,
        help="Only in these states, such as pending,held or failed. Repeatable.",
    ),
    click.option("--user", metavar="NAME", help="Only this user's."),
    click.option("--queue", metavar="NAME", help="Only in this queue."),
    click.option("--name", metavar="GLOB", help="Only with such a name, as in 'build-*'."),
    click.option("--worker", metavar="NAME", help="Only on this worker."),
)


def job_filters(command: Function) -> Function:
    for option in reversed(_FILTERS):
        command = option(command)
    return command


@click.command()
@click.option("--all", "-a", is_flag=True, help="Finished jobs too.")
@job_filters
@click.option("--stale", is_flag=True, help="Let any controller answer, even with no primary.")
@json_option
@with_client
def jobs(client: Client, /, as_json: bool, **filters: Any) -> None:
    """List every user's unfinished jobs, oldest first."""
    try:
        found = client.jobs(**filters)
    except InvalidInput as error:
        raise click.UsageError(str(error)) from None
    if filters["stale"]:
        print_notice("This list may be out of date: no majority confirmed it.")
    elif (
        not found
        and (queue := filters["queue"])
        and queue not in (each.name for each in client.queues())
    ):
        print_notice(f"Warning: there is no queue {quoted(queue)}. `xce queues` lists them.")
    if as_json:
        print_json([job.to_json() for job in found])
    elif found:
        print_jobs(found)
    elif filters["all"] or filters["state"]:
        print_notice("No jobs.")
    else:
        print_notice("No unfinished jobs. Add --all for the finished ones.")


@click.command()
@job_id_argument
@json_option
@with_client
def show(client: Client, job_id: str, as_json: bool) -> None:
    """Show one job: what it asked for, why it waits, and each attempt."""
    job = client.show(job_id)
    if as_json:
        print_json(job.to_json())
    else:
        print_job(job)


@click.command()
@job_ids_argument
@click.option(
    "--max-wait", type=DURATION, help="Give up after this long, and exit 1.  [default: never]"
)
@json_option
@with_client
def wait(client: Client, job_ids: tuple[str, ...], max_wait: int | None, as_json: bool) -> None:
    """Wait for jobs to finish. Exits 0 if all succeeded, else 1."""
    finished = client.wait_all(job_ids, None if max_wait is None else max_wait / 1000)
    if as_json:
        print_json([job.to_json() for job in finished])
    else:
        print_jobs(finished)
    if any(job.state != "succeeded" for job in finished):
        click.get_current_context().exit(1)
