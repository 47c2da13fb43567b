"""`xce launch`: runs a program as tasks inside a job's allocation."""

import json
import os
import select
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import click

from xce.cli.job_values import JOB_ID
from xce.cli.logs import STDERR
from xce.cli.options import connection_options, open_client
from xce.cli.render import print_json
from xce.cli.submit import COMMAND_SETTINGS, undo_locale_coercion
from xce.cli.task_output import TaskOutput
from xce.cli.threads import ENDING_SIGNALS, SIGNAL_EXIT_BASE, Events
from xce.client.blocking import Client
from xce.client.operations import tasks
from xce.client.task_results import Task, task_result
from xce.model import limits
from xce.model.errors import InvalidInput, NoPrimary
from xce.model.job_ids import format_job_id
from xce.model.text import counted

_COUNT = click.IntRange(1, limits.TASKS_PER_REQUEST)
_ENDINGS = {
    "not_started": "could not start",
    "host_fault": "could not start",
    "time_limit": "ran out of time",
    "memory_limit": "ran out of memory",
    "over_limit": "went over a limit",
    "stopped": "was stopped",
    "lost": "was lost",
}


def describe_end(task: Task) -> str:
    if task.ending != "exited":
        what = _ENDINGS.get(task.ending or "", "has no result")
    elif task.signal:
        what = f"was ended by signal {task.signal}"
    else:
        what = f"exited with code {task.exit_code}"
    pid = f" (pid {task.pid})" if task.pid else ""
    reason = f": {task.reason.rstrip('.')}" if task.reason else ""
    return f"Task {task.rank} on {task.worker}{pid} {what}{reason}."


def exit_code(task: Task) -> int:
    """Not zero for a task that was stopped or lost, whatever its program said."""
    return task.exit_code or int(task.ending != "exited")


class Launcher:
    """Stays with a launch, and tells what becomes of its tasks."""

    def __init__(self, client: Client, started: tasks.Launch, label: bool, verbose: bool) -> None:
        self._client = client
        self._launch = started
        self._verbose = verbose
        self._output = TaskOutput(client, started, label)
        self._results: list[Task] = []
        self._events = Events()

    def attend(self, capture: bool) -> tuple[list[Task], int]:
        """Return the tasks' results and the code to exit with."""
        events = self._events
        events.catch(ENDING_SIGNALS, self._on_signal)
        events.start(partial(self._watch, capture))
        for _ in range(0 if capture else self._output.readers):
            events.start(self._output.copy)
        try:
            while events.awaited:
                events.handle_next()
        except NoPrimary as error:
            raise NoPrimary(f"{error}\n{self._farewell()}", may_have_taken_effect=True) from None
        worst = max(map(exit_code, self._results))
        return self._results, worst or int(bool(self._output.gaps))

    def _watch(self, capture: bool) -> None:
        launch = self._launch
        while not launch.is_over:
            before = launch.views
            self._client._run(launch.watch())
            for old, new in zip(before, launch.views, strict=True):
                if self._verbose and new.pid and not old.pid:
                    self._output.say(f"Task {new.rank} on {new.worker} has pid {new.pid}.")
                if old.result is None and (new.result is not None or launch.is_over):
                    task = task_result(new)
                    if self._verbose or exit_code(task):
                        self._output.say(describe_end(task))
            self._events.put(self._on_news)
        self._results = self._client._run(launch.results(capture))

    def _on_news(self) -> None:
        """For a subclass: some task may have started or ended."""

    def _on_signal(self, number: int) -> None:
        # Neither the output's lock nor a full pipe may hold this up.
        with suppress(OSError):
            if not self._launch.is_over and select.select([], [STDERR], [], 0)[1]:
                os.write(STDERR, f"xce: {self._farewell()}\n".encode())
        click.get_current_context().exit(SIGNAL_EXIT_BASE + number)

    def _farewell(self) -> str:
        job_id = format_job_id(self._launch.job_id)
        running = sum(view.result is None for view in self._launch.views)
        return (
            f"{counted(running, 'task')} may still run. Tasks end with their job: "
            f"`xce kill {job_id}` ends it now."
        )


def _as_remote_shell(words: Sequence[str], choice: dict[str, Any]) -> Sequence[str]:
    if choice["hosts"] or choice["tasks"] or choice["per_host"]:
        raise click.UsageError("--rsh starts one task. Leave out --host, --tasks and --per-host.")
    if len(words) < 2:
        raise click.UsageError("--rsh needs a host and a command: xce launch --rsh w2 uptime")
    choice.update(hosts=words[:1], tasks=1)
    return ["/bin/sh", "-c", " ".join(words[1:])]


@click.command(context_settings=COMMAND_SETTINGS)
@click.argument("command", metavar="[--] PROGRAM [ARG]...", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "--host", "hosts", metavar="NAME", multiple=True, help="Only this host of the job. Repeatable."
)
@click.option(
    "--tasks", type=_COUNT, metavar="N", help="How many in all.  [default: one for each slot]"
)
@click.option("--per-host", type=_COUNT, metavar="N", help="How many on each host.")
@click.option(
    "--job", "job_id", type=JOB_ID, metavar="ID", help="A running job.  [default: $XCE_JOB_ID]"
)
@click.option("--label", is_flag=True, help="Put its task's rank before each line.")
@click.option("--verbose", "-v", is_flag=True, help="Tell every pid and exit, not only failures.")
@click.option("--report", metavar="FILE", help="Write the tasks' results to this file, as JSON.")
@click.option("--json", "as_json", is_flag=True, help="Print the results and output as JSON.")
@click.option("--rsh", is_flag=True, help="Take HOST COMMAND..., as ssh does. For mpirun.")
@connection_options
def launch(
    command: Sequence[str],
    label: bool,
    verbose: bool,
    report: str | None,
    as_json: bool,
    rsh: bool,
    **choice: Any,
) -> None:
    """Inside a job, run a program as tasks on the job's hosts.

    The tasks get your directory and environment, XCE_TASK_RANK and XCE_TASK_COUNT, and no input.
    Their output comes here in whole lines, and the highest of their exit codes is this command's.
    They end with the job, and not with this command.

    \b
      xce run --tasks 8 -- xce launch --label hostname
      xce launch --per-host 1 -- cp input.dat /scratch
      xce launch --rsh w2 'df -h | sort'
    """
    if rsh:
        command = _as_remote_shell(command, choice)
    if not command:
        raise click.UsageError("There is nothing to launch. Give a program.")
    if as_json and (label or report):
        raise click.UsageError("--json prints everything. Leave out --label and --report.")
    undo_locale_coercion()
    with ExitStack() as stack:
        try:
            if choice["job_id"] is None:
                tasks.own_job()  # Outside a job, that is more to the point than missing settings.
        except InvalidInput as error:
            raise click.UsageError(str(error)) from None
        client = stack.enter_context(open_client())
        # Opened now, so that a bad path starts nothing.
        file = stack.enter_context(open(report, "w", encoding="ascii")) if report else None
        try:
            started = client._run(tasks.start(client, command, **choice))
        except InvalidInput as error:
            raise click.UsageError(str(error)) from None
        results, code = Launcher(client, started, label, verbose).attend(capture=as_json)
        rows = [task.to_json() for task in results]
        if as_json:
            print_json(rows)
        elif file is not None:
            file.write(json.dumps(rows, indent=2) + "\n")
    click.get_current_context().exit(code)
