"""The core's disk tasks, carried out with blocking calls. The host decides on which thread."""

from pathlib import Path
from random import Random

import wal
from xce.controller.core.effects import (
    Chore,
    ChoreDone,
    ChunkRead,
    ComputeDigest,
    DiskResult,
    LogFull,
    LogSynced,
    PruneSnapshots,
    SaveBackup,
    SaveSnapshot,
    SnapshotReceived,
    SnapshotSaved,
    SnapshotsPruned,
    SnapshotTask,
    StoreChunk,
    Work,
    WriteLog,
)
from xce.controller.core.setup import Setup, Start
from xce.history.database import History
from xce.history.place import Place
from xce.history.schema import NewerHistory
from xce.history.tasks import WriteHistory
from xce.model.admin_messages import BackupBytes, BackupList, Digest, ListBackups, ReadBackup
from xce.model.errors import Refusal, Status, XceError
from xce.model.text import quoted
from xce.raft.effects import ReadChunk
from xce.state.image import NewerState
from xce.storage.backup_files import BackupFiles
from xce.storage.identity import DirectoryIdentity
from xce.storage.raft_log import stage
from xce.storage.snapshot_files import SnapshotFiles
from xce.storage.store import open_store


class Disk:
    """`wal.DiskFailed` passes through, and must end the process."""

    def __init__(
        self, log: wal.Log, snapshots: SnapshotFiles, backups: BackupFiles, history: History
    ) -> None:
        self.history = history
        self._log, self._snapshots, self._backups = log, snapshots, backups

    def write_log(self, task: WriteLog) -> DiskResult:
        log = self._log
        log.segment_bytes = task.segment_bytes
        if task.batch:
            stage(log, task.batch)
        try:
            log.sync()
        except wal.DiskFull as error:
            return LogFull(str(error))
        if task.trim_through:
            log.trim_through(task.trim_through)
        return LogSynced()

    def perform(self, task: SnapshotTask) -> DiskResult | None:
        match task:
            case SaveSnapshot():
                try:
                    return SnapshotSaved(self._snapshots.save(task.point, task.image))
                except wal.DiskFull as error:
                    return SnapshotSaved(None, str(error))
            case PruneSnapshots():
                return SnapshotsPruned(self._snapshots.prune(task.keep, task.in_use))
            case ReadChunk():
                try:
                    return ChunkRead(task.peer, self._snapshots.fill(task.chunk))
                except (wal.Damaged, FileNotFoundError) as error:
                    return ChunkRead(task.peer, None, str(error))
            case StoreChunk(chunk):
                try:
                    loaded = self._snapshots.receive(chunk)
                except (wal.Damaged, wal.DiskFull) as error:
                    is_last = chunk.offset + len(chunk.data) >= chunk.size
                    return SnapshotReceived(None, str(error)) if is_last else None
                return SnapshotReceived(loaded) if loaded else None
            case Chore(ticket, work):
                try:
                    return ChoreDone(ticket, self._do(work))
                except (wal.WalError, OSError) as error:  # Nothing else relies on these files.
                    advice = "check that controller's disk"
                    return ChoreDone(ticket, Refusal(Status.CONFLICT, f"{error}: {advice}"))

    def _do(self, work: Work) -> object:
        match work:
            case ComputeDigest(lsn, image):
                return Digest(lsn, image.digest())
            case SaveBackup(info, image):
                return BackupList((self._backups.save(info, image),))
            case ListBackups():
                return BackupList(self._backups.listed())
            case ReadBackup(backup_id, offset):
                if (data := self._backups.read_chunk(backup_id, offset)) is not None:
                    return BackupBytes(data)
                problem = f"the primary has no backup {quoted(backup_id)}: see `xce backup list`"
                return Refusal(Status.NOT_FOUND, problem)

    def close(self) -> None:
        self.history.close()
        self._log.close()


def open_disk(
    directory: Path, files: wal.FileSystem, place: Place, setup: Setup, random: Random
) -> tuple[Disk | None, Start, list[str]]:
    """Return no disk if the data is damaged, and the warnings that recovery has for the log."""
    moved_to = "" if setup.founders.get(setup.name) == setup.address else setup.address
    wanted = DirectoryIdentity(setup.cluster_id, setup.cluster_name, setup.name, 0, moved_to)
    try:
        opened = open_store(directory, files, wanted, setup.state_version, random)
        history = History(place, opened.incarnation)
        held = history.write(WriteHistory())
    except wal.Damaged as damage:
        return None, Start(damage=str(damage)), []
    except (wal.NewerFormat, NewerState, NewerHistory) as error:
        raise XceError(
            f"a newer release of XCE wrote {directory}: {error}. Nothing was changed. "
            "Upgrade XCE on this host."
        ) from None
    start = Start(opened.incarnation, opened.stored, opened.state, opened.may_found, history=held)
    disk = Disk(opened.log, opened.snapshots, BackupFiles(directory, files), history)
    return disk, start, opened.warnings
