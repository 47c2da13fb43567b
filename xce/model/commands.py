"""What the log holds. A command's tag and the order of its fields are part of the disk format."""

from enum import IntEnum

import msgspec

from xce.model import leases, offers, providers, reservations, sessions
from xce.model.access_messages import TokenChanged
from xce.model.admin_messages import RestoreState
from xce.model.attempts import AttemptId, AttemptResult
from xce.model.backups import BackupInfo, RestoreStep
from xce.model.claims import Owner, Share
from xce.model.conditions import Condition
from xce.model.config import Settings
from xce.model.cron import CronAction, CronChanged, CronDefinition
from xce.model.errors import Refusal
from xce.model.identity import Identity, RequestId, Role
from xce.model.jobs import ActionOptions, JobAction, JobFilter, JobSpec, PastJob, Variant
from xce.model.messages import ConfigApplied, Controlled, Done, Submitted, SubmittedMany
from xce.model.record import Record
from xce.model.service_messages import ServiceAction, ServiceChanged
from xce.model.services import ServiceDefinition
from xce.model.sessions import SessionId
from xce.model.site_messages import HostsControlled, QueueAction
from xce.model.task_messages import TaskGroup, TasksStarted
from xce.model.tiers import Quota
from xce.model.tokens import Token
from xce.model.values import Amount, Label
from xce.model.workers import Gate, HostFacts


class SetConfig(Record, tag=1):
    text: str
    settings: Settings  # Parsed by the primary, so that replay never depends on a parser.


class SubmitJob(Record, tag=2):
    spec: JobSpec
    condition: Condition | None = None  # `spec.after`, parsed by the primary.
    past: tuple[PastJob, ...] = ()  # The finished jobs that it names, in case they are forgotten.


class ActOnJobs(Record, tag=3):
    action: JobAction
    job_ids: tuple[int, ...]
    signal: int = 0
    filter: JobFilter | None = None
    after: int = 0
    options: ActionOptions | None = None
    condition: Condition | None = None  # As in `SubmitJob`, if `after` is modified.
    past: tuple[PastJob, ...] = ()


class AdmitWorker(Record, tag=4):
    name: str
    journal: str
    facts: HostFacts


class WorkerId(Record):
    """A worker as of one join. A decision about it is void once it has joined again."""

    name: str
    incarnation: int


class ExpireWorkers(Record, tag=5):
    workers: tuple[WorkerId, ...]


class Seat(Record):
    worker: WorkerId
    tasks: int = 1


class Placement(Record):
    """A pending job starts, or one that was preempted by suspending takes its CPUs back."""

    attempt: AttemptId
    seats: tuple[Seat, ...]  # None, for a preempted job.
    reserved: tuple[Share, ...] = ()  # What `rusage` adds to the job's own demands.
    victims: tuple[AttemptId, ...] = ()  # They are suspended, if the job then fits.
    revision: int = 0  # The job's, as it was planned.


class Eviction(Record):
    """Preemption by requeueing. The job that it is for is placed once the victim has ended."""

    victim: AttemptId
    for_job: int  # Zero for a revocable victim whose CPUs are no longer idle.


class NewOffer(Record):
    session: SessionId
    worker: WorkerId
    amounts: tuple[Amount, ...]
    is_reserved: bool = False
    is_firm: bool = False


class PlaceJobs(Record, tag=6):
    placements: tuple[Placement, ...]
    evictions: tuple[Eviction, ...] = ()
    measured: tuple[Share, ...] = ()  # The capacity of what only readings give one for.
    config_version: int | None = None  # If given, the plan holds only under that one.
    rescinded: tuple[int, ...] = ()  # Offers. They go first,
    offers: tuple[NewOffer, ...] = ()  # and these last.


class FinishAttempts(Record, tag=7):
    worker: str
    journal: str
    results: tuple[AttemptResult, ...]


class GiveUpAttempts(Record, tag=8):
    """The worker has been unavailable for too long, so these jobs' attempts on it are lost."""

    worker: WorkerId
    job_ids: tuple[int, ...]


class Forget(Record, tag=9):
    """Drop what retention no longer needs."""

    job_ids: tuple[int, ...] = ()
    workers: tuple[WorkerId, ...] = ()
    clients: tuple[int, ...] = ()


