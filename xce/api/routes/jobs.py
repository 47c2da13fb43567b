"""Reading jobs, and waiting for them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

from litestar import get, post
from litestar.params import FromPath, FromQuery, JSONBody, QueryParameter
from msgspec import Meta, Struct
from msgspec.structs import replace

from xce.api import limits
from xce.api.exchange import Body, Call, Wait, parse_wait
from xce.api.filters import Filtered
from xce.api.gate import LOAD
from xce.api.paging import Page, Paged, Paging, gather
from xce.api.sessions import Load
from xce.client.errors import WaitTimeout
from xce.client.job_filters import job_filter
from xce.client.operations.jobs import fetch_all, listing
from xce.client.operations.steps import Operation, ask
from xce.client.results import Job, job_result
from xce.client.site_results import Explanation
from xce.client.values import parse_job_id
from xce.model.errors import InvalidInput
from xce.model.job_ids import array_of, format_job_id
from xce.model.limits import IDS_PER_REQUEST, JOBS_PER_PAGE
from xce.model.messages import JobPage, ListJobs
from xce.model.page_sizes import job_bytes
from xce.model.views import JobView

Stale = Annotated[bool, QueryParameter(description="Any controller may answer, and be behind.")]


@get("/jobs")
async def list_jobs(
    request: Call,
    filters: Filtered,
    paging: Paged,
    all: Annotated[bool, QueryParameter(description="Finished too.")] = False,
    newest_first: FromQuery[bool] = False,
    stale: Stale = False,
    staged: Annotated[bool, QueryParameter(description="Those of the staged backup.")] = False,
) -> Page[Job]:
    """Every user's jobs. An array is one job."""
    wanted = listing(job_filter(**filters), all=all, array=None, newest_first=newest_first)
    wanted = replace(wanted, stale=stale, staged=staged)
    return await request.run(_page(wanted, paging, limits.JOBS_PER_PAGE))


@get("/jobs/{job_id:str}/elements")
async def list_elements(
    request: Call, job_id: FromPath[str], filters: Filtered, paging: Paged, stale: Stale = False
) -> Page[Job]:
    """An array's elements, in order of index."""
    wanted = listing(job_filter(**filters), all=True, array=job_id, newest_first=False)
    return await request.run(_page(replace(wanted, stale=stale), paging, limits.PAGE_ITEMS))


def _page(wanted: ListJobs, paging: Paging, usual_limit: int) -> Operation[Page[Job]]:
    def read(after: int, most: int) -> Operation[tuple[Sequence[JobView], int]]:
        request = replace(wanted, after=after, limit=min(most, JOBS_PER_PAGE))
        page = yield from ask(request, JobPage)
        return page.jobs, page.next

    try:
        start = parse_job_id(paging.cursor) if paging.cursor else 0
    except InvalidInput:
        raise paging.bad_cursor() from None
    if start and wanted.array and array_of(start) != wanted.array:
        raise paging.bad_cursor()
    views, after = yield from gather(read, start, paging.limit or usual_limit, size_of=job_bytes)
    return Page(tuple(map(job_result, views)), format_job_id(after) if after else None)


@get("/jobs/{job_id:str}")
async def show_job(request: Call, job_id: FromPath[str], wait: Wait = None) -> Job:
    """One job, array or element."""
    if wait is not None:
        with suppress(WaitTimeout):
            return await request.cluster.wait(job_id, parse_wait(wait))
    return await request.cluster.show(job_id)


@get("/jobs/{job_id:str}/why")
async def explain_job(request: Call, job_id: FromPath[str]) -> Explanation:
    """Why a job waits."""
    return await request.cluster.why(job_id)


class Awaited(Body):
    ids: Annotated[list[str | int], Meta(min_length=1, max_length=IDS_PER_REQUEST)]
    wait: str | float = "30s"


class Outcomes(Struct):
    items: tuple[Job, ...]
    next: None
    finished: bool


@post("/bulk/wait", status_code=200, opt={LOAD: Load.STREAM})
async def wait_for_jobs(request: Call, data: JSONBody[Awaited]) -> Outcomes:
    """These jobs in the order given, once all have finished or `wait` has passed."""
    ids = tuple(map(parse_job_id, data.ids))
    try:
        jobs = await request.cluster.wait_all(data.ids, parse_wait(data.wait))
    except WaitTimeout:
        views = {view.id: view for view in await request.run(fetch_all(ListJobs(job_ids=ids)))}
        jobs = [job_result(views[each]) for each in ids]
    return Outcomes(tuple(jobs), None, all(job.finished for job in jobs))


ROUTES = (list_jobs, list_elements, show_job, explain_job, wait_for_jobs)
