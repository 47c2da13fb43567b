"""Running the policies of services, cron and maintenance, each with one proposal in flight."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from xce.controller.core.consensus import Consensus
from xce.model.commands import Command
from xce.model.jobs import Job
from xce.policy.tending import Agenda, IsHeard, for_cron, for_maintenance, for_services
from xce.raft.timing import NEVER
from xce.state.roster import NEVER_MS
from xce.state.tables import State

Policy = Callable[[State, Agenda[Any], int], Command | None]
# How long a new primary holds a tick back, to learn whether the run before has ended.
CRON_PATIENCE_MS = 30_000


class Steward:
    def __init__(self, state: State, consensus: Consensus, is_heard: IsHeard) -> None:
        self._state, self._consensus = state, consensus
        self._services = Agenda(state.services.by_id)
        self._cron = Agenda(state.cron.rows)
        self._hosts = Agenda(state.in_maintenance)
        patience_ms = consensus.time_ms + CRON_PATIENCE_MS
        self._policies: dict[Agenda[Any], Policy] = {
            self._services: partial(for_services, is_heard=is_heard),
            self._cron: partial(
                for_cron, is_heard=lambda name: consensus.time_ms > patience_ms or is_heard(name)
            ),
            self._hosts: for_maintenance,
        }
        self._in_flight: set[Agenda[Any]] = set()
        self._due_ms = 0

    def deadline(self, now: int) -> int:
        if self._due_ms == NEVER_MS:
            return NEVER
        return now + max(0, self._due_ms - self._consensus.time_ms)

    def on_applied(self, changed: Iterable[Job]) -> None:
        state, now_ms = self._state, self._consensus.time_ms
        service_ids = [*state.changed_services, *(job.service for job in changed if job.service)]
        for worker in state.changed_gates if state.jobs.placed_for else ():
            jobs = map(state.jobs.rows.__getitem__, state.jobs.placed_on(worker.name))
            service_ids += [job.service for job in jobs if job.service]
        hosts = [name for name in state.touched_workers if name in state.in_maintenance]
        for service_id in service_ids:
            self._services.look_at(service_id, now_ms)
        for name in state.changed_cron:
            self._cron.look_at(name, now_ms)
        for name in hosts:
            self._hosts.look_at(name, now_ms)
        if service_ids or state.changed_cron or hosts:
            self._due_ms = 0

    def advance(self) -> None:
        now_ms = self._consensus.time_ms
        if now_ms < self._due_ms:
            return
        for agenda, policy in self._policies.items():
            is_due = agenda not in self._in_flight and agenda.deadline_ms <= now_ms
            if is_due and (command := policy(self._state, agenda, now_ms)):
                self._propose(agenda, command)
        idle = (each for each in self._policies if each not in self._in_flight)
        self._due_ms = min((agenda.deadline_ms for agenda in idle), default=NEVER_MS)

    def _propose(self, agenda: Agenda[Any], command: Command) -> None:
        def applied(outcome: object) -> None:
            self._in_flight.discard(agenda)
            self._due_ms = 0

        self._in_flight.add(agenda)
        self._consensus.write(command, applied)
