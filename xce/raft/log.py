"""The entries in memory, and how much of them is synced and committed."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from xce.raft.effects import (
    AppendEntries,
    LogChange,
    RestartAfter,
    Snapshot,
    SnapshotPoint,
    Stored,
    TruncateAfter,
)
from xce.raft.membership import Membership
from xce.raft.messages import Entry, EntryKind

ENTRY_OVERHEAD_BYTES = 32


class RaftLog:
    """Always: base_lsn <= snapshot's LSN <= commit_lsn <= last_lsn."""

    def __init__(self, stored: Stored) -> None:
        point = stored.snapshot.point
        self.snapshot = stored.snapshot
        self.base_lsn, self._base_term = point.lsn, point.term  # Just before the first entry.
        self._entries: list[Entry] = []
        self._sizes = [0]  # Running totals, one for the base and one for each entry.
        self._memberships = [(point.lsn, point.membership)]
        self.changes: list[LogChange] = []  # Not yet handed to the host.

        entries = stored.entries
        first_lsn = entries[0].lsn if entries else stored.last_lsn + 1
        if first_lsn == point.lsn + 1:
            self._add(entries)
        elif (
            first_lsn <= point.lsn <= stored.last_lsn
            and entries[point.lsn - first_lsn].term == point.term
        ):
            self.base_lsn, self._base_term = first_lsn, entries[0].term
            self._add(entries[1:])
        else:  # A crash came after the snapshot was stored, and before the log had followed.
            self.changes.append(RestartAfter(point.lsn))
        self.commit_lsn = max(point.lsn, min(stored.hard_state.commit_lsn, self.last_lsn))
        self.synced_lsn = 0 if self.changes else self.last_lsn
        self._syncing_lsn = self.synced_lsn

    @property
    def last_lsn(self) -> int:
        return self.base_lsn + len(self._entries)

    @property
    def last_term(self) -> int:
        return self._entries[-1].term if self._entries else self._base_term

    @property
    def membership(self) -> Membership:
        return self._memberships[-1][1]

    @property
    def is_changing_membership(self) -> bool:
        return self._memberships[-1][0] > self.commit_lsn

    def membership_at(self, lsn: int) -> Membership:
        return next(found for since, found in reversed(self._memberships) if since <= lsn)

    def point_at(self, lsn: int) -> SnapshotPoint:
        return SnapshotPoint(lsn, self.term_at(lsn), self.membership_at(lsn))

    def term_at(self, lsn: int) -> int:
        if lsn < self.base_lsn:
            raise IndexError(f"LSN {lsn} is compacted")
        return (
            self._entries[lsn - self.base_lsn - 1].term if lsn > self.base_lsn else self._base_term
        )

    def matches(self, lsn: int, term: int) -> bool:
        """Whether a leader's entry is ours. What we have compacted is committed, so it is."""
        return lsn < self.base_lsn or (lsn <= self.last_lsn and self.term_at(lsn) == term)

    def last_with_term_at_most(self, term: int, lsn: int) -> int:
        """Return the highest such LSN up to `lsn`, or one below the base if we hold none."""
        if lsn < self.base_lsn or self._base_term > term:
            return min(lsn, self.base_lsn - 1)
        held = bisect_right(self._entries, term, key=lambda entry: entry.term)
        return min(lsn, self.base_lsn + held)

    def entries_after(self, lsn: int, through: int, max_bytes: int) -> list[Entry]:
        """Return entries of at most `max_bytes` together, but always one if there is one."""
        start = lsn - self.base_lsn
        fitting = bisect_right(self._sizes, self._sizes[start] + max_bytes, start) - 1
        return self._entries[start : min(max(fitting, start + 1), through - self.base_lsn)]

    def bytes_between(self, after: int, through: int) -> int:
        base = self.base_lsn
        return self._sizes[max(through - base, 0)] - self._sizes[max(after - base, 0)]

    def reach_back(self, lsn: int, max_bytes: int) -> int:
        """Return the lowest LSN from which the entries through `lsn` fit in `max_bytes`."""
        return self.base_lsn + bisect_left(
            self._sizes, self._sizes[lsn - self.base_lsn] - max_bytes
        )

    def append(self, entries: Sequence[Entry]) -> None:
        self._add(entries)
        if self.changes and isinstance(last := self.changes[-1], AppendEntries):
            last.entries.extend(entries)
        else:
            self.changes.append(AppendEntries(list(entries)))

    def merge(self, entries: Sequence[Entry]) -> None:
        """Take a leader's entries. Ours go only where a term differs, so a repeat cuts nothing."""
        for position, entry in enumerate(entries):
            if not self.matches(entry.lsn, entry.term):
                if entry.lsn <= self.last_lsn:
                    self._truncate_after(entry.lsn - 1)
                self.append(entries[position:])
                return

    def commit_through(self, lsn: int) -> None:
        self.commit_lsn = max(self.commit_lsn, lsn)

    def take_changes(self) -> list[LogChange]:
        changes, self.changes = self.changes, []
        self._syncing_lsn = self.last_lsn
        return changes

    def on_synced(self) -> None:
        self.synced_lsn = self._syncing_lsn

    def compact(self, snapshot: Snapshot, through: int) -> None:
        """Adopt a snapshot of entries that we hold, and forget those up to `through`."""
        point = snapshot.point
        self.snapshot = snapshot
        later = [(lsn, membership) for lsn, membership in self._memberships if lsn > point.lsn]
        self._memberships = [(point.lsn, point.membership), *later]
        if through > self.base_lsn:
            count = through - self.base_lsn
            self.base_lsn, self._base_term = through, self.term_at(through)
            del self._entries[:count], self._sizes[:count]

    def install(self, snapshot: Snapshot) -> None:
        """Adopt another controller's snapshot, which lies beyond what we know to be committed."""
        point = snapshot.point
        if not self.matches(point.lsn, point.term):
            self._distrust_after(self.commit_lsn)
            self.base_lsn, self._base_term = point.lsn, point.term
            self._entries, self._sizes, self._memberships = [], [0], []
            self.changes.append(RestartAfter(point.lsn))
        self.commit_through(point.lsn)
        self.compact(snapshot, point.lsn)

    def _add(self, entries: Sequence[Entry]) -> None:
        self._entries += entries
        size = self._sizes[-1]
        for entry in entries:
            size += len(entry.payload) + ENTRY_OVERHEAD_BYTES
            self._sizes.append(size)
            if entry.kind is EntryKind.MEMBERSHIP and entry.lsn > self._memberships[-1][0]:
                self._memberships.append((entry.lsn, Membership.decode(entry.payload)))

    def _truncate_after(self, lsn: int) -> None:
        if lsn < self.commit_lsn:
            raise AssertionError(f"a leader contradicts committed entry {lsn + 1}")
        kept = lsn - self.base_lsn
        del self._entries[kept:], self._sizes[kept + 1 :]
        while self._memberships[-1][0] > lsn:
            self._memberships.pop()
        self._distrust_after(lsn)
        self.changes.append(TruncateAfter(lsn))

    def _distrust_after(self, lsn: int) -> None:
        # A sync that is under way covers the entries that were dropped, not their replacements.
        self.synced_lsn = min(self.synced_lsn, lsn)
        self._syncing_lsn = min(self._syncing_lsn, lsn)
