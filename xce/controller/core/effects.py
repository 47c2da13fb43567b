"""What the core asks of its host, and what the host reports back from the disk."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

from xce.history.tasks import HistoryRead, HistoryTask, HistoryWritten
from xce.model.admin_messages import ListBackups, ReadBackup
from xce.model.backups import BackupInfo
from xce.model.messages import Frame
from xce.raft.effects import LogBatch, ReadChunk, Snapshot, SnapshotPoint
from xce.raft.messages import SnapshotChunk
from xce.state.image import Image
from xce.state.tables import State


class Send(NamedTuple):
    connection: int
    frame: Frame


class Dial(NamedTuple):
    """Answered by `on_connected` or `on_closed`. The core's ids are negative, the host's not."""

    connection: int
    address: str


class Close(NamedTuple):
    """Send what is queued, then close. The core has already forgotten the connection."""

    connection: int


class Admit(NamedTuple):
    """The connection has proved who it is, and may now send frames of the full size."""

    connection: int
    account: str = ""  # With whom it shares the loop's time. Empty for a controller.
    is_person: bool = False


class Note(NamedTuple):
    text: str
    level: int = logging.INFO


class SetLevel(NamedTuple):
    level: int  # The least that is logged from now on.


class Exit(NamedTuple):
    error: str = ""  # Empty for a stop that was asked for.


class StartAfresh(NamedTuple):
    """Set the directory's data aside, and start again as a new incarnation."""


# The log has a thread to itself, so that no snapshot ever delays a commit.


class WriteLog(NamedTuple):
    """Answered by `LogSynced` or `LogFull`. After the latter, send one with no batch to retry."""

    batch: LogBatch | None
    segment_bytes: int
    trim_through: int  # Only after the sync, when the files agree with the snapshot.


class LogSynced(NamedTuple):
    pass


class LogFull(NamedTuple):
    problem: str


class SaveSnapshot(NamedTuple):
    point: SnapshotPoint
    image: Image


class SnapshotSaved(NamedTuple):
    snapshot: Snapshot | None
    problem: str = ""


class PruneSnapshots(NamedTuple):
    keep: int
    in_use: frozenset[int]


class SnapshotsPruned(NamedTuple):
    trim_through: int


class ChunkRead(NamedTuple):
    peer: str
    chunk: SnapshotChunk | None
    problem: str = ""


class StoreChunk(NamedTuple):
    """Only the last chunk of a file is answered, by `SnapshotReceived`."""

    chunk: SnapshotChunk


@dataclass(frozen=True, slots=True)
class SnapshotReceived:
    loaded: tuple[Snapshot, State] | None
    problem: str = ""


class ComputeDigest(NamedTuple):
    lsn: int
    image: Image


class SaveBackup(NamedTuple):
    info: BackupInfo
    image: Image


Work = ComputeDigest | SaveBackup | ListBackups | ReadBackup


class Chore(NamedTuple):
    ticket: int
    work: Work


class ChoreDone(NamedTuple):
    ticket: int
    answer: object  # For the admin who asked.


SnapshotTask = SaveSnapshot | PruneSnapshots | ReadChunk | StoreChunk | Chore
HistoryResult = HistoryWritten | HistoryRead
DiskResult = (
    LogSynced
    | LogFull
    | SnapshotSaved
    | SnapshotsPruned
    | ChunkRead
    | SnapshotReceived
    | ChoreDone
    | HistoryResult
)
Effect = (
    Send
    | Dial
    | Close
    | Admit
    | Note
    | SetLevel
    | Exit
    | StartAfresh
    | WriteLog
    | SnapshotTask
    | HistoryTask
)
