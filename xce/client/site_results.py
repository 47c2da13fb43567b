"""What the clients return about hosts and queues, how they are shared, and why a job waits."""

from collections.abc import Iterable
from datetime import datetime

from xce.client.result_base import Result, label_texts, optional_time, to_cpus, to_time
from xce.model import claims, reasons, views
from xce.model.job_ids import format_job_id
from xce.model.session_ids import format_session
from xce.model.values import SIZE_NAMES, Reading

_MIB = 2**20
# The ledger's names, as the options spell them.
_RESOURCE_NAMES = {claims.CPU: "cpus", claims.GPU: "gpus"}


class Resource(Result):
    """One of the site's own. Jobs claim those with a `capacity`; the others have a `value`."""

    name: str
    worker: str | None  # None if hosts share it.
    instance: str | None
    capacity: int | None = None
    used: int | None = None
    value: float | str | None = None


class InverseOffer(Result):
    """A session that was asked to give back what it has on a host."""

    session: str
    name: str
    answer: str  # `unanswered`, `accepted` or `declined`.


class Maintenance(Result):
    worker: str
    state: str  # `scheduled`, `draining` or `drained`.
    start: datetime
    end: datetime | None  # None if it lasts until it is ended.
    user: str
    reason: str
    requeue: bool
    jobs: int  # That are still on the worker.
    inverse_offers: tuple[InverseOffer, ...] = ()


class Worker(Result):
    name: str
    state: str
    reason: str
    since: datetime  # When it entered that state.
    cpus: int
    cpus_used: float
    mem: int
    mem_used: int
    gpus: int
    gpus_used: int
    slots: int | None
    slots_used: int
    jobs: int
    takes_jobs: bool
    type: str
    model: str
    cpu_factor: float
    labels: dict[str, str]
    taints: tuple[str, ...]
    pools: tuple[str, ...]
    resources: tuple[Resource, ...]
    user: str | None = None  # Whom its jobs run as. None for root, which runs each as its owner.
    enforcement: str = ""
    address: str = ""  # At which others reach its jobs.
    ports: str | None = None  # Those that it gives to jobs, such as "20000-29999".
    dedicated: str | None = None  # The owner whose dedicated jobs alone it runs.
    maintenance: Maintenance | None = None
    executor: str | None = None  # The session whose node it is.

    def __hash__(self) -> int:
        return hash((self.name, self.state))  # Its dict can't be hashed.


class Load(Result):
    name: str
    state: str
    reason: str
    indices: dict[str, float | str]  # Scripts' values too. Empty until the worker has reported.
    problems: dict[str, str]  # Why a resource's script gives no value.


class Queue(Result):
    name: str
    priority: int
    default: bool
    open: bool
    active: bool
    reason: str
    description: str
    max_time_ms: int | None
    pending: int
    held: int
    running: int  # All that hold resources, the suspended ones too.
    suspended: int


class Limit(Result):
    name: str
    scope: str | None  # Such as "user alice". None for a limit in total.
    resource: str
    used: float
    allowed: float


class Share(Result):
    name: str
    rank: int  # 1 goes first.
    weight: float
    past_cpu_ms: int
    running_cpus: float


class HostReason(Result):
    cause: str
    text: str
    count: int
    hosts: tuple[str, ...]  # The first few.
    resource: str | None


class Explanation(Result):
    id: str
    state: str
    cause: str | None
    reason: str
    hosts: tuple[HostReason, ...]  # The nearest to taking it first.
    limit: str | None
    blockers: tuple[str, ...]
    estimated_start: datetime | None


def _value(reading: Reading) -> float | str:
    if reading.is_text:
        return reading.text
    return int(reading.number) if reading.number.is_integer() else reading.number


def resource_results(
    claimed: Iterable[views.ResourceView], values: Iterable[Reading], worker: str | None = None
) -> list[Resource]:
    found = [
        Resource(view.name, worker, view.instance or None, view.capacity, view.used)
        for view in claimed
    ]
    for reading in values:
        name, _, instance = reading.name.partition("/")
        found.append(Resource(name, worker, instance or None, value=_value(reading)))
    return found


