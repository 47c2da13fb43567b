"""Opening, steering and ending sessions."""

from msgspec.structs import replace

from xce.model import limits
from xce.model.commands import Acknowledge, ActOnJobs, ExpireSessions
from xce.model.errors import InvalidInput, Refused, Status
from xce.model.identity import Identity
from xce.model.jobs import FINAL_STATES, Job, JobAction
from xce.model.messages import Done
from xce.model.session_checks import check_request
from xce.model.session_ids import format_session
from xce.model.sessions import (
    SITE_KINDS,
    ControlSession,
    NoticeKind,
    OpenSession,
    Session,
    SessionAction,
    SessionId,
    SessionKind,
    SessionNotice,
    Terms,
)
from xce.model.text import quoted
from xce.model.units import format_duration
from xce.model.workers import Consent
from xce.state.actions import act
from xce.state.lending import hosts, providing
from xce.state.lending.access import existing_session, own_session, tell
from xce.state.lending.launching import status_of
from xce.state.lending.leasing import drop_nodes
from xce.state.lending.loans import rescind_offers_to
from xce.state.lending.mail import task_box
from xce.state.lending.offering import pause
from xce.state.lending.releasing import end_reservation
from xce.state.lending.roles import may_have_role
from xce.state.lending.tables import name_key
from xce.state.lending.tending import tend
from xce.state.lookup import check_operates, is_operator
from xce.state.submission import queue_for
from xce.state.tables import State

_CONSENTS = {
    SessionAction.ACCEPT_MAINTENANCE: Consent.ACCEPTED,
    SessionAction.DECLINE_MAINTENANCE: Consent.DECLINED,
}


def open_session(state: State, request: OpenSession, author: Identity) -> SessionId:
    check_request(request)
    sessions, terms = state.lending.sessions, _allowed_terms(state, request.terms, author)
    if earlier := sessions.rows.get(sessions.named.get(name_key(author.user, terms), 0)):
        if earlier.terms.role != terms.role and earlier.id in state.jobs.ties.tasks:
            problem = f"its tasks run under the role {earlier.terms.role}: keep that role"
            raise Refused(Status.CONFLICT, problem)
        loans = state.lending.loans
        unanswered = [loans.rows[each] for each in loans.offers_to.get(earlier.id, ())]
        rescind_offers_to(state, earlier.id, "a newer instance has taken over")
        sessions.drop_filters(earlier.id)
        session = Session(earlier.id, earlier.instance + 1, author.user, terms, earlier.opened_ms)
        session = replace(session, paused_until_ms=pause(state, earlier, unanswered))
    elif len(sessions.rows) >= limits.SESSIONS or (
        sessions.counts[author.user] >= limits.SESSIONS_PER_USER
    ):
        raise Refused(
            Status.CONFLICT,
            f"a user may have {limits.SESSIONS_PER_USER} sessions, and the cluster "
            f"{limits.SESSIONS}: close some",
        )
    elif terms.kind is SessionKind.FRAMEWORK and len(sessions.frameworks()) >= limits.FRAMEWORKS:
        problem = f"the cluster has {limits.FRAMEWORKS} frameworks, which is the limit: close one"
        raise Refused(Status.CONFLICT, problem)
    else:
        session = Session(state.lending.next_id(), 1, author.user, terms, state.now_ms)
    sessions.put(session)
    if terms.kind is SessionKind.WATCHER:
        hosts.tell_capacity(state, session, is_first=True)
    return SessionId(session.id, session.instance)


def _allowed_terms(state: State, terms: Terms, author: Identity) -> Terms:
    """With their defaults filled in."""
    settings, kind = state.config.settings.sessions, terms.kind
    if kind is SessionKind.SCHEDULER and not terms.failover_ms:
        terms = replace(terms, failover_ms=settings.scheduler_timeout_ms)
    if not limits.SHORTEST_FAILOVER_MS <= terms.failover_ms <= settings.max_failover_ms:
        raise InvalidInput(
            f"a failover timeout is from {format_duration(limits.SHORTEST_FAILOVER_MS)} to "
            f"{format_duration(settings.max_failover_ms)} (`max_failover`): choose one between"
        )
    if kind in SITE_KINDS and not is_operator(state, author):
        problem = f"only an operator may register as {kind.name.lower()}: use an operator's token"
        raise Refused(Status.FORBIDDEN, problem)
    queues = state.site.queues.values()
    if kind is SessionKind.SCHEDULER and all(each.scheduler != terms.name for each in queues):
        advice = f'add scheduler = "{terms.name}" to a queue in cluster.toml'
        raise Refused(Status.NOT_FOUND, f"no queue has the scheduler {terms.name}: {advice}")
    if kind is not SessionKind.FRAMEWORK:
        return terms
    role = terms.role or author.user
    if not may_have_role(state, author.user, role):
        problem = f"{author.user} may not use the role {quoted(role)}"
        raise Refused(Status.FORBIDDEN, f"{problem}: ask an operator for `xce role set --user`")
    queue = queue_for(state, terms.queue or state.site.default_queue, author.user)
    return replace(terms, role=role, queue=queue.name)


