"""Recording a worker's verdict on a job's health."""

from msgspec.structs import replace

from xce.model import limits
from xce.model.commands import RecordHealth
from xce.model.identity import Identity
from xce.model.jobs import JobState, Stopping
from xce.model.messages import Done
from xce.state.orders import current, is_ending, noted, orders_of, stop, with_orders
from xce.state.tables import State


def record_health(state: State, command: RecordHealth, author: Identity) -> Done:
    job = current(state, command.attempt)
    if job is None or not job.spec.health or is_ending(job):
        return Done()
    attempt, orders = job.attempts[-1], orders_of(job)
    if (attempt.worker, attempt.journal) != (command.worker, command.journal):
        return Done()
    if not command.healthy:
        why = f"stopped as unhealthy: {command.problem}"[: limits.REASON_CHARACTERS]
        stop(state, job, Stopping(JobState.FAILED, why, limits.KILL_GRACE_MS), "", why)
    elif not orders.healthy_since_ms:
        job = with_orders(state, job, replace(orders, healthy_since_ms=state.now_ms))
        state.put_job(noted(job, state, "", "passed its health check"))
    return Done()
