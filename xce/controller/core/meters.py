"""What a controller counts and times about itself. No decision depends on any of it."""

from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

from xce.model.monitor_messages import JobCount, Spread, Vitals
from xce.state.tables import State

_MS, _SECOND = 1000, 1_000_000
_SHORT_US = tuple(
    int(each * _MS) for each in (0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10_000)
)
_WAIT_US = tuple(
    int(each * _SECOND) for each in (0.1, 1, 10, 60, 300, 900, 3600, 4 * 3600, 24 * 3600)
)


class Instruments(NamedTuple):
    """The host's. The core's own time stands still during a turn, and counts whole milliseconds."""

    clock_us: Callable[[], int] = int
    resident_bytes: Callable[[], int] = int
    cpu_ms: Callable[[], int] = int


class Histogram:
    def __init__(self, bounds_us: tuple[int, ...] = _SHORT_US) -> None:
        self._bounds_us = bounds_us
        self._counts = [0] * (len(bounds_us) + 1)
        self._total_us = 0

    def observe(self, time_us: int) -> None:
        self._counts[bisect_left(self._bounds_us, time_us)] += 1
        self._total_us += time_us

    def spread(self) -> Spread:
        return Spread(self._bounds_us, tuple(self._counts), min(self._total_us, 2**63))


class Meters:
    def __init__(self, instruments: Instruments, wall_ms: int) -> None:
        self.clock_us = instruments.clock_us
        self.elections = self.stalls = 0
        self.sync, self.commit, self.scheduling = Histogram(), Histogram(), Histogram()
        self.loop_lag, self.job_wait = Histogram(), Histogram(_WAIT_US)
        self._instruments, self._started_ms = instruments, wall_ms

    def vitals(self, state: State, connections: int) -> Vitals:
        counts = sorted(state.jobs.counts.items())
        return Vitals(
            started_ms=self._started_ms,
            elections=self.elections,
            stalls=self.stalls,
            connections=connections,
            resident_bytes=self._instruments.resident_bytes(),
            cpu_ms=self._instruments.cpu_ms(),
            sync=self.sync.spread(),
            commit=self.commit.spread(),
            scheduling=self.scheduling.spread(),
            loop_lag=self.loop_lag.spread(),
            job_wait=self.job_wait.spread(),
            jobs=tuple(JobCount(*key, count) for key, count in counts if count),
        )