def maintenance_result(view: views.WorkerView) -> Maintenance | None:
    if (window := view.maintenance) is None:
        return None
    return Maintenance(
        worker=view.name,
        state="scheduled" if not window.has_begun else "draining" if view.jobs else "drained",
        start=to_time(window.start_ms),
        end=optional_time(window.end_ms),
        user=window.user,
        reason=window.reason,
        requeue=window.requeue,
        jobs=view.jobs,
        inverse_offers=tuple(
            InverseOffer(format_session(each.session), each.name, each.consent.name.lower())
            for each in window.inverse_offers
        ),
    )


def worker_result(view: views.WorkerView) -> Worker:
    first_port, port_count = view.facts.first_port, view.facts.port_count
    return Worker(
        name=view.name,
        state=view.state.name.lower(),
        reason=view.reason,
        since=to_time(view.since_ms),
        cpus=view.facts.cpus,
        cpus_used=to_cpus(view.used_millicpus),
        mem=view.facts.memory_bytes,
        mem_used=view.used_memory_bytes,
        gpus=view.facts.gpus,
        gpus_used=view.used_gpus,
        slots=None if view.slots < 0 else view.slots,
        slots_used=view.used_slots,
        jobs=view.jobs,
        takes_jobs=view.takes_jobs,
        type=view.facts.type,
        model=view.facts.model,
        cpu_factor=view.cpu_factor,
        labels={label.name: label.value for label in view.facts.labels},
        taints=label_texts(view.facts.taints),
        pools=view.pools,
        resources=tuple(resource_results(view.resources, view.values, view.name)),
        user=view.facts.user or None,
        enforcement=view.facts.enforcement,
        address=view.facts.address or view.name,
        ports=f"{first_port}-{first_port + port_count - 1}" if port_count else None,
        dedicated=view.dedicated or None,
        maintenance=maintenance_result(view),
        executor=format_session(view.executor) if view.executor else None,
    )


def load_result(view: views.WorkerView) -> Load:
    indices = {
        # Requirements count MiB, but every size that is reported is in bytes.
        each.name: _value(Reading.of(each.name, round(each.number * _MIB, 0)))
        if each.name in SIZE_NAMES
        else _value(each)
        for each in view.load
    }
    problems = {problem.name: problem.value for problem in view.problems}
    return Load(view.name, view.state.name.lower(), view.reason, indices, problems)


def queue_result(view: views.QueueView) -> Queue:
    return Queue(
        name=view.name,
        priority=view.priority,
        default=view.default,
        open=view.open,
        active=view.active,
        reason=view.reason,
        description=view.description,
        max_time_ms=view.max_time_ms or None,
        pending=view.pending,
        held=view.held,
        running=view.running,
        suspended=view.suspended,
    )


def limit_result(view: views.LimitView) -> Limit:
    used, allowed = (
        to_cpus(amount) if view.resource == claims.CPU else amount
        for amount in (view.used, view.allowed)
    )
    resource = _RESOURCE_NAMES.get(view.resource, view.resource)
    return Limit(view.name, view.scope or None, resource, used, allowed)


def share_result(view: views.ShareView) -> Share:
    running = to_cpus(view.running_millicpus)
    return Share(view.name, view.rank, view.weight, view.past_cpu_ms, running)


def explanation_result(answer: reasons.Explanation) -> Explanation:
    return Explanation(
        id=format_job_id(answer.job_id),
        state=answer.state.name.lower(),
        cause=answer.cause.name.lower() if answer.cause else None,
        reason=answer.reason,
        hosts=tuple(
            HostReason(
                each.cause.name.lower(),
                each.text,
                each.count,
                each.hosts,
                _RESOURCE_NAMES.get(each.resource, each.resource) or None,
            )
            for each in answer.hosts
        ),
        limit=answer.limit or None,
        blockers=tuple(map(format_job_id, answer.blockers)),
        estimated_start=optional_time(answer.estimated_start_ms),
    )
