"""Answers `BrowseFiles`, with the rights of the job's owner and no more."""

import asyncio
import errno
import heapq
import os
import stat
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from msgspec.structs import replace

from xce.model import limits
from xce.model.errors import Refusal, Status
from xce.model.file_messages import BrowseFiles, FileEntry, FileKind, Files
from xce.model.text import quoted
from xce.worker.accounts import account_for, acting_as
from xce.worker.layout import Diversion
from xce.worker.spool import read_part

THREADS = 4
PATIENCE_SECONDS = 5
UNFINISHED = 256
UNFINISHED_PER_USER = THREADS // 2  # So one user's file system can't take every thread.
_LATEST_MS = 253_402_300_799_000  # The end of the year 9999.


class FileService:
    """A network file system that hangs takes these threads, and not those that read output."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(THREADS, "files")
        self._unfinished: Counter[str] = Counter()  # By user, and those given up on too.

    async def browse(self, request: BrowseFiles) -> Files | Refusal:
        user, unfinished = request.user, self._unfinished
        if unfinished[user] >= UNFINISHED_PER_USER or unfinished.total() >= UNFINISHED:
            return Refusal(Status.OVERLOADED, "the worker is busy reading files: try again shortly")
        work = asyncio.get_running_loop().run_in_executor(self._threads, _as_owner, request)
        unfinished[user] += 1
        work.add_done_callback(lambda _: self._on_finished(user))
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await asyncio.shield(work)
        except TimeoutError:
            problem = f"the worker's file system has not answered for {PATIENCE_SECONDS} s"
            return Refusal(Status.CONFLICT, f"{problem}: try again later")

    def _on_finished(self, user: str) -> None:
        self._unfinished -= Counter([user])


def _as_owner(request: BrowseFiles) -> Files | Refusal:
    account = account_for(request.user)
    if account is None or (account.uid == 0 and not request.may_be_root):
        return Refusal(Status.CONFLICT, f"this job could not run as {request.user} on its worker")
    path = os.path.join(request.directory or account.home, request.path)
    try:
        with acting_as(account):
            found = _read(path, request.offset) if request.read else _list(path, request.after)
        return replace(found, attempt=request.attempt)
    except OSError as error:
        is_misnamed = error.errno in (errno.EISDIR, errno.EINVAL, errno.E2BIG)
        verb = "read" if request.read else "list"
        return Refusal(
            Status.INVALID if is_misnamed else Status.NOT_FOUND,
            f"the job's worker can't {verb} {quoted(path, 400)}: {error.strerror}",
        )


def _read(path: bytes, offset: int) -> Files:
    if (kind := _kind_of(os.stat(path))) is FileKind.DIRECTORY:
        raise OSError(errno.EISDIR, "it is a directory")
    if kind is FileKind.OTHER:
        raise OSError(errno.EINVAL, "it is not a regular file")
    data, is_last = read_part(Diversion(path), offset)
    return Files(data=data, has_more=not is_last)


def _list(path: bytes, after: bytes) -> Files:
    if os.path.isfile(path):
        raise OSError(errno.EINVAL, "it is a file, so read it, as with `xce files --read`")
    with os.scandir(path) as entries:
        names = [entry.name for entry in islice(entries, limits.DIRECTORY_ENTRIES + 1)]
    if len(names) > limits.DIRECTORY_ENTRIES:
        problem = f"it has more than {limits.DIRECTORY_ENTRIES} entries, so name what you want"
        raise OSError(errno.E2BIG, problem)
    page = heapq.nsmallest(limits.ROWS_PER_PAGE + 1, (name for name in names if name > after))
    shown = tuple(_entry(path, name) for name in page[: limits.ROWS_PER_PAGE])
    return Files(shown, has_more=len(page) > len(shown))


def _entry(directory: bytes, name: bytes) -> FileEntry:
    try:
        status = os.stat(os.path.join(directory, name))
    except OSError:
        return FileEntry(name, FileKind.OTHER)
    kind, modified_ms = _kind_of(status), min(max(0, status.st_mtime_ns // 1_000_000), _LATEST_MS)
    return FileEntry(name, kind, status.st_size if kind is FileKind.FILE else 0, modified_ms)


def _kind_of(status: os.stat_result) -> FileKind:
    if stat.S_ISDIR(status.st_mode):
        return FileKind.DIRECTORY
    return FileKind.FILE if stat.S_ISREG(status.st_mode) else FileKind.OTHER