class Purpose(IntEnum):
    SNAPSHOT = 0
    DIGEST = 1
    BACKUP = 2


class Mark(Record, tag=10):
    """Changes nothing. It names one place in the log for every controller to act at."""

    purpose: Purpose


class Marked(Record, tag="marked"):
    purpose: Purpose


class StepRestore(Record, tag=11):
    step: RestoreStep
    backup: BackupInfo | None
    position: int
    block: bytes
    job_ids: tuple[int, ...]
    new_cluster: bool
    history: int  # This cluster's, which the state does not hold.


class AwaitRestore(Record, tag=12):
    pass


class RaiseVersion(Record, tag=13):
    """Proposed once every controller has said that it knows `version`."""

    version: int


class SettleJobs(Record, tag=14):
    """Look again at these jobs' dependencies and begin times."""

    job_ids: tuple[int, ...]


class RegulateJobs(Record, tag=15):
    """Suspend and resume for a run window or for load."""

    cause: int  # One bit of `Suspension`.
    suspend: tuple[AttemptId, ...]
    resume: tuple[AttemptId, ...]
    why: str = ""


class LapseShares(Record, tag=16):
    """Take from these claims the shares whose time is up."""

    owners: tuple[Owner, ...]


class SetGates(Record, tag=17):
    gate: Gate
    hosts: str
    reason: str
    requeue: bool


class SwitchQueue(Record, tag=18):
    action: QueueAction
    queue: str
    reason: str


class StartTasks(Record, tag=19):
    job_id: int
    attempt: int
    groups: tuple[TaskGroup, ...]
    arguments: tuple[bytes, ...]
    environment: bytes
    directory: bytes


class FinishCheckpoint(Record, tag=20):
    worker: str
    journal: str
    attempt: AttemptId
    serial: int
    directory: bytes
    problem: str


class SubmitJobs(Record, tag=21):
    templates: tuple[JobSpec, ...]
    variants: tuple[Variant, ...]


class AddToken(Record, tag=22):
    token: Token
    ttl_ms: int


class EndToken(Record, tag=23):
    id: str
    founding: tuple[Token, ...]  # Those of controller.toml, which the state does not hold.


class NoteChange(Record, tag=24):
    """Records who asked for a change that no command makes, such as one of the members."""

    text: str


class PutService(Record, tag=25):
    definition: ServiceDefinition
    message: str = ""
    unheard: tuple[str, ...] = ()  # As in `TendServices`.


class ActOnService(Record, tag=26):
    action: ServiceAction
    name: str
    instances: tuple[int, ...] = ()
    count: int = 0
    message: str = ""
    unheard: tuple[str, ...] = ()  # As in `TendServices`.


class TendServices(Record, tag=27):
    """Look again at these services' instances and updates."""

    service_ids: tuple[int, ...]
    # Workers on which their jobs may have ended without the primary's knowing, as after a failover.
    unheard: tuple[str, ...] = ()


class RecordHealth(Record, tag=28):
    worker: str
    journal: str
    attempt: AttemptId
    healthy: bool
    problem: str = ""


class PutCron(Record, tag=29):
    definition: CronDefinition


class ActOnCron(Record, tag=30):
    action: CronAction
    name: str


class Tick(Record):
    """Settles all of an entry's ticks in a span of time. The primary reads the schedule."""

    name: str
    revision: int
    after_ms: int  # It is void unless the entry has been handled up to just this time.
    until_ms: int
    tick_ms: int  # The one to make a job for, if any.
    missed: int = 0
    first_missed_ms: int = 0


class FireCron(Record, tag=31):
    ticks: tuple[Tick, ...]


class SetQuota(Record, tag=32):
    quota: Quota
    remove: bool = False


class PlanMaintenance(Record, tag=33):
    hosts: str
    start_ms: int = 0
    end_ms: int = 0
    duration_ms: int = 0
    reason: str = ""
    requeue: bool = False


class CallOffMaintenance(Record, tag=34):
    hosts: str


class TendMaintenance(Record, tag=35):
    """Begin or end these hosts' maintenance, if its time has come."""

    hosts: tuple[str, ...]


# Tags 36 to 49 are those of the sessions' requests, which are logged as they come.
class Acknowledge(Record, tag=50):
    session: SessionId
    job_id: int
    number: int


