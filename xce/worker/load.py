"""LSF's load indices for this host."""

import math
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from xce.model.limits import KIB, MIB
from xce.model.values import Reading

FRESH_MS = 1000  # Rates over a shorter time are mostly noise.
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


class _Counters(NamedTuple):
    at_ms: int
    busy_seconds: float
    all_seconds: float
    pages: float
    disk_kib: float


class LoadIndices:
    def __init__(self, data_dir: Path, now_ms: int) -> None:
        self._data_dir = str(data_dir)
        self._before = _counters(now_ms)
        self._run_queue = os.getloadavg()[0]
        self._active_at = psutil.boot_time()
        self._readings: tuple[Reading, ...] = ()

    def read(self, now_ms: int) -> tuple[Reading, ...]:
        if not self._readings or now_ms >= self._before.at_ms + FRESH_MS:
            values = self._measure(now_ms)
            self._readings = tuple(Reading.of(name, round(values[name], 3)) for name in values)
        return self._readings

    def _measure(self, now_ms: int) -> dict[str, float]:
        before, after = self._before, _counters(now_ms)
        self._before = after
        seconds = max(after.at_ms - before.at_ms, 1) / 1000
        self._run_queue += (_runnable() - self._run_queue) * -math.expm1(-seconds / 15)
        minute, _, quarter = os.getloadavg()
        elapsed = after.all_seconds - before.all_seconds
        busy = (after.busy_seconds - before.busy_seconds) / elapsed if elapsed > 0 else 0.0
        logins = psutil.users()
        for login in logins:
            with suppress(OSError):
                if login.terminal:
                    typed_at = os.stat(f"/dev/{login.terminal}").st_atime
                    self._active_at = max(self._active_at, typed_at)
        values = {
            "r15s": self._run_queue,
            "r1m": minute,
            "r15m": quarter,
            "ut": min(busy, 1.0),
            "pg": (after.pages - before.pages) / seconds,
            "io": (after.disk_kib - before.disk_kib) / seconds,
            "ls": len({login.name for login in logins}),
            "it": (time.time() - self._active_at) // 60,
            "swp": psutil.swap_memory().free // MIB,
            "mem": psutil.virtual_memory().available // MIB,
        }
        with suppress(OSError):
            values["tmp"] = psutil.disk_usage(self._data_dir).free // MIB
        return {name: max(0.0, value) for name, value in values.items()}


def _counters(now_ms: int) -> _Counters:
    times, swap = psutil.cpu_times(), psutil.swap_memory()
    whole = sum(times) - times.guest - times.guest_nice  # Guests count as user time too.
    disk_bytes = 0
    with suppress(OSError, NotImplementedError):  # Some containers show no disks.
        for name, disk in psutil.disk_io_counters(perdisk=True).items():
            # Partitions, and volumes on top of disks, repeat their disks' traffic.
            if os.path.exists(f"/sys/block/{name}/device"):
                disk_bytes += disk.read_bytes + disk.write_bytes
    busy = whole - times.idle - times.iowait
    return _Counters(now_ms, busy, whole, (swap.sin + swap.sout) / _PAGE_BYTES, disk_bytes / KIB)


def _runnable() -> int:
    """How many threads want a CPU right now, other than this one."""
    with suppress(OSError, ValueError, IndexError), open("/proc/loadavg") as file:
        return max(0, int(file.read().split()[3].partition("/")[0]) - 1)
    return 0
