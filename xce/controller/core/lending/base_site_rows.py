"""The configuration, the workers and their resources, as a base scheduler sees them."""

import math
from collections.abc import Iterator

from xce.model import base_scheduler as base
from xce.model.claims import CPU, GPU, MEMORY, SLOTS, shared_pool
from xce.model.limits import MIB
from xce.model.sessions import Terms
from xce.model.site import Cap, Limit, Members, Queue, Resource, ResourceKind, Threshold, Window
from xce.model.values import LOAD_INDICES, STATIC_NAMES, Label, Value
from xce.model.workers import Gate, Worker, WorkerState
from xce.policy.books import Books
from xce.policy.outlook import sensor_name
from xce.state.site import UNLIMITED_SLOTS
from xce.state.tables import State

SHARED = ""  # In place of a host's name.

_IS_DEFAULT, _IS_OWN = 1, 2
_IS_OPEN, _IS_ACTIVE = 1, 2
_IS_SHARED, _IS_MEASURED = 1, 2
_MOST_SECONDS = 2**31 - 1
# By the ledger's name: the base protocol's, and how many of the ledger's units make one.
_UNITS = {CPU: ("cpus", 1000), MEMORY: ("mem", MIB), GPU: ("gpus", 1)}
_BUILT_IN = (
    Resource("cpus", description="CPUs that nothing has claimed"),
    Resource("mem", description="MiB of memory that nothing has claimed"),
    Resource("gpus", description="GPUs that nothing has claimed"),
    Resource("slots", description="How many more tasks the host may run"),
)
_LOAD = tuple(
    Resource(name, high_is_good=high_is_good)
    for name, high_is_good in LOAD_INDICES.items()
    if name != "mem"
)


def in_base_units(resource: str, amount: float) -> base.PlacedAmount:
    name, unit = _UNITS.get(resource, (resource, 1))
    return base.PlacedAmount(name, amount / unit)


def config_of(books: Books, cluster_name: str, terms: Terms) -> base.SchedulerConfig:
    state = books.state
    settings = state.config.settings
    variables = {
        "config_version": state.config.version,
        "scheduler_timeout_ms": terms.failover_ms,
        "heartbeat_interval_ms": terms.failover_ms // 3,
    }
    return base.SchedulerConfig(
        cluster_name,
        tuple(Label(name, str(value)) for name, value in variables.items()),
        resources_of(state),
        tuple(queue_row(state, queue, terms.name) for queue in settings.queues),
        tuple(_members(each.members, each.name) for each in settings.user_groups),
        tuple(_members(each.members, each.name) for each in settings.host_groups),
        tuple(base.NamedValue(*each) for each in _shared_values(books)),
        tuple(_limit(limit, cap) for limit in settings.limits for cap in limit.caps),
    )


def resources_of(state: State) -> tuple[base.ResourceDefinition, ...]:
    return tuple(
        base.ResourceDefinition(
            each.name,
            each.description,
            position,
            each.kind,
            int(each.high_is_good),
            _IS_SHARED * bool(each.instances) + _IS_MEASURED * bool(each.script or each in _LOAD),
            _seconds(each.interval_ms) if each.script else 0,
        )
        for position, each in enumerate((*_BUILT_IN, *_LOAD, *state.site.settings.resources))
    )


def switches_of(state: State, queue: Queue) -> int:
    return _IS_OPEN * state.is_open(queue) + _IS_ACTIVE * state.is_active(queue)


def queue_row(state: State, queue: Queue, scheduler: str) -> base.SchedulerQueue:
    return base.SchedulerQueue(
        queue.name,
        _IS_DEFAULT * queue.default + _IS_OWN * (queue.scheduler == scheduler),
        switches_of(state, queue),
        queue.priority,
        _seconds(queue.accept_interval_ms),
        _seconds(queue.schedule_delay_ms),
        queue.require,
        _members(queue.users),
        _members(queue.hosts),
        _thresholds(queue.thresholds),
        queue.pre_exec,
        queue.post_exec,
        _window(queue.run_window),
        _window(queue.dispatch_window),
    )


