"""Operations on reservations."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec.structs import replace

from xce.client.base import BaseClient, monotonic_ms
from xce.client.errors import WaitTimeout
from xce.client.operations.sessions import ask_checked
from xce.client.operations.steps import Operation, ask, read_all
from xce.client.option_values import Moment, parse_begin, parse_reservation, parse_tolerations
from xce.client.reservation_results import Reservation, reservation_result
from xce.client.session_values import (
    Fields,
    fields_of,
    optional_duration,
    optional_session,
    parse_names,
    parse_session,
    parse_text,
)
from xce.client.timeouts import Duration
from xce.client.values import Pairs, parse_choice, parse_cpus, parse_flag, parse_whole, several
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.messages import Done
from xce.model.reservations import (
    EmptyCache,
    ListReservations,
    Released,
    ReleaseReservations,
    RenewReservation,
    ReservationPage,
    Reserve,
    Reserved,
    Wanted,
)
from xce.model.session_ids import format_reservation
from xce.model.tiers import Tier
from xce.model.units import parse_size

RESOURCE_KEYS = ("name", "count", "cpus", "mem", "gpus", "on", "prefer")


def reserve(
    client: BaseClient,
    resources: Fields | Iterable[Fields],
    *,
    session: str | None = None,
    gang: bool = True,
    key: str | None = None,
    patience: Duration | None = None,
    user: str | None = None,
    queue: str | None = None,
    project: str | None = None,
    tier: Literal["preferred", "preemptible"] = "preemptible",
    priority: int = 0,
    tolerate: Pairs | None = None,
    begin: Moment | None = None,
    ttl: Duration | None = None,
) -> Operation[str]:
    """Ask for resources, and return the reservation's id at once.

    Each resource is a mapping with any of `name`, `count`, `cpus`, `mem`, `gpus`, and `on` or
    `prefer` for a host. A gang is granted whole or not at all. With `key`, a repeat changes
    nothing. Without a session it lasts for `ttl`: by default an hour, if its queue allows that.
    """
    request = replace(
        _asking(resources, session, gang, key, patience),
        user=parse_text(user, "The user"),
        queue=parse_text(queue, "The queue"),
        project=parse_text(project, "The project"),
        tier=parse_choice(tier, Tier, "a tier"),
        priority=parse_whole(priority, "The priority", -limits.PRIORITY, limits.PRIORITY),
        tolerations=parse_tolerations(tolerate or ()),
        begin_ms=0 if begin is None else parse_begin(begin),
        ttl_ms=_parse_ttl(ttl),
    )
    return format_reservation((yield from ask_checked(request, Reserved)).id)


def expand_reservation(
    client: BaseClient,
    reservation: str,
    resources: Fields | Iterable[Fields],
    *,
    session: str | None = None,
    gang: bool = True,
    key: str | None = None,
    patience: Duration | None = None,
) -> Operation[None]:
    """Ask for more resources, on the reservation's own terms. They are a gang by themselves."""
    request = _asking(resources, session, gang, key, patience)
    yield from ask_checked(
        replace(request, reservation=parse_reservation_id(reservation)), Reserved
    )


def renew_reservation(
    client: BaseClient, reservation: str, ttl: Duration | None = None
) -> Operation[None]:
    """Make it last for `ttl` from now: by default, as long as it was made for."""
    yield from ask_checked(
        RenewReservation(parse_reservation_id(reservation), _parse_ttl(ttl)), Done
    )


def release_reservation(
    client: BaseClient,
    reservation: str,
    resources: str | Iterable[str] | None = None,
    *,
    cache: bool = True,
    session: str | None = None,
) -> Operation[int]:
    """Give back the named resources, or all, and return how many they were.

    A holder gives its `session`, or it is told that they were revoked.
    """
    names = parse_names(resources, "A resource's name")
    if resources is not None and not names:
        return 0
    request = ReleaseReservations(
        parse_reservation_id(reservation),
        names,
        caches=parse_flag(cache, "cache"),
        session=optional_session(session),
    )
    return (yield from ask_checked(request, Released)).count


