"""What follows for sessions from any entry. Code that knows only jobs and hosts so needs no word
of them."""

from msgspec.structs import replace

from xce.model.jobs import PLACED_STATES, Job, is_placeholder
from xce.model.sessions import NoticeKind, SessionNotice
from xce.state.lending import hosts, launching, placeholders, providing
from xce.state.lending.access import tell
from xce.state.tables import State


def follow_up(state: State) -> None:
    lending, position = state.lending, 0
    started_on: dict[str, None] = {}
    while position < len(state.changed_jobs):  # It grows meanwhile.
        job, position = state.changed_jobs[position], position + 1
        if (job.tie or job.spec.reservation) and (latest := state.jobs.rows.get(job.id)):
            if latest.tie and not latest.tie.told and latest.attempts:
                started_on[latest.attempts[-1].worker] = None
            _follow_job(state, latest)
    _forget_placeholders(state)
    for job, why in state.preempted:
        hosts.tell_preemption(state, job, why)
    for name, offers in state.called_off:
        for offer in offers:
            tell(state, offer.session, SessionNotice(NoticeKind.INVERSE_RESCINDED, host=name))
    for name in dict.fromkeys(state.touched_workers):
        providing.follow(state, name)
    for name in dict.fromkeys(state.touched_workers):
        hosts.withdraw_if_shut(state, name)
    for name in dict.fromkeys((*state.touched_workers, *started_on)):
        hosts.send_inverse_offers(state, name)
    if watchers := lending.sessions.watchers:
        for name in sorted(watchers.keys() & {*state.ledger.moved, *state.touched_workers}):
            for session_id in sorted(watchers[name]):
                hosts.tell_capacity(state, lending.sessions.rows[session_id])


def _follow_job(state: State, job: Job) -> None:
    if is_placeholder(job):
        placeholders.follow(state, job)
    elif job.tie:
        launching.follow(state, job)
    elif job.attempts and job.state not in PLACED_STATES:
        for host in job.attempts[-1].hosts:
            placeholders.settle(state, job.spec.reservation, host.worker)


def _forget_placeholders(state: State) -> None:
    """A reservation goes with the last of them."""
    table = state.lending.reservations
    ids = {job.tie.reservation for job in state.removed_jobs if job.tie}
    for reservation in filter(None, map(table.rows.get, sorted(ids))):
        if job_ids := tuple(each for each in reservation.job_ids if each in state.jobs.rows):
            table.put(replace(reservation, job_ids=job_ids))
        else:
            table.remove(reservation)
