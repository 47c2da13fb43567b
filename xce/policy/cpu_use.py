"""How much CPU the jobs that are not revocable really use, from what their workers report.

A job is taken at its recent peak for starts, and at what it has kept up for evictions. So an
evicted job does not fit again until the host has been quieter for a while, and nothing flaps.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from xce.model.attempts import AttemptId
from xce.model.claims import CPU
from xce.model.jobs import PLACED_STATES, Job, Suspension
from xce.model.tiers import Tier
from xce.state.ledger import Ledger
from xce.state.orders import orders_of

PEAK_REPORTS = 15  # A peak is remembered for at least this many, and fewer than twice as many.
NOISE_MILLICPUS = 100  # A host's use is rounded down to this, since few jobs are wholly idle.


@dataclass(slots=True)
class _Meter:
    """Of a job's own processes, or of one task. Rates are in thousandths of a CPU."""

    cpu_ms: int
    at_ms: int
    rates: int = 0
    latest: int = 0
    sustained: int = 0  # Over each of the last two intervals.
    peak: int = 0
    earlier_peak: int = 0

    def read(self, cpu_ms: int, at_ms: int) -> None:
        rate = max(0, cpu_ms - self.cpu_ms) * 1000 // (at_ms - self.at_ms)
        if self.rates % PEAK_REPORTS == 0:
            self.earlier_peak, self.peak = self.peak, 0
        self.sustained, self.peak = min(self.latest, rate), max(self.peak, rate)
        self.cpu_ms, self.at_ms, self.latest, self.rates = cpu_ms, at_ms, rate, self.rates + 1


class _Use(NamedTuple):
    explained: int = 0  # Claimed CPUs for which the rates stand in.
    peak: int = 0
    sustained: int = 0


@dataclass(slots=True)
class _HostUse:
    meters: dict[int, dict[AttemptId, _Meter]] = field(default_factory=dict)  # By job.
    uses: dict[int, _Use] = field(default_factory=dict)
    total: _Use = field(default_factory=_Use)

    def set_use(self, job_id: int, use: _Use | None) -> None:
        old, new = self.uses.pop(job_id, _Use()), use or _Use()
        if use:
            self.uses[job_id] = use
        self.total = _Use(*(sum_ - a + b for sum_, a, b in zip(self.total, old, new, strict=True)))


class CpuUse:
    """None of it is logged, so a new primary starts with no rates."""

    def __init__(self) -> None:
        self._hosts: dict[str, _HostUse] = {}

    def on_usage(
        self, worker: str, job: Job, attempt: AttemptId, cpu_ms: int, at_ms: int, shortest_ms: int
    ) -> None:
        """For a current attempt. Two measurements close together would give a wild rate."""
        if job.spec.tier is Tier.REVOCABLE:
            return
        if (host := self._hosts.get(worker)) is None:
            host = self._hosts[worker] = _HostUse()
        meters = host.meters.setdefault(job.id, {})
        if (meter := meters.get(attempt)) is None:
            meters[attempt] = _Meter(cpu_ms, at_ms)
        elif at_ms - meter.at_ms >= max(1, shortest_ms):
            meter.read(cpu_ms, at_ms)
        self._count(worker, job)

    def on_job_changed(self, job: Job) -> None:
        for each in job.attempts[-1].hosts if self._hosts and job.attempts else ():
            if (host := self._hosts.get(each.worker)) and job.id in host.meters:
                if job.state not in PLACED_STATES:
                    host.meters[job.id].clear()
                self._count(each.worker, job)

    def on_task_ended(self, worker: str, job: Job, attempt: AttemptId) -> None:
        if (host := self._hosts.get(worker)) and host.meters.get(job.id, {}).pop(attempt, None):
            self._count(worker, job)

    def on_gone(self, worker: str) -> None:
        self._hosts.pop(worker, None)

    def surely_idle(self, ledger: Ledger, worker: str) -> int:
        """For starts. A job that has no rate yet counts as using its whole claim."""
        total = self._total(worker)
        guessed = max(0, ledger.used(worker, CPU) - total.explained)
        return max(0, ledger.capacity(worker, CPU) - guessed - _rounded(total.peak))

    def perhaps_idle(self, ledger: Ledger, worker: str) -> int:
        """For evictions. A job that has no rate yet counts as using nothing."""
        return max(0, ledger.capacity(worker, CPU) - _rounded(self._total(worker).sustained))

    def _total(self, worker: str) -> _Use:
        return host.total if (host := self._hosts.get(worker)) else _Use()

    def _count(self, worker: str, job: Job) -> None:
        host = self._hosts[worker]
        if not (meters := host.meters[job.id].values()):
            del host.meters[job.id]
            host.set_use(job.id, None)
            return
        explained = 0
        has_claim = not orders_of(job).suspension & Suspension.PREEMPTION
        if has_claim and all(each.rates for each in meters):
            tasks = sum(each.tasks for each in job.attempts[-1].hosts if each.worker == worker)
            explained = job.spec.millicpus * tasks
        peak = sum(max(each.peak, each.earlier_peak) for each in meters)
        host.set_use(job.id, _Use(explained, peak, sum(each.sustained for each in meters)))


def _rounded(millicpus: int) -> int:
    return millicpus - millicpus % NOISE_MILLICPUS
