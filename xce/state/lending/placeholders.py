"""The end of a reservation's resource, and what its holder is told on the way.

A placeholder keeps its claim until the jobs inside fit in what is left of its reservation there.
"""

from collections import Counter

from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import AttemptResult, Ending
from xce.model.claims import CPU, GPU, MEMORY, inner_pool, job_owner
from xce.model.jobs import FINAL_STATES, PLACED_STATES, Job, JobSpec, JobState, Stopping
from xce.model.offers import Loan, LoanKind
from xce.model.session_ids import format_reservation
from xce.model.sessions import NoticeKind, SessionNotice
from xce.model.values import Amount
from xce.state.arrays import with_state
from xce.state.attempts import end_attempt
from xce.state.ledger import amounts_of
from xce.state.lending.access import tell
from xce.state.lending.loans import amounts_from, lend
from xce.state.orders import is_ending, noted, orders_of, stop, with_orders
from xce.state.placing import takes_jobs
from xce.state.tables import State

_ENDED_AS = {
    NoticeKind.RELEASED: JobState.SUCCEEDED,
    NoticeKind.EXPIRED: JobState.SUCCEEDED,
    NoticeKind.LOST: JobState.LOST,
}
# By what the code that knows only jobs wanted of it.
_ENDINGS = {JobState.CANCELLED: NoticeKind.REVOKED, JobState.LOST: NoticeKind.LOST}


def amounts_asked(spec: JobSpec) -> tuple[Amount, ...]:
    return amounts_from({CPU: spec.millicpus, MEMORY: spec.memory_bytes, GPU: spec.gpus})


def standing_of(job: Job) -> NoticeKind:
    assert job.tie
    if job.tie.ending or job.state not in PLACED_STATES:
        return job.tie.ending
    return NoticeKind.UNREACHABLE if job.state is JobState.UNKNOWN else NoticeKind.ALLOCATED


def why_of(job: Job) -> str:
    return stopping.why if (stopping := orders_of(job).stopping) else job.reason


def end(state: State, job: Job, ending: NoticeKind, why: str, *, caches: bool = False) -> None:
    """`follow` does the rest."""
    assert job.tie
    job = replace(job, tie=replace(job.tie, ending=ending, caches=caches))
    if job.state in PLACED_STATES:
        claim = state.ledger.claims[job_owner(job.id)]
        state.ledger.grant(replace(claim, lends_to=""), state.now_ms, {})
        stopping = Stopping(_ENDED_AS.get(ending, JobState.CANCELLED), why, 0)
        state.put_job(with_orders(state, job, replace(orders_of(job), stopping=stopping)))
    elif job.state in FINAL_STATES:
        state.put_job(job)
    else:
        job = replace(job, not_before_ms=0)
        state.put_job(with_state(job, JobState.CANCELLED, why, state.now_ms))


def follow(state: State, job: Job) -> None:
    """The placeholder has just changed."""
    tie, stopping = job.tie, orders_of(job).stopping
    assert tie
    if not tie.ending and stopping:
        ending = _ENDINGS.get(stopping.then, NoticeKind.PREEMPTED)
        end(state, job, ending, stopping.why.replace("requeued", "preempted", 1))
    elif not tie.ending and job.state in FINAL_STATES:
        end(state, job, NoticeKind.REVOKED, job.reason)
    elif (standing := standing_of(job)) != tie.told:
        host = job.attempts[-1].worker if job.attempts else ""
        notice = SessionNotice(standing, id=tie.reservation, name=job.spec.name, job_id=job.id)
        notice = replace(notice, host=host, text=why_of(job), amounts=amounts_asked(job.spec))
        tell(state, tie.session, notice)
        state.put_job(replace(job, tie=replace(tie, told=int(standing))))
        if tie.ending and not job.attempts:
            _reject_gang(state, job)
    elif tie.ending and job.state in PLACED_STATES:
        settle(state, tie.reservation, job.attempts[-1].worker)


def _reject_gang(state: State, gone: Job) -> None:
    assert gone.tie
    live = state.jobs.ties.live.get(gone.tie.reservation, set())
    for job_id in sorted(
        live.intersection(range(gone.tie.gang, gone.tie.gang + gone.tie.gang_size))
    ):
        why = f"its gang can't be whole without {gone.spec.name} ({gone.reason})"
        end(state, state.jobs.rows[job_id], NoticeKind.REJECTED, why[: limits.REASON_CHARACTERS])


def settle(state: State, reservation_id: int, host: str) -> None:
    """End the reservation's placeholders that are leaving the host, or else stop jobs for that."""
    ties, rows = state.jobs.ties, state.jobs.rows
    on_host = ties.leaving.get(reservation_id, set()).intersection(state.jobs.placed_on(host))
    if not on_host or _stop_excess(state, reservation_id, host):
        return
    for job in map(rows.__getitem__, sorted(on_host)):
        result = AttemptResult(job.id, job.attempts[-1].number, Ending.STOPPED, detail=why_of(job))
        end_attempt(state, job, result)
        if job.tie and job.tie.caches:
            _cache(state, job, host)


def _stop_excess(state: State, reservation_id: int, host: str) -> bool:
    """The newest go first. Return whether the jobs inside hold more than is still lent to them."""
    ledger, shown = state.ledger, format_reservation(reservation_id)
    pool = inner_pool(shown, host)
    held = [
        (state.jobs.rows[owner[1]], amounts_of(ledger.claims[owner]))
        for owner in ledger.holders(pool)
    ]
    stocks = {stock for _, amounts in held for stock in amounts if stock[0] == pool}
    excess = +Counter({stock: ledger.used(*stock) - ledger.capacity(*stock) for stock in stocks})
    is_over = bool(excess)
    held.sort(key=lambda each: (not is_ending(each[0]), -each[0].attempts[-1].started_ms))
    for job, amounts in held:
        if not excess.keys().isdisjoint(amounts):
            excess -= Counter(amounts)
            if not is_ending(job):
                why = f"stopped, as reservation {shown} has lost its resources on {host}"
                stopping = Stopping(JobState.PENDING, why, limits.KILL_GRACE_MS, unless_done=True)
                stop(state, job, stopping, "", why)
    return is_over


def _cache(state: State, job: Job, host: str) -> None:
    spec = job.spec
    cache_ms = state.site.queues[spec.queue].cache_ms
    if cache_ms and takes_jobs(state.workers[host]):
        loan_id, now_ms = state.lending.last_id + 1, state.now_ms
        loan = Loan(loan_id, LoanKind.CACHED, host, amounts_asked(spec), job.user, spec.queue)
        lend(
            state, replace(loan, project=spec.project, since_ms=now_ms, until_ms=now_ms + cache_ms)
        )


def cancel_inside(state: State, job: Job) -> None:
    why = f"its reservation {format_reservation(job.spec.reservation)} is over"
    state.put_job(noted(with_state(job, JobState.CANCELLED, why, state.now_ms), state, "", why))
