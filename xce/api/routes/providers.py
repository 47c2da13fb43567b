"""Host providers."""

from collections.abc import Sequence

from litestar import get, post, put
from litestar.params import FromQuery, JSONBody

from xce.api import limits
from xce.api.exchange import Body, Call, Done
from xce.api.filters import Pairs
from xce.api.keys import Key, writing_once
from xce.api.paging import Page, Paged, gather, named_page
from xce.api.routes.sessions import SessionId
from xce.client.operations.steps import Operation, ask
from xce.client.provider_results import Provider, provider_result
from xce.client.session_values import parse_text
from xce.model.providers import ListProviders, ProviderPage, ProviderView

HOST_BYTES = 150  # About what one takes in an answer.


class HostTemplate(Body):
    name: str
    cpus: int
    mem: str | float | None = None
    gpus: int | None = None
    labels: Pairs | None = None
    taints: Pairs | None = None
    resources: Pairs | None = None
    user: str | None = None


class Supply(Body):
    templates: list[HostTemplate]
    maximum: int
    minimum: int | None = None
    idle: str | float | None = None
    join_timeout: str | float | None = None


class HostReport(Body):
    host: str
    returned: bool | None = None
    problem: str | None = None


@get("/providers")
async def list_providers(
    request: Call, paging: Paged, name: FromQuery[str | None] = None
) -> Page[Provider]:
    """The provider of that name, or all by name, with their hosts."""

    def read(after: str, most: int) -> Operation[tuple[Sequence[ProviderView], str]]:
        page = yield from ask(ListProviders(parse_text(name, "The name"), after), ProviderPage)
        return page.providers, page.next

    limit = paging.limit or limits.PAGE_ITEMS
    reading = gather(read, paging.name(), limit, size_of=lambda view: HOST_BYTES * len(view.hosts))
    views, after = await request.run(reading)
    return named_page(map(provider_result, views), after)


@put("/sessions/{session_id:str}/supply")
async def describe_supply(request: Call, session_id: SessionId, data: JSONBody[Supply]) -> Done:
    """Say what hosts the provider can start, and how many."""
    await request.cluster.describe_supply(session_id, **data.given())
    return Done()


@post("/sessions/{session_id:str}/host", status_code=200)
async def report_host(
    request: Call, session_id: SessionId, data: JSONBody[HostReport], key: Key = None
) -> Done:
    """Say that a wanted host was started, or an unwanted one `returned`, or what went wrong."""
    async with writing_once(request, key) as cluster:
        await cluster.report_host(session_id, **data.given())
    return Done()


ROUTES = (list_providers, describe_supply, report_host)
