"""Files that are written once, whole: a preamble, then blocks on a checksum chain, then an end."""

import struct
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from crc32c import crc32c

from wal import preamble
from wal.directories import write_atomically
from wal.errors import Damaged
from wal.filesystem import OS_FILES, FileSystem

_HEADER = struct.Struct("<II")  # The block's length, and the chain's value after it.
_END = 0xFFFFFFFF


def _link(length: int, block: bytes, chain: int) -> int:
    return crc32c(block, crc32c(length.to_bytes(4, "little"), chain))


def write_blocks(
    path: Path, magic: bytes, version: int, blocks: Iterable[bytes], files: FileSystem = OS_FILES
) -> int:
    """Replace `path` atomically and durably, and return its size. `magic` is 8 bytes."""

    def pieces() -> Iterator[bytes]:
        yield preamble.encode(magic, version)
        chain = 0
        for block in blocks:
            chain = _link(len(block), block, chain)
            yield _HEADER.pack(len(block), chain) + block
        yield _HEADER.pack(_END, _link(_END, b"", chain))

    return write_atomically(path, pieces(), files)


def read_blocks(
    path: Path, magic: bytes, known_version: int, files: FileSystem = OS_FILES
) -> Generator[bytes, None, None]:
    """Yield each block once it is checked. The file is whole only if the iteration ends."""
    with closing(files.open(path)) as file:
        size = file.size()
        preamble.check(path, file.read(0, preamble.SIZE), magic, known_version)
        offset, chain = preamble.SIZE, 0
        while True:
            start = offset + _HEADER.size
            if start > size:
                raise Damaged(path, offset, "the file ends early")
            length, stored = _HEADER.unpack(file.read(offset, _HEADER.size))
            if length != _END and start + length > size:
                raise Damaged(path, offset, "a block runs past the end of the file")
            block = b"" if length == _END else file.read(start, length)
            chain = _link(length, block, chain)
            if chain != stored:
                problem = f"the checksum chain breaks (stored {stored:08x}, computed {chain:08x})"
                raise Damaged(path, offset, problem)
            if length == _END:
                break
            yield block
            offset = start + length
        if start != size:
            raise Damaged(path, start, "bytes follow the end of the file")
