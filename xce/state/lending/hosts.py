"""What sessions are told of hosts: their capacity, their preemptions and their maintenance."""

from msgspec.structs import replace

from xce.model.errors import Refused, Status
from xce.model.jobs import Job
from xce.model.offers import LoanKind
from xce.model.session_checks import RESERVABLE
from xce.model.sessions import NoticeKind, Session, SessionNotice
from xce.model.text import quoted
from xce.model.values import Amount
from xce.model.workers import Consent, InverseOffer
from xce.state.lending.access import tell
from xce.state.lending.loans import rescind
from xce.state.lending.placeholders import amounts_asked
from xce.state.placing import takes_jobs
from xce.state.tables import State


def tell_capacity(state: State, watcher: Session, *, is_first: bool = False) -> None:
    name, ledger = watcher.terms.host, state.ledger
    is_open = name in state.workers and takes_jobs(state.workers[name])
    capacity = tuple(Amount(each, ledger.capacity(name, each)) for each in RESERVABLE)
    free = tuple(
        Amount(each.name, max(0, each.amount - ledger.used(name, each.name)) if is_open else 0)
        for each in capacity
    )
    if is_first or (capacity, free) != (watcher.capacity, watcher.free):
        state.lending.sessions.put(replace(watcher, capacity=capacity, free=free))
        notice = SessionNotice(NoticeKind.CAPACITY, host=name, amounts=capacity, free=free)
        tell(state, watcher.id, notice)


def tell_preemption(state: State, job: Job, why: str) -> None:
    for host in job.attempts[-1].hosts:
        amounts = (Amount(each.name, each.amount * host.tasks) for each in amounts_asked(job.spec))
        notice = SessionNotice(
            NoticeKind.PREEMPTED,
            id=job.tie.reservation if job.tie else 0,
            name=job.spec.name,
            job_id=job.id,
            host=host.worker,
            text=why,
            amounts=tuple(amounts),
        )
        for session_id in sorted(state.lending.sessions.watchers.get(host.worker, ())):
            tell(state, session_id, notice)


def withdraw_if_shut(state: State, name: str) -> None:
    if name not in state.workers or not takes_jobs(state.workers[name]):
        for loan in state.lending.loans.on(name, LoanKind.OFFER, LoanKind.CACHED):
            rescind(state, loan, f"host {name} takes no jobs now")


def send_inverse_offers(state: State, name: str) -> None:
    """To each session that has something on a host with a maintenance, once."""
    if name not in state.in_maintenance:
        return
    worker, lending = state.workers[name], state.lending
    maintenance = worker.maintenance
    assert maintenance
    ties = (state.jobs.rows[each].tie for each in state.jobs.placed_on(name))
    concerned = {tie.session for tie in ties if tie}
    if roles := {loan.role for loan in lending.loans.on(name, LoanKind.RESERVED, LoanKind.VOLUME)}:
        concerned |= {each.id for each in lending.sessions.frameworks() if each.terms.role in roles}
    rows = lending.sessions.rows
    asked = tuple(each for each in maintenance.inverse_offers if each.session in rows)
    fresh = sorted((concerned & rows.keys()) - {each.session for each in asked})
    notice = SessionNotice(NoticeKind.INVERSE_OFFER, host=name, text=maintenance.reason)
    notice = replace(notice, start_ms=maintenance.start_ms, end_ms=maintenance.end_ms)
    for session_id in fresh:
        tell(state, session_id, notice)
    if fresh:
        asked += tuple(InverseOffer(each, rows[each].terms.name) for each in fresh)
        state.put_worker(replace(worker, maintenance=replace(maintenance, inverse_offers=asked)))


def answer_inverse_offers(
    state: State, session: Session, names: tuple[str, ...], consent: Consent
) -> None:
    """An answer is for the operator to read. It does not move the maintenance."""
    changed = []
    for name in names:
        worker = state.workers.get(name)
        asked = worker.maintenance.inverse_offers if worker and worker.maintenance else ()
        if not (
            worker and worker.maintenance and any(each.session == session.id for each in asked)
        ):
            problem = (
                f"the session has no inverse offer for {quoted(name)}: it may have been rescinded"
            )
            raise Refused(Status.NOT_FOUND, problem)
        answers = tuple(
            replace(e, consent=consent) if e.session == session.id else e for e in asked
        )
        changed.append(
            replace(worker, maintenance=replace(worker.maintenance, inverse_offers=answers))
        )
    for worker in changed:
        state.put_worker(worker)
