"""Opening an attempt's stdout and stderr, and noting where in a user's file its part lies."""

import errno
import os
import re
import stat
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from xce.model.job_ids import array_of, format_job_id, index_of
from xce.model.jobs import Overwrite
from xce.model.messages import Stream
from xce.worker.accounts import Account, acting_as, acting_as_user, own_account
from xce.worker.core.keeper_messages import Launch
from xce.worker.keeper.failure import NOT_PREPARED, CannotStart, shown
from xce.worker.layout import DIVERSIONS_SUFFIX, STREAM_SUFFIXES, Diversion, Diversions

_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOCTTY
_OVERWRITE_BITS = {Stream.STDOUT: Overwrite.OUTPUT, Stream.STDERR: Overwrite.ERROR}
# Opened by the keeper, these would be the keeper's streams instead of the job's.
_STREAM_NAMES = {
    b"/dev/stdout": Stream.STDOUT,
    b"/dev/fd/1": Stream.STDOUT,
    b"/dev/stderr": Stream.STDERR,
    b"/dev/fd/2": Stream.STDERR,
}


class Outputs:
    """`stem` is the path of the attempt's spool files, without their suffixes."""

    def __init__(self, stem: str) -> None:
        self.descriptors: list[int] = []  # By `Stream`.
        self._stem = stem
        self._diversions: list[Diversion | None] = [None, None]
        self._owner = own_account()

    def open_spool(self) -> None:
        for suffix in STREAM_SUFFIXES:
            try:
                descriptor = os.open(self._stem + suffix, _APPEND | os.O_NONBLOCK, 0o600)
            except BlockingIOError as error:  # It would hold the keeper for 45 s.
                raise CannotStart(NOT_PREPARED, "the job holds a lease on its output") from error
            self.descriptors.append(descriptor)
            os.set_blocking(descriptor, True)

    def divert(
        self, launch: Launch, owner: Account, directory: bytes, job_id: int, *, is_first: bool
    ) -> None:
        """The attempt's part of a file begins where its first command found the end."""
        self._owner = owner
        for descriptor in () if owner.is_own else self.descriptors:
            os.fchown(descriptor, owner.uid, owner.gid)  # Or it could not open /dev/stdout.
        if not (launch.output or launch.error):
            return
        patterns = {Stream.STDERR: launch.error, Stream.STDOUT: launch.output}
        own_umask = os.umask(launch.umask & 0o777)
        try:
            # Stderr first, so that it can take the news that stdout failed.
            for stream, pattern in patterns.items():
                if pattern and pattern not in _STREAM_NAMES:
                    path = os.path.join(directory, expand(pattern, job_id))
                    empties = is_first and bool(launch.overwrite & _OVERWRITE_BITS[stream])
                    with acting_as(owner):
                        self._open(stream, path, os.O_TRUNC if empties else 0)
            for stream, pattern in patterns.items():
                if (target := _STREAM_NAMES.get(pattern, stream)) is not stream:
                    os.dup2(self.descriptors[target], self.descriptors[stream], inheritable=False)
                    self._diversions[stream] = Diversion(b"")
                    break  # If each names the other, they are one by now.
            if all(each and each.path for each in self._diversions) and os.path.sameopenfile(
                *self.descriptors
            ):
                self._diversions[Stream.STDERR] = Diversion(b"")  # Or it would be read twice.
        finally:
            os.umask(own_umask)
            if is_first:
                _store(self._stem, self._diversions)

    def complain(self, detail: str) -> None:
        with suppress(OSError, IndexError), acting_as(self._owner):
            descriptor = self.descriptors[Stream.STDERR]
            os.set_blocking(descriptor, False)
            os.write(descriptor, f"xce: {detail}\n".encode())

    def close(self) -> None:
        for descriptor in self.descriptors:
            with suppress(OSError):
                os.close(descriptor)

    def _open(self, stream: Stream, path: bytes, flags: int) -> None:
        try:
            descriptor = _open_for_append(path, flags)
            os.close(self.descriptors[stream])
            self.descriptors[stream] = descriptor
            os.set_blocking(descriptor, True)
            status = os.fstat(descriptor)
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it holds a NUL byte"
            if isinstance(error, OSError) and error.errno == errno.ENXIO:
                reason = "nothing reads from it"
            detail = f"can't write {stream.name.lower()} to {shown(path)}: {reason}"
            raise CannotStart(NOT_PREPARED, detail) from error
        part = Diversion(path, status.st_size, user=self._owner.name)
        self._diversions[stream] = part if stat.S_ISREG(status.st_mode) else Diversion(b"")


def expand(pattern: bytes, job_id: int) -> bytes:
    """The letters are LSF's and Slurm's."""
    array, index = b"%d" % array_of(job_id), b"%d" % max(0, index_of(job_id))
    whole = format_job_id(job_id).encode()
    values = {b"j": whole, b"J": array, b"A": array, b"I": index, b"a": index, b"%": b"%"}
    return re.sub(rb"%([jJAIa%])", lambda code: values[code[1]], pattern)


def make_parents(path: bytes) -> None:
    """Not by `os.makedirs`, whose recursion a deep path would overflow."""
    for slash in re.finditer(rb"(?<=[^/])/", path):
        if not os.path.isdir(parent := path[: slash.start()]):
            with suppress(FileExistsError):
                os.mkdir(parent)


def note_ends(stem: str) -> None:
    """Record where the attempt's parts end, since a retry will append to the same files."""
    with suppress(OSError, msgspec.DecodeError):
        with open(stem + DIVERSIONS_SUFFIX, "rb") as file:
            diversions = msgspec.msgpack.decode(file.read(), type=Diversions)
        _store(stem, [each and _ended(each) for each in diversions])


def _ended(diversion: Diversion) -> Diversion:
    try:
        with acting_as_user(diversion.user):
            return replace(diversion, end=os.stat(diversion.path).st_size)
    except OSError:
        return diversion


def _open_for_append(path: bytes, flags: int) -> int:
    flags |= _APPEND | os.O_NONBLOCK  # Or a FIFO with no reader would hold the keeper for ever.
    try:
        return os.open(path, flags, 0o666)
    except FileNotFoundError:
        make_parents(path)
        return os.open(path, flags, 0o666)


def _store(stem: str, diversions: list[Diversion | None]) -> None:
    """Atomically, since the agent may be reading."""
    path = stem + DIVERSIONS_SUFFIX
    with open(path + ".partial", "wb") as file:
        file.write(msgspec.msgpack.encode(diversions))
    os.rename(path + ".partial", path)
