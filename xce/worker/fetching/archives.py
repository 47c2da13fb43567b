"""Unpacking tar and zip archives. Every entry is checked before the first is written."""

import lzma
import os
import stat
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from functools import partial
from itertools import dropwhile
from typing import IO, BinaryIO, NamedTuple, cast

from xce.model import limits
from xce.model.text import printable, quoted
from xce.worker.fetching.order import CannotFetch
from xce.worker.fetching.placing import Parts, Placer, parts_of
from xce.worker.fetching.sources import too_large

ENTRIES = 200_000  # With the directories that their paths imply.
DEPTH = 100
PADDING_BYTES = 4 * limits.MIB  # After the end of a tar, to fill its last record.

# `zipfile` raises a `RuntimeError` for a password, and for a method that it lacks.
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError, ValueError),
)


class _Kind(Enum):
    FILE = auto()
    DIRECTORY = auto()
    SYMBOLIC_LINK = auto()
    HARD_LINK = auto()
    SPECIAL = auto()


class _Entry(NamedTuple):
    name: str
    kind: _Kind
    size: int  # Neither format's reader gives more than this.
    mode: int
    modified: float
    target: str
    open: Callable[[], IO[bytes]]


def extract(archive: BinaryIO, placer: Placer, into: Parts, most_bytes: int) -> None:
    try:
        entries = list(_checked(_entries(archive), most_bytes))
        if not entries:  # Any file that begins with zeros passes for an empty tar.
            raise CannotFetch("the archive has nothing in it: check the URL, or drop `extract`")
        placer.directory(into)
        for parts, entry in entries:
            _place(entry, placer, into, (*into, *parts))
    except _DAMAGE as error:
        raise CannotFetch(f"the archive can't be read: {printable(str(error)[:200])}") from error


def _place(entry: _Entry, placer: Placer, into: Parts, path: Parts) -> None:
    match entry.kind:
        case _Kind.FILE:
            with entry.open() as content:
                placer.file(path, content, entry.mode | stat.S_IRUSR, entry.modified)
        case _Kind.DIRECTORY:
            placer.directory(path, entry.mode | stat.S_IRWXU)
        case _Kind.SYMBOLIC_LINK:
            placer.symbolic_link(path, entry.target)
        case _Kind.HARD_LINK:
            placer.hard_link(path, (*into, *parts_of(entry.target)))


def _entries(archive: BinaryIO) -> Iterator[_Entry]:
    try:  # Tar first, since one that ends with a zip file passes for that.
        return _tar_entries(tarfile.open(fileobj=archive))
    except tarfile.ReadError:
        if not zipfile.is_zipfile(archive):
            raise CannotFetch(
                "it is not a whole zip or tar archive (plain, gzip, bzip2 or xz): "
                "check the URL, or drop `extract`"
            ) from None
    return _zip_entries(zipfile.ZipFile(archive))


def _tar_entries(archive: tarfile.TarFile) -> Iterator[_Entry]:
    for each in archive:
        kinds = (each.isreg(), each.isdir(), each.issym(), each.islnk(), True)
        kind = list(_Kind)[kinds.index(True)]
        content = cast("Callable[[], IO[bytes]]", partial(archive.extractfile, each))
        yield _Entry(each.name, kind, each.size, each.mode, each.mtime, each.linkname, content)
    # `tarfile` takes a damaged header for the end, and stops short of a compressor's checksum.
    stream = cast("IO[bytes]", archive.fileobj)
    stream.seek(archive.offset)
    if any(stream.read(tarfile.BLOCKSIZE)):
        raise tarfile.ReadError("one of its headers is damaged or cut short")
    stream.read(PADDING_BYTES)


def _zip_entries(archive: zipfile.ZipFile) -> Iterator[_Entry]:
    kinds = {0: _Kind.FILE, stat.S_IFREG: _Kind.FILE, stat.S_IFLNK: _Kind.SYMBOLIC_LINK}
    for each in archive.infolist():
        mode, target = each.external_attr >> 16, ""
        is_directory = each.filename.endswith("/") or stat.S_ISDIR(mode)
        kind = _Kind.DIRECTORY if is_directory else kinds.get(stat.S_IFMT(mode), _Kind.SPECIAL)
        if kind is _Kind.SYMBOLIC_LINK:
            with archive.open(each) as link:
                target = os.fsdecode(link.read(limits.PATH_BYTES + 1))
        modified = time.mktime((*each.date_time, 0, 0, -1))
        content = partial(archive.open, each)
        mode = mode or (0o777 if is_directory else 0o666)
        yield _Entry(each.filename, kind, each.file_size, mode, modified, target, content)


def _checked(entries: Iterable[_Entry], most_bytes: int) -> Iterator[tuple[Parts, _Entry]]:
    kinds: dict[Parts, _Kind] = {(): _Kind.DIRECTORY}
    total_bytes = 0
    for count, entry in enumerate(entries, 1):
        parts, name = parts_of(entry.name), quoted(entry.name)
        if len(parts) > DEPTH or len(entry.name) > limits.PATH_BYTES:
            raise CannotFetch(f"the archive's path {name} is too long, or over {DEPTH} levels deep")
        if (total_bytes := total_bytes + max(0, entry.size)) > most_bytes:
            raise too_large(most_bytes, "it unpacks to more")
        for depth in range(len(parts) + (entry.kind is _Kind.DIRECTORY)):
            if kinds.setdefault(parts[:depth], _Kind.DIRECTORY) is not _Kind.DIRECTORY:
                raise CannotFetch(f"the archive has {name} beneath a link or a file")
        if max(count, len(kinds)) > ENTRIES:
            raise CannotFetch(f"the archive has more than {ENTRIES} entries: split it")
        if problem := _problem_of(entry, parts, kinds):
            raise CannotFetch(f"{name} in the archive is {problem}: pack it without that")
        kinds[parts] = _Kind.FILE if entry.kind is _Kind.HARD_LINK else entry.kind
        yield parts, entry


def _problem_of(entry: _Entry, parts: Parts, earlier: dict[Parts, _Kind]) -> str:
    if entry.kind is _Kind.SPECIAL:
        return "a device, a FIFO or a socket"
    if entry.kind is not _Kind.DIRECTORY and earlier.get(parts) is _Kind.DIRECTORY:
        return "both a directory and a file"
    if entry.kind is _Kind.HARD_LINK and earlier.get(parts_of(entry.target)) is not _Kind.FILE:
        return "a hard link to something other than one of its files"
    if entry.kind is _Kind.SYMBOLIC_LINK and not _stays_inside(entry.target, len(parts) - 1):
        return f"a link to {quoted(entry.target)}, which may lead out of its directory"
    return ""


def _stays_inside(target: str, depth: int) -> bool:
    """A `..` may only come first. After a name, which may be a link, it could lead anywhere."""
    steps = [step for step in target.split("/") if step not in ("", ".")]
    downward = list(dropwhile("..".__eq__, steps))
    climbs = len(steps) - len(downward)
    return not target.startswith("/") and ".." not in downward and climbs <= depth
