"""Why each of some jobs waits."""

from collections.abc import Iterable
from itertools import islice

from msgspec.structs import replace

from xce.model.job_ids import array_of, element_id, format_job_id
from xce.model.jobs import Job, JobState, Suspension
from xce.model.moments import format_moment
from xce.model.reasons import Cause, Explanation
from xce.model.text import quoted
from xce.model.tiers import Tier
from xce.policy.diagnosis import BLOCKERS, diagnose
from xce.policy.forecast import estimated_start
from xce.policy.line import is_at_cap
from xce.policy.outlook import Outlook
from xce.policy.placement import Planner
from xce.policy.preemption import outgrown
from xce.policy.regulation import load_in_the_way
from xce.policy.wants import Wants
from xce.policy.wording import describe
from xce.state.arrays import own_state
from xce.state.dependencies import is_decided
from xce.state.orders import orders_of
from xce.state.shapes import Shape
from xce.state.tables import State
from xce.state.verdicts import culprits, position_of

_ELEMENTS_SEARCHED = 2000
_CAUSES = {JobState.HELD: Cause.HELD, JobState.SUSPENDED: Cause.SUSPENDED}
_FORESEEABLE = {
    Cause.WINDOW,
    Cause.ARRAY_CAP,
    Cause.LIMIT,
    Cause.RESOURCES,
    Cause.RESERVED,
    Cause.ACCEPT_INTERVAL,
    Cause.SPAN,
}


def waiting_part(state: State, job: Job) -> Job:
    """The job, or an element that speaks for an array's pending ones."""
    progress, jobs = job.array, state.jobs
    if progress is None or not progress.count(JobState.PENDING):
        return job
    if own_state(job) is JobState.PENDING:
        indexes, end = (
            jobs.indexes(job.id),
            min(progress.size, progress.cursor + _ELEMENTS_SEARCHED),
        )
        job_ids = (
            element_id(job.id, indexes[position]) for position in range(progress.cursor, end)
        )
        first = next((each for each in job_ids if each not in jobs.rows), 0)
        return jobs.find(first) or job
    elements = map(jobs.rows.__getitem__, islice(jobs.elements[job.id], 2 * _ELEMENTS_SEARCHED))
    return next((each for each in elements if each.state is JobState.PENDING), job)


def is_in_line(job: Job) -> bool:
    return own_state(job) is JobState.PENDING and not job.condition and not job.not_before_ms


