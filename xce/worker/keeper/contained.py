"""Telling a container's processes from those of its runtime, so that signals reach only the first.

A runtime would pass a signal on a second time, or die of it and take the image's mount along.
"""

import os
from contextlib import suppress

from xce.worker.keeper import procfs

# What runtimes put before the job's first process, to reap orphans and to pass signals on.
_INITS = (b"podman-init", b"catatonit", b"docker-init", b"appinit", b"sinit", b"bwrap")


def inside(processes: list[procfs.Process]) -> list[procfs.Process]:
    """Those with a root directory of their own."""
    host_root = procfs.root_mount(os.getpid())
    return [
        each
        for each in processes
        if not each.is_zombie
        and procfs.root_mount(each.pid) not in (None, host_root)
        and procfs.name_if_init(each.pid) not in _INITS
    ]


def signal_inside(processes: list[procfs.Process], number: int) -> None:
    """While there is no container, as during a pull, the runtime stands in for the job."""
    targets = inside(processes) or processes
    shared_groups = {each.group for each in set(processes).difference(targets)}
    procfs.signal_groups((each for each in targets if each.group not in shared_groups), number)
    for each in targets:
        if each.group in shared_groups:
            with suppress(OSError, OverflowError):
                os.kill(each.pid, number)
