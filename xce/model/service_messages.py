"""Requests about services. Each names one as `NAME`, `ENVIRONMENT/NAME` or with `OWNER/` first."""

from enum import IntEnum

from xce.model.identity import RequestId
from xce.model.jobs import JobSpec
from xce.model.record import Record
from xce.model.services import ServiceDefinition, ServiceRules, Update
from xce.model.values import Amount, Label


class ApplyService(Record):
    """Answered by `ServiceChanged`. The service is the caller's own."""

    definition: ServiceDefinition
    message: str = ""
    request: RequestId | None = None


class ServiceAction(IntEnum):
    SCALE = 0
    RESTART = 1  # It also starts instances that were stopped.
    STOP = 2  # They stay down until a restart or an apply.
    REMOVE = 3
    PAUSE = 4
    RESUME = 5
    ABORT = 6
    ROLL_BACK = 7
    PULSE = 8


class ControlService(Record):
    """Answered by `ServiceChanged`."""

    action: ServiceAction
    name: str
    instances: tuple[int, ...] = ()  # To restart or stop. None means all.
    count: int = 0  # To scale to.
    message: str = ""
    request: RequestId | None = None


class ServiceChanged(Record, tag="service_changed"):
    name: str  # In full.
    update: int = 0  # The update that it began or acted on, if any.
    changed: bool = True


class DiffService(Record):
    """Answered by `ServiceDiff`: what `ApplyService` would do."""

    definition: ServiceDefinition


class ServiceDiff(Record):
    name: str
    is_new: bool
    added: tuple[int, ...]
    removed: tuple[int, ...]
    changed: tuple[int, ...]
    unchanged: tuple[int, ...]
    earlier_jobs: tuple[JobSpec, ...]  # Each that a changed instance has now.
    earlier_rules: ServiceRules


class InstanceState(IntEnum):
    PENDING = 0
    STARTING = 1  # It runs, and has yet to pass its health check.
    RUNNING = 2
    THROTTLED = 3
    STOPPING = 4
    STOPPED = 5
    UNKNOWN = 6
    SUSPENDED = 7
    HELD = 8


class InstanceView(Record):
    number: int
    state: InstanceState
    version: int  # Of its job, or else of its next one.
    job_id: int = 0  # Its current job, or else its last.
    worker: str = ""
    host: str = ""  # The worker's address.
    ports: tuple[Amount, ...] = ()  # Each name, with its number.
    since_ms: int = 0  # When it started. For a throttled one, when it will.
    restarts: int = 0
    reason: str = ""
    links: tuple[Label, ...] = ()


class ServiceView(Record):
    owner: str
    environment: str
    name: str
    revision: int
    version: int
    job: JobSpec  # Of that version, without its script and environment.
    rules: ServiceRules
    size: int
    counts: tuple[int, ...]  # Of instances, by `InstanceState`.
    millicpus: int  # That its instances hold,
    memory_bytes: int
    gpus: int
    instances: tuple[InstanceView, ...] = ()
    update: Update | None = None  # The latest, without its events.
    is_removed: bool = False


class ShowService(Record):
    """Answered by `ServiceView`, once its revision is not `revision`, or after `wait_ms`."""

    name: str
    revision: int = 0
    wait_ms: int = 0


class ListServices(Record):
    """Answered by a `ServicePage` in order of full name. Its updates come without their steps."""

    owner: str = ""
    environment: str = ""
    with_instances: bool = False
    after: str = ""  # The previous page's `next`.


class ServicePage(Record):
    services: tuple[ServiceView, ...]
    next: str = ""


class ListUpdates(Record):
    """Answered by `UpdateList`. Only an update that is asked for by number has steps and events."""

    name: str
    number: int = 0


class UpdateList(Record):
    name: str
    updates: tuple[Update, ...]  # Oldest first.
