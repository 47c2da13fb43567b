"""The log's writer."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from wal import segment
from wal.directories import make_directory, remove_partial_files, write_atomically
from wal.errors import DiskFailed, DiskFull
from wal.filesystem import OS_FILES, FileSystem, is_out_of_space
from wal.recovery import Layout, Recovered, read_layout
from wal.segment import Operation, Operations

SEGMENT_BYTES = 16 * 1024 * 1024


class Log:
    """Records numbered from 1, and one small `state` value beside them.

    Changes wait in memory until `sync`, which commits them as a group: after a crash, all of
    them are there or none. Files only grow. Even a truncation is an appended operation, so no
    synced byte is ever overwritten.
    """

    @classmethod
    def open(
        cls,
        directory: Path,
        files: FileSystem = OS_FILES,
        *,
        create: bool = False,
        check: Callable[[Recovered], None] | None = None,
    ) -> tuple["Log", Recovered]:
        """Recover the log, trimming a torn tail. The caller must hold the directory's lock.

        Raises `Damaged` or `NewerFormat`, having changed nothing. Without `create`, a log with
        no segments is damaged. `check` sees the records first, and may raise to the same effect.
        """
        numbers = segment.numbers_in(files.names(directory)) if files.exists(directory) else []
        if create and not numbers:
            make_directory(directory, files)
            _write_segment(directory, 1, 0, [Operation.BEGIN, 0, b""], files)
        for number in numbers[-2:]:
            _distrust_cache(directory / segment.file_name(number), files)
        recovered, layout = read_layout(directory, files)
        if recovered.damage:
            raise recovered.damage[0]
        if check:
            check(recovered)
        remove_partial_files(directory, files)
        if layout.unannounced:
            files.remove(layout.unannounced)
        files.sync_directory(directory)
        return cls(directory, files, recovered, layout), recovered

    def __init__(
        self, directory: Path, files: FileSystem, recovered: Recovered, layout: Layout
    ) -> None:
        self.segment_bytes = SEGMENT_BYTES  # A segment is closed once it has passed this size.
        self.last_index = recovered.last_index  # With the changes that wait for a sync.
        self._directory, self._files, self._layout = directory, files, layout
        self._state = recovered.state
        # What a new segment begins with: the log as of the last sync.
        self._beginning: list[Any] = [Operation.BEGIN, self.last_index, self._state]
        self._waiting: Operations = []
        self._failure: DiskFailed | None = None
        self._file = files.open(self._path(), writable=True)
        if recovered.torn_tail:
            self._file.truncate(layout.end)
            self._file.sync()

    def append(self, records: Sequence[bytes]) -> None:
        self._waiting.append([Operation.APPEND, self.last_index + 1, list(records)])
        self.last_index += len(records)

    def truncate_after(self, index: int) -> None:
        """Drop the records that follow `index`."""
        if not 0 <= index <= self.last_index:
            raise ValueError(f"can't truncate after {index}: the log ends at {self.last_index}")
        self._waiting.append([Operation.TRUNCATE, index])
        self.last_index = index

    def reset(self, index: int) -> None:
        """Drop every record, and give the next one `index` + 1."""
        self._waiting.append([Operation.RESET, index])
        self.last_index = index

    def set_state(self, state: bytes) -> None:
        self._waiting.append([Operation.STATE, state])
        self._state = state

    @property
    def is_sealed(self) -> bool:
        """False while damage to the last batch would look like a torn write."""
        return self._layout.is_sealed

    def sync(self) -> None:
        """Make every change so far durable. With none waiting, seal the last batch.

        After `DiskFull` the changes still wait. After `DiskFailed` the log is unusable.
        """
        if self._failure:
            raise self._failure
        if not self._waiting and self.is_sealed:
            return
        try:
            if self._layout.end >= self.segment_bytes and self._waiting:
                self._begin_next_segment()
            self._layout.chain = self._write_batch(self._waiting)
        except OSError as error:
            self._failure = DiskFailed(self._path(), error)
            raise self._failure from error
        except DiskFailed as error:
            self._failure = error
            raise
        self._layout.is_sealed = not self._waiting
        self._beginning = [Operation.BEGIN, self.last_index, self._state]
        self._waiting = []

    def trim_through(self, index: int) -> None:
        """Delete the segments that hold no record after `index`."""
        beginnings = self._layout.beginnings
        needless = max((at for at, (_, last) in enumerate(beginnings) if last <= index), default=0)
        try:
            for _ in range(needless):
                self._files.remove(self._directory / segment.file_name(beginnings[0][0]))
                del beginnings[0]
                # One by one, or a crash could keep an older file and so leave a gap.
                self._files.sync_directory(self._directory)
        except OSError as error:
            self._failure = DiskFailed(self._directory, error)
            raise self._failure from error

    def close(self) -> None:
        """Drop whatever has not been synced."""
        self._file.close()

    def _path(self) -> Path:
        return self._directory / segment.file_name(self._layout.beginnings[-1][0])

    def _write_batch(self, operations: Operations) -> int:
        layout = self._layout
        data, chain = segment.encode_batch(operations, layout.salt, layout.end, layout.chain)
        try:
            self._file.write(layout.end, data)
        except OSError as error:
            if not is_out_of_space(error):
                raise
            self._file.truncate(layout.end)
            self._file.sync()
            raise DiskFull(self._path()) from error
        self._file.sync()
        layout.end += len(data)
        return chain

    def _begin_next_segment(self) -> None:
        layout, files = self._layout, self._files
        number = layout.beginnings[-1][0] + 1
        path = self._directory / segment.file_name(number)
        salt, end, chain = _write_segment(
            self._directory, number, layout.chain, self._beginning, files
        )
        try:
            self._write_batch([[Operation.CONTINUE]])
        except DiskFull:
            files.remove(path)
            files.sync_directory(self._directory)
            raise
        self._file.close()
        self._file = files.open(path, writable=True)
        layout.beginnings.append((number, self._beginning[1]))
        layout.salt, layout.end, layout.chain, layout.is_sealed = salt, end, chain, True


def _write_segment(
    directory: Path, number: int, chain: int, beginning: list[object], files: FileSystem
) -> tuple[int, int, int]:
    """Return the new segment's salt, its size and the chain's value at its end."""
    salt = int.from_bytes(os.urandom(4))
    header = segment.encode_header(segment.Header(number, salt, chain))
    batch, chain = segment.encode_batch([beginning], salt, len(header), chain)
    size = write_atomically(directory / segment.file_name(number), [header + batch], files)
    return salt, size, chain


def _distrust_cache(path: Path, files: FileSystem) -> None:
    """Make sure that what recovery reads is what a power loss would leave.

    A killed process may have left pages unsynced, and a failed sync leaves pages that look
    clean and are not on the disk.
    """
    with closing(files.open(path)) as file:
        try:
            file.sync()
        except OSError as error:
            raise DiskFailed(path, error) from error
        file.drop_cache()
