"""What a worker tells the cluster about its host."""

import os
from contextlib import suppress

from xce.model import limits
from xce.model.workers import HostFacts


def host_facts(cpus: int | None, memory_bytes: int | None) -> HostFacts:
    """Whatever is not given is measured."""
    if cpus is None:
        cpus = len(os.sched_getaffinity(0))
    if memory_bytes is None:
        memory_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    system = os.uname()
    return HostFacts(cpus, memory_bytes, f"{system.sysname.lower()}-{system.machine}", _model())


def _model() -> str:
    with suppress(OSError), open("/proc/cpuinfo", errors="replace") as file:
        for line in file:
            if line.startswith("model name"):
                return " ".join(line.partition(":")[2].split())[: limits.NAME_CHARACTERS]
    return ""
