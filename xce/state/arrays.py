"""An array's counts, and the elements that have no row of their own."""

from msgspec.structs import replace

from xce.model.job_ids import element_id
from xce.model.jobs import FINAL_STATES, ArrayProgress, Job, JobSpec, JobState

# An array is in the first of these that any of its elements is in.
_PRECEDENCE = (
    JobState.RUNNING,
    JobState.UNKNOWN,
    JobState.SUSPENDED,
    JobState.PENDING,
    JobState.HELD,
    JobState.FAILED,
    JobState.LOST,
    JobState.CANCELLED,
    JobState.SUCCEEDED,
)


def untouched(size: int, state: JobState, reason: str) -> ArrayProgress:
    counts = tuple(size if each is state else 0 for each in JobState)
    return ArrayProgress(size, counts, state, size, rest_reason=reason)


def element_spec(spec: JobSpec) -> JobSpec:
    return replace(spec, array=(), array_cap=0, key="")


def rest_element(array: Job, index: int, spec: JobSpec) -> Job:
    progress = array.array
    assert progress
    return Job(
        element_id(array.id, index),
        array.user,
        spec,
        array.script,
        array.environment,
        progress.rest,
        array.submitted_ms,
        progress.rest_finished_ms,
        progress.rest_reason,
        condition=array.condition,
        not_before_ms=array.not_before_ms,
        revision=array.revision,
        may_be_root=array.may_be_root,
    )


def moved(counts: tuple[int, ...], old: JobState, new: JobState, count: int = 1) -> tuple[int, ...]:
    changed = list(counts)
    changed[old - 1] -= count
    changed[new - 1] += count
    return tuple(changed)


def with_state(job: Job, state: JobState, reason: str, now_ms: int) -> Job:
    """Change a job that is not placed, or an array's rest."""
    finished_ms = now_ms if state in FINAL_STATES else 0
    if (progress := job.array) is None:
        return replace(job, state=state, reason=reason, finished_ms=finished_ms)
    progress = replace(
        progress,
        counts=moved(progress.counts, progress.rest, state, progress.rest_count),
        rest=state,
        rest_reason=reason,
        rest_finished_ms=finished_ms,
    )
    return with_progress(job, progress, now_ms)


def with_progress(array: Job, progress: ArrayProgress, now_ms: int) -> Job:
    counts = progress.counts
    state = next((each for each in _PRECEDENCE if counts[each - 1]), JobState.SUCCEEDED)
    reason = ""
    if state is progress.rest and progress.rest_count:
        reason = progress.rest_reason
    elif state not in (JobState.RUNNING, JobState.PENDING, JobState.SUCCEEDED):
        count, word = counts[state - 1], state.name.lower()
        verb = "" if state is JobState.FAILED else "is " if count == 1 else "are "
        reason = f"{count} of its {progress.size} elements {verb}{word}"
    finished_ms = now_ms if state in FINAL_STATES else 0
    return replace(array, array=progress, state=state, reason=reason, finished_ms=finished_ms)


def own_state(job: Job) -> JobState | None:
    """For an array, the state of its rest, if it has one."""
    if job.array is None:
        return job.state
    return job.array.rest if job.array.rest_count else None
