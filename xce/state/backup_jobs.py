"""Taking a backup's jobs into staged tables. A file may hold anything, so each is checked."""

from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import NO_EXIT_CODE, Attempt, Ending
from xce.model.conditions import AllOf, AnyOf, Condition, Not, terms_of
from xce.model.errors import InvalidInput
from xce.model.index_ranges import Indexes
from xce.model.job_ids import array_of, index_of, is_element
from xce.model.jobs import FINAL_STATES, PLACED_STATES, Job, JobState
from xce.model.validation import check_spec
from xce.state.arrays import untouched, with_progress, with_state
from xce.state.orders import orders_of, with_ended
from xce.state.tables import State
from xce.state.verdicts import COMPARISONS

_LAST_MS = 7000 * 365 * 86_400_000  # So that the year which holds it also has an end.


def require(condition: bool) -> None:
    if not condition:
        raise InvalidInput


def are_times(*times_ms: int) -> bool:
    return all(0 <= each <= _LAST_MS for each in times_ms)


def fit(bits: int, *numbers: int) -> bool:
    """Whether the protocol and the history can carry them."""
    return all(0 <= each < 2**bits for each in numbers)


def load_held(tables: State, job: Job, now_ms: int) -> None:
    """The job may have run since the backup, so only a person may let it run again."""
    _check(tables, job)
    if job.tie:  # Its session does not come back.
        job = replace(
            _held(job, tables.now_ms, now_ms) if job.state not in FINAL_STATES else job, tie=None
        )
    array = tables.jobs.rows[array_of(job.id)] if is_element(job.id) else None
    progress = array.array if array else None
    # An array that had finished came with all its elements counted.
    if (
        array
        and progress
        and len(tables.jobs.elements[array.id]) + progress.rest_count < progress.size
    ):
        require(job.state in FINAL_STATES)
        tables.load_job(job)
    elif job.state in FINAL_STATES:
        tables.put_job(job)
    elif progress := job.array:
        # Its elements count themselves in as they come.
        is_cancelled = progress.rest is JobState.CANCELLED
        reason = progress.rest_reason if is_cancelled else _reason(progress.rest)
        rest = untouched(
            progress.size, JobState.CANCELLED if is_cancelled else JobState.HELD, reason
        )
        rest = replace(rest, rest_finished_ms=progress.rest_finished_ms)
        tables.load_job(with_progress(job, rest, now_ms))
    else:
        tables.put_job(_held(job, tables.now_ms, now_ms))


def _reason(state: JobState) -> str:
    return f"held by a restore: it was {state.name.lower()} in the backup, and may have run since"


def _held(job: Job, backup_ms: int, now_ms: int) -> Job:
    stopping, reason = orders_of(job).stopping, _reason(job.state)
    if job.state in PLACED_STATES:
        job = with_ended(job, _lost(job, backup_ms), backup_ms)
    job = replace(job, orders=None, retries_used=0)
    if job.service:
        return with_state(job, JobState.CANCELLED, "its service was stopped by a restore", now_ms)
    if job.tie:
        return with_state(job, JobState.CANCELLED, "ended by a restore", now_ms)
    if stopping and stopping.then is JobState.CANCELLED:
        return with_state(job, JobState.CANCELLED, stopping.why, now_ms)
    return with_state(job, JobState.HELD, reason, now_ms)


def _lost(job: Job, backup_ms: int) -> Attempt:
    """It is charged only up to the backup, however much later that is restored."""
    attempt, orders = job.attempts[-1], orders_of(job)
    require(0 <= attempt.started_ms <= backup_ms and 0 <= orders.suspended_since_ms <= backup_ms)
    paused_ms = backup_ms - orders.suspended_since_ms if orders.suspension else 0
    return replace(
        attempt,
        ending=Ending.LOST,
        finished_ms=backup_ms,
        reason="it was running when the backup was made",
        suspended_ms=min(attempt.suspended_ms + paused_ms, backup_ms - attempt.started_ms),
    )


def check_complete(tables: State) -> None:
    """An element that never came is held in its array's queue, which must exist."""
    for (queue, job_state), count in tables.jobs.counts.items():
        require(not count or job_state in FINAL_STATES or queue in tables.site.queues)


