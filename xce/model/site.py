"""What `cluster.toml` says of queues, hosts, resources and how they are shared."""

from enum import IntEnum

from xce.model import limits
from xce.model.record import Record
from xce.model.values import Label, Reading

DEFAULT_POOL = "default"
SIGNAL_METHOD = "signal"

# Names, globs and groups' names. `all` is everyone, and an entry that starts with `!` is left out.
# With no entry but exclusions, or none at all, it is everyone else.
Members = tuple[str, ...]


class Group(Record):
    name: str
    members: Members  # A group with none is empty.


class Period(Record):
    """Minutes from Sunday 00:00 by the local clock. It may wrap, and lasts a week at most."""

    opens: int
    closes: int


class Window(Record):
    text: str  # For people.
    time_zone: str
    periods: tuple[Period, ...]


class Threshold(Record):
    """On a load index or a numeric resource. A value beyond one, not at it, crosses it."""

    name: str
    schedule: float | None = None
    stop: float | None = None


class WhenPreempted(IntEnum):
    SUSPEND = 0
    REQUEUE = 1
    NEVER = 2


class Queue(Record):
    name: str
    priority: int = 30
    default: bool = False
    description: str = ""
    open: bool = True  # It accepts jobs.
    active: bool = True  # It starts them.
    users: Members = ()
    hosts: Members = ()
    pools: tuple[str, ...] = (DEFAULT_POOL,)
    require: str = ""
    accept_interval_ms: int = 0  # Between two starts of its jobs on one host.
    schedule_delay_ms: int = 0  # From a submit to the earliest start.
    default_time_ms: int = 0  # Zero means the maximum.
    max_time_ms: int = 0
    max_priority: int = limits.PRIORITY  # The highest that a user may give a job.
    pre_exec: str = ""
    post_exec: str = ""
    requeue_exit_codes: tuple[int, ...] = ()
    requeue_elsewhere_exit_codes: tuple[int, ...] = ()
    thresholds: tuple[Threshold, ...] = ()
    run_window: Window | None = None
    dispatch_window: Window | None = None
    preempts: Members = ()  # Queues, of those with a lower priority. Empty means none.
    when_preempted: WhenPreempted = WhenPreempted.SUSPEND
    hold_place: bool = True
    operators: Members = ()  # Of this queue and its jobs. Empty means none.
    scheduler: str = ""  # The external one that places its jobs, while it has a session.
    cache_ms: int = 0  # How long the resources of released reservations are kept for the next.


class QueueSwitch(Record):
    """What an operator has set. It stands until `cluster.toml` changes that key of that queue."""

    queue: str
    open: bool | None = None
    active: bool | None = None
    reason: str = ""


class HostRule(Record):
    """Rules apply in order, over what the worker says. `None` leaves a value as it is."""

    hosts: str  # A name, a glob, a host group's name or `all`.
    type: str | None = None
    model: str | None = None
    cpu_factor: float | None = None
    slots: int | None = None
    pools: tuple[str, ...] | None = None
    dispatch_window: Window | None = None
    labels: tuple[Label, ...] = ()  # These four merge by name.
    taints: tuple[Label, ...] = ()
    resources: tuple[Reading, ...] = ()
    thresholds: tuple[Threshold, ...] = ()
    any_user: bool | None = None  # A worker that is not root runs everyone's jobs, as itself.
    dedicated: str | None = None  # To this owner. Empty shares the host again.


class ResourceKind(IntEnum):
    NUMERIC = 0
    BOOLEAN = 1
    STRING = 2


class Instance(Record):
    """One value that some hosts share. A host belongs to the first instance that has it."""

    name: str  # Empty for the one that `shared = VALUE` makes.
    hosts: Members = ()
    value: Reading | None = None  # `None` if the resource has a script.


class Resource(Record):
    name: str
    kind: ResourceKind = ResourceKind.NUMERIC
    description: str = ""
    instances: tuple[Instance, ...] = ()  # With none, each host has a value of its own.
    script: str = ""  # For /bin/sh. It prints the value: for what jobs claim, how much is free.
    interval_ms: int = 15_000
    hosts: Members = ()  # Where the script may run.
    high_is_good: bool = True  # For `order` and thresholds.


class Cap(Record):
    resource: str  # As the ledger names it, or `jobs`.
    amount: int = 0  # In the ledger's unit,
    percent: float = 0.0  # unless this is above zero.


class Limit(Record):
    name: str
    caps: tuple[Cap, ...] = ()
    users: Members = ()
    queues: Members = ()
    projects: Members = ()
    hosts: Members = ()
    per_user: bool = False
    per_queue: bool = False
    per_project: bool = False
    per_host: bool = False


class Weight(Record):
    name: str
    weight: float


class FairShare(Record):
    half_life_ms: int = 7 * 24 * 3_600_000
    by_project: bool = False
    # Of users and user groups, or of projects. A user counts under their own name if it is here,
    # else under the first group that has them, else alone with `default_weight`.
    weights: tuple[Weight, ...] = ()
    default_weight: float = 1.0


class CheckpointMethod(Record):
    """The commands are for /bin/sh. With no `checkpoint` command, it sends `signal`."""

    name: str
    checkpoint: str = ""
    restart: str = ""  # Runs in place of the job's own command. Empty runs that again.
    signal: int = 10  # SIGUSR1.
    directory: str = ".xce-checkpoints"  # From the job's directory. Each job has its own in it.
    timeout_ms: int = 600_000
