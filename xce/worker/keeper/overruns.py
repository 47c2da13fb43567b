"""Finding the attempts that are over a limit, beside the memory that `Meter` polls."""

import os
from contextlib import suppress
from typing import NamedTuple

from xce.model.attempts import AttemptId
from xce.model.units import format_size
from xce.worker import layout
from xce.worker.core.keeper_messages import Launch
from xce.worker.core.supervision import NEVER
from xce.worker.keeper.cgroups import Cgroups
from xce.worker.keeper.meter import Meter

LOOK_MS = 500


class Overrun(NamedTuple):
    attempt: AttemptId
    peak_bytes: int = 0  # If it ran out of memory.
    detail: str = ""  # Otherwise.


class Overruns:
    def __init__(self, spool: str, cgroups: Cgroups, meter: Meter) -> None:
        self.next_look_ms = NEVER
        self._spool, self._cgroups, self._meter = spool, cgroups, meter
        self._limits: dict[AttemptId, tuple[str, int, int]] = {}

    def watch(self, attempt: AttemptId, launch: Launch, now_ms: int) -> None:
        stem = f"{self._spool}/{layout.name_of(attempt)}"
        self._limits[attempt] = (stem, launch.output_bytes, launch.processes)
        self.next_look_ms = min(self.next_look_ms, now_ms + LOOK_MS)

    def forget(self, attempt: AttemptId) -> None:
        self._limits.pop(attempt, None)

    def look(self, now_ms: int) -> list[Overrun]:
        if now_ms < self.next_look_ms:
            return []
        self.next_look_ms = now_ms + LOOK_MS if self._limits else NEVER
        return list(filter(None, map(self.check, self._limits)))

    def check(self, attempt: AttemptId) -> Overrun | None:
        """Spooled output beyond its cap is cut off."""
        stem, output_bytes, processes = self._limits[attempt]
        is_flooding = output_bytes and _cut(stem, output_bytes)
        if peak_bytes := self._cgroups.peak_if_out_of_memory(attempt):
            return Overrun(attempt, peak_bytes)
        if is_flooding:
            detail = (
                f"wrote more than {format_size(output_bytes)} of output (`max_output`), and the "
                "rest was lost: submit it with --output and --error"
            )
            return Overrun(attempt, detail=detail)
        if not self._cgroups.limits_processes and 0 < processes < self._meter.processes(attempt):
            return Overrun(attempt, detail=f"had more than {processes} processes (`max_processes`)")
        return None


def _cut(stem: str, most_bytes: int) -> bool:
    was_cut = False
    for suffix in layout.STREAM_SUFFIXES:
        with suppress(OSError):
            if os.stat(stem + suffix).st_size > most_bytes:
                was_cut = True
                # Without waiting, since the job could hold a lease on its file.
                descriptor = os.open(stem + suffix, os.O_WRONLY | os.O_NONBLOCK)
                try:
                    os.ftruncate(descriptor, most_bytes)
                finally:
                    os.close(descriptor)
    return was_cut
