"""Services: defining them, reading them, and acting on them and on their updates."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import unquote

from litestar import delete, get, post
from litestar.handlers import HTTPRouteHandler
from litestar.params import FromQuery, JSONBody, QueryParameter

from xce.api import limits
from xce.api.definitions import ServiceDefinition
from xce.api.exchange import Body, Call, parse_wait
from xce.api.keys import Key, writing_once
from xce.api.names import FullName
from xce.api.paging import Page, Paged, gather, named_page
from xce.client.asynchronous import AsyncClient
from xce.client.errors import WaitTimeout
from xce.client.operations.steps import Operation, ask
from xce.client.operations.updates import wait_for_service
from xce.client.service_results import Service, ServiceChange, ServiceDiff, service_result
from xce.client.service_values import parse_owner
from xce.client.values import check_text
from xce.model.limits import NAME_CHARACTERS
from xce.model.page_sizes import service_bytes
from xce.model.service_messages import ListServices, ServicePage, ServiceView

Message = Annotated[str | None, QueryParameter(description="Why, for the history.")]
Settled = Annotated[
    str | None,
    QueryParameter(description="Answer once nothing is under way, or after so long: 60s at most."),
]

_POLL_MS = 250  # A service's revision does not change with the state of its jobs.


class Explained(Body):
    message: str | None = None


class SomeInstances(Explained):
    instances: int | str | list[int | str] | None = None  # All, if it is left out.


class Scale(Explained, kw_only=True):
    count: int


def read_services(
    owner: str | None, environment: str | None, with_instances: bool, after: str
) -> Operation[ServicePage]:
    environment = check_text(environment, "The environment", 4 * NAME_CHARACTERS).strip()
    return ask(ListServices(parse_owner(owner), environment, with_instances, after), ServicePage)


@get("/services")
async def list_services(
    request: Call,
    paging: Paged,
    owner: FromQuery[str | None] = None,
    environment: FromQuery[str | None] = None,
    instances: Annotated[bool, QueryParameter(description="With their instances.")] = False,
) -> Page[Service]:
    """Everyone's services, by full name. Their updates have no steps or events."""

    def read(after: str, most: int) -> Operation[tuple[Sequence[ServiceView], str]]:
        page = yield from read_services(owner, environment, instances, after)
        return page.services, page.next

    views, after = await request.run(
        gather(
            read,
            paging.name(),
            paging.limit or limits.PAGE_ITEMS,
            place_behind=lambda view: f"{view.owner}/{view.environment}/{view.name}",
            size_of=service_bytes,
        )
    )
    return named_page(map(service_result, views), after)


@get("/services/{name:str}")
async def show_service(request: Call, name: FullName, wait: Settled = None) -> Service:
    """One service, with its instances and its latest update."""
    if wait is not None:
        waiting = wait_for_service(unquote(name), _is_settled, parse_wait(wait), "", _POLL_MS)
        with suppress(WaitTimeout):
            return await request.run(waiting)
    return await request.cluster.service(unquote(name))


def _is_settled(service: Service) -> bool:
    if service.removed or (service.update and not service.update.finished):
        return False
    # One that runs has a reason only while it is due to restart or to move.
    return len(service.instances) == service.size and all(
        each.state == "stopped" or (each.state == "running" and not each.reason)
        for each in service.instances
    )


@post("/services", status_code=200)
async def apply_service(
    request: Call, data: JSONBody[ServiceDefinition], message: Message = None, key: Key = None
) -> ServiceChange:
    """Make a service of the caller's own, or start a rolling update of it."""
    async with writing_once(request, key) as cluster:
        return await cluster.apply_service(data.given(), message=message)


# Under /services it would hide a service of that name.
@post("/service-diff", status_code=200)
async def diff_service(request: Call, data: JSONBody[ServiceDefinition]) -> ServiceDiff:
    """The instances and the keys that applying a definition would change."""
    return await request.cluster.diff_service(data.given())


@delete("/services/{name:str}", status_code=200)
async def remove_service(
    request: Call, name: FullName, message: Message = None, key: Key = None
) -> ServiceChange:
    """End all instances. The service and its updates are forgotten once they have ended."""
    async with writing_once(request, key) as cluster:
        return await cluster.remove_service(unquote(name), message=message)


# By the end of the path: the client's method, and the body.
_ACTIONS: dict[str, tuple[str, Any]] = {
    "scale": ("scale_service", Scale),
    "restart": ("restart_service", SomeInstances | None),
    "stop": ("stop_service", SomeInstances | None),
    "pause": ("pause_update", Explained | None),
    "resume": ("resume_update", Explained | None),
    "abort": ("abort_update", Explained | None),
    "rollback": ("roll_back_update", Explained | None),
    "pulse": ("pulse_update", Explained | None),
}


def _route(action: str, method: str, body: Any) -> HTTPRouteHandler:
    async def act(
        request: Call, name: FullName, data: JSONBody[body] = None, key: Key = None
    ) -> ServiceChange:
        options = Body.given(data) if data else {}
        async with writing_once(request, key) as cluster:
            change: ServiceChange = await getattr(cluster, method)(unquote(name), **options)
        return change

    act.__name__ = method
    summary = str(getattr(AsyncClient, method).__doc__)
    return post(f"/services/{{name:str}}/{action}", status_code=200, summary=summary)(act)


ROUTES = (
    *(list_services, show_service, apply_service, diff_service, remove_service),
    *(_route(action, *rest) for action, rest in _ACTIONS.items()),
)
