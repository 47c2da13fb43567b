"""Finished jobs, and what they used."""

from collections.abc import Sequence
from datetime import UTC
from typing import Annotated

from litestar import get
from litestar.params import FromQuery, QueryParameter
from msgspec import Struct
from msgspec.structs import replace

from xce.api import limits
from xce.api.exchange import Call
from xce.api.filters import Filtered
from xce.api.paging import Paged, gather
from xce.client.history_results import UsageRow
from xce.client.job_filters import job_filter
from xce.client.operations.history import interval_of, only_finished
from xce.client.operations.jobs import listing
from xce.client.operations.steps import Operation, ask
from xce.client.results import Job, job_result
from xce.model.history_messages import HistoryPage, ListHistory
from xce.model.limits import JOBS_PER_PAGE
from xce.model.page_sizes import job_bytes
from xce.model.views import JobView

Moment = Annotated[
    str | None, QueryParameter(description="A time, in UTC unless it says, or how long ago.")
]


class PastJobs(Struct):
    items: tuple[Job, ...]
    next: str | None
    warning: str | None  # Set if some of the history may be missing.


class UsageRows(Struct):
    items: tuple[UsageRow, ...]
    next: str | None
    time_zone: str
    warning: str | None


@get("/history")
async def list_history(
    request: Call,
    filters: Filtered,
    paging: Paged,
    since: Moment = None,
    until: Moment = None,
    array: Annotated[str | None, QueryParameter(description="List its elements.")] = None,
) -> PastJobs:
    """Every user's finished jobs, the latest to finish first."""
    chosen = listing(
        only_finished(job_filter(**filters)), all=True, array=array, newest_first=False
    )
    wanted = ListHistory(chosen.filter, *interval_of(since, until, UTC), chosen.array)
    warnings = []

    def read(cursor: bytes, most: int) -> Operation[tuple[Sequence[JobView], bytes]]:
        asked = replace(wanted, cursor=cursor, limit=min(most, JOBS_PER_PAGE))
        page = yield from ask(asked, HistoryPage)
        warnings.append(page.warning)
        return page.jobs, page.next

    limit = paging.limit or limits.JOBS_PER_PAGE
    views, cursor = await request.run(gather(read, paging.data(), limit, size_of=job_bytes))
    return PastJobs(tuple(map(job_result, views)), cursor.hex() or None, max(warnings) or None)


@get("/usage")
async def sum_usage(
    request: Call,
    filters: Filtered,
    paging: Paged,
    by: Annotated[str, QueryParameter(description="Of user,project,queue; or none.")] = "user",
    period: Annotated[str | None, QueryParameter(description="day, week, month or year.")] = None,
    time_zone: FromQuery[str] = "UTC",
    since: Moment = None,
    until: Moment = None,
) -> UsageRows:
    """What finished attempts used."""
    report = await request.cluster.usage(
        by=by, period=period, time_zone=time_zone, since=since, until=until, **filters
    )
    page = paging.of(report.rows)
    return UsageRows(page.items, page.next, report.time_zone, report.warning)


ROUTES = (list_history, sum_usage)
