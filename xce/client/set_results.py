"""What the clients return about job sets."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import asdict

from xce.client.result_base import Result, to_time
from xce.client.results import Job, job_result
from xce.model.jobs import JobState
from xce.model.views import JobView

# A set is in the first of these states that any of its jobs is in.
_PRECEDENCE = (
    *("running", "suspended", "unknown", "pending", "held"),
    *("failed", "lost", "cancelled", "succeeded"),
)


class SetSummary(Result):
    name: str
    user: str
    state: str
    counts: dict[str, int]  # By state. An array's elements count, and the array does not.
    submitted_at: datetime
    finished_at: datetime | None


class JobSet(SetSummary):
    jobs: tuple[Job, ...]


class SetTally:
    """Sums a set up without keeping its jobs."""

    def __init__(self) -> None:
        self._name = self._user = ""
        self._counts = [0] * len(JobState)
        self._submitted_ms = self._finished_ms = 0
        self._is_over = True

    def add(self, job: JobView) -> None:
        self._name, self._user = job.spec.job_set, job.user
        for place, count in enumerate(job.array.counts) if job.array else [(job.state - 1, 1)]:
            self._counts[place] += count
        self._submitted_ms = min(self._submitted_ms or job.submitted_ms, job.submitted_ms)
        self._finished_ms = max(self._finished_ms, job.finished_ms)
        self._is_over &= bool(job.finished_ms)

    def summary(self) -> SetSummary:
        counts = {state.name.lower(): self._counts[state - 1] for state in JobState}
        return SetSummary(
            name=self._name,
            user=self._user,
            state=next(state for state in _PRECEDENCE if counts[state]),
            counts=counts,
            submitted_at=to_time(self._submitted_ms),
            finished_at=to_time(self._finished_ms) if self._is_over else None,
        )


def set_result(jobs: Sequence[JobView]) -> JobSet:
    tally = SetTally()
    for job in jobs:
        tally.add(job)
    return JobSet(**asdict(tally.summary()), jobs=tuple(map(job_result, jobs)))
