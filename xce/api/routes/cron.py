"""Cron entries."""

from collections.abc import Sequence
from urllib.parse import unquote

from litestar import delete, get, post
from litestar.params import FromQuery, JSONBody

from xce.api import limits
from xce.api.definitions import CronDefinition
from xce.api.exchange import Call
from xce.api.keys import Key, writing_once
from xce.api.names import FullName
from xce.api.paging import Page, Paged, gather, named_page
from xce.client.cron_results import CronChange, CronEntry, entry_result
from xce.client.operations.steps import Operation, ask
from xce.client.service_values import parse_owner
from xce.model.cron import CronPage, CronView, ListCron
from xce.model.page_sizes import cron_bytes


@get("/cron")
async def list_cron(
    request: Call, paging: Paged, owner: FromQuery[str | None] = None
) -> Page[CronEntry]:
    """Everyone's entries, by full name."""

    def read(after: str, most: int) -> Operation[tuple[Sequence[CronView], str]]:
        page = yield from ask(ListCron(owner=parse_owner(owner), after=after), CronPage)
        return page.entries, page.next

    views, after = await request.run(
        gather(
            read,
            paging.name(),
            paging.limit or limits.PAGE_ITEMS,
            place_behind=lambda view: entry_result(view).full_name,
            size_of=cron_bytes,
        )
    )
    return named_page(map(entry_result, views), after)


@get("/cron/{name:str}")
async def show_cron(request: Call, name: FullName) -> CronEntry:
    """One entry, with its next run and its latest ones."""
    return await request.cluster.cron_entry(unquote(name))


@post("/cron", status_code=200)
async def apply_cron(request: Call, data: JSONBody[CronDefinition], key: Key = None) -> CronChange:
    """Make or replace an entry of the caller's own."""
    async with writing_once(request, key) as cluster:
        return await cluster.apply_cron(data.given())


@post("/cron/{name:str}/run", status_code=200)
async def run_cron(request: Call, name: FullName, key: Key = None) -> CronChange:
    """Make an entry's job now, beside its schedule."""
    async with writing_once(request, key) as cluster:
        return await cluster.run_cron(unquote(name))


@delete("/cron/{name:str}", status_code=200)
async def remove_cron(request: Call, name: FullName, key: Key = None) -> CronChange:
    """Forget an entry. A run that has begun goes on."""
    async with writing_once(request, key) as cluster:
        return await cluster.remove_cron(unquote(name))


ROUTES = (list_cron, show_cron, apply_cron, run_cron, remove_cron)
