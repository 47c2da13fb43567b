"""How long syncs take: measured in a directory, and by each controller's own count."""

import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from xce.cli.doctor_checks.findings import Finding, ok, problem, skipped, warning
from xce.cli.doctor_checks.visits import Visit, answered
from xce.model.config import PersistSettings
from xce.model.monitor_messages import Spread
from xce.model.text import counted

SYNCS, MEASURE_SECONDS = 100, 1.0  # Whichever is reached first.
BLOCK_BYTES = 4096
SLOW_MS = 10
TOO_SLOW_MS = PersistSettings().sync_timeout_ms
# Of a controller's syncs. A few slow ones happen on any disk.
SLOW_SHARE, FEW_SLOW_SYNCS = 0.01, 2

_IN_MEMORY = ("tmpfs", "ramfs")
_REMOTE = ("nfs", "nfs4", "cifs", "smb3", "ceph", "lustre", "gpfs", "9p", "fuse.sshfs")
_FASTER = "Give the data directory a local SSD that no job or other busy program writes to."


def check_directory(data_dir: Path | None) -> Iterator[Finding]:
    if data_dir is None:
        yield skipped("this host", "Give --data-dir to measure a disk.")
        return
    subject, wanted = str(data_dir), Path(os.path.realpath(data_dir))
    # One that does not exist yet would be made on its parent's disk.
    place = next(each for each in (wanted, *wanted.parents) if os.path.lexists(each))
    try:
        times_ms = _time_syncs(place)
    except OSError as error:
        fix = "Run this as the daemon's user or as root, on a directory whose disk has room."
        yield problem(subject, f"Can't write and sync in {place}: {error.strerror}.", fix)
        return
    median_ms = statistics.median(times_ms)
    message = (
        f"A sync takes {median_ms:.2f} ms. The slowest of {len(times_ms)} took "
        f"{max(times_ms):.2f} ms."
    )
    if median_ms > TOO_SLOW_MS:
        yield problem(subject, message, _FASTER)
    elif median_ms > SLOW_MS:
        yield warning(subject, message, _FASTER)
    else:
        yield ok(subject, message)
    if (kind := _file_system(place)) in _IN_MEMORY:
        yield problem(subject, f"It is on {kind}, so a reboot would lose it all.", _FASTER)
    elif kind in _REMOTE:
        yield warning(subject, f"It is on {kind}, which hangs when its server does.", _FASTER)


def _time_syncs(directory: Path) -> list[float]:
    """The file has no name, so nothing is left even if this is killed."""
    times_ms: list[float] = []
    with tempfile.TemporaryFile(dir=directory, buffering=0) as file:
        while len(times_ms) < SYNCS and sum(times_ms) < MEASURE_SECONDS * 1000:
            began = time.perf_counter()
            file.write(os.urandom(BLOCK_BYTES))
            os.fdatasync(file.fileno())
            times_ms.append((time.perf_counter() - began) * 1000)
    return times_ms


def _file_system(directory: Path) -> str:
    device = directory.stat().st_dev
    try:
        mounts = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    except OSError:
        return ""
    number = f"{os.major(device)}:{os.minor(device)}"
    kinds = (line.split(" - ")[1].split()[0] for line in mounts if line.split()[2] == number)
    return next(kinds, "")


def check_controllers_syncs(visits: list[Visit]) -> Iterator[Finding]:
    fix = f"{_FASTER} Measure it there with `xce doctor --data-dir`."
    for visit, status in answered(visits):
        slow, total = status.slow_syncs, sum(visit.vitals.sync.counts) if visit.vitals else 0
        of_all = f"{slow} of {counted(total, 'sync')}" if total else counted(slow, "sync")
        message = f"Since it started, {of_all} took longer than `sync_timeout`."
        if visit.vitals and total:
            message += f" Half took {_median(visit.vitals.sync)}."
        if slow <= max(FEW_SLOW_SYNCS, total * SLOW_SHARE):
            yield ok(visit.subject, message)
        elif total and 2 * slow > total:
            yield problem(visit.subject, message, fix)
        else:
            yield warning(visit.subject, message, fix)


def _median(spread: Spread) -> str:
    for bound_us, count in zip(spread.bounds_us, accumulate(spread.counts), strict=False):
        if 2 * count >= sum(spread.counts):
            return f"at most {bound_us / 1000:g} ms"
    return f"more than {max(spread.bounds_us, default=0) / 1000:g} ms"
