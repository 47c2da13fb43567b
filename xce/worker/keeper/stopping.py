"""Suspending processes so that none of them notices."""

import signal
import time
from collections import defaultdict

from xce.worker.keeper import procfs

LONGEST_WAIT_SECONDS = 0.25
PAUSE_SECONDS = 0.001


def stop_parents_first(processes: list[procfs.Process]) -> None:
    """A shell with job control that sees its child stop takes the terminal from it for good.

    A signal takes effect only when its process next runs, so each such shell is waited for.
    """
    by_pid = {each.pid: each for each in processes}
    groups: dict[int, list[procfs.Process]] = defaultdict(list)
    for each in processes:
        groups[each.group].append(each)
    give_up = time.monotonic() + LONGEST_WAIT_SECONDS
    signalled: set[int] = set()
    for group, members in groups.items():
        for parent in filter(None, (by_pid.get(each.parent) for each in members)):
            if parent.group in signalled and parent.session == members[0].session:
                while _runs(parent.pid) and time.monotonic() < give_up:
                    time.sleep(PAUSE_SECONDS)
        procfs.signal_groups(members, signal.SIGSTOP)
        signalled.add(group)


def _runs(pid: int) -> bool:
    found = procfs.process(pid)
    return found is not None and not (found.is_stopped or found.is_zombie)
