"""Whose a data directory is, and how it begins a new life."""

from pathlib import Path
from random import Random

import msgspec

import wal
from xce.model.errors import XceError
from xce.model.record import Record

IDENTITY, LOG, SNAPSHOTS, BACKUPS = "identity", "wal", "snapshots", "backups"
HISTORY = "history"
SET_ASIDE_PREFIX = "damaged-"
HISTORY_SET_ASIDE_PREFIX = "history-damaged-"
_MAGIC, _FORMAT = b"XCE-CTL\n", 1
_OURS = {IDENTITY, f"{IDENTITY}.partial", LOG, SNAPSHOTS, BACKUPS, HISTORY, "lost+found"}


class DirectoryIdentity(Record):
    cluster_id: str
    cluster_name: str
    name: str
    incarnation: int
    address: str  # Empty if it is the one in controller.toml.


def read_identity(directory: Path, files: wal.FileSystem) -> DirectoryIdentity:
    path = directory / IDENTITY
    if not files.exists(path):
        raise wal.Damaged(path, 0, "the file is missing")
    (block,) = wal.read_blocks(path, _MAGIC, _FORMAT, files)
    return msgspec.msgpack.decode(block, type=DirectoryIdentity)


def claim_directory(
    directory: Path, files: wal.FileSystem, wanted: DirectoryIdentity, random: Random
) -> int:
    """Return the directory's incarnation, drawing one if it is new. Its lock must be held."""
    if not _holds_data(directory, files):
        return _begin(directory, files, wanted, random)
    found = read_identity(directory, files)
    if found.cluster_id != wanted.cluster_id:
        raise XceError(
            f"{directory} belongs to another cluster ({found.cluster_name}, id {found.cluster_id}) "
            f"than this configuration ({wanted.cluster_name}, id {wanted.cluster_id}). Nothing was "
            "changed. Use that cluster's controller.toml, or another --data-dir."
        )
    if found.name != wanted.name:
        raise XceError(
            f"{directory} belongs to controller {found.name}, not {wanted.name}. Nothing was "
            f"changed. Use --name {found.name}, or another --data-dir."
        )
    files.sync_directory(directory)
    return found.incarnation


def _holds_data(directory: Path, files: wal.FileSystem) -> bool:
    names = files.names(directory)
    prefixes = (SET_ASIDE_PREFIX, HISTORY_SET_ASIDE_PREFIX)
    strangers = [n for n in names if n not in _OURS and not n.startswith(prefixes)]
    if strangers and not (IDENTITY in names and SNAPSHOTS in names):
        raise XceError(
            f"{directory} is not a controller's data directory: it holds {strangers[0]!r}. "
            "Nothing was changed. Give --data-dir a new or empty directory."
        )
    if IDENTITY in names or (SNAPSHOTS in names and files.names(directory / SNAPSHOTS)):
        return True
    # A crash may have come between the making of an empty log and that of the identity.
    if LOG not in names or not any(n.endswith(".wal") for n in files.names(directory / LOG)):
        return False
    log = wal.read_log(directory / LOG, files)
    return bool(log.damage or log.last_index or log.state)


def _begin(
    directory: Path, files: wal.FileSystem, wanted: DirectoryIdentity, random: Random
) -> int:
    # The identity comes last: once it is there, a missing log is damage and not a fresh start.
    wal.Log.open(directory / LOG, files, create=True)[0].close()
    wal.make_directory(directory / SNAPSHOTS, files)
    identity = msgspec.structs.replace(wanted, incarnation=random.getrandbits(63) + 1)
    block = msgspec.msgpack.encode(identity)
    wal.write_blocks(directory / IDENTITY, _MAGIC, _FORMAT, [block], files)
    return identity.incarnation


def has_set_aside(directory: Path, files: wal.FileSystem) -> bool:
    return any(name.startswith(SET_ASIDE_PREFIX) for name in files.names(directory))


def set_aside(directory: Path, files: wal.FileSystem) -> Path:
    """Move the data into a new subdirectory, deleting nothing. The next open is a new life.

    A crash half-way leaves a part of the data, which counts as damage and leads here again.
    """
    number = 1
    while files.exists(target := directory / f"{SET_ASIDE_PREFIX}{number}"):
        number += 1
    wal.make_directory(target, files)
    for name in (LOG, SNAPSHOTS, HISTORY, IDENTITY):
        if files.exists(directory / name):
            files.rename(directory / name, target / name)
            files.sync_directory(target)
            files.sync_directory(directory)
    return target
