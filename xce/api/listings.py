"""Whole lists, for what is summed over the cluster."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from xce.client.operations.steps import Operation, ask
from xce.model.messages import ListWorkers, WorkerPage
from xce.model.service_messages import ListServices, ServicePage, ServiceView
from xce.model.views import WorkerView


class _Page(Protocol):
    @property
    def next(self) -> object: ...


Page = TypeVar("Page", bound=_Page)
Item = TypeVar("Item")


def read_all(
    request: Struct, page_type: type[Page], items_of: Callable[[Page], Iterable[Item]]
) -> Operation[tuple[Item, ...]]:
    """`request` has an `after`, which takes a page's `next`."""
    page = yield from ask(request, page_type)
    items = list(items_of(page))
    while page.next:
        page = yield from ask(replace(request, after=page.next), page_type)
        items += items_of(page)
    return tuple(items)


def read_workers() -> Operation[tuple[WorkerView, ...]]:
    return read_all(ListWorkers(), WorkerPage, lambda page: page.workers)


def read_services() -> Operation[tuple[ServiceView, ...]]:
    return read_all(ListServices(), ServicePage, lambda page: page.services)
