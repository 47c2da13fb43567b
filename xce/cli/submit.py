"""`xce submit`, and the options that `xce run` shares with it."""

import os
import warnings
from collections.abc import Callable
from typing import Any

import click

from xce.cli.job_flags import job_flag
from xce.cli.job_values import Checked
from xce.cli.options import Function, connect, connection_options, decorated, json_option
from xce.cli.render import print_json, print_notice
from xce.client.blocking_base import BlockingBase
from xce.client.job_options import OPTIONS, split_variable
from xce.client.operations import submission
from xce.model.errors import InvalidInput
from xce.model.text import printable

# Options end at the program, so that its own arrive as typed.
COMMAND_SETTINGS = {"allow_interspersed_args": False}


def job_options(command: Function) -> Function:
    """Add what describes a job. The names are the keywords of `Client.submit`."""
    decorators: list[Callable[[Function], Function]] = [
        click.argument(
            "command", metavar="[--] PROGRAM [ARG]...", nargs=-1, type=click.UNPROCESSED
        ),
        click.option("--shell", metavar="TEXT", help="Run this line through /bin/sh."),
        click.option(
            "--script",
            metavar="FILE|-",
            help="Run a copy of this script, with any ARGs. Its #XCE lines give options.",
        ),
        *map(job_flag, OPTIONS),
        click.option(
            "--env",
            metavar="NAME[=VALUE]",
            multiple=True,
            type=Checked("variable", split_variable),
            help="Set a variable, or pass on yours. Repeatable.",
        ),
        click.option(
            "--clean-env/--no-clean-env", default=None, help="Pass on no variables but --env's."
        ),
    ]
    return decorated(command, decorators)


def read_job(options: dict[str, Any]) -> dict[str, Any]:
    """Turn the values of `job_options` into the keywords of `Client.submit`."""
    command, shell, path = options["command"], options["shell"], options["script"]
    if shell is not None and path is not None:
        raise click.UsageError("Give --shell or --script, not both.")
    if shell is not None and command:
        raise click.UsageError("--shell takes the whole command as one word. Put it in quotes.")
    if shell is None and path is None and not command and not options["executor_spec"]:
        raise click.UsageError("There is nothing to run. Give a program, --shell or --script.")
    undo_locale_coercion()
    job = options | {"env": dict(map(split_variable, options["env"]))}
    if path is not None:
        job["script"], names_itself = _read_script(path)
        if job["name"] is None and not names_itself and path != "-":
            job["name"] = printable(os.path.basename(path))
    return job


def _read_script(path: str) -> tuple[bytes, bool]:
    from xce.client.scripts import read_script, read_source

    shown = "stdin" if path == "-" else printable(path)
    try:
        with click.open_file(path, "rb") as file:
            source = read_source(file)
        return source, "name" in read_script(source).options
    except OSError as error:
        raise InvalidInput(f"{shown}: {error.strerror}. Give --script a file to read.") from None
    except InvalidInput as error:
        raise InvalidInput(f"{shown}: {error}") from None


def undo_locale_coercion() -> None:
    """In the C locale Python sets LC_CTYPE for itself, which the job must not inherit."""
    if os.environ.get("LC_CTYPE") not in ("C.UTF-8", "C.utf8", "UTF-8"):
        return
    try:
        with open("/proc/self/environ", "rb") as file:
            at_start = dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0"))
    except OSError:
        return
    if b"LC_CTYPE" in at_start:
        os.environb[b"LC_CTYPE"] = at_start[b"LC_CTYPE"]
    else:
        del os.environb[b"LC_CTYPE"]


def submit_job(client: BlockingBase, job: dict[str, Any]) -> str:
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        try:
            job_id: str = client._run(submission.submit(client, **job))
        except InvalidInput as error:
            raise click.UsageError(str(error)) from None
        except KeyboardInterrupt:
            print_notice("The job may have been submitted: look for it with `xce jobs --all`.")
            raise
    for warning in caught or ():
        print_notice(f"Warning: {warning.message}")
    return job_id


@click.command(context_settings=COMMAND_SETTINGS)
@job_options
@click.option("--each", metavar="FILE|-", help="Submit each line as a job, through /bin/sh.")
@json_option
@connection_options
def submit(as_json: bool, each: str | None, **options: Any) -> None:
    """Queue a job, and print its id.

    The job inherits your directory, environment and umask.

    \b
      xce submit --cpus 4 --mem 2G -- make -j4
      xce submit --shell 'sort data.txt | uniq -c' --output counts.txt
      xce submit --script train.sh -- --epochs 10
      xce submit --array 1-100%10 --shell './simulate $XCE_ARRAY_INDEX'
      xce submit --mem 1G --each commands.txt
    """
    if each is not None:
        from xce.cli.job_lists import submit_lines

        if options["command"] or options["shell"] is not None or options["script"] is not None:
            raise click.UsageError("Give --each or something to run, not both.")
        submit_lines(each, read_job(options | {"shell": "true"}), as_json=as_json)
        return
    job = read_job(options)
    with connect(BlockingBase) as client:
        job_id = submit_job(client, job)
    if as_json:
        print_json({"id": job_id})
    else:
        print(job_id)
