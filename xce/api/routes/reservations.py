"""Reservations, and the cache of what they released."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Literal

from litestar import delete, get, post
from litestar.params import FromPath, FromQuery, JSONBody, QueryParameter
from msgspec import Meta

from xce.api import limits
from xce.api.amounts import BasicAmounts
from xce.api.exchange import Answer, Body, Call, Count, parse_wait
from xce.api.filters import Pairs
from xce.api.keys import Key, with_key
from xce.api.paging import Page, Paged, gather, numbered_page
from xce.client.errors import WaitTimeout
from xce.client.operations.steps import Operation, ask
from xce.client.reservation_results import Reservation, reservation_result
from xce.model.errors import XceError
from xce.model.limits import RESOURCES_PER_ASK
from xce.model.reservations import ListReservations, ReservationPage, ReservationView

RESOURCE_BYTES = 400  # About what one takes in an answer.

WaitForGrant = Annotated[
    str | None,
    QueryParameter(description="Answer once none is pending, or after so long: 60s at most."),
]


class WantedResource(BasicAmounts):
    name: str | None = None
    count: int | None = None
    on: str | None = None
    prefer: str | None = None


class Expansion(Body):
    resources: Annotated[list[WantedResource], Meta(max_length=RESOURCES_PER_ASK)] | WantedResource
    session: str | None = None
    gang: bool | None = None
    key: str | None = None
    patience: str | float | None = None


class NewReservation(Expansion):
    user: str | None = None
    queue: str | None = None
    project: str | None = None
    tier: Literal["preemptible", "preferred"] | None = None
    priority: int | None = None
    tolerate: Pairs | None = None
    begin: str | None = None
    ttl: str | float | None = None


class Lifetime(Body):
    ttl: str | float | None = None


class Releasing(Body):
    session: str | None = None
    cache: bool | None = None


class ResourcesToRelease(Releasing):
    resources: str | list[str] | None = None


class ReservationsToRelease(Releasing):
    queue: str | None = None


@post("/reservations")
async def reserve(
    request: Call, data: JSONBody[NewReservation], key: Key = None
) -> Answer[Reservation]:
    """Ask for resources. It answers at once, whether or not they have been granted."""
    reservation_id = await request.cluster.reserve(**with_key(data.given(), key))
    try:
        found = await request.cluster.reservation(reservation_id)
    except XceError as error:
        error.submitted = (reservation_id,)
        raise
    return Answer(found, headers={"Location": f"/v1/reservations/{reservation_id}"})


@get("/reservations")
async def list_reservations(
    request: Call,
    paging: Paged,
    all: Annotated[bool, QueryParameter(description="Those that have ended too.")] = False,
) -> Page[Reservation]:
    """Those that wait or hold something, in order of id."""

    def read(after: int, most: int) -> Operation[tuple[Sequence[ReservationView], int]]:
        page = yield from ask(ListReservations(with_ended=all, after=after), ReservationPage)
        return page.reservations, page.next

    views, after = await request.run(
        gather(
            read,
            paging.number(),
            paging.limit or limits.PAGE_ITEMS,
            place_behind=lambda view: view.reservation.id,
            size_of=lambda view: RESOURCE_BYTES * len(view.resources),
        )
    )
    return numbered_page(map(reservation_result, views), after)


@get("/reservations/{reservation_id:str}")
async def show_reservation(
    request: Call, reservation_id: FromPath[str], wait: WaitForGrant = None
) -> Reservation:
    """One, with why its resources wait."""
    if wait is not None:
        with suppress(WaitTimeout):
            return await request.cluster.wait_reservation(reservation_id, parse_wait(wait))
    return await request.cluster.reservation(reservation_id)


@post("/reservations/{reservation_id:str}/expand", status_code=200)
async def expand_reservation(
    request: Call, reservation_id: FromPath[str], data: JSONBody[Expansion], key: Key = None
) -> Reservation:
    """Ask for more resources, on the reservation's own terms."""
    await request.cluster.expand_reservation(reservation_id, **with_key(data.given(), key))
    return await request.cluster.reservation(reservation_id)


@post("/reservations/{reservation_id:str}/renew", status_code=200)
async def renew_reservation(
    request: Call, reservation_id: FromPath[str], data: JSONBody[Lifetime | None] = None
) -> Reservation:
    """Make it last for `ttl` from now: by default, as long as it was made for."""
    await request.cluster.renew_reservation(reservation_id, (data or Lifetime()).ttl)
    return await request.cluster.reservation(reservation_id)


@post("/reservations/{reservation_id:str}/release", status_code=200)
async def release_reservation(
    request: Call, reservation_id: FromPath[str], data: JSONBody[ResourcesToRelease | None] = None
) -> Count:
    """Give back the named resources, or all. A holder gives its `session`."""
    options = (data or ResourcesToRelease()).given()
    return Count(await request.cluster.release_reservation(reservation_id, **options))


@post("/bulk/unreserve", status_code=200)
async def release_reservations(request: Call, data: JSONBody[ReservationsToRelease]) -> Count:
    """Release all the reservations of a queue, or of a session."""
    return Count(await request.cluster.release_reservations(**data.given()))


@delete("/cache", status_code=200)
async def empty_cache(request: Call, queue: FromQuery[str | None] = None) -> Count:
    """Free the released resources that a queue, or every queue, keeps."""
    return Count(await request.cluster.empty_cache(queue))


ROUTES = (
    reserve,
    list_reservations,
    show_reservation,
    expand_reservation,
    renew_reservation,
    release_reservation,
    release_reservations,
    empty_cache,
)
