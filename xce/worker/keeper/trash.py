"""Removing what jobs leave in their TMPDIR, a little at a time so that the keeper stays awake."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress

from xce.worker.clock import now_ms
from xce.worker.keeper.log import log

SLICE_MS = 5


class Trash:
    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._waiting = [f"{directory}/{name}" for name in os.listdir(directory)]
        self._emptying: Iterator[None] | None = None

    @property
    def is_empty(self) -> bool:
        return not self._waiting and self._emptying is None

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
