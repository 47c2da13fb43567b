"""What the clients return to those who watch the cluster."""

from datetime import datetime

from xce.client.result_base import Result
from xce.client.results import Job


class ClusterEvent(Result):
    """One item of `events`. docs/events.md lists the kinds and their states."""

    kind: str
    at: datetime
    cursor: str | None = None  # To resume behind this event. None until `ready`.
    id: str | None = None  # A job's id, or the name of a worker or a queue.
    state: str | None = None
    reason: str | None = None
    job: Job | None = None


class Sample(Result):
    """The cluster at one moment. Sizes are of the workers that are not unavailable."""

    at: datetime
    pending: int
    held: int
    running: int
    cpus: float
    cpus_used: float
    mem: int
    mem_used: int
    gpus: int
    gpus_used: int
    started: int  # Jobs that first started since the previous sample,
    mean_wait_ms: int | None  # and how long they had waited.


class Caller(Result):
    user: str
    role: str
    token: str  # Its id.
    expires_at: datetime | None
    operates: tuple[str, ...]  # The queues in which they may control anyone's jobs.
