"""Which processes belong to which attempt, and when an attempt's last one is gone.

The keeper is a subreaper, so every process of every job descends either from a job's first
process or from an orphan that is now the keeper's child. Only those orphans need an owner.
A cgroup settles which job an orphan is of. Without one, its session or its marker does.
"""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from xce.model.attempts import AttemptId
from xce.model.job_ids import format_job_id
from xce.worker.core.history import Spawned
from xce.worker.core.supervision import NEVER
from xce.worker.keeper import contained, procfs
from xce.worker.keeper.log import log
from xce.worker.keeper.stopping import stop_parents_first

# What a job leaves behind gets this long to finish, as `exec > >(tee log)` needs.
LINGER_MS = 200
# A process that is in an exec has no environment to read, so it is looked at again.
SECOND_LOOK_MS = 2
LONGEST_EXEC_MS = 1000
# A process that is stuck in the kernel, or is another user's, must not hold a result for ever.
UNKILLABLE_MS = 5000
# A process may found a group between being found and being stopped, so it is looked for again.
SUSPEND_PASSES = 5


class Exit(NamedTuple):
    attempt: AttemptId
    exit_code: int
    signal: int
    cpu_ms: int = 0
    largest_bytes: int = 0  # The peak of its largest process, by the kernel's account.
    pid: int = 0


@dataclass(slots=True, eq=False)
class _Tree:
    first: Spawned
    marker: bytes
    is_contained: bool = False
    exit: Exit | None = None  # Of the first process.
    cpu_ms: int = 0  # This and the next are of the processes that the keeper has reaped.
    largest_bytes: int = 0
    terminating: bool = False
    doomed_ms: int = NEVER  # When whatever is left gets SIGKILL.
    members: set[tuple[int, int]] = field(default_factory=set)  # As of the last signal.


@dataclass(slots=True)
class _Orphan:
    seen_ms: int
    owners: list[_Tree] | None = None  # Several if it could be any of theirs. None until known.
    killed_ms: int = NEVER

    @property
    def doomed_ms(self) -> int:
        return max((tree.doomed_ms for tree in self.owners or ()), default=0)


