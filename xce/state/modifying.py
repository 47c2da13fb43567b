"""Changing a job's options."""

from msgspec.structs import replace

from xce.model.commands import ActOnJobs
from xce.model.conditions import Condition
from xce.model.errors import InvalidInput, Refusal, Refused, Status
from xce.model.identity import Identity
from xce.model.job_ids import array_of, is_element
from xce.model.jobs import PLACED_STATES, ActionOptions, Job, JobSpec, JobState
from xce.model.text import quoted
from xce.model.validation import check_spec
from xce.state.allowances import check_may_store
from xce.state.dependencies import Binder
from xce.state.lookup import is_operator, unsuited
from xce.state.orders import noted, orders_of
from xce.state.submission import earliest_start, fitted_to, queue_for
from xce.state.tables import State

# Each field, by the name that users know it under.
ALWAYS = {
    "name": "name",
    "description": "description",
    "labels": "labels",
    "priority": "priority",
    "time_limit_ms": "time",
    "retries": "retries",
    "retry_memory_percent": "retry-mem",
    "job_set": "set",
    "array_cap": "running cap",
}
UNTIL_PLACED = {
    "queue": "queue",
    "project": "project",
    "millicpus": "cpus",
    "memory_bytes": "mem",
    "gpus": "gpus",
    "resources": "resources",
    "require": "require",
    "tolerations": "tolerations",
    "minimum_tasks": "tasks",
    "maximum_tasks": "tasks",
    "after": "after",
    "begin_ms": "begin",
    "warning_signal": "warn",
    "warning_ms": "warn",
}
_NAMES = ALWAYS | UNTIL_PLACED
_OF_ANY_LENGTH = {"name", "description", "labels", "resources", "require", "tolerations", "after"}


def check_changes(options: ActionOptions) -> Refusal | None:
    if options.changes is None or not options.changed:
        return Refusal(Status.INVALID, "there is nothing to change: give an option's new value")
    for field in options.changed:
        if field not in _NAMES:
            return Refusal(Status.INVALID, f"{quoted(field)} can't be changed: submit the job anew")
    return None


def modify(state: State, job: Job, command: ActOnJobs, author: Identity) -> None:
    assert command.options
    changes = {field: getattr(command.options.changes, field) for field in command.options.changed}
    if is_element(job.id) and job.id not in command.job_ids:
        changes.pop("array_cap", None)
        if not changes:
            raise unsuited(job, "only a whole array has a running cap")
    # An array of which nothing waits is refused what each of its elements would be.
    is_waiting = job.array and job.array.count(JobState.PENDING, JobState.HELD)
    is_placed = job.state in PLACED_STATES and not is_waiting
    if is_placed and (fixed := [field for field in changes if field in UNTIL_PLACED]):
        raise unsuited(job, f"its {_NAMES[fixed[0]]} can change only while it waits")
    spec = _checked(state, job, replace(job.spec, **changes), author)
    if changes.keys() & _OF_ANY_LENGTH:
        check_may_store(state, job.user)
    longest_ms = job.spec.time_limit_ms
    if (
        is_placed
        and longest_ms
        and not is_operator(state, author, job.spec.queue)
        and not 0 < spec.time_limit_ms <= longest_ms
    ):
        raise Refused(Status.FORBIDDEN, "only an operator may give a running job more time")
    # Having orders is what tells a primary that the worker may need to hear of a change.
    orders = orders_of(job) if is_placed and not job.array else None
    changed = replace(job, spec=spec, orders=orders, revision=job.revision + 1)
    if "after" in changes:
        changed = replace(changed, condition=_bound(state, job, command))
    if "begin_ms" in changes or "queue" in changes:
        queue = state.site.queues[spec.queue]
        changed = replace(
            changed, not_before_ms=earliest_start(state, queue, spec, job.submitted_ms)
        )
    names = dict.fromkeys(_NAMES[field] for field in changes)
    state.put_job(noted(changed, state, author.user, f"modified {', '.join(names)}"))


def _checked(state: State, job: Job, spec: JobSpec, author: Identity) -> JobSpec:
    check_spec(replace(spec, script=b"#") if job.script else spec)
    if spec.queue != job.spec.queue:
        queue = queue_for(state, spec.queue or state.site.default_queue, job.user)
        return fitted_to(state, queue, spec, author, owner=job.user)
    if (own := state.site.queues.get(spec.queue)) is None:
        raise InvalidInput(f"queue {spec.queue} is gone: give another with --queue")
    if spec.time_limit_ms == job.spec.time_limit_ms:  # The queue's times may have changed since.
        own = replace(own, default_time_ms=0, max_time_ms=0)
    return fitted_to(state, own, spec, author, had_priority=job.spec.priority, owner=job.user)


def _bound(state: State, job: Job, command: ActOnJobs) -> Condition | None:
    if command.condition is None:
        return None
    array = state.jobs.rows[array_of(job.id)].array
    binder = Binder(state.jobs, command.past, job.id, job.user, array.size if array else 0)
    return binder.bind(command.condition)
