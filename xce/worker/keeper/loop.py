"""The keeper's loop: feeds the core, and carries out its effects on real processes and files."""

import os
import select
import signal
import socket
from contextlib import suppress
from pathlib import Path

from xce.worker import layout
from xce.worker.channel import Attach, Welcome
from xce.worker.clock import now_ms
from xce.worker.core.keeper import KeeperCore
from xce.worker.core.keeper_effects import (
    Deliver,
    KeeperEffect,
    Kill,
    KillSurvivors,
    Spawn,
    Terminate,
    ToAgent,
)
from xce.worker.core.keeper_messages import KEEPER_PROTOCOL, EndAll, JournalHealth
from xce.worker.core.supervision import NEVER
from xce.worker.journal import Journal, JournalUnwritable
from xce.worker.keeper.callers import Callers
from xce.worker.keeper.failure import CannotStart
from xce.worker.keeper.launcher import Launcher
from xce.worker.keeper.log import log
from xce.worker.keeper.survivors import kill_survivors
from xce.worker.keeper.trash import Trash
from xce.worker.keeper.trees import Trees

FIRST_AGENT_MS = 5000  # How long a new keeper waits for the agent that started it.
# `poll` does not count the time that a host is suspended, and leases do.
LONGEST_SLEEP_MS = 1000


class KeeperLoop:
    def __init__(
        self, data_dir: Path, core: KeeperCore, journal: Journal, listener: socket.socket
    ) -> None:
        self._data_dir, self._core, self._journal = data_dir, core, journal
        self._trash = Trash(str(data_dir / layout.TRASH))
        self._launcher = Launcher(data_dir, journal.label.journal, self._trash)
        self._trees = Trees()
        self._poller = select.poll()
        self._callers = Callers(listener, self._poller, self._welcome)
        self._stay_until_ms = NEVER
        self._is_told_to_end = False

        self._signals, writing = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._poller.register(self._signals, select.POLLIN)
        signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM):
            signal.signal(number, lambda *_: None)

    def run(self) -> None:
        self._carry_out(self._core.recover())
        self._launcher.clear_up_everything()
        self._stay_until_ms = now_ms() + FIRST_AGENT_MS
        while not self._is_done():
            self._step()
        self._write(NEVER - 1)
        with suppress(JournalUnwritable):
            self._journal.seal()

    def _is_done(self) -> bool:
        if self._callers.has_agent and not self._is_told_to_end:
            return False
        if self._stay_until_ms <= now_ms():
            self._stay_until_ms = 0
        if self._stay_until_ms or not (self._trees.is_empty and self._trash.is_empty):
            return False
        # Results that can't be written are worth waiting for, but not if nobody could read them.
        return self._core.idle or not self._data_dir.exists()

    def _step(self) -> None:
        signals = b""
        for descriptor, events in self._poller.poll(self._sleep_ms()):
            if descriptor == self._signals:
                signals = os.read(descriptor, 65536)
                continue
            for message in self._callers.on_ready(descriptor, events):
                if isinstance(message, Attach):
                    self._stay_until_ms = 0
                    self._carry_out(self._core.greet_agent())
                else:
                    self._carry_out(self._core.on_message(message, now_ms()))
        if signal.SIGTERM in signals:
            self._is_told_to_end, self._stay_until_ms = True, 0
        if self._is_told_to_end:
            self._carry_out(self._core.on_message(EndAll(), now_ms()))
        # Before the timers, so that a job which has ended is not said to have run out of time.
        if signals or self._trees.next_sweep_ms <= now_ms():
            for attempt, exit_code, number in self._trees.sweep(now_ms()):
                self._launcher.clear_up(attempt, may_linger=self._trees.has_orphans)
                self._core.on_exited(attempt, exit_code, number, now_ms())
        self._carry_out(self._core.on_timer(now_ms()))
        self._write(now_ms())
        self._trash.work()

    def _sleep_ms(self) -> int | None:
        if not self._trash.is_empty:
            return 0
        core_ms = self._core.next_deadline()
        until_ms = min(
            NEVER if core_ms is None else core_ms,
            self._trees.next_sweep_ms,
            self._stay_until_ms or NEVER,
        )
        return None if until_ms == NEVER else max(0, min(until_ms - now_ms(), LONGEST_SLEEP_MS))

    def _write(self, due_ms: int) -> None:
        if (batch := self._core.take_batch(due_ms)) is None:
            return
        try:
            self._journal.write(batch)
        except JournalUnwritable as error:
            self._carry_out(self._core.on_write_failed(str(error), now_ms()))
        else:
            self._carry_out(self._core.on_written(now_ms()))

    def _carry_out(self, effects: list[KeeperEffect]) -> None:
        for effect in effects:
            match effect:
                case Spawn():
                    self._spawn(effect)
                case ToAgent(message):
                    if isinstance(message, JournalHealth):
                        log(message.problem or "the journal can be written again")
                    self._callers.tell_agent(message)
                case Terminate(attempt):
                    self._trees.terminate(attempt, now_ms())
                case Kill(attempt):
                    self._trees.kill(attempt, now_ms())
                case Deliver(attempt, number):
                    self._trees.deliver(attempt, number, now_ms())
                case KillSurvivors(attempts, processes):
                    kill_survivors(set(map(self._launcher.marker, attempts)), processes)
                    for attempt in attempts:
                        self._launcher.clear_up(attempt, may_linger=True)
                    self._core.on_survivors_gone(now_ms())

    def _spawn(self, spawn: Spawn) -> None:
        attempt = spawn.attempt
        try:
            pid = self._launcher.start(attempt, spawn.launch)
        except CannotStart as failure:
            self._launcher.clear_up(attempt, may_linger=False)
            self._core.on_not_started(attempt, failure.exit_code, failure.detail, now_ms())
        else:
            first = self._trees.add(attempt, pid, self._launcher.marker(attempt))
            self._core.on_spawned(first, now_ms())

    def _welcome(self) -> Welcome:
        running = len(self._core.inventory().running)
        return Welcome(KEEPER_PROTOCOL, os.getpid(), self._journal.label.owner, running)
