"""Making checkpoints: by a site's command beside the job, or by a signal to the job itself."""

import os
import signal
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from xce.model.attempts import AttemptId
from xce.worker.core.keeper_messages import Launch, TakeCheckpoint
from xce.worker.core.supervision import NEVER
from xce.worker.keeper import procfs
from xce.worker.keeper.failure import CannotStart, shown
from xce.worker.keeper.launcher import Launcher
from xce.worker.keeper.outputs import make_parents
from xce.worker.keeper.trees import Exit, Trees

DONE = b"done"
LOOK_MS = 50
PIDS = 10_000  # In `XCE_JOB_PIDS`, which the kernel limits as it does any variable.
_BESIDE = -1


class Outcome(NamedTuple):
    attempt: AttemptId
    directory: bytes
    problem: str = ""


@dataclass(slots=True)
class _Command:
    directory: bytes
    abandoned: str = ""


def beside(attempt: AttemptId) -> AttemptId:
    """The name under which a checkpoint command's processes are tracked, apart from the job's."""
    return replace(attempt, task=_BESIDE)


def is_beside(attempt: AttemptId) -> bool:
    return attempt.task == _BESIDE


class Checkpoints:
    def __init__(self, launcher: Launcher, trees: Trees) -> None:
        self.next_look_ms = NEVER
        self._launcher, self._trees = launcher, trees
        self._commands: dict[AttemptId, _Command] = {}
        self._signalled: dict[AttemptId, bytes] = {}  # With their directories.

    def begin(self, order: TakeCheckpoint, launch: Launch, now_ms: int) -> list[Outcome]:
        attempt, pids = order.attempt, self._trees.pids(order.attempt, now_ms)
        relative = order.directory if order.command else b""
        if not pids:
            return [Outcome(attempt, b"", "the job is ending")]
        directory = self._launcher.checkpoint_directory(attempt, launch, relative)
        try:
            if not order.command and not procfs.handles(pids[0], order.signal):
                name = _signal_name(order.signal)
                problem = (
                    f"the job's first process does not handle {name}, so it was not sent that. "
                    f"Have it trap {name}, save its state in $XCE_CHECKPOINT_DIR and create the "
                    "file `done` there, or use another method"
                )
                return [Outcome(attempt, b"", problem)]
            with self._launcher.as_owner(attempt):
                _prepare(directory, launch.umask)
            if order.command:
                self._run(order, launch, directory, pids)
            else:
                os.kill(pids[0], order.signal)
                self._signalled[attempt] = directory
                self.next_look_ms = min(self.next_look_ms, now_ms + LOOK_MS)
        except CannotStart as failure:
            return [Outcome(attempt, b"", failure.detail)]
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            return [Outcome(attempt, b"", f"can't begin one in {shown(directory)}: {reason}")]
        return []

    def abandon(self, attempt: AttemptId, why: str, now_ms: int) -> list[Outcome]:
        if command := self._commands.get(attempt):
            command.abandoned = why
            self._trees.kill(beside(attempt), now_ms)
            return []
        directory = self._signalled.pop(attempt)
        if self._is_done(attempt, directory):
            return [Outcome(attempt, directory)]
        missing = shown(os.path.join(directory, DONE))
        return [Outcome(attempt, b"", f"{why}, and there is no {missing}")]

    def look(self, now_ms: int) -> list[Outcome]:
        """By polling, since the directory may be on a file system that gives no notice."""
        if now_ms < self.next_look_ms:
            return []
        done = [
            each for each, directory in self._signalled.items() if self._is_done(each, directory)
        ]
        outcomes = [Outcome(attempt, self._signalled.pop(attempt)) for attempt in done]
        self.next_look_ms = now_ms + LOOK_MS if self._signalled else NEVER
        return outcomes

    def on_exited(self, ended: Exit) -> list[Outcome]:
        attempt = replace(ended.attempt, task=0)
        command = self._commands.pop(attempt)
        if ended.exit_code == 0:
            return [Outcome(attempt, command.directory)]
        problem = f"its command exited with code {ended.exit_code}: see the job's output"
        if command.abandoned:
            problem = f"{command.abandoned}, so its command was killed"
        return [Outcome(attempt, b"", problem)]

    def _is_done(self, attempt: AttemptId, directory: bytes) -> bool:
        with self._launcher.as_owner(attempt):
            return os.path.exists(os.path.join(directory, DONE))

    def _run(
        self, order: TakeCheckpoint, launch: Launch, directory: bytes, pids: list[int]
    ) -> None:
        marker = self._launcher.marker(beside(order.attempt))
        variables = {
            b"XCE_CHECKPOINT_DIR": directory,
            b"XCE_JOB_PID": b"%d" % pids[0],
            b"XCE_JOB_PIDS": b" ".join(b"%d" % pid for pid in pids[:PIDS]),
            procfs.MARKER: marker,
        }
        pid = self._launcher.start_shell(order.attempt, launch, order.command, variables)
        self._trees.add(beside(order.attempt), pid, marker)
        self._commands[order.attempt] = _Command(directory)


def _prepare(directory: bytes, umask: int) -> None:
    done = os.path.join(directory, DONE)
    own_umask = os.umask(umask & 0o777)
    try:
        make_parents(done)
    finally:
        os.umask(own_umask)
    with suppress(FileNotFoundError):
        os.unlink(done)


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
