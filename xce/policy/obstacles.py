"""Whether a job may go to a host at all, whatever room there is."""

from functools import partial
from typing import NamedTuple

from xce.model.claims import MEMORY
from xce.model.job_ids import format_job_id
from xce.model.limits import MIB
from xce.model.moments import format_moment
from xce.model.reasons import Cause
from xce.model.requirements import Clause
from xce.model.selection import holds
from xce.model.site import Queue, Threshold, Window
from xce.model.text import counted
from xce.model.units import format_size
from xce.model.values import LOAD_INDICES, Value
from xce.model.workers import Gate, WorkerState
from xce.policy.books import Books
from xce.policy.run_times import UNKNOWN_END
from xce.policy.wants import Wants
from xce.state.host_rules import barrier, runs_into
from xce.state.quotas import Bucket
from xce.state.site import Host, Site
from xce.state.tables import State


class Obstacle(NamedTuple):
    """Either `text` says it all, or it is a shortage of `resource`."""

    cause: Cause
    text: str = ""
    resource: str = ""
    wanted: int = 0
    available: int = 0
    pool: str = ""
    bucket: Bucket | None = None
    job_id: int = 0  # That it is kept for.
    is_crowded: bool = False  # A constraint that is met once another instance has gone.


def is_beyond(site: Site, name: str, value: Value | None, bound: float | None) -> bool:
    if bound is None or value is None or isinstance(value, str):
        return False
    return value < bound if high_is_good(site, name) else value > bound


def is_expected(site: Site, host: Host, name: str) -> bool:
    """Whether the host should have a reading of it."""
    resource = site.resources.get(name)
    if resource is None or not resource.script:
        return name in LOAD_INDICES
    if resource.instances:
        return name in host.instances
    return site.host_groups.admits(resource.hosts, host.name)


def high_is_good(site: Site, name: str) -> bool:
    resource = site.resources.get(name)
    return resource.high_is_good if resource else LOAD_INDICES.get(name, True)


def is_ceded(state: State, wants: Wants) -> bool:
    """Whether an external scheduler places the job. It is never given reservations' jobs."""
    is_plain = not (wants.shape.gang or wants.shape.account.inside)
    return is_plain and state.scheduler_of(wants.queue) is not None