def _check(tables: State, job: Job) -> None:
    blobs, jobs = tables.blobs, tables.jobs
    require(0 < array_of(job.id) <= jobs.last_id and job.id > 0 and job.id not in jobs.rows)
    require(all(not each or each in blobs.contents for each in (job.script, job.environment)))
    require((job.user, job.spec.key) not in jobs.keys)
    require(job.state in FINAL_STATES or job.spec.queue in tables.site.queues or bool(job.array))
    require(job.state not in PLACED_STATES or bool(job.attempts or job.array))
    require(bool(job.finished_ms) == (job.state in FINAL_STATES))
    require(bool(job.array) == bool(job.spec.array) and not job.spec.script + job.spec.environment)
    _check_numbers(job)
    for position, attempt in enumerate(job.attempts, 1):
        _check_attempt(attempt, job.state in PLACED_STATES and position == len(job.attempts))
    require(0 <= job.setbacks <= limits.SETBACKS and 0 <= job.retries_used <= limits.RETRIES)
    require(job.condition is None or _depth(job.condition) <= limits.EXPRESSION_DEPTH + 2)
    for term in terms_of(job.condition) if job.condition else ():
        require(fit(64, term.job_id) and array_of(term.job_id) < array_of(job.id))
        require(not term.operator or term.operator in COMPARISONS)
    check_spec(
        replace(job.spec, script=blobs.get(job.script), environment=blobs.get(job.environment))
    )
    if is_element(job.id):
        array = jobs.rows.get(array_of(job.id))
        require(array is not None and array.array is not None and job.array is None)
        require(jobs.indexes(array_of(job.id)).position_of(index_of(job.id)) is not None)
    elif progress := job.array:
        require(progress.size == len(Indexes(job.spec.array)) and not job.attempts)
        require(len(progress.counts) == len(JobState) and 0 <= progress.cursor <= progress.size)
        require(fit(32, *progress.counts) and sum(progress.counts) == progress.size)
        require(0 <= progress.rest_count <= progress.count(progress.rest))
        require(are_times(progress.rest_finished_ms))
        require(bool(progress.rest_finished_ms) == (progress.rest is JobState.CANCELLED))
        require(progress.rest in (JobState.PENDING, JobState.HELD, JobState.CANCELLED))
        is_over = progress.rest is JobState.CANCELLED or not progress.rest_count
        require(is_over or (job.state not in FINAL_STATES and job.spec.queue in tables.site.queues))


def _check_numbers(job: Job) -> None:
    require(are_times(job.submitted_ms, job.finished_ms, *(each.at_ms for each in job.events)))
    require(
        fit(62, job.not_before_ms, job.revision, job.service, job.instance, job.spec.reservation)
    )
    require(not (job.tie and job.array))
    require(not (job.service and job.array))
    require(fit(32, *(each.step for each in job.spec.array)))
    for checkpoint in filter(None, (job.checkpoint_request, job.checkpoint)):
        require(fit(62, checkpoint.serial) and are_times(checkpoint.finished_ms))


def _check_attempt(attempt: Attempt, is_running: bool) -> None:
    usage, codes = attempt.usage, (attempt.exit_code, attempt.post_exit_code)
    require(bool(attempt.hosts) and 0 < attempt.number < 2**31)
    require(are_times(attempt.started_ms, attempt.finished_ms, attempt.suspended_ms))
    run_ms = attempt.finished_ms - attempt.started_ms - attempt.suspended_ms
    require(is_running or (attempt.ending is not Ending.NONE and run_ms >= 0))
    require(all(NO_EXIT_CODE <= code < 2**31 for code in codes))
    require(fit(32, attempt.signal, *usage.pids))
    require(all(fit(32, host.tasks, *host.gpus, *host.ports) for host in attempt.hosts))
    require(fit(64, attempt.millicpus, attempt.memory_bytes))
    require(fit(64, usage.cpu_ms, usage.peak_memory_bytes, usage.memory_bytes))


def _depth(condition: Condition) -> int:
    if isinstance(condition, AllOf | AnyOf):
        return 1 + max(map(_depth, condition.operands), default=0)
    return 1 + _depth(condition.operand) if isinstance(condition, Not) else 1
