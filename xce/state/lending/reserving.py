"""Making and expanding reservations."""

import hashlib

import msgspec
from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import AttemptId
from xce.model.claims import CPU, GPU, MEMORY
from xce.model.commands import Placement, Seat, WorkerId
from xce.model.errors import InvalidInput, Refused, Status
from xce.model.identity import Identity, Role
from xce.model.jobs import HOST_LABEL, Constraint, Job, JobSpec, Tie
from xce.model.offers import Loan, LoanKind
from xce.model.reservations import Ask, Reservation, Reserve, Reserved, Wanted
from xce.model.session_checks import check_request
from xce.model.session_ids import format_reservation
from xce.model.sessions import NO_SESSION, NoticeKind, SessionKind
from xce.model.site import Window
from xce.model.text import quoted
from xce.model.windows import is_open
from xce.state.allowances import check_may_submit
from xce.state.grants import check_within_quota
from xce.state.host_rules import barrier, runs_into
from xce.state.lending import placeholders
from xce.state.lending.access import own_session
from xce.state.lending.loans import take_back, totals_of
from xce.state.lookup import find_reservation, is_operator, is_over
from xce.state.placing import next_attempt, start_together, takes_jobs
from xce.state.shapes import Shape
from xce.state.submission import check_has_room, check_takes_jobs, fitted_to, new_job, queue_for
from xce.state.tables import State

DEFAULT_TTL_MS = 3_600_000
CACHED_SEARCHED = 2000


def reserve(state: State, request: Reserve, author: Identity) -> Reserved:
    check_request(request)
    check_takes_jobs(state)
    session = 0
    if request.session != NO_SESSION:
        session = own_session(state, request.session, author, SessionKind.HOLDER).id
    ask = Ask(request.key, _fingerprint(request))
    reservation = _target(state, request, author, session)
    if ask.key and (earlier := next((e for e in reservation.asks if e.key == ask.key), None)):
        if earlier != ask:
            shown = format_reservation(reservation.id)
            problem = f"the key {quoted(ask.key)} was used for other resources in {shown}"
            raise Refused(Status.CONFLICT, f"{problem}: use a new key")
        if session and reservation.session != session:
            problem = f"the key {quoted(ask.key)} was used outside this session"
            raise Refused(Status.CONFLICT, f"{problem}, which would be told nothing: use a new key")
        return Reserved(reservation.id)
    if reservation.count and is_over(state, reservation):
        problem = f"reservation {format_reservation(reservation.id)} is over: make a new one"
        raise Refused(Status.CONFLICT, problem)
    specs = _specs(state, reservation, request.resources, author)
    is_booked = reservation.begin_ms > state.now_ms and is_operator(
        state, author, reservation.queue
    )
    tie = Tie(reservation.session, reservation.id, is_booked=is_booked)
    if request.patience_ms:
        tie = replace(
            tie, patience_ms=max(state.now_ms, reservation.begin_ms) + request.patience_ms
        )
    jobs = _add_placeholders(state, reservation.user, request, specs, tie)
    state.lending.last_id = max(state.lending.last_id, reservation.id)
    state.lending.reservations.put(
        replace(
            reservation,
            job_ids=(*reservation.job_ids, *(job.id for job in jobs)),
            count=reservation.count + len(jobs),
            asks=(*reservation.asks, ask) if ask.key else reservation.asks,
        )
    )
    for gang in [jobs] if request.is_gang else ([job] for job in jobs):
        if not _reject_if_hopeless(state, gang):
            _take_from_cache(state, gang)
    return Reserved(reservation.id)


def _fingerprint(request: Reserve) -> int:
    data = msgspec.msgpack.encode((request.resources, request.is_gang))
    return int.from_bytes(hashlib.sha256(data).digest()[:7])


def _target(state: State, request: Reserve, author: Identity, session: int) -> Reservation:
    """The one that the request names, by id or by key, or else a new one."""
    table, user = state.lending.reservations, request.user or author.user
    if request.reservation:
        return find_reservation(state, request.reservation, author)
    queue = request.queue or state.site.default_queue
    if user != author.user and not is_operator(state, author, queue):
        problem = f"only an operator of queue {queue} may reserve for another user: ask one"
        raise Refused(Status.FORBIDDEN, problem)
    if known := table.keys.get((user, request.key)):
        return find_reservation(state, known, author)
    _check_room(state, user)
    ttl_ms, longest_ms = request.ttl_ms, queue_for(state, queue, user).max_time_ms
    if not (session or ttl_ms):  # Nothing else would end it.
        ttl_ms = min(DEFAULT_TTL_MS, longest_ms or DEFAULT_TTL_MS)
    return Reservation(
        state.lending.last_id + 1,
        user,
        queue,
        session,
        request.key,
        request.project,
        request.tier,
        request.priority,
        request.tolerations,
        state.now_ms,
        request.begin_ms,
        ttl_ms,
    )


def _check_room(state: State, user: str) -> None:
    """Those that have ended count only as the finished jobs that their resources are."""
    table, live, most = state.lending.reservations, state.jobs.ties.live, limits.SESSIONS_PER_USER
    has_too_many = (
        min(table.counts[user], len(live)) >= most
        and sum(table.rows[each].user == user for each in live) >= most
    )
    if has_too_many or len(live) >= limits.RESERVATIONS:
        raise Refused(
            Status.CONFLICT,
            f"a user may have {most} reservations at once, and the cluster "
            f"{limits.RESERVATIONS}: release one, or expand one",
        )


