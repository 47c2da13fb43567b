"""Stays with the job of `xce run`: its output, its input, signals, and why it waits."""

import signal
import sys
import time
from contextlib import suppress
from functools import partial

import click

from xce.cli.feeder import Feeder, InputGone
from xce.cli.logs import STDERR, STDOUT, copy_chunks
from xce.cli.render import print_notice
from xce.cli.terminal import RawMode
from xce.cli.threads import ENDING_SIGNALS, SIGNAL_EXIT_BASE, Events
from xce.client.blocking import Client
from xce.client.results import Job
from xce.model.errors import Refused, Status
from xce.model.text import printable

QUIET_S = 1.0  # A job that starts within this time needs no word on why it waited.
# The job is looked at less often the longer it has been as it is, by this share of that time.
CHECK_SHARE = 0.25
SHORTEST_CHECK_S = 0.02
LONGEST_CHECK_S = 10.0
LONGEST_CHECK_WITH_INPUT_S = 2.0  # A new attempt gets no input until it has been seen.


class Attendant:
    """`source` is the job's `input`: None, "pipe" or "terminal"."""

    def __init__(self, client: Client, source: str | None) -> None:
        self._client = client
        self._source = source
        self._events = Events()
        self._raw_mode = RawMode()
        self._feeder: Feeder | None = None
        self._job_id = ""
        self._finished: Job | None = None
        self._seen = ("", 0)  # The job's state and attempt,
        self._seen_since = time.monotonic()  # and since when.
        self._is_copying = False
        self._signal = 0  # The latest that this process got.
        self._cancelled = False
        self._told = ""
        self._lacks_output = False

    def catch_signals(self) -> None:
        self._events.catch(ENDING_SIGNALS, self._on_signal)
        if self._source == "terminal":
            self._events.catch([signal.SIGQUIT], self._on_signal)
            self._events.catch([signal.SIGWINCH, signal.SIGCONT], self._on_terminal_change)

    def attend(self, job_id: str) -> int:
        """Stream the job's output until it has finished, and return the code to exit with."""
        self._job_id = job_id
        try:
            self._stay()
        except (OSError, InputGone):
            self._cancel()  # As a local program ends once it can't read or write.
            raise
        finally:
            self._raw_mode.turn_off()
        assert self._finished is not None
        return self._conclude(self._finished)

    def _stay(self) -> None:
        events = self._events
        events.start(self._wait)
        if self._source is not None:
            on_hangup = partial(events.put, self._on_hangup)
            self._feeder = Feeder(self._client, self._job_id, self._source == "terminal", on_hangup)
            events.start(self._feeder.feed, awaited=False)
        if self._source != "terminal":  # A prompt must not show before its keys are passed on.
            self._start_copying()
        due = time.monotonic() + (0 if self._source else QUIET_S)
        while events.awaited or not self._is_copying:
            if not events.awaited:
                self._start_copying()
            elif not events.handle_next(max(0, due - time.monotonic())):
                self._check()
                due = time.monotonic() + self._pause_s()

    def _pause_s(self) -> float:
        longest_s = LONGEST_CHECK_WITH_INPUT_S if self._source else LONGEST_CHECK_S
        is_awaited = self._source and self._seen[0] != "running"
        shortest_s = SHORTEST_CHECK_S if is_awaited else QUIET_S
        return min(max(shortest_s, CHECK_SHARE * (time.monotonic() - self._seen_since)), longest_s)

    def _wait(self) -> None:
        self._finished = self._client.wait(self._job_id)

    def _start_copying(self) -> None:
        if not self._is_copying:
            self._is_copying = True
            self._events.start(partial(self._copy, STDOUT))
            self._events.start(partial(self._copy, STDERR))

    def _copy(self, descriptor: int) -> None:
        stderr = descriptor == STDERR
        try:
            copy_chunks(self._client.follow(self._job_id, stderr, attempt=1), descriptor)
        except Refused as error:
            self._lacks_output = True
            notice = f"Some {'stderr' if stderr else 'stdout'} is missing. {error}"
            self._events.put(partial(self._say, notice))

    def _check(self) -> None:
        job = self._client.show(self._job_id)
        if job.finished:
            return
        if (job.state, job.attempt) != self._seen:
            if self._seen[0]:
                self._seen_since = time.monotonic()
            self._seen = (job.state, job.attempt)
        if job.state == "running":
            self._on_running(job)
        elif self._told or time.monotonic() - self._seen_since >= QUIET_S:
            self._raw_mode.turn_off()  # Nothing reads the keys, so Ctrl-C is this command's again.
            self._tell(f"is {job.state}", job.reason)

    def _on_running(self, job: Job) -> None:
        if self._told and not self._cancelled:
            self._tell(f"is running on {', '.join(job.workers)}", "")
        if self._source == "terminal" and not self._raw_mode.is_on and not self._cancelled:
            self._raw_mode.turn_on()
        if self._feeder is not None:
            self._feeder.turn_to(job.attempt)
        self._start_copying()

    def _on_terminal_change(self, number: int) -> None:
        if number == signal.SIGCONT and self._raw_mode.is_on:
            self._raw_mode.turn_on()  # The shell set its own modes while this was stopped.
        if self._feeder is not None:
            self._feeder.wake()

    def _on_hangup(self) -> None:
        if not self._cancelled:
            self._on_signal(signal.SIGHUP)

    def _on_signal(self, number: int) -> None:
        first = not self._signal
        is_repeated_hangup = number == self._signal == signal.SIGHUP
        self._signal = number
        if is_repeated_hangup:  # The kernel and the shell each send one.
            return
        if self._cancelled or self._finished is not None:
            click.get_current_context().exit(SIGNAL_EXIT_BASE + number)
        if number == signal.SIGINT and first:
            self._kill(number)
            return
        self._raw_mode.turn_off()
        self._cancel()
        if number != signal.SIGHUP:  # After which there is no terminal to write to.
            self._say(f"Cancelling job {self._job_id}. Ctrl-C again stops waiting for it.")

    def _cancel(self) -> None:
        if not self._cancelled:
            self._cancelled = True
            self._kill(None)
            if self._feeder is not None:
                self._feeder.hang_up()

    def _kill(self, number: int | None) -> None:
        try:
            self._client.kill(self._job_id, signal=number)
        except Refused as error:
            if error.status != Status.CONFLICT:  # Which means that it has just finished.
                raise

    def _tell(self, what: str, reason: str) -> None:
        notice = f"Job {self._job_id} {what}" + (f": {printable(reason)}" if reason else ".")
        if notice != self._told:
            self._told = notice
            self._say(notice)

    def _say(self, notice: str) -> None:
        with suppress(OSError):  # The terminal has hung up.
            print_notice(f"xce: {notice}")
            if self._raw_mode.is_on and sys.stderr.isatty():
                print(end="\r", file=sys.stderr, flush=True)

    def _conclude(self, job: Job) -> int:
        if job.state == "succeeded":
            return 0
        # A program that exits by itself has said what it had to say.
        exited = job.state == "failed" and job.attempts and job.attempts[-1].ending == "exited"
        if not exited or self._lacks_output or job.signal not in (None, self._signal):
            self._tell("failed" if job.state == "failed" else f"was {job.state}", job.reason)
        return job.exit_code or (SIGNAL_EXIT_BASE + self._signal if self._signal else 1)
