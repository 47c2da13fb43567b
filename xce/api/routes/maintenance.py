"""The maintenance of hosts."""

from collections.abc import Sequence

from litestar import delete, get, put
from litestar.params import FromPath, JSONBody

from xce.api import limits
from xce.api.exchange import Body, Call, Count
from xce.api.paging import Page, Paged, gather, named_page
from xce.client.operations.steps import Operation, ask
from xce.client.site_results import Maintenance, maintenance_result
from xce.model.messages import ListWorkers, WorkerPage


class NewMaintenance(Body):
    start: str | None = None
    end: str | None = None
    duration: str | float | None = None
    reason: str | None = None
    requeue: bool = False


@get("/maintenance")
async def list_maintenance(request: Call, paging: Paged) -> Page[Maintenance]:
    """Each worker's that is scheduled, draining or drained, by the worker's name."""

    def read(after: str, most: int) -> Operation[tuple[Sequence[Maintenance], str]]:
        page = yield from ask(ListWorkers(after=after), WorkerPage)
        return list(filter(None, map(maintenance_result, page.workers))), page.next

    limit = paging.limit or limits.PAGE_ITEMS
    reading = gather(read, paging.name(), limit, place_behind=lambda each: each.worker)
    return named_page(*await request.run(reading))


@put("/workers/{name:str}/maintenance")
async def schedule_maintenance(
    request: Call, name: FromPath[str], data: JSONBody[NewMaintenance | None] = None
) -> Count:
    """Drain hosts from `start`, by default now. The name may be a glob, a host group's or `all`."""
    window = (data or NewMaintenance()).given()
    return Count(await request.cluster.schedule_maintenance(name, **window))


@delete("/workers/{name:str}/maintenance", status_code=200)
async def end_maintenance(request: Call, name: FromPath[str]) -> Count:
    """Bring hosts back, or call off what is scheduled for them."""
    return Count(await request.cluster.end_maintenance(name))


ROUTES = (list_maintenance, schedule_maintenance, end_maintenance)
