"""A session is another scheduler's presence in the cluster. Notices are what it is told."""

from enum import IntEnum

from xce.model.identity import RequestId
from xce.model.record import Record
from xce.model.values import Amount, Label

# In the refusal of a call over a user's rate. Its status is that of every overload, so only this
# tells the two apart.
RATE_SETTING = "`calls_per_second`"


class SessionKind(IntEnum):
    HOLDER = 0  # Of reservations.
    WATCHER = 1  # Of one host.
    FRAMEWORK = 2
    EXECUTOR = 3
    SCHEDULER = 4
    PROVIDER = 5


# These act for the site. Their names are the cluster's, and any other's name is its user's.
SITE_KINDS = frozenset({SessionKind.EXECUTOR, SessionKind.SCHEDULER, SessionKind.PROVIDER})


class SessionId(Record, tag="session"):
    id: int = 0
    instance: int = 0  # From 1. Opening a session again displaces the instance before.


NO_SESSION = SessionId()


class Terms(Record):
    """What a session asks for. The fields after `failover_ms` are for some kinds only."""

    kind: SessionKind
    name: str
    failover_ms: int  # How long it may be silent. For an executor, also the length of a lease.
    host: str = ""  # A watcher's.
    role: str = ""  # A framework's, like the rest. Empty means its user's name.
    queue: str = ""
    project: str = ""
    revocable: bool = False
    tolerations: tuple[Label, ...] = ()


class Session(Record):
    id: int
    instance: int
    user: str
    terms: Terms
    opened_ms: int
    is_suppressed: bool = False
    # It let an offer time out. Until it answers one, it gets only what no job wants.
    is_idle: bool = False
    capacity: tuple[Amount, ...] = ()  # What a watcher was last told,
    free: tuple[Amount, ...] = ()
    paused_until_ms: int = 0  # It has kept an offer from a job in vain, and goes ahead of none.


class NoticeKind(IntEnum):
    """The numbers are part of the protocol. JSON has the names, in lower case."""

    NONE = 0
    MISSED = 1  # Older notices were dropped unread.
    ALLOCATED = 2
    UNREACHABLE = 3  # The resource's worker is silent.
    REJECTED = 4
    LOST = 5
    PREEMPTED = 6
    RELEASED = 7  # By its holder.
    REVOKED = 8  # By anyone else.
    EXPIRED = 9
    CAPACITY = 10
    OFFER = 11
    RESCINDED = 12
    STATUS = 13
    MESSAGE = 14
    INVERSE_OFFER = 15
    INVERSE_RESCINDED = 16
    HOST_WANTED = 17
    HOST_UNWANTED = 18


class SessionNotice(Record):
    """It repeats until it is acknowledged. Each kind uses the fields that it needs."""

    kind: NoticeKind
    number: int = 0  # From 1, rising within a session.
    at_ms: int = 0
    id: int = 0  # Of the reservation or the offer.
    name: str = ""  # Of the resource, the task or the host's template.
    job_id: int = 0
    host: str = ""
    text: str = ""
    amounts: tuple[Amount, ...] = ()  # As the ledger names them, and in its units.
    free: tuple[Amount, ...] = ()  # CAPACITY: of `amounts`.
    state: int = 0  # STATUS: a job state, or zero for a task that the cluster does not know.
    exit_code: int = -1
    data: bytes = b""
    is_reserved: bool = False  # OFFER: it is of what the role has reserved.
    volumes: tuple[str, ...] = ()  # OFFER: the framework's on that host that no task uses.
    labels: tuple[Label, ...] = ()  # OFFER: the host's.
    start_ms: int = 0  # Of the host's maintenance.
    end_ms: int = 0  # Of an offer, or else of that maintenance.


class OpenSession(Record, tag=36):
    """Answered by `SessionId`. A session of that kind and name goes on, as a new instance."""

    terms: Terms
    request: RequestId | None = None


class SessionAction(IntEnum):
    CLOSE = 0  # All that it holds is given back. Its user and operators need no instance.
    SUPPRESS = 1
    REVIVE = 2  # It also drops the framework's filters.
    RECONCILE = 3  # With no names: every unfinished task.
    KILL = 4
    ACCEPT_MAINTENANCE = 5  # The names are hosts.
    DECLINE_MAINTENANCE = 6


class ControlSession(Record, tag=37):
    """Answered by `Done`."""

    session: SessionId
    action: SessionAction
    names: tuple[str, ...] = ()
    request: RequestId | None = None


class PollSession(Record):
    """A heartbeat. Answered by `SessionNotices`, once there is one or `wait_ms` has passed."""

    session: SessionId = NO_SESSION
    job_id: int = 0  # In place of a session: a task reads its messages.
    acknowledged: int = 0  # Notices up to this number are dropped.
    wait_ms: int = 0


class SessionNotices(Record):
    notices: tuple[SessionNotice, ...]


class SendMessage(Record, tag=38):
    """Answered by `Done`. From a framework to its task, or with `job_id` the other way."""

    data: bytes
    session: SessionId = NO_SESSION
    task: str = ""
    job_id: int = 0
    request: RequestId | None = None


class QueueHolding(Record):
    queue: str
    amounts: tuple[Amount, ...]


class SessionView(Record):
    session: Session
    is_connected: bool  # This primary has lately heard from it.
    amounts: tuple[Amount, ...]  # Of its resources, tasks, offers or leases.
    jobs: int
    offers: int
    unacknowledged: int
    queues: tuple[str, ...] = ()  # Those that a scheduler has.
    reported: tuple[QueueHolding, ...] = ()  # What an executor says that it holds.


class ListSessions(Record):
    """Answered by a `SessionPage` in order of id."""

    after: int = 0  # The previous page's `next`.


class SessionPage(Record):
    sessions: tuple[SessionView, ...]
    next: int = 0
