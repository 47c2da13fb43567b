"""Watching how the controllers and the cluster fare, and turning their logs up."""

from enum import IntEnum

from xce.model.admin_messages import Repeatable
from xce.model.identity import Role
from xce.model.jobs import JobState
from xce.model.record import Record


class Spread(Record):
    """A histogram of times. `counts` has one more item than `bounds_us`, for all above them."""

    bounds_us: tuple[int, ...] = ()  # The highest time of each bucket.
    counts: tuple[int, ...] = ()
    total_us: int = 0


class JobCount(Record):
    queue: str
    state: JobState
    count: int  # An array counts as its elements.


class ReadVitals(Record):
    """Any controller answers `Vitals`."""


class Vitals(Record):
    """One controller's own counts, since it started."""

    started_ms: int
    elections: int  # That it has seen a primary come out of.
    stalls: int
    connections: int
    resident_bytes: int
    cpu_ms: int
    sync: Spread  # Of a batch of its log.
    commit: Spread  # From its proposal of an entry until it has applied it.
    scheduling: Spread  # Of one pass.
    loop_lag: Spread  # How late its timers were.
    job_wait: Spread  # From a job's submit to its first start.
    jobs: tuple[JobCount, ...] = ()  # By its own state, which may be behind.


class ReadTrend(Record):
    """Answered by `Trend`."""

    span_ms: int


class Sample(Record):
    at_ms: int
    pending: int
    held: int
    running: int  # All that hold resources.
    millicpus: int  # Of the workers that are not unavailable.
    used_millicpus: int
    memory_bytes: int
    used_memory_bytes: int
    gpus: int
    used_gpus: int
    started: int = 0  # First starts since the previous sample,
    waited_ms: int = 0  # and how long those jobs had waited in all.


class Trend(Record):
    samples: tuple[Sample, ...]  # Evenly spaced, and the last is now.


class ShowCaller(Record):
    """Any controller answers `CallerView`."""

    @property
    def stale(self) -> bool:
        return True


class CallerView(Record):
    user: str
    role: Role
    token: str  # Its id.
    expires_ms: int  # Zero means never.
    queues: tuple[str, ...]  # Those that they operate.


class LogLevel(IntEnum):
    """The numbers are those of Python's `logging`."""

    DEBUG = 10
    INFO = 20
    WARNING = 30
    ERROR = 40


class SetLogLevel(Repeatable):
    """To each controller, which answers `Counted`: 1 if it was meant. Or, unanswered, to a worker.

    The level lasts until the process ends.
    """

    level: LogLevel
    name: str = ""  # Of the one controller that is meant. Empty means all.


class SetWorkersLogLevel(Repeatable):
    """Answered by `Counted`: how many connected workers the primary has passed it on to."""

    level: LogLevel
    hosts: str  # A name, a glob, a host group or `all`.
