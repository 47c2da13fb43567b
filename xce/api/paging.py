"""Lists, a page at a time."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Generic, NamedTuple, TypeVar

from litestar.di import NamedDependency
from litestar.params import QueryParameter, SkipValidation
from msgspec import Struct

from xce.api import limits
from xce.client.operations.steps import Operation
from xce.model.errors import InvalidInput
from xce.model.text import quoted

Item = TypeVar("Item")
Place = TypeVar("Place")


class Page(Struct, Generic[Item]):
    items: tuple[Item, ...]
    next: str | None  # The next page's `cursor`. A page may be short or empty, and not the last.


class Paging(NamedTuple):
    cursor: str
    limit: int  # Zero if none was given.

    def bad_cursor(self) -> InvalidInput:
        return InvalidInput(f"{quoted(self.cursor)} is not a cursor. Give a page's `next`.")

    def number(self) -> int:
        if not re.fullmatch(r"[0-9]{0,18}", self.cursor):
            raise self.bad_cursor()
        return int(self.cursor or 0)

    def data(self) -> bytes:
        if not re.fullmatch(r"([0-9a-f]{2}){0,255}", self.cursor):
            raise self.bad_cursor()
        return bytes.fromhex(self.cursor)

    def name(self) -> str:
        """Of a `named_page`."""
        try:
            return bytes.fromhex(self.cursor).decode()
        except ValueError:
            raise self.bad_cursor() from None

    def of(self, items: Sequence[Item]) -> Page[Item]:
        """For a list that the cluster gives only as a whole."""
        start = self.number()
        end = start + (self.limit or limits.PAGE_ITEMS)
        return Page(tuple(items[start:end]), str(end) if end < len(items) else None)


def named_page(items: Iterable[Item], after: str) -> Page[Item]:
    """Its cursor is a name in hexadecimal, since an owner's may hold what a query can't."""
    return Page(tuple(items), after.encode().hex() or None)


def numbered_page(items: Iterable[Item], after: int) -> Page[Item]:
    return Page(tuple(items), str(after) if after else None)


Paged = NamedDependency[SkipValidation[Paging]]


async def read_paging(
    cursor: Annotated[str | None, QueryParameter(description="The previous page's `next`.")] = None,
    limit: Annotated[
        int | None, QueryParameter(ge=1, description=f"{limits.PAGE_ITEMS} at most are given.")
    ] = None,
) -> Paging:
    return Paging(cursor or "", min(limit or 0, limits.PAGE_ITEMS))


def gather(
    read: Callable[[Place, int], Operation[tuple[Sequence[Item], Place]]],
    start: Place,
    limit: int,
    *,
    place_behind: Callable[[Item], Place] | None = None,
    size_of: Callable[[Item], int] = lambda item: 0,
) -> Operation[tuple[list[Item], Place]]:
    """Join the controller's pages into one of ours. A false place means that there is no more.

    `read` is told how many items are still wanted. If it may give more, `place_behind` is needed.
    """
    found: list[Item] = []
    place, size, deadline = start, 0, time.monotonic() + limits.SEARCH_SECONDS
    while True:
        items, place = yield from read(place, limit - len(found))
        found += items
        size += sum(map(size_of, items))
        if place_behind and len(found) > limit:
            return found[:limit], place_behind(found[limit - 1])
        is_full = len(found) >= limit or size >= limits.PAGE_BYTES
        if not place or is_full or time.monotonic() >= deadline:
            return found, place