def release_reservations(
    client: BaseClient, *, queue: str | None = None, session: str | None = None, cache: bool = True
) -> Operation[int]:
    """Release all of a queue's, or of a session's, and return how many resources they had."""
    holder = 0 if session is None else parse_session(session).id
    request = ReleaseReservations(
        0, (), parse_text(queue, "The queue"), holder, parse_flag(cache, "cache")
    )
    return (yield from ask_checked(request, Released)).count


def empty_cache(client: BaseClient, queue: str | None = None) -> Operation[int]:
    """Free the released resources that a queue, or every queue, keeps. Return how many."""
    return (yield from ask_checked(EmptyCache(parse_text(queue, "The queue")), Released)).count


def reservation(client: BaseClient, reservation: str) -> Operation[Reservation]:
    """One reservation, with why its resources wait."""
    return _read(parse_reservation_id(reservation), 0)


def wait_reservation(
    client: BaseClient, reservation: str, timeout: Duration | None = None
) -> Operation[Reservation]:
    """Return it once none of its resources is pending. Raises `WaitTimeout` after `timeout`."""
    number = parse_reservation_id(reservation)
    deadline_ms = None if timeout is None else monotonic_ms() + optional_duration(timeout)
    while True:
        left_ms = (
            limits.LONG_POLL_MS if deadline_ms is None else max(0, deadline_ms - monotonic_ms())
        )
        found = yield from _read(number, min(left_ms, limits.LONG_POLL_MS))
        if found.state != "pending":
            return found
        if not left_ms:
            raise WaitTimeout(f"Reservation {found.id} is still pending: {found.reason}.")


def reservations(client: BaseClient, *, all: bool = False) -> Operation[list[Reservation]]:
    """Those that wait or hold something, by id. With `all`, also those that have ended."""
    request = ListReservations(with_ended=bool(all))
    return (
        yield from read_all(
            request, ReservationPage, lambda page: map(reservation_result, page.reservations)
        )
    )


def _read(number: int, wait_ms: int) -> Operation[Reservation]:
    page = yield from ask(ListReservations(number, wait_ms), ReservationPage)
    return reservation_result(page.reservations[0])


def parse_reservation_id(reservation: str) -> int:
    if number := parse_reservation(reservation):
        return number
    raise InvalidInput("The reservation's id is empty. Give the one that `xce reserve` printed.")


def _parse_ttl(ttl: Duration | None) -> int:
    if ttl is not None and not optional_duration(ttl):
        raise InvalidInput("The time to live is zero. Give one such as 2h, or leave it out.")
    return optional_duration(ttl)


def _asking(
    resources: Fields | Iterable[Fields],
    session: str | None,
    gang: bool,
    key: str | None,
    patience: Duration | None,
) -> Reserve:
    listed = [resources] if isinstance(resources, Mapping) else several(resources)
    return Reserve(
        tuple(wanted for each in listed for wanted in _parse_resource(each)),
        optional_session(session),
        key=parse_text(key, "The key"),
        is_gang=parse_flag(gang, "gang"),
        patience_ms=0 if patience is None else max(1, optional_duration(patience)),
    )


def _parse_resource(value: object) -> list[Wanted]:
    given = fields_of(value, "A resource", RESOURCE_KEYS)
    count = parse_whole(given.get("count", 1), "The count", 1, limits.RESOURCES_PER_ASK)
    if "on" in given and "prefer" in given:
        raise InvalidInput("A resource either must have a host or prefers one. Leave one out.")
    wanted = Wanted(
        parse_cpus(given.get("cpus", 1)),
        parse_size(given.get("mem", 0)),
        parse_whole(given.get("gpus", 0), "The number of GPUs", 0, limits.GPUS),
        parse_text(given.get("on", given.get("prefer")), "The host"),
        "on" in given,
        parse_text(given.get("name"), "The resource's name"),
    )
    if count == 1 or not wanted.name:
        return [wanted] * count
    return [replace(wanted, name=f"{wanted.name}.{number}") for number in range(1, count + 1)]
