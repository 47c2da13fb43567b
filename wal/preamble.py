"""The first 16 bytes of every file: a magic, a format version and their checksum.

This layout never changes, so any release can tell a newer file from a damaged one.
"""

import struct
from pathlib import Path

from crc32c import crc32c

from wal.errors import Damaged, NewerFormat

_FIELDS = struct.Struct("<8sI")
SIZE = _FIELDS.size + 4


def with_checksum(data: bytes, seed: int = 0) -> bytes:
    return data + crc32c(data, seed).to_bytes(4, "little")


def checksum_holds(data: bytes, seed: int = 0) -> bool:
    return data == with_checksum(data[:-4], seed)


def encode(magic: bytes, version: int) -> bytes:
    return with_checksum(_FIELDS.pack(magic, version))


def check(path: Path, data: bytes, magic: bytes, known_version: int) -> None:
    if len(data) < SIZE or not checksum_holds(data[:SIZE]):
        raise Damaged(path, 0, "the file's first bytes are damaged")
    found_magic, version = _FIELDS.unpack_from(data)
    if found_magic != magic:
        raise Damaged(path, 0, f"the file starts with {found_magic!r} instead of {magic!r}")
    if version > known_version:
        raise NewerFormat(path, version, known_version)
