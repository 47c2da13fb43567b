"""A worker's cache of downloads: a directory for each user, in one that only the worker can enter.

A fetcher opens its owner's before it gives up root. So no job has a path to any of them.
"""

import hashlib
import os
import shutil
from contextlib import suppress
from typing import BinaryIO

from xce.model.launch import Fetch
from xce.worker.accounts import Account

ENTRIES = 1024


class Cache:
    """One user's part. It is only a saving, so none of its troubles fails a fetch."""

    def __init__(self, root: bytes, account: Account, user: str, fetch: Fetch) -> None:
        key = "\0".join((user, fetch.url, fetch.checksum.lower()))
        self._name = hashlib.sha256(key.encode()).hexdigest()
        own = os.path.join(root, b"%d" % account.uid)
        for path in (root, own):
            with suppress(FileExistsError):
                os.mkdir(path, 0o700)
        if not account.is_own:
            os.chown(own, account.uid, account.gid)
        self._directory = os.open(own, os.O_RDONLY | os.O_DIRECTORY)

    def find(self) -> BinaryIO | None:
        with suppress(OSError):
            os.utime(self._name, dir_fd=self._directory)
            return open(self._name, "rb", opener=self._open)
        return None

    def keep(self, content: BinaryIO) -> None:
        partial = f"{self._name}.{os.getpid()}"
        try:
            with suppress(OSError):
                with open(partial, "wb", opener=self._open) as file:
                    shutil.copyfileobj(content, file)
                    file.flush()
                    os.fsync(file.fileno())  # Or a power loss could leave half a file as a whole.
                os.rename(
                    partial, self._name, src_dir_fd=self._directory, dst_dir_fd=self._directory
                )
        finally:
            with suppress(OSError):
                os.unlink(partial, dir_fd=self._directory)

    def _open(self, name: str, flags: int) -> int:
        return os.open(name, flags, 0o600, dir_fd=self._directory)


def trim(root: bytes, most_bytes: int) -> None:
    """Remove what was used longest ago, whoever's it is."""
    files = []
    for directory, _, names in os.walk(root):
        for path in (os.path.join(directory, name) for name in names):
            with suppress(OSError):
                status = os.lstat(path)
                files.append((status.st_mtime_ns, status.st_size, path))
    total_bytes = 0
    for count, (_, size, path) in enumerate(sorted(files, reverse=True), 1):
        total_bytes += size
        if total_bytes > most_bytes or count > ENTRIES:
            with suppress(OSError):
                os.unlink(path)
