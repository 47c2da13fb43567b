"""Reading a controller's data directory offline, changing nothing."""

from dataclasses import dataclass
from pathlib import Path

import wal
from xce.model.backups import BackupInfo
from xce.model.errors import XceError
from xce.raft.effects import HardState, Snapshot, Stored
from xce.raft.log import RaftLog
from xce.raft.messages import Entry, EntryKind
from xce.state.apply import apply, skip
from xce.state.image import Image, describe_backup
from xce.storage.identity import IDENTITY, LOG, DirectoryIdentity, read_identity
from xce.storage.raft_log import entries_of, hard_state_of
from xce.storage.snapshot_files import SnapshotFiles
from xce.storage.store import find_gap, latest_sound_snapshot


@dataclass(frozen=True, slots=True)
class Inspection:
    identity: DirectoryIdentity | None  # None if its file is damaged.
    snapshots: list[int]  # The LSNs of the sound ones.
    hard_state: HardState
    entries: list[Entry]  # Up to the first damage.
    log: RaftLog  # The latest sound snapshot, and the entries that follow from it.
    torn_tail: wal.TornTail | None
    damage: list[wal.Damaged]


def check_is_controllers(directory: Path) -> None:
    files = wal.OS_FILES
    has_log = files.exists(directory / LOG) and any(
        name.endswith(".wal") for name in files.names(directory / LOG)
    )
    if not (
        has_log
        or files.exists(directory / IDENTITY)
        or SnapshotFiles(directory, files).store.indexes()
    ):
        raise XceError(
            f"{directory} is not a controller's data directory. "
            "Give the one that `xce controller --data-dir` was given."
        )


def inspect(directory: Path, files: wal.FileSystem = wal.OS_FILES) -> Inspection:
    """Check every byte of the identity, the snapshots and the log."""
    damage: list[wal.Damaged] = []
    identity = None
    try:
        identity = read_identity(directory, files)
    except wal.Damaged as error:
        damage.append(error)
    snapshots, sound, latest = SnapshotFiles(directory, files), [], Snapshot()
    for lsn in snapshots.store.indexes():
        try:
            latest = Snapshot(snapshots.check(lsn))
            sound.append(lsn)
        except wal.Damaged as error:
            damage.append(error)
    log = wal.read_log(directory / LOG, files)
    damage += log.damage
    if not damage and (gap := find_gap(directory, log, max(sound, default=0))):
        damage.append(gap)
    hard_state, entries = hard_state_of(log), entries_of(log)
    usable = RaftLog(Stored(hard_state, latest, entries, log.last_index))
    return Inspection(identity, sound, hard_state, entries, usable, log.torn_tail, damage)


def salvage(
    directory: Path, files: wal.FileSystem = wal.OS_FILES
) -> tuple[BackupInfo, Image, list[wal.Damaged]]:
    """Rebuild the latest state that the directory can give, for a cluster that has no quorum.

    Entries that it did not know to be committed are applied too, since the lost controllers may
    have acknowledged them. That is safe because a restore holds every unfinished job.
    """
    found = inspect(directory, files)
    log, state = found.log, latest_sound_snapshot(SnapshotFiles(directory, files))[1]
    if log.last_lsn == 0:
        raise XceError(f"{directory} holds no state that can be read. Try another controller's.")
    for entry in log.entries_after(state.lsn, log.last_lsn, max_bytes=2**62):
        if entry.kind is EntryKind.COMMAND:
            apply(state, entry.lsn, entry.payload)
        else:
            skip(state, entry.lsn)
    name, cluster_id = (
        (found.identity.cluster_name, found.identity.cluster_id) if found.identity else ("", "")
    )
    info = describe_backup(state, name, cluster_id, log.membership.history)
    return info, Image.for_backup(state), found.damage
