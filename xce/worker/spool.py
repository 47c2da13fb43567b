"""Finding, keeping and removing the output of attempts.

Once a result is acknowledged, its files move into a directory named for the time of their
removal. So retention takes no memory and no journal records, and it survives a reboot.
"""

import logging
import os
import shutil
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from xce.model import limits
from xce.model.attempts import AttemptId
from xce.model.messages import Stream
from xce.worker import layout
from xce.worker.accounts import acting_as_user
from xce.worker.layout import DIVERSIONS_SUFFIX, STILL_GROWING, STREAM_SUFFIXES, Diversion

logger = logging.getLogger("xce.worker")

# Output stays up to one part in this many longer than asked; a look-up tries about as many places.
DIRECTORIES = 32
SHORTEST_STEP_MS = 100
_OUT, _ERR = STREAM_SUFFIXES


def wall_ms() -> int:
    return time.time_ns() // 1_000_000


class Spool:
    def __init__(self, data_dir: Path) -> None:
        self._live = str(data_dir / layout.SPOOL)
        self._kept = str(data_dir / layout.KEPT)

    def locate(self, attempt: AttemptId, stream: Stream) -> Diversion | None:
        """Where the stream's bytes are, or None if nothing is known of the attempt."""
        name = layout.name_of(attempt)
        if (directory := self._directory_of(name)) is None:
            return None
        stem = f"{directory}/{name}"
        with suppress(OSError, msgspec.DecodeError), open(stem + DIVERSIONS_SUFFIX, "rb") as file:
            if diversion := msgspec.msgpack.decode(file.read(), type=layout.Diversions)[stream]:
                return diversion
        path = stem + STREAM_SUFFIXES[stream]
        return Diversion(os.fsencode(path) if os.path.exists(path) else b"")

    def retain(self, attempts: tuple[AttemptId, ...], retain_ms: int) -> int:
        """Return when the output is to be removed."""
        step_ms = max(SHORTEST_STEP_MS, retain_ms // DIRECTORIES)
        expiry_ms = ((wall_ms() + retain_ms) // step_ms + 1) * step_ms
        try:
            with suppress(FileExistsError):
                os.mkdir(f"{self._kept}/{expiry_ms}", 0o700)
            for attempt in attempts:
                self._move(layout.name_of(attempt), f"{self._kept}/{expiry_ms}")
        except OSError as error:
            logger.warning("some output stays in the spool until the next start: %s", error)
        return expiry_ms

    def strays(self, is_held: Callable[[AttemptId], bool]) -> tuple[AttemptId, ...]:
        """Attempts that were acknowledged, but whose move a crash or a full disk prevented."""
        found: set[AttemptId] = set()
        with suppress(OSError):
            found.update(filter(None, map(layout.attempt_named, os.listdir(self._live))))
        return tuple(attempt for attempt in found if not is_held(attempt))

    def remove_expired(self) -> int | None:
        """Return when to call it next. It may take long, and is safe in a thread."""
        for expiry_ms in self._expiries():
            if expiry_ms > wall_ms():
                return expiry_ms
            shutil.rmtree(f"{self._kept}/{expiry_ms}", ignore_errors=True)
        return None

    def _move(self, name: str, directory: str) -> None:
        source = f"{self._live}/{name}"
        try:
            os.rename(source + _OUT, f"{directory}/{name}{_OUT}")
        except FileNotFoundError:  # It never started, or it has been moved before.
            directory = self._directory_of(name) or directory
            os.close(os.open(f"{directory}/{name}{_OUT}", os.O_WRONLY | os.O_CREAT, 0o600))
        with suppress(FileNotFoundError):
            if os.stat(source + _ERR).st_size:
                os.rename(source + _ERR, f"{directory}/{name}{_ERR}")
            else:
                os.unlink(source + _ERR)
        with suppress(FileNotFoundError):
            os.rename(source + DIVERSIONS_SUFFIX, f"{directory}/{name}{DIVERSIONS_SUFFIX}")

    def _directory_of(self, name: str) -> str | None:
        if os.path.exists(f"{self._live}/{name}{_OUT}"):
            return self._live
        now_ms = wall_ms()
        for expiry_ms in reversed(self._expiries()):
            if expiry_ms > now_ms and os.path.exists(f"{self._kept}/{expiry_ms}/{name}{_OUT}"):
                return f"{self._kept}/{expiry_ms}"
        return None

    def _expiries(self) -> list[int]:
        try:
            return sorted(int(name) for name in os.listdir(self._kept) if name.isdecimal())
        except OSError:
            return []


def read_part(part: Diversion, offset: int) -> tuple[bytes, bool]:
    """Return a chunk, and whether it is the last that there is so far."""
    if not part.path:
        return b"", True
    # The job may have put a FIFO in its file's place.
    descriptor = os.open(part.path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        status = os.fstat(descriptor)
        end = status.st_size if part.end == STILL_GROWING else min(part.end, status.st_size)
        left = end - part.start - offset
        if left <= 0 or not stat.S_ISREG(status.st_mode):
            return b"", True
        data = os.pread(descriptor, min(left, limits.OUTPUT_CHUNK_BYTES), part.start + offset)
        return data, not data or len(data) == left
    finally:
        os.close(descriptor)


def read_as_owner(part: Diversion, offset: int) -> tuple[bytes, bool]:
    """The job may have put a link to someone else's file in its own file's place."""
    with acting_as_user(part.user):
        return read_part(part, offset)
