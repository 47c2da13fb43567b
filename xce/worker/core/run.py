"""One attempt's course: its fetches, its pre-exec commands, its own, the removal of its container,
and its post-exec commands.

Each of these is a step. A step begins once every process of the one before has gone.
"""

from enum import Enum, auto

from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import NO_EXIT_CODE, AttemptResult, Ending, Usage
from xce.model.jobs import Input
from xce.model.launch import PODMAN
from xce.model.signals import Aim, reaches, split_aimed
from xce.model.text import printable
from xce.model.units import format_duration
from xce.worker.core.input_buffer import InputBuffer
from xce.worker.core.keeper_effects import (
    AbandonCheckpoint,
    BeginCheckpoint,
    Deliver,
    KeeperEffect,
    Kill,
    Resume,
    Spawn,
    SpawnCleanUp,
    SpawnFetch,
    SpawnHook,
    Suspend,
    Terminate,
)
from xce.worker.core.keeper_messages import Adjust, Signal, Start, TakeCheckpoint
from xce.worker.core.supervision import CUT_OFF, NEVER, Lease, Step

HOOK_MS = 30 * 60_000  # For each pre-exec or post-exec command.
CLEAN_UP_MS = 60_000
TIDY_MS = 1000  # For a fetcher that is out of time to remove its partial file.
NOT_FETCHED = 1  # The exit code of a job whose fetch has failed.
_SHOWN_URL_CHARACTERS = 400
SIGCONT = 18
_LIMITS = (Ending.MEMORY_LIMIT, Ending.OVER_LIMIT)
TERMINATED = 143  # A shell's exit code for SIGTERM.


class Stage(Enum):
    WAITING = auto()  # For its start record to be durable.
    FETCH = auto()
    PRE_EXEC = auto()
    COMMAND = auto()
    CHECKPOINT = auto()  # The command is over, and a checkpoint of it has yet to be settled.
    CLEAN_UP = auto()  # Nothing of the job runs, so no stop has a reason to cut it short.
    POST_EXEC = auto()
    OVER = auto()


_BEFORE_COMMAND = (Stage.WAITING, Stage.FETCH, Stage.PRE_EXEC)
_UP_TO_COMMAND = (Stage.FETCH, Stage.PRE_EXEC, Stage.COMMAND)


