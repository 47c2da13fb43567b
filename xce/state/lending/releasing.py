"""Renewing and releasing reservations, and emptying the cache."""

from msgspec.structs import replace

from xce.model.errors import InvalidInput, Refused, Status
from xce.model.identity import Identity
from xce.model.jobs import PLACED_STATES, Job
from xce.model.messages import Done
from xce.model.offers import LoanKind
from xce.model.reservations import (
    EmptyCache,
    Released,
    ReleaseReservations,
    RenewReservation,
    Reservation,
)
from xce.model.session_checks import check_request
from xce.model.session_ids import format_reservation
from xce.model.sessions import NO_SESSION, NoticeKind, SessionKind
from xce.model.text import quoted
from xce.model.units import format_duration
from xce.state.lending import placeholders
from xce.state.lending.access import existing_session, own_session
from xce.state.lending.loans import take_back
from xce.state.lending.tending import tend
from xce.state.lookup import find_reservation, is_operator, is_over
from xce.state.tables import State


def live_placeholders(state: State, reservation_id: int) -> list[Job]:
    return [state.jobs.rows[each] for each in sorted(state.jobs.ties.live.get(reservation_id, ()))]


def renew_reservation(state: State, request: RenewReservation, author: Identity) -> Done:
    check_request(request)
    reservation = find_reservation(state, request.reservation, author)
    shown, ttl_ms = format_reservation(reservation.id), request.ttl_ms or reservation.ttl_ms
    if is_over(state, reservation):
        raise Refused(Status.CONFLICT, f"reservation {shown} is over: make a new one")
    if not ttl_ms:
        raise InvalidInput(f"reservation {shown} lasts as long as its session: give a time to live")
    limits_ms = {}
    for job in (jobs := live_placeholders(state, reservation.id)):
        held_ms = state.now_ms - job.attempts[-1].started_ms if job.state in PLACED_STATES else 0
        limits_ms[job.id] = held_ms + ttl_ms
    longest_ms = state.site.queues[reservation.queue].max_time_ms
    if 0 < longest_ms < max(limits_ms.values()) and not is_operator(
        state, author, reservation.queue
    ):
        raise Refused(
            Status.FORBIDDEN,
            f"queue {reservation.queue} allows {format_duration(longest_ms)} in all: renew it for "
            "less, or ask an operator",
        )
    for job in jobs:
        spec = replace(job.spec, time_limit_ms=limits_ms[job.id])
        state.put_job(replace(job, spec=spec, revision=job.revision + 1))
    state.lending.reservations.put(replace(reservation, ttl_ms=ttl_ms))
    return Done()


def release_reservations(state: State, request: ReleaseReservations, author: Identity) -> Released:
    check_request(request)
    sender = 0
    if request.session != NO_SESSION:
        sender = own_session(state, request.session, author, SessionKind.HOLDER).id
    count, why = 0, f"released by {author.user}"
    for reservation in _chosen(state, request, author):
        # A holder that has a session knows only of what it does through that.
        is_own = sender == reservation.session and (sender or author.user == reservation.user)
        ending = NoticeKind.RELEASED if is_own else NoticeKind.REVOKED
        if not request.resources:
            count += end_reservation(state, reservation, ending, why, caches=request.caches)
            continue
        for job in _named(state, reservation, request.resources):
            placeholders.end(state, job, ending, why, caches=request.caches)
            count += 1
    tend(state)
    return Released(count)


def end_reservation(
    state: State, reservation: Reservation, ending: NoticeKind, why: str, *, caches: bool = False
) -> int:
    """`tend` ends its placeholders, a slice at a time. Return how many they are."""
    if is_over(state, reservation):
        return 0
    state.lending.reservations.put(replace(reservation, ending=ending, why=why, caches=caches))
    return len(state.jobs.ties.live[reservation.id])


def _chosen(state: State, request: ReleaseReservations, author: Identity) -> list[Reservation]:
    table = state.lending.reservations
    if sum(map(bool, (request.reservation, request.queue, request.holder))) != 1 or (
        request.resources and not request.reservation
    ):
        raise InvalidInput("name one of a reservation, a queue and a session to release")
    if request.reservation:
        return [find_reservation(state, request.reservation, author)]
    if request.queue:
        _check_operates(state, author, request.queue)
        return [each for each in table.rows.values() if each.queue == request.queue]
    session = existing_session(state, request.holder)
    if session.user != author.user:
        _check_operates(state, author, "")
    return [table.rows[each] for each in sorted(table.of_session.get(session.id, ()))]


def _named(state: State, reservation: Reservation, names: tuple[str, ...]) -> list[Job]:
    known = {state.jobs.rows[each].spec.name for each in reservation.job_ids}
    if strays := sorted(set(names) - known):
        shown = format_reservation(reservation.id)
        problem = f"{shown} has no resource {quoted(strays[0])}: see `xce reservation show {shown}`"
        raise Refused(Status.NOT_FOUND, problem)
    return [job for job in live_placeholders(state, reservation.id) if job.spec.name in names]


def _check_operates(state: State, author: Identity, queue: str) -> None:
    if queue and queue not in state.site.queues:
        raise Refused(Status.NOT_FOUND, f"there is no queue {quoted(queue)}: see `xce queues`")
    if not is_operator(state, author, queue):
        whose = f" of queue {queue}" if queue else ""
        raise Refused(Status.FORBIDDEN, f"{author.user} is not an operator{whose}: ask one who is")


def empty_cache(state: State, request: EmptyCache, author: Identity) -> Released:
    _check_operates(state, author, request.queue)
    cached = state.lending.loans.all(LoanKind.CACHED)
    chosen = [loan for loan in cached if request.queue in ("", loan.queue)]
    for loan in chosen:
        take_back(state, loan)
    return Released(len(chosen))
