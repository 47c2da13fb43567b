"""A service keeps numbered instances running, each as an ordinary job."""

from enum import IntEnum

from xce.model.jobs import JobSpec
from xce.model.record import Record
from xce.model.values import Label

DEFAULT_ENVIRONMENT = "prod"
NO_VERSION = 0
NOT_STATED = -1


class ServiceRules(Record):
    """What can change without a restart of any instance."""

    minimum: int = NOT_STATED  # Instances that an update, a restart or a drain leaves serving.
    stable_ms: int = 60_000  # An instance that ends sooner than this has flapped.
    first_delay_ms: int = 1000  # After a flap. It doubles with each in a row,
    longest_delay_ms: int = 300_000  # up to this.
    contact: str = ""
    metadata: tuple[Label, ...] = ()
    links: tuple[Label, ...] = ()  # Templates of URLs, which each instance fills in.


class UpdateSettings(Record):
    group_size: int = 1
    strict: bool = False  # A whole group ends before the next begins. Otherwise the window slides.
    watch_ms: int = 10_000  # How long an instance must stay up to count as updated.
    start_timeout_ms: int = 600_000  # How long it may take to come up.
    instance_failures: int = 0  # Allowed for each instance, before it counts as failed.
    total_failures: int = 0  # Failed instances that are allowed.
    rollback: bool = True
    only: tuple[int, ...] = ()  # If given, other instances are left alone.
    pulse_ms: int = 0  # If given, it goes on only within this time of a pulse.


class ServiceDefinition(Record):
    """What a service's file says."""

    name: str
    job: JobSpec
    environment: str = DEFAULT_ENVIRONMENT
    instances: int = 1
    rules: ServiceRules = ServiceRules()
    update: UpdateSettings = UpdateSettings()


class Version(Record):
    number: int  # From 1.
    job: JobSpec  # With its script and environment.
    may_be_root: bool = False


class Instance(Record):
    number: int
    version: int  # That it should run. With `NO_VERSION`, it goes once its job has ended.
    job_id: int = 0  # Zero between two jobs.
    job_version: int = NO_VERSION
    is_stopped: bool = False  # By hand.
    wants_restart: bool = False
    restarts: int = 0
    flaps: int = 0  # In a row.
    not_before_ms: int = 0
    last_job_id: int = 0  # The one before,
    last_ending: str = ""  # and how it ended.
    problem: str = ""  # Why no job can be made for it.


class UpdateState(IntEnum):
    ROLLING_FORWARD = 0
    ROLLED_FORWARD = 1
    ROLLING_BACK = 2
    ROLLED_BACK = 3
    PAUSED = 4
    AWAITING_PULSE = 5
    ABORTED = 6
    FAILED = 7


FINAL_UPDATE_STATES = frozenset(
    {UpdateState.ROLLED_FORWARD, UpdateState.ROLLED_BACK, UpdateState.ABORTED, UpdateState.FAILED}
)


class Phase(IntEnum):
    WAITING = 0
    WORKING = 1
    DONE = 2
    FAILED = 3


class Step(Record):
    """One instance's part in an update. In a rollback it goes from `after` to `before`."""

    instance: int
    before: int  # A version, or `NO_VERSION` if it is added,
    after: int  # or removed.
    phase: Phase = Phase.WAITING
    failures: int = 0


class UpdateEvent(Record):
    at_ms: int
    text: str
    instance: int = -1  # For an event of the whole update.
    user: str = ""  # Empty for the cluster itself.
    message: str = ""


class Update(Record):
    number: int  # From 1, within its service.
    state: UpdateState
    user: str
    settings: UpdateSettings
    version: int
    started_ms: int
    steps: tuple[Step, ...] = ()
    events: tuple[UpdateEvent, ...] = ()  # The latest, oldest first.
    finished_ms: int = 0
    is_backward: bool = False
    pulsed_ms: int = 0
    reason: str = ""  # What it waits for, or why it did not roll forward.


class Undo(Record):
    """What a rollback of the latest update brings back, beside its steps."""

    version: int
    rules: ServiceRules


class Service(Record):
    id: int
    owner: str
    environment: str
    name: str
    rules: ServiceRules
    version: int  # That an added instance gets.
    versions: tuple[Version, ...]  # Those in use, and those that a rollback needs.
    last_version: int
    instances: tuple[Instance, ...] = ()  # In order of number. A canary may leave gaps.
    updates: tuple[Update, ...] = ()  # The latest, oldest first.
    undo: Undo | None = None
    is_removed: bool = False  # It goes once its jobs have ended.
    revision: int = 0  # The LSN of its latest change.

    @property
    def active_update(self) -> Update | None:
        is_active = self.updates and self.updates[-1].state not in FINAL_UPDATE_STATES
        return self.updates[-1] if is_active else None

    @property
    def size(self) -> int:
        return sum(each.version != NO_VERSION for each in self.instances)

    def numbered(self, version: int) -> Version:
        return next(each for each in self.versions if each.number == version)
