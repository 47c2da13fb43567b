"""What one base scheduler has yet to be told of the jobs.

A scan goes through the table in listing order, and on through each job that is submitted later.
Only a change behind the scan is noted, so nothing is kept for a job that merely waits.
"""

from collections.abc import Iterator
from itertools import islice

from xce.controller.core.lending.base_job_rows import (
    ROWS_SCANNED_PER_TURN,
    START,
    count_unfinished,
    elements_after,
    is_shown,
    job_row,
    jobs_after,
)
from xce.controller.core.lending.base_pages import take_page
from xce.model import base_scheduler as base
from xce.model import limits
from xce.model.attempts import Ending
from xce.model.job_ids import index_of, listing_order
from xce.model.jobs import FINAL_STATES, PLACED_STATES, WAITING_STATES, Job, JobState
from xce.policy.explaining import is_in_line
from xce.state.arrays import own_state
from xce.state.tables import State

UNTOLD_JOBS = 50_000  # With more changed jobs than this, the table is pushed anew.


def _rest_of(array: Job) -> tuple[bool, int] | None:
    """Whenever this changes, so do the rows of the elements that the state has none for."""
    is_waiting = own_state(array) in WAITING_STATES
    return (is_in_line(array), array.revision) if is_waiting else None


class JobFeed:
    def __init__(self, state: State) -> None:
        self._state = state
        self._start_anew()

    def _start_anew(self) -> None:
        self.has_begun = False  # The table's first page, which replaces all, has gone out.
        self._place = START
        self._scanned_id = -1  # Every job up to this one is behind the scan.
        self._table_ends = self._state.jobs.last_id
        self._total, self._position = count_unfinished(self._state), 0
        self._changed: dict[int, Job] = {}
        self._sweeps: dict[int, int] = {}  # By array, the last index that has been told again.
        self._rests: dict[int, tuple[bool, int]] = {}  # By array, as last told.
        self._attempts: dict[int, int] = {}  # By placed job, the number of the one last told.

    @property
    def has_work(self) -> bool:
        return bool(self._changed or self._sweeps) or self._scanned_id < self._state.jobs.last_id

    def on_applied(self) -> None:
        for job in self._state.changed_jobs:
            if listing_order(job.id) > self._place:
                continue
            if job.array is None:
                self._changed[job.id] = job
            elif _rest_of(job) != self._rests.get(job.id):
                self._note_rest(job)
                if job.array.rest_count:
                    self._sweeps[job.id] = -1
        # What became of a forgotten array's elements can no longer be looked up.
        is_lost = any(job.id in self._sweeps for job in self._state.removed_jobs)
        if is_lost or len(self._changed) + len(self._sweeps) > UNTOLD_JOBS:
            self._start_anew()

    def take(self) -> Iterator[object]:
        """The messages of one turn."""
        if self.has_begun:
            for messages in (*take_page(self._changes()), *take_page(self._swept())):
                yield from messages
        if self._scanned_id < self._table_ends:
            yield from self._table_page()
        elif rows := take_page(self._scan(self._state.jobs.last_id)):
            yield base.NewSchedulerJobs(rows, len(rows))

    def _table_page(self) -> Iterator[base.SchedulerJobPage]:
        rows, position = take_page(self._scan(self._table_ends)), self._position
        self._position += len(rows)
        is_last = self._scanned_id >= self._table_ends
        if rows or is_last:
            self.has_begun = True
            # Jobs end while the pages go out, and only the last page may look like the last.
            total = self._position if is_last else max(self._total, self._position + 1)
            yield base.SchedulerJobPage(rows, total, position)

    def _scan(self, last_id: int) -> Iterator[base.SchedulerJob]:
        state = self._state
        for count, job in enumerate(jobs_after(state, self._place)):
            if (place := listing_order(job.id))[0] > last_id:
                break
            if count >= ROWS_SCANNED_PER_TURN:
                return
            self._place = place
            if job.array:
                self._note_rest(job)
            elif is_shown(job):
                if job.state in PLACED_STATES:
                    self._attempts[job.id] = job.attempts[-1].number
                yield job_row(state, job)
        self._place, self._scanned_id = (last_id, limits.ARRAY_INDEX), last_id

    def _note_rest(self, array: Job) -> None:
        if rest := _rest_of(array):
            self._rests[array.id] = rest
        else:
            self._rests.pop(array.id, None)

    def _changes(self) -> Iterator[tuple[object, ...]]:
        for job_id in list(islice(self._changed, ROWS_SCANNED_PER_TURN)):
            yield self._tell(self._changed.pop(job_id))

    def _swept(self) -> Iterator[tuple[object, ...]]:
        if not self._sweeps:
            return
        array_id, index = next(iter(self._sweeps.items()))
        for count, element in enumerate(elements_after(self._state, array_id, index)):
            if listing_order(element.id) > self._place:
                break
            if count >= ROWS_SCANNED_PER_TURN:
                return
            self._sweeps[array_id] = index_of(element.id)
            if element.id not in self._state.jobs.rows:
                yield self._tell(element)
        del self._sweeps[array_id]

    def _tell(self, job: Job) -> tuple[object, ...]:
        row, told = job_row(self._state, job), self._attempts.pop(job.id, None)
        if job.state in PLACED_STATES:
            number = self._attempts[job.id] = job.attempts[-1].number
            return (row,) if number == told else (row, base.JobStarted(job.id))
        if job.state not in FINAL_STATES:
            return (row,)
        has_exited = job.state is JobState.SUCCEEDED or (
            job.state is JobState.FAILED
            and bool(job.attempts)
            and job.attempts[-1].ending is Ending.EXITED
        )
        return row, (base.JobExited if has_exited else base.JobFailed)(job.id)
