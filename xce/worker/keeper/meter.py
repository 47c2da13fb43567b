"""What jobs use, found by polling /proc, and which of them are over their memory limit.

An attempt and its tasks on this host are measured together, since they share that limit.
"""

import heapq
import itertools
import os
import resource
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import AttemptId, Usage
from xce.model.worker_messages import LiveUsage
from xce.worker.core.supervision import NEVER
from xce.worker.keeper import procfs
from xce.worker.keeper.trees import Exit, Trees

FIRST_LOOK_MS = 100  # Most short jobs are never looked at.
LIMITED_LOOK_MS = 250
LOOK_MS = 1000
SLICE_MS = 5
REST_FACTOR = 20  # Polling rests this many times as long as it has worked.
COUNTER_ERROR_BYTES = limits.MIB  # The kernel's page counts are approximate.
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


class Excess(NamedTuple):
    attempt: AttemptId
    used_bytes: int


@dataclass(slots=True, eq=False)
class _Group:
    limit_bytes: int
    measured_ms: int
    usages: dict[AttemptId, Usage] = field(default_factory=dict)
    fingerprint: int = 0  # Of the processes, when their memory was last read.
    processes: int = 0


class Meter:
    def __init__(self, trees: Trees) -> None:
        self._trees = trees
        self._groups: dict[tuple[int, int], _Group] = {}
        self._queue: list[tuple[int, int, _Group]] = []  # A heap. Empty groups are skipped.
        self._order = itertools.count()
        self._rest_until_ms = 0.0

    @property
    def next_look_ms(self) -> int:
        return max(self._queue[0][0], int(self._rest_until_ms)) if self._queue else NEVER

    def add(self, attempt: AttemptId, pid: int, limit_bytes: int, now_ms: int) -> None:
        group = self._groups.get((attempt.job_id, attempt.number))
        if group is None:
            group = self._groups[attempt.job_id, attempt.number] = _Group(limit_bytes, now_ms)
            heapq.heappush(self._queue, (now_ms + FIRST_LOOK_MS, next(self._order), group))
        group.usages[attempt] = Usage(pids=(pid,))

    def finish(self, ended: Exit) -> Usage:
        """A hook was never added, and has no usage."""
        key = (ended.attempt.job_id, ended.attempt.number)
        group = self._groups.get(key)
        if group is None or (seen := group.usages.pop(ended.attempt, None)) is None:
            return Usage()
        if not group.usages:
            del self._groups[key]
        if not self._groups:
            self._queue.clear()
        # At an exec, the kernel books the peak of the memory that is left, here the keeper's, to
        # the new program. So only a figure above the keeper's own can be the job's.
        own_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * limits.KIB
        is_the_jobs = ended.largest_bytes > own_bytes + COUNTER_ERROR_BYTES
        peak_bytes = max(seen.peak_memory_bytes, ended.largest_bytes if is_the_jobs else 0)
        return Usage(max(seen.cpu_ms, ended.cpu_ms), peak_bytes, 0, seen.pids)

    def processes(self, attempt: AttemptId) -> int:
        """With those of its tasks on this host, as they were last counted."""
        group = self._groups.get((attempt.job_id, attempt.number))
        return group.processes if group else 0

    def note_peak(self, attempt: AttemptId, peak_bytes: int) -> None:
        group = self._groups.get((attempt.job_id, attempt.number))
        if group and (usage := group.usages.get(attempt)):
            peak_bytes = max(usage.peak_memory_bytes, peak_bytes)
            group.usages[attempt] = replace(usage, peak_memory_bytes=peak_bytes)

    def usages(self) -> tuple[LiveUsage, ...]:
        return tuple(
            LiveUsage(attempt, usage, group.measured_ms)
            for group in self._groups.values()
            for attempt, usage in group.usages.items()
        )

    def look(self, now_ms: int) -> list[Excess]:
        if now_ms < self.next_look_ms:
            return []
        began, spent_ms, excesses = time.thread_time(), 0.0, []
        self._trees.meet_orphans(now_ms)
        # Finding the orphans costs as much for one group as for all, so take the nearly due too.
        while self._queue and self._queue[0][0] <= now_ms + FIRST_LOOK_MS // 2:
            group = heapq.heappop(self._queue)[2]
            if group.usages:
                group.measured_ms = now_ms
                excesses += self._check(group)
                due_ms = now_ms + (LIMITED_LOOK_MS if group.limit_bytes else LOOK_MS)
                heapq.heappush(self._queue, (due_ms, next(self._order), group))
            if (spent_ms := (time.thread_time() - began) * 1000) >= SLICE_MS:
                break
        self._rest_until_ms = now_ms + spent_ms * REST_FACTOR
        return excesses

    def _check(self, group: _Group) -> list[Excess]:
        used_bytes = self._measure(group)
        if not 0 < group.limit_bytes < used_bytes:
            return []
        # Processes that fork or exit while they are being read have their shares counted twice.
        group.fingerprint = 0
        used_bytes = min(used_bytes, self._measure(group))
        is_over = used_bytes > group.limit_bytes
        return [Excess(attempt, used_bytes) for attempt in group.usages] if is_over else []

    def _measure(self, group: _Group) -> int:
        """Update the usages. Return the bytes that count against the limit, if they may be over."""
        members = {attempt: self._trees.members(attempt) for attempt in group.usages}
        everyone = [each for processes in members.values() for each in processes]
        group.processes = len(everyone)
        fingerprint = hash(tuple((each.pid, each.resident_bytes, each.faults) for each in everyone))
        has_changed, group.fingerprint = fingerprint != group.fingerprint, fingerprint
        # Shares cost a walk of all page tables, which a lone process within its limit is spared.
        needs_shares = len(everyone) > 1 or any(
            0 < group.limit_bytes < each.resident_bytes for each in everyone
        )
        counted_bytes = 0
        for attempt, processes in members.items():
            before = group.usages[attempt]
            memory_bytes = before.memory_bytes
            if has_changed and needs_shares:
                shares = [procfs.memory_share(each) for each in _with_own_memory(processes)]
                memory_bytes = sum(share.all_bytes for share in shares)
                counted_bytes += sum(share.unreclaimable_bytes for share in shares)
            elif has_changed:
                memory_bytes = sum(each.resident_bytes for each in processes)
            ticks = sum(each.cpu_ticks for each in processes)
            cpu_ms = self._trees.reaped_cpu_ms(attempt) + ticks * 1000 // _TICKS_PER_SECOND
            living = (each.pid for each in processes if not each.is_zombie)
            group.usages[attempt] = Usage(
                max(before.cpu_ms, cpu_ms),
                max(before.peak_memory_bytes, memory_bytes),
                memory_bytes,
                tuple(dict.fromkeys((before.pids[0], *living)))[: limits.PIDS_KEPT],
            )
        return counted_bytes


def _with_own_memory(processes: list[procfs.Process]) -> list[procfs.Process]:
    """Between a vfork and its exec, a child shows all of its parent's memory as its own."""
    sizes = {each.pid: (each.virtual_bytes, each.resident_bytes) for each in processes}
    return [each for each in processes if sizes.get(each.parent) != sizes[each.pid]]
