"""Owners' quotas, beside what they hold in each tier."""

from collections.abc import Sequence
from typing import Annotated
from urllib.parse import unquote

from litestar import delete, get, put
from litestar.params import JSONBody, PathParameter

from xce.api import limits
from xce.api.amounts import BasicAmounts
from xce.api.exchange import Call
from xce.api.paging import Page, Paged, gather, named_page
from xce.client.operations.steps import Operation, ask
from xce.client.quota_results import Owner, owner_result
from xce.model.errors import InvalidInput
from xce.model.site_messages import ListOwners, OwnerPage
from xce.model.tiers import OwnerView

OwnerName = Annotated[str, PathParameter(description="A user's.")]


class NewQuota(BasicAmounts):
    """What is left out has no limit."""


@get("/quotas")
async def list_quotas(request: Call, paging: Paged) -> Page[Owner]:
    """The owners with a quota, a placed job, a service or a cron entry, by name."""

    def read(after: str, most: int) -> Operation[tuple[Sequence[OwnerView], str]]:
        page = yield from ask(ListOwners(after=after), OwnerPage)
        return page.owners, page.next

    limit = paging.limit or limits.PAGE_ITEMS
    reading = gather(read, paging.name(), limit, place_behind=lambda view: view.owner)
    views, after = await request.run(reading)
    return named_page(map(owner_result, views), after)


@get("/quotas/{name:str}")
async def show_quota(request: Call, name: OwnerName) -> Owner:
    """One owner, even one who has nothing."""
    return await _owner(request, name)


@put("/quotas/{name:str}")
async def set_quota(request: Call, name: OwnerName, data: JSONBody[NewQuota]) -> Owner:
    """Replace an owner's whole quota, which counts preferred jobs on shared hosts."""
    await request.cluster.set_quota(unquote(name), **data.given())
    return await _owner(request, name)


@delete("/quotas/{name:str}", status_code=200)
async def remove_quota(request: Call, name: OwnerName) -> Owner:
    """Take an owner's quota away."""
    await request.cluster.remove_quota(unquote(name))
    return await _owner(request, name)


async def _owner(request: Call, name: str) -> Owner:
    if not unquote(name).strip():  # That would list them all.
        raise InvalidInput("The owner's name is empty. Give a user's name.")
    return (await request.cluster.quotas(unquote(name)))[0]


ROUTES = (list_quotas, show_quota, set_quota, remove_quota)
