"""Jobs' temporary directories. A full one is emptied in slices, so that the keeper stays awake."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress

from xce.worker.clock import now_ms
from xce.worker.keeper.log import log

SLICE_MS = 5
SPARES = 64


class Trash:
    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._waiting = [f"{directory}/{name}" for name in os.listdir(directory)]
        self._emptying: Iterator[None] | None = None
        self._spares: list[str] = []

    @property
    def is_empty(self) -> bool:
        return not self._waiting and self._emptying is None

    def provide(self, path: str) -> None:
        """Make `path` an empty, private directory."""
        with suppress(IndexError, OSError):
            os.rename(self._spares.pop(), path)
            return
        os.mkdir(path, 0o700)

    def take_back(self, path: str) -> None:
        """Discard a directory that no process can still have open.

        One that is as good as new is kept for the next job. Freeing a directory's block can wait
        for the disk, which on ext4 with `discard` costs about as much as the spawn.
        """
        with suppress(OSError):
            if len(self._spares) < SPARES and (status := _status_if_pristine(path)):
                spare = f"{self._directory}/spare-{status.st_ino}"
                os.rename(path, spare)
                self._spares.append(spare)
                return
        self.discard(path)

    def discard(self, path: str) -> None:
        """The path is gone on return, even if its contents are not yet."""
        try:
            os.rmdir(path)
        except FileNotFoundError:
            pass
        except OSError:
            try:
                self._remove_or_take(path)
            except OSError as error:
                log(f"can't remove {path!r}: {error.strerror}")

    def work(self) -> None:
        until_ms = now_ms() + SLICE_MS
        while not self.is_empty and now_ms() < until_ms:
            self._emptying = self._emptying or self._empty(self._waiting.pop())
            try:
                next(self._emptying)
            except StopIteration:
                self._emptying = None

    def _remove_or_take(self, path: str) -> None:
        """Directories move to the top of the trash instead of being entered. So no depth is too
        great, and a mount point, which can't be moved, is never emptied."""
        status = os.lstat(path)
        if not stat.S_ISDIR(status.st_mode):
            os.unlink(path)
            return
        if status.st_mode & 0o700 != 0o700 and not os.path.ismount(path):
            os.chmod(path, 0o700)
        target = f"{self._directory}/{status.st_ino}"
        os.rename(path, target)
        self._waiting.append(target)

    def _empty(self, directory: str) -> Iterator[None]:
        try:
            with os.scandir(directory) as entries:
                for entry in entries:
                    with suppress(OSError):  # The `rmdir` reports it, once.
                        self._remove_or_take(entry.path)
                    yield
            os.rmdir(directory)
        except OSError as error:
            log(f"can't remove {directory!r}: {error.strerror}")


def _status_if_pristine(path: str) -> os.stat_result | None:
    status = os.lstat(path)
    expected = (stat.S_IFDIR | 0o700, os.geteuid(), os.getegid())
    if (status.st_mode, status.st_uid, status.st_gid) != expected:
        return None
    with os.scandir(path) as entries:
        if any(entries):
            return None
    # A default ACL would shape the next job's files. Security labels are the system's own.
    return status if all(name.startswith("security.") for name in os.listxattr(path)) else None
