"""The keeper's ends of jobs' input pipes and terminals. None of them ever blocks."""

import fcntl
import os
import select
import struct
import termios
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from xce.model.attempts import AttemptId
from xce.model.jobs import Input
from xce.worker.accounts import acting_as
from xce.worker.core.input_buffer import InputBuffer
from xce.worker.keeper.failure import NOT_PREPARED, CannotStart
from xce.worker.keeper.spawning import Setting

FEEDS = 200  # A terminal takes three descriptors, and the keeper may have only 1,024.
READ_BYTES = 64 * 1024
LAST_READS = 64  # A terminal holds less than this many times what one read gives.
IUTF8 = 0o40000  # Backspace removes a whole character.


@dataclass(slots=True, eq=False)
class _Feed:
    attempt: AttemptId
    buffer: InputBuffer
    descriptor: int
    job_end: int = -1  # Kept open for a terminal, which would otherwise hang up between users.
    spool: int = -1  # Only a terminal has one.
    window: tuple[int, int] = (0, 0)


class Feeds:
    def __init__(self, poller: "select.poll", on_output: Callable[[AttemptId], None]) -> None:
        self._poller, self._on_output = poller, on_output
        self._feeds: dict[AttemptId, _Feed] = {}
        self._by_descriptor: dict[int, _Feed] = {}

    def __contains__(self, descriptor: int) -> bool:
        return descriptor in self._by_descriptor

    def connect(
        self, attempt: AttemptId, kind: Input, buffer: InputBuffer, setting: Setting
    ) -> Setting:
        """Just before the spawn. `on_spawned` or `close` must follow."""
        if len(self._feeds) >= FEEDS:
            raise CannotStart(
                NOT_PREPARED,
                f"its worker already feeds the input of {FEEDS} jobs, which is the limit. "
                "Submit it without input, or once some of those have ended",
            )
        with acting_as(setting.account):  # So that the job can open /dev/stdin, or its terminal.
            if kind is Input.PIPE:
                job_end, own_end = os.pipe()
            else:
                own_end, job_end = os.openpty()
        feed = _Feed(attempt, buffer, own_end, job_end)
        self._feeds[attempt] = self._by_descriptor[own_end] = feed
        os.set_blocking(own_end, False)
        self._poller.register(own_end, 0)
        if kind is Input.PIPE:
            return setting._replace(streams=(job_end, *setting.streams[1:]))
        feed.spool = os.dup(setting.streams[1])
        with suppress(termios.error):
            modes = termios.tcgetattr(job_end)
            modes[0] |= IUTF8
            termios.tcsetattr(job_end, termios.TCSANOW, modes)
        _resize(feed)
        return setting._replace(streams=(job_end, job_end, job_end), is_terminal=True)

    def on_spawned(self, attempt: AttemptId) -> None:
        if (feed := self._feeds.get(attempt)) and feed.spool < 0:
            os.close(feed.job_end)
            feed.job_end = -1
        self.pass_input(attempt)

    def pass_input(self, attempt: AttemptId) -> None:
        if (feed := self._feeds.get(attempt)) is None:
            return
        pending, is_terminal = feed.buffer.pending, feed.spool >= 0
        try:
            if is_terminal:
                _resize(feed)
            if pending:
                del pending[: os.write(feed.descriptor, pending)]
        except BlockingIOError:
            pass
        except OSError:
            self.close(attempt)
            return
        if feed.buffer.has_ended and not pending:
            self.close(attempt)
        else:
            events = (select.POLLIN if is_terminal else 0) | (select.POLLOUT if pending else 0)
            self._poller.modify(feed.descriptor, events)

    def on_ready(self, descriptor: int, events: int) -> None:
        feed = self._by_descriptor[descriptor]
        if events & select.POLLIN:
            self._copy_output(feed)
        if events & (select.POLLERR | select.POLLHUP):
            self.close(feed.attempt)
        elif events & select.POLLOUT:
            self.pass_input(feed.attempt)

    def close(self, attempt: AttemptId) -> None:
        """The job sees the end of its pipe, or its terminal hangs up."""
        if (feed := self._feeds.pop(attempt, None)) is None:
            return
        for _ in range(LAST_READS if feed.spool >= 0 else 0):
            if not self._copy_output(feed):
                break
        feed.buffer.abandon()
        del self._by_descriptor[feed.descriptor]
        self._poller.unregister(feed.descriptor)
        for descriptor in (feed.descriptor, feed.job_end, feed.spool):
            if descriptor >= 0:
                os.close(descriptor)

    def _copy_output(self, feed: _Feed) -> bool:
        try:
            data = os.read(feed.descriptor, READ_BYTES)
        except OSError:
            return False
        with suppress(OSError):  # On a full disk it is lost, as any job's output would be.
            os.write(feed.spool, data)
        self._on_output(feed.attempt)
        return bool(data)


def _resize(feed: _Feed) -> None:
    if feed.window != feed.buffer.window:
        feed.window = feed.buffer.window
        fcntl.ioctl(feed.descriptor, termios.TIOCSWINSZ, struct.pack("4H", *feed.window, 0, 0))
