"""Carries out the core's effects on real processes, and tells it what becomes of them."""

import select
from functools import partial
from pathlib import Path

from xce.model.attempts import NO_EXIT_CODE
from xce.model.workers import fingerprint
from xce.worker import layout
from xce.worker.channel import CheckByCommand
from xce.worker.clock import now_ms
from xce.worker.core.keeper import KeeperCore
from xce.worker.core.keeper_effects import (
    AbandonCheckpoint,
    AnySpawn,
    BeginCheckpoint,
    ClearUp,
    Deliver,
    KeeperEffect,
    Kill,
    KillSurvivors,
    PassInput,
    Resume,
    Spawn,
    SpawnCleanUp,
    SpawnFetch,
    SpawnHook,
    Suspend,
    Terminate,
    ToAgent,
)
from xce.worker.core.keeper_messages import JournalHealth, OutputGrew
from xce.worker.keeper.callers import Callers
from xce.worker.keeper.cgroups import Cgroups
from xce.worker.keeper.check_commands import CheckCommands, checking, is_checking
from xce.worker.keeper.checkpoints import Checkpoints, Outcome, beside, is_beside
from xce.worker.keeper.failure import NOT_PREPARED, CannotStart
from xce.worker.keeper.feeds import Feeds
from xce.worker.keeper.hierarchies import Hierarchy
from xce.worker.keeper.launcher import Launcher
from xce.worker.keeper.log import log
from xce.worker.keeper.meter import Meter
from xce.worker.keeper.overruns import Overrun, Overruns
from xce.worker.keeper.scratch import Scratches
from xce.worker.keeper.survivors import kill_survivors
from xce.worker.keeper.trees import Trees


