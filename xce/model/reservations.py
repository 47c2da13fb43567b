"""A reservation holds resources for a user. Each is a job that runs nothing: a placeholder."""

from xce.model.identity import RequestId
from xce.model.record import Record
from xce.model.sessions import NO_SESSION, NoticeKind, SessionId
from xce.model.tiers import Tier
from xce.model.values import Label


class Wanted(Record):
    """One resource, on one host."""

    millicpus: int = 1000
    memory_bytes: int = 0
    gpus: int = 0
    host: str = ""  # Empty means any.
    is_strict: bool = False  # It must have that host, and does not just prefer it.
    name: str = ""  # Unique in the reservation. Empty means its number there.


class Ask(Record):
    """One request that was granted a place in the line, kept to know a repeat of it."""

    key: str
    fingerprint: int


class Reservation(Record):
    id: int
    user: str
    queue: str
    session: int  # Zero for one that only its time limit ends.
    key: str
    project: str
    tier: Tier
    priority: int
    tolerations: tuple[Label, ...]
    created_ms: int
    begin_ms: int
    ttl_ms: int  # Zero means as long as its queue allows.
    job_ids: tuple[int, ...] = ()  # Its placeholders, until they are forgotten.
    count: int = 0  # How many it has ever had.
    asks: tuple[Ask, ...] = ()
    ending: NoticeKind = NoticeKind.NONE  # If given, all its resources are on their way back,
    why: str = ""
    caches: bool = False  # perhaps to the cache.


class Reserve(Record, tag=39):
    """Answered by `Reserved`. With `reservation` it expands that one, whose terms hold."""

    resources: tuple[Wanted, ...]
    session: SessionId = NO_SESSION
    reservation: int = 0
    key: str = ""  # With it, a repeat changes nothing.
    is_gang: bool = True
    patience_ms: int = 0  # If given, what has waited so long is rejected.
    user: str = ""  # Only an operator may name another.
    queue: str = ""
    project: str = ""
    tier: Tier = Tier.PREEMPTIBLE
    priority: int = 0
    tolerations: tuple[Label, ...] = ()
    begin_ms: int = 0
    ttl_ms: int = 0  # From each grant. Without a session, zero means an hour.
    request: RequestId | None = None


class Reserved(Record, tag="reserved"):
    id: int


class RenewReservation(Record, tag=40):
    """Answered by `Done`. Its resources then last `ttl_ms` from now."""

    reservation: int
    ttl_ms: int = 0  # Zero means as before.
    request: RequestId | None = None


class ReleaseReservations(Record, tag=41):
    """Answered by `Released`. It takes one of `reservation`, `queue` and `holder`."""

    reservation: int = 0
    resources: tuple[str, ...] = ()  # Only these of that reservation.
    queue: str = ""
    holder: int = 0  # A session's id.
    caches: bool = True
    session: SessionId = NO_SESSION  # The sender's, if it has one.
    request: RequestId | None = None


class EmptyCache(Record, tag=42):
    """Answered by `Released`."""

    queue: str = ""  # Empty means all.
    request: RequestId | None = None


class Released(Record, tag="released"):
    count: int  # Of resources.


class ReservedResource(Record):
    wanted: Wanted  # With its name.
    job_id: int
    standing: NoticeKind  # NONE while it waits.
    host: str = ""
    gpus: tuple[int, ...] = ()
    reason: str = ""
    until_ms: int = 0


class ReservationView(Record):
    reservation: Reservation  # Without `job_ids` and `asks`.
    resources: tuple[ReservedResource, ...]
    running: int  # Jobs inside it.
    waiting: int


class ListReservations(Record):
    """Answered by a `ReservationPage` in order of id."""

    id: int = 0  # If given, only that one, with why it waits. While all of it is as
    wait_ms: int = 0  # it was when asked, and some of it waits, the answer is held for this long.
    with_ended: bool = False
    after: int = 0  # The previous page's `next`.


class ReservationPage(Record):
    reservations: tuple[ReservationView, ...]
    next: int = 0
