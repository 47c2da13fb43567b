"""Running the timers of sessions, loans, leases and providers, each with one proposal in flight."""

from collections.abc import Iterable

from xce.controller.core.consensus import Consensus
from xce.controller.core.fleet import Fleet
from xce.controller.core.lending.attendance import Attendance
from xce.controller.core.lending.dispatching import Dispatching
from xce.controller.core.lending.executors import Executors
from xce.controller.core.lending.provisioning import Provisioning
from xce.controller.core.long_polls import LongPolls
from xce.model.commands import Command, TendLoans, TendProviders
from xce.model.jobs import Job
from xce.model.sessions import SessionKind
from xce.raft.timing import NEVER
from xce.state.lending.tending import next_due_ms
from xce.state.roster import NEVER_MS
from xce.state.tables import State


def mail_key(box_id: int) -> int:
    """For long polls. No job has such an id, or that of `lease_key`."""
    return 2**70 + box_id


def lease_key(session_id: int) -> int:
    return 2**71 + session_id


class Broker:
    def __init__(self, state: State, consensus: Consensus, fleet: Fleet, polls: LongPolls) -> None:
        self.attendance = Attendance(state)
        self.executors = Executors(state, fleet)
        self.dispatching = Dispatching(state, consensus, fleet)
        self._provisioning = Provisioning(state, fleet)
        self._state, self._consensus, self._fleet, self._polls = state, consensus, fleet, polls
        self._in_flight: set[type] = set()
        self._tend_ms = NEVER_MS  # In the log's time.
        self._providers_at = 0
        fleet.connected_sessions = self.attendance.connected

    def on_elected(self) -> None:
        """Or a backup has been restored."""
        self.attendance.on_elected(self._fleet.now)
        self.executors.on_elected()
        self.executors.publish(self.attendance.connected)
        self._tend_ms = next_due_ms(self._state)

    @property
    def deadline(self) -> int:
        fleet = self._fleet
        due = min(self.attendance.deadline, self.executors.deadline)
        if self._state.lending.providers and TendProviders not in self._in_flight:
            due = min(due, self._providers_at)
        due = max(due, fleet.liveness.paused_until)
        if self._tend_ms != NEVER_MS and TendLoans not in self._in_flight:
            due = min(due, fleet.now + max(0, self._tend_ms - self._consensus.time_ms))
        return 0 if self.attendance.has_news else min(due, NEVER)

    def on_applied(self, changed: Iterable[Job]) -> None:
        state, sessions = self._state, self._state.lending.sessions
        for session_id in sessions.changed:
            if session := sessions.rows.get(session_id):
                self.attendance.on_heard(session, self._fleet.now)
            else:
                self.attendance.on_closed(session_id)
            self._polls.wake(lease_key(session_id))
        for box_id in sorted(sessions.changed | state.lending.mail.changed):
            self._polls.wake(mail_key(box_id))
        for job in changed:
            name = self.executors.on_job_changed(job)
            if name and (executor := sessions.for_site(SessionKind.EXECUTOR, name)):
                self._polls.wake(lease_key(executor.id))
            if self._fleet.given_reasons:
                self.dispatching.on_job_changed(job)
        if state.touched_workers and self.executors.reported:
            self.executors.publish(self.attendance.connected)
        self._tend_ms = next_due_ms(state)

    def advance(self, now: int) -> None:
        attendance, fleet = self.attendance, self._fleet
        if self._tend_ms <= self._consensus.time_ms:
            self._propose(TendLoans())
        # After a stall, the silence may have been our own.
        if now >= fleet.liveness.paused_until:
            if attendance.deadline <= now and (expired := attendance.expiries(now)):
                self._consensus.write(expired)
            if self.executors.deadline <= now and (fenced := self.executors.expiries(now)):
                self._consensus.write(fenced)
            is_due = self._state.lending.providers and self._providers_at <= now
            if is_due and TendProviders not in self._in_flight:
                self._providers_at = now + self._provisioning.period_ms
                self._propose(self._provisioning.decide(attendance.connected))
        if attendance.has_news:
            attendance.has_news, fleet.has_news = False, True
            self.executors.publish(attendance.connected)

    def _propose(self, command: Command | None) -> None:
        if command is not None and (kind := type(command)) not in self._in_flight:
            self._in_flight.add(kind)
            self._consensus.write(command, lambda outcome: self._in_flight.discard(kind))