class Explainer:
    """One pass of the planner serves all the jobs. They are given as `waiting_part` gives them."""

    def __init__(self, state: State, outlook: Outlook, jobs: Iterable[Job]) -> None:
        self._state, self._outlook = state, outlook
        self._stuck: dict[Shape, tuple[int, Explanation]] = {}
        if shapes := {Shape.of(job) for job in jobs if is_in_line(job)}:
            self._planner = Planner(state, outlook)
            self._planner.watch(shapes, self._on_stuck)

    def explain(self, job: Job) -> Explanation:
        if own_state(job) is not JobState.PENDING:
            reason = job.reason or ("its elements wait" if job.state is JobState.PENDING else "")
            cause = _CAUSES.get(job.state, Cause.NONE)
            return self._with_suspension(job, Explanation(job.id, job.state, cause, reason))
        if job.condition:
            return self._dependency(job)
        if job.not_before_ms:
            return self._delay(job)
        return replace(self._in_line(job), job_id=job.id)

    def estimate(self, job: Job, explanation: Explanation) -> Explanation:
        # Time limits don't tell when CPUs will be idle.
        if explanation.cause not in _FORESEEABLE or job.spec.tier is Tier.REVOCABLE:
            return explanation
        start_ms = estimated_start(self._state, self._outlook, job.id)
        return replace(explanation, estimated_start_ms=start_ms)

    def _with_suspension(self, job: Job, explanation: Explanation) -> Explanation:
        """Adds what keeps it from resuming."""
        state, suspension, reason = self._state, orders_of(job).suspension, explanation.reason
        if suspension & Suspension.LOAD and (load := load_in_the_way(state, self._outlook, job)):
            reason += f" ({load})"
        if not suspension & Suspension.PREEMPTION:
            return replace(explanation, reason=reason)
        if obstacle := outgrown(state, job):
            reason += f", and can never resume ({describe(obstacle)}): requeue or cancel it"
        higher = {
            each
            for host in job.attempts[-1].hosts
            for each in state.jobs.placed_on(host.worker)
            if (other := state.jobs.rows[each]).state is JobState.RUNNING
            and _firmness(state, other) > _firmness(state, job)
        }
        return replace(explanation, reason=reason, blockers=tuple(sorted(higher)[:BLOCKERS]))

    def _on_stuck(self, wants: Wants, job_id: int) -> None:
        self._stuck[wants.shape] = (job_id, diagnose(self._planner, wants))

    def _in_line(self, job: Job) -> Explanation:
        planner, top = self._planner, self._state.jobs.rows[array_of(job.id)]
        if job.id in planner.started:
            return _pending(job, Cause.ABOUT_TO_START, "about to be placed")
        if (victims := planner.preempting.get(job.id)) is not None:
            text = "waiting for the jobs that make room for it to end"
            return _pending(job, Cause.PREEMPTING, text, victims)
        if is_at_cap(planner.books, top):
            text = f"its array may run {top.spec.array_cap} at a time, and does"
            return _pending(job, Cause.ARRAY_CAP, text)
        if (stuck := self._stuck.get(Shape.of(job))) is None:
            return _pending(job, Cause.ABOUT_TO_START, "jobs ahead of it are being placed")
        first, explanation = stuck
        if explanation.cause is Cause.SCHEDULER:
            given = self._outlook.given_reasons
            if reason := given.get(job.id) or given.get(top.id):
                words = reason.text or reason.cause.name.lower().replace("_", " ")
                return _pending(job, reason.cause, f"{explanation.reason}: {words}")
            return explanation
        if array_of(first) == top.id or job.tie:
            return explanation
        return replace(
            explanation, reason=f"{explanation.reason} (job {format_job_id(first)} is next)"
        )

    def _dependency(self, job: Job) -> Explanation:
        jobs = self._state.jobs
        assert job.condition
        text = f"waiting for its dependency {quoted(job.spec.after)}"
        if is_decided(jobs, job):
            return _pending(job, Cause.DEPENDENCY, f"{text}, which has just been decided")
        found = culprits(jobs, job.condition, position_of(jobs, job))
        more = f", and {len(found) - 1} more" if len(found) > 1 else ""
        text += f": {found[0][1]}{more}" if found else ""
        return _pending(job, Cause.DEPENDENCY, text, [job_id for job_id, _ in found if job_id])

    def _delay(self, job: Job) -> Explanation:
        why = f"the scheduling delay of queue {job.spec.queue}"
        if job.not_before_ms == job.spec.begin_ms:
            why = "its begin time"
        elif job.attempts:
            why = f"a pause after attempt {job.attempts[-1].number} ({job.attempts[-1].reason})"
        text = f"waiting until {format_moment(job.not_before_ms)}, for {why}"
        return replace(_pending(job, Cause.BEGIN_TIME, text), estimated_start_ms=job.not_before_ms)


def _firmness(state: State, job: Job) -> tuple[bool, int, bool]:
    tier, queue = job.spec.tier, state.site.queues[job.spec.queue]
    return tier is not Tier.REVOCABLE, queue.priority, tier is Tier.PREFERRED


def _pending(job: Job, cause: Cause, text: str, blockers: Iterable[int] = ()) -> Explanation:
    return Explanation(job.id, JobState.PENDING, cause, text, blockers=tuple(blockers)[:BLOCKERS])
