"""How much of a base scheduler's tables is built and encoded in one turn of the loop."""

from collections.abc import Iterable
from typing import TypeVar

import msgspec

PAGE_WEIGHT = 64 * 1024  # About 100 plain jobs.
_FRAME_WEIGHT = 128
_WEIGHT_PER_BYTE = 8

_pack = msgspec.msgpack.Encoder().encode

Row = TypeVar("Row")


def weight_of(rows: object) -> int:
    """More than the bytes that they take in a frame, where a value may take a word."""
    return _FRAME_WEIGHT + _WEIGHT_PER_BYTE * len(_pack(rows))


def take_page(rows: Iterable[Row]) -> tuple[Row, ...]:
    """It ends with the row that fills it, and draws no row that it does not keep."""
    taken, weight = [], 0
    for row in rows:
        taken.append(row)
        if (weight := weight + weight_of(row)) >= PAGE_WEIGHT:
            break
    return tuple(taken)
