"""Taking entries and snapshots from one term's leader."""

from dataclasses import dataclass

from xce.raft.effects import Output, RolledBack
from xce.raft.log import RaftLog
from xce.raft.membership import Peer
from xce.raft.messages import Append, AppendReply, SnapshotChunk, SnapshotChunkReply


class Following:
    """What a follower knows of the leader of one term."""

    def __init__(self, me: Peer, leader: str, term: int, log: RaftLog, dropped_tail: bool) -> None:
        self.leader = leader
        self.is_stuck = False
        self._me, self._term, self._log, self._dropped_tail = me, term, log, dropped_tail
        self._verified_lsn = 0  # Up to here our log is known to be the leader's.
        self._acknowledged_lsn = 0
        self._round = 0

    def on_append(self, append: Append, output: Output) -> None:
        log = self._log
        self._round = max(self._round, append.round)
        if not log.matches(append.previous_lsn, append.previous_term):
            self._refuse(append, output)
            return
        log.merge(append.entries)
        end_lsn = append.previous_lsn + len(append.entries)
        self._verified_lsn = max(self._verified_lsn, end_lsn)
        log.commit_through(min(append.commit_lsn, self._verified_lsn))
        # A heartbeat is answered at once, whatever the disk is doing. New entries are answered
        # by the end of their sync.
        if not append.entries or end_lsn <= log.synced_lsn:
            self.acknowledge(output)

    def acknowledge(self, output: Output, *, only_news: bool = False) -> None:
        log = self._log
        lsn = min(max(self._verified_lsn, log.commit_lsn), log.synced_lsn)
        if not only_news or lsn > self._acknowledged_lsn:
            self._acknowledged_lsn = lsn
            reply = AppendReply(self._term, True, lsn, self._round, is_stuck=self.is_stuck)
            output.messages.append((self.leader, reply))

    def _refuse(self, append: Append, output: Output) -> None:
        log, previous = self._log, append.previous_lsn
        has_lost = append.incarnation == self._me.incarnation and (
            append.matched_lsn > log.last_lsn or append.matched_lsn >= previous
        )
        if has_lost and not self._dropped_tail:
            raise RolledBack(append.matched_lsn, log.last_lsn)
        hint = max(log.last_with_term_at_most(append.previous_term, previous - 1), log.base_lsn)
        reply = AppendReply(
            self._term,
            False,
            previous,
            self._round,
            hint,
            log.term_at(hint),
            has_lost,
            self.is_stuck,
        )
        output.messages.append((self.leader, reply))


@dataclass(slots=True)
class SnapshotReceiver:
    """Puts the chunks of one transfer in order. It outlives a term, as a file being loaded does."""

    _transfer: tuple[int, int, int] | None = None
    _next_offset: int = 0
    _is_loading: bool = False

    def on_chunk(self, leader: str, chunk: SnapshotChunk, output: Output) -> None:
        transfer = (chunk.term, chunk.lsn, chunk.size)
        if transfer != self._transfer:
            if self._is_loading:
                return
            if chunk.offset:
                output.messages.append(
                    (leader, SnapshotChunkReply(chunk.term, chunk.lsn, 0, False))
                )
                return
            self._transfer, self._next_offset = transfer, 0
        if chunk.offset == self._next_offset and chunk.data and not self._is_loading:
            output.chunks_to_store.append(chunk)
            self._next_offset += len(chunk.data)
            self._is_loading = self._next_offset >= chunk.size
        in_order = chunk.offset <= self._next_offset
        reply = SnapshotChunkReply(chunk.term, chunk.lsn, self._next_offset, in_order)
        output.messages.append((leader, reply))

    def finish(self) -> None:
        """The file was loaded, or could not be. Either way, the next chunk starts afresh."""
        self._transfer, self._next_offset, self._is_loading = None, 0, False
