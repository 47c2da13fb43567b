"""An external scheduler's dispatches on their way to the log, and its reasons for waiting."""

from collections.abc import Callable

from xce.controller.core.consensus import Consensus
from xce.controller.core.fleet import Fleet
from xce.model import limits
from xce.model.bounds import check_range, check_size
from xce.model.commands import Outcome, PlaceForScheduler
from xce.model.dispatching import Dispatched, DispatchJobs, SetReasons
from xce.model.errors import InvalidInput, Refusal
from xce.model.identity import Identity
from xce.model.jobs import Job, JobState
from xce.model.reasons import Cause
from xce.model.sessions import Session, SessionId
from xce.policy.dispatching import has_started, plan_dispatch
from xce.policy.placement import Planner
from xce.state.tables import State

_OVERTAKEN = "the job or its hosts changed before the dispatch was committed"


class Dispatching:
    """The caller has confirmed that this is the primary, and whose the session is."""

    def __init__(self, state: State, consensus: Consensus, fleet: Fleet) -> None:
        self._state, self._consensus, self._fleet = state, consensus, fleet

    def dispatch(
        self,
        session: Session,
        request: DispatchJobs,
        author: Identity,
        then: Callable[[Dispatched | Refusal], None],
    ) -> None:
        dispatches = request.dispatches
        check_range(
            "the number of dispatches in one request", len(dispatches), 1, limits.DISPATCHES
        )
        hosts = sum(len(each.hosts) for each in dispatches)
        check_size("the request", hosts, limits.HOSTS_PER_JOB, "hosts", "send fewer at once")
        planner = Planner(self._state, self._fleet.outlook)
        planner.keep_bookings()
        problems = [plan_dispatch(planner, session, each) for each in dispatches]

        def placed(outcome: Outcome) -> None:
            jobs = (self._state.jobs.find(each.job_id) for each in dispatches)
            checked = (
                problem or ("" if has_started(job, dispatch) else _OVERTAKEN)
                for problem, job, dispatch in zip(problems, jobs, dispatches, strict=True)
            )
            then(outcome if isinstance(outcome, Refusal) else Dispatched(tuple(checked)))

        if planner.placements and (plan := planner.command()):
            command = PlaceForScheduler(SessionId(session.id, session.instance), plan)
            self._consensus.write(command, placed, author)
        else:
            then(Dispatched(tuple(problems)))

    def set_reasons(self, session: Session, request: SetReasons) -> None:
        """Those for jobs that do not wait for this scheduler are passed over."""
        given, count = self._fleet.given_reasons, len(request.reasons) + len(request.cleared)
        check_size("the request", count, limits.IDS_PER_REQUEST, "jobs", "send fewer at once")
        for reason in request.reasons:
            check_size("a reason", len(reason.text), limits.REASON_CHARACTERS, "characters")
            if reason.cause is Cause.NONE:
                raise InvalidInput("a reason needs a cause: give one, or clear the reason")
        for job_id in request.cleared:
            if self._waits_for(session, job_id):
                given.pop(job_id, None)
        for reason in request.reasons:
            has_room = reason.job_id in given or len(given) < limits.GIVEN_REASONS
            if has_room and self._waits_for(session, reason.job_id):
                given[reason.job_id] = reason

    def on_job_changed(self, job: Job) -> None:
        if job.state is not JobState.PENDING and not (
            job.array and job.array.count(JobState.PENDING)
        ):
            self._fleet.given_reasons.pop(job.id, None)

    def _waits_for(self, session: Session, job_id: int) -> bool:
        job = self._state.jobs.find(job_id)
        queue = self._state.site.queues.get(job.spec.queue) if job else None
        is_waiting = job and (
            job.array.count(JobState.PENDING) if job.array else job.state is JobState.PENDING
        )
        return bool(is_waiting and queue and queue.scheduler == session.terms.name)