def worker_row(books: Books, name: str) -> base.SchedulerWorker:
    """The base protocol can't say that a worker has gone, so it is then unavailable, and bare."""
    if (worker := books.state.workers.get(name)) is None:
        return base.SchedulerWorker(name, WorkerState.UNAVAILABLE)
    host = books.state.site.hosts[name]
    facts = host.facts
    sizes = (size / MIB for size in (facts.memory_bytes, facts.swap_bytes, facts.temporary_bytes))
    return base.SchedulerWorker(
        name,
        _worker_state(worker),
        base.HostSizes(facts.type, facts.model, host.cpu_factor, facts.cpus, *sizes),
        _window(host.window),
        _thresholds(host.thresholds),
        tuple(base.NamedValue(*each) for each in _host_values(books, name)),
        worker.since_ms // 1000 if worker.state is WorkerState.UNAVAILABLE else 0,
    )


def values_on(books: Books, host: str) -> tuple[base.ResourceValue, ...]:
    if host != SHARED and host not in books.state.workers:
        return ()
    values = _shared_values(books) if host == SHARED else _host_values(books, host)
    return tuple(base.ResourceValue(name, host, value) for name, value in values)


def _worker_state(worker: Worker) -> WorkerState:
    if worker.state is not WorkerState.OK:
        return worker.state
    if worker.gate is Gate.DRAINING:
        return WorkerState.DRAINING
    return WorkerState.OK if worker.gate is Gate.OPEN and worker.journal else WorkerState.CLOSED


def _host_values(books: Books, name: str) -> Iterator[tuple[str, Value]]:
    site = books.state.site
    host, readings = site.hosts[name], books.outlook.readings.values.get(name, {})
    values = {key: value for key, value in host.values.items() if key not in STATIC_NAMES}
    claimed = [each for each in host.capacity if ":" not in each]
    for key, value in readings.items():
        resource = site.resources.get(key)
        if key in LOAD_INDICES or (resource and not resource.instances):
            values[key] = value
            claimed += [key] if resource and resource.kind is ResourceKind.NUMERIC else []
    for each in claimed:
        if each != SLOTS or host.capacity[SLOTS] != UNLIMITED_SLOTS:
            free = in_base_units(each, max(0, books.unclaimed(name, each)))
            values[free.name] = free.amount
    return iter(values.items())


def _shared_values(books: Books) -> Iterator[tuple[str, Value]]:
    for resource in books.state.site.settings.resources:
        for instance in resource.instances:
            name = sensor_name(resource.name, instance)
            if resource.kind is ResourceKind.NUMERIC:
                pool = shared_pool(resource.name, instance.name)
                yield name, float(max(0, books.unclaimed(pool, resource.name)))
            elif instance.value:
                yield name, instance.value.value
            elif (value := books.outlook.readings.shared(name)) is not None:
                yield name, value


def _seconds(duration_ms: int) -> int:
    return min(math.ceil(duration_ms / 1000), _MOST_SECONDS)


def _members(entries: Members, name: str = "") -> base.MemberList:
    return base.MemberList(
        name,
        tuple(each for each in entries if not each.startswith("!")),
        tuple(each[1:] for each in entries if each.startswith("!")),
    )


def _thresholds(thresholds: tuple[Threshold, ...]) -> tuple[base.LoadThreshold, ...]:
    return tuple(
        base.LoadThreshold(
            each.name, *(math.nan if at is None else at for at in (each.schedule, each.stop))
        )
        for each in thresholds
    )


def _window(window: Window | None) -> base.WeeklyWindow | None:
    if window is None:
        return None
    return base.WeeklyWindow(
        tuple(
            base.WeeklyPeriod(window.time_zone, _week_time(each.opens), _week_time(each.closes))
            for each in window.periods
        )
    )


def _week_time(minutes: int) -> base.WeekTime:
    hours, minute = divmod(minutes, 60)
    return base.WeekTime(*divmod(hours, 24), minute)


def _limit(limit: Limit, cap: Cap) -> base.LimitRule:
    allowed = in_base_units(cap.resource, cap.amount)
    return base.LimitRule(
        limit.name,
        _members(limit.users),
        _members(limit.queues),
        _members(limit.projects),
        _members(limit.hosts),
        base.LimitCap(allowed.name, cap.percent > 0, cap.percent or allowed.amount),
        limit.per_user,
        limit.per_queue,
        limit.per_project,
        limit.per_host,
    )
