"""A job is what was asked for; an attempt is one run of it."""

from enum import IntEnum

from xce.model.record import Record


class JobState(IntEnum):
    PENDING = 1
    HELD = 2
    RUNNING = 3
    SUSPENDED = 4
    UNKNOWN = 5  # Its worker is silent.
    SUCCEEDED = 6
    FAILED = 7
    CANCELLED = 8
    LOST = 9


FINAL_STATES = frozenset({JobState.SUCCEEDED, JobState.FAILED, JobState.CANCELLED, JobState.LOST})
PLACED_STATES = frozenset({JobState.RUNNING, JobState.SUSPENDED, JobState.UNKNOWN})


class OnPartition(IntEnum):
    """What a worker does with a job once it has been cut off from the controllers for long."""

    WAIT = 0  # Keep it running, even if the cluster gives it up for lost.
    STOP = 1  # End it before the cluster can give it up, so that a retry never overlaps it.


class JobSpec(Record):
    """What to run and what it needs: a script, or else a program."""

    arguments: tuple[bytes, ...] = ()  # The program first. With a script, only its arguments.
    script: bytes = b""  # Run by its `#!` line, or else by /bin/sh.
    environment: bytes = b""  # `NAME=value` entries, each ended by a NUL byte.
    directory: bytes = b""  # Absolute. Empty means the home directory on the worker.
    umask: int = 0o022
    output: bytes = b""  # Relative to `directory`. Empty means the worker's spool.
    error: bytes = b""  # Likewise.
    name: str = ""
    queue: str = ""  # Empty means the default queue.
    project: str = ""
    priority: int = 0
    millicpus: int = 1000
    memory_bytes: int = 0
    time_limit_ms: int = 0  # Zero means none.
    retries: int = 0
    hold: bool = False
    key: str = ""  # The owner's idempotency key.
    on_partition: OnPartition = OnPartition.WAIT


class Ending(IntEnum):
    """How an attempt ended."""

    NONE = 0  # It has not.
    EXITED = 1  # By itself, or by a signal that XCE did not send to end it.
    NOT_STARTED = 2  # `exit_code` is the shell's usual one: 127, 126 or 1.
    TIME_LIMIT = 3
    STOPPED = 4  # The cluster asked for it. There is no exit code if it never started.
    LOST = 5  # Nobody saw it end, or it was stopped because its worker was cut off.


class AttemptId(Record, order=True):
    job_id: int
    number: int  # From 1.


NO_EXIT_CODE = -1


class AttemptResult(Record):
    """A worker's account of how an attempt ended."""

    job_id: int
    number: int
    ending: Ending
    exit_code: int = NO_EXIT_CODE  # 128 + the signal, for a process that a signal ended.
    signal: int = 0
    detail: str = ""  # For people: why it could not start, or why it was lost.
    run_ms: int = 0  # By the worker's monotonic clock; the report may come much later.


def void(attempt: AttemptId) -> AttemptResult:
    """What a worker's result becomes once the cluster that asked for it has been replaced.

    The successor can't know of restores after its backup, so it may give that number again.
    """
    detail = "its worker had run an attempt of this number for the cluster that this one replaces"
    return AttemptResult(attempt.job_id, attempt.number, Ending.LOST, detail=detail)


class Attempt(Record):
    number: int
    worker: str
    journal: str  # Only the worker that holds this journal may run it or report on it.
    started_ms: int
    finished_ms: int = 0
    ending: Ending = Ending.NONE
    exit_code: int = NO_EXIT_CODE
    signal: int = 0
    reason: str = ""


class Cancellation(Record):
    """A wish that a placed job end, which stands until its worker reports."""

    user: str
    grace_ms: int


class Job(Record):
    id: int
    user: str
    spec: JobSpec  # With its queue filled in, and without its script and environment.
    script: int  # The id of a blob, or zero.
    environment: int
    state: JobState
    submitted_ms: int
    finished_ms: int = 0
    reason: str = ""
    attempts: tuple[Attempt, ...] = ()
    cancellation: Cancellation | None = None
    # Signals for the current attempt: how many were ever sent, and the latest of them.
    signal_count: int = 0
    signals: tuple[int, ...] = ()
    earlier_attempts: int = 0  # Those from before a restore, which use up no retries.


class JobAction(IntEnum):
    CANCEL = 0  # SIGTERM, then SIGKILL after a grace period. The job ends as `cancelled`.
    SIGNAL = 1  # Only deliver the signal. SIGKILL cancels at once.
    HOLD = 2
    RELEASE = 3
    FORCE_END = 4  # For admins: make it `cancelled` now, whatever its worker says.
