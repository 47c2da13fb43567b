"""Jobs, as they are read from the state."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice

from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import Usage
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.job_ids import array_of, element_id, index_of, is_element, listing_order
from xce.model.jobs import PLACED_STATES, Job, JobState
from xce.model.messages import JobPage, ListJobs
from xce.model.page_sizes import job_bytes
from xce.model.reasons import Explanation
from xce.model.validation import check_filter
from xce.model.views import JobView
from xce.policy.explaining import Explainer, is_in_line, waiting_part
from xce.policy.outlook import Outlook
from xce.state.arrays import element_spec, rest_element
from xce.state.describing import view_of
from xce.state.filtering import matcher
from xce.state.lookup import no_such_job
from xce.state.shapes import Shape
from xce.state.tables import State

# A filter that matches little gives short pages, so that no query holds the loop for long.
JOBS_SCANNED_PER_PAGE = 2500
ELEMENTS_SCANNED_PER_PAGE = 2500
# Explaining a shape takes a look at every host. A page ends early rather than take more looks.
HOST_CHECKS_PER_PAGE = 5000

LiveUsage = Callable[[Job], Usage | None]
_ABOVE_ALL = 2**64
_EXPLAINED = (JobState.PENDING, JobState.HELD, JobState.SUSPENDED)


class JobViewer:
    """Describes jobs as of one moment."""

    def __init__(self, state: State, outlook: Outlook, usage_of: LiveUsage | None = None) -> None:
        self._state, self._outlook, self._usage_of = state, outlook, usage_of

    def page(self, jobs: Iterable[Job | JobView], limit: int = limits.JOBS_PER_PAGE) -> JobPage:
        """A view is from the history, and is passed on as it is."""
        state, size, is_cut = self._state, 0, False
        taken: list[tuple[Job | JobView, JobView, Job | None]] = []
        shapes: set[Shape] = set()
        for job in jobs:
            is_costly = len(shapes) * len(state.workers) > HOST_CHECKS_PER_PAGE
            if is_cut := len(taken) >= limit or size > limits.PAGE_BYTES or is_costly:
                break
            part = waiting_part(state, job) if isinstance(job, Job) else None
            if part and is_in_line(part):
                shapes.add(Shape.of(part))
            view = view_of(job) if isinstance(job, Job) else job
            taken.append((job, view, part))
            size += job_bytes(view)
        explainer = Explainer(state, self._outlook, (part for _, _, part in taken if part))
        views = tuple(
            self._completed(view, job, part or job, explainer) if isinstance(job, Job) else view
            for job, view, part in taken
        )
        return JobPage(views, views[-1].id if is_cut else 0, len(state.jobs.rows))

    def explain(self, job: Job) -> Explanation:
        part = waiting_part(self._state, job)
        explainer = Explainer(self._state, self._outlook, [part])
        explanation = explainer.estimate(part, explainer.explain(part))
        return replace(explanation, job_id=job.id, state=job.state)

    def _completed(self, view: JobView, job: Job, part: Job, explainer: Explainer) -> JobView:
        if part.state in _EXPLAINED:
            explanation = explainer.explain(part)
            view = replace(view, reason=explanation.reason, cause=explanation.cause)
        is_running = job.state in PLACED_STATES and job.array is None
        if is_running and self._usage_of and (usage := self._usage_of(job)):
            attempts = (*view.attempts[:-1], replace(view.attempts[-1], usage=usage))
            view = replace(view, attempts=attempts)
        return view


def check_count(job_ids: Collection[int]) -> Refusal | None:
    if 1 <= len(job_ids) <= limits.IDS_PER_REQUEST:
        return None
    return Refusal(Status.INVALID, f"name 1 to {limits.IDS_PER_REQUEST} jobs in one request")


def find_jobs(
    state: State, job_ids: Collection[int], past: Iterable[JobView] = ()
) -> list[Job | JobView] | Refusal:
    if refusal := check_count(job_ids):
        return refusal
    known = {view.id: view for view in past}
    found = []
    for job_id in sorted(set(job_ids), key=listing_order):
        if (job := state.jobs.find(job_id) or known.get(job_id)) is None:
            return no_such_job(state, job_id)
        found.append(job)
    return found


def list_jobs(
    state: State, query: ListJobs, viewer: JobViewer, past: Iterable[JobView] = ()
) -> JobPage | Refusal:
    limit = min(query.limit or limits.JOBS_PER_PAGE, limits.JOBS_PER_PAGE)
    if query.newest_first and (query.job_ids or query.array):
        return Refusal(Status.INVALID, "named jobs and an array's elements are listed in order")
    if query.job_ids:
        named = find_jobs(state, query.job_ids, past)
        if isinstance(named, Refusal):
            return named
        later = (job for job in named if listing_order(job.id) > listing_order(query.after))
        return replace(viewer.page(later, limit), stale=query.stale)
    try:
        check_filter(query.filter)
    except InvalidInput as error:
        return Refusal(Status.INVALID, str(error))
    matches = matcher(query.filter)
    if query.array:
        array = state.jobs.find(query.array)
        if array is None:
            return no_such_job(state, query.array)
        if array.array is None:
            return Refusal(Status.INVALID, "that job is not an array: see `xce show`")
        candidates = _elements(state, array, query.after, matches)
        most = ELEMENTS_SCANNED_PER_PAGE
    else:
        rows = _rows_backwards if query.newest_first else _rows
        candidates = rows(state, query.after, with_elements=bool(query.filter.worker))
        most = JOBS_SCANNED_PER_PAGE
    scanned: list[Job] = []

    def scan() -> Iterator[Job]:
        for job in islice(candidates, most):
            scanned.append(job)
            yield job

    page = viewer.page(filter(matches, scan()), limit)
    is_cut_short = not page.next and len(scanned) == most
    return replace(page, next=scanned[-1].id if is_cut_short else page.next, stale=query.stale)


def _rows(state: State, after: int, *, with_elements: bool) -> Iterator[Job]:
    jobs, top = state.jobs, array_of(after)
    for job_id in jobs.ids.onwards(top):
        if job_id != top:
            yield jobs.rows[job_id]
        if with_elements and job_id in jobs.elements:
            elements = jobs.elements[job_id].onwards(after + 1 if job_id == top else 0)
            yield from map(jobs.rows.__getitem__, elements)


def _rows_backwards(state: State, before: int, *, with_elements: bool) -> Iterator[Job]:
    jobs, top = state.jobs, array_of(before)
    for job_id in jobs.ids.backwards(top + is_element(before) if before else _ABOVE_ALL):
        if with_elements and job_id in jobs.elements:
            elements = jobs.elements[job_id].backwards(before if job_id == top else _ABOVE_ALL)
            yield from map(jobs.rows.__getitem__, elements)
        yield jobs.rows[job_id]


def _elements(
    state: State, array: Job, after: int, matches: Callable[[Job], bool]
) -> Iterator[Job]:
    jobs, indexes = state.jobs, state.jobs.indexes(array.id)
    # A filter can't tell the elements without rows apart, so one answers for them all.
    if not matches(rest_element(array, indexes[0], element_spec(array.spec))):
        later = jobs.elements[array.id].onwards(element_id(array.id, index_of(after) + 1))
        yield from map(jobs.rows.__getitem__, later)
        return
    for position in range(indexes.first_position_after(index_of(after)), len(indexes)):
        if element := jobs.find(element_id(array.id, indexes[position])):
            yield element