class Jobs:
    def __init__(
        self,
        data_dir: Path,
        journal: str,
        core: KeeperCore,
        poller: "select.poll",
        callers: Callers,
        hierarchies: list[Hierarchy],
    ) -> None:
        self._core, self._callers = core, callers
        self._scratches = Scratches(data_dir, fingerprint(journal))
        self._cgroups = Cgroups(hierarchies)
        self._launcher = Launcher(data_dir, journal, self._scratches, self._cgroups)
        self._trees = Trees(self._cgroups.members_beside)
        self._checkpoints = Checkpoints(self._launcher, self._trees)
        self.checks = CheckCommands(self._launcher, self._trees, poller)
        self.meter = Meter(self._trees)
        self._overruns = Overruns(str(data_dir / layout.SPOOL), self._cgroups, self.meter)
        self.feeds = Feeds(poller, lambda attempt: callers.hint_to_agent(OutputGrew(attempt)))

    @property
    def are_gone(self) -> bool:
        return self._trees.is_empty and not (self._has_trash or self._cgroups.is_settling)

    @property
    def _has_trash(self) -> bool:
        return not all(scratch.trash.is_empty for scratch in self._scratches.all)

    @property
    def next_work_ms(self) -> int:
        if self._has_trash:
            return 0
        return min(
            self._trees.next_sweep_ms,
            self._checkpoints.next_look_ms,
            self.checks.next_look_ms,
            self.meter.next_look_ms,
            self._overruns.next_look_ms,
            self._cgroups.next_work_ms,
        )

    def recover(self) -> None:
        self._cgroups.kill_all(now_ms())
        self.carry_out(self._core.recover())
        for scratch in self._scratches.all:  # A power loss may have undone an earlier clearing.
            scratch.clear()

    def close(self) -> None:
        """With no job running. Nothing is left outside the data directory."""
        self._cgroups.close()
        self._scratches.remove_outside()

    def sweep(self, *, was_signalled: bool) -> None:
        if not was_signalled and now_ms() < self._trees.next_sweep_ms:
            return
        for ended in self._trees.sweep(now_ms()):
            failure = self._launcher.spawner.failure_of(ended.pid)
            if is_beside(ended.attempt):
                self._settle(self._checkpoints.on_exited(ended))
                continue
            if is_checking(ended.attempt):
                self._callers.tell_agent(self.checks.on_exited(ended, failure))
                continue
            self.feeds.close(ended.attempt)
            if cause := self._launcher.fetchers.finish(ended.attempt, ended.exit_code):
                failure = CannotStart(NOT_PREPARED, cause)
            if overrun := self._overruns.check(ended.attempt):
                self._end(overrun)
            elif failure:
                code, detail = failure.exit_code, failure.detail
                self._core.on_exec_failed(ended.attempt, code, detail, failure.is_host_fault)
            usage = self.meter.finish(ended)
            self.carry_out(
                self._core.on_exited(ended.attempt, ended.exit_code, ended.signal, now_ms(), usage)
            )

    def begin_check(self, order: CheckByCommand) -> None:
        launch = self._core.launch_of(order.attempt) if order.attempt in self._trees else None
        if answer := self.checks.begin(order, launch, now_ms()):
            self._callers.tell_agent(answer)

    def do_chores(self) -> None:
        """What no start and no result should have to wait for."""
        self._settle(self._checkpoints.look(now_ms()))
        self.checks.look(now_ms())
        for attempt, used_bytes in self.meter.look(now_ms()):
            self.carry_out(self._core.on_memory_exceeded(attempt, used_bytes, now_ms()))
        for overrun in self._overruns.look(now_ms()):
            self._end(overrun)
        self._cgroups.work(now_ms())
        for scratch in self._scratches.all:
            scratch.trash.work()

    def _end(self, overrun: Overrun) -> None:
        attempt, peak_bytes, detail = overrun
        if peak_bytes:
            self.meter.note_peak(attempt, peak_bytes)
            self.carry_out(self._core.on_memory_exceeded(attempt, peak_bytes, now_ms()))
        else:
            self.carry_out(self._core.on_limit_exceeded(attempt, detail, now_ms()))

    def carry_out(self, effects: list[KeeperEffect]) -> None:
        for effect in effects:
            match effect:
                case Spawn() | SpawnHook() | SpawnFetch() | SpawnCleanUp():
                    self._spawn(effect)
                case ClearUp(attempt):
                    self._overruns.forget(attempt)
                    may_linger = self.checks.stop(attempt, now_ms()) or self._trees.has_orphans
                    self._launcher.clear_up(attempt, may_linger=may_linger)
                case ToAgent(message):
                    if isinstance(message, JournalHealth):
                        log(message.problem or "the journal can be written again")
                    self._callers.tell_agent(message)
                case PassInput(attempt):
                    self.feeds.pass_input(attempt)
                case Terminate(attempt):
                    self._trees.terminate(attempt, now_ms())
                case Kill(attempt):
                    self._trees.kill(attempt, now_ms())
                case Deliver(attempt, number, True):
                    self._trees.deliver_to_first(attempt, number, now_ms())
                case Deliver(attempt, number):
                    self._trees.deliver(attempt, number, now_ms())
                case Suspend(attempt):
                    self._trees.suspend(attempt, now_ms())
                case Resume(attempt):
                    self._trees.resume(attempt, now_ms())
                case BeginCheckpoint(order, launch):
                    self._settle(self._checkpoints.begin(order, launch, now_ms()))
                case AbandonCheckpoint(attempt, why):
                    self._settle(self._checkpoints.abandon(attempt, why, now_ms()))
                case KillSurvivors(attempts, processes):
                    owners = (*attempts, *map(beside, attempts), *map(checking, attempts))
                    kill_survivors(set(map(self._launcher.marker, owners)), processes)
                    for attempt in attempts:
                        self._launcher.clear_up(attempt, may_linger=True)
                    self._core.on_survivors_gone(now_ms())

    def _spawn(self, spawn: AnySpawn) -> None:
        attempt = spawn.attempt
        try:
            pid = self._start(spawn)
        except CannotStart as failure:
            self.feeds.close(attempt)
            code, detail, is_host_fault = failure.exit_code, failure.detail, failure.is_host_fault
            self.carry_out(
                self._core.on_not_started(attempt, code, detail, now_ms(), is_host_fault)
            )
        else:
            self._overruns.watch(attempt, spawn.launch, now_ms())
            is_contained = isinstance(spawn, Spawn) and spawn.launch.container is not None
            first = self._trees.add(attempt, pid, self._launcher.marker(attempt), is_contained)
            self.carry_out(self._core.on_spawned(first, now_ms()))

    def _start(self, spawn: AnySpawn) -> int:
        match spawn:
            case Spawn():
                return self._start_job(spawn)
            case SpawnHook():
                return self._start_hook(spawn)
            case SpawnFetch():
                return self._launcher.start_fetch(spawn)
            case SpawnCleanUp():
                return self._launcher.start_clean_up(spawn.attempt, spawn.launch)

    def _start_job(self, spawn: Spawn) -> int:
        attempt, launch = spawn.attempt, spawn.launch
        buffer = self._core.input_of(attempt)
        connect = partial(self.feeds.connect, attempt, launch.input, buffer) if buffer else None
        pid = self._launcher.start_job(attempt, launch, connect)
        self.feeds.on_spawned(attempt)
        self.meter.add(attempt, pid, launch.memory_bytes, now_ms())
        return pid

    def _start_hook(self, hook: SpawnHook) -> int:
        is_post_exec = hook.exit_code != NO_EXIT_CODE
        variables = {b"XCE_EXIT_CODE": b"%d" % hook.exit_code} if is_post_exec else {}
        return self._launcher.start_shell(hook.attempt, hook.launch, hook.command, variables)

    def _settle(self, outcomes: list[Outcome]) -> None:
        for attempt, directory, problem in outcomes:
            self.carry_out(self._core.on_checkpointed(attempt, directory, problem, now_ms()))
