"""Hosts and queues, and how they are shared."""

from collections.abc import Sequence
from contextlib import suppress

from litestar import get, post
from litestar.params import FromPath, JSONBody

from xce.api import limits
from xce.api.exchange import Body, Call, Count, Wait, parse_wait
from xce.api.paging import Page, Paged, Paging, gather
from xce.api.routes.jobs import Stale
from xce.client.errors import WaitTimeout
from xce.client.operations.site import wait_until_empty
from xce.client.operations.steps import Operation, ask
from xce.client.site_results import (
    Limit,
    Load,
    Queue,
    Resource,
    Share,
    Worker,
    load_result,
    worker_result,
)
from xce.client.values import check_text
from xce.model.limits import HOST_NAME_CHARACTERS
from xce.model.messages import ListWorkers, WorkerPage
from xce.model.views import WorkerView


class Reason(Body):
    reason: str | None = None


class Drain(Reason):
    requeue: bool = False


def _workers(paging: Paging, stale: bool) -> Operation[tuple[list[WorkerView], str]]:
    def read(after: str, most: int) -> Operation[tuple[Sequence[WorkerView], str]]:
        page = yield from ask(ListWorkers(after=after, stale=stale), WorkerPage)
        return page.workers, page.next

    start = check_text(paging.cursor, "The cursor", HOST_NAME_CHARACTERS)
    limit = paging.limit or limits.PAGE_ITEMS
    return gather(read, start, limit, place_behind=lambda view: view.name)


@get("/workers")
async def list_workers(request: Call, paging: Paged, stale: Stale = False) -> Page[Worker]:
    """The workers, by name."""
    views, after = await request.run(_workers(paging, stale))
    return Page(tuple(map(worker_result, views)), after or None)


@get("/load")
async def list_load(request: Call, paging: Paged) -> Page[Load]:
    """What each worker last reported."""
    views, after = await request.run(_workers(paging, stale=False))
    return Page(tuple(map(load_result, views)), after or None)


@get("/queues")
async def list_queues(request: Call, paging: Paged, stale: Stale = False) -> Page[Queue]:
    """The queues, highest priority first."""
    return paging.of(await request.cluster.queues(stale=stale))


@get("/resources")
async def list_resources(request: Call, paging: Paged) -> Page[Resource]:
    """The site's own resources: the shared ones, and then each worker's."""
    return paging.of(await request.cluster.resources())


@get("/limits")
async def list_limits(request: Call, paging: Paged) -> Page[Limit]:
    """How much of each limit is used, the fullest first."""
    return paging.of(await request.cluster.limits())


@get("/shares")
async def list_shares(request: Call, paging: Paged) -> Page[Share]:
    """Whose jobs go first, and the use that puts them there."""
    return paging.of(await request.cluster.shares())


@post("/workers/{name:str}/open", status_code=200)
async def open_hosts(
    request: Call, name: FromPath[str], data: JSONBody[Reason | None] = None
) -> Count:
    """Let hosts take jobs again. The name may be a glob, a host group's or `all`."""
    return Count(await request.cluster.open_host(name))


@post("/workers/{name:str}/close", status_code=200)
async def close_hosts(
    request: Call, name: FromPath[str], data: JSONBody[Reason | None] = None
) -> Count:
    """Give hosts no new jobs."""
    return Count(await request.cluster.close_host(name, data.reason if data else None))


@post("/workers/{name:str}/drain", status_code=200)
async def drain_hosts(
    request: Call, name: FromPath[str], data: JSONBody[Drain | None] = None, wait: Wait = None
) -> Count:
    """Close hosts, so that each is `drained` once it has no jobs."""
    seconds = None if wait is None else parse_wait(wait)
    count = await request.cluster.drain_host(name, **(data or Drain()).given())
    if seconds is not None:
        with suppress(WaitTimeout):
            await request.run(wait_until_empty(name.strip(), round(seconds * 1000)))
    return Count(count)


@post("/queues/{name:str}/open", status_code=200)
async def open_queue(
    request: Call, name: FromPath[str], data: JSONBody[Reason | None] = None
) -> Count:
    """Let a queue accept jobs again."""
    await request.cluster.open_queue(name)
    return Count(1)


@post("/queues/{name:str}/close", status_code=200)
async def close_queue(
    request: Call, name: FromPath[str], data: JSONBody[Reason | None] = None
) -> Count:
    """Refuse new jobs for a queue."""
    await request.cluster.close_queue(name, data.reason if data else None)
    return Count(1)


@post("/queues/{name:str}/activate", status_code=200)
async def activate_queue(
    request: Call, name: FromPath[str], data: JSONBody[Reason | None] = None
) -> Count:
    """Let a queue start jobs again."""
    await request.cluster.activate_queue(name)
    return Count(1)


@post("/queues/{name:str}/inactivate", status_code=200)
async def inactivate_queue(
    request: Call, name: FromPath[str], data: JSONBody[Reason | None] = None
) -> Count:
    """Start none of a queue's jobs."""
    await request.cluster.inactivate_queue(name, data.reason if data else None)
    return Count(1)


ROUTES = (
    *(list_workers, list_load, list_queues, list_resources, list_limits, list_shares),
    *(open_hosts, close_hosts, drain_hosts),
    *(open_queue, close_queue, activate_queue, inactivate_queue),
)
