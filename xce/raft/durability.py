"""Group commit: what goes to the disk next, and whether the term and vote have got there."""

from xce.raft.effects import HardState, LogBatch
from xce.raft.log import RaftLog
from xce.raft.membership import Peer
from xce.raft.timing import NEVER, STUCK_DISK_MS


class Durability:
    def __init__(self, log: RaftLog, stored: HardState, now: int) -> None:
        self.lazy_ms = 10  # How long a commit index or a seal may wait for company.
        self.is_full = False
        self._log = log
        self._synced = self._written = stored
        self._syncing_since: int | None = None
        self._needs_seal = True
        self._lazy_deadline = now + self.lazy_ms

    def has_synced(self, term: int, voted_for: Peer | None) -> bool:
        return self._synced.term == term and self._synced.voted_for == voted_for

    def is_stuck(self, now: int) -> bool:
        since = self._syncing_since
        return self.is_full or (since is not None and now - since >= STUCK_DISK_MS)

    @property
    def deadline(self) -> int:
        return self._lazy_deadline if self._syncing_since is None else NEVER

    def next_batch(self, term: int, voted_for: Peer | None, now: int) -> LogBatch | None:
        log, written = self._log, self._written
        committed = log.commit_lsn != written.commit_lsn
        if committed or self._needs_seal:
            self._lazy_deadline = min(self._lazy_deadline, now + self.lazy_ms)
        if self._syncing_since is not None:
            return None
        voted = term != written.term or voted_for != written.voted_for
        urgent = voted or bool(log.changes)
        if not urgent and now < self._lazy_deadline:
            return None
        # Losing a batch that holds only a commit index costs nothing, so that needs no seal.
        self._syncing_since, self._lazy_deadline, self._needs_seal = now, NEVER, urgent
        if not (voted or committed):
            return LogBatch(log.take_changes(), None)
        self._written = HardState(term, voted_for, log.commit_lsn)
        return LogBatch(log.take_changes(), self._written)

    def on_synced(self, now: int) -> None:
        self._synced, self._syncing_since, self.is_full = self._written, None, False
        self._log.on_synced()
        # Counted from here, so that a writer who waits for each answer never waits for a seal.
        self._lazy_deadline = NEVER if not self._needs_seal else now + self.lazy_ms
