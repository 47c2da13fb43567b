"""Running the commands of health checks beside their jobs, and under the jobs' limits."""

import os
import select
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import AttemptId
from xce.model.text import with_last_line
from xce.model.units import format_duration
from xce.worker.channel import CheckByCommand, Checked
from xce.worker.core.keeper_messages import Launch
from xce.worker.core.supervision import NEVER
from xce.worker.keeper.failure import CannotStart
from xce.worker.keeper.launcher import Launcher
from xce.worker.keeper.trees import Exit, Trees

OUTPUT_BYTES = limits.MIB
KEPT_BYTES = 4096  # Of the end of the output.
_CHECKING = -2


@dataclass(slots=True)
class _Check:
    order: CheckByCommand
    pipe: int
    deadline_ms: int
    output: bytes = b""
    printed_bytes: int = 0
    killed_since: str = ""


def checking(attempt: AttemptId) -> AttemptId:
    """The name under which a check's processes are tracked, apart from the job's."""
    return replace(attempt, task=_CHECKING)


def is_checking(attempt: AttemptId) -> bool:
    return attempt.task == _CHECKING


class CheckCommands:
    def __init__(self, launcher: Launcher, trees: Trees, poller: "select.poll") -> None:
        self._launcher, self._trees, self._poller = launcher, trees, poller
        self._checks: dict[AttemptId, _Check] = {}
        self._by_pipe: dict[int, _Check] = {}  # While the pipe is polled.

    def __contains__(self, descriptor: int) -> bool:
        return descriptor in self._by_pipe

    @property
    def next_look_ms(self) -> int:
        return min((check.deadline_ms for check in self._checks.values()), default=NEVER)

    def begin(self, order: CheckByCommand, launch: Launch | None, now_ms: int) -> Checked | None:
        """Return the answer if it is known at once. Otherwise `on_exited` gives it."""
        attempt = order.attempt
        if attempt in self._checks:
            return None
        if launch is None:
            return Checked(attempt, "the job is not running")
        marker = self._launcher.marker(checking(attempt))
        try:
            pid, pipe = self._launcher.start_check(attempt, launch, order.command, marker)
        except CannotStart as failure:
            return _not_started(attempt, failure)
        self._trees.add(checking(attempt), pid, marker)
        self._checks[attempt] = self._by_pipe[pipe] = _Check(order, pipe, now_ms + order.timeout_ms)
        self._poller.register(pipe, select.POLLIN)
        return None

    def stop(self, attempt: AttemptId, now_ms: int) -> bool:
        """Return whether a check was running."""
        if check := self._checks.get(attempt):
            self._kill(check, "was stopped", now_ms)
        return check is not None

    def on_ready(self, pipe: int, now_ms: int) -> None:
        check = self._by_pipe[pipe]
        self._read(check)
        if check.printed_bytes > OUTPUT_BYTES:
            self._stop_polling(check)
            self._kill(check, f"printed more than {OUTPUT_BYTES} bytes", now_ms)

    def look(self, now_ms: int) -> None:
        for check in self._checks.values():
            if check.deadline_ms <= now_ms:
                timeout = format_duration(check.order.timeout_ms)
                self._kill(check, f"did not finish within {timeout}", now_ms)

    def on_exited(self, ended: Exit, failure: CannotStart | None) -> Checked:
        attempt = replace(ended.attempt, task=0)
        check = self._checks.pop(attempt)
        self._read(check)
        self._stop_polling(check)
        os.close(check.pipe)
        if failure:
            return _not_started(attempt, failure)
        if not ended.exit_code:
            return Checked(attempt)
        problem = (ended.signal and check.killed_since) or f"exited with code {ended.exit_code}"
        return Checked(attempt, with_last_line(f"the check's command {problem}", check.output))

    def _kill(self, check: _Check, why: str, now_ms: int) -> None:
        check.killed_since, check.deadline_ms = check.killed_since or why, NEVER
        self._trees.kill(checking(check.order.attempt), now_ms)

    def _read(self, check: _Check) -> None:
        with suppress(BlockingIOError):
            if not (data := os.read(check.pipe, OUTPUT_BYTES)):
                self._stop_polling(check)
            check.output = (check.output + data)[-KEPT_BYTES:]
            check.printed_bytes += len(data)

    def _stop_polling(self, check: _Check) -> None:
        if self._by_pipe.pop(check.pipe, None):
            self._poller.unregister(check.pipe)


def _not_started(attempt: AttemptId, failure: CannotStart) -> Checked:
    return Checked(attempt, f"the check's command could not start: {failure.detail}")
