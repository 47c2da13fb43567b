"""Finding the jobs whose dependency or begin time has been decided, a slice at a time."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from itertools import islice, takewhile

from xce.model.commands import SettleJobs
from xce.model.conditions import is_paired, terms_of
from xce.model.job_ids import array_of, element_id, is_element
from xce.model.jobs import Job, JobState
from xce.state.arrays import own_state
from xce.state.dependencies import is_decided
from xce.state.tables import State
from xce.state.verdicts import judge, position_of

JOBS_PER_ENTRY = 500
TERMS_PER_TURN = 2000


class Settling:
    """It holds only hints of where to look, and a new primary looks everywhere."""

    def __init__(self, state: State) -> None:
        self._state = state
        # By what brought them about, so that a job that changes often is followed up once.
        self._leads: OrderedDict[Hashable, Iterator[int]] = OrderedDict()
        self._current: Iterator[int] | None = iter(sorted(state.jobs.blocked))
        self._rests: dict[int, JobState] = {}  # Of arrays that others depend on, as last seen.
        self._swept: dict[int, object] = {}  # For paired arrays: all that was not per element.

    @property
    def deadline_ms(self) -> int | None:
        """In the log's time."""
        if self._current or self._leads:
            return 0
        delayed = self._state.jobs.delayed
        return delayed[0][0] if delayed else None

    def on_job_changed(self, job: Job) -> None:
        jobs, top = self._state.jobs, array_of(job.id)
        if job.id in jobs.blocked:
            self._leads.setdefault(("itself", job.id), iter((job.id,)))
        else:
            self._swept.pop(job.id, None)
        if top not in jobs.pins:
            self._rests.pop(top, None)
            return
        if job.array and self._rests.get(top) is not job.array.rest:
            self._rests[top] = job.array.rest  # Elements that have no row change with it.
            self._leads.setdefault(("rest", top), self._members(jobs.pins, top))
        if job.id in jobs.dependents:
            self._leads.setdefault(("dependents", job.id), self._members(jobs.dependents, job.id))
        if is_element(job.id) and top in jobs.dependents:
            self._leads.setdefault(("partners", job.id), self._partners(job))

    def decide(self, now_ms: int) -> SettleJobs | None:
        jobs = self._state.jobs
        due = takewhile(lambda entry: entry[0] <= now_ms, jobs.delayed)
        found = dict.fromkeys(job_id for _, job_id in islice(due, JOBS_PER_ENTRY))
        work = 0
        while work < TERMS_PER_TURN and len(found) < JOBS_PER_ENTRY and (job_id := self._next()):
            job, work = jobs.find(job_id), work + 1
            if job and job.condition:
                work += len(terms_of(job.condition))
                if is_decided(jobs, job):
                    found[job_id] = None
                elif job.array and is_paired(job.condition):
                    self._sweep_if_news(job)
        return SettleJobs(tuple(found)) if found else None

    def _next(self) -> int:
        while self._current or self._leads:
            self._current = self._current or self._leads.popitem(last=False)[1]
            if job_id := next(self._current, 0):
                return job_id
            self._current = None
        return 0

    def _members(self, index: dict[int, set[int]], key: int) -> Iterator[int]:
        yield from sorted(index.get(key, ()))

    def _partners(self, element: Job) -> Iterator[int]:
        jobs, top = self._state.jobs, array_of(element.id)
        position = position_of(jobs, element) if top in jobs.rows else None
        for array in map(jobs.rows.get, sorted(jobs.dependents.get(top, ()))):
            if array and array.array and position is not None and position < array.array.size:
                yield element_id(array.id, jobs.indexes(array.id)[position])

    def _sweep_if_news(self, array: Job) -> None:
        jobs = self._state.jobs
        assert array.condition
        signs = [
            judge(jobs, term, None)
            if not term.is_paired
            else (target := jobs.find(term.job_id)) and own_state(target) is JobState.CANCELLED
            for term in terms_of(array.condition)
        ]
        if self._swept.get(array.id) != (array.condition, signs):
            self._swept[array.id] = (array.condition, signs)
            indexes = jobs.indexes(array.id)
            elements = (element_id(array.id, indexes[each]) for each in range(len(indexes)))
            self._leads.setdefault(("elements", array.id), elements)