class Run:
    def __init__(self, start: Start, now_ms: int) -> None:
        attempt = self.attempt = start.attempt
        self.start, self.since_ms = start, now_ms
        self.stage = Stage.WAITING
        self.result = AttemptResult(
            attempt.job_id, attempt.number, Ending.EXITED, task=attempt.task
        )  # Its ending is the first reason that there was to end it.
        self.input = None if start.launch.input is Input.NONE else InputBuffer()
        self.checkpoint: TakeCheckpoint | None = None  # While it is being made.
        self._checkpoint_due_ms = NEVER
        self._pre_exec, self._post_exec = start.pre_exec, start.post_exec  # Those still to run.
        self._fetches_begun = 0
        self._has_container = False  # One that its launcher must be told to remove.
        self._step = Step(now_ms)
        self._time_limit_ms = start.time_limit_ms
        self._is_suspended = False
        self._has_warned = False
        self._ordered_grace_ms = NEVER
        self._serial = 0  # Not journalled: no job outlives its keeper.
        self._signals: list[int] = []  # They wait for the job's own command.

    def begin(self, now_ms: int) -> list[KeeperEffect]:
        self.since_ms = now_ms
        return self._go_towards_command(now_ms)

    def deadline(self, lease: Lease) -> int:
        step, due_ms = self._step, self._checkpoint_due_ms
        if step.is_killed:
            return due_ms
        if self.start.needs_lease and not (self.stage is Stage.CLEAN_UP and not self._post_exec):
            due_ms = min(due_ms, lease.kill_ms if step.is_stopping else lease.terminate_ms)
        return min(due_ms, step.kill_ms, self._limit_due_ms(), self._warning_due_ms())

    def on_timer(self, lease: Lease, now_ms: int) -> list[KeeperEffect]:
        effects: list[KeeperEffect] = []
        if self._limit_due_ms() <= now_ms:
            effects += self._time_out(now_ms)
        if self._warning_due_ms() <= now_ms:
            self._has_warned = True
            effects += self._deliver(self.start.warning_signal)
        if self.checkpoint and self._checkpoint_due_ms <= now_ms:
            limit = format_duration(self.checkpoint.timeout_ms)
            effects += self._abandon_checkpoint(f"its method's time-out of {limit} has passed")
        if self.start.needs_lease and lease.terminate_ms <= now_ms:
            effects += self.stop(Ending.LOST, CUT_OFF, lease.kill_ms - now_ms, now_ms)
        if self._step.kill_ms <= now_ms:
            effects += self._end_step(0, now_ms)
        return effects

    def stop(self, ending: Ending, detail: str, grace_ms: int, now_ms: int) -> list[KeeperEffect]:
        is_news = True
        if ending is Ending.STOPPED:  # Every new primary repeats its stops.
            is_news = grace_ms < self._ordered_grace_ms
            self._ordered_grace_ms = min(self._ordered_grace_ms, grace_ms)
        if self.stage is Stage.POST_EXEC and (not is_news or ending in _LIMITS):
            return []
        if self.stage is Stage.POST_EXEC or ending is Ending.LOST:
            self._post_exec = ()
        if self.stage is Stage.CLEAN_UP:
            return []
        if self.stage in _UP_TO_COMMAND:
            self._name_ending(ending, detail)
        return self._end_step(grace_ms, now_ms)

    def signal(self, signal: Signal) -> list[KeeperEffect]:
        if signal.serial <= self._serial:
            return []
        self._serial = signal.serial
        is_continue = split_aimed(signal.signal)[0] == SIGCONT
        if self.stage in _BEFORE_COMMAND:
            self._signals = [*self._signals, signal.signal][-limits.PENDING_SIGNALS :]
        # SIGCONT would let a job run while its clock stands and its CPUs are another's.
        elif self.stage is Stage.COMMAND and not (self._is_suspended and is_continue):
            return self._deliver(signal.signal)
        return []

    def _deliver(self, signal: int) -> list[KeeperEffect]:
        if not reaches(signal, is_task=bool(self.attempt.task)):
            return []
        number, aim = split_aimed(signal)
        return [Deliver(self.attempt, number, to_first_only=aim is Aim.FIRST)]

    def adjust(self, adjust: Adjust, now_ms: int) -> list[KeeperEffect]:
        if adjust.time_limit_ms - self.start.warning_ms > self._step.elapsed_ms(now_ms):
            self._has_warned = False
        self._time_limit_ms, self._is_suspended = adjust.time_limit_ms, adjust.suspended
        return self._follow_suspension(now_ms)

    def obstacle_to(self, order: TakeCheckpoint) -> str:
        if self.stage in _BEFORE_COMMAND:
            return "the job's command has not started yet: try again once it has"
        if self.stage is not Stage.COMMAND or self._step.is_stopping:
            return "the job is ending"
        if self.checkpoint:
            return "an earlier checkpoint is still being made: try again after it"
        if self._is_suspended and not order.command:
            return "the job is suspended, so it can't act on a signal: resume it first"
        return ""

    def begin_checkpoint(self, order: TakeCheckpoint, now_ms: int) -> list[KeeperEffect]:
        self.checkpoint, self._checkpoint_due_ms = order, now_ms + order.timeout_ms
        return [BeginCheckpoint(order, self.start.launch)]

    def on_checkpointed(self, now_ms: int) -> list[KeeperEffect]:
        self.checkpoint, self._checkpoint_due_ms = None, NEVER
        return self._go_towards_end(now_ms) if self.stage is Stage.CHECKPOINT else []

    def on_not_started(
        self, ending: Ending, exit_code: int, detail: str, now_ms: int
    ) -> list[KeeperEffect]:
        if self.stage in (Stage.CLEAN_UP, Stage.POST_EXEC):
            return self.on_exited(exit_code, 0, Usage(), now_ms)
        self.result = replace(self.result, ending=ending, exit_code=exit_code, detail=detail)
        return self._finish(now_ms)

    def on_exec_failed(self, ending: Ending, exit_code: int, detail: str) -> None:
        if self.stage in _UP_TO_COMMAND and self.result.ending is Ending.EXITED:
            if self.stage is Stage.FETCH:
                detail = self._about_fetch(detail)
            self.result = replace(self.result, ending=ending, exit_code=exit_code, detail=detail)
            self._post_exec = ()

    def on_exited(
        self, exit_code: int, signal: int, usage: Usage, now_ms: int
    ) -> list[KeeperEffect]:
        was_stopped = self._step.is_stopping
        if self.stage is Stage.COMMAND:
            self.result = replace(self.result, exit_code=exit_code, signal=signal, usage=usage)
            if self.checkpoint is None:
                return self._go_towards_end(now_ms)
            self.stage, self._step = Stage.CHECKPOINT, Step(now_ms)
            if self.checkpoint.command and not was_stopped:
                return []  # Such a command may end the job as part of its work.
            return self._abandon_checkpoint("the job has ended")
        if self.stage is Stage.CLEAN_UP:
            return self._go_towards_end(now_ms)
        exit_code = exit_code or (TERMINATED if was_stopped else 0)
        if self.stage is Stage.POST_EXEC:
            if self.result.post_exit_code in (NO_EXIT_CODE, 0):
                self.result = replace(self.result, post_exit_code=exit_code)
            return self._go_towards_end(now_ms)
        if exit_code == 0:
            return self._go_towards_command(now_ms)
        if self.stage is Stage.FETCH:
            self._fail_fetch(f"the process that fetched it ended with code {exit_code}")
            return self._finish(now_ms)
        self._name_ending(Ending.PRE_EXEC_FAILED, "")
        if self.result.ending is Ending.PRE_EXEC_FAILED:
            self.result = replace(self.result, exit_code=exit_code, signal=signal)
        return self._finish(now_ms)

    def _go_towards_command(self, now_ms: int) -> list[KeeperEffect]:
        self._step, launch = Step(now_ms), self.start.launch
        effects: list[KeeperEffect]
        if self._fetches_begun < len(self.start.fetch):
            fetch, self.stage = self.start.fetch[self._fetches_begun], Stage.FETCH
            effects = [SpawnFetch(self.attempt, launch, fetch, self.start.fetch_limits)]
            self._fetches_begun += 1
        elif self._pre_exec:
            self.stage, effects = (
                Stage.PRE_EXEC,
                [SpawnHook(self.attempt, launch, self._pre_exec[0])],
            )
            self._pre_exec = self._pre_exec[1:]
        else:
            self.stage, effects = Stage.COMMAND, [Spawn(self.attempt, launch)]
            for signal in self._signals:
                effects += self._deliver(signal)
            if launcher := launch.launcher:
                self._has_container = launcher.runtime == PODMAN or bool(launcher.clean_up)
            if launch.script:  # It may be large, and is never needed again.
                self.start = replace(self.start, launch=replace(launch, script=b""))
        return effects + self._follow_suspension(now_ms)

    def _go_towards_end(self, now_ms: int) -> list[KeeperEffect]:
        if self._has_container:
            self.stage, self._step, self._has_container = Stage.CLEAN_UP, Step(now_ms), False
            return [SpawnCleanUp(self.attempt, self.start.launch)]
        if not self._post_exec:
            return self._finish(now_ms)
        command, self._post_exec = self._post_exec[0], self._post_exec[1:]
        self.stage, self._step = Stage.POST_EXEC, Step(now_ms)
        return [SpawnHook(self.attempt, self.start.launch, command, self.result.exit_code)]

    def _finish(self, now_ms: int) -> list[KeeperEffect]:
        self.stage, self.result = Stage.OVER, replace(self.result, run_ms=now_ms - self.since_ms)
        return []

    def _follow_suspension(self, now_ms: int) -> list[KeeperEffect]:
        step = self._step
        can_pause = self.stage in _UP_TO_COMMAND and not step.is_stopping
        if not can_pause or step.is_paused == self._is_suspended:
            return []
        step.pause(self._is_suspended, now_ms)
        return [(Suspend if self._is_suspended else Resume)(self.attempt)]

    def _limit_due_ms(self) -> int:
        if self.stage in (Stage.PRE_EXEC, Stage.POST_EXEC):
            return self._step.reaches(HOOK_MS)
        if self.stage is Stage.FETCH:
            return self._step.reaches(self.start.fetch_limits.timeout_ms)
        if self.stage is Stage.CLEAN_UP:
            return self._step.reaches(CLEAN_UP_MS)
        # A task's limit only times the warning: it ends with its job.
        has_limit = self.stage is Stage.COMMAND and self._time_limit_ms and not self.attempt.task
        return self._step.reaches(self._time_limit_ms) if has_limit else NEVER

    def _warning_due_ms(self) -> int:
        is_wanted = self.start.warning_signal and self._time_limit_ms and not self._has_warned
        if not is_wanted or self.stage is not Stage.COMMAND:
            return NEVER
        return self._step.reaches(max(0, self._time_limit_ms - self.start.warning_ms))

    def _time_out(self, now_ms: int) -> list[KeeperEffect]:
        if self.stage is Stage.FETCH:
            limit = format_duration(self.start.fetch_limits.timeout_ms)
            self._fail_fetch(f"it took longer than {limit} (`timeout` in [fetch])")
            return self._end_step(TIDY_MS, now_ms)
        if self.stage is Stage.COMMAND:
            self._name_ending(Ending.TIME_LIMIT, "")
        elif self.stage is Stage.PRE_EXEC:
            detail = f"a pre-exec command ran for longer than {format_duration(HOOK_MS)}"
            self._name_ending(Ending.PRE_EXEC_FAILED, detail)
        return self._end_step(limits.KILL_GRACE_MS, now_ms)

    def _fail_fetch(self, cause: str) -> None:
        self.on_exec_failed(Ending.NOT_STARTED, NOT_FETCHED, cause)

    def _about_fetch(self, cause: str) -> str:
        url = printable(self.start.fetch[self._fetches_begun - 1].url)
        more = "..." if len(url) > _SHOWN_URL_CHARACTERS else ""
        return f"can't fetch {url[:_SHOWN_URL_CHARACTERS]}{more}: {cause}"[
            : limits.REASON_CHARACTERS
        ]

    def _name_ending(self, ending: Ending, detail: str) -> None:
        if self.result.ending is Ending.EXITED:
            self.result = replace(self.result, ending=ending, detail=detail)

    def _end_step(self, grace_ms: int, now_ms: int) -> list[KeeperEffect]:
        step = self._step
        if self.stage is Stage.CHECKPOINT:
            step.is_killed = True
            return self._abandon_checkpoint("the job was stopped")
        effects: list[KeeperEffect] = []
        if grace_ms > 0 and not step.is_stopping:
            effects.append(Terminate(self.attempt))
        step.kill_ms = min(step.kill_ms, now_ms + grace_ms)
        if step.kill_ms <= now_ms and not step.is_killed:
            step.is_killed = True
            effects.append(Kill(self.attempt))
        return effects

    def _abandon_checkpoint(self, why: str) -> list[KeeperEffect]:
        if self._checkpoint_due_ms == NEVER:
            return []
        self._checkpoint_due_ms = NEVER
        return [AbandonCheckpoint(self.attempt, why)]
