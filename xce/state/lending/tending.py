"""Ending what has outlived its time, its reservation or its session, a slice at a time."""

from collections.abc import Iterator
from itertools import islice, takewhile

from msgspec.structs import replace

from xce.model import limits
from xce.model.commands import TendLoans
from xce.model.identity import Identity
from xce.model.jobs import PLACED_STATES, JobState, Stopping
from xce.model.messages import Done
from xce.model.offers import Loan, LoanKind
from xce.model.sessions import NoticeKind
from xce.state.lending import placeholders
from xce.state.lending.loans import rescind, take_back
from xce.state.orders import stop
from xce.state.roster import NEVER_MS
from xce.state.tables import State

JOBS_PER_ENTRY = 100
LOANS_PER_ENTRY = 500


def next_due_ms(state: State) -> int:
    lending, ties = state.lending, state.jobs.ties
    if (
        (lending.reservations.ending and not lending.reservations.ending.isdisjoint(ties.live))
        or any(each not in ties.live for each in ties.waiting_inside)
        or any(each not in lending.sessions.rows for each in ties.unstopped)
    ):
        return 0
    firsts = (each[0][0] for each in (lending.loans.deadlines, ties.deadlines) if each)
    return min(firsts, default=NEVER_MS)


def tend_loans(state: State, command: TendLoans, author: Identity) -> Done:
    tend(state)
    return Done()


def tend(state: State) -> None:
    loans = state.lending.loans
    due = takewhile(lambda each: each[0] <= state.now_ms, loans.deadlines)
    for _, loan_id in list(islice(due, LOANS_PER_ENTRY)):
        _expire(state, loans.rows[loan_id])
    for _ in islice(_end_jobs(state), JOBS_PER_ENTRY):
        pass


def _expire(state: State, loan: Loan) -> None:
    if loan.kind is not LoanKind.OFFER:
        take_back(state, loan)
        return
    sessions = state.lending.sessions
    rescind(state, loan, "it was not answered in time")
    sessions.put(replace(sessions.rows[loan.session], is_idle=True))
    # Or the framework that is furthest behind would keep the host from all others for ever.
    pause_ms = state.config.settings.sessions.offer_timeout_ms
    sessions.filters[loan.session, loan.host] = state.now_ms + pause_ms


def _end_jobs(state: State) -> Iterator[None]:
    """It yields after each job."""
    lending, ties, rows = state.lending, state.jobs.ties, state.jobs.rows
    for reservation_id in sorted(lending.reservations.ending.intersection(ties.live)):
        whole = lending.reservations.rows[reservation_id]
        # Those that wait go together, or the rest of a gang would be told that it was rejected.
        for job in map(rows.__getitem__, sorted(ties.live[reservation_id])):
            placeholders.end(state, job, whole.ending, whole.why, caches=whole.caches)
            if job.tie and (job.attempts or job.id + 1 == job.tie.gang + job.tie.gang_size):
                yield
    while ties.deadlines and ties.deadlines[0][0] <= state.now_ms:
        if (job := rows[ties.deadlines[0][1]]).state in PLACED_STATES:
            placeholders.end(state, job, NoticeKind.EXPIRED, "its time was up")
        else:
            placeholders.end(state, job, NoticeKind.REJECTED, "it was not granted in time")
        yield
    for reservation_id in sorted(ties.waiting_inside.keys() - ties.live.keys()):
        for job_id in sorted(ties.waiting_inside[reservation_id])[:JOBS_PER_ENTRY]:
            placeholders.cancel_inside(state, rows[job_id])
            yield
    for session_id in sorted(each for each in ties.unstopped if each not in lending.sessions.rows):
        for job_id in sorted(ties.unstopped[session_id]):
            why = "cancelled, as its framework's session has ended"
            stop(
                state,
                rows[job_id],
                Stopping(JobState.CANCELLED, why, limits.KILL_GRACE_MS),
                "",
                why,
            )
            yield
