"""When the log is written, and when snapshots are taken, sent and deleted."""

import logging
from collections.abc import Callable

from xce.controller.core.effects import (
    Effect,
    LogFull,
    Note,
    PruneSnapshots,
    SaveSnapshot,
    SnapshotSaved,
    WriteLog,
)
from xce.controller.core.history_feed import HistoryFeed
from xce.controller.core.meters import Meters
from xce.model.admin_messages import SnapshotTaken
from xce.model.errors import Refusal, Status
from xce.model.limits import KIB, MIB
from xce.raft.effects import LogBatch
from xce.raft.node import Raft
from xce.raft.timing import NEVER
from xce.state.image import Image
from xce.state.tables import State

FULL_DISK_RETRY_MS = 500
FAILED_SNAPSHOT_RETRY_MS = 5000
SLOW_SYNC_NOTE_MS = 10_000


class LogWriter:
    """Watches the one batch that is out: how long it takes, and whether it fits."""

    def __init__(self, raft: Raft, meters: Meters, effects: list[Effect]) -> None:
        self.slow_syncs = 0
        self.problem = ""
        self.deadline = NEVER
        self.trim_through = 0
        self._raft, self._effects = raft, effects
        self._meters = meters
        self._started_ms = self._started_us = 0
        self._quiet_until = 0

    def write(self, batch: LogBatch | None, state: State, now: int) -> None:
        # Trimming goes by whole segments, so they must be small beside what a snapshot covers.
        wal_bytes = state.config.settings.persist.snapshot_wal_bytes
        segment_bytes = max(4 * KIB, min(wal_bytes // 4, 16 * MIB))
        self._effects.append(WriteLog(batch, segment_bytes, self.trim_through))
        self._started_ms, self.deadline, self.trim_through = now, NEVER, 0
        self._started_us = self._meters.clock_us()

    def on_synced(self, state: State, now: int) -> None:
        if self.problem:
            self.problem = ""
            self._effects.append(Note("the disk has space again"))
        self._meters.sync.observe(self._meters.clock_us() - self._started_us)
        took_ms, limit_ms = now - self._started_ms, state.config.settings.persist.sync_timeout_ms
        if took_ms > limit_ms:
            self.slow_syncs += 1
            if now >= self._quiet_until:
                self._quiet_until = now + SLOW_SYNC_NOTE_MS
                text = f"a sync took {took_ms} ms, over `sync_timeout` ({self.slow_syncs} so far)"
                self._effects.append(Note(text, logging.WARNING))
        self._raft.on_synced(now)

    def on_full(self, result: LogFull, now: int) -> None:
        if not self.problem:
            text = f"{result.problem}: free some, and this controller will go on by itself"
            self._effects.append(Note(text, logging.ERROR))
        self.problem, self.deadline = result.problem, now + FULL_DISK_RETRY_MS
        self._raft.durability.is_full = True


class Snapshotter:
    def __init__(self, raft: Raft, feed: HistoryFeed, effects: list[Effect], now: int) -> None:
        self._raft, self._feed, self._effects = raft, feed, effects
        self._is_saving = False
        self._is_wanted = False
        self._last_ms = now
        self._not_before = 0
        self._next_waiters: list[Callable[[object], None]] = []
        self._waiters: list[Callable[[object], None]] = []  # For the one being saved.

    def want(self, then: Callable[[object], None] | None = None) -> None:
        """Take one now, even of a state that has not changed."""
        self._is_wanted = True
        if then:
            self._next_waiters.append(then)

    def deadline(self, state: State) -> int:
        log, persist = self._raft.log, state.config.settings.persist
        since_lsn = log.snapshot.point.lsn
        if self._is_saving or state.lsn < since_lsn + (not self._is_wanted) or not state.lsn:
            return NEVER
        if self._is_wanted or log.bytes_between(since_lsn, state.lsn) >= persist.snapshot_wal_bytes:
            return self._not_before
        return max(self._not_before, self._last_ms + persist.snapshot_interval_ms)

    def save(self, state: State, now: int) -> None:
        """Called between two entries, so the image and its LSN can't disagree."""
        self._is_saving, self._is_wanted, self._last_ms = True, False, now
        self._waiters, self._next_waiters = self._next_waiters, []
        task = SaveSnapshot(self._raft.log.point_at(state.lsn), Image.of(state))
        # A restart replays only what follows the snapshot, so the history must have the rest.
        self._feed.when_durable(lambda: self._effects.append(task))

    def on_saved(self, result: SnapshotSaved, state: State, now: int) -> None:
        self._is_saving = False
        if result.snapshot is None:
            self._not_before = now + FAILED_SNAPSHOT_RETRY_MS
            text = f"no snapshot was taken, and the last one stays: {result.problem}"
            self._effects.append(Note(text, logging.WARNING))
            self._answer(Refusal(Status.CONFLICT, f"{text}. Free some space."))
            return
        keep_bytes = state.config.settings.persist.snapshot_wal_bytes // 4
        self._raft.on_snapshot_saved(result.snapshot, keep_bytes, now)
        lsn, size = result.snapshot.point.lsn, result.snapshot.size
        self._effects.append(Note(f"saved a snapshot at LSN {lsn} ({size} bytes)", logging.DEBUG))
        self._answer(SnapshotTaken(lsn, size))
        self.prune(state)

    def _answer(self, answer: object) -> None:
        for then in self._waiters:
            then(answer)
        self._waiters = []

    def prune(self, state: State) -> None:
        raft = self._raft
        followers = raft.leadership.followers.values() if raft.leadership else ()
        in_use = {each.transfer.snapshot.point.lsn for each in followers if each.transfer}
        in_use.add(raft.log.snapshot.point.lsn)
        keep = state.config.settings.persist.snapshots_kept
        self._effects.append(PruneSnapshots(keep, frozenset(in_use)))
