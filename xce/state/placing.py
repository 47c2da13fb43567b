"""Giving jobs their resources. A placement is a proposal: one that no longer holds is skipped."""

from collections.abc import Iterable, Mapping
from itertools import islice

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
    port_number,
)
from xce.model.commands import Eviction, LapseShares, PlaceJobs, Placement
from xce.model.identity import Identity
from xce.model.job_ids import array_of, format_job_id
from xce.model.jobs import PLACED_STATES, Job, JobState, Stopping, Suspension
from xce.model.messages import Done
from xce.model.tiers import Tier
from xce.model.workers import Gate, Worker, WorkerState
from xce.state.describing import with_few_hosts
from xce.state.host_rules import count_beside, is_dedicated_right, runs_into, suits
from xce.state.ledger import Stock
from xce.state.orders import current, is_ending, noted, orders_of, stop, with_suspension
from xce.state.shapes import Shape
from xce.state.site import Host, Site
from xce.state.tables import State

YIELDED = (CPU, SLOTS)  # What a job gives up while it is preempted by suspending.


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


def place_jobs(state: State, command: PlaceJobs, author: Identity) -> Done:
    if command.config_version not in (None, state.config.version):
        return Done()
    measured = {(share.pool, share.resource): share.amount for share in command.measured}
    for placement in command.placements:
        if placement.seats:
            _start(state, placement, measured)
        else:
            _resume(state, placement)
    for eviction in command.evictions:
        _evict(state, eviction)
    return Done()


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


def _start(state: State, placement: Placement, measured: Mapping[Stock, int]) -> None:
    job = state.jobs.find(placement.attempt.job_id)
    if job is None or not _may_start(state, job, placement):
        return
    workers = [state.find_worker(seat.worker) for seat in placement.seats]
    victims = [current(state, victim) for victim in placement.victims]
    if not all(each and takes_jobs(each) for each in workers) or not all(map(_can_yield, victims)):
        return
    site, shape = state.site, Shape.of(job)
    seats = [(site.hosts[seat.worker.name], seat.tasks) for seat in placement.seats]
    if not all(_may_have(state, shape, host) for host, _ in seats):
        return
    shares = shares_for(site, seats, shape.demands())
    # A GPU is held by index until the attempt ends, so its count must not lapse before.
    shares += [replace(s, until_ms=0) if s.resource == GPU else s for s in placement.reserved]
    hosts = _slices(state, seats, shares)
    shares += [Share(host.worker, gpu_device(each), 1) for host in hosts for each in host.gpus]
    if shape.ports:
        ports = _free_ports(state, seats[0][0], shape.ports, job.id + placement.attempt.number)
        if len(ports) < shape.ports:
            return
        hosts = (replace(hosts[0], ports=ports), *hosts[1:])
        shares += [Share(hosts[0].worker, port_number(each), 1) for each in ports]
    claim = Claim(job_owner(job.id), shape.account, tuple(shares), hosts[0].worker)
    suspended = {victim.id: victim for victim in victims if victim}.values()
    reduced = [without_cpus(state.ledger.claims[job_owner(each.id)]) for each in suspended]
    if not state.ledger.grant(claim, state.now_ms, measured, reduced):
        return
    for victim in suspended:
        changed = with_suspension(
            state, victim, orders_of(victim).suspension | Suspension.PREEMPTION
        )
        state.put_job(noted(changed, state, "", f"suspended for job {format_job_id(job.id)}"))
    attempt = Attempt(
        placement.attempt.number,
        hosts,
        state.now_ms,
        millicpus=job.spec.millicpus * sum(tasks for _, tasks in seats),
        memory_bytes=sum([share.amount for share in shares if share.resource == MEMORY]),
    )
    for host in hosts:
        state.jobs.last_start_ms[job.spec.queue, host.worker] = state.now_ms
    # Or the row could outgrow a block of a backup.
    attempts = (*with_few_hosts(job.attempts[1 - limits.ATTEMPTS_KEPT :]), attempt)
    state.put_job(replace(job, state=JobState.RUNNING, reason="", attempts=attempts))
    if not job.attempts:
        state.first_started.append(job)


def _may_have(state: State, shape: Shape, host: Host) -> bool:
    if host.only_user not in ("", shape.account.user) or not is_dedicated_right(shape, host):
        return False
    end_ms = state.now_ms + shape.time_limit_ms if shape.time_limit_ms else None
    if runs_into(state.workers[host.name].maintenance, shape, end_ms):
        return False
    placed: Mapping[str, int] = state.jobs.placed_for.get(shape.service) or {}
    return all(
        suits(each, host)
        and not (each.limit and count_beside(state.site, placed, host, each.label) >= each.limit)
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
    state: State, seats: list[tuple[Host, int]], shares: list[Share]
) -> tuple[HostSlice, ...]:
    """Each host gives its first free GPUs. If it has too few, the ledger refuses their count."""
    gpus: dict[str, int] = {}
    for share in shares:
        if share.resource == GPU:
            gpus[share.pool] = gpus.get(share.pool, 0) + max(0, share.amount)
    slices = []
    for host, tasks in seats:
        name, positions = host.name, range(host.facts.gpus)
        free = [each for each in positions if not state.ledger.used(name, gpu_device(each))]
        taken = tuple(islice(free, min(gpus.get(name, 0), len(free))))
        slices.append(HostSlice(name, state.workers[name].journal, tasks, taken))
    return tuple(slices)


def _can_yield(job: Job | None) -> bool:
    if job is None or job.state is JobState.UNKNOWN or is_ending(job):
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
