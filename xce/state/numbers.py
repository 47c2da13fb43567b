"""A sorted set of unsigned 64-bit numbers, at eight bytes each.

A `SortedList` takes five times that, and the garbage collector visits each of its items.
"""

from array import array
from bisect import bisect_left
from collections.abc import Iterator

_CHUNK = 1024
_AT_ONCE = 64


class Numbers:
    __slots__ = ("_chunks", "_count", "_highest")

    def __init__(self) -> None:
        self._chunks: list[array[int]] = []
        self._highest: list[int] = []  # Of each chunk.
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[int]:
        return self.onwards(0)

    @property
    def first(self) -> int:
        return self._chunks[0][0]

    def onwards(self, lowest: int) -> Iterator[int]:
        """It reads a little ahead, so it may miss a change, but no change disturbs it."""
        while (place := bisect_left(self._highest, lowest)) < len(self._chunks):
            chunk = self._chunks[place]
            start = bisect_left(chunk, lowest)
            some = chunk[start : start + _AT_ONCE]
            yield from some
            lowest = some[-1] + 1

    def backwards(self, below: int) -> Iterator[int]:
        """As `onwards`, from the highest number under `below`."""
        while self._chunks and self.first < below:
            place = min(bisect_left(self._highest, below), len(self._chunks) - 1)
            chunk = self._chunks[place - (self._chunks[place][0] >= below)]
            end = bisect_left(chunk, below)
            some = chunk[max(0, end - _AT_ONCE) : end]
            yield from reversed(some)
            below = some[0]

    def add(self, number: int) -> None:
        """It must not be here yet."""
        chunks, highest = self._chunks, self._highest
        self._count += 1
        if highest and number < highest[-1]:
            place = bisect_left(highest, number)
            chunk = chunks[place]
            chunk.insert(bisect_left(chunk, number), number)
            if len(chunk) > 2 * _CHUNK:
                chunks[place : place + 1] = chunk[:_CHUNK], chunk[_CHUNK:]
                highest.insert(place, chunk[_CHUNK - 1])
        elif highest and len(chunks[-1]) < _CHUNK:
            chunks[-1].append(number)
            highest[-1] = number
        else:
            chunks.append(array("Q", (number,)))
            highest.append(number)

    def remove(self, number: int) -> None:
        place = bisect_left(self._highest, number)
        chunk = self._chunks[place]
        position = bisect_left(chunk, number)
        if chunk[position] != number:
            raise KeyError(number)
        del chunk[position]
        self._count -= 1
        if not chunk:
            del self._chunks[place], self._highest[place]
        elif position == len(chunk):
            self._highest[place] = chunk[-1]
