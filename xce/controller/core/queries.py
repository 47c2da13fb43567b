"""Answers that are read from the state."""

import heapq
from collections.abc import Callable, Collection, Iterable
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice

from xce.model import limits
from xce.model.claims import CPU, MEMORY
from xce.model.errors import Refusal, Status
from xce.model.jobs import PLACED_STATES, Job, JobState
from xce.model.messages import JobPage, ListJobs, ListQueues, ListWorkers, QueueList, WorkerPage
from xce.model.views import JobView, QueueView, WorkerView
from xce.policy.placement import Room, free_rooms, why_waiting
from xce.state.job_control import no_such_job
from xce.state.job_table import Shape
from xce.state.restoring import NOTHING_STAGED
from xce.state.tables import State

# A filter that matches little gives short pages, so that no query holds the loop for long.
JOBS_SCANNED_PER_PAGE = 20_000


class JobViewer:
    """Describes jobs as of one moment. `reachable` names the workers that could be given one."""

    def __init__(self, state: State, reachable: Collection[str]) -> None:
        self._state, self._reachable = state, reachable
        self._reasons: dict[Shape, str] = {}

    @cached_property
    def _rooms(self) -> list[Room]:
        return free_rooms(self._state, self._reachable)

    def page(self, jobs: Iterable[Job], limit: int = limits.JOBS_PER_PAGE) -> JobPage:
        views: list[JobView] = []
        size, total = 0, len(self._state.jobs.rows)
        for job in jobs:
            if len(views) >= limit or size > limits.PAGE_BYTES:
                return JobPage(tuple(views), views[-1].id, total)
            views.append(self._view(job))
            size += _text_size(job)
        return JobPage(tuple(views), 0, total)

    def _reason(self, job: Job) -> str:
        if job.state is not JobState.PENDING:
            return job.reason
        shape = Shape.of(job)
        if shape not in self._reasons:
            self._reasons[shape] = why_waiting(self._state, shape, self._rooms)
        return self._reasons[shape]

    def _view(self, job: Job) -> JobView:
        spec = job.spec
        return JobView(
            id=job.id,
            name=spec.name,
            user=job.user,
            queue=spec.queue,
            project=spec.project,
            state=job.state,
            reason=self._reason(job),
            arguments=spec.arguments,
            has_script=bool(job.script),
            directory=spec.directory,
            output=spec.output,
            error=spec.error,
            priority=spec.priority,
            millicpus=spec.millicpus,
            memory_bytes=spec.memory_bytes,
            time_limit_ms=spec.time_limit_ms,
            retries=spec.retries,
            on_partition=spec.on_partition,
            key=spec.key,
            submitted_ms=job.submitted_ms,
            finished_ms=job.finished_ms,
            attempts=job.attempts,
        )


def _text_size(job: Job) -> int:
    """Roughly what the job takes in a frame. The frame's limit leaves room for the error."""
    spec = job.spec
    texts = (*spec.arguments, spec.directory, spec.output, spec.error)
    characters = len(spec.name) + len(spec.key) + len(job.reason)
    characters += sum(len(attempt.reason) + len(attempt.worker) + 32 for attempt in job.attempts)
    return sum(map(len, texts)) + 16 * len(texts) + 4 * characters


def find_jobs(state: State, job_ids: Collection[int]) -> list[Job] | Refusal:
    if not 1 <= len(job_ids) <= limits.IDS_PER_REQUEST:
        return Refusal(Status.INVALID, f"name 1 to {limits.IDS_PER_REQUEST} jobs in one request")
    rows = state.jobs.rows
    for job_id in job_ids:
        if job_id not in rows:
            return no_such_job(state, job_id)
    return [rows[job_id] for job_id in sorted(set(job_ids))]


def list_jobs(state: State, query: ListJobs, reachable: Collection[str]) -> JobPage | Refusal:
    viewer = JobViewer(state, reachable)
    limit = min(query.limit or limits.JOBS_PER_PAGE, limits.JOBS_PER_PAGE)
    scanned: list[int] = []
    if query.job_ids:
        named = find_jobs(state, query.job_ids)
        if isinstance(named, Refusal):
            return named
        page = viewer.page((job for job in named if job.id > query.after), limit)
    elif len(query.name) > limits.JOB_NAME_CHARACTERS:
        return Refusal(
            Status.INVALID, f"a pattern has at most {limits.JOB_NAME_CHARACTERS} characters"
        )
    else:
        scanned = list(islice(state.jobs.ids.irange(query.after + 1), JOBS_SCANNED_PER_PAGE))
        page = viewer.page(
            filter(_matcher(query), map(state.jobs.rows.__getitem__, scanned)), limit
        )
    is_cut_short = not page.next and len(scanned) == JOBS_SCANNED_PER_PAGE
    return JobPage(page.jobs, scanned[-1] if is_cut_short else page.next, page.total, query.stale)


def _matcher(query: ListJobs) -> Callable[[Job], bool]:
    states = frozenset(query.states or JobState)

    def matches(job: Job) -> bool:
        return (
            job.state in states
            and query.user in ("", job.user)
            and query.queue in ("", job.spec.queue)
            and (not query.name or fnmatchcase(job.spec.name, query.name))
            and (not query.worker or any(each.worker == query.worker for each in job.attempts[-1:]))
        )

    return matches


def list_workers(state: State, query: ListWorkers) -> WorkerPage:
    wanted = (name for name in state.workers if name > query.after and query.name in ("", name))
    names = heapq.nsmallest(limits.WORKERS_PER_PAGE + 1, wanted)
    views = tuple(
        WorkerView(
            worker.name,
            worker.state,
            worker.since_ms,
            worker.facts,
            state.ledger.used(worker.name, CPU),
            state.ledger.used(worker.name, MEMORY),
            state.jobs.count_on(worker.name),
            takes_jobs=bool(worker.journal),
        )
        for worker in map(state.workers.__getitem__, names[: limits.WORKERS_PER_PAGE])
    )
    has_more = len(names) > len(views)
    return WorkerPage(views, views[-1].name if has_more else "", len(state.workers), query.stale)


def list_queues(state: State, query: ListQueues, cluster_name: str) -> QueueList:
    counts = state.jobs.counts
    views = (
        QueueView(
            queue.name,
            queue.priority,
            queue.default,
            counts[queue.name, JobState.PENDING],
            counts[queue.name, JobState.HELD],
            sum(counts[queue.name, job_state] for job_state in PLACED_STATES),
        )
        for queue in sorted(state.queues.values(), key=lambda queue: -queue.priority)
    )
    return QueueList(cluster_name, tuple(views), query.stale)


Listing = ListJobs | ListWorkers | ListQueues


def scans(query: Listing) -> bool:
    return not (isinstance(query, ListJobs) and query.job_ids)


def answer_listing(
    state: State, query: Listing, reachable: Collection[str], cluster_name: str
) -> object:
    match query:
        case ListJobs(staged=True):
            if state.staged is None:
                return NOTHING_STAGED
            return list_jobs(state.staged.tables, query, ())
        case ListJobs():
            return list_jobs(state, query, reachable)
        case ListWorkers():
            return list_workers(state, query)
        case ListQueues():
            return list_queues(state, query, cluster_name)
