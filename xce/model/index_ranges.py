"""An array's indexes: their text, and their positions without a list of them."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain

from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.jobs import IndexRange
from xce.model.scanner import Scanner

ARRAY_CHARACTERS = 32 * limits.ARRAY_RANGES
# Ranges that interleave are walked to find their distinct indexes, so the work needs a bound.
INTERLEAVED_INDEXES = 2 * limits.ARRAY_ELEMENTS

_DASH = re.compile(r"[-\u2013]")
_BITS_PER_PIECE = 4096


def parse_array(text: str) -> tuple[tuple[IndexRange, ...], int]:
    """Read `1-100:2,200%10`. Return its ranges, sorted, and its cap, or zero."""
    scanner = Scanner(text, "array", ARRAY_CHARACTERS)
    has_brackets = scanner.accept("[")
    ranges = [_read_range(scanner)]
    while scanner.accept(","):
        if len(ranges) == limits.ARRAY_RANGES:
            scanner.fail(f"it has more than {limits.ARRAY_RANGES} ranges. Split the array")
        ranges.append(_read_range(scanner))
    cap = _read_cap(scanner)
    if has_brackets:
        scanner.expect("]", "']'" if cap else "',' or ']'")
        cap = cap or _read_cap(scanner)
    if not scanner.at_end:
        scanner.expected("the end" if cap or has_brackets else "',', '%' or the end")
    merged = _merged(ranges)
    Indexes(merged)  # For its limits.
    return merged, cap


def format_array(ranges: Iterable[IndexRange], cap: int = 0) -> str:
    return ",".join(map(_format_range, ranges)) + (f"%{cap}" if cap else "")


class _Bits:
    """A stretch of ranges that interleave. Bit 0 stands for `start`, and is set."""

    __slots__ = ("_bits", "start")

    def __init__(self, start: int, bits: int) -> None:
        self.start = start
        self._bits = bits

    def __len__(self) -> int:
        return self._bits.bit_count()

    def __iter__(self) -> Iterator[int]:
        digits = reversed(f"{self._bits:b}")
        return (index for index, digit in enumerate(digits, self.start) if digit == "1")

    def __getitem__(self, position: int) -> int:
        span = range(self.start, self.start + self._bits.bit_length())
        return span[bisect_right(span, position, key=self.count_up_to)]

    def count_up_to(self, index: int) -> int:
        return len(self) - (self._bits >> (index - self.start + 1)).bit_count()


class Indexes:
    """The distinct indexes of some ranges, in rising order."""

    __slots__ = ("_firsts", "_pieces", "_starts")

    def __init__(self, ranges: Sequence[IndexRange]) -> None:
        _check(ranges)
        tangles = list(_tangles(_merged(ranges)))
        listed = sum(len(_as_range(one)) for each in tangles if len(each) > 1 for one in each)
        if listed > INTERLEAVED_INDEXES:
            raise InvalidInput(
                f"The array's overlapping ranges name {listed} indexes, counting repeats, and "
                f"the limit is {INTERLEAVED_INDEXES}. Use ranges that overlap less."
            )
        self._pieces = [piece for tangle in tangles for piece in _pieces(tangle)]
        self._firsts = [piece.start for piece in self._pieces]
        self._starts = list(accumulate(map(len, self._pieces), initial=0))
        if len(self) > limits.ARRAY_ELEMENTS:
            raise InvalidInput(
                f"The array has {len(self)} elements, and the limit is {limits.ARRAY_ELEMENTS}. "
                "Split it into several arrays."
            )

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(self._pieces)

    def __contains__(self, index: int) -> bool:
        return self.position_of(index) is not None

    def __getitem__(self, position: int) -> int:
        if position < 0:
            position += len(self)
        if not 0 <= position < len(self):
            raise IndexError(position)
        piece = bisect_right(self._starts, position) - 1
        return self._pieces[piece][position - self._starts[piece]]

    def position_of(self, index: int) -> int | None:
        position = self.first_position_after(index - 1)
        return position if self.first_position_after(index) > position else None

    def first_position_after(self, index: int) -> int:
        """The position of the first greater index, or the length if there is none."""
        number = bisect_right(self._firsts, index) - 1
        if number < 0:
            return 0
        piece = self._pieces[number]
        if isinstance(piece, range):
            return self._starts[number] + min(len(piece), (index - piece.start) // piece.step + 1)
        return self._starts[number] + piece.count_up_to(index)


def _read_range(scanner: Scanner) -> IndexRange:
    start = scanner.position
    first = scanner.whole_number("an index", 0, limits.ARRAY_INDEX)
    if not scanner.take(_DASH):
        return IndexRange(first, first)
    last = scanner.whole_number("an index", 0, limits.ARRAY_INDEX)
    if last < first:
        scanner.fail(f"this range runs backwards. Write {last}-{first}", start)
    step = scanner.whole_number("a step", 1, limits.ARRAY_INDEX) if scanner.accept(":") else 1
    return IndexRange(first, last, step)


def _read_cap(scanner: Scanner) -> int:
    if not scanner.accept("%"):
        return 0
    return scanner.whole_number("a cap on running elements", 1, limits.ARRAY_ELEMENTS)


def _format_range(one: IndexRange) -> str:
    if one.first == one.last:
        return str(one.first)
    return f"{one.first}-{one.last}" + (f":{one.step}" if one.step != 1 else "")


def _check(ranges: Sequence[IndexRange]) -> None:
    if len(ranges) > limits.ARRAY_RANGES:
        raise InvalidInput(
            f"The array has {len(ranges)} ranges, and the limit is {limits.ARRAY_RANGES}. "
            "Split it into several arrays."
        )
    for one in ranges:
        if not 0 <= one.first <= one.last <= limits.ARRAY_INDEX or one.step < 1:
            raise InvalidInput(
                f"{one.first}-{one.last}:{one.step} is not a range of an array. Give rising "
                f"indexes from 0 to {limits.ARRAY_INDEX}, and a step of 1 or more."
            )


def _as_range(one: IndexRange) -> range:
    return range(one.first, one.last + 1, one.step)


def _merged(ranges: Iterable[IndexRange]) -> tuple[IndexRange, ...]:
    """Make each `last` an index, and join ranges that keep in step and touch."""
    trimmed = []
    for one in ranges:
        last = _as_range(one)[-1]
        step = one.step if last > one.first else 1
        trimmed.append((step, one.first % step, one.first, last))
    merged: list[IndexRange] = []
    previous = None
    for step, phase, first, last in sorted(trimmed):
        if previous == (step, phase) and first <= merged[-1].last + step:
            merged[-1] = IndexRange(merged[-1].first, max(last, merged[-1].last), step)
        else:
            merged.append(IndexRange(first, last, step))
        previous = step, phase
    return tuple(sorted(merged))


def _tangles(ranges: Iterable[IndexRange]) -> Iterator[tuple[IndexRange, ...]]:
    """Group sorted ranges so that each group ends before the next begins."""
    tangle: list[IndexRange] = []
    end = -1
    for one in ranges:
        if tangle and one.first > end:
            yield tuple(tangle)
            tangle = []
        tangle.append(one)
        end = max(end, one.last)
    if tangle:
        yield tuple(tangle)


def _pieces(tangle: Sequence[IndexRange]) -> Iterator[range | _Bits]:
    if len(tangle) == 1:
        yield _as_range(tangle[0])
        return
    # Slices and `int` do the work for each index in C: a set of a million takes 0.3 s to sort.
    origin = tangle[0].first
    marks = bytearray(b"0") * (max(one.last for one in tangle) - origin + 1)
    for one in tangle:
        marks[one.first - origin : one.last - origin + 1 : one.step] = b"1" * len(_as_range(one))
    start = 0
    while start >= 0:
        end = marks.rfind(b"1", start, start + _BITS_PER_PIECE) + 1
        yield _Bits(origin + start, int(marks[start:end][::-1], 2))
        start = marks.find(b"1", end)
