"""What /proc says of processes. Any of them may vanish between two reads."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

MARKER = b"XCE_MARKER"
_HAS_CHILDREN_FILES = os.path.exists("/proc/thread-self/children")
_ENVIRONMENT_BYTES = 6 * 1024 * 1024  # The kernel's limit.
_ORDINARY_SIGNALS = 0x7FFBFEFF  # 1 to 31, but for SIGKILL and SIGSTOP.
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


class Process(NamedTuple):
    pid: int
    parent: int
    group: int
    session: int
    start_ticks: int
    is_zombie: bool
    is_loaded: bool  # False in the middle of an exec, and while it exits.
    environment_bytes: int
    cpu_ticks: int = 0  # With those of the children that it has waited for.
    virtual_bytes: int = 0
    resident_bytes: int = 0
    faults: int = 0
    is_stopped: bool = False


class MemoryShare(NamedTuple):
    """A page that several processes map is divided among them."""

    all_bytes: int
    unreclaimable_bytes: int  # Without the pages of files, which the kernel can simply drop.


def boot_id() -> str:
    return _read("/proc/sys/kernel/random/boot_id").decode().strip()


def process(pid: int) -> Process | None:
    # The name comes first, and may itself hold spaces and brackets.
    fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    if not fields:
        return None
    return Process(
        pid,
        parent=int(fields[1]),
        group=int(fields[2]),
        session=int(fields[3]),
        start_ticks=int(fields[19]),
        is_zombie=fields[0] in b"ZX" and int(fields[17]) <= 1,  # Other threads may still run.
        is_loaded=fields[23] != b"0",
        environment_bytes=int(fields[48]) - int(fields[47]),
        cpu_ticks=sum(map(int, fields[11:15])),
        virtual_bytes=int(fields[20]),
        resident_bytes=int(fields[21]) * _PAGE_BYTES,
        faults=int(fields[7]),
        is_stopped=fields[0] in b"Tt",
    )


def memory_share(each: Process) -> MemoryShare:
    fields = _fields(f"/proc/{each.pid}/smaps_rollup")
    if b"Pss" not in fields:  # It has gone, or hides its mappings.
        fields = _fields(f"/proc/{each.pid}/status")
    sizes = {
        name: int(text.split()[0]) * 1024
        for name, text in fields.items()
        if text.endswith(b" kB") and name != b"Name"
    }
    whole = sizes.get(b"Pss", sizes.get(b"VmRSS", 0))
    return MemoryShare(whole, whole - sizes.get(b"Pss_File", sizes.get(b"RssFile", 0)))


def handles(pid: int, signal: int) -> bool:
    """Whether the process catches the signal, or blocks it to take it in its own time."""
    fields = _fields(f"/proc/{pid}/status")
    mask, blocked = (int(fields.get(name, b"0"), 16) for name in (b"SigCgt", b"SigBlk"))
    # A shell blocks every signal for the moment of a fork, and would die of this one afterwards.
    if blocked & _ORDINARY_SIGNALS != _ORDINARY_SIGNALS:
        mask |= blocked
    # The signals that a process waits for are unblocked meanwhile.
    return bool(mask >> (signal - 1) & 1) or b"sigtimedwait" in _read(f"/proc/{pid}/wchan")


def root_mount(pid: int) -> tuple[bytes, ...] | None:
    """The device and directory of its `/`, if it is there to ask. No file system is touched."""
    try:
        mounts = [line.split() for line in _read(f"/proc/{pid}/mountinfo").splitlines()]
    except OSError:  # It is exiting.
        return None
    roots = [tuple(fields[2:4]) for fields in mounts if fields[4:5] == [b"/"]]
    return (roots[-1] if roots else ()) if mounts else None


def name_if_init(pid: int) -> bytes:
    """Empty unless it is the first process of its pid namespace."""
    fields = _fields(f"/proc/{pid}/status")
    return fields.get(b"Name", b"") if fields.get(b"NSpid", b"").split()[-1:] == [b"1"] else b""


def all_processes() -> list[Process]:
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [found for found in map(process, pids) if found]


def children(pid: int) -> list[int]:
    if not _HAS_CHILDREN_FILES:
        return [each.pid for each in all_processes() if each.parent == pid]
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    lists = (_read(f"/proc/{pid}/task/{thread}/children") for thread in threads)
    return [int(child) for text in lists for child in text.split()]


def with_descendants(pids: Iterable[int]) -> list[Process]:
    """Parents come before their children."""
    found: dict[int, Process] = {}
    waiting = list(pids)
    while waiting:
        pid = waiting.pop()
        if pid not in found and (each := process(pid)):
            found[pid] = each
            waiting += children(pid)
    return list(found.values())


def environment(pid: int) -> bytes | None:
    """As it was at the exec. None if we may not see it."""
    try:
        descriptor = os.open(f"/proc/{pid}/environ", os.O_RDONLY)
        try:
            return os.read(descriptor, _ENVIRONMENT_BYTES)  # In one read, which no exec can cut.
        finally:
            os.close(descriptor)
    except OSError:
        return None


def marker_in(environment: bytes | None) -> bytes:
    return (b"\0" + (environment or b"")).partition(b"\0" + MARKER + b"=")[2].partition(b"\0")[0]


def signal_groups(processes: Iterable[Process], signal: int) -> None:
    """Signal whole groups: a fork can't outrun that, and no process gets the signal twice.

    A job begins a session, so no group holds processes of two jobs.
    """
    for group in dict.fromkeys(each.group for each in processes):
        if group > 1 and group != os.getpgrp():
            with suppress(OSError, OverflowError):
                os.killpg(group, signal)


def _fields(path: str) -> dict[bytes, bytes]:
    lines = (line.partition(b":") for line in _read(path).split(b"\n"))
    return {name: text.strip() for name, _, text in lines}


def _read(path: str) -> bytes:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""
    try:
        return b"".join(iter(lambda: os.read(descriptor, 16384), b""))
    except (ProcessLookupError, PermissionError):
        return b""
    finally:
        os.close(descriptor)