class ExpireSessions(Record, tag=51):
    sessions: tuple[SessionId, ...]


class TendLoans(Record, tag=52):
    """End a slice of the offers, placeholders and tasks whose time or whose session is over."""


class ExpireLeases(Record, tag=53):
    """Fence those that run, and requeue those that were told to stop."""

    fenced: tuple[AttemptId, ...]
    ended: tuple[AttemptId, ...]


class PlaceForScheduler(Record, tag=54):
    session: SessionId
    plan: PlaceJobs


class TendProviders(Record, tag=55):
    wanted: tuple[Label, ...] = ()  # Each a provider, with a template as its value.
    idle: tuple[str, ...] = ()  # Hosts to return, if they still have nothing.
    late: tuple[str, ...] = ()  # Hosts that did not join in time.


class ForgetVolumes(Record, tag=56):
    worker: str
    ids: tuple[int, ...]


Command = (
    SetConfig
    | SubmitJob
    | ActOnJobs
    | AdmitWorker
    | ExpireWorkers
    | PlaceJobs
    | FinishAttempts
    | GiveUpAttempts
    | Forget
    | Mark
    | StepRestore
    | AwaitRestore
    | RaiseVersion
    | SettleJobs
    | RegulateJobs
    | LapseShares
    | SetGates
    | SwitchQueue
    | StartTasks
    | FinishCheckpoint
    | SubmitJobs
    | AddToken
    | EndToken
    | NoteChange
    | PutService
    | ActOnService
    | TendServices
    | RecordHealth
    | PutCron
    | ActOnCron
    | FireCron
    | SetQuota
    | PlanMaintenance
    | CallOffMaintenance
    | TendMaintenance
    | sessions.OpenSession
    | sessions.ControlSession
    | sessions.SendMessage
    | reservations.Reserve
    | reservations.RenewReservation
    | reservations.ReleaseReservations
    | reservations.EmptyCache
    | offers.AnswerOffers
    | offers.ChangeRole
    | offers.ActForRole
    | leases.DescribeSite
    | leases.EndLeases
    | providers.DescribeSupply
    | providers.ReportHost
    | Acknowledge
    | ExpireSessions
    | TendLoans
    | ExpireLeases
    | PlaceForScheduler
    | TendProviders
    | ForgetVolumes
)
# A command that the first version lacks goes here, with the version that brings it. No primary
# proposes it until the cluster has been raised to that version.
INTRODUCED_IN: dict[type, int] = {}

Outcome = (
    Done
    | Refusal
    | Submitted
    | SubmittedMany
    | Controlled
    | ConfigApplied
    | Marked
    | RestoreState
    | HostsControlled
    | TasksStarted
    | TokenChanged
    | ServiceChanged
    | CronChanged
    | SessionId
    | reservations.Reserved
    | reservations.Released
    | offers.OfferResults
    | leases.LeasesEnded
)

THE_CLUSTER = Identity("", Role.ADMIN)  # The author of what policies decide.


class Stamped(Record):
    """The payload of a log entry."""

    at_ms: int  # By the primary's clock, so that every controller records the same time.
    author: Identity
    request: RequestId | None
    command: msgspec.Raw  # Left encoded, since a repeated request is compared by its checksum.


_encode = msgspec.msgpack.Encoder().encode
decode_stamped = msgspec.msgpack.Decoder(Stamped).decode
_command_decoder: msgspec.msgpack.Decoder[Command] = msgspec.msgpack.Decoder(Command)
decode_command = _command_decoder.decode


def stamp(
    command: Command, at_ms: int, author: Identity = THE_CLUSTER, request: RequestId | None = None
) -> bytes:
    return _encode(Stamped(at_ms, author, request, msgspec.Raw(_encode(command))))


_RAISE_PREFIX = _encode(RaiseVersion(0))[:-1]


def version_raised_by(payload: bytes) -> int:
    """Return zero for any other command, without decoding it: it may be one that we don't know."""
    if _RAISE_PREFIX not in payload[-8:]:
        return 0
    command = bytes(decode_stamped(payload).command)
    is_raise = command.startswith(_RAISE_PREFIX)
    return msgspec.msgpack.decode(command, type=RaiseVersion).version if is_raise else 0
