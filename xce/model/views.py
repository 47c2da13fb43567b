"""What queries return."""

from enum import IntEnum

from xce.model.attempts import Attempt, AttemptResult, Checkpoint
from xce.model.jobs import ArrayProgress, Event, JobSpec, JobState
from xce.model.reasons import Cause
from xce.model.record import Record
from xce.model.values import Label, Reading
from xce.model.workers import HostFacts, Maintenance, WorkerState


class JobView(Record):
    id: int
    user: str
    spec: JobSpec  # Without its script and environment.
    has_script: bool
    state: JobState
    reason: str  # Why it waits, or why it did not succeed.
    submitted_ms: int
    finished_ms: int = 0  # Zero until its state is final.
    attempts: tuple[Attempt, ...] = ()  # Oldest first. A running one has its live usage.
    cause: Cause = Cause.NONE
    array: ArrayProgress | None = None
    events: tuple[Event, ...] = ()  # Without its submit, and its attempts' starts and ends.
    checkpoint_request: Checkpoint | None = None  # Answered once it has `finished_ms`.
    checkpoint: Checkpoint | None = None
    session: int = 0  # Of its framework or its holder.
    holds_for: int = 0  # The reservation whose placeholder it is.


class TaskView(Record):
    number: int
    worker: str
    rank: int
    pid: int = 0  # Zero until its worker has told, and if it could not start.
    result: AttemptResult | None = None


class ResourceView(Record):
    name: str
    capacity: int  # For one with a script, the latest reading.
    used: int
    instance: str = ""


class WorkerView(Record):
    name: str
    state: WorkerState
    since_ms: int
    facts: HostFacts  # With the type, model, labels and taints that `cluster.toml` gives it.
    used_millicpus: int
    used_memory_bytes: int
    jobs: int
    takes_jobs: bool  # False for a worker that keeps no journal.
    reason: str = ""  # Why it is closed or draining, or else the window or threshold that bars it.
    used_gpus: int = 0
    slots: int = -1  # Its slot limit, or -1.
    used_slots: int = 0
    cpu_factor: float = 1.0
    pools: tuple[str, ...] = ()
    resources: tuple[ResourceView, ...] = ()  # The site's own, that jobs can claim on this host.
    values: tuple[Reading, ...] = ()  # Its boolean and string resources.
    load: tuple[Reading, ...] = ()  # Indices and scripts' values. Empty until it has reported.
    problems: tuple[Label, ...] = ()  # Why a resource's script gives no value.
    maintenance: Maintenance | None = None
    dedicated: str = ""  # The owner whose dedicated jobs alone it runs.
    executor: int = 0  # The session whose node it is.


class QueueView(Record):
    name: str
    priority: int
    default: bool
    pending: int  # These count an array's elements.
    held: int
    running: int  # Suspended and unknown jobs too: all that hold resources.
    open: bool = True
    active: bool = True  # Also false outside its windows.
    reason: str = ""  # Why it is closed or inactive.
    description: str = ""
    suspended: int = 0
    max_time_ms: int = 0


class LimitView(Record):
    """One count under a limit. Those at zero are left out, unless the limit has no other."""

    name: str
    scope: str  # Such as "user alice, host w1". Empty for a limit in total.
    resource: str  # As the ledger names it, and in its unit.
    used: int
    allowed: int


class ShareView(Record):
    name: str  # Of a user, a user group or a project.
    weight: float
    past_cpu_ms: int  # Decayed.
    running_millicpus: int
    rank: int  # 1 goes first.


class ControllerRole(IntEnum):
    """The `responderRole` of a status reply."""

    STANDBY = 0
    CANDIDATE = 1
    PRIMARY = 2
    LEARNER = 3


class MemberView(Record):
    name: str
    address: str  # `host:port`, with an IPv6 host in brackets.
    voter: bool
