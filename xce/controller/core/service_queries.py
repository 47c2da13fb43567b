"""Services, as they are read from the state."""

from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from xce.model import limits
from xce.model.errors import Refused, Status
from xce.model.jobs import FINAL_STATES, PLACED_STATES, Job, JobState, OnPartition
from xce.model.page_sizes import service_bytes
from xce.model.placeholders import filled, values_for
from xce.model.service_messages import (
    InstanceState,
    InstanceView,
    ListServices,
    ListUpdates,
    ServicePage,
    ServiceView,
    UpdateList,
)
from xce.model.services import NO_VERSION, Instance, Service
from xce.model.text import counted, shortened
from xce.model.values import Amount, Label
from xce.policy.explaining import Explainer
from xce.policy.outlook import Outlook
from xce.state.orders import is_ending
from xce.state.roster import up_since
from xce.state.tables import State
from xce.state.tending import is_draining

INSTANCES_PER_PAGE = 2000  # A page ends with the service that passes this.
_AS_ITS_JOB = {
    JobState.PENDING: InstanceState.PENDING,
    JobState.HELD: InstanceState.HELD,
    JobState.SUSPENDED: InstanceState.SUSPENDED,
    JobState.UNKNOWN: InstanceState.UNKNOWN,
}
_WHEN_SPARED = "once the service can spare it"

Why = Callable[[Job], str]  # Of a pending job.


def show_service(state: State, name: str, asker: str, outlook: Outlook) -> ServiceView:
    service = state.services.rows[state.services.resolve(name, asker)]
    jobs = (_live_job(state, each) for each in service.instances)
    explainer = Explainer(state, outlook, [j for j in jobs if j and j.state is JobState.PENDING])
    return _view(state, service, lambda job: explainer.explain(job).reason)


def list_services(state: State, query: ListServices) -> ServicePage:
    views: list[ServiceView] = []
    last, size, looks = "", 0, 0
    for name in state.services.rows.irange(query.after, inclusive=(False, True)):
        if (
            len(views) >= limits.JOBS_PER_PAGE
            or size > limits.PAGE_BYTES
            or looks > INSTANCES_PER_PAGE
        ):
            return ServicePage(tuple(views), last)
        service, last = state.services.rows[name], name
        if query.owner in ("", service.owner) and query.environment in ("", service.environment):
            view = _view(state, service, None)
            update = view.update and replace(view.update, steps=())
            instances = view.instances if query.with_instances else ()
            views.append(replace(view, update=update, instances=instances))
            size, looks = size + service_bytes(views[-1]), looks + len(service.instances)
    return ServicePage(tuple(views))


def list_updates(state: State, query: ListUpdates, asker: str) -> UpdateList:
    name = state.services.resolve(query.name, asker)
    updates = state.services.rows[name].updates
    if not query.number:
        return UpdateList(name, tuple(replace(each, steps=(), events=()) for each in updates))
    if found := tuple(each for each in updates if each.number == query.number):
        return UpdateList(name, found)
    raise Refused(
        Status.NOT_FOUND,
        f"{name} has no update {query.number}, and keeps its latest {limits.UPDATES_KEPT}: "
        "see `xce service updates`",
    )


def _live_job(state: State, instance: Instance) -> Job | None:
    job = state.jobs.rows.get(instance.job_id) if instance.job_id else None
    return job if job and job.state not in FINAL_STATES else None


def _view(state: State, service: Service, why: Why | None) -> ServiceView:
    """Without `why` it is for a listing, which has neither reasons for waiting nor links."""
    instances, held = [], []
    for instance in service.instances:
        if (job := _live_job(state, instance)) is None:
            instances.append(_between_jobs(state, instance))
            continue
        view = _with_job(state, instance, job, why)
        if job.state in PLACED_STATES:
            held.append(job.spec)
            view = _with_place(state, view, job, service.rules.links if why else ())
        instances.append(view)
    counts = Counter(each.state for each in instances)
    return ServiceView(
        service.owner,
        service.environment,
        service.name,
        service.revision,
        service.version,
        replace(service.numbered(service.version).job, script=b"", environment=b""),
        service.rules,
        service.size,
        tuple(counts[each] for each in InstanceState),
        sum(each.millicpus for each in held),
        min(sum(each.memory_bytes for each in held), 2**62),
        sum(each.gpus for each in held),
        tuple(instances),
        replace(service.updates[-1], events=()) if service.updates else None,
        service.is_removed,
    )


def _between_jobs(state: State, instance: Instance) -> InstanceView:
    shown, since_ms, reason = InstanceState.PENDING, 0, instance.problem or "about to start"
    if instance.is_stopped or instance.version == NO_VERSION:
        shown, reason = InstanceState.STOPPED, "stopped: `xce service restart` starts it"
    elif instance.not_before_ms > state.now_ms:
        shown, since_ms = InstanceState.THROTTLED, instance.not_before_ms
        times = counted(instance.flaps, "time")
        reason = f"throttled, as it has ended early {times} in a row ({instance.last_ending})"
    job_id = instance.job_id or instance.last_job_id
    return InstanceView(
        instance.number,
        shown,
        instance.version,
        job_id,
        since_ms=since_ms,
        restarts=instance.restarts,
        reason=reason,
    )


def _with_job(state: State, instance: Instance, job: Job, why: Why | None) -> InstanceView:
    shown, reason = _AS_ITS_JOB.get(job.state, InstanceState.RUNNING), job.reason
    if job.state is JobState.PENDING:
        reason = why(job) if why else ""
    elif job.state is JobState.UNKNOWN:
        if job.spec.on_partition is OnPartition.WAIT:
            reason += f"; if that host is gone for good, `xce kill {job.id}` replaces the instance"
    elif is_ending(job):
        shown = InstanceState.STOPPING
    elif shown is InstanceState.RUNNING and up_since(job) is None:
        shown, reason = InstanceState.STARTING, "it has yet to pass its health check"
    elif shown is InstanceState.RUNNING and is_draining(state, job):
        reason = f"its host is draining, so it moves {_WHEN_SPARED}"
    elif shown is InstanceState.RUNNING and instance.wants_restart:
        reason = f"it restarts {_WHEN_SPARED}"
    return InstanceView(
        instance.number,
        shown,
        instance.job_version,
        job.id,
        restarts=instance.restarts,
        reason=shortened(reason, limits.REASON_CHARACTERS),
    )


def _with_place(
    state: State, view: InstanceView, job: Job, links: tuple[Label, ...]
) -> InstanceView:
    attempt = job.attempts[-1]
    host = state.workers[attempt.worker].facts.address or attempt.worker
    ports = dict(zip(job.spec.ports, attempt.hosts[0].ports, strict=False))
    values = values_for(f"[{host}]" if ":" in host else host, ports, view.number)
    return replace(
        view,
        worker=attempt.worker,
        host=host,
        ports=tuple(Amount(*each) for each in ports.items()),
        since_ms=attempt.started_ms,
        links=tuple(Label(n.name, filled(n.value.encode(), values).decode()) for n in links),
    )
