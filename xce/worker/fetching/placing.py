"""Putting files beneath the job's directory, without following a link.

Each appears whole and at once, so jobs that share a directory can fetch to the same path.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from xce.model.text import quoted
from xce.worker.fetching.order import CannotFetch
from xce.worker.fetching.sources import copy

Parts = tuple[str, ...]  # A path from the job's directory. None of them is empty, `.` or `..`.

_ENTER = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW


def parts_of(path: str) -> Parts:
    parts = tuple(part for part in path.split("/") if part not in ("", "."))
    if path.startswith("/") or ".." in parts:
        raise CannotFetch(f"{quoted(path)} is a path that leads out of its directory")
    return parts


class Placer:
    def __init__(self, directory: int, most_bytes: int) -> None:
        self._directory, self._most_bytes = directory, most_bytes

    def directory(self, parts: Parts, mode: int = 0o777) -> None:
        """One that is there already keeps its mode."""
        with _writing(parts), self._entered(parts, mode & 0o777):
            pass

    def file(
        self, parts: Parts, content: IO[bytes], mode: int, modified: float | None = None
    ) -> None:
        with self._replacing(parts) as (parent, partial):
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(partial, flags, mode & 0o777, dir_fd=parent), "wb") as file:
                copy(content, file, self._most_bytes)
            if modified is not None:
                with suppress(OverflowError, ValueError):
                    os.utime(partial, (modified, modified), dir_fd=parent, follow_symlinks=False)

    def symbolic_link(self, parts: Parts, target: str) -> None:
        with self._replacing(parts) as (parent, partial):
            os.symlink(target, partial, dir_fd=parent)

    def hard_link(self, parts: Parts, target: Parts) -> None:
        with self._replacing(parts) as (parent, partial), self._entered(target[:-1]) as home:
            # While another job replaces the target, a link can meet the file that has just gone.
            for tries_left in reversed(range(10)):
                try:
                    os.link(
                        target[-1],
                        partial,
                        src_dir_fd=home,
                        dst_dir_fd=parent,
                        follow_symlinks=False,
                    )
                    return
                except FileNotFoundError:
                    if not tries_left:
                        raise

    @contextmanager
    def _replacing(self, parts: Parts) -> Iterator[tuple[int, str]]:
        partial = f".xce-fetch-{os.urandom(8).hex()}"
        with _writing(parts), self._entered(parts[:-1]) as parent:
            try:
                yield parent, partial
                os.rename(partial, parts[-1], src_dir_fd=parent, dst_dir_fd=parent)
            finally:
                with suppress(OSError):
                    os.unlink(partial, dir_fd=parent)

    @contextmanager
    def _entered(self, parts: Parts, last_mode: int = 0o777) -> Iterator[int]:
        current = os.dup(self._directory)
        try:
            for depth, part in enumerate(parts, 1):
                with suppress(FileExistsError):
                    os.mkdir(part, last_mode if depth == len(parts) else 0o777, dir_fd=current)
                if stat.S_ISLNK(os.lstat(part, dir_fd=current).st_mode):
                    link = quoted("/".join(parts[:depth]))
                    raise CannotFetch(f"{link} is a link, and no file is written through one")
                current, outer = os.open(part, _ENTER, dir_fd=current), current
                os.close(outer)
            yield current
        finally:
            os.close(current)


@contextmanager
def _writing(parts: Parts) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno is None:  # It comes from a decompressor.
            raise
        advice = ": submit with a --cwd of your own" if error.errno == errno.EACCES else ""
        raise CannotFetch(
            f"can't write {quoted('/'.join(parts))} in the job's directory: "
            f"{error.strerror}{advice}"
        ) from error