def _specs(
    state: State, reservation: Reservation, resources: tuple[Wanted, ...], author: Identity
) -> list[JobSpec]:
    shown, user = format_reservation(reservation.id), reservation.user
    if len(reservation.job_ids) + len(resources) > limits.RESOURCES_PER_RESERVATION or (
        len(reservation.asks) >= limits.RESOURCES_PER_RESERVATION
    ):
        problem = f"a reservation has {limits.RESOURCES_PER_RESERVATION} resources at most"
        raise Refused(Status.CONFLICT, f"{problem}: make another")
    queue = queue_for(state, reservation.queue, user)
    model = JobSpec(
        (b"reservation", shown.encode()),
        project=reservation.project,
        priority=reservation.priority,
        time_limit_ms=reservation.ttl_ms,
        tolerations=reservation.tolerations,
        begin_ms=reservation.begin_ms,
        tier=reservation.tier,
    )
    if 0 < queue.max_time_ms < reservation.ttl_ms:
        raise InvalidInput(f"queue {queue.name} allows less time (`max_time`): shorten --ttl")
    model = fitted_to(state, replace(queue, default_time_ms=0), model, author, owner=user)
    specs = [
        replace(
            model,
            name=wanted.name or str(number),
            millicpus=wanted.millicpus,
            memory_bytes=wanted.memory_bytes,
            gpus=wanted.gpus,
            constraints=(Constraint(HOST_LABEL, (wanted.host,)),) if wanted.is_strict else (),
        )
        for number, wanted in enumerate(resources, reservation.count + 1)
    ]
    names = {state.jobs.rows[each].spec.name for each in reservation.job_ids}
    for spec in specs:
        if spec.name in names:
            raise InvalidInput(
                f"two resources have the name {quoted(spec.name)}: give each its own"
            )
        names.add(spec.name)
    check_within_quota(state, user, specs, "the reservation")
    check_has_room(state, len(specs))
    check_may_submit(state, user, len(specs))
    return specs


def _add_placeholders(
    state: State, user: str, request: Reserve, specs: list[JobSpec], tie: Tie
) -> list[Job]:
    first, jobs = state.jobs.last_id + 1, []
    for wanted, spec in zip(request.resources, specs, strict=True):
        job = new_job(state, spec, spec, Identity(user, Role.USER))
        gang, size = (first, len(specs)) if request.is_gang else (job.id, 1)
        prefer = "" if wanted.is_strict else wanted.host
        jobs.append(replace(job, tie=replace(tie, gang=gang, gang_size=size, prefer=prefer)))
        state.jobs.last_id = job.id
        state.put_job(jobs[-1])
    return jobs


def _reject_if_hopeless(state: State, gang: list[Job]) -> bool:
    """Only a host that is named can't be made up for by one that joins later."""
    asked: dict[str, dict[str, int]] = {}
    for job in gang:
        for name in job.spec.constraints[0].values if job.spec.constraints else ():
            totals = asked.setdefault(name, {CPU: 0, MEMORY: 0, GPU: 0})
            for each in placeholders.amounts_asked(job.spec):
                totals[each.name] += each.amount
            if (host := state.site.hosts.get(name)) is None:
                why = f"there is no host {quoted(name)}"
            elif any(amount > host.capacity[each] for each, amount in totals.items()):
                why = f"host {name} is too small"
            elif bar := barrier(state.site, Shape.of(job), host):
                why = f"host {name} can't have it: {bar[1]}"
            else:
                continue
            placeholders.end(state, job, NoticeKind.REJECTED, why)
            return True
    return False


def _take_from_cache(state: State, gang: list[Job]) -> None:
    queue = state.site.queues[gang[0].spec.queue]
    if not queue.cache_ms or gang[0].not_before_ms or not state.is_active(queue):
        return
    if not _are_open(state, queue.run_window, queue.dispatch_window):
        return
    cached = [each for each in state.lending.loans.all(LoanKind.CACHED) if each.queue == queue.name]
    chosen: list[tuple[Job, Loan]] = []
    for job in sorted(gang, key=lambda each: not each.spec.constraints):
        if (
            loan := _best_cached(state, job, cached[: CACHED_SEARCHED // len(gang) + len(gang)])
        ) is None:
            return
        cached.remove(loan)
        chosen.append((job, loan))
    placements = []
    for job, loan in chosen:
        take_back(state, loan)
        seat = Seat(WorkerId(loan.host, state.workers[loan.host].incarnation))
        placements.append(Placement(AttemptId(job.id, next_attempt(state, job)), (seat,)))
    start_together(state, placements, {})


def _are_open(state: State, *windows: Window | None) -> bool:
    return all(is_open(each, state.now_ms) for each in windows if each)


def _best_cached(state: State, job: Job, cached: list[Loan]) -> Loan | None:
    """On the host that it prefers, and then the smallest that is large enough."""
    assert job.tie
    shape, prefer = Shape.of(job), job.tie.prefer
    asked = totals_of(placeholders.amounts_asked(job.spec))
    end_ms = state.now_ms + job.spec.time_limit_ms if job.spec.time_limit_ms else None
    booked = map(
        state.jobs.rows.__getitem__, state.jobs.ties.booked.islice(stop=limits.BOOKINGS_KEPT)
    )
    if any(end_ms is None or each.spec.begin_ms < end_ms for each in booked):
        return None  # Only the planner knows where the booking's room is.
    suitable = (
        loan
        for loan in cached
        if asked <= totals_of(loan.amounts)
        and (worker := state.workers.get(loan.host))
        and takes_jobs(worker)
        and not barrier(state.site, shape, host := state.site.hosts[loan.host])
        and _are_open(state, host.window)
        and not runs_into(worker.maintenance, shape, end_ms)
    )
    return min(suitable, key=lambda loan: (loan.host != prefer, loan.amounts), default=None)
