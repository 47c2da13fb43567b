"""Bringing one follower's log up to the leader's, by entries or by a snapshot."""

from dataclasses import dataclass

from xce.raft.effects import Output, ReadChunk, Snapshot
from xce.raft.log import RaftLog
from xce.raft.membership import Peer
from xce.raft.messages import (
    CHUNK_BYTES,
    Append,
    AppendReply,
    Entry,
    SnapshotChunk,
    SnapshotChunkReply,
)
from xce.raft.timing import ABANDON_TRANSFER_MS, CHUNK_RESEND_MS, ELECTION_MAX_MS

APPEND_BYTES = 512 * 1024
# These two bound what a follower that has stopped reading can make the leader buffer.
UNACKNOWLEDGED_BYTES = 4 * 1024 * 1024
UNACKNOWLEDGED_CHUNKS = 16


@dataclass(slots=True)
class Transfer:
    snapshot: Snapshot
    answered_ms: int
    sent: int = 0
    received: int = 0
    rewound_to: int = -1


class Replication:
    """What a leader knows of one follower in one term."""

    def __init__(self, peer: Peer, term: int, log: RaftLog, next_lsn: int) -> None:
        self.peer = peer
        self.matched_lsn = 0
        self.round = 0  # The latest that it has answered.
        self.heard_ms: int | None = None
        self._is_stuck = False
        self.transfer: Transfer | None = None
        self._term, self._log = term, log
        self._next_lsn = next_lsn
        # While probing, only empty appends go out, until one finds where the logs agree.
        self._is_probing = False

    def is_responsive(self, now: int) -> bool:
        return self.heard_ms is not None and now - self.heard_ms < ELECTION_MAX_MS

    def is_able(self, now: int) -> bool:
        """Whether it could sync a new entry."""
        return self.is_responsive(now) and not self._is_stuck

    @property
    def _previous_lsn(self) -> int:
        return max(self._next_lsn - 1, self._log.base_lsn)

    def send_entries(self, round: int, output: Output) -> None:
        log = self._log
        while (
            not self._is_probing
            and log.base_lsn < self._next_lsn <= log.last_lsn
            and log.bytes_between(self.matched_lsn, self._next_lsn - 1) < UNACKNOWLEDGED_BYTES
        ):
            entries = log.entries_after(self._next_lsn - 1, log.last_lsn, APPEND_BYTES)
            self._send(tuple(entries), round, output)
            self._next_lsn += len(entries)

    def send_heartbeat(self, round: int, output: Output) -> None:
        """It follows the last entry sent, so its refusal also reveals a lost append."""
        self._send((), round, output)

    def _send(self, entries: tuple[Entry, ...], round: int, output: Output) -> None:
        log, previous = self._log, self._previous_lsn
        append = Append(
            self._term,
            log.membership.history,
            previous,
            log.term_at(previous),
            entries,
            log.commit_lsn,
            round,
            self.matched_lsn,
            self.peer.incarnation,
        )
        output.messages.append((self.peer.name, append))

    def on_reply(self, reply: AppendReply, round: int, now: int, output: Output) -> None:
        self.heard_ms, self._is_stuck = now, reply.is_stuck
        self.round = max(self.round, reply.round)
        if reply.accepted:
            self._on_accepted(reply.lsn)
            return
        if reply.dropped_tail:
            self.matched_lsn = 0
        is_late = reply.lsn <= self.matched_lsn or (
            self._is_probing and reply.lsn != self._previous_lsn
        )
        if is_late or self.transfer:
            return
        agreed = self._log.last_with_term_at_most(reply.hint_term, reply.hint_lsn)
        self._next_lsn = max(agreed, self.matched_lsn) + 1
        self._is_probing = True
        if self._next_lsn > self._log.base_lsn:
            self.send_heartbeat(round, output)
        else:
            self.transfer = Transfer(self._log.snapshot, now)
            self._send_chunks(self.transfer, output)

    def _on_accepted(self, lsn: int) -> None:
        self.matched_lsn = max(self.matched_lsn, lsn)
        if self.transfer and lsn < min(self.transfer.snapshot.point.lsn, self._log.base_lsn):
            return
        if lsn >= self._next_lsn - 1:
            self._next_lsn, self._is_probing, self.transfer = lsn + 1, False, None

    def on_chunk_reply(self, reply: SnapshotChunkReply, now: int, output: Output) -> None:
        self.heard_ms = now
        transfer = self.transfer
        if transfer is None or reply.lsn != transfer.snapshot.point.lsn:
            return
        transfer.answered_ms = now
        if reply.in_order:
            transfer.received = max(transfer.received, reply.next_offset)
            transfer.sent = max(transfer.sent, transfer.received)
        elif reply.next_offset != transfer.rewound_to:  # Every chunk behind a lost one says so.
            transfer.sent = transfer.received = transfer.rewound_to = reply.next_offset
            if reply.next_offset == 0:
                transfer.snapshot = self._log.snapshot
        self._send_chunks(transfer, output)

    def check_transfer(self, now: int, output: Output) -> None:
        transfer = self.transfer
        if transfer is None or now - transfer.answered_ms < CHUNK_RESEND_MS:
            return
        if self.is_responsive(now):
            # One chunk, empty if all have arrived: its answer says where to go on.
            transfer.answered_ms, transfer.sent, transfer.rewound_to = now, transfer.received, -1
            if transfer.received == 0:
                transfer.snapshot = self._log.snapshot
            self._send_chunk(transfer, output)
        elif now - transfer.answered_ms > ABANDON_TRANSFER_MS:
            self.transfer = None

    def _send_chunks(self, transfer: Transfer, output: Output) -> None:
        window_end = transfer.received + UNACKNOWLEDGED_CHUNKS * CHUNK_BYTES
        while transfer.sent < min(transfer.snapshot.size, window_end):
            self._send_chunk(transfer, output)

    def _send_chunk(self, transfer: Transfer, output: Output) -> None:
        point, size = transfer.snapshot.point, transfer.snapshot.size
        history = self._log.membership.history
        chunk = SnapshotChunk(self._term, history, point.lsn, point.term, size, transfer.sent, b"")
        output.chunks_to_send.append(ReadChunk(self.peer.name, chunk))
        transfer.sent = min(size, transfer.sent + CHUNK_BYTES)
