"""The history of a service's rolling updates."""

from contextlib import suppress
from typing import Annotated
from urllib.parse import unquote

from litestar import get
from litestar.params import FromPath, QueryParameter
from msgspec.structs import replace

from xce.api.exchange import Call, Wait, parse_wait
from xce.api.names import FullName
from xce.api.paging import Page, Paged
from xce.client.errors import WaitTimeout
from xce.client.update_results import Update

OneInstance = Annotated[
    int | None, QueryParameter(ge=0, description="Only this instance's steps and events.")
]


@get("/services/{name:str}/updates")
async def list_updates(
    request: Call, name: FullName, paging: Paged, instance: OneInstance = None
) -> Page[Update]:
    """The latest updates, oldest first. They have steps and events only with `instance`."""
    found = await request.cluster.service_updates(unquote(name))
    if instance is not None:
        whole = [await request.cluster.service_update(each.service, each.number) for each in found]
        parts = (_part(each, instance) for each in whole)
        found = [part for part in parts if part.steps or part.events]
    return paging.of(found)


@get("/services/{name:str}/updates/{number:int}")
async def show_update(
    request: Call,
    name: FullName,
    number: FromPath[int],
    instance: OneInstance = None,
    wait: Wait = None,
) -> Update:
    """One update, with its steps and events."""
    update = await request.cluster.service_update(unquote(name), number)
    seconds = None if wait is None else parse_wait(wait)
    if seconds is not None and not update.finished:
        with suppress(WaitTimeout):
            await request.cluster.wait_update(update.service, number, timeout=seconds)
        update = await request.cluster.service_update(update.service, number)
    return update if instance is None else _part(update, instance)


def _part(update: Update, instance: int) -> Update:
    return replace(
        update,
        steps=tuple(step for step in update.steps if step.instance == instance),
        events=tuple(event for event in update.events if event.instance == instance),
    )


ROUTES = (list_updates, show_update)
