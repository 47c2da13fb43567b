"""A job as others see it."""

from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import NO_EXIT_CODE, Attempt, Ending
from xce.model.job_ids import element_id
from xce.model.jobs import Job, JobState, PastJob, Standing
from xce.model.views import JobView
from xce.state.arrays import element_spec

_NEVER_RAN = (Ending.PRE_EXEC_FAILED, Ending.HOST_FAULT)


def view_of(job: Job) -> JobView:
    """Without what only a primary knows: why it waits, and its live usage."""
    return JobView(
        job.id,
        job.user,
        job.spec,
        bool(job.script),
        job.state,
        job.reason,
        job.submitted_ms,
        job.finished_ms,
        _within_a_frame(job.attempts) if job.attempts else (),
        array=job.array,
        events=job.events,
        checkpoint_request=job.checkpoint_request,
        checkpoint=job.checkpoint,
        session=job.tie.session if job.tie else 0,
        holds_for=job.tie.reservation if job.tie else 0,
    )


def _within_a_frame(attempts: tuple[Attempt, ...]) -> tuple[Attempt, ...]:
    latest = attempts[-1]
    if sum(len(host.gpus) for host in latest.hosts) > limits.GPUS_SHOWN:
        others = (replace(host, gpus=()) for host in latest.hosts[1:])
        latest = replace(latest, hosts=(latest.hosts[0], *others))
    return (*with_few_hosts(attempts[:-1]), latest)


def with_few_hosts(earlier: tuple[Attempt, ...]) -> tuple[Attempt, ...]:
    """Each attempt keeps its first host whole. The oldest are the first to lose the others."""
    shown, room = [], limits.EARLIER_HOSTS_SHOWN
    for attempt in reversed(earlier):
        if room >= 0:
            room -= sum(1 + len(host.gpus) for host in attempt.hosts)
        shown.append(attempt if room >= 0 else replace(attempt, hosts=attempt.hosts[:1]))
    return tuple(reversed(shown))


def rest_view(array: JobView, index: int) -> JobView:
    progress = array.array
    assert progress
    return JobView(
        element_id(array.id, index),
        array.user,
        element_spec(array.spec),
        array.has_script,
        progress.rest,
        progress.rest_reason,
        array.submitted_ms,
        progress.rest_finished_ms,
    )


def standing_of(job: Job | JobView) -> Standing:
    """An array has started once none of its elements waits, unless some never got the chance."""
    if progress := job.array:
        is_waiting = progress.rest_count or progress.count(JobState.PENDING, JobState.HELD)
        return Standing(job.state, NO_EXIT_CODE, NO_EXIT_CODE, not is_waiting)
    if not job.attempts:
        return Standing(job.state, NO_EXIT_CODE, NO_EXIT_CODE, False)
    latest = job.attempts[-1]
    has_started = any(attempt.ending not in _NEVER_RAN for attempt in job.attempts)
    return Standing(job.state, latest.exit_code, latest.post_exit_code, has_started)


def past_of(job: Job | JobView) -> PastJob:
    counts = job.array.counts if job.array else ()
    return PastJob(job.id, job.spec.name, standing_of(job), job.spec.array, counts)
