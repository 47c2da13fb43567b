"""Loans are the claims that no job has: offers, the cache, roles' reservations and volumes."""

from enum import IntEnum

from xce.model.identity import RequestId
from xce.model.jobs import JobSpec
from xce.model.record import Record
from xce.model.sessions import SessionId
from xce.model.values import Amount

DISK = "disk"  # The resource of a host that volumes count against, in MiB.


class LoanKind(IntEnum):
    OFFER = 0
    CACHED = 1
    RESERVED = 2
    VOLUME = 3


class Loan(Record):
    id: int
    kind: LoanKind
    host: str
    amounts: tuple[Amount, ...]  # As the ledger names them, and in its units.
    user: str
    queue: str
    project: str = ""
    session: int = 0
    role: str = ""
    name: str = ""  # A volume's.
    since_ms: int = 0
    until_ms: int = 0
    gpus: tuple[int, ...] = ()  # Those that a role has reserved.
    is_reserved: bool = False  # An offer of what its role has reserved.
    is_firm: bool = False  # An offer that went ahead of waiting jobs, so none takes it back.
    is_doomed: bool = False  # A volume that its worker has yet to delete.


class FrameworkRole(Record):
    name: str
    weight: float = 1.0
    guarantee: tuple[Amount, ...] = ()
    users: tuple[str, ...] = ()  # Names, globs and groups, beside the user of the role's name.


class StepKind(IntEnum):
    LAUNCH = 0
    RESERVE = 1
    UNRESERVE = 2
    CREATE_VOLUME = 3
    DESTROY_VOLUME = 4


class OfferStep(Record):
    kind: StepKind
    name: str = ""  # Of the task or the volume.
    amounts: tuple[Amount, ...] = ()
    spec: JobSpec | None = None
    is_reserved: bool = False  # LAUNCH: on what the role has reserved.
    volumes: tuple[str, ...] = ()  # LAUNCH


class AnswerOffers(Record, tag=43):
    """Answered by `OfferResults`. With no steps, it declines. What is left over goes back."""

    session: SessionId
    offers: tuple[int, ...]  # With steps, all on one host.
    steps: tuple[OfferStep, ...] = ()
    filter_ms: int = 0  # How long their hosts are not offered to it again.
    request: RequestId | None = None


class StepResult(Record):
    job_id: int = 0
    problem: str = ""  # If given, that step did nothing.


class OfferResults(Record, tag="offer_results"):
    results: tuple[StepResult, ...]


class ChangeRole(Record, tag=44):
    """Answered by `Done`. It replaces the whole role."""

    role: FrameworkRole
    remove: bool = False
    request: RequestId | None = None


class ActForRole(Record, tag=45):
    """Answered by `Done`. An operator takes any step but a launch, without an offer."""

    role: str
    host: str
    step: OfferStep
    user: str = ""  # Who is charged, and owns a volume. Empty means the role's name.
    request: RequestId | None = None


class RoleView(Record):
    role: FrameworkRole
    frameworks: int
    amounts: tuple[Amount, ...]  # Of its tasks, offers and reservations.
    share: float  # Of the resource of which it has the largest part, from 0 to 1.


class ListRoles(Record):
    """Answered by `RoleList`."""


class RoleList(Record):
    roles: tuple[RoleView, ...]


class ListLoans(Record):
    """Answered by a `LoanPage` in order of id."""

    after: int = 0  # The previous page's `next`.


class LoanPage(Record):
    loans: tuple[Loan, ...]
    next: int = 0
