"""The bytes of a log segment: a header, then batches of operations on a checksum chain.

A batch is one write followed by one sync, and none is begun before the last is synced. So any
sign of a later batch proves that an earlier one was synced, which is how damage is told from a
write that power loss tore.
"""

import re
import struct
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
from crc32c import crc32c

from wal import preamble
from wal.errors import Damaged

MAGIC = b"WAL-LOG\n"
VERSION = 1
MAX_BATCH_BYTES = 2**31

_HEADER = struct.Struct("<QII")  # The segment's number, its salt, and the chain so far.
HEADER_SIZE = preamble.SIZE + _HEADER.size + 4

_MARKER = b"\xb7WAL"
_BATCH = struct.Struct("<4sIII")  # The marker, the length, and the chain before and after.
BATCH_HEADER_SIZE = _BATCH.size + 4

_NAME = re.compile(r"(\d{20})\.wal")


class Operation(IntEnum):
    """The first item of an operation, which is a MessagePack array."""

    BEGIN = 0  # The last index so far, and the state. Alone in a segment's first batch.
    APPEND = 1  # The first record's index, and an array of records.
    TRUNCATE = 2  # The last index to keep.
    RESET = 3  # Drop all records, and go on after this index.
    STATE = 4
    CONTINUE = 5  # The next segment exists. Without this, its loss would go unnoticed.


Operations = list[list[Any]]


class Header(NamedTuple):
    number: int
    salt: int
    chain: int


class Batch(NamedTuple):
    offset: int
    end: int
    chain_before: int
    chain_after: int
    operations: Operations


class Unreadable(NamedTuple):
    """Bytes where a batch should be."""

    offset: int
    problem: str
    was_synced: bool


def file_name(number: int) -> str:
    return f"{number:020d}.wal"


def numbers_in(names: list[str]) -> list[int]:
    return [int(match[1]) for match in map(_NAME.fullmatch, names) if match]


def encode_header(header: Header) -> bytes:
    return preamble.encode(MAGIC, VERSION) + preamble.with_checksum(_HEADER.pack(*header))


def decode_header(path: Path, data: bytes) -> Header:
    preamble.check(path, data, MAGIC, VERSION)
    if len(data) < HEADER_SIZE or not preamble.checksum_holds(data[preamble.SIZE : HEADER_SIZE]):
        raise Damaged(path, preamble.SIZE, "the segment's header is damaged")
    return Header(*_HEADER.unpack_from(data, preamble.SIZE))


def _seed(salt: int, offset: int) -> int:
    # A record's own bytes can't pass for a batch header without knowing the salt and the place.
    return crc32c(offset.to_bytes(8, "little"), salt)


def encode_batch(operations: Operations, salt: int, offset: int, chain: int) -> tuple[bytes, int]:
    """Return the bytes to write at `offset`, and the chain's value after them."""
    body = msgpack.packb(operations)
    if len(body) > MAX_BATCH_BYTES:
        raise ValueError(f"a batch holds at most {MAX_BATCH_BYTES} bytes: sync more often")
    chain_after = crc32c(body, chain)
    fields = _BATCH.pack(_MARKER, len(body), chain, chain_after)
    return preamble.with_checksum(fields, _seed(salt, offset)) + body, chain_after


def _is_batch_header(data: bytes, salt: int, offset: int) -> bool:
    header = data[offset : offset + BATCH_HEADER_SIZE]
    return len(header) == BATCH_HEADER_SIZE and preamble.checksum_holds(header, _seed(salt, offset))


def _find_batch_header(data: bytes, salt: int, start: int) -> int:
    offset = data.find(_MARKER, start)
    while offset >= 0 and not _is_batch_header(data, salt, offset):
        offset = data.find(_MARKER, offset + 1)
    return offset if offset >= 0 else len(data)


def _is_operation(operation: object) -> bool:
    match operation:
        case [Operation.APPEND, int(index), list(records)]:
            return index > 0 and all(type(record) is bytes for record in records)
        case [Operation.TRUNCATE | Operation.RESET, int(index)]:
            return index >= 0
        case [Operation.STATE, bytes()]:
            return True
    return False


def _decode(body: memoryview, *, is_first: bool) -> Operations | None:
    try:
        operations: Operations = msgpack.unpackb(body)
    except (ValueError, msgpack.UnpackException):
        return None
    match operations:
        case [[Operation.BEGIN, int(index), bytes()]]:
            is_sound = is_first and index >= 0
        case [[Operation.CONTINUE]]:
            is_sound = not is_first
        case _:
            is_sound = not is_first and type(operations) is list
            is_sound = is_sound and all(map(_is_operation, operations))
    return operations if is_sound else None


def scan(data: bytes, salt: int) -> Iterator[Batch | Unreadable]:
    """Walk a segment's batches, and go on past those that can't be read."""
    offset = HEADER_SIZE
    while offset < len(data):
        if not _is_batch_header(data, salt, offset):
            end = _find_batch_header(data, salt, offset + 1)
            yield Unreadable(offset, "a batch's header is damaged", was_synced=end < len(data))
        else:
            _, length, before, stored = _BATCH.unpack_from(data, offset)
            end = offset + BATCH_HEADER_SIZE + length
            body = memoryview(data)[offset + BATCH_HEADER_SIZE : end]
            computed = crc32c(body, before)
            if end > len(data) or computed != stored:
                problem = f"a batch's checksum fails (stored {stored:08x}, computed {computed:08x})"
                yield Unreadable(offset, problem, was_synced=end < len(data))
            elif (operations := _decode(body, is_first=offset == HEADER_SIZE)) is None:
                # It was written whole, so it is no torn write.
                yield Unreadable(offset, "a batch passes its checksum, but is nonsense", True)
            else:
                yield Batch(offset, end, before, stored, operations)
        offset = end
