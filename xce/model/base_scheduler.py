"""What a scheduler that knows only the base protocol sends, and is sent.

Amounts are in that protocol's units: `cpus` in CPUs and `mem` in MiB. schema/scheduler.capnp and
schema/settings.capnp explain the fields.
"""

from enum import IntEnum

from xce.model.dispatching import GivenReason
from xce.model.jobs import JobState
from xce.model.record import Record
from xce.model.site import ResourceKind
from xce.model.values import Label, Value
from xce.model.workers import WorkerState


class PlacedAmount(Record):
    name: str
    amount: float


class HostPlacement(Record):
    host: str
    resources: tuple[PlacedAmount, ...]


class JobPlacement(Record):
    job_id: int
    hosts: tuple[HostPlacement, ...]
    shared_resources: tuple[PlacedAmount, ...] = ()


class JobDescription(Record):
    queue: str
    user: str
    minimum_tasks: int
    maximum_tasks: int
    name: str
    project: str
    comment: str
    requirement: str


class SchedulerJob(Record):
    id: int
    description: JobDescription
    state: JobState
    placement: JobPlacement | None
    submitted_seconds: int
    queued_seconds: int
    started_seconds: int
    finished_seconds: int
    run_seconds: int


class SchedulerJobPage(Record):
    jobs: tuple[SchedulerJob, ...]
    total: int
    position: int = 0


class NewSchedulerJobs(SchedulerJobPage):
    """Jobs that were submitted after the table was pushed."""


class JobStarted(Record):
    job_id: int


class JobExited(Record):
    job_id: int


class JobFailed(Record):
    job_id: int


class NamedValue(Record):
    name: str
    value: Value


class ResourceValue(Record):
    name: str
    host: str  # Empty for a shared one.
    value: Value


class ValuesChanged(Record):
    values: tuple[ResourceValue, ...]


class ResourceValuePage(Record):
    values: tuple[ResourceValue, ...]
    total: int


class ResourceDefinition(Record):
    name: str
    description: str
    position: int
    kind: ResourceKind
    order: int
    flags: int
    interval_seconds: int


class ResourcePage(Record):
    resources: tuple[ResourceDefinition, ...]
    total: int


class MemberList(Record):
    name: str
    members: tuple[str, ...]
    excluded: tuple[str, ...]


class LoadThreshold(Record):
    name: str
    schedule: float
    stop: float


class WeekTime(Record):
    day: int
    hour: int
    minute: int


class WeeklyPeriod(Record):
    time_zone: str
    opens: WeekTime
    closes: WeekTime


class WeeklyWindow(Record):
    periods: tuple[WeeklyPeriod, ...]


class HostSizes(Record):
    type: str
    model: str
    cpu_factor: float
    cpus: int
    memory_mebibytes: float
    swap_mebibytes: float
    temporary_mebibytes: float


class SchedulerWorker(Record):
    name: str
    state: WorkerState
    facts: HostSizes | None = None
    dispatch_window: WeeklyWindow | None = None
    thresholds: tuple[LoadThreshold, ...] = ()
    resource_values: tuple[NamedValue, ...] = ()
    unavailable_since_seconds: int = 0


class SchedulerWorkerPage(Record):
    workers: tuple[SchedulerWorker, ...]
    total: int
    position: int = 0


class SchedulerQueue(Record):
    name: str
    flags: int
    state: int
    priority: int
    accept_interval: int
    scheduling_delay: int
    requirement: str
    users: MemberList
    hosts: MemberList
    thresholds: tuple[LoadThreshold, ...]
    pre_exec: str
    post_exec: str
    run_window: WeeklyWindow | None
    dispatch_window: WeeklyWindow | None


class LimitCap(Record):
    resource: str
    is_percent: bool
    amount: float


class LimitRule(Record):
    name: str
    users: MemberList
    queues: MemberList
    projects: MemberList
    hosts: MemberList
    cap: LimitCap
    per_user: bool
    per_queue: bool
    per_project: bool
    per_host: bool


class SchedulerConfig(Record):
    cluster_name: str
    variables: tuple[Label, ...]
    resources: tuple[ResourceDefinition, ...]
    queues: tuple[SchedulerQueue, ...]
    user_groups: tuple[MemberList, ...]
    host_groups: tuple[MemberList, ...]
    shared_values: tuple[NamedValue, ...]
    limits: tuple[LimitRule, ...]


class JoinAsScheduler(Record):
    """Answered by `Done`. It opens the session that has the connection's name."""


class PlaceJobs(Record):
    """Answered by `Done`, after a `DispatchFailed` for each job that did not start."""

    placements: tuple[JobPlacement, ...]


class DispatchFailed(Record):
    job_id: int
    status: int
    problem: str


class GiveReasons(Record):
    """`SetReasons`, in the connection's session."""

    reasons: tuple[GivenReason, ...] = ()
    cleared: tuple[int, ...] = ()


class SchedulerTable(IntEnum):
    """The numbers are those of `Get.table`."""

    JOBS = 0
    WORKERS = 1
    RESOURCES = 4
    RESOURCE_VALUES = 5


class ReadTable(Record):
    """Answered by the first page of the rows that match."""

    table: SchedulerTable
    job_id: int | None = None
    worker: str = ""
    resource: str = ""
