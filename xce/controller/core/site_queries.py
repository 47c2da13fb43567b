"""Hosts, queues and how they are shared, as they are read from the state."""

import heapq

from xce.model import limits
from xce.model.claims import CPU, GPU, MEMORY, PORTS, SLOTS, shared_pool
from xce.model.jobs import PLACED_STATES, JobState
from xce.model.messages import ListQueues, ListWorkers, QueueList, WorkerPage
from xce.model.page_sizes import worker_bytes
from xce.model.reasons import Cause
from xce.model.site import Queue, ResourceKind
from xce.model.site_messages import Sharing
from xce.model.values import Reading
from xce.model.views import LimitView, QueueView, ResourceView, WorkerView
from xce.model.workers import Gate, Worker, WorkerState
from xce.policy.books import Books
from xce.policy.fair_share import Standings
from xce.policy.obstacles import Gatekeeper
from xce.policy.outlook import Outlook, sensor_name
from xce.state.quotas import QUOTA, Bucket
from xce.state.site import UNLIMITED_SLOTS
from xce.state.tables import State

_OWN_RESOURCES = (CPU, MEMORY, GPU, SLOTS, PORTS)


def list_workers(state: State, query: ListWorkers, outlook: Outlook) -> WorkerPage:
    wanted = (name for name in state.workers if name > query.after and query.name in ("", name))
    names = heapq.nsmallest(limits.WORKERS_PER_PAGE + 1, wanted)
    books = Books(state, outlook)
    gatekeeper, size = Gatekeeper(books), 0
    views: list[WorkerView] = []
    for name in names[: limits.WORKERS_PER_PAGE]:
        views.append(view := _worker_view(state.workers[name], books, gatekeeper))
        size += worker_bytes(view)
        if size > limits.PAGE_BYTES:
            break
    last = views[-1].name if len(names) > len(views) else ""
    return WorkerPage(tuple(views), last, len(state.workers), query.stale)


def _worker_view(worker: Worker, books: Books, gatekeeper: Gatekeeper) -> WorkerView:
    state, readings, name = books.state, books.outlook.readings, worker.name
    site, ledger, jobs = state.site, state.ledger, state.jobs.count_on(name)
    host, shown, reason = site.hosts[name], worker.state, worker.gate_reason
    if shown is WorkerState.OK and worker.gate is Gate.CLOSED:
        shown = WorkerState.CLOSED
    elif shown is WorkerState.OK and worker.gate is Gate.DRAINING:
        shown = WorkerState.DRAINING if jobs else WorkerState.DRAINED
    elif (obstacle := gatekeeper.for_host(host)) and obstacle.cause is not Cause.HOST_UNAVAILABLE:
        shown = WorkerState.CLOSED if obstacle.cause is Cause.HOST_CLOSED else shown
        reason = obstacle.text
    load = readings.values.get(name, {})
    counted = [each for each in host.capacity if each not in _OWN_RESOURCES and ":" not in each]
    counted += [
        resource.name
        for resource in site.settings.resources
        if resource.kind is ResourceKind.NUMERIC
        and not resource.instances
        and resource.name in load
    ]
    slots = host.capacity[SLOTS]
    return WorkerView(
        name,
        shown,
        worker.since_ms,
        host.facts,
        ledger.used(name, CPU),
        ledger.used(name, MEMORY),
        jobs,
        takes_jobs=bool(worker.journal),
        reason=reason,
        used_gpus=ledger.used(name, GPU),
        slots=-1 if slots == UNLIMITED_SLOTS else slots,
        used_slots=ledger.used(name, SLOTS),
        cpu_factor=host.cpu_factor,
        pools=host.pools,
        resources=tuple(
            ResourceView(each, books.capacity(name, each), ledger.used(name, each))
            for each in dict.fromkeys(counted)
        ),
        values=tuple(Reading.of(k, v) for k, v in host.values.items() if k in site.resources),
        load=tuple(Reading.of(key, value) for key, value in load.items()),
        problems=readings.problems.get(name, ()),
        maintenance=worker.maintenance,
        dedicated=host.dedicated,
        executor=host.lender.session if host.lender else 0,
    )


def list_queues(state: State, query: ListQueues, outlook: Outlook, cluster_name: str) -> QueueList:
    gatekeeper = Gatekeeper(Books(state, outlook))
    queues = sorted(state.site.queues.values(), key=lambda queue: -queue.priority)
    views = tuple(_queue_view(state, queue, gatekeeper) for queue in queues)
    return QueueList(cluster_name, views, query.stale)


def _queue_view(state: State, queue: Queue, gatekeeper: Gatekeeper) -> QueueView:
    counts, switch = state.jobs.counts, state.switches.get(queue.name)
    obstacle = gatekeeper.for_queue(queue)
    reason = switch.reason if switch else ""
    if obstacle and obstacle.cause is Cause.WINDOW:
        reason = "; ".join(filter(None, (reason, obstacle.text)))
    elif not reason and (obstacle or not state.is_open(queue)):
        reason = "set in cluster.toml"
    return QueueView(
        queue.name,
        queue.priority,
        queue.default,
        counts[queue.name, JobState.PENDING],
        counts[queue.name, JobState.HELD],
        sum(counts[queue.name, job_state] for job_state in PLACED_STATES),
        state.is_open(queue),
        obstacle is None,
        reason,
        queue.description,
        counts[queue.name, JobState.SUSPENDED],
        queue.max_time_ms,
    )


def show_sharing(state: State, outlook: Outlook) -> Sharing:
    books, resources, values = Books(state, outlook), [], []
    for resource in state.site.settings.resources:
        for instance in resource.instances:
            name, pool = (
                sensor_name(resource.name, instance),
                shared_pool(resource.name, instance.name),
            )
            if resource.kind is ResourceKind.NUMERIC:
                capacity, used = (
                    books.capacity(pool, resource.name),
                    state.ledger.used(pool, resource.name),
                )
                resources.append(ResourceView(resource.name, capacity, used, instance.name))
            elif (
                value := instance.value.value if instance.value else outlook.readings.shared(name)
            ) is not None:
                values.append(Reading.of(name, value))
    shares = Standings(state, outlook.now_ms).views()[: limits.SHARING_ROWS]
    return Sharing(tuple(resources), tuple(values), _limit_views(state), tuple(shares))


def _limit_views(state: State) -> tuple[LimitView, ...]:
    quotas = state.ledger.quotas
    views = [
        LimitView(bucket.limit, bucket.scope, bucket.resource, used, quotas.allowed(bucket))
        for bucket, used in quotas.used.items()
        if bucket.limit != QUOTA.name
    ]
    in_use = {(view.name, view.resource) for view in views}
    any_host = min(state.workers, default=None)
    for limit in state.site.settings.limits:
        kinds = zip(
            Bucket._fields[2:],
            (limit.per_user, limit.per_queue, limit.per_project, limit.per_host),
            strict=True,
        )
        scope = ", ".join(f"each {kind}" for kind, is_split in kinds if is_split)
        for cap in limit.caps:
            if (limit.name, cap.resource) not in in_use:
                bucket = Bucket(
                    limit.name, cap.resource, None, None, None, any_host if limit.per_host else None
                )
                views.append(LimitView(limit.name, scope, cap.resource, 0, quotas.allowed(bucket)))
    views.sort(
        key=lambda view: (-view.used / max(1, view.allowed), view.name, view.scope, view.resource)
    )
    return tuple(views[: limits.SHARING_ROWS])
