"""Finding the services, cron entries and maintenances that are due an entry in the log.

Each holds only hints of where to look and when, and a new primary looks everywhere.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from sortedcontainers import SortedList

from xce.model.commands import FireCron, TendMaintenance, TendServices
from xce.model.cron import CronEntry
from xce.model.workers import WorkerState
from xce.policy.cron import due_tick, next_tick_ms
from xce.state.cron import active_run
from xce.state.maintenance import due_ms
from xce.state.roster import NEVER_MS, UNHEARD_LOOK_MS
from xce.state.tables import State
from xce.state.tending import Plan

Key = TypeVar("Key", int, str)
IsHeard = Callable[[str], bool]  # Of a worker: would we know if one of its jobs had ended?
# What one turn of the loop may cost, in looks at an instance.
LOOKS_PER_TURN = 1000
LOOKS_PER_RESTING_MS = 50
LOOKS_PER_CHANGE = 5
LOOKS_PER_SCHEDULE = 20


class Agenda(Generic[Key]):
    """When to look at each thing next, in the log's time."""

    def __init__(self, keys: Iterable[Key]) -> None:
        self.looks = 0
        self._times: dict[Key, int] = dict.fromkeys(keys, 0)
        self._in_order: SortedList[tuple[int, Key]] = SortedList((0, key) for key in self._times)
        self._rest_until_ms = 0

    @property
    def deadline_ms(self) -> int:
        return max(self._in_order[0][0], self._rest_until_ms) if self._in_order else NEVER_MS

    def look_at(self, key: Key, time_ms: int) -> None:
        """Then or sooner. What has been due the longest goes first."""
        if time_ms < (earlier_ms := self._times.get(key, NEVER_MS)):
            self._in_order.discard((earlier_ms, key))
            self._times[key] = time_ms
            self._in_order.add((time_ms, key))

    def take_due(self, now_ms: int) -> Iterator[Key]:
        """Until the caller has added enough to `looks`."""
        self.looks = 0
        while self._in_order and self._in_order[0][0] <= now_ms and self.looks < LOOKS_PER_TURN:
            key = self._in_order.pop(0)[1]
            del self._times[key]
            self.looks += 1
            yield key
        self._rest_until_ms = now_ms + self.looks // LOOKS_PER_RESTING_MS


def unheard_of(state: State, service_id: int, is_heard: IsHeard) -> tuple[str, ...]:
    workers = state.jobs.placed_for.get(service_id, ())
    return tuple(sorted(name for name in workers if not is_heard(name)))


def for_services(
    state: State, agenda: Agenda[int], now_ms: int, is_heard: IsHeard
) -> TendServices | None:
    due: list[int] = []
    all_unheard: set[str] = set()
    for service_id in agenda.take_due(now_ms):
        if service := state.services.by_id.get(service_id):
            unheard = unheard_of(state, service_id, is_heard)
            plan = Plan(state, service, now_ms, unheard)
            changes = 1 + len(plan.starts) + len(plan.roster.stops)
            agenda.looks += len(service.instances) + LOOKS_PER_CHANGE * changes
            if plan.has_changes:
                due.append(service_id)
                all_unheard.update(unheard)
            else:
                agenda.look_at(service_id, max(plan.roster.wake_ms, now_ms + 1))
    for service_id in due:  # By the time of the entry, it may find nothing to change.
        agenda.look_at(service_id, now_ms)
    return TendServices(tuple(due), tuple(sorted(all_unheard))) if due else None


def for_cron(state: State, agenda: Agenda[str], now_ms: int, is_heard: IsHeard) -> FireCron | None:
    ticks = []
    for name in agenda.take_due(now_ms):
        entry = state.cron.rows.get(name)
        agenda.looks += LOOKS_PER_SCHEDULE
        if entry and (tick_ms := next_tick_ms(entry, entry.handled_ms)):
            if tick_ms > now_ms:
                agenda.look_at(name, tick_ms)
            elif not all(map(is_heard, _workers_of_run(state, entry))):
                agenda.look_at(name, now_ms + UNHEARD_LOOK_MS)  # It may collide with nothing.
            else:
                ticks.append(due_tick(name, entry, now_ms))
                agenda.looks += ticks[-1].missed
    return FireCron(tuple(ticks)) if ticks else None


def _workers_of_run(state: State, entry: CronEntry) -> Iterable[str]:
    """An array's elements could be anywhere."""
    if (job := active_run(state, entry)) is None:
        return ()
    names = state.workers if job.spec.array else [each.worker for each in job.attempts[-1:]]
    busy = filter(state.jobs.count_on, names)
    return (name for name in busy if state.workers[name].state is WorkerState.OK)


def for_maintenance(state: State, agenda: Agenda[str], now_ms: int) -> TendMaintenance | None:
    due = []
    for name in agenda.take_due(now_ms):
        worker = state.workers.get(name)
        if worker and worker.maintenance and (time_ms := due_ms(worker.maintenance)) is not None:
            if time_ms > now_ms:
                agenda.look_at(name, time_ms)
            else:
                due.append(name)
                agenda.looks += LOOKS_PER_CHANGE * (1 + state.jobs.count_on(name))
    return TendMaintenance(tuple(due)) if due else None
