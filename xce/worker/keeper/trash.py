"""Directories that jobs have filled. They are emptied in slices, so that the caller stays awake."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress

from xce.worker.clock import now_ms
from xce.worker.keeper.log import log

SLICE_MS = 5
SPARES = 64
_OF = "-of-"  # Before the uid of the job that a directory came from.
_SPARED = "foreign-"


class Trash:
    def __init__(self, directory: str, complain: Callable[[str], None] = log) -> None:
        self._directory, self._complain = directory, complain
        self._waiting = [
            f"{directory}/{name}" for name in os.listdir(directory) if not name.startswith(_SPARED)
        ]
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
                self._complain(f"can't remove {path!r}: {error.strerror}")

    def work(self) -> None:
        until_ms = now_ms() + SLICE_MS
        while not self.is_empty and now_ms() < until_ms:
            self._emptying = self._emptying or self._empty(self._waiting.pop())
            try:
                next(self._emptying)
            except StopIteration:
                self._emptying = None

    def empty_all(self) -> None:
        self._waiting, self._spares = self._waiting + self._spares, []
        while not self.is_empty:
            self.work()

    def _remove_or_take(self, path: str, owner: int | None = None) -> None:
        """Directories move to the top of the trash instead of being entered. So no depth is too
        great, and a mount point, which can't be moved, is never emptied."""
        status = os.lstat(path)
        if not stat.S_ISDIR(status.st_mode):
            os.unlink(path)
            return
        # Root has no need to, and the path's owner could swap it for a link meanwhile.
        if status.st_mode & 0o700 != 0o700 and os.geteuid() and not os.path.ismount(path):
            os.chmod(path, 0o700)
        target = (
            f"{self._directory}/{status.st_ino}{_OF}{status.st_uid if owner is None else owner}"
        )
        os.rename(path, target)
        self._waiting.append(target)

    def _empty(self, directory: str) -> Iterator[None]:
        try:
            # It may have been swapped for a link before it came here, where nobody else can reach.
            if not stat.S_ISDIR((status := os.lstat(directory)).st_mode):
                os.unlink(directory)
                return
            _, is_marked, mark = os.path.basename(directory).partition(_OF)
            owner = int(mark) if is_marked else status.st_uid
            # A user can move a tree here that holds others' directories, but could not empty those.
            if owner not in (0, status.st_uid):
                os.rename(directory, spared := f"{self._directory}/{_SPARED}{status.st_ino}")
                self._complain(
                    f"a job of user {owner} left another user's directory, now {spared!r}"
                )
                return
            with os.scandir(directory) as entries:
                for entry in entries:
                    with suppress(OSError):  # The `rmdir` reports it, once.
                        self._remove_or_take(entry.path, owner)
                    yield
            os.rmdir(directory)
        except OSError as error:
            self._complain(f"can't remove {directory!r}: {error.strerror}")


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
