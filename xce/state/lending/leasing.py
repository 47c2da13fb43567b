"""Executors' nodes, and the ends of their leases."""

from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import NO_EXIT_CODE, AttemptId, AttemptResult, Ending
from xce.model.commands import ExpireLeases
from xce.model.errors import Refused, Status
from xce.model.identity import Identity
from xce.model.jobs import Job, JobState, Stopping
from xce.model.leases import (
    JOURNAL,
    DescribeSite,
    EndLeases,
    LeaseEnd,
    LeasesEnded,
    node_name,
    split_node,
)
from xce.model.messages import Done
from xce.model.session_checks import check_request, facts_of_node
from xce.model.sessions import Session, SessionKind
from xce.model.workers import Lender, Worker, WorkerState
from xce.state.attempts import end_attempt, lose_attempt, set_back
from xce.state.host_rules import barrier
from xce.state.lending.access import own_session
from xce.state.orders import current, orders_of, stop, with_orders
from xce.state.shapes import Shape
from xce.state.tables import State

EXPIRED = "requeued, since its lease expired"


def lease_of(state: State, executor: str, attempt: AttemptId) -> Job | None:
    """The job, if that attempt is on one of the executor's nodes, and has not ended."""
    job = None if attempt.task else current(state, attempt)
    return job if job and split_node(job.attempts[-1].worker)[1] == executor else None


def site_changes(state: State, session: Session, site: DescribeSite) -> list[Worker]:
    """The workers as the report would leave them, where that differs. A node that it no longer
    has becomes unavailable."""
    lender, changed = Lender(session.id, site.pool, session.terms.failover_ms, site.smallest), []
    nodes = {node_name(session.terms.name, node.name): node for node in site.nodes}
    for name, node in nodes.items():
        facts, earlier = facts_of_node(node), state.workers.get(name)
        worker = earlier or Worker(name, JOURNAL, facts, WorkerState.OK, 0, 0)
        worker = replace(worker, facts=facts, state=WorkerState.OK, lender=lender)
        if worker != earlier:
            changed.append(worker)
    for name in sorted(state.nodes_of.get(session.id, set()) - nodes.keys()):
        changed.append(replace(state.workers[name], state=WorkerState.UNAVAILABLE))
    return changed


def describe_site(state: State, request: DescribeSite, author: Identity) -> Done:
    check_request(request)
    session = own_session(state, request.session, author, SessionKind.EXECUTOR)
    changed = site_changes(state, session, request)
    if (
        len(state.workers) + sum(each.name not in state.workers for each in changed)
        > limits.WORKERS
    ):
        problem = f"the cluster knows {limits.WORKERS} hosts at most: shorten `worker_retain`"
        raise Refused(Status.CONFLICT, problem)
    for worker in changed:
        _put_node(state, worker)
    return Done()


def _put_node(state: State, worker: Worker) -> None:
    state.put_worker(replace(worker, since_ms=state.now_ms, incarnation=state.lsn))
    for job in map(state.jobs.rows.__getitem__, state.jobs.placed_on(worker.name)):
        state.put_job(with_orders(state, job, orders_of(job)))


def drop_nodes(state: State, session_id: int) -> None:
    """The session has ended. Nothing can renew its leases, so they expire by themselves."""
    for name in sorted(state.nodes_of.get(session_id, ())):
        _put_node(state, replace(state.workers[name], state=WorkerState.UNAVAILABLE))


def expire_leases(state: State, command: ExpireLeases, author: Identity) -> Done:
    for attempt in command.fenced:
        if job := current(state, attempt):
            earlier = orders_of(job).stopping
            stopping = earlier or Stopping(JobState.PENDING, EXPIRED, limits.KILL_GRACE_MS)
            stop(state, job, replace(stopping, unless_done=False), "", "its lease expired")
    for attempt in command.ended:
        if (job := current(state, attempt)) and orders_of(job).stopping:
            lose_attempt(state, job, "its lease expired")
    return Done()


def end_leases(state: State, request: EndLeases, author: Identity) -> LeasesEnded:
    check_request(request)
    session, fenced = own_session(state, request.session, author, SessionKind.EXECUTOR), []
    for end in request.ends:
        job = lease_of(state, session.terms.name, end.attempt)
        stopping = orders_of(job).stopping if job else None
        is_fenced = job is None or (stopping is not None and stopping.why == EXPIRED)
        if is_fenced:
            fenced.append(end.attempt)
        if job and (end.is_returned or is_fenced):
            _take_back(state, job, end, session)
        elif job:
            result = AttemptResult(job.id, end.attempt.number, Ending.EXITED, end.exit_code)
            end_attempt(state, job, replace(result, detail=end.detail))
    return LeasesEnded(tuple(fenced))


def _take_back(state: State, job: Job, end: LeaseEnd, session: Session) -> None:
    why = f"returned by executor {session.terms.name}{end.detail and ': '}{end.detail}"
    result = AttemptResult(job.id, end.attempt.number, Ending.STOPPED, NO_EXIT_CODE, detail=why)
    if orders_of(job).stopping:
        end_attempt(state, job, result)
        return
    avoids = (*job.avoids, *(f"{label.name}={label.value}" for label in end.avoid))
    choosy = replace(job, avoids=tuple(dict.fromkeys(avoids))[-limits.LABELS :])
    # Or it could never run again.
    shape, site = Shape.of(choosy), state.site
    if end.avoid and not all(barrier(site, shape, host) for host in site.hosts.values()):
        job = choosy
    end_attempt(state, job, result, then=set_back)