class Trees:
    def __init__(
        self, members_beside: Callable[[int], set[AttemptId] | None] = lambda _: None
    ) -> None:
        self._members_beside = members_beside
        self.next_sweep_ms = NEVER  # Beside the sweep that each SIGCHLD calls for.
        self._trees: dict[AttemptId, _Tree] = {}
        self._by_first_pid: dict[int, _Tree] = {}  # Until that process is reaped.
        self._ending: list[_Tree] = []
        self._orphans: dict[int, _Orphan] = {}

    def __contains__(self, attempt: AttemptId) -> bool:
        return attempt in self._trees

    @property
    def is_empty(self) -> bool:
        return not self._trees and self.next_sweep_ms == NEVER

    @property
    def has_orphans(self) -> bool:
        return bool(self._orphans)

    def add(
        self, attempt: AttemptId, pid: int, marker: bytes, is_contained: bool = False
    ) -> Spawned:
        process = procfs.process(pid)
        first = Spawned(attempt, pid, process.start_ticks if process else 0)
        self._trees[attempt] = self._by_first_pid[pid] = _Tree(first, marker, is_contained)
        return first

    def members(self, attempt: AttemptId) -> list[procfs.Process]:
        """Parents first. It has the orphans that `meet_orphans` has found."""
        if (tree := self._trees.get(attempt)) is None:
            return []
        roots = [pid for pid, orphan in self._orphans.items() if orphan.owners == [tree]]
        return procfs.with_descendants(roots if tree.exit else [*roots, tree.first.pid])

    def pids(self, attempt: AttemptId, now_ms: int) -> list[int]:
        """The first process first, or none at all once that has exited."""
        self.meet_orphans(now_ms)
        living = [each for each in self.members(attempt) if not each.is_zombie]
        if not living or living[0].pid != (tree := self._trees[attempt]).first.pid:
            return []
        if tree.is_contained:
            living = sorted(contained.inside(living), key=lambda each: each.start_ticks) or living
        return [each.pid for each in living]

    def reaped_cpu_ms(self, attempt: AttemptId) -> int:
        return self._trees[attempt].cpu_ms

    def deliver(self, attempt: AttemptId, number: int, now_ms: int) -> None:
        tree, targets = self._trees.get(attempt), self._targets(attempt, now_ms)
        # A runtime may have stopped itself along with its container.
        if tree and tree.is_contained and number != signal.SIGCONT:
            contained.signal_inside(targets, number)
        else:
            procfs.signal_groups(targets, number)

    def deliver_to_first(self, attempt: AttemptId, number: int, now_ms: int) -> None:
        self._targets(attempt, now_ms)
        for pid in self.pids(attempt, now_ms)[:1]:
            with suppress(OSError):
                os.kill(pid, number)

    def suspend(self, attempt: AttemptId, now_ms: int) -> None:
        stopped: set[int] = set()
        for _ in range(SUSPEND_PASSES):
            fresh = [each for each in self._targets(attempt, now_ms) if each.group not in stopped]
            if not fresh:
                return
            stop_parents_first(fresh)
            stopped.update(each.group for each in fresh)

    def resume(self, attempt: AttemptId, now_ms: int) -> None:
        procfs.signal_groups(reversed(self._targets(attempt, now_ms)), signal.SIGCONT)

    def terminate(self, attempt: AttemptId, now_ms: int) -> None:
        if tree := self._trees.get(attempt):
            tree.terminating = True
            self.deliver(attempt, signal.SIGTERM, now_ms)
            self.resume(attempt, now_ms)  # A stopped job can't act on SIGTERM.

    def kill(self, attempt: AttemptId, now_ms: int) -> None:
        if tree := self._trees.get(attempt):
            tree.doomed_ms = self.next_sweep_ms = now_ms
            procfs.signal_groups(self._targets(attempt, now_ms), signal.SIGKILL)

    def sweep(self, now_ms: int) -> list[Exit]:
        """Reap, kill what no running attempt can own, and return the attempts that are over."""
        self._reap(now_ms)
        self.meet_orphans(now_ms)
        self.next_sweep_ms = NEVER
        for tree in self._ending:  # The grace of a stop is not for a runtime's helpers.
            if tree.is_contained and not contained.inside(self.members(tree.first.attempt)):
                tree.doomed_ms = min(tree.doomed_ms, now_ms + LINGER_MS)
        unfinished: set[_Tree] = set()
        for pid, orphan in self._orphans.items():
            unfinished.update(self._deal_with(pid, orphan, now_ms))
        exits = [
            tree.exit._replace(cpu_ms=tree.cpu_ms, largest_bytes=tree.largest_bytes)
            for tree in self._ending
            if tree.exit and tree not in unfinished
        ]
        self._ending = [tree for tree in self._ending if tree in unfinished]
        for each in exits:
            tree = self._trees.pop(each.attempt)
            tree.doomed_ms = min(tree.doomed_ms, now_ms)  # For orphans that it shares.
        return exits

    def meet_orphans(self, now_ms: int) -> None:
        for pid in procfs.children(os.getpid()):
            if pid not in self._by_first_pid:
                orphan = self._orphans.setdefault(pid, _Orphan(now_ms))
                if orphan.owners is None:
                    orphan.owners = self._owners(pid, now_ms < orphan.seen_ms + LONGEST_EXEC_MS)
                if orphan.owners and len(orphan.owners) > 1:
                    orphan.owners = _by_container(pid, orphan.owners) or orphan.owners

    def _targets(self, attempt: AttemptId, now_ms: int) -> list[procfs.Process]:
        if (tree := self._trees.get(attempt)) is None:
            return []
        self.meet_orphans(now_ms)
        members = self.members(attempt)
        # A signal may kill the parents through which these are known.
        tree.members = {(each.pid, each.start_ticks) for each in members}
        return members

    def _deal_with(self, pid: int, orphan: _Orphan, now_ms: int) -> list[_Tree]:
        """Return the attempts whose end must wait for this orphan."""
        if orphan.owners is None:
            self._sweep_at(now_ms + SECOND_LOOK_MS)
            return self._ending
        if orphan.killed_ms == NEVER and orphan.doomed_ms <= now_ms:
            orphan.killed_ms = now_ms
            members = procfs.with_descendants([pid])
            for tree in orphan.owners:
                tree.members.update((each.pid, each.start_ticks) for each in members)
            procfs.signal_groups(members, signal.SIGKILL)
            _kill_child(pid)  # It may have changed its group since we looked.
        if orphan.killed_ms == NEVER:
            self._sweep_at(orphan.doomed_ms)
            return orphan.owners if all(tree.exit for tree in orphan.owners) else []
        if now_ms < orphan.killed_ms + UNKILLABLE_MS:
            self._sweep_at(orphan.killed_ms + UNKILLABLE_MS)
            return orphan.owners
        if orphan.owners:
            job = format_job_id(orphan.owners[0].first.attempt.job_id)
            log(f"process {pid} of job {job} survives SIGKILL")
            orphan.owners = []
        return []

    def _reap(self, now_ms: int) -> None:
        while True:
            try:
                pid, status, used = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not pid:
                return
            orphan, tree = self._orphans.pop(pid, None), self._by_first_pid.pop(pid, None)
            owners = [tree] if tree else (orphan and orphan.owners) or []
            if len(owners) == 1:
                owners[0].cpu_ms += round((used.ru_utime + used.ru_stime) * 1000)
                owners[0].largest_bytes = max(owners[0].largest_bytes, used.ru_maxrss * 1024)
            if tree:
                code = os.waitstatus_to_exitcode(status)
                exit_code = code if code >= 0 else 128 - code
                tree.exit = Exit(tree.first.attempt, exit_code, max(0, -code), pid=pid)
                if not tree.terminating:
                    tree.doomed_ms = min(tree.doomed_ms, now_ms + LINGER_MS)
                self._ending.append(tree)

    def _owners(self, pid: int, can_wait: bool) -> list[_Tree] | None:
        environment = procfs.environment(pid)
        process = procfs.process(pid)
        if process is None:  # /proc hides other users' processes.
            return list(self._trees.values())
        if tree := self._by_first_pid.get(process.session):
            return [tree]
        marker, trees = procfs.marker_in(environment), list(self._trees.values())
        if members := self._members_beside(pid):
            runs = {(each.job_id, each.number) for each in members}
            trees = [tree for key, tree in self._trees.items() if (key.job_id, key.number) in runs]
            if len(trees) == 1:
                return trees
        for tree in trees:
            if tree.marker == marker or (pid, process.start_ticks) in tree.members:
                return [tree]
        for tree in self._ending:
            if tree.first.pid == process.session:
                return [tree]
        if can_wait and (
            not process.is_loaded or (environment == b"" and process.environment_bytes)
        ):
            return None
        return [tree for tree in trees if tree.first.start_ticks <= process.start_ticks]

    def _sweep_at(self, when_ms: int) -> None:
        self.next_sweep_ms = min(self.next_sweep_ms, when_ms)


def _by_container(pid: int, trees: list[_Tree]) -> list[_Tree]:
    """A runtime's monitor may have shed both session and marker. Its container has the marker."""
    candidates = [tree for tree in trees if tree.is_contained]
    children = procfs.children(pid) if candidates else []
    markers = {procfs.marker_in(procfs.environment(child)) for child in children}
    return [tree for tree in candidates if tree.marker in markers]


def _kill_child(pid: int) -> None:
    try:
        os.kill(pid, signal.SIGKILL)
    except PermissionError:
        log(f"process {pid} is another user's, and can't be killed")
