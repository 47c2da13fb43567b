"""`xce set`: jobs that were submitted with the same `--set`."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import click

from xce.cli.control import report
from xce.cli.job_tables import counts_text, local, print_jobs, title
from xce.cli.job_values import SIGNAL, Checked
from xce.cli.jobs import conclude
from xce.cli.options import (
    Function,
    as_usage_error,
    decorated,
    json_option,
    max_wait_option,
    with_client,
)
from xce.cli.progress import progress_bar
from xce.cli.render import print_json, print_json_line, print_line, print_notice, print_table
from xce.client.blocking import Client
from xce.client.local_time import parse_local_moment
from xce.client.operations.job_sets import wait_for_set
from xce.client.set_results import JobSet


@click.group("set")
def job_set() -> None:
    """List, watch, wait for and cancel job sets."""


def _one_set(command: Function) -> Function:
    flags: list[Callable[[Function], Function]] = [
        click.argument("name"),
        click.option("--user", metavar="NAME", help="Whose, if several users have such a set."),
        click.option(
            "--since",
            type=Checked("time", partial(parse_local_moment, future=False)),
            help="Leave out jobs that finished before this: 2h, today.",
        ),
        json_option,
    ]
    return decorated(command, flags)


def _print_sets(found: Iterable[JobSet]) -> None:
    print_table(
        ("NAME", "USER", "STATE", "SUBMITTED", "FINISHED", "JOBS"),
        (
            (
                *(each.name, each.user, each.state),
                *(local(each.submitted_at), local(each.finished_at), counts_text(each.counts)),
            )
            for each in found
        ),
    )


@job_set.command("list")
@click.option("--user", metavar="NAME", help="Only this user's.")
@json_option
@with_client
def list_sets(client: Client, user: str | None, as_json: bool) -> None:
    """List the sets that have unfinished or recent jobs."""
    with as_usage_error():
        found = client.sets(user=user)
    if as_json:
        print_json([each.to_json() for each in found])
    elif found:
        _print_sets(found)
    else:
        print_notice("No job sets. `xce submit --set NAME` starts one.")


@job_set.command()
@_one_set
@with_client
def show(client: Client, /, as_json: bool, **which: Any) -> None:
    """Show a set and its jobs, from the history too."""
    with as_usage_error():
        found = client.show_set(**which)
    if as_json:
        print_json(found.to_json())
    else:
        _print_sets([found])
        print()
        print_jobs(found.jobs)


@job_set.command()
@_one_set
@max_wait_option
@with_client
def wait(client: Client, /, as_json: bool, max_wait: float | None, **which: Any) -> None:
    """Wait for all of a set's jobs, with those that join it. Exits 0 if all succeeded."""
    with as_usage_error(), progress_bar() as tally:
        finished = client._run(wait_for_set(timeout=max_wait, tally=tally, **which)).jobs
    conclude(finished, as_json)


@job_set.command()
@_one_set
@max_wait_option
@with_client
def watch(client: Client, /, as_json: bool, max_wait: float | None, **which: Any) -> None:
    """Like `wait`, with a line for each job as it ends. With --json, an object a line."""
    states = {}
    with as_usage_error():
        for job in client.watch_set(timeout=max_wait, **which):
            states[job.id] = job.state
            if as_json:
                print_json_line(job.to_json())
                continue
            detail = counts_text(job.counts) if job.counts else job.reason
            line = f"{local(job.finished_at)}  {job.id}  {job.state}  {title(job)}"
            print_line(f"{line}  ({detail})" if detail else line)
    if any(state != "succeeded" for state in states.values()):
        click.get_current_context().exit(1)


@job_set.command()
@click.argument("name")
@click.option("--signal", "-s", type=SIGNAL, help="Only deliver this signal.")
@click.option("--user", metavar="NAME|all", help="Whose set.  [default: yours]")
@json_option
@with_client
def kill(client: Client, name: str, signal: str | None, user: str | None, as_json: bool) -> None:
    """Cancel a set's unfinished jobs."""
    with as_usage_error():
        count = client.kill(set=name, signal=signal, user=user)
        if not count and user != "all":
            found = client.show_set(name, user=user)  # Which refuses an unknown set.
            if found.finished_at is None and user is None:
                print_notice(f"The set is {found.user}'s. If that is not you, give --user.")
    report(count, "Signalled" if signal else "Cancelled", as_json)
