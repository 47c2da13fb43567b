"""`xce run`: a job that behaves like a local command."""

import os
from typing import Any

import click

from xce.cli.attendant import Attendant
from xce.cli.feeder import has_input
from xce.cli.options import connection_options, open_client
from xce.cli.submit import COMMAND_SETTINGS, job_options, read_job, submit_job
from xce.model.errors import NoPrimary


def _check_options(job: dict[str, Any], pty: bool) -> None:
    given = {keyword for keyword, value in job.items() if value is not None}
    if job["script"] is not None:
        from xce.client.scripts import read_script

        given |= set(read_script(job["script"]).options)
    if "array" in given:
        raise click.UsageError(
            "`xce run` follows one job, and --array makes many. "
            "Use `xce submit --array`, then `xce wait` and `xce logs`."
        )
    if pty and given & {"output", "error"}:
        raise click.UsageError("With --pty the job writes to you. Leave out --output and --error.")


@click.command(context_settings=COMMAND_SETTINGS)
@job_options
@click.option("--pty", is_flag=True, help="Give the job a terminal. With no program, run $SHELL.")
@connection_options
def run(pty: bool, **options: Any) -> None:
    """Run a job with your input and output, and exit with its exit code.

    Ctrl-C is passed on to the job, and cancels one that has not started. A second Ctrl-C, or
    SIGTERM, cancels it. With --pty every key goes to the job, and closing the terminal ends it.

    \b
      xce run --cpus 4 -- make -j4
      xce run --mem 8G -- sort < data.txt > sorted.txt
      xce run --pty --gpus 1 -- bash
    """
    if pty and not options["command"] and options["shell"] is None and options["script"] is None:
        options["command"] = (os.environ.get("SHELL") or "/bin/sh",)
    if pty and "TERM" in os.environ:  # It describes the terminal, so even --clean-env keeps it.
        options["env"] = ("TERM", *options["env"])
    is_piped = options["script"] != "-" and has_input()
    source = "terminal" if pty else "pipe" if is_piped else None
    job = read_job(options) | {"input": source}
    _check_options(job, pty)
    with open_client() as client:
        # Look for the primary while Ctrl-C can still simply end this command, leaving no job.
        client.queues()
        attendant = Attendant(client, source)
        attendant.catch_signals()
        job_id = submit_job(client, job)
        try:
            code = attendant.attend(job_id)
        except NoPrimary as error:
            advice = f"Job {job_id} may still run. Rejoin it with `xce logs --follow {job_id}`"
            advice += f", or end it with `xce kill {job_id}`."
            raise NoPrimary(f"{error}\n{advice}", may_have_taken_effect=True) from None
    click.get_current_context().exit(code)
