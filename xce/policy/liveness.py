"""When a silent worker becomes unavailable, and when its attempts are given up.

All of this runs on one primary's monotonic clock and starts afresh with each primary, so neither
a failover nor a jump of the wall clock can make a worker look overdue.
"""

from collections import OrderedDict, deque

from sortedcontainers import SortedList

from xce.model.commands import Command, ExpireWorkers, GiveUpAttempts, WorkerId
from xce.model.jobs import JobSpec, OnPartition
from xce.model.limits import IDS_PER_REQUEST
from xce.model.workers import Worker, WorkerState
from xce.state.tables import State

# Many workers falling silent at once more likely means a fault near the primary than theirs.
EXPIRY_PERIOD_MS = 1000
EXPIRIES_PER_PERIOD = 20
EXPIRY_SHARE_PER_PERIOD = 0.05

FEW_WORKERS = 100
SPREAD_MS_PER_WORKER = 8  # Beyond those. A handshake and a join cost the primary about half of it.

_Delay = tuple[int, str, int]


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
        # For jobs with a delay of their own: each is a time, a worker and a job.
        self._delays: SortedList[_Delay] = SortedList()
        self._delays_on: dict[str, list[_Delay]] = {}
        self._unread: dict[str, int] = {}  # Unavailable, and with delays yet to be looked up.
        self.paused_until = 0
        self._expiry_times: deque[int] = deque()  # Within the last period.

    def on_worker_changed(self, worker: Worker, now: int) -> None:
        self._heard.pop(worker.name, None)
        self._unavailable.pop(worker.name, None)
        self._unread.pop(worker.name, None)
        for delay in self._delays_on.pop(worker.name, ()):
            self._delays.discard(delay)
        if worker.lender:  # Its executor's session and its leases have timers of their own.
            return
        if worker.state is WorkerState.OK:
            self._heard[worker.name] = now
        else:
            self._unavailable[worker.name] = self._unread[worker.name] = now

    def is_live(self, name: str) -> bool:
        return name in self._heard

    def heard_since(self, name: str, time: int) -> bool:
        return name in self._heard and self._heard[name] >= time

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
        self.paused_until = max(self.paused_until, now + pause_ms)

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
        if self._unread:
            deadlines.append(next(iter(self._unread.values())))
        if self._delays:
            deadlines.append(self._delays[0][0])
        return max(min(deadlines), self.paused_until) if deadlines else None

    def decide(self, state: State, now: int, time_ms: int) -> list[Command]:
        """`time_ms` is the time that the next entry would carry."""
        if now < self.paused_until:
            return []
        return [
            *self._expire(state, now),
            *self._give_up(state, now, time_ms),
            *self._end_delays(state, now),
        ]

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
            due = [OnPartition.REPLACE, OnPartition.STOP]
            if time_ms < state.config.earlier_lease_until_ms:
                # The worker stops these by the lease that it was last given, which was longer.
                self._unavailable[name] = now
                due.remove(OnPartition.STOP)
            job_ids = [
                job_id
                for job_id, spec in _specs_on(state, name)
                if spec.on_partition in due and not spec.partition_delay_ms
            ]
            commands += _giving_up(state, name, job_ids)
        return commands

    def _end_delays(self, state: State, now: int) -> list[Command]:
        """No job is placed on an unavailable worker, so one look at its jobs is enough."""
        unread, self._unread = self._unread, {}
        for name, since in unread.items():
            if delays := [
                (since + spec.partition_delay_ms, name, job_id)
                for job_id, spec in _specs_on(state, name)
                if spec.partition_delay_ms
            ]:
                self._delays_on[name] = sorted(delays)
                self._delays.update(delays)
        due: dict[str, list[int]] = {}
        while self._delays and self._delays[0][0] <= now:
            _, name, job_id = delay = self._delays.pop(0)
            due.setdefault(name, []).append(job_id)
            if delay == self._delays_on[name][-1]:
                del self._delays_on[name]
        known = (name for name in due if name in state.workers)
        return [command for name in known for command in _giving_up(state, name, due[name])]


def _specs_on(state: State, name: str) -> list[tuple[int, JobSpec]]:
    return [(job_id, state.jobs.rows[job_id].spec) for job_id in state.jobs.placed_on(name)]


def _giving_up(state: State, name: str, job_ids: list[int]) -> list[Command]:
    return [
        GiveUpAttempts(
            WorkerId(name, state.workers[name].incarnation),
            tuple(job_ids[start : start + IDS_PER_REQUEST]),
        )
        for start in range(0, len(job_ids), IDS_PER_REQUEST)
    ]


def _expiries_allowed(state: State) -> int:
    return max(EXPIRIES_PER_PERIOD, int(len(state.workers) * EXPIRY_SHARE_PER_PERIOD))


def _pop_earlier(times: OrderedDict[str, int], cutoff: int) -> str | None:
    if times and next(iter(times.values())) <= cutoff:
        return times.popitem(last=False)[0]
    return None
