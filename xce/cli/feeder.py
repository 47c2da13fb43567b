"""Sends this process's stdin to the attempts of a job."""

import errno
import fcntl
import os
import select
import signal
import stat
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from xce.cli.terminal import STDIN, is_in_background, window_size
from xce.client.blocking import Client
from xce.model import limits
from xce.model.errors import Refused, Status, XceError

REPLAY_BYTES = 16 * limits.MIB  # Of a pipe's input, kept for a later attempt to read again.

_SHORTEST_PAUSE_S = 0.002
_LONGEST_PAUSE_S = 0.5
_CTRL_D = b"\x04"
# The attempt has not reached its worker or has left it, or the worker is away.
_NOT_NOW = (Status.WORKER_UNREACHABLE, Status.NOT_FOUND, Status.CONFLICT)


def has_input() -> bool:
    """Whether stdin can be read, and is anything but /dev/null."""
    status = os.fstat(STDIN)
    is_null = stat.S_ISCHR(status.st_mode) and status.st_rdev == os.stat(os.devnull).st_rdev
    is_write_only = fcntl.fcntl(STDIN, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY  # By nohup.
    return not (is_null or is_write_only or stat.S_ISDIR(status.st_mode))


class InputGone(XceError):
    """A later attempt can't be given the input that an earlier one took."""


class Feeder:
    """`feed` runs in a thread of its own. The main thread tells it what changes."""

    def __init__(
        self, client: Client, job_id: str, to_terminal: bool, on_hangup: Callable[[], None]
    ) -> None:
        self._client = client
        self._job_id = job_id
        self._to_terminal = to_terminal
        self._from_terminal = os.isatty(STDIN)
        self._on_hangup = on_hangup
        self._wanted = 0  # The latest attempt, by the main thread's word.
        self._attempt = 0  # The one that is being fed.
        self._offset = 0  # How much it has taken.
        self._kept = bytearray()  # Its input from `_kept_from` on, as far as that has been read.
        self._kept_from = 0
        self._is_exhausted = False
        self._is_closed = False
        self._size = (0, 0)  # As it was last sent.
        self._alarm = os.eventfd(0)
        self._writing = threading.Lock()

    def turn_to(self, attempt: int) -> None:
        if attempt != self._wanted:
            self._wanted = attempt
            self.wake()

    def wake(self) -> None:
        os.eventfd_write(self._alarm, 1)

    def hang_up(self) -> None:
        """Hang up the job's terminal. A shell ignores the SIGTERM with which a job is cancelled."""
        if self._to_terminal and self._wanted:
            with suppress(Refused), self._writing:
                self._client._write_input(self._job_id, self._wanted, self._offset, is_end=True)

    def feed(self) -> None:
        # A read from the background then fails, and does not stop the whole process.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])
        pause_s = _SHORTEST_PAUSE_S
        while True:
            if self._attempt != self._wanted:
                self._begin(self._wanted)
            if not self._attempt or self._is_closed:
                self._wait([], None)
            elif not self._has_news():
                self._read()
            elif self._send():
                pause_s = _SHORTEST_PAUSE_S
            else:
                self._wait([], pause_s)
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    def _begin(self, attempt: int) -> None:
        if self._to_terminal:
            # Only keys that no attempt took are left. They may be the answer to this one's prompt.
            self._kept_from = 0
        elif self._kept_from:
            raise InputGone(
                f"Job {self._job_id} started again after it had read more than "
                f"{REPLAY_BYTES // limits.MIB} MiB of stdin, which can't be sent twice. "
                "It was cancelled. Let it read its input from a file."
            )
        self._attempt, self._offset, self._is_closed, self._size = attempt, 0, False, (0, 0)

    def _has_news(self) -> bool:
        if self._offset < self._kept_from + len(self._kept):
            return True
        return window_size() != self._size if self._to_terminal else self._is_exhausted

    def _send(self) -> bool:
        """Say whether the job took anything."""
        start = self._offset - self._kept_from
        data = bytes(self._kept[start : start + limits.INPUT_CHUNK_BYTES])
        last = self._kept_from + len(self._kept)
        is_end = self._is_exhausted and not self._to_terminal and self._offset + len(data) == last
        size = window_size() if self._to_terminal else (0, 0)
        with self._writing:
            try:
                taken = self._client._write_input(
                    self._job_id, self._attempt, self._offset, data, is_end=is_end, size=size
                )
            except Refused as error:
                if error.status not in _NOT_NOW:
                    raise
                return False
            # Another `xce run` with the same key may have sent more than this one has read.
            before, self._offset = self._offset, max(self._kept_from, min(taken, last))
        self._size, self._is_closed = size, is_end and taken >= last
        if self._to_terminal or self._offset > REPLAY_BYTES:
            del self._kept[: self._offset - self._kept_from]
            self._kept_from = self._offset
        return self._offset > before if data else taken >= before

    def _read(self) -> None:
        if self._is_exhausted:
            # A terminal has no end. Each of the job's reads needs a Ctrl-D of its own.
            self._wait([], _LONGEST_PAUSE_S)
            self._kept += _CTRL_D
        elif is_in_background():
            self._wait([], _LONGEST_PAUSE_S)
        elif self._wait([STDIN], None) and not is_in_background():
            try:
                data = os.read(STDIN, limits.INPUT_CHUNK_BYTES)
            except BlockingIOError:  # Another process shares it, and was quicker.
                return
            except OSError as error:
                if error.errno != errno.EIO or not self._from_terminal:
                    raise
                if os.isatty(STDIN):  # It was sent to the background just now.
                    time.sleep(_LONGEST_PAUSE_S)
                    return
                data = b""
            self._kept += data
            if not data:
                self._on_end()

    def _on_end(self) -> None:
        if not (self._to_terminal and self._from_terminal):
            self._is_exhausted = True
        elif os.isatty(STDIN):  # Ctrl-D, typed outside raw mode.
            self._kept += _CTRL_D
        else:
            self._is_closed = True
            self._on_hangup()

    def _wait(self, descriptors: list[int], timeout_s: float | None) -> bool:
        """Say whether one of them can be read, and the main thread has no news."""
        ready = select.select([self._alarm, *descriptors], [], [], timeout_s)[0]
        if self._alarm in ready:
            os.eventfd_read(self._alarm)
            return False
        return bool(ready)
