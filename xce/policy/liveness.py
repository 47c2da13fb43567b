"""When a silent worker becomes unavailable, and when its attempts are given up.

All of this runs on one primary's monotonic clock and starts afresh with each primary, so neither
a failover nor a jump of the wall clock can make a worker look overdue.
"""

from collections import OrderedDict, deque

from xce.model.commands import Command, ExpireWorkers, GiveUpAttempts, WorkerId
from xce.model.jobs import OnPartition
from xce.model.limits import IDS_PER_REQUEST
from xce.model.workers import Worker, WorkerState
from xce.state.tables import State

# Many workers falling silent at once more likely means a fault near the primary than theirs.
EXPIRY_PERIOD_MS = 1000
EXPIRIES_PER_PERIOD = 20
EXPIRY_SHARE_PER_PERIOD = 0.05

FEW_WORKERS = 100
SPREAD_MS_PER_WORKER = 8  # Beyond those. A handshake and a join cost the primary about half of it.


def spread_ms(state: State) -> int:
    """For `Contact`. It stays well within a lease, which a worker can't renew while it waits."""
    wanted_ms = max(0, len(state.workers) - FEW_WORKERS) * SPREAD_MS_PER_WORKER
    return min(wanted_ms, state.config.settings.lease_ms // 8)


def heartbeat_interval_ms(state: State) -> int:
    return state.config.settings.workers.heartbeat_interval_ms + spread_ms(state) // 4


def silence_ms(state: State) -> int:
    """A worker that has lost the primary waits a spread, or two if it then comes too early."""
    return state.config.settings.workers.silence_ms + 2 * spread_ms(state)


class Liveness:
    def __init__(self) -> None:
        # Each in order of time. A worker whose expiry is on its way to the log is in neither.
        self._heard: OrderedDict[str, int] = OrderedDict()
        self._unavailable: OrderedDict[str, int] = OrderedDict()
        self._paused_until = 0
        self._expiry_times: deque[int] = deque()  # Within the last period.

    def on_worker_changed(self, worker: Worker, now: int) -> None:
        self._heard.pop(worker.name, None)
        self._unavailable.pop(worker.name, None)
        (self._heard if worker.state is WorkerState.OK else self._unavailable)[worker.name] = now

    def is_live(self, name: str) -> bool:
        return name in self._heard

    def on_heard(self, name: str, now: int) -> None:
        if name in self._heard:
            self._heard[name] = now
            self._heard.move_to_end(name)

    def on_elected(self, state: State, now: int) -> None:
        for worker in state.workers.values():
            self.on_worker_changed(worker, now)

    def on_stall(self, state: State, stall_ms: int, now: int) -> None:
        """We were not listening, so the silence may be our own."""
        pause_ms = min(stall_ms, state.config.settings.workers.silence_ms)
        self._paused_until = max(self._paused_until, now + pause_ms)

    def deadline(self, state: State) -> int | None:
        settings, deadlines = state.config.settings, []
        if self._heard:
            overdue = next(iter(self._heard.values())) + silence_ms(state)
            if len(self._expiry_times) >= _expiries_allowed(state):
                overdue = max(overdue, self._expiry_times[0] + EXPIRY_PERIOD_MS)
            deadlines.append(overdue)
        if self._unavailable:
            since = next(iter(self._unavailable.values()))
            deadlines.append(since + settings.persist.transient_job_timeout_ms)
        return max(min(deadlines), self._paused_until) if deadlines else None

    def decide(self, state: State, now: int, time_ms: int) -> list[Command]:
        """`time_ms` is the time that the next entry would carry."""
        if now < self._paused_until:
            return []
        return [*self._expire(state, now), *self._give_up(state, now, time_ms)]

    def _expire(self, state: State, now: int) -> list[Command]:
        recent = self._expiry_times
        while recent and recent[0] <= now - EXPIRY_PERIOD_MS:
            recent.popleft()
        expired = []
        cutoff = now - silence_ms(state)
        while len(recent) < _expiries_allowed(state) and (
            name := _pop_earlier(self._heard, cutoff)
        ):
            recent.append(now)
            expired.append(WorkerId(name, state.workers[name].incarnation))
        return [ExpireWorkers(tuple(expired))] if expired else []

    def _give_up(self, state: State, now: int, time_ms: int) -> list[Command]:
        commands: list[Command] = []
        cutoff = now - state.config.settings.persist.transient_job_timeout_ms
        while name := _pop_earlier(self._unavailable, cutoff):
            job_ids, rows = state.jobs.placed_on(name), state.jobs.rows
            if time_ms < state.config.earlier_lease_until_ms:
                # The worker stops these by the lease that it was last given, which was longer.
                self._unavailable[name] = now
                job_ids = [
                    each for each in job_ids if rows[each].spec.on_partition is OnPartition.REPLACE
                ]
            for start in range(0, len(job_ids), IDS_PER_REQUEST):
                worker = WorkerId(name, state.workers[name].incarnation)
                commands.append(
                    GiveUpAttempts(worker, tuple(job_ids[start : start + IDS_PER_REQUEST]))
                )
        return commands


def _expiries_allowed(state: State) -> int:
    return max(EXPIRIES_PER_PERIOD, int(len(state.workers) * EXPIRY_SHARE_PER_PERIOD))


def _pop_earlier(times: OrderedDict[str, int], cutoff: int) -> str | None:
    if times and next(iter(times.values())) <= cutoff:
        return times.popitem(last=False)[0]
    return None
