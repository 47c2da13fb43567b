"""A line in which accounts take turns, so that one which asks a lot delays the others little."""

from collections import OrderedDict, deque
from collections.abc import Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Turns(Generic[Item]):
    def __init__(self) -> None:
        self._lines: OrderedDict[str, deque[Item]] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._lines)

    def __iter__(self) -> Iterator[Item]:
        return (item for line in self._lines.values() for item in line)

    def add(self, account: str, item: Item) -> None:
        self._lines.setdefault(account, deque()).append(item)

    def take(self) -> Item:
        account, line = self._lines.popitem(last=False)
        item = line.popleft()
        if line:
            self._lines[account] = line
        return item
