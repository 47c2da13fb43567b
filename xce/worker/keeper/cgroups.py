"""A cgroup for each attempt, which its hooks and its tasks on this host share."""

import errno
import os
import signal
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from xce.model.attempts import AttemptId
from xce.model.limits import MIB
from xce.worker import layout
from xce.worker.core.keeper_messages import Launch
from xce.worker.core.supervision import NEVER
from xce.worker.keeper.hierarchies import Hierarchy, read, write

# What a process needs to get as far as its exec. A smaller limit is left to polling.
LEAST_MEMORY_BYTES = 16 * MIB
PERIOD_MICROSECONDS = 100_000
LEAST_QUOTA_MICROSECONDS = 1000
MOST_PROCESSES = 4 * 1024 * 1024  # The kernel's limit.
LOWEST_WEIGHTS = {1: ("cpu.shares", 2), 2: ("cpu.weight", 1)}  # By version.
FIRST_RETRY_MS, LONGEST_RETRY_MS = 5, 5000


@dataclass(slots=True)
class _Group:
    directories: list[tuple[Hierarchy, str]] = field(default_factory=list)
    members: set[AttemptId] = field(default_factory=set)
    memory: tuple[int, str] | None = None  # The version and the directory, if it has a limit.


class Entry(NamedTuple):
    """A process joins by writing 0 to each of `files`."""

    files: tuple[str, ...] = ()
    # If given, the keeper can safely join for the moment of a spawn, and returns by these.
    way_back: tuple[str, ...] = ()
    is_nice: bool = False  # It must lower its own priority, since no cgroup does.


def _key_of(attempt: AttemptId) -> tuple[int, int]:
    return attempt.job_id, attempt.number