def control_session(state: State, request: ControlSession, author: Identity) -> Done:
    check_request(request)
    action, sessions = request.action, state.lending.sessions
    if action is SessionAction.CLOSE:
        _close_on_request(state, request.session, author)
        return Done()
    if action in _CONSENTS:
        session = own_session(state, request.session, author)
        hosts.answer_inverse_offers(state, session, request.names, _CONSENTS[action])
        return Done()
    session = own_session(state, request.session, author, SessionKind.FRAMEWORK)
    if action is SessionAction.SUPPRESS:
        sessions.put(replace(session, is_suppressed=True))
        rescind_offers_to(state, session.id, "the framework has suppressed offers")
    elif action is SessionAction.REVIVE:
        sessions.put(replace(session, is_suppressed=False))
        sessions.drop_filters(session.id)
    elif action is SessionAction.KILL:
        _kill(state, session, request.names, author)
    elif request.names:
        _reconcile(state, session, request.names)
    else:
        for job_id in sorted(state.jobs.ties.tasks.get(session.id, ())):
            tell(state, session.id, status_of(state.jobs.rows[job_id]))
    return Done()


def _task(state: State, session: Session, name: str) -> Job | None:
    return state.jobs.rows.get(state.jobs.ties.task_ids.get((session.id, name), 0))


def _reconcile(state: State, session: Session, names: tuple[str, ...]) -> None:
    for name in names:
        job = _task(state, session, name)
        unknown = SessionNotice(NoticeKind.STATUS, name=name, text="the cluster has no such task")
        tell(state, session.id, status_of(job) if job else unknown)


def _kill(state: State, session: Session, names: tuple[str, ...], author: Identity) -> None:
    """Of a task that is over, or unknown, the framework is told so."""
    jobs = {name: _task(state, session, name) for name in names}
    for task in filter(None, jobs.values()):
        if refusal := check_operates(state, author, task):
            raise Refused(refusal.status, refusal.message)
    for name, job in jobs.items():
        if job and job.state not in FINAL_STATES:
            act(state, job, ActOnJobs(JobAction.CANCEL, (job.id,)), author)
        else:
            _reconcile(state, session, (name,))


def _close_on_request(state: State, named: SessionId, author: Identity) -> None:
    session = (
        own_session(state, named, author) if named.instance else existing_session(state, named.id)
    )
    is_own = author.user == session.user and session.terms.kind not in SITE_KINDS
    if not is_own and not is_operator(state, author):
        problem = (
            f"session {format_session(session.id)} is {session.user}'s: ask them or an operator"
        )
        raise Refused(Status.FORBIDDEN, problem)
    close(state, session, NoticeKind.RELEASED, f"its session was closed by {author.user}")
    tend(state)


def expire_sessions(state: State, command: ExpireSessions, author: Identity) -> Done:
    for named in command.sessions:
        session = state.lending.sessions.rows.get(named.id)
        if session and session.instance == named.instance:
            close(state, session, NoticeKind.EXPIRED, "its session was silent for too long")
    tend(state)
    return Done()


def close(state: State, session: Session, ending: NoticeKind, why: str) -> None:
    """`tend` ends its placeholders and its tasks."""
    lending = state.lending
    lending.sessions.remove(session)
    lending.mail.drop(session.id)
    rescind_offers_to(state, session.id, why)
    held = lending.reservations.of_session.get(session.id, set())
    for reservation_id in sorted(held.intersection(state.jobs.ties.live)):
        end_reservation(state, lending.reservations.rows[reservation_id], ending, why)
    drop_nodes(state, session.id)
    if session.terms.kind is SessionKind.PROVIDER:
        providing.forget_if_unused(state, session.terms.name)


def acknowledge(state: State, command: Acknowledge, author: Identity) -> Done:
    """The primary has checked the rights to a task's box."""
    if not command.job_id:
        own_session(state, command.session, author)
    box_id = task_box(command.job_id) if command.job_id else command.session.id
    state.lending.mail.acknowledge(box_id, command.number)
    return Done()
