"""Why a job waits."""

from enum import IntEnum

from xce.model.jobs import JobState
from xce.model.record import Record


class Cause(IntEnum):
    """The numbers are part of the protocol. JSON has the names, in lower case."""

    NONE = 0  # It is not waiting.
    ABOUT_TO_START = 1
    HELD = 2
    DEPENDENCY = 3
    BEGIN_TIME = 4  # Also a queue's scheduling delay, and the pause after a failed pre-exec.
    QUEUE_INACTIVE = 5
    WINDOW = 6
    ARRAY_CAP = 7
    LIMIT = 8
    RESOURCES = 9  # There is enough, but it is in use.
    RESERVED = 10  # It is free, but kept for a job ahead.
    PREEMPTING = 11  # Its victims have yet to end.
    TOO_LARGE = 12
    NO_WORKERS = 13
    HOST_UNAVAILABLE = 14
    HOST_CLOSED = 15
    HOST_NOT_ALLOWED = 16  # By the queue's hosts or pools, or because the job avoids it.
    TAINT = 17
    SELECT = 18
    LOAD = 19
    ACCEPT_INTERVAL = 20
    SPAN = 21  # The hosts that have room don't hold enough tasks together.
    SUSPENDED = 22
    CONSTRAINT = 23
    DEDICATED = 24
    MAINTENANCE = 25
    SCHEDULER = 26  # An external one has its queue.
    RESERVATION = 27  # Its own has no room for it.
    GANG = 28  # It would fit, but not with the rest of its gang.


class HostReason(Record):
    """Hosts that can't take the job, for the same cause."""

    cause: Cause
    text: str  # Such as "3G of memory wanted, at most 2G free".
    count: int
    hosts: tuple[str, ...]  # The first few.
    resource: str = ""


class Explanation(Record):
    job_id: int
    state: JobState
    cause: Cause
    reason: str
    hosts: tuple[HostReason, ...] = ()  # The nearest to taking it first.
    limit: str = ""  # The name of the limit in the way.
    blockers: tuple[int, ...] = ()  # Some of the jobs in the way.
    estimated_start_ms: int = 0  # Zero where run times allow no estimate.
