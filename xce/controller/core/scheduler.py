"""Running the policies, when something has happened that could change their answer."""

from xce.controller.core.consensus import Consensus
from xce.controller.core.fleet import Fleet
from xce.model.commands import ExpireWorkers, Outcome, PlaceJobs
from xce.policy.placement import place
from xce.policy.retention import ROWS_PER_ENTRY, IdleLine, forgettable
from xce.raft.timing import NEVER
from xce.state.tables import State

RETENTION_PERIOD_MS = 1000


class Scheduler:
    """A policy sees only the applied state, so each has one proposal in flight at a time."""

    def __init__(self, state: State, consensus: Consensus, fleet: Fleet, now: int) -> None:
        self.has_news = True
        self._state, self._consensus, self._fleet = state, consensus, fleet
        self._is_placing = False
        self._idle_line = IdleLine()
        self._retention_deadline = now + RETENTION_PERIOD_MS
        for worker in state.workers.values():
            fleet.liveness.on_worker_changed(worker, now)

    @property
    def deadline(self) -> int:
        return min(self._retention_deadline, self._fleet.liveness.deadline(self._state) or NEVER)

    def advance(self, now: int) -> None:
        state, fleet = self._state, self._fleet
        for command in fleet.liveness.decide(state, now, self._consensus.time_ms):
            for worker in command.workers if isinstance(command, ExpireWorkers) else ():
                fleet.on_expiring(worker.name)
            self._consensus.write(command)
        if (self.has_news or fleet.has_news) and not self._is_placing:
            self.has_news = fleet.has_news = False
            if placements := place(state, fleet.reachable):
                self._is_placing = True
                self._consensus.write(PlaceJobs(tuple(placements)), self._on_placed)
        if now >= self._retention_deadline:
            self._retain(now)

    def _on_placed(self, outcome: Outcome) -> None:
        self._is_placing, self.has_news = False, True

    def _retain(self, now: int) -> None:
        idle_lsn = self._idle_line.advance(self._state.lsn, now)
        forget = forgettable(self._state, self._consensus.time_ms, idle_lsn)
        if forget is None:
            self._retention_deadline = now + RETENTION_PERIOD_MS
            return

        def forgotten(outcome: Outcome) -> None:
            is_backlog = max(len(forget.job_ids), len(forget.clients)) >= ROWS_PER_ENTRY
            self._retention_deadline = now + (0 if is_backlog else RETENTION_PERIOD_MS)

        self._retention_deadline = NEVER
        self._consensus.write(forget, forgotten)