class Gatekeeper:
    def __init__(self, books: Books) -> None:
        self.wake_ms = UNKNOWN_END  # The earliest time at which one of its answers may change.
        self.used_readings = False
        self._books, self._state, self._site = books, books.state, books.state.site

    def value(self, host: Host, name: str) -> Value | None:
        """As `select`, `order` and thresholds see it. Of what jobs claim, the rest."""
        books, site = self._books, self._site
        if name in LOAD_INDICES or name in site.measured:
            self.used_readings = True
            value = books.outlook.readings.value(site, host, name)
            if isinstance(value, str | None):
                return value
            if name == MEMORY:
                return min(value, books.unclaimed(host.name, name) / MIB)
            pool = host.pool_of(name)
            return value - (books.capacity(pool, name) - books.unclaimed(pool, name))
        if name in host.values:
            return host.values[name]
        is_counted = name in host.capacity or name in host.instances
        return books.unclaimed(host.pool_of(name), name) if is_counted else None

    def is_shut(self, window: Window | None) -> bool:
        if window is None:
            return False
        is_open, until_ms = self._books.run_times.spell(window, self._books.now_ms)
        if not is_open:
            self.wake_ms = min(self.wake_ms, until_ms)
        return not is_open

    def for_job(self, wants: Wants) -> Obstacle | None:
        if not wants.alternatives:
            return Obstacle(Cause.SELECT, "its requirement can't be read: modify it")
        if obstacle := self.for_queue(wants.queue):
            return obstacle
        if wants.queue.scheduler and is_ceded(self._state, wants):
            return Obstacle(Cause.SCHEDULER, f"waiting for scheduler {wants.queue.scheduler}")
        return None

    def for_queue(self, queue: Queue) -> Obstacle | None:
        if not self._state.is_active(queue):
            switch = self._state.switches.get(queue.name)
            why = f" ({switch.reason})" if switch and switch.reason else ""
            return Obstacle(Cause.QUEUE_INACTIVE, f"queue {queue.name} is inactive{why}")
        for kind, window in (("run", queue.run_window), ("dispatch", queue.dispatch_window)):
            if window and self.is_shut(window):
                text = f"queue {queue.name} is outside its {kind} window ({_shown(window)})"
                return Obstacle(Cause.WINDOW, text)
        return None

    def lasting(self, wants: Wants, host: Host) -> Obstacle | None:
        """What no waiting can change."""
        if bar := barrier(self._site, wants.shape, host):
            return Obstacle(*bar)
        for clause in wants.requirement.select:
            if not self._varies(clause, host) and not self._holds(wants, clause, host):
                return Obstacle(Cause.SELECT, f"select[{clause.text}] is false")
        return None

    def passing(self, wants: Wants, host: Host) -> Obstacle | None:
        """What may be over later, but not through room coming free."""
        if obstacle := self.for_maintenance(wants, host) or self.for_host(host):
            return obstacle
        if wants.queue.thresholds and (obstacle := self.over(host, wants.queue.thresholds)):
            return obstacle
        for clause in wants.requirement.select:
            if self._varies(clause, host) and not self._holds(wants, clause, host):
                return Obstacle(Cause.LOAD, f"select[{clause.text}] is false at present")
        return self.crowding(wants, host) if wants.shape.service else None

    def for_maintenance(self, wants: Wants, host: Host, start_ms: int = 0) -> Obstacle | None:
        """For a start at that time, or else now."""
        if (maintenance := self._state.workers[host.name].maintenance) is None:
            return None
        books = self._books
        end_ms = books.end_ms(wants, max(start_ms, books.now_ms))
        if not (maintenance.has_begun or runs_into(maintenance, wants.shape, end_ms)):
            return None
        why = f" ({maintenance.reason})" if maintenance.reason else ""
        begins = f"maintenance{why} begins at {format_moment(maintenance.start_ms)}"
        if maintenance.has_begun or maintenance.start_ms <= books.now_ms:
            until = f" until {format_moment(maintenance.end_ms)}" if maintenance.end_ms else ""
            text = f"in maintenance{why}{until}"
        elif wants.shape.time_limit_ms:
            text = f"{begins}, before its time limit would end it"
        else:
            text = f"{begins}, and it has no time limit: give it a --time that ends before then"
        return Obstacle(Cause.MAINTENANCE, text)

    def crowding(self, wants: Wants, host: Host) -> Obstacle | None:
        service, spread, kept = wants.shape.service, self._books.spread, None
        for each in wants.shape.constraints:
            if not each.limit:
                continue
            rule = f"its constraint allows {counted(each.limit, 'instance')} for each {each.label}"
            left = each.limit - spread.beside(service, host, each.label)
            if left <= 0:
                return Obstacle(Cause.CONSTRAINT, f"{rule}, which is reached", is_crowded=True)
            if len(awaited := spread.awaited_beside(service, host, each.label)) >= left:
                text = f"{rule}, and the last is kept for job {format_job_id(awaited[0])}"
                kept = Obstacle(Cause.RESERVED, text, job_id=awaited[0])
        return kept

    def for_host(self, host: Host) -> Obstacle | None:
        worker = self._state.workers[host.name]
        if worker.state is not WorkerState.OK:
            return Obstacle(Cause.HOST_UNAVAILABLE, "unavailable")
        if host.name not in self._books.outlook.reachable:
            return Obstacle(Cause.HOST_UNAVAILABLE, "not connected to the primary")
        if not worker.journal:
            return Obstacle(Cause.HOST_UNAVAILABLE, "takes no jobs")
        if worker.gate is not Gate.OPEN:
            return Obstacle(Cause.HOST_CLOSED, worker.gate_reason)
        if self.is_spool_full(host):
            self.used_readings = True
            reserve = format_size(self._site.settings.workers.spool_reserve_bytes)
            text = f"closed while its spool is full: free {reserve} in its data directory"
            return Obstacle(Cause.HOST_CLOSED, text)
        if host.window and self.is_shut(host.window):
            return Obstacle(Cause.WINDOW, f"outside its dispatch window ({_shown(host.window)})")
        return self.over(host, host.thresholds) if host.thresholds else None

    def is_spool_full(self, host: Host) -> bool:
        readings = self._books.outlook.readings.values.get(host.name)
        free = readings.get("tmp") if readings else None
        reserve_bytes = self._site.settings.workers.spool_reserve_bytes
        return isinstance(free, int | float) and free * MIB < reserve_bytes

    def over(self, host: Host, thresholds: tuple[Threshold, ...]) -> Obstacle | None:
        """A job that would be suspended at once is not started either."""
        for threshold in thresholds:
            name, value = threshold.name, self.value(host, threshold.name)
            if value is None and is_expected(self._site, host, name):
                return Obstacle(Cause.LOAD, f"{name} has a threshold, and no reading", name)
            for bound in (threshold.schedule, threshold.stop):
                if is_beyond(self._site, name, value, bound):
                    side = "below" if high_is_good(self._site, name) else "above"
                    return Obstacle(
                        Cause.LOAD, f"{name} is {side} its threshold of {bound:g}", name
                    )
        return None

    def pausing(self, wants: Wants, host: Host) -> Obstacle | None:
        if (ends_ms := self.pause_ends_ms(wants, host)) <= self._books.now_ms:
            return None
        self.wake_ms = min(self.wake_ms, ends_ms)
        text = f"within the accept interval of queue {wants.queue.name}"
        return Obstacle(Cause.ACCEPT_INTERVAL, text)

    def pause_ends_ms(self, wants: Wants, host: Host) -> int:
        queue, books = wants.queue, self._books
        if not queue.accept_interval_ms:
            return 0
        key = (queue.name, host.name)
        if key in books.expected_on:
            return books.now_ms + queue.accept_interval_ms
        last_ms = books.last_start_ms.get(key, self._state.jobs.last_start_ms.get(key))
        return 0 if last_ms is None else last_ms + queue.accept_interval_ms

    def _varies(self, clause: Clause, host: Host) -> bool:
        return any(
            name in LOAD_INDICES
            or name in self._site.measured
            or (name not in host.values and (name in host.capacity or name in host.instances))
            for name in clause.names
        )

    def _holds(self, wants: Wants, clause: Clause, host: Host) -> bool:
        origin = self._site.hosts.get(wants.shape.origin)
        local = partial(self.value, origin) if origin else None
        return holds(clause.expression, partial(self.value, host), local)


def _shown(window: Window) -> str:
    return f"{window.text}, {window.time_zone}"