class Cgroups:
    def __init__(self, hierarchies: list[Hierarchy]) -> None:
        self.next_work_ms = NEVER
        self.limits_processes = any("pids" in each.controllers for each in hierarchies)
        self._weighs = any("cpu" in each.controllers for each in hierarchies)
        self._hierarchies = hierarchies
        self._groups: dict[tuple[int, int], _Group] = {}  # By job and attempt.
        self._doomed: set[str] = set()  # Directories that still have processes.
        self._retry_ms = FIRST_RETRY_MS

    def enter(self, attempt: AttemptId, launch: Launch) -> Entry:
        """`leave` must follow."""
        is_nice = launch.is_revocable and not self._weighs
        if not self._hierarchies:
            return Entry(is_nice=is_nice)
        key, name = _key_of(attempt), layout.name_of(AttemptId(*_key_of(attempt)))
        is_new, group = key not in self._groups, self._groups.setdefault(key, _Group())
        group.members.add(attempt)
        try:
            for hierarchy in self._hierarchies if is_new else ():
                self._make(group, hierarchy, f"{hierarchy.directory}/{name}", launch)
        except OSError:
            self.leave(attempt, 0)
            raise
        # Moving one thread spares v1 a lock that takes milliseconds.
        files = tuple(
            f"{directory}/{'tasks' if hierarchy.version == 1 else 'cgroup.procs'}"
            for hierarchy, directory in group.directories
        )
        is_slow = launch.is_revocable or 0 < launch.millicpus < 1000
        is_roomy = not (group.memory or is_slow or launch.processes == 1)
        if not (is_new and is_roomy and all(each.version == 1 for each, _ in group.directories)):
            return Entry(files, is_nice=is_nice)
        homes = (os.path.dirname(hierarchy.directory) for hierarchy, _ in group.directories)
        return Entry(files, tuple(f"{home}/tasks" for home in homes))

    def leave(self, attempt: AttemptId, now_ms: int) -> None:
        """After its last member, whatever is still in the cgroup is killed."""
        if group := self._groups.get(key := _key_of(attempt)):
            group.members.discard(attempt)
            if not group.members:
                del self._groups[key]
                self._doom([directory for _, directory in group.directories], now_ms)

    def kill_all(self, now_ms: int) -> None:
        """For what an earlier keeper left."""
        for hierarchy in self._hierarchies:
            with os.scandir(hierarchy.directory) as entries:
                self._doom([entry.path for entry in entries if entry.is_dir()], now_ms)

    def work(self, now_ms: int) -> None:
        if now_ms >= self.next_work_ms:
            self._doomed = {each for each in self._doomed if not _remove(each)}
            self._retry_ms = min(2 * self._retry_ms, LONGEST_RETRY_MS)
            self.next_work_ms = now_ms + self._retry_ms if self._doomed else NEVER

    @property
    def is_settling(self) -> bool:
        """Whether a cgroup is left that may yet be removed soon."""
        return bool(self._doomed) and self._retry_ms < LONGEST_RETRY_MS

    def close(self) -> None:
        for hierarchy in self._hierarchies:
            with suppress(OSError):
                os.rmdir(hierarchy.directory)

    def members_beside(self, pid: int) -> set[AttemptId] | None:
        """The attempt and tasks whose cgroup the process is in, or None if it is in none."""
        with suppress(OSError):
            for line in read(f"/proc/{pid}/cgroup").splitlines() if self._groups else ():
                base, _, name = line.rpartition("/")
                is_ours = self._hierarchies[0].directory.endswith("/" + base.rpartition("/")[2])
                attempt = layout.attempt_named(f"{name}.") if is_ours else None
                if attempt and (group := self._groups.get(_key_of(attempt))):
                    return group.members
        return None

    def peak_if_out_of_memory(self, attempt: AttemptId) -> int:
        """Zero unless the kernel has killed one of its processes at its own limit."""
        group = self._groups.get(_key_of(attempt))
        if group is None or group.memory is None:
            return 0
        version, directory = group.memory
        with suppress(OSError, ValueError):
            text = read(f"{directory}/memory.{'events' if version == 2 else 'oom_control'}")
            events = dict(line.split() for line in text.splitlines())
            if not int(events.get("oom_kill", 0)):
                return 0
            # The kernel also kills when the whole host is out of memory.
            if version == 2:
                return int(read(f"{directory}/memory.max")) if int(events["oom"]) else 0
            peak_bytes = int(read(f"{directory}/memory.max_usage_in_bytes"))
            is_at_limit = peak_bytes + MIB >= int(read(f"{directory}/memory.limit_in_bytes"))
            return peak_bytes if is_at_limit else 0
        return 0

    def _make(self, group: _Group, hierarchy: Hierarchy, directory: str, launch: Launch) -> None:
        controllers, is_v2 = hierarchy.controllers, hierarchy.version == 2
        has_memory = "memory" in controllers and launch.memory_bytes > 0
        has_cpus = "cpu" in controllers and launch.millicpus > 0
        # Weights count among siblings, so even a job with no limit on its CPUs must be one.
        if not (has_memory or "cpu" in controllers or "pids" in controllers):
            return
        self._doomed.discard(directory)
        with suppress(FileExistsError):
            os.mkdir(directory)
        group.directories.append((hierarchy, directory))
        os.chmod(directory, 0o755)
        if "pids" in controllers and launch.processes:
            write(f"{directory}/pids.max", min(launch.processes, MOST_PROCESSES))
        if has_cpus:
            quota = max(LEAST_QUOTA_MICROSECONDS, launch.millicpus * PERIOD_MICROSECONDS // 1000)
            _write_quota(f"{directory}/cpu.{'max' if is_v2 else 'cfs_quota_us'}", quota)
        if "cpu" in controllers and launch.is_revocable:
            name, weight = LOWEST_WEIGHTS[hierarchy.version]
            write(f"{directory}/{name}", weight)
        if has_memory:
            limit_bytes = max(launch.memory_bytes, LEAST_MEMORY_BYTES)
            write(f"{directory}/memory.{'max' if is_v2 else 'limit_in_bytes'}", limit_bytes)
            with suppress(FileNotFoundError, PermissionError):  # Swap may not be accounted for.
                if is_v2:
                    write(f"{directory}/memory.swap.max", 0)
                else:
                    write(f"{directory}/memory.memsw.limit_in_bytes", limit_bytes)
            group.memory = (hierarchy.version, directory)

    def _doom(self, directories: list[str], now_ms: int) -> None:
        if left := [each for each in directories if not _remove(each)]:
            self._doomed.update(left)
            self._retry_ms, self.next_work_ms = FIRST_RETRY_MS, now_ms + FIRST_RETRY_MS


def _write_quota(path: str, quota: int) -> None:
    try:
        write(path, quota)
    except OSError as error:
        if error.errno != errno.EINVAL:  # That means that the worker's own limit is lower.
            raise


def _remove(directory: str) -> bool:
    """Or else kill what is in it."""
    try:
        os.rmdir(directory)
    except FileNotFoundError:
        pass
    except OSError:
        for inner, _, _ in os.walk(directory, topdown=False):  # Root's jobs can make their own.
            with suppress(OSError):
                _kill(inner)
                os.rmdir(inner)
        return not os.path.exists(directory)
    return True


def _kill(directory: str) -> None:
    if os.path.exists(f"{directory}/cgroup.kill"):
        write(f"{directory}/cgroup.kill", 1)
        return
    with suppress(OSError):
        write(f"{directory}/pids.max", 0)  # So that no fork outruns the signals.
    for pid in map(int, read(f"{directory}/cgroup.procs").split()):
        if pid > 0:  # One of another namespace reads as 0.
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
