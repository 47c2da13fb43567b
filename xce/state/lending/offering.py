"""Making offers, and taking frameworks' answers to them."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from xce.model import limits
from xce.model.claims import IDLE_CPU, volume_use
from xce.model.commands import NewOffer
from xce.model.errors import InvalidInput, Refused, Status
from xce.model.identity import Identity
from xce.model.offers import (
    AnswerOffers,
    Loan,
    LoanKind,
    OfferResults,
    OfferStep,
    StepKind,
    StepResult,
)
from xce.model.session_checks import check_request
from xce.model.session_ids import format_offer
from xce.model.sessions import NoticeKind, Session, SessionKind, SessionNotice
from xce.state.ledger import Stock
from xce.state.lending.access import own_session, tell
from xce.state.lending.launching import Budget, launch
from xce.state.lending.loans import lend, take_back, totals_of
from xce.state.lending.roles import Holder, may_have_role, take_step
from xce.state.lookup import is_operator
from xce.state.placing import takes_jobs
from xce.state.tables import State

SHORTEST_PAUSE_MS = 1000
PAUSE_FACTOR = 10
_FILTERS_BEFORE_PRUNING = 10_000


def wants_offers(state: State, session: Session) -> bool:
    queue = state.site.queues.get(session.terms.queue)
    return bool(
        not session.is_suppressed
        and queue
        and state.is_open(queue)
        and state.is_active(queue)
        and (not queue.users or state.site.user_groups.admits(queue.users, session.user))
        and may_have_role(state, session.user, session.terms.role)
        and state.lending.mail.count(session.id) < limits.NOTICES // 2
    )


def offer_for(session: Session, new: NewOffer, loan_id: int = 0) -> Loan:
    terms = session.terms
    return Loan(
        loan_id,
        LoanKind.OFFER,
        new.worker.name,
        new.amounts,
        session.user,
        terms.queue,
        terms.project,
        session.id,
        terms.role,
        is_reserved=new.is_reserved,
        is_firm=new.is_firm,
    )


def make_offer(state: State, new: NewOffer, measured: Mapping[Stock, int]) -> None:
    """A proposal: one that no longer holds is skipped."""
    lending, worker, now_ms = state.lending, state.find_worker(new.worker), state.now_ms
    session = lending.sessions.rows.get(new.session.id)
    if not (session and session.instance == new.session.instance and wants_offers(state, session)):
        return
    if not (worker and takes_jobs(worker)):
        return
    if lending.sessions.filters.get((session.id, worker.name), 0) > now_ms:
        return
    until_ms = now_ms + state.config.settings.sessions.offer_timeout_ms
    loan = replace(offer_for(session, new, lending.last_id + 1), since_ms=now_ms, until_ms=until_ms)
    if not lend(state, loan, measured):
        return
    volumes = (
        each.name
        for each in lending.loans.on(loan.host, LoanKind.VOLUME)
        if (each.role, each.user, each.is_doomed) == (loan.role, loan.user, False)
        and not state.ledger.used(loan.host, volume_use(each.id))
    )
    notice = SessionNotice(
        NoticeKind.OFFER,
        id=loan.id,
        host=loan.host,
        amounts=loan.amounts,
        is_reserved=loan.is_reserved,
        volumes=tuple(volumes),
        labels=state.site.hosts[loan.host].facts.labels,
        start_ms=worker.maintenance.start_ms if worker.maintenance else 0,
        end_ms=until_ms,
    )
    tell(state, session.id, notice)


def answer_offers(state: State, request: AnswerOffers, author: Identity) -> OfferResults:
    check_request(request)
    session = own_session(state, request.session, author, SessionKind.FRAMEWORK)
    offers = _offers_named(state, session, request)
    budget = Budget(Counter(), Counter(), {})
    for offer in offers:
        amounts = totals_of(offer.amounts)
        (budget.reserved if offer.is_reserved else budget.unreserved).update(amounts)
        if IDLE_CPU in amounts:  # There was room for it when it was offered.
            stock = (offer.host, IDLE_CPU)
            budget.measured.setdefault(stock, state.ledger.used(*stock))
        take_back(state, offer)
        _filter(state, session.id, offer.host, request.filter_ms)
    results = tuple(
        _step(state, session, author, offers[0].host, budget, each) for each in request.steps
    )
    paused_until_ms = 0 if any(each.job_id for each in results) else pause(state, session, offers)
    if offers and (session.is_idle or paused_until_ms != session.paused_until_ms):
        state.lending.sessions.put(replace(session, is_idle=False, paused_until_ms=paused_until_ms))
    return OfferResults(results)


def pause(state: State, session: Session, unused: Iterable[Loan]) -> int:
    """Until when it goes ahead of no job, having launched nothing on these offers."""
    held_ms = (state.now_ms - offer.since_ms for offer in unused if offer.is_firm)
    ends_ms = (state.now_ms + SHORTEST_PAUSE_MS + PAUSE_FACTOR * each for each in held_ms)
    return max((session.paused_until_ms, *ends_ms))


def _offers_named(state: State, session: Session, request: AnswerOffers) -> list[Loan]:
    """To decline one that is gone is harmless."""
    loans = state.lending.loans
    held = loans.offers_to.get(session.id, set())
    offers = [loans.rows[each] for each in sorted(held.intersection(request.offers))]
    if request.steps and (gone := sorted(set(request.offers) - held)):
        problem = f"offer {format_offer(gone[0])} was rescinded or answered, and nothing was done"
        raise Refused(Status.CONFLICT, f"{problem}: wait for the next")
    if request.steps and len({offer.host for offer in offers}) > 1:
        raise InvalidInput("offers that are accepted together must be on one host: accept each")
    return offers


def _filter(state: State, session_id: int, host: str, filter_ms: int) -> None:
    sessions, now_ms = state.lending.sessions, state.now_ms
    if not filter_ms:
        return
    is_new = (session_id, host) not in sessions.filters
    sessions.filters[session_id, host] = now_ms + filter_ms
    if is_new and not len(sessions.filters) % _FILTERS_BEFORE_PRUNING:
        sessions.filters = {key: ms for key, ms in sessions.filters.items() if ms > now_ms}


def _step(
    state: State, session: Session, author: Identity, host: str, budget: Budget, step: OfferStep
) -> StepResult:
    terms, amounts = session.terms, totals_of(step.amounts)
    if not may_have_role(state, session.user, terms.role):
        return StepResult(problem=f"{session.user} may no longer use the role {terms.role}")
    is_lasting = step.kind in (StepKind.RESERVE, StepKind.CREATE_VOLUME)
    if is_lasting and terms.role not in state.lending.roles and not is_operator(state, author, ""):
        problem = "this would outlast the framework, so it needs a role that an operator has set"
        return StepResult(problem=f"{problem}: ask for `xce role set {terms.role}`")
    try:
        if step.kind is StepKind.LAUNCH:
            return StepResult(launch(state, session, author, host, budget, step))
        is_unreserving = step.kind is StepKind.UNRESERVE
        source = budget.reserved if is_unreserving else budget.unreserved
        if step.kind is not StepKind.DESTROY_VOLUME and not amounts <= source:
            return StepResult(problem="the offers have too little left for this step")
        take_step(state, Holder(terms.role, host, session.user, terms.queue, terms.project), step)
    except (InvalidInput, Refused) as error:
        return StepResult(problem=str(error))
    if step.kind is not StepKind.DESTROY_VOLUME:
        source.subtract(amounts)
    if step.kind in (StepKind.RESERVE, StepKind.UNRESERVE):
        (budget.unreserved if is_unreserving else budget.reserved).update(amounts)
    return StepResult()
