"""The few system calls that the library makes, behind an interface that tests can replace."""

import errno
import fcntl
import os
from pathlib import Path
from typing import Protocol


def is_out_of_space(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class File(Protocol):
    def size(self) -> int: ...

    def read(self, offset: int, size: int) -> bytes:
        """Return fewer bytes only at the end of the file."""

    def write(self, offset: int, data: bytes) -> None:
        """Write it all, or raise, having perhaps written a part."""

    def truncate(self, size: int) -> None: ...

    def sync(self) -> None: ...

    def drop_cache(self) -> None:
        """Make later reads come from the disk, as far as it has been synced."""

    def try_lock(self) -> bool:
        """Take an exclusive lock, which lasts until the file is closed or the process ends."""

    def close(self) -> None: ...


class FileSystem(Protocol):
    def create(self, path: Path) -> File:
        """Open a file for writing, empty, readable by its owner only."""

    def open(self, path: Path, *, writable: bool = False) -> File:
        """Open a file, or a directory in order to lock it."""

    def exists(self, path: Path) -> bool: ...

    def names(self, directory: Path) -> list[str]:
        """List a directory, sorted."""

    def make_directory(self, path: Path) -> None: ...

    def rename(self, source: Path, target: Path) -> None: ...

    def remove(self, path: Path) -> None: ...

    def sync_directory(self, path: Path) -> None: ...


class _OsFile:
    def __init__(self, path: Path, flags: int) -> None:
        # Python opens with O_CLOEXEC, so that a child process never keeps a lock alive.
        self._descriptor = os.open(path, flags, 0o600)

    def size(self) -> int:
        return os.fstat(self._descriptor).st_size

    def read(self, offset: int, size: int) -> bytes:
        data = os.pread(self._descriptor, size, offset)
        while len(data) < size and (
            more := os.pread(self._descriptor, size - len(data), offset + len(data))
        ):
            data += more
        return data

    def write(self, offset: int, data: bytes) -> None:
        written = os.pwrite(self._descriptor, data, offset)
        while written < len(data):
            written += os.pwrite(self._descriptor, memoryview(data)[written:], offset + written)

    def truncate(self, size: int) -> None:
        os.ftruncate(self._descriptor, size)

    def sync(self) -> None:
        os.fdatasync(self._descriptor)

    def drop_cache(self) -> None:
        os.posix_fadvise(self._descriptor, 0, 0, os.POSIX_FADV_DONTNEED)

    def try_lock(self) -> bool:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)


class _OsFileSystem:
    def create(self, path: Path) -> File:
        return _OsFile(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC)

    def open(self, path: Path, *, writable: bool = False) -> File:
        return _OsFile(path, os.O_RDWR if writable else os.O_RDONLY)

    def exists(self, path: Path) -> bool:
        return path.exists()

    def names(self, directory: Path) -> list[str]:
        return sorted(path.name for path in directory.iterdir())

    def make_directory(self, path: Path) -> None:
        path.mkdir(mode=0o700, exist_ok=True)

    def rename(self, source: Path, target: Path) -> None:
        source.replace(target)

    def remove(self, path: Path) -> None:
        path.unlink()

    def sync_directory(self, path: Path) -> None:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


OS_FILES: FileSystem = _OsFileSystem()
