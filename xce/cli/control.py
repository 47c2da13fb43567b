"""The commands that act on jobs, by id or by filter."""

from collections.abc import Callable
from typing import Any

import click

from xce.cli.filters import FILTERS, WHERE, job_filters, warn_of_unknown_queue, where_filters
from xce.cli.job_flags import job_flag
from xce.cli.job_values import JOB_IDS, SIGNAL
from xce.cli.options import Function, as_usage_error, decorated, json_option, with_client
from xce.cli.render import print_json, print_notice
from xce.client.blocking import Client
from xce.client.job_options import MODIFIABLE
from xce.model.text import counted

_EPILOG = (
    "Name jobs by id: 12, the element 12.3, or the elements '12[1-5]'. Or else pick them by "
    "filters, which cover only your own jobs unless --user is given."
)


_ids_argument = click.argument("job_ids", metavar="[ID]...", type=JOB_IDS, nargs=-1)
_all_option = click.option("--all", is_flag=True, help="All of your jobs.")


def _on_jobs(command: Function) -> Function:
    return decorated(command, [_ids_argument, job_filters, _all_option, json_option])


def _act(client: Client, method: Callable[..., int], done: str, options: dict[str, Any]) -> None:
    job_ids, as_json = options.pop("job_ids"), options.pop("as_json")
    selection = options.get("where", options)
    is_filtered = selection["all"] or any(selection[name] not in (None, ()) for name in FILTERS)
    if not job_ids and not is_filtered:
        prefix = "--where-" if "where" in options else "--"
        raise click.UsageError(f"Say which jobs: give ids, a filter such as {prefix}set, or --all.")
    with as_usage_error():
        count = method(*job_ids, **options)
    if not job_ids and not count:
        warn_of_unknown_queue(client, selection["queue"])
        whose = "" if selection["user"] else " of yours"
        print_notice(f"No job{whose} matches and is in a state for that.")
    report(count, done, as_json, is_obvious=count == len(job_ids))


def report(count: int, done: str, as_json: bool, is_obvious: bool = False) -> None:
    if as_json:
        print_json({"count": count})
    elif not is_obvious:
        print_notice(f"{done} {counted(count, 'job')}.")


@click.command(epilog=_EPILOG)
@click.option(
    "--signal",
    "-s",
    type=SIGNAL,
    help="Only deliver this signal, such as USR1, sighup or 10. KILL cancels at once. "
    "first:USR1 is for the first process alone, and tasks:USR1 for launched tasks alone.",
)
@click.option(
    "--force",
    is_flag=True,
    help="For admins: make a stuck job `cancelled` and free its resources, without waiting.",
)
@_on_jobs
@with_client
def kill(client: Client, /, **options: Any) -> None:
    """Cancel jobs, or send them a signal.

    A running job gets SIGTERM, and SIGKILL 10 s later. `xce wait` returns once it has ended.
    """
    if options["force"] and options["signal"]:
        raise click.UsageError("Give --force or --signal, not both.")
    _act(client, client.kill, "Signalled" if options["signal"] else "Cancelled", options)


@click.command(epilog=_EPILOG)
@_on_jobs
@with_client
def hold(client: Client, /, **options: Any) -> None:
    """Keep pending jobs from starting."""
    _act(client, client.hold, "Held", options)


@click.command(epilog=_EPILOG)
@_on_jobs
@with_client
def release(client: Client, /, **options: Any) -> None:
    """Let held jobs start."""
    _act(client, client.release, "Released", options)


@click.command(epilog=_EPILOG)
@_on_jobs
@with_client
def suspend(client: Client, /, **options: Any) -> None:
    """Pause running jobs. They keep what they have claimed."""
    _act(client, client.suspend, "Suspended", options)


@click.command(epilog=_EPILOG)
@_on_jobs
@with_client
def resume(client: Client, /, **options: Any) -> None:
    """Let jobs go on after `xce suspend`."""
    _act(client, client.resume, "Resumed", options)


@click.command(epilog=_EPILOG)
@click.option("--failed", is_flag=True, help="Only the failed and lost jobs or elements.")
@click.option("--hold", is_flag=True, help="Leave them held.")
@click.option("--fresh", is_flag=True, help="Start from the beginning, and not from a checkpoint.")
@_on_jobs
@with_client
def requeue(client: Client, /, **options: Any) -> None:
    """Run jobs again, whether they are running or have finished.

    Earlier attempts keep their output: see `xce logs --attempt`.
    """
    _act(client, client.requeue, "Requeued", options)


def _changes(command: Function) -> Function:
    return decorated(command, [job_flag(keyword, show_default=False) for keyword in MODIFIABLE])


@click.command(epilog=_EPILOG)
@_changes
@_ids_argument
@where_filters
@_all_option
@json_option
@with_client
def modify(client: Client, /, **options: Any) -> None:
    """Change what unfinished jobs ask for.

    What decides where or when a job starts can change only until it has. An empty value, or 0,
    clears an option. A repeatable option replaces all of its old values.

    \b
      xce modify 12 --priority 10 --time 2h
      xce modify --where-queue normal --state pending --queue night
    """
    where = {keyword: options.pop(WHERE + keyword) for keyword in FILTERS}
    options["where"] = where | {"all": options.pop("all")}
    _act(client, client.modify, "Modified", options)


@click.command(epilog=_EPILOG)
@click.option("--method", metavar="NAME", help="One of the site's.  [default: the job's own]")
@click.option("--kill", is_flag=True, help="Then stop it. `xce release` restarts it from there.")
@click.option("--wait/--no-wait", default=True, help="Wait for the outcome.  [default: wait]")
@_on_jobs
@with_client
def checkpoint(client: Client, /, **options: Any) -> None:
    """Save running jobs' progress, for later attempts to restart from."""
    done = "Checkpointed" if options["wait"] else "Asked for a checkpoint of"
    _act(client, client.checkpoint, done, options)
