"""Finding and killing the jobs of a keeper that died. They are no longer anyone's children."""

import os
import signal
import time
from contextlib import suppress

from xce.worker.clock import now_ms
from xce.worker.core.history import Spawned
from xce.worker.keeper import procfs
from xce.worker.keeper.log import log
from xce.worker.keeper.trees import UNKILLABLE_MS

PAUSE_SECONDS = 0.01


def kill_survivors(markers: set[bytes], firsts: tuple[Spawned, ...]) -> None:
    known = {(first.pid, first.start_ticks) for first in firsts}
    sessions = {first.pid for first in firsts}
    give_up_ms = now_ms() + UNKILLABLE_MS
    # A process in an exec shows no marker, so one look that finds nothing proves little.
    empty_looks = 0
    while markers and empty_looks < 2:
        found = _find(markers, known, sessions)
        empty_looks = 0 if found else empty_looks + 1
        if found and now_ms() > give_up_ms:
            log(f"these processes survive SIGKILL: {[each.pid for each in found]}")
            return
        for each in found:
            known.add((each.pid, each.start_ticks))
            with suppress(OSError):
                os.kill(each.pid, signal.SIGKILL)
        time.sleep(PAUSE_SECONDS)


def _find(
    markers: set[bytes], known: set[tuple[int, int]], sessions: set[int]
) -> list[procfs.Process]:
    everyone = [each for each in procfs.all_processes() if each.pid != os.getpid()]
    proven = [
        each
        for each in everyone
        if (each.pid, each.start_ticks) in known
        or procfs.marker_in(procfs.environment(each.pid)) in markers
    ]
    # A session's number may have been reused, so it counts only while a proven process is in it.
    ours = {each.session for each in proven if each.session in sessions or each.session == each.pid}
    roots = [*proven, *(each for each in everyone if each.session in ours)]
    members = procfs.with_descendants(each.pid for each in roots)
    return [each for each in members if not each.is_zombie and each.pid != os.getpid()]
