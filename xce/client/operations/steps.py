"""An operation is a generator that yields what it needs done, and is sent the outcome.

It yields a request record to get the answer's body, or has the error thrown into it. Each client
carries these steps out in its own way, blocking or not. An operation that streams also yields
`bytes` or a `Result`, which go to the caller.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from xce.model.errors import XceError
from xce.model.record import Record

Value = TypeVar("Value")
Operation = Generator[object, Any, Value]


class _Page(Protocol):
    @property
    def next(self) -> object: ...


Page = TypeVar("Page", bound=_Page)


class Pause(Record):
    milliseconds: int


class SurveyControllers(Record):
    """Gives a list of `Sighting`."""

    request: object = None  # To send to each, once it has given its status.


def growing_pauses() -> Iterator[Pause]:
    """For asking again about what no long poll tells: soon at first, and then every second."""
    milliseconds = 20
    while True:
        yield Pause(milliseconds)
        milliseconds = min(2 * milliseconds, 1000)


def ask(body: object, answer_type: type[Value]) -> Operation[Value]:
    answer = yield body
    if not isinstance(answer, answer_type):
        raise XceError(
            f"The controller answered {type(body).__name__} with {type(answer).__name__}. "
            "Check with `xce ctrlstatus` that it runs the same release as this client."
        )
    return answer


def read_all(
    request: Struct, page_type: type[Page], items_of: Callable[[Page], Iterable[Value]]
) -> Operation[list[Value]]:
    """`request` has an `after`, which takes a page's `next`."""
    items: list[Value] = []
    while True:
        page = yield from ask(request, page_type)
        items += items_of(page)
        if not page.next:
            return items
        request = replace(request, after=page.next)
