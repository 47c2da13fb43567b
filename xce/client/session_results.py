"""What the clients return about other schedulers' sessions, and what those are told."""

from collections.abc import Iterable
from datetime import datetime

from xce.client.result_base import Result, label_texts, optional_time, to_cpus, to_time
from xce.model.claims import CPU, GPU, IDLE_CPU, MEMORY
from xce.model.job_ids import format_job_id
from xce.model.jobs import JobState
from xce.model.session_ids import format_offer, format_reservation, format_session
from xce.model.sessions import NoticeKind, SessionNotice, SessionView
from xce.model.values import Amount

_OF_OFFERS = (NoticeKind.OFFER, NoticeKind.RESCINDED)


class Amounts(Result):
    cpus: float
    mem: int
    gpus: int
    resources: dict[str, int]  # The site's own.


class Notice(Result):
    """What a session is told. A field that its kind has no use for is None, or empty."""

    number: int  # To acknowledge it, and all before it.
    kind: str
    at: datetime
    reservation: str | None
    offer: str | None
    name: str | None  # Of the resource, the task, or the host's template.
    job_id: str | None
    host: str | None
    reason: str
    amounts: Amounts | None
    free: Amounts | None  # Of a watched host's `amounts`.
    state: str | None  # A task's, or `not_found`.
    exit_code: int | None
    data: bytes | None
    reserved: bool  # The offer is of what the role has reserved,
    revocable: bool  # or of idle CPUs.
    volumes: tuple[str, ...]
    labels: dict[str, str]
    expires_at: datetime | None  # An offer's.
    maintenance_start: datetime | None
    maintenance_end: datetime | None


class Session(Result):
    id: str
    instance: int
    kind: str
    name: str
    user: str
    connected: bool
    opened_at: datetime
    failover_timeout_ms: int
    holds: Amounts  # Of its reservations, tasks, offers or leases.
    jobs: int
    offers: int
    unacknowledged: int
    host: str | None
    role: str | None
    queues: tuple[str, ...]  # A framework's one, or those that a scheduler has.
    project: str | None
    tolerate: tuple[str, ...]
    revocable: bool
    suppressed: bool
    reported: dict[str, Amounts]  # By queue, what an executor says that it holds.


def amounts_result(amounts: Iterable[Amount]) -> Amounts:
    named = {each.name: each.amount for each in amounts}
    millicpus = named.pop(CPU, 0) + named.pop(IDLE_CPU, 0)
    return Amounts(to_cpus(millicpus), named.pop(MEMORY, 0), named.pop(GPU, 0), named)


def notice_result(notice: SessionNotice) -> Notice:
    kind, state = notice.kind, None
    is_offer, has_amounts = kind in _OF_OFFERS, notice.amounts or kind is NoticeKind.CAPACITY
    if kind is NoticeKind.STATUS:
        state = JobState(notice.state).name.lower() if notice.state else "not_found"
    return Notice(
        number=notice.number,
        kind=kind.name.lower(),
        at=to_time(notice.at_ms),
        reservation=format_reservation(notice.id) if notice.id and not is_offer else None,
        offer=format_offer(notice.id) if is_offer else None,
        name=notice.name or None,
        job_id=format_job_id(notice.job_id) if notice.job_id else None,
        host=notice.host or None,
        reason=notice.text,
        amounts=amounts_result(notice.amounts) if has_amounts else None,
        free=amounts_result(notice.free) if kind is NoticeKind.CAPACITY else None,
        state=state,
        exit_code=None if notice.exit_code < 0 else notice.exit_code,
        data=notice.data if kind is NoticeKind.MESSAGE else None,
        reserved=notice.is_reserved,
        revocable=any(each.name == IDLE_CPU for each in notice.amounts),
        volumes=notice.volumes,
        labels={label.name: label.value for label in notice.labels},
        expires_at=optional_time(notice.end_ms) if is_offer else None,
        maintenance_start=optional_time(notice.start_ms),
        maintenance_end=None if is_offer else optional_time(notice.end_ms),
    )


def session_result(view: SessionView) -> Session:
    session, terms = view.session, view.session.terms
    return Session(
        id=format_session(session.id),
        instance=session.instance,
        kind=terms.kind.name.lower(),
        name=terms.name,
        user=session.user,
        connected=view.is_connected,
        opened_at=to_time(session.opened_ms),
        failover_timeout_ms=terms.failover_ms,
        holds=amounts_result(view.amounts),
        jobs=view.jobs,
        offers=view.offers,
        unacknowledged=view.unacknowledged,
        host=terms.host or None,
        role=terms.role or None,
        queues=(terms.queue,) if terms.queue else view.queues,
        project=terms.project or None,
        tolerate=label_texts(terms.tolerations),
        revocable=terms.revocable,
        suppressed=session.is_suppressed,
        reported={each.queue: amounts_result(each.amounts) for each in view.reported},
    )
