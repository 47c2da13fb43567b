"""What the process can tell its core about itself."""

import os
import time
from pathlib import Path

from xce.controller.core.meters import Instruments


def _resident_bytes() -> int:
    try:
        pages = int(Path("/proc/self/statm").read_text().split()[1])
    except OSError:  # It may be out of descriptors, and that is no reason to stop.
        return 0
    return pages * os.sysconf("SC_PAGESIZE")


INSTRUMENTS = Instruments(
    clock_us=lambda: time.monotonic_ns() // 1000,
    resident_bytes=_resident_bytes,
    cpu_ms=lambda: time.process_time_ns() // 1_000_000,
)
