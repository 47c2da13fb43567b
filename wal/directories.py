"""Making directories and files exist durably, and keeping a directory to one process."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from wal.errors import DiskFailed, DiskFull, Locked
from wal.filesystem import OS_FILES, File, FileSystem, is_out_of_space

PARTIAL_SUFFIX = ".partial"


def make_directory(path: Path, files: FileSystem = OS_FILES) -> None:
    """Create a directory and its missing parents, so that they outlast a power loss."""
    if not files.exists(path):
        if not files.exists(path.parent):
            make_directory(path.parent, files)
        files.make_directory(path)
    # Also when it exists: an earlier process may have died between the two calls. A parent that
    # we may not read is not one that we have written to.
    with suppress(PermissionError):
        files.sync_directory(path.parent)


def lock_directory(path: Path, files: FileSystem = OS_FILES) -> "closing[File]":
    """Lock a directory now, writing nothing. Leaving the `with` block, or dying, unlocks it."""
    handle = files.open(path)
    if not handle.try_lock():
        handle.close()
        raise Locked(path)
    return closing(handle)


def partial_path(path: Path) -> Path:
    return path.with_name(path.name + PARTIAL_SUFFIX)


def remove_partial_files(directory: Path, files: FileSystem) -> None:
    for name in files.names(directory):
        if name.endswith(PARTIAL_SUFFIX):
            files.remove(directory / name)


@contextmanager
def discarding_on_error(partial: Path, files: FileSystem) -> Iterator[None]:
    """Remove a file that nothing relies on yet if writing it fails, and say how it failed."""
    try:
        yield
    except BaseException as error:
        with suppress(OSError):
            files.remove(partial)
        if not isinstance(error, OSError):
            raise
        if is_out_of_space(error):
            raise DiskFull(partial) from error
        raise DiskFailed(partial, error) from error


def publish(partial: Path, path: Path, files: FileSystem) -> None:
    """Give a synced file its final name."""
    with discarding_on_error(partial, files):
        files.rename(partial, path)
    try:
        files.sync_directory(path.parent)
    except OSError as error:
        raise DiskFailed(path.parent, error) from error


def write_atomically(path: Path, pieces: Iterable[bytes], files: FileSystem) -> int:
    """Make `path` hold all the pieces or, after a crash, what it held before. Return its size."""
    partial = partial_path(path)
    size = 0
    with discarding_on_error(partial, files), closing(files.create(partial)) as file:
        for piece in pieces:
            file.write(size, piece)
            size += len(piece)
        file.sync()
    publish(partial, path, files)
    return size
