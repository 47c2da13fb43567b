"""Changing what stands for a placed job, and its timeline."""

from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import Attempt, AttemptId
from xce.model.jobs import (
    NO_ORDERS,
    PLACED_STATES,
    Event,
    Job,
    JobState,
    Orders,
    Stopping,
    Suspension,
)
from xce.model.workers import WorkerState
from xce.state.tables import State

SUSPENDED_BY_HAND = "by hand"
_SUSPENDED_FOR = {
    Suspension.USER: SUSPENDED_BY_HAND,
    Suspension.WINDOW: "outside its queue's run window",
    Suspension.LOAD: "for its host's load",
    Suspension.PREEMPTION: "for a job of a higher queue or tier",
}


def orders_of(job: Job) -> Orders:
    return job.orders or NO_ORDERS


def current(state: State, attempt: AttemptId) -> Job | None:
    """The job, if that is its attempt and has not ended."""
    job = state.jobs.rows.get(attempt.job_id)
    is_placed = job and job.state in PLACED_STATES and job.array is None
    return job if job and is_placed and job.attempts[-1].number == attempt.number else None


def is_ending(job: Job) -> bool:
    return job.orders is not None and (job.orders.stopping or job.orders.result) is not None


def noted(job: Job, state: State, user: str, text: str) -> Job:
    event = Event(state.now_ms, user, text[: limits.REASON_CHARACTERS])
    return replace(job, events=(*job.events[1 - limits.EVENTS_KEPT :], event))


def with_orders(state: State, job: Job, orders: Orders) -> Job:
    """Also works out its state and reason, which follow from its orders and its workers."""
    workers = (state.workers[host.worker] for host in job.attempts[-1].hosts)
    silent = next((each.name for each in workers if each.state is not WorkerState.OK), None)
    now_in, reason = JobState.RUNNING, ""
    if orders.suspension:
        causes = (text for cause, text in _SUSPENDED_FOR.items() if orders.suspension & cause)
        now_in, reason = JobState.SUSPENDED, f"suspended {' and '.join(causes)}"
    if orders.stopping:
        reason = f"being {orders.stopping.why}"
    elif orders.result:
        reason = "its tasks are being stopped"
    if silent:
        now_in, reason = JobState.UNKNOWN, f"worker {silent} is silent"
    return replace(job, orders=orders, state=now_in, reason=reason)


def with_suspension(state: State, job: Job, suspension: int) -> Job:
    orders = orders_of(job)
    since_ms = orders.suspended_since_ms if orders.suspension else state.now_ms
    if orders.suspension and not suspension:
        attempt = job.attempts[-1]
        attempt = replace(attempt, suspended_ms=attempt.suspended_ms + state.now_ms - since_ms)
        job = replace(job, attempts=(*job.attempts[:-1], attempt))
    orders = replace(orders, suspension=int(suspension), suspended_since_ms=since_ms)
    return with_orders(state, job, orders)


def with_ended(job: Job, attempt: Attempt, now_ms: int) -> Job:
    """Record how the current attempt ended, and drop all that stood for it."""
    request = job.checkpoint_request
    if request and not request.finished_ms:
        request = replace(request, finished_ms=now_ms, problem="the attempt ended first")
    attempts = (*job.attempts[:-1], attempt)
    return replace(job, attempts=attempts, orders=None, checkpoint_request=request)


def stop(state: State, job: Job, stopping: Stopping, user: str, event: str) -> None:
    """It keeps its resources until its worker says that the processes are gone."""
    job = with_orders(state, job, replace(orders_of(job), stopping=stopping))
    state.put_job(noted(job, state, user, event))
