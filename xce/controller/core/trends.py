"""The last day's use and queue depth. Every controller samples its own state, in memory."""

from bisect import bisect_right
from collections import Counter, deque

from msgspec.structs import replace

from xce.controller.core.meters import Histogram
from xce.model import limits
from xce.model.claims import CPU, GPU, MEMORY
from xce.model.jobs import PLACED_STATES, JobState
from xce.model.monitor_messages import Sample, Trend
from xce.model.workers import WorkerState
from xce.raft.timing import NEVER
from xce.state.tables import State

SAMPLE_MS = 5000
POINTS = 120
_LARGEST = 2**63


def sample_of(state: State, wall_ms: int) -> Sample:
    jobs: Counter[JobState] = Counter()
    for (_, job_state), count in state.jobs.counts.items():
        jobs[job_state] += count
    names = [name for name, each in state.workers.items() if each.state is WorkerState.OK]
    hosts, used = state.site.hosts, state.ledger.used
    amounts = [
        min(amount, _LARGEST)
        for resource in (CPU, MEMORY, GPU)
        for amount in (
            sum([hosts[name].capacity.get(resource, 0) for name in names]),
            sum([used(name, resource) for name in names]),
        )
    ]
    running = sum(jobs[each] for each in PLACED_STATES)
    return Sample(wall_ms, jobs[JobState.PENDING], jobs[JobState.HELD], running, *amounts)


class Trends:
    """A state that has not changed is not sampled again, so an idle controller stays asleep."""

    def __init__(self, job_wait: Histogram) -> None:
        self.deadline = NEVER
        self._job_wait = job_wait
        # Their `started` and `waited_ms` are running totals.
        self._samples: deque[Sample] = deque(maxlen=limits.TREND_MS // SAMPLE_MS + 1)
        self._started = self._waited_ms = 0
        self._sampled_lsn = 0
        self._next_ms = 0

    def on_applied(self, state: State) -> None:
        for job in state.first_started:
            waited_ms = max(0, state.now_ms - max(job.submitted_ms, job.spec.begin_ms))
            self._job_wait.observe(waited_ms * 1000)
            self._started += 1
            self._waited_ms += waited_ms

    def flush(self, state: State, now: int, wall_ms: int) -> None:
        if state.lsn != self._sampled_lsn and now >= self._next_ms:
            self._samples.append(self._latest(state, wall_ms))
            self._sampled_lsn, self._next_ms = state.lsn, now + SAMPLE_MS
        self.deadline = NEVER if state.lsn == self._sampled_lsn else self._next_ms

    def _latest(self, state: State, wall_ms: int) -> Sample:
        at_ms = max(wall_ms, self._samples[-1].at_ms) if self._samples else wall_ms
        return replace(sample_of(state, at_ms), started=self._started, waited_ms=self._waited_ms)

    def over(self, span_ms: int, state: State, wall_ms: int) -> Trend:
        """It begins no earlier than this controller's first sample."""
        samples = [*self._samples, latest := self._latest(state, wall_ms)]
        span_ms = min(span_ms, limits.TREND_MS)
        step_ms = max(SAMPLE_MS, span_ms // POINTS)
        # On a fixed grid, so that a chart's past stays as it is from one reading to the next.
        first_ms = (latest.at_ms - span_ms) // step_ms * step_ms
        points: list[Sample] = []
        started = waited_ms = 0
        for at_ms in (*range(first_ms, latest.at_ms, step_ms), latest.at_ms):
            if not (count := bisect_right(samples, at_ms, key=lambda each: each.at_ms)):
                continue
            then = samples[count - 1]
            if at_ms > first_ms:
                new = {"started": then.started - started, "waited_ms": then.waited_ms - waited_ms}
                points.append(replace(then, at_ms=at_ms, **new))
            started, waited_ms = then.started, then.waited_ms
        return Trend(tuple(points))
