"""`xce run`: a job that behaves like a local command."""

import signal
import threading
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue
from types import FrameType
from typing import Any

import click

from xce.cli.logs import STDERR, STDOUT, copy_chunks
from xce.cli.options import connection_options, open_client
from xce.cli.render import print_notice
from xce.cli.submit import COMMAND_SETTINGS, job_options, read_job, submit_job
from xce.client.blocking import Client
from xce.client.results import Job
from xce.model.errors import NoPrimary, Refused, Status
from xce.model.text import printable

FIRST_CHECK_S = 1.0
LONGEST_CHECK_S = 10.0
SIGNAL_EXIT_BASE = 128


class Attendant:
    """Stays with one job. Threads and signal handlers queue events; the main thread acts."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._events: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._job_id = ""
        self._finished: Job | None = None
        self._threads = 0
        self._signal = 0  # The latest that this process got.
        self._cancelled = False
        self._told = ""

    def catch_signals(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
                signal.signal(number, self._queue_signal)

    def _queue_signal(self, number: int, frame: FrameType | None) -> None:
        self._events.put(partial(self._on_signal, number))

    def attend(self, job_id: str) -> int:
        """Stream the job's output until it has finished, and return the code to exit with."""
        self._job_id = job_id
        self._start(self._wait)
        self._start(partial(self._copy, STDOUT))
        self._start(partial(self._copy, STDERR))
        check_s = FIRST_CHECK_S
        while self._threads:
            try:
                event = self._events.get(timeout=check_s)
            except Empty:
                self._explain_delay()
                check_s = min(2 * check_s, LONGEST_CHECK_S)
            else:
                event()
        assert self._finished is not None
        return self._conclude(self._finished)

    def _start(self, work: Callable[[], None]) -> None:
        def run() -> None:
            failure = None
            try:
                work()
            except Exception as error:
                failure = error
            self._events.put(partial(self._on_thread_end, failure))

        self._threads += 1
        threading.Thread(target=run, daemon=True).start()

    def _wait(self) -> None:
        self._finished = self._client.wait(self._job_id)

    def _copy(self, descriptor: int) -> None:
        stderr = descriptor == STDERR
        try:
            copy_chunks(self._client.follow(self._job_id, stderr, attempt=1), descriptor)
        except Refused as error:
            notice = f"xce: Some {'stderr' if stderr else 'stdout'} is missing. {error}"
            self._events.put(partial(print_notice, notice))

    def _on_thread_end(self, failure: Exception | None) -> None:
        self._threads -= 1
        if isinstance(failure, OSError):
            self._kill(None)  # As a local program ends once it can't write.
        if failure is not None:
            raise failure

    def _on_signal(self, number: int) -> None:
        first = not self._signal
        self._signal = number
        if self._cancelled or self._finished is not None:
            click.get_current_context().exit(SIGNAL_EXIT_BASE + number)
        if number == signal.SIGINT and first:
            self._kill(number)
            return
        self._cancelled = True
        self._kill(None)
        if number != signal.SIGHUP:  # After which there is no terminal to write to.
            print_notice(f"xce: Cancelling job {self._job_id}. Ctrl-C again stops waiting for it.")

    def _kill(self, number: int | None) -> None:
        try:
            self._client.kill(self._job_id, signal=number)
        except Refused as error:
            if error.status != Status.CONFLICT:  # Which means that it has just finished.
                raise

    def _explain_delay(self) -> None:
        job = self._client.show(self._job_id)
        if job.state in ("pending", "held", "suspended", "unknown"):
            self._tell(f"is {job.state}", job.reason)
        elif self._told and not job.finished:
            self._tell(f"is running on {', '.join(job.workers)}", "")

    def _tell(self, what: str, reason: str) -> None:
        notice = f"xce: Job {self._job_id} {what}" + (f": {printable(reason)}" if reason else ".")
        if notice != self._told:
            self._told = notice
            print_notice(notice)

    def _conclude(self, job: Job) -> int:
        if job.state == "succeeded":
            return 0
        # A program that exits by itself has said what it had to say.
        exited = job.state == "failed" and job.attempts and job.attempts[-1].ending == "exited"
        if not exited or job.signal not in (None, self._signal):
            self._tell("failed" if job.state == "failed" else f"was {job.state}", job.reason)
        return job.exit_code or (SIGNAL_EXIT_BASE + self._signal if self._signal else 1)


@click.command(context_settings=COMMAND_SETTINGS)
@job_options
@connection_options
def run(**options: Any) -> None:
    """Run a job, stream its output, and exit with its exit code.

    Ctrl-C is passed on to the job, and cancels one that has not started. A second Ctrl-C, or
    SIGTERM, cancels it. The job can't read your stdin.

    \b
      xce run --cpus 4 -- make -j4
      xce run --shell 'df -h | sort'
    """
    job = read_job(options)
    with open_client() as client:
        # Look for the primary while Ctrl-C can still simply end this command, leaving no job.
        client.queues()
        attendant = Attendant(client)
        attendant.catch_signals()
        job_id = submit_job(client, job)
        try:
            code = attendant.attend(job_id)
        except NoPrimary as error:
            advice = f"Job {job_id} may still run. Rejoin it with `xce logs --follow {job_id}`."
            raise NoPrimary(f"{error}\n{advice}", may_have_taken_effect=True) from None
    click.get_current_context().exit(code)
