"""Opening a data directory: from its files to what Raft and the state start from."""

from dataclasses import dataclass
from pathlib import Path
from random import Random

import wal
from xce.model.commands import version_raised_by
from xce.raft.effects import Snapshot, Stored
from xce.raft.messages import Entry, EntryKind
from xce.state.image import NewerState
from xce.state.tables import State
from xce.storage.identity import LOG, DirectoryIdentity, claim_directory, has_set_aside
from xce.storage.raft_log import entries_of, hard_state_of
from xce.storage.snapshot_files import SnapshotFiles

# Entries kept from before the snapshot, so that a peer slightly behind it needs no transfer.
_EARLIER_ENTRIES = 1000


@dataclass(frozen=True, slots=True)
class Opened:
    log: wal.Log
    snapshots: SnapshotFiles
    incarnation: int
    stored: Stored
    state: State
    may_found: bool  # False once it has set data aside, which proves that the cluster exists.
    warnings: list[str]


def open_store(
    directory: Path,
    files: wal.FileSystem,
    wanted: DirectoryIdentity,
    known_version: int,
    random: Random,
) -> Opened:
    """The directory's lock must be held. Raises `wal.Damaged` if anything synced is lost."""
    incarnation = claim_directory(directory, files, wanted, random)
    snapshots = SnapshotFiles(directory, files)
    # Before the log is opened, so that a snapshot of a newer release leaves everything untouched.
    snapshot, state, skipped = latest_sound_snapshot(snapshots)
    lsn = snapshot.point.lsn
    entries: list[Entry] = []

    def check(recovered: wal.Recovered) -> None:
        if gap := find_gap(directory, recovered, lsn):
            raise skipped[0] if skipped else gap
        entries.extend(entries_of(recovered, lsn - _EARLIER_ENTRIES))
        commands = (entry.payload for entry in entries if entry.kind is EntryKind.COMMAND)
        if (version := max(map(version_raised_by, commands), default=0)) > known_version:
            raise NewerState(version, known_version)

    log, recovered = wal.Log.open(directory / LOG, files, check=check)
    snapshots.store.prepare()

    warnings = []
    for damage in skipped:
        warnings.append(f"{damage}. An earlier snapshot and the log hold all of it.")
        files.rename(damage.path, damage.path.with_suffix(".damaged"))
    if torn := recovered.torn_tail:
        warnings.append(
            f"{torn.path}: dropped {torn.size} bytes from byte {torn.offset}, "
            "a last write that was cut short or is damaged."
        )
    stored = Stored(hard_state_of(recovered), snapshot, entries, recovered.last_index, bool(torn))
    may_found = not has_set_aside(directory, files)
    return Opened(log, snapshots, incarnation, stored, state, may_found, warnings)


def latest_sound_snapshot(snapshots: SnapshotFiles) -> tuple[Snapshot, State, list[wal.Damaged]]:
    skipped: list[wal.Damaged] = []
    for lsn in reversed(snapshots.store.indexes()):
        try:
            return (*snapshots.load(lsn), skipped)
        except wal.Damaged as damage:
            skipped.append(damage)
    return Snapshot(), State(), skipped


def find_gap(directory: Path, log: wal.Recovered, snapshot_lsn: int) -> wal.Damaged | None:
    if log.first_index <= snapshot_lsn + 1:
        return None
    problem = (
        f"the log begins at LSN {log.first_index}, and no snapshot covers LSN {snapshot_lsn + 1}: "
        "a snapshot or a segment is missing"
    )
    return wal.Damaged(directory / LOG, 0, problem)
