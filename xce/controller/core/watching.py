"""Showing, explaining and waiting for jobs that are named by id, however old they are."""

from collections.abc import Callable, Collection

from xce.controller.core.archive import Archive
from xce.controller.core.backlog import Backlog
from xce.controller.core.callers import Call
from xce.controller.core.fleet import Fleet
from xce.controller.core.job_queries import JobViewer, check_count, find_jobs, list_jobs
from xce.controller.core.long_polls import LongPolls
from xce.model.errors import Refusal
from xce.model.job_ids import array_of
from xce.model.jobs import FINAL_STATES, Job, JobState
from xce.model.messages import ExplainJob, JobPage, ListJobs, WaitJobs
from xce.model.reasons import Cause, Explanation
from xce.model.views import JobView
from xce.state.describing import view_of
from xce.state.lookup import may_be_in_history, no_such_job
from xce.state.tables import State

Past = list[JobView]


class Watching:
    """Each method is called once the read has been confirmed."""

    def __init__(
        self, state: State, fleet: Fleet, archive: Archive, backlog: Backlog, polls: LongPolls
    ) -> None:
        self._state, self._fleet, self._archive = state, fleet, archive
        self._backlog, self._polls = backlog, polls

    def show(self, call: Call, query: ListJobs) -> None:
        def answer(past: Past) -> None:
            self._backlog.add(
                call, lambda: list_jobs(self._state, query, self._viewer(), past), scans=False
            )

        self._with_past(call, query.job_ids, answer)

    def explain(self, call: Call, request: ExplainJob) -> None:
        def build(past: Past) -> Explanation | Refusal:
            if job := self._state.jobs.find(request.job_id):
                return self._viewer().explain(job)
            if past:
                return Explanation(past[0].id, past[0].state, Cause.NONE, past[0].reason)
            return no_such_job(self._state, request.job_id)

        self._with_past(
            call, (request.job_id,), lambda past: self._backlog.add(call, lambda: build(past))
        )

    def wait(self, call: Call, request: WaitJobs) -> None:
        self._with_past(call, request.job_ids, lambda past: self._wait(call, request, past))

    def _wait(self, call: Call, request: WaitJobs, past: Past) -> None:
        jobs, found = self._state.jobs, find_jobs(self._state, request.job_ids, past)
        if isinstance(found, Refusal):
            call.answer(found)
            return
        # They may be forgotten before the answer goes out.
        ended = {job.id: job for job in found if job.state in FINAL_STATES}
        wanted = {job.id for job in found}

        def has_ended(job: Job) -> bool:
            is_rest_over = job.array and job.array.rest is JobState.CANCELLED
            for each in filter(None, map(jobs.find, wanted)) if is_rest_over else (job,):
                if each.id in wanted and each.state in FINAL_STATES:
                    ended[each.id] = each
            return bool(ended)

        def build() -> JobPage:
            latest = (jobs.find(job.id) or ended.get(job.id) for job in found)
            return self._viewer().page(job for job in latest if job and job.state in FINAL_STATES)

        def finish() -> None:
            self._backlog.add(call, build, scans=False)

        if request.wait_ms and not ended:
            watched = wanted | set(map(array_of, wanted))
            self._polls.hold(call, watched, request.wait_ms, self._fleet.now, has_ended, finish)
        else:
            finish()

    def _with_past(
        self, call: Call, job_ids: Collection[int], then: Callable[[Past], None]
    ) -> None:
        """Finished jobs that still have rows are noted now, in case they lose them meanwhile."""
        state = self._state
        if refusal := check_count(job_ids):
            call.answer(refusal)
            return
        rows = filter(None, map(state.jobs.find, job_ids))
        finished = [view_of(job) for job in rows if job.state in FINAL_STATES]
        missing = [job_id for job_id in job_ids if may_be_in_history(state, job_id)]

        def found(views: Past | Refusal) -> None:
            if isinstance(views, Refusal):
                call.answer(views)
            elif self._polls.refusal:
                call.answer(self._polls.refusal)
            else:
                then(finished + views)

        if missing:
            self._archive.find(missing, found, call.caller.account.name)
        else:
            then(finished)

    def _viewer(self) -> JobViewer:
        return JobViewer(self._state, self._fleet.outlook, self._fleet.usage_of)
