"""What the clients return about job sets."""

from collections.abc import Sequence
from datetime import datetime

from xce.client.results import Job, Result
from xce.model.jobs import JobState

# A set is in the first of these states that any of its jobs is in.
_PRECEDENCE = (
    *("running", "suspended", "unknown", "pending", "held"),
    *("failed", "lost", "cancelled", "succeeded"),
)


class JobSet(Result):
    name: str
    user: str
    state: str
    counts: dict[str, int]  # By state. An array's elements count, and the array does not.
    submitted_at: datetime
    finished_at: datetime | None
    jobs: tuple[Job, ...]


def set_result(jobs: Sequence[Job]) -> JobSet:
    counts = {state.name.lower(): 0 for state in JobState}
    for job in jobs:
        for state, count in (job.counts or {job.state: 1}).items():
            counts[state] += count
    ends = [job.finished_at for job in jobs if job.finished_at]
    return JobSet(
        name=jobs[0].set or "",
        user=jobs[0].user,
        state=next(state for state in _PRECEDENCE if counts[state]),
        counts=counts,
        submitted_at=min(job.submitted_at for job in jobs),
        finished_at=max(ends) if len(ends) == len(jobs) else None,
        jobs=tuple(jobs),
    )
