"""A job is what was asked for, and what has become of it."""

from enum import IntEnum, IntFlag

from xce.model.attempts import Attempt, AttemptResult, Checkpoint
from xce.model.conditions import Condition
from xce.model.health import HealthCheck
from xce.model.launch import Container, Fetch
from xce.model.record import Record
from xce.model.sessions import NoticeKind
from xce.model.tiers import Tier
from xce.model.values import Amount, Label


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
WAITING_STATES = frozenset({JobState.PENDING, JobState.HELD})
PLACED_STATES = frozenset({JobState.RUNNING, JobState.SUSPENDED, JobState.UNKNOWN})


class OnPartition(IntEnum):
    """What becomes of a job whose worker is cut off from the controllers for long."""

    REPLACE = 0  # The cluster gives it up for lost after a delay, though it may still run.
    STOP = 1  # Its worker ends it before that, so that a retry never overlaps it.
    WAIT = 2  # It is never given up.


class Input(IntEnum):
    """What a job reads from. `WriteInput` feeds a pipe or a terminal."""

    NONE = 0
    PIPE = 1
    TERMINAL = 2  # It also takes both output streams, which are spooled as stdout.


class Overwrite(IntEnum):
    """Which of a job's files each attempt empties first. The numbers are bits."""

    NONE = 0
    OUTPUT = 1
    ERROR = 2
    BOTH = 3


class Dialect(IntEnum):
    """Another scheduler, whose variables a job gets beside XCE's."""

    NONE = 0
    LSF = 1
    SLURM = 2  # The codes in its output paths are Slurm's too.


class IndexRange(Record, order=True):
    first: int
    last: int
    step: int = 1


class Constraint(Record, order=True):
    """On a host's label. `host` is a label that every host has, with its name as the value."""

    label: str
    values: tuple[str, ...] = ()  # The host has one of these,
    negated: bool = False  # or none of them.
    limit: int = 0  # In place of values: at most this many of a service's instances for each.


HOST_LABEL = "host"


class Remote(Record):
    """What a job tells the executor that leases it. XCE gives none of it a meaning."""

    namespace: str = ""
    annotations: tuple[Label, ...] = ()
    expose: tuple[int, ...] = ()  # Ports.
    spec: bytes = b""  # A job that has this needs no command, and then only an executor takes it.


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
    millicpus: int = 1000  # For each task.
    memory_bytes: int = 0  # For each task. It is both claimed and enforced.
    time_limit_ms: int = 0  # Zero means the queue's default, if it has one.
    retries: int = 0
    hold: bool = False
    key: str = ""  # The owner's idempotency key.
    on_partition: OnPartition = OnPartition.REPLACE
    gpus: int = 0  # For each task.
    resources: tuple[Amount, ...] = ()  # A host's are for each task, and shared ones for the job.
    require: str = ""  # A resource requirement.
    tolerations: tuple[Label, ...] = ()
    minimum_tasks: int = 1
    maximum_tasks: int = 1
    array: tuple[IndexRange, ...] = ()  # They may overlap. An element's own spec has none.
    array_cap: int = 0  # How many elements may be placed at once. Zero means all.
    after: str = ""  # A dependency expression.
    begin_ms: int = 0
    job_set: str = ""
    description: str = ""
    labels: tuple[Label, ...] = ()
    pre_exec: bytes = b""  # For /bin/sh.
    post_exec: bytes = b""
    warning_signal: int = 0  # With its aim, as `aimed` gives it.
    warning_ms: int = 0  # How long before the time limit that signal is sent.
    retry_memory_percent: int = 0  # Of its memory, for a retry after a memory kill: 200 doubles it.
    checkpoint_method: str = ""  # Empty means `signal`.
    input: Input = Input.NONE
    origin: str = ""  # The host that it was submitted from, by the client's own word.
    partition_delay_ms: int = 0  # For REPLACE. Zero means `transient_job_timeout`.
    tier: Tier = Tier.PREEMPTIBLE
    dedicated: bool = False  # It runs on the hosts that are dedicated to its owner, and no others.
    constraints: tuple[Constraint, ...] = ()
    ports: tuple[str, ...] = ()  # Names. Each gets a number on its first host.
    health: HealthCheck | None = None
    fetch: tuple[Fetch, ...] = ()
    container: Container | None = None
    reservation: int = 0  # It runs inside that one.
    remote: Remote | None = None
    overwrite: Overwrite = Overwrite.NONE
    dialect: Dialect = Dialect.NONE


class Variant(Record):
    """One of many jobs that are submitted together: a template, with these fields in its place."""

    template: int  # Its position, from 0.
    arguments: tuple[bytes, ...] = ()
    name: str = ""
    key: str = ""
    output: bytes = b""
    error: bytes = b""


class Suspension(IntFlag):
    """The causes for which a job is suspended. It runs when none is left."""

    USER = 1
    WINDOW = 2
    LOAD = 4
    PREEMPTION = 8  # The only one under which it gives up its CPUs and slots.


class Stopping(Record):
    """A wish that a placed job end, which stands until its worker reports."""

    then: JobState  # CANCELLED, FAILED, PENDING or HELD.
    why: str
    grace_ms: int
    unless_done: bool = False  # A job that has exited by itself meanwhile keeps its result.


