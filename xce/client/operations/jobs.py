"""Operations that read jobs."""

from collections.abc import Callable, Iterator
from typing import Unpack

from msgspec.structs import replace

from xce.client.base import BaseClient
from xce.client.job_filters import Filters, job_filter
from xce.client.operations.steps import Operation, ask
from xce.client.results import Job, job_result
from xce.client.site_results import Explanation, explanation_result
from xce.client.values import JobId, parse_job_id, parse_whole
from xce.model import limits, reasons
from xce.model.errors import InvalidInput
from xce.model.job_ids import array_of, format_job_id, is_element
from xce.model.jobs import FINAL_STATES, JobFilter, JobState
from xce.model.messages import ExplainJob, JobPage, ListJobs
from xce.model.views import JobView

UNFINISHED = tuple(state for state in JobState if state not in FINAL_STATES)


def batches(ids: list[int]) -> Iterator[tuple[int, ...]]:
    for start in range(0, len(ids), limits.IDS_PER_REQUEST):
        yield tuple(ids[start : start + limits.IDS_PER_REQUEST])


def fetch(job_id: int) -> Operation[JobView]:
    page = yield from ask(ListJobs(job_ids=(job_id,)), JobPage)
    return page.jobs[0]


def fetch_all(request: ListJobs, most: int = 0) -> Operation[list[JobView]]:
    found: list[JobView] = []
    while True:
        page = yield from ask(request, JobPage)
        found.extend(page.jobs)
        if not page.next or 0 < most <= len(found):
            return found[: most or None]
        request = replace(request, after=page.next)


def scan(request: ListJobs, take: Callable[[JobView], None]) -> Operation[None]:
    """As `fetch_all`, and it keeps nothing."""
    while True:
        page = yield from ask(request, JobPage)
        for view in page.jobs:
            take(view)
        if not page.next:
            return
        request = replace(request, after=page.next)


def show(client: BaseClient, job_id: JobId) -> Operation[Job]:
    """One job, array or element, as it is now."""
    return job_result((yield from fetch(parse_job_id(job_id))))


def why(client: BaseClient, job_id: JobId) -> Operation[Explanation]:
    """Why a job waits, by the account of the code that places jobs."""
    answer = yield from ask(ExplainJob(parse_job_id(job_id)), reasons.Explanation)
    return explanation_result(answer)


def jobs(
    client: BaseClient,
    all: bool = False,
    *,
    array: JobId | None = None,
    limit: int | None = None,
    newest_first: bool = False,
    stale: bool = False,
    staged: bool = False,
    **filters: Unpack[Filters],
) -> Operation[list[Job]]:
    """Every user's jobs, oldest first. Without `all` or `state`, only the unfinished ones.

    An array is one job; `array` lists its elements instead, the finished ones too. `limit` keeps
    the first so many. With `stale`, any controller may answer, and may be behind. With `staged`,
    the jobs are the staged backup's.
    """
    most = parse_whole(limit or 0, "The limit", 0, limits.JOBS)
    request = listing(job_filter(**filters), all=all, array=array, newest_first=newest_first)
    request = replace(request, stale=bool(stale), staged=bool(staged))
    return list(map(job_result, (yield from fetch_all(request, most))))


def listing(wanted: JobFilter, *, all: bool, array: JobId | None, newest_first: bool) -> ListJobs:
    array_id = 0 if array is None else parse_job_id(array)
    if is_element(array_id):
        raise InvalidInput(
            f"{format_job_id(array_id)} is an element. Give its array, {array_of(array_id)}."
        )
    if not (all or wanted.states or array_id):
        wanted = replace(wanted, states=UNFINISHED)
    return ListJobs(filter=wanted, array=array_id, newest_first=bool(newest_first))
