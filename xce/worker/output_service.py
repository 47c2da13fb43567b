"""Answers `ReadOutput`, and removes output whose time has come."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from xce.model import limits
from xce.model.attempts import AttemptId
from xce.model.errors import Refusal, Status
from xce.model.messages import Output, ReadOutput
from xce.model.text import quoted
from xce.worker.clock import now_ms
from xce.worker.spool import Spool, read_as_owner, read_part, wall_ms

# A held read looks at its file again, soon at first. That also works on file systems that give
# no notice of changes. The end of an attempt, and what a terminal shows, are seen at once.
FIRST_LOOK_MS = 2
LONGEST_LOOK_MS = 100
START_ON_ITS_WAY_MS = 500  # How long a read waits for an attempt that this worker doesn't know.
LONGEST_SLEEP_MS = 60_000  # The wall clock may jump.

AttemptTest = Callable[[AttemptId], bool]


class OutputService:
    def __init__(self, data_dir: Path, is_held: AttemptTest, may_grow: AttemptTest) -> None:
        self._spool = Spool(data_dir)
        self._is_held, self._may_grow = is_held, may_grow
        self._has_retained = False
        self._readers: dict[AttemptId, set[asyncio.Event]] = {}
        self._next_expiry_ms: int | None = None
        self._expiries_changed = asyncio.Event()

    async def read(self, request: ReadOutput) -> Output | Refusal:
        if request.offset < 0:
            return Refusal(Status.INVALID, "An offset in a job's output can't be negative.")
        attempt = AttemptId(request.job_id, request.attempt, request.task)
        began_ms, pause_ms = now_ms(), FIRST_LOOK_MS
        while True:
            answer = await self._look(attempt, request)
            longest_ms = START_ON_ITS_WAY_MS if answer is None else limits.LONG_POLL_MS
            left_ms = began_ms + min(request.wait_ms, longest_ms) - now_ms()
            is_news = isinstance(answer, Refusal) or (answer and (answer.data or answer.ended))
            if is_news or left_ms <= 0:
                return answer or Refusal(
                    Status.NOT_FOUND,
                    f"The worker no longer has the output of {attempt}. Output is kept for "
                    "`finished_retain` after an attempt ends; "
                    "submit with --output to keep it for good.",
                )
            await self._pause(attempt, min(pause_ms, left_ms))
            pause_ms = min(2 * pause_ms, LONGEST_LOOK_MS)

    def wake_readers(self, attempt: AttemptId) -> None:
        for reader in self._readers.get(attempt, ()):
            reader.set()

    def retain(self, attempts: tuple[AttemptId, ...], retain_ms: int) -> None:
        if not self._has_retained:
            self._has_retained = True
            attempts = tuple({*attempts, *self._spool.strays(self._is_held)})
        expiry_ms = self._spool.retain(attempts, retain_ms)
        if self._next_expiry_ms is None or expiry_ms < self._next_expiry_ms:
            self._expiries_changed.set()

    async def remove_expired_for_ever(self) -> None:
        while True:
            self._expiries_changed.clear()
            self._next_expiry_ms = None
            next_ms = self._next_expiry_ms = await asyncio.to_thread(self._spool.remove_expired)
            seconds = None if next_ms is None else min(next_ms - wall_ms(), LONGEST_SLEEP_MS) / 1000
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._expiries_changed.wait()

    async def _look(self, attempt: AttemptId, request: ReadOutput) -> Output | Refusal | None:
        # Asked before the file is read, so that no last bytes can slip in between.
        may_grow = self._may_grow(attempt)
        part = self._spool.locate(attempt, request.stream)
        if part is None:
            return Output(attempt.number, b"", not may_grow) if self._is_held(attempt) else None
        try:
            if not part.user:
                data, is_last = read_part(part, request.offset)  # Now, before it can be moved.
            else:  # A user's file may be on a network file system that hangs.
                data, is_last = await asyncio.to_thread(read_as_owner, part, request.offset)
        except OSError as error:
            return Refusal(
                Status.NOT_FOUND,
                f"The output of {attempt} went to {quoted(part.path, 400)}, which its "
                f"worker can't read now: {error.strerror}.",
            )
        return Output(attempt.number, data, is_last and not may_grow)

    async def _pause(self, attempt: AttemptId, pause_ms: int) -> None:
        woken = asyncio.Event()
        readers = self._readers.setdefault(attempt, set())
        readers.add(woken)
        timer = asyncio.get_running_loop().call_later(pause_ms / 1000, woken.set)
        try:
            await woken.wait()
        finally:
            timer.cancel()
            readers.remove(woken)
            if not readers:
                del self._readers[attempt]
