"""Nothing is promised twice: worked out from the rows of jobs and loans, and not from claims."""

from collections import Counter

from xce.model.claims import CPU, GPU, MEMORY
from xce.model.jobs import FINAL_STATES, PLACED_STATES, Suspension
from xce.model.offers import LoanKind
from xce.model.tiers import Tier

COUNTED = (CPU, MEMORY, GPU)


def placed_jobs(state):
    return [job for job in state.jobs.rows.values() if job.state in PLACED_STATES and not job.array]


def _source(state, job):
    """What it takes from: the host itself, a reservation or a role's."""
    if job.tie and job.tie.inside:
        return job.tie.inside.removeprefix("role ")
    return job.spec.reservation or None


def promises(state):
    """What is taken and what is lent, each by (source, host, resource)."""
    taken, lent = Counter(), Counter()
    for job in placed_jobs(state):
        is_preempted = job.orders and job.orders.suspension & Suspension.PREEMPTION
        has_cpus = not is_preempted and job.spec.tier is not Tier.REVOCABLE
        for host in job.attempts[-1].hosts:
            amounts = {CPU: job.spec.millicpus * has_cpus, MEMORY: job.spec.memory_bytes}
            amounts = {name: amount * host.tasks for name, amount in amounts.items()}
            amounts |= {GPU: len(host.gpus)} | {f"gpu:{each}": 1 for each in host.gpus}
            amounts |= {f"volume:{each}": 1 for each in (job.tie.volumes if job.tie else ())}
            for name, amount in amounts.items():
                source = None if name.startswith("volume:") else _source(state, job)
                taken[source, host.worker, name] += amount
                if job.tie and job.tie.reservation:
                    lent[job.tie.reservation, host.worker, name] += amount
    for loan in state.lending.loans.rows.values():
        amounts = {each.name: each.amount for each in loan.amounts if each.name in COUNTED}
        for name, amount in (amounts | {f"gpu:{each}": 1 for each in loan.gpus}).items():
            taken[loan.role if loan.is_reserved else None, loan.host, name] += amount
            if loan.kind is LoanKind.RESERVED:
                lent[loan.role, loan.host, name] += amount
    return +taken, lent


def check_promises(state, before):
    """A host may shrink below what it has given, so only what has grown must fit.

    Return what to pass as `before` next time.
    """
    taken, lent = promises(state)
    for key, amount in taken.items():
        source, host, name = key
        if source is not None:
            assert amount <= lent[key], f"{source} has given out more {name} on {host} than it has"
        elif name not in COUNTED:
            assert amount == 1, f"{name} of {host} is given out twice"
        elif before is not None and amount > before[key]:
            facts = state.workers[host].facts
            most = {CPU: facts.cpus * 1000, MEMORY: facts.memory_bytes, GPU: facts.gpus}[name]
            assert amount <= most, f"{host} has given out more {name} than it has"
    return taken


def check_lending(state):
    lending, ties = state.lending, state.jobs.ties
    tied = [job for job in state.jobs.rows.values() if job.tie]
    for job in tied:
        tie = job.tie
        assert len(job.attempts) <= 1, "a placeholder or a task ran again"
        if not tie.reservation:
            assert job.attempts and tie.told == job.state
            assert job.state in FINAL_STATES or all(
                each in lending.loans.rows for each in tie.volumes
            )
            continue
        assert job.id in lending.reservations.rows[tie.reservation].job_ids
        assert tie.ending or job.state not in FINAL_STATES
        mates = filter(None, map(state.jobs.rows.get, range(tie.gang, tie.gang + tie.gang_size)))
        starts = {mate.attempts[0].started_ms if mate.attempts else None for mate in mates}
        assert len(starts) == 1, "a gang was granted in part"
    live = {job.id for job in tied if job.tie.reservation and not job.tie.ending}
    assert set().union(*ties.live.values()) == live and ties.count == len(tied)
    for reservation in lending.reservations.rows.values():
        assert reservation.job_ids and all(each in state.jobs.rows for each in reservation.job_ids)
        assert (
            reservation.ending
            or not reservation.session
            or (reservation.session in lending.sessions.rows or reservation.id not in ties.live)
        )
    for loan in lending.loans.all(LoanKind.OFFER):
        assert loan.session in lending.sessions.rows
    for box_id in lending.mail.boxes:
        assert box_id in lending.sessions.rows or state.jobs.rows[-box_id].state not in FINAL_STATES
    assert all(host.provider in lending.providers for host in lending.provided.values())