class Orders(Record):
    """What stands for the current attempt, and is dropped with it."""

    stopping: Stopping | None = None
    signal_count: int = 0  # How many were ever sent,
    signals: tuple[int, ...] = ()  # and the latest of them.
    suspension: int = 0  # Bits of `Suspension`.
    suspended_since_ms: int = 0
    result: AttemptResult | None = None  # The job's own process has ended, and some task has not.
    healthy_since_ms: int = 0


NO_ORDERS = Orders()


class Event(Record):
    at_ms: int
    user: str  # Empty for the cluster itself.
    text: str


class ArrayProgress(Record):
    """Elements have rows of their own only once they differ from the rest."""

    size: int
    counts: tuple[int, ...]  # Of all elements, by `JobState` less one.
    rest: JobState  # PENDING, HELD or CANCELLED.
    rest_count: int
    cursor: int = 0  # Every element before this position has a row.
    rest_reason: str = ""
    rest_finished_ms: int = 0

    def count(self, *states: JobState) -> int:
        return sum(self.counts[state - 1] for state in states)


class Tie(Record):
    """Binds a job to a session: it is a reservation's placeholder, or else a framework's task."""

    session: int = 0
    reservation: int = 0
    gang: int = 0  # The first of the placeholders that start together. Their ids follow on.
    gang_size: int = 0
    prefer: str = ""  # A host.
    is_booked: bool = False  # Its place is kept until its begin time.
    patience_ms: int = 0  # When it is rejected, if it still waits.
    ending: NoticeKind = NoticeKind.NONE  # Why a placeholder is on its way out.
    caches: bool = False
    told: int = 0  # The session's latest word of it: a `NoticeKind`, or a task's `JobState`.
    task: str = ""
    inside: str = ""  # As in `Account`.
    volumes: tuple[int, ...] = ()


class Job(Record):
    id: int
    user: str
    spec: JobSpec  # With its queue's defaults filled in, and without its script and environment.
    script: int  # The id of a blob, or zero.
    environment: int
    state: JobState  # An array's is worked out from its elements'.
    submitted_ms: int
    finished_ms: int = 0
    reason: str = ""
    attempts: tuple[Attempt, ...] = ()  # The latest ones, oldest first.
    orders: Orders | None = None
    retries_used: int = 0
    setbacks: int = 0  # Requeues that nobody asked for: pre-exec, exit codes and host faults.
    condition: Condition | None = None  # With names bound to ids. It is dropped once it holds.
    not_before_ms: int = 0  # Zeroed once that time has come.
    avoids: tuple[str, ...] = ()  # Workers that it is not sent to again, and `LABEL=VALUE`s.
    array: ArrayProgress | None = None
    events: tuple[Event, ...] = ()  # The latest of those that attempts don't tell.
    checkpoint_request: Checkpoint | None = None  # It stays, answered, for whoever waits for it.
    checkpoint: Checkpoint | None = None  # The latest good one. Later attempts restart from it.
    fingerprint: int = 0  # With a key: a checksum of the spec as it was submitted.
    revision: int = 0  # How often it has been modified.
    may_be_root: bool = False  # An admin named root submitted it.
    service: int = 0  # The id of the service that made it,
    instance: int = 0  # and for which instance.
    tie: Tie | None = None


def is_placeholder(job: Job) -> bool:
    return job.tie is not None and job.tie.reservation != 0


class Standing(Record):
    """All that a dependency can ask about one job or element."""

    state: JobState
    exit_code: int  # Of its latest attempt.
    post_exit_code: int
    has_started: bool


class PastJob(Record):
    """A finished job, for a dependency that may outlive its row."""

    id: int
    name: str
    standing: Standing
    array: tuple[IndexRange, ...] = ()
    counts: tuple[int, ...] = ()  # As in `ArrayProgress`.
    # Only for an array whose elements are paired: how most ended, and the others by index.
    usual: Standing | None = None
    unusual: tuple[tuple[int, Standing], ...] = ()


class JobAction(IntEnum):
    CANCEL = 0  # SIGTERM, then SIGKILL after a grace period. The job ends as `cancelled`.
    SIGNAL = 1  # Only deliver the signal. SIGKILL cancels at once.
    HOLD = 2
    RELEASE = 3
    FORCE_END = 4  # For admins: make it `cancelled` now, whatever its worker says.
    SUSPEND = 5
    RESUME = 6
    REQUEUE = 7  # Stop it if it runs, and run it again. A finished job too, while it is kept.
    MODIFY = 8
    CHECKPOINT = 9


class ActionOptions(Record):
    only_failed: bool = False  # REQUEUE: only what is `failed` or `lost`.
    hold: bool = False  # REQUEUE: leave it held.
    fresh: bool = False  # REQUEUE: drop its checkpoint.
    method: str = ""  # CHECKPOINT: empty means the job's own.
    kill: bool = False  # CHECKPOINT: then stop it, and leave it held.
    changes: JobSpec | None = None  # MODIFY: the new values
    changed: tuple[str, ...] = ()  # of these fields.


class JobFilter(Record):
    """An empty field matches everything."""

    states: tuple[JobState, ...] = ()
    user: str = ""
    queue: str = ""
    name: str = ""  # A glob.
    worker: str = ""  # Matches an array's elements, and never the array.
    project: str = ""
    job_set: str = ""
    labels: tuple[Label, ...] = ()  # All of them. One with no value matches any value.
