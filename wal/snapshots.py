"""A directory of snapshot files, each named for the last log index that it covers."""

import re
from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path

from wal import preamble
from wal.blocks import read_blocks, write_blocks
from wal.directories import (
    PARTIAL_SUFFIX,
    discarding_on_error,
    make_directory,
    publish,
    remove_partial_files,
)
from wal.errors import Damaged
from wal.filesystem import OS_FILES, FileSystem

_NAME = re.compile(r"(\d{20})\.snapshot")


class Snapshots:
    """`magic` and `version` are the caller's, since the caller decides what the blocks mean."""

    def __init__(
        self, directory: Path, magic: bytes, version: int, files: FileSystem = OS_FILES
    ) -> None:
        self._directory, self._magic, self._version, self._files = directory, magic, version, files
        self._incoming = directory / f"incoming{PARTIAL_SUFFIX}"

    def prepare(self) -> None:
        """Make the directory ready for writing, after whatever ended the last process."""
        make_directory(self._directory, self._files)
        remove_partial_files(self._directory, self._files)
        self._files.sync_directory(self._directory)

    def path(self, index: int) -> Path:
        return self._directory / f"{index:020d}.snapshot"

    def indexes(self) -> list[int]:
        """Oldest first."""
        if not self._files.exists(self._directory):
            return []
        matches = map(_NAME.fullmatch, self._files.names(self._directory))
        return [int(match[1]) for match in matches if match]

    def write(self, index: int, blocks: Iterable[bytes]) -> int:
        """Store a snapshot durably, and return its size. A failure leaves the others alone."""
        return write_blocks(self.path(index), self._magic, self._version, blocks, self._files)

    def read(self, index: int) -> Generator[bytes, None, None]:
        return read_blocks(self.path(index), self._magic, self._version, self._files)

    def size(self, index: int) -> int:
        with closing(self._files.open(self.path(index))) as file:
            return file.size()

    def remove(self, index: int) -> None:
        self._files.remove(self.path(index))

    def read_chunk(self, index: int, offset: int, size: int) -> bytes:
        """Return raw bytes of the file, for another process to pass to `receive_chunk`."""
        with closing(self._files.open(self.path(index))) as file:
            return file.read(offset, size)

    def receive_chunk(self, offset: int, data: bytes) -> None:
        """Add to the incoming file. Offset zero starts a new one."""
        files, path = self._files, self._incoming
        if offset and not files.exists(path):
            raise Damaged(path, offset, "the earlier chunks are missing")
        with discarding_on_error(path, files):
            file = files.open(path, writable=True) if offset else files.create(path)
            with closing(file):
                file.write(offset, data)

    def finish_receiving(self, index: int) -> None:
        """Check the whole incoming file, and only then make it the snapshot of `index`."""
        files, path = self._files, self._incoming
        if not files.exists(path):
            raise Damaged(path, preamble.SIZE, "the earlier chunks are missing")
        with discarding_on_error(path, files):
            for _ in read_blocks(path, self._magic, self._version, files):
                pass
            with closing(files.open(path, writable=True)) as file:
                file.sync()
        publish(path, self.path(index), files)
