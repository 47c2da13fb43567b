"""Frameworks' roles, and what operators keep for them on hosts."""

from typing import Annotated
from urllib.parse import unquote

from litestar import delete, get, post, put
from litestar.params import JSONBody, PathParameter

from xce.api.amounts import BasicAmounts
from xce.api.exchange import Body, Call, Done
from xce.api.keys import Key, writing_once
from xce.api.paging import Page, Paged
from xce.client.offer_results import Role

RoleName = Annotated[str, PathParameter(description="A role's.")]


class NewRole(BasicAmounts):
    """The amounts are its guarantee."""

    weight: float | None = None
    users: str | list[str] | None = None


class AmountsOnHost(BasicAmounts, kw_only=True):
    host: str


class ChargedAmountsOnHost(AmountsOnHost, kw_only=True):
    user: str | None = None


class VolumeOnHost(Body):
    host: str
    name: str


class NewVolume(VolumeOnHost):
    size: str | float | None = None
    user: str | None = None


@get("/roles")
async def list_roles(request: Call, paging: Paged) -> Page[Role]:
    """Those that are set or in use, by name, with what they hold."""
    return paging.of(await request.cluster.roles())


@put("/roles/{name:str}")
async def set_role(request: Call, name: RoleName, data: JSONBody[NewRole | None] = None) -> Done:
    """Replace a role: its weight, what it is guaranteed, and who may use it beside its namesake."""
    await request.cluster.set_role(unquote(name), **(data or NewRole()).given())
    return Done()


@delete("/roles/{name:str}", status_code=200)
async def remove_role(request: Call, name: RoleName) -> Done:
    """Drop a role's weight, guarantee and users. What it has reserved stays."""
    await request.cluster.remove_role(unquote(name))
    return Done()


@post("/roles/{name:str}/reserve", status_code=200)
async def reserve_for_role(
    request: Call, name: RoleName, data: JSONBody[ChargedAmountsOnHost], key: Key = None
) -> Done:
    """Keep free resources of a host for a role. `user`, by default its namesake, is charged."""
    async with writing_once(request, key) as cluster:
        await cluster.reserve_for_role(unquote(name), **data.given())
    return Done()


@post("/roles/{name:str}/unreserve", status_code=200)
async def unreserve_for_role(
    request: Call, name: RoleName, data: JSONBody[AmountsOnHost], key: Key = None
) -> Done:
    """Give back what a role has reserved on a host, and no task uses."""
    async with writing_once(request, key) as cluster:
        await cluster.unreserve_for_role(unquote(name), **data.given())
    return Done()


@post("/roles/{name:str}/create-volume", status_code=200)
async def create_volume(
    request: Call, name: RoleName, data: JSONBody[NewVolume], key: Key = None
) -> Done:
    """Make a persistent volume for a role. It belongs to `user`, by default the role's namesake."""
    async with writing_once(request, key) as cluster:
        await cluster.create_volume(unquote(name), **data.given())
    return Done()


@post("/roles/{name:str}/destroy-volume", status_code=200)
async def destroy_volume(
    request: Call, name: RoleName, data: JSONBody[VolumeOnHost], key: Key = None
) -> Done:
    """Have a persistent volume deleted, with all its files."""
    async with writing_once(request, key) as cluster:
        await cluster.destroy_volume(unquote(name), data.host, data.name)
    return Done()


ROUTES = (
    list_roles,
    set_role,
    remove_role,
    reserve_for_role,
    unreserve_for_role,
    create_volume,
    destroy_volume,
)
