"""The keeper's loop: waits for events, feeds them to the core, and writes its journal."""

import os
import select
import signal
import socket
from contextlib import suppress
from pathlib import Path

from xce.worker.channel import AskUsage, Attach, CheckByCommand, FromAgent, StopCheck, Welcome
from xce.worker.clock import now_ms
from xce.worker.core.keeper import KeeperCore
from xce.worker.core.keeper_messages import KEEPER_PROTOCOL, EndAll, Usages
from xce.worker.core.supervision import NEVER
from xce.worker.journal import Journal, JournalUnwritable
from xce.worker.keeper.callers import Callers
from xce.worker.keeper.hierarchies import Hierarchy, describe
from xce.worker.keeper.jobs import Jobs

FIRST_AGENT_MS = 5000  # How long a new keeper waits for the agent that started it.
# `poll` does not count the time that a host is suspended, and leases do.
LONGEST_SLEEP_MS = 1000


class KeeperLoop:
    def __init__(
        self,
        data_dir: Path,
        core: KeeperCore,
        journal: Journal,
        listener: socket.socket,
        hierarchies: list[Hierarchy],
    ) -> None:
        self._data_dir, self._core, self._journal = data_dir, core, journal
        self._poller = select.poll()
        self._callers = Callers(listener, self._poller, self._welcome)
        self._jobs = Jobs(
            data_dir, journal.label.journal, core, self._poller, self._callers, hierarchies
        )
        self._enforcement = describe(hierarchies)
        self._stay_until_ms = NEVER
        self._is_told_to_end = False

        self._signals, writing = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._poller.register(self._signals, select.POLLIN)
        signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM):
            signal.signal(number, lambda *_: None)

    def run(self) -> None:
        self._jobs.recover()
        self._stay_until_ms = now_ms() + FIRST_AGENT_MS
        while not self._is_done():
            self._step()
        self._jobs.close()
        self._write(NEVER - 1)
        with suppress(JournalUnwritable):
            self._journal.seal()

    def _is_done(self) -> bool:
        if self._callers.has_agent and not self._is_told_to_end:
            return False
        if self._stay_until_ms <= now_ms():
            self._stay_until_ms = 0
        if self._stay_until_ms or not self._jobs.are_gone:
            return False
        # Results that can't be written are worth waiting for, but not if nobody could read them.
        return self._core.idle or not self._data_dir.exists()

    def _step(self) -> None:
        signals = b""
        for descriptor, events in self._poller.poll(self._sleep_ms()):
            if descriptor == self._signals:
                signals = os.read(descriptor, 65536)
            elif descriptor in self._jobs.feeds:
                self._jobs.feeds.on_ready(descriptor, events)
            elif descriptor in self._jobs.checks:
                self._jobs.checks.on_ready(descriptor, now_ms())
            else:
                for message in self._callers.on_ready(descriptor, events):
                    self._on_message(message)
        if signal.SIGTERM in signals:
            self._is_told_to_end, self._stay_until_ms = True, 0
        if self._is_told_to_end:
            self._jobs.carry_out(self._core.on_message(EndAll(), now_ms()))
        # Before the timers, so that a job which has ended is not said to have run out of time.
        self._jobs.sweep(was_signalled=bool(signals))
        self._jobs.carry_out(self._core.on_timer(now_ms()))
        self._write(now_ms())
        self._jobs.do_chores()

    def _on_message(self, message: FromAgent) -> None:
        if isinstance(message, Attach):
            self._stay_until_ms = 0
            self._jobs.carry_out(self._core.greet_agent())
        elif isinstance(message, AskUsage):
            self._callers.tell_agent(Usages(self._jobs.meter.usages()))
        elif isinstance(message, CheckByCommand):
            self._jobs.begin_check(message)
        elif isinstance(message, StopCheck):
            self._jobs.checks.stop(message.attempt, now_ms())
        else:
            self._jobs.carry_out(self._core.on_message(message, now_ms()))

    def _sleep_ms(self) -> int | None:
        core_ms = self._core.next_deadline()
        until_ms = min(
            NEVER if core_ms is None else core_ms,
            self._jobs.next_work_ms,
            self._stay_until_ms or NEVER,
        )
        return None if until_ms == NEVER else max(0, min(until_ms - now_ms(), LONGEST_SLEEP_MS))

    def _write(self, due_ms: int) -> None:
        if (batch := self._core.take_batch(due_ms)) is None:
            return
        try:
            self._journal.write(batch)
        except JournalUnwritable as error:
            self._jobs.carry_out(self._core.on_write_failed(str(error), now_ms()))
        else:
            self._jobs.carry_out(self._core.on_written(now_ms()))

    def _welcome(self) -> Welcome:
        running = len(self._core.inventory().running)
        return Welcome(
            KEEPER_PROTOCOL, os.getpid(), self._journal.label.owner, running, self._enforcement
        )
