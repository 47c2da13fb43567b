"""A `get` of the tables that a base scheduler is pushed. One is worked on in each turn."""

from collections.abc import Iterator
from itertools import islice

from xce.controller.core.callers import Call
from xce.controller.core.fleet import Fleet
from xce.controller.core.lending import base_job_rows as job_rows
from xce.controller.core.lending import base_site_rows as site_rows
from xce.controller.core.lending.base_pages import take_page
from xce.controller.core.turns import Turns
from xce.model import base_scheduler as base
from xce.model.errors import Refusal, Status
from xce.model.job_ids import listing_order
from xce.model.jobs import Job
from xce.policy.books import Books
from xce.state.lookup import no_such_job
from xce.state.tables import State

_IS_ARRAY = Refusal(Status.INVALID, "that job is an array: ask for an element, or for table 2")


class TableReads:
    """The caller has confirmed that this is the primary."""

    def __init__(self, state: State, fleet: Fleet) -> None:
        self._state, self._fleet = state, fleet
        self._reads: Turns[tuple[Call, base.ReadTable, job_rows.Place]] = Turns()

    @property
    def has_work(self) -> bool:
        return bool(self._reads)

    def add(
        self, call: Call, query: base.ReadTable, place: job_rows.Place = job_rows.START
    ) -> None:
        self._reads.add(call.caller.account.name, (call, query, place))

    def advance(self) -> None:
        if not self._reads:
            return
        call, query, place = self._reads.take()
        if not call.caller.is_open:
            return
        if query.table is not base.SchedulerTable.JOBS:
            call.answer(self._of_site(query))
        elif query.job_id is not None:
            call.answer(self._one_job(query.job_id))
        elif query.worker:
            jobs = self._state.jobs
            call.answer(self._page(map(jobs.rows.__getitem__, jobs.placed_on(query.worker))))
        else:
            self._first_jobs(call, query, place)

    def abandon(self, not_primary: Refusal) -> None:
        for call, _, _ in self._reads:
            call.answer(not_primary)

    def _first_jobs(self, call: Call, query: base.ReadTable, place: job_rows.Place) -> None:
        """A base `get` can't ask for a next page, so this goes on past the finished jobs."""
        most = job_rows.ROWS_SCANNED_PER_TURN
        jobs = list(islice(job_rows.jobs_after(self._state, place), most))
        if len(jobs) < most or any(map(job_rows.is_shown, jobs)):
            call.answer(self._page(filter(job_rows.is_shown, jobs)))
        else:
            self.add(call, query, listing_order(jobs[-1].id))

    def _one_job(self, job_id: int) -> base.SchedulerJobPage | Refusal:
        if (job := self._state.jobs.find(job_id)) is None:
            return no_such_job(self._state, job_id)
        return _IS_ARRAY if job.array else self._page(iter([job]))

    def _page(self, jobs: Iterator[Job]) -> base.SchedulerJobPage:
        rows = take_page(job_rows.job_row(self._state, job) for job in jobs)
        return base.SchedulerJobPage(rows, job_rows.count_unfinished(self._state))

    def _of_site(self, query: base.ReadTable) -> object:
        state, wanted = self._state, query.resource
        if query.table is base.SchedulerTable.RESOURCES:
            resources = site_rows.resources_of(state)
            matching = tuple(each for each in resources if wanted in ("", each.name))
            return base.ResourcePage(matching, len(resources))
        books = Books(state, self._fleet.outlook)
        names = sorted(name for name in state.workers if query.worker in ("", name))
        if query.table is base.SchedulerTable.WORKERS:
            page = take_page(site_rows.worker_row(books, name) for name in names)
            return base.SchedulerWorkerPage(page, len(state.workers))
        names = names if query.worker else [site_rows.SHARED, *names]
        hosts = take_page(site_rows.values_on(books, name) for name in names)
        values = (value for host in hosts for value in host)
        return base.ResourceValuePage(
            tuple(each for each in values if wanted in ("", each.name, each.name.split("/")[0])),
            len(state.workers) + 1,
        )
