"""What Raft asks of its host, and what the host hands back after a restart."""

from dataclasses import dataclass, field

from xce.raft.membership import Membership, Peer
from xce.raft.messages import Entry, Message, SnapshotChunk, Value


class HardState(Value):
    """Stored as one record, so that a term is never found with another term's vote."""

    term: int = 0
    voted_for: Peer | None = None
    commit_lsn: int = 0  # A lower bound, which lets a restart rebuild its state without a leader.


class SnapshotPoint(Value):
    """Where in the log a snapshot stands."""

    lsn: int = 0
    term: int = 0
    membership: Membership = Membership()


class Snapshot(Value):
    """A file that the host holds durably."""

    point: SnapshotPoint = SnapshotPoint()
    size: int = 0


@dataclass(frozen=True, slots=True)
class Stored:
    hard_state: HardState = HardState()
    snapshot: Snapshot = Snapshot()
    entries: list[Entry] = field(default_factory=list)  # No gap lies between them and `snapshot`.
    last_lsn: int = 0  # Where the stored log ends, which matters when it holds no entries.
    dropped_tail: bool = False  # Recovery cut off bytes that it could not read.


class AppendEntries(Value):
    entries: list[Entry]


class TruncateAfter(Value):
    lsn: int


class RestartAfter(Value):
    """Drop every entry. The next one follows `lsn`, which a snapshot covers."""

    lsn: int


LogChange = AppendEntries | TruncateAfter | RestartAfter


class LogBatch(Value):
    """To be stored atomically, synced, and then reported by `on_synced`.

    One batch is out at a time, and whatever arrives meanwhile forms the next. An empty one asks
    for a seal.
    """

    changes: list[LogChange]
    hard_state: HardState | None


class ReadChunk(Value):
    """Fill in the chunk's data from the snapshot file, and send it."""

    peer: str
    chunk: SnapshotChunk


@dataclass(slots=True)
class Output:
    """None of these waits for another: a message that relies on a write is held until its sync."""

    messages: list[tuple[str, Message]] = field(default_factory=list)
    batch: LogBatch | None = None
    chunks_to_send: list[ReadChunk] = field(default_factory=list)
    # To be stored in order. After the last, check and load the file, and call `on_snapshot_loaded`.
    chunks_to_store: list[SnapshotChunk] = field(default_factory=list)


class RolledBack(Exception):
    """This controller no longer has entries that it acknowledged. It must not vote again."""

    def __init__(self, acknowledged_lsn: int, last_lsn: int) -> None:
        super().__init__(
            f"it had acknowledged the log up to LSN {acknowledged_lsn}, and no longer has that "
            f"entry (its log ends at LSN {last_lsn}), so its files were rolled back or cut short"
        )
