"""Sessions and what they hold, as they are read from the state."""

from collections.abc import Container, Mapping
from itertools import islice

from msgspec.structs import replace

from xce.model.jobs import PLACED_STATES, Job
from xce.model.offers import ListLoans, LoanPage, RoleList, RoleView
from xce.model.providers import ListProviders, ProviderPage, ProviderView
from xce.model.reservations import (
    ListReservations,
    Reservation,
    ReservationPage,
    ReservationView,
    ReservedResource,
    Wanted,
)
from xce.model.sessions import (
    ListSessions,
    QueueHolding,
    Session,
    SessionKind,
    SessionPage,
    SessionView,
)
from xce.policy.dominance import Dominance
from xce.policy.explaining import Explainer
from xce.policy.gangs import named_host
from xce.policy.outlook import Outlook
from xce.state.lending.loans import amounts_from
from xce.state.lending.placeholders import standing_of, why_of
from xce.state.lending.ties import due_ms
from xce.state.lookup import existing_reservation
from xce.state.tables import State

SESSIONS_PER_PAGE = 50
LOANS_PER_PAGE = 200
RESOURCES_PER_PAGE = 300  # A page ends with the reservation that passes this.
RESERVATIONS_SCANNED = 2000
RESOURCES_EXPLAINED = 16  # Each takes a look at every host.


def list_sessions(
    state: State,
    query: ListSessions,
    connected: Container[int],
    reported: Mapping[int, tuple[QueueHolding, ...]],
) -> SessionPage:
    rows = state.lending.sessions.rows
    ids = list(islice(rows.irange(query.after + 1), SESSIONS_PER_PAGE + 1))
    views = tuple(
        replace(
            _session_view(state, rows[each], each in connected), reported=reported.get(each, ())
        )
        for each in ids[:SESSIONS_PER_PAGE]
    )
    return SessionPage(views, views[-1].session.id if len(ids) > len(views) else 0)


def _session_view(state: State, session: Session, is_connected: bool) -> SessionView:
    lending, ties, terms = state.lending, state.jobs.ties, session.terms
    jobs = len(ties.tasks.get(session.id, ()))
    jobs += sum(map(state.jobs.count_on, state.nodes_of.get(session.id, ())))
    jobs += sum(
        len(ties.live.get(each, ())) for each in lending.reservations.of_session.get(session.id, ())
    )
    queues = state.site.queues.values() if terms.kind is SessionKind.SCHEDULER else ()
    return SessionView(
        session,
        is_connected,
        amounts_from(state.ledger.holdings.of_session(session.id)),
        jobs,
        len(lending.loans.offers_to.get(session.id, ())),
        lending.mail.count(session.id),
        tuple(each.name for each in queues if each.scheduler == terms.name),
    )


def waiting_placeholders(state: State, reservation_id: int) -> list[Job]:
    live = (state.jobs.rows[each] for each in sorted(state.jobs.ties.live.get(reservation_id, ())))
    return [job for job in live if job.state not in PLACED_STATES]


def list_reservations(state: State, query: ListReservations, outlook: Outlook) -> ReservationPage:
    if query.id:
        reservation = existing_reservation(state, query.id)
        waiting = waiting_placeholders(state, query.id)[:RESOURCES_EXPLAINED]
        explainer = Explainer(state, outlook, waiting)
        reasons = {job.id: explainer.explain(job).reason for job in waiting}
        return ReservationPage((_reservation_view(state, reservation, reasons),))
    rows, ties = state.lending.reservations.rows, state.jobs.ties
    views: list[ReservationView] = []
    resources = last = 0
    for position, reservation_id in enumerate(rows.irange(query.after + 1)):
        if position >= RESERVATIONS_SCANNED or resources > RESOURCES_PER_PAGE:
            return ReservationPage(tuple(views), last)
        last = reservation_id
        if query.with_ended or reservation_id in ties.live or reservation_id in ties.leaving:
            views.append(_reservation_view(state, rows[reservation_id], {}))
            resources += 1 + len(views[-1].resources)
    return ReservationPage(tuple(views))


def _reservation_view(
    state: State, reservation: Reservation, reasons: Mapping[int, str]
) -> ReservationView:
    ties, jobs = state.jobs.ties, map(state.jobs.rows.__getitem__, reservation.job_ids)
    return ReservationView(
        replace(reservation, job_ids=(), asks=()),
        tuple(_resource_view(job, reasons.get(job.id, "")) for job in jobs),
        len(ties.placed_inside.get(reservation.id, ())),
        len(ties.waiting_inside.get(reservation.id, ())),
    )


def _resource_view(job: Job, reason: str) -> ReservedResource:
    assert job.tie
    spec, is_strict = job.spec, bool(job.spec.constraints)
    wanted = Wanted(
        spec.millicpus, spec.memory_bytes, spec.gpus, named_host(job), is_strict, spec.name
    )
    view = ReservedResource(wanted, job.id, standing_of(job), reason=reason or why_of(job))
    if not job.attempts:
        return view
    host, until_ms = job.attempts[-1].hosts[0], job.finished_ms or due_ms(job, job.tie)
    return replace(view, host=host.worker, gpus=host.gpus, until_ms=until_ms)


def list_loans(state: State, query: ListLoans) -> LoanPage:
    rows = state.lending.loans.rows
    ids = list(islice(rows.irange(query.after + 1), LOANS_PER_PAGE + 1))
    loans = tuple(rows[each] for each in ids[:LOANS_PER_PAGE])
    return LoanPage(loans, loans[-1].id if len(ids) > len(loans) else 0)


def list_roles(state: State) -> RoleList:
    dominance, lending = Dominance(state), state.lending
    in_use = [each.terms.role for each in lending.sessions.frameworks()]
    views = []
    for name in sorted({*lending.roles, *dominance.of_role}):
        held: Mapping[str, int] = dominance.of_role.get(name, {})
        views.append(
            RoleView(
                lending.role(name), in_use.count(name), amounts_from(held), dominance.share(held)
            )
        )
    return RoleList(tuple(views))


def list_providers(state: State, query: ListProviders, connected: Container[int]) -> ProviderPage:
    """One to a page, since it may have thousands of hosts."""
    lending = state.lending
    later = lending.providers.irange(query.after, inclusive=(False, True))
    names = [name for name in later if query.name in ("", name)]
    if not names:
        return ProviderPage(())
    session = lending.sessions.for_site(SessionKind.PROVIDER, names[0])
    is_connected = session is not None and session.id in connected
    view = ProviderView(
        lending.providers[names[0]], is_connected, tuple(lending.hosts_of(names[0]))
    )
    return ProviderPage((view,), names[0] if len(names) > 1 else "")
