"""Giving jobs their resources. A placement is a proposal: one that no longer holds is skipped."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import Attempt, HostSlice
from xce.model.claims import (
    CPU,
    GPU,
    MEMORY,
    SLOTS,
    Claim,
    Share,
    gpu_device,
    job_owner,
    pool_for,
    port_number,
    volume_use,
)
from xce.model.commands import Eviction, LapseShares, PlaceJobs, Placement
from xce.model.identity import Identity
from xce.model.job_ids import array_of, format_job_id
from xce.model.jobs import PLACED_STATES, Job, JobState, Stopping, Suspension, is_placeholder
from xce.model.messages import Done
from xce.model.session_ids import format_reservation
from xce.model.tiers import Tier
from xce.model.workers import Gate, Worker, WorkerState
from xce.state.describing import with_few_hosts
from xce.state.host_rules import barrier, count_beside, runs_into
from xce.state.ledger import Stock
from xce.state.orders import current, is_ending, noted, orders_of, stop, with_suspension
from xce.state.shapes import Shape
from xce.state.site import Host, Site
from xce.state.tables import State

YIELDED = (CPU, SLOTS)  # What a job gives up while it is preempted by suspending.


class Granted(NamedTuple):
    claim: Claim
    hosts: tuple[HostSlice, ...]
    suspended: tuple[Job, ...]


def next_attempt(state: State, job: Job) -> int:
    """A job may have run since a backup, so each restore has numbers of its own."""
    latest = job.attempts[-1].number if job.attempts else 0
    return max(latest, state.lineage.restores * limits.ATTEMPTS) + 1


def may_run_again(state: State, job: Job) -> bool:
    return next_attempt(state, job) <= (state.lineage.restores + 1) * limits.ATTEMPTS


def takes_jobs(worker: Worker) -> bool:
    return worker.state is WorkerState.OK and worker.gate is Gate.OPEN and bool(worker.journal)


def shares_for(
    site: Site, seats: Iterable[tuple[Host, int]], demands: Mapping[str, int], until_ms: int = 0
) -> list[Share]:
    """A shared resource is taken once from each of its instances that the hosts belong to."""
    shares: dict[Stock, Share] = {}
    for host, tasks in seats:
        for resource, amount in demands.items():
            is_shared = resource in site.shared
            pool = host.pool_of(resource) if is_shared else host.name
            shares[pool, resource] = Share(
                pool, resource, amount * (1 if is_shared else tasks), until_ms
            )
    return list(shares.values())


def yielded_shares(job: Job) -> tuple[Share, ...]:
    return tuple(
        Share(host.worker, resource, amount * host.tasks)
        for host in job.attempts[-1].hosts
        for resource, amount in ((CPU, job.spec.millicpus), (SLOTS, 1))
    )


def within(inside: str, shares: Iterable[Share]) -> list[Share]:
    """For a job inside a reservation, moves those that come from it to its pools."""
    return [replace(each, pool=pool_for(inside, each.pool, each.resource)) for each in shares]


def place_jobs(state: State, command: PlaceJobs, measured: Mapping[Stock, int]) -> None:
    gangs: dict[int, list[Placement]] = {}
    for placement in command.placements:
        if not placement.seats:
            _resume(state, placement)
        elif (job := state.jobs.find(placement.attempt.job_id)) is None:
            continue
        elif job.tie is None:
            _start(state, job, placement, measured)
        elif len(members := gangs.setdefault(job.tie.gang, [])) + 1 < job.tie.gang_size:
            members.append(placement)
        else:
            start_together(state, [*gangs.pop(job.tie.gang), placement], measured)
    for eviction in command.evictions:
        _evict(state, eviction)


def lapse_shares(state: State, command: LapseShares, author: Identity) -> Done:
    for owner in command.owners:
        state.ledger.lapse(owner, state.now_ms)
    return Done()


def _may_start(state: State, job: Job, placement: Placement) -> bool:
    spec, seats = job.spec, placement.seats
    top = state.jobs.rows[array_of(job.id)]
    return (
        job.state is JobState.PENDING
        and not (job.array or job.condition or job.not_before_ms)
        and placement.attempt.number == next_attempt(state, job)
        and placement.revision == job.revision
        and state.is_active(state.site.queues[spec.queue])
        and not (top.array and 0 < top.spec.array_cap <= top.array.count(*PLACED_STATES))
        and spec.minimum_tasks <= sum(seat.tasks for seat in seats) <= spec.maximum_tasks
        and len({seat.worker.name for seat in seats if seat.tasks > 0}) == len(seats)
    )


def start_together(
    state: State, placements: list[Placement], measured: Mapping[Stock, int]
) -> None:
    """A whole gang starts, or none of it. Only a gang of one can have victims."""
    jobs = [state.jobs.rows[each.attempt.job_id] for each in placements]
    if len(jobs) == 1:
        _start(state, jobs[0], placements[0], measured)
        return
    granted: list[Granted] = []
    for job, placement in zip(jobs, placements, strict=True):
        may_start = _may_start(state, job, placement) and not placement.victims
        is_new = job_owner(job.id) not in state.ledger.claims
        if not (may_start and is_new and (seats := grant_seats(state, job, placement, measured))):
            for each in granted:
                state.ledger.release(each.claim.owner, state.now_ms)
            return
        granted.append(seats)
    for job, placement, seats in zip(jobs, placements, granted, strict=True):
        record_start(state, job, placement, seats)


def _start(state: State, job: Job, placement: Placement, measured: Mapping[Stock, int]) -> None:
    if _may_start(state, job, placement) and (
        granted := grant_seats(state, job, placement, measured)
    ):
        record_start(state, job, placement, granted)


def grant_seats(
    state: State, job: Job, placement: Placement, measured: Mapping[Stock, int]
) -> Granted | None:
    """It changes the ledger alone, so `record_start` or a release must follow."""
    workers = [state.find_worker(seat.worker) for seat in placement.seats]
    victims = [current(state, victim) for victim in placement.victims]
    if not all(each and takes_jobs(each) for each in workers) or not all(map(_can_yield, victims)):
        return None
    site, shape, tie = state.site, Shape.of(job), job.tie
    seats = [(site.hosts[seat.worker.name], seat.tasks) for seat in placement.seats]
    if not all(_may_have(state, shape, host) for host, _ in seats):
        return None
    first, inside = seats[0][0], shape.account.inside
    shares = shares_for(site, seats, shape.demands())
    # A GPU is held by index until the attempt ends, so its count must not lapse before.
    shares += [replace(s, until_ms=0) if s.resource == GPU else s for s in placement.reserved]
    hosts = _slices(state, seats, shares, inside)
    shares += [Share(host.worker, gpu_device(each), 1) for host in hosts for each in host.gpus]
    if shape.ports:
        ports = _free_ports(state, first, shape.ports, job.id + placement.attempt.number)
        if len(ports) < shape.ports:
            return None
        hosts = (replace(hosts[0], ports=ports), *hosts[1:])
        shares += [Share(first.name, port_number(each), 1) for each in ports]
    session, lends_to = first.lender.session if first.lender else 0, ""
    if tie:
        shares += [Share(first.name, volume_use(each), 1) for each in tie.volumes]
        session, lends_to = (
            tie.session,
            format_reservation(tie.reservation) if tie.reservation else "",
        )
    shares = within(inside, shares) if inside else shares
    claim = Claim(job_owner(job.id), shape.account, tuple(shares), first.name, session, lends_to)
    suspended = tuple({victim.id: victim for victim in victims if victim}.values())
    reduced = [without_cpus(state.ledger.claims[job_owner(each.id)]) for each in suspended]
    if not state.ledger.grant(claim, state.now_ms, measured, reduced):
        return None
    return Granted(claim, hosts, suspended)


def record_start(state: State, job: Job, placement: Placement, granted: Granted) -> None:
    claim, hosts, suspended = granted
    for victim in suspended:
        changed = with_suspension(
            state, victim, orders_of(victim).suspension | Suspension.PREEMPTION
        )
        why = f"suspended for job {format_job_id(job.id)}"
        state.put_job(noted(changed, state, "", why))
        state.preempted.append((victim, why))
    attempt = Attempt(
        placement.attempt.number,
        hosts,
        state.now_ms,
        millicpus=job.spec.millicpus * sum(host.tasks for host in hosts),
        memory_bytes=sum([share.amount for share in claim.shares if share.resource == MEMORY]),
    )
    for host in hosts:
        state.jobs.last_start_ms[job.spec.queue, host.worker] = state.now_ms
    # Or the row could outgrow a block of a backup.
    attempts = (*with_few_hosts(job.attempts[1 - limits.ATTEMPTS_KEPT :]), attempt)
    state.put_job(replace(job, state=JobState.RUNNING, reason="", attempts=attempts))
    if not job.attempts:
        state.first_started.append(job)


def _may_have(state: State, shape: Shape, host: Host) -> bool:
    if barrier(state.site, shape, host):
        return False
    end_ms = state.now_ms + shape.time_limit_ms if shape.time_limit_ms else None
    if runs_into(state.workers[host.name].maintenance, shape, end_ms):
        return False
    placed: Mapping[str, int] = state.jobs.placed_for.get(shape.service) or {}
    return not any(
        each.limit and count_beside(state.site, placed, host, each.label) >= each.limit
        for each in shape.constraints
    )


def _free_ports(state: State, host: Host, count: int, turn: int) -> tuple[int, ...]:
    """Each attempt looks from another place, so that it seldom gets the port of one that has just
    ended, which clients may still dial, or of a program that XCE knows nothing of."""
    first, size = host.facts.first_port, host.facts.port_count
    ports = (first + (turn * count + step) % size for step in range(size))
    free = (port for port in ports if not state.ledger.used(host.name, port_number(port)))
    return tuple(islice(free, count))


def _slices(
    state: State, seats: list[tuple[Host, int]], shares: list[Share], inside: str
) -> tuple[HostSlice, ...]:
    """Each host gives its first free GPUs. If it has too few, the ledger refuses their count."""
    gpus: dict[str, int] = {}
    for share in shares:
        if share.resource == GPU:
            gpus[share.pool] = gpus.get(share.pool, 0) + max(0, share.amount)
    slices = []
    for host, tasks in seats:
        name, positions = host.name, range(host.facts.gpus)
        pool = pool_for(inside, name, GPU)
        free = [each for each in positions if state.ledger.is_free(pool, gpu_device(each))]
        taken = tuple(islice(free, min(gpus.get(name, 0), len(free))))
        slices.append(HostSlice(name, state.workers[name].journal, tasks, taken))
    return tuple(slices)


def _can_yield(job: Job | None) -> bool:
    if job is None or job.state is JobState.UNKNOWN or is_ending(job):
        return False
    if is_placeholder(job) or job.spec.reservation or (job.tie and job.tie.inside):
        return False
    return not orders_of(job).suspension & Suspension.PREEMPTION


def without_cpus(claim: Claim) -> Claim:
    return replace(
        claim, shares=tuple(each for each in claim.shares if each.resource not in YIELDED)
    )


def _resume(state: State, placement: Placement) -> None:
    job = current(state, placement.attempt)
    if job is None or not (suspension := orders_of(job).suspension) & Suspension.PREEMPTION:
        return
    claim = state.ledger.claims[job_owner(job.id)]
    if state.ledger.grant(
        replace(claim, shares=yielded_shares(job) + claim.shares), state.now_ms, {}
    ):
        job = with_suspension(state, job, suspension & ~Suspension.PREEMPTION)
        state.put_job(noted(job, state, "", "resumed after preemption"))


def _evict(state: State, eviction: Eviction) -> None:
    victim, job = current(state, eviction.victim), state.jobs.find(eviction.for_job)
    if victim is None or is_ending(victim) or victim.spec.tier is Tier.PREFERRED:
        return
    if not eviction.for_job:
        why = "requeued, since firmer jobs need the CPUs that were idle"
    elif job and (
        job.state is JobState.PENDING or orders_of(job).suspension & Suspension.PREEMPTION
    ):
        why = f"requeued for job {format_job_id(job.id)}"
    else:
        return
    stopping = Stopping(JobState.PENDING, why, limits.KILL_GRACE_MS, unless_done=True)
    stop(state, victim, stopping, "", why)
    state.preempted.append((victim, why))
