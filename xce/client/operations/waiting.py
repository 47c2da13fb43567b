"""Waits for jobs to finish, by long polls."""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from xce.client.base import BaseClient, monotonic_ms
from xce.client.errors import WaitTimeout
from xce.client.operations.jobs import batches
from xce.client.operations.steps import Operation, ask
from xce.client.results import Job, job_result
from xce.client.timeouts import Duration
from xce.client.values import JobId, parse_job_id, parse_job_ids
from xce.model import limits
from xce.model.errors import InvalidInput, Refused
from xce.model.job_ids import format_job_id
from xce.model.jobs import FINAL_STATES, JobState
from xce.model.messages import JobPage, ListJobs, WaitJobs
from xce.model.text import counted
from xce.model.units import format_duration, parse_duration
from xce.model.views import JobView

POLL_MS = 30_000
# A poll names this many jobs, or twice as many as the last one returned, so the ids that are sent
# grow no faster than the jobs that finish.
SMALLEST_WINDOW = 64
# How often the jobs outside that window are collected, before the cluster forgets finished ones.
SWEEP_MS = 10_000
# No long poll tells of an array's elements, so a tally asks: this often, and for about this long.
TALLY_MS = 500
_ASKING_MS = 100


class Watch:
    """The jobs that have yet to finish, and the views of those that have."""

    def __init__(self, timeout: Duration | None, sweep_ms: int = SWEEP_MS) -> None:
        self.waiting: OrderedDict[int, None] = OrderedDict()
        self._timeout_ms = None if timeout is None else parse_duration(timeout)
        self._sweep_ms = sweep_ms
        self._started_ms = self._sweep_due_ms = monotonic_ms()
        self._window = SMALLEST_WINDOW
        self._is_over = False

    def poll(self, longest_ms: int = POLL_MS) -> Operation[list[JobView]]:
        """Return some that have finished, or none. Past the timeout, it looks one last time."""
        if self._is_over:
            raise WaitTimeout(_still_waiting(list(self.waiting), self._timeout_ms or 0))
        now_ms = monotonic_ms()
        wait_ms = longest_ms
        if self._timeout_ms is not None:
            wait_ms = min(wait_ms, self._started_ms + self._timeout_ms - now_ms)
        self._is_over = wait_ms <= 0
        if len(self.waiting) > SMALLEST_WINDOW:
            wait_ms = min(wait_ms, self._sweep_due_ms - now_ms)
        if wait_ms <= 0:
            return (yield from self._sweep())
        views = yield from self._collect(islice(self.waiting, self._window), wait_ms)
        self._window = min(max(SMALLEST_WINDOW, 2 * len(views)), limits.IDS_PER_REQUEST)
        return views

    def _collect(self, batch: Iterable[int], wait_ms: int) -> Operation[list[JobView]]:
        page = yield from ask(WaitJobs(tuple(batch), wait_ms), JobPage)
        for view in page.jobs:
            self.waiting.pop(view.id, None)
        return list(page.jobs)

    def _sweep(self) -> Operation[list[JobView]]:
        finished: list[JobView] = []
        for batch in batches(list(self.waiting)):
            # A page of jobs with long commands may hold only some of those that have finished.
            while rest := [job_id for job_id in batch if job_id in self.waiting]:
                views = yield from self._collect(rest, 0)
                finished += views
                if not (views and self._is_over):
                    break
        self._sweep_due_ms = monotonic_ms() + self._sweep_ms
        return finished


class Progress(NamedTuple):
    """An array counts as its elements."""

    total: int = 0
    finished: int = 0
    unsuccessful: int = 0


def _progress_of(view: JobView) -> Progress:
    if view.array:
        finished = view.array.count(*FINAL_STATES)
        return Progress(view.array.size, finished, finished - view.array.count(JobState.SUCCEEDED))
    finished = view.state in FINAL_STATES
    return Progress(1, finished, finished and view.state != JobState.SUCCEEDED)


class Tally:
    """Tells how far a wait has come. It has no say in what the wait returns."""

    def __init__(self, report: Callable[[Progress], None]) -> None:
        self._report = report
        self._parts: dict[int, Progress] = {}
        self._sum = Progress()
        self._to_ask: OrderedDict[int, None] = OrderedDict()  # Arrays, and what may be one.
        self._due_ms = 0

    def expect(self, job_ids: Iterable[int]) -> None:
        for job_id in job_ids:
            self._count(job_id, Progress(total=1))
            self._to_ask[job_id] = None

    def note(self, views: Iterable[JobView]) -> None:
        for view in views:
            self._count(view.id, _progress_of(view))
            self._to_ask.pop(view.id, None)
            if view.array and view.state not in FINAL_STATES:
                self._to_ask[view.id] = None  # At the end, so that all get their turn.

    def _count(self, job_id: int, part: Progress) -> None:
        earlier = self._parts.get(job_id, Progress())
        self._parts[job_id] = part
        columns = zip(self._sum, earlier, part, strict=True)
        self._sum = Progress(*(whole - old + new for whole, old, new in columns))

    def refresh(self) -> Operation[None]:
        if (started_ms := monotonic_ms()) < self._due_ms:
            return
        rest = len(self._to_ask)
        while rest > 0 and monotonic_ms() < started_ms + _ASKING_MS:
            batch = tuple(islice(self._to_ask, min(rest, limits.JOBS_PER_PAGE)))
            rest -= len(batch)
            try:
                self.note((yield from ask(ListJobs(job_ids=batch), JobPage)).jobs)
            except Refused:  # It is for the wait to say what is wrong.
                break
        self._due_ms = started_ms + TALLY_MS
        self._report(self._sum)


def wait(client: BaseClient, job_id: JobId, timeout: Duration | None = None) -> Operation[Job]:
    """Return a job once it has finished, in whatever state, and an array once all of it has.

    After `timeout` seconds it raises `WaitTimeout`. Without one it waits for as long as the job
    takes, and raises `NoPrimary` only if there is none for the client's own timeout.
    """
    parse_job_id(job_id)  # A range of elements is not one job.
    return (yield from wait_all(client, [job_id], timeout))[0]


def wait_all(
    client: BaseClient, job_ids: Iterable[JobId], timeout: Duration | None = None
) -> Operation[list[Job]]:
    """Like `wait`, for any number of jobs, which it returns in the order given."""
    if isinstance(job_ids, str | bytes) or not isinstance(job_ids, Iterable):
        raise InvalidInput("wait_all takes a list of job ids. For one job, use wait.")
    return (yield from wait_for_jobs(job_ids, timeout))


def wait_for_jobs(
    job_ids: Iterable[JobId], timeout: Duration | None, tally: Tally | None = None
) -> Operation[list[Job]]:
    ids = parse_job_ids(job_ids)
    watch = Watch(timeout)
    watch.waiting.update(dict.fromkeys(ids))
    finished: dict[int, JobView] = {}
    if tally:
        tally.expect(watch.waiting)
    while watch.waiting:
        views = yield from watch.poll(TALLY_MS if tally else POLL_MS)
        finished.update((view.id, view) for view in views)
        if tally and watch.waiting:
            tally.note(views)
            yield from tally.refresh()
    return [job_result(finished[job_id]) for job_id in ids]


def _still_waiting(ids: list[int], timeout_ms: int) -> str:
    first = format_job_id(ids[0])
    others = f" and {counted(len(ids) - 1, 'other')} have" if len(ids) > 1 else " has"
    return (
        f"Job {first}{others} not finished after {format_duration(timeout_ms)}. "
        f"Wait again, or see `xce show {first}`."
    )
