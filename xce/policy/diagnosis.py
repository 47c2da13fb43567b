"""Why the planner has just passed a job over, by the checks that it used."""

from collections.abc import Collection, Iterator, Mapping
from itertools import islice

from xce.model import limits
from xce.model.claims import CPU, IDLE_CPU, Claim, inner_pool, is_job, is_shared
from xce.model.job_ids import format_job_id
from xce.model.jobs import JobState
from xce.model.offers import LoanKind
from xce.model.reasons import Cause, Explanation, HostReason
from xce.model.session_checks import facts_of_template
from xce.model.text import counted
from xce.policy.books import Books
from xce.policy.obstacles import Gatekeeper, Obstacle
from xce.policy.outlook import Outlook
from xce.policy.placement import Planner
from xce.policy.seating import Seating, Tally
from xce.policy.spelling import unknown_name
from xce.policy.wants import Demands, Wants
from xce.policy.wording import describe, grouped, name_of, on_hosts
from xce.state.shapes import Shape
from xce.state.site import Host
from xce.state.tables import State

BLOCKERS = 10
HOSTS_IN_DEPTH = 100  # Of any further host, it is enough to say that its CPUs are taken.
_CLAIMS_SEARCHED = 2000
_LEADS = {
    Cause.RESOURCES: "waiting for resources",
    Cause.RESERVED: "waiting behind a job that goes first",
    Cause.LIMIT: "held back by a limit",
    Cause.TOO_LARGE: "no worker is large enough",
}
_BARRED = (Cause.CONSTRAINT, Cause.SELECT, Cause.TAINT, Cause.DEDICATED, Cause.HOST_NOT_ALLOWED)
_UNBOUNDED = 2**62


def diagnose(planner: Planner, wants: Wants) -> Explanation:
    books, gatekeeper = planner.books, planner.gatekeeper
    if obstacle := gatekeeper.for_job(wants):
        return _waits(obstacle.cause, obstacle.text)
    if wants.shape.account.inside:
        return _waits_inside(planner, wants)
    hosts = list(books.state.site.hosts.values())
    if not hosts:
        return _waits(Cause.NO_WORKERS, "no worker has joined")
    wholes = [_when_empty(books, gatekeeper, wants, each, {}) for each in wants.alternatives]
    possible = _first_possible(gatekeeper, wholes, hosts)
    whole = possible or wholes[0]
    seating = planner.seating(wants, whole.demands)
    obstacles = {
        host.name: (possible and position >= HOSTS_IN_DEPTH and _is_full(planner, wants, host))
        or _obstacle(planner, seating, whole, host)
        for position, host in enumerate(hosts)
    }
    groups = grouped(obstacles)
    reasons = tuple(reason for reason, _ in groups)
    nearest, obstacle = groups[0]
    if not possible and (never := _never_together(gatekeeper, whole, hosts)):
        lead = _LEADS[Cause.LIMIT] if never.bucket else "the workers are too few or too small"
        return _waits(never.cause, f"{lead}: {describe(never)}", reasons, never)
    if obstacle.cause is Cause.SPAN and obstacle.available:
        roomy = [host for host in hosts if obstacles[host.name].cause is Cause.SPAN]
        if wants.shape.gang:
            text = "there is room for it, but not for all of its gang at once"
            return _waits(Cause.GANG, text, reasons)
        return _too_few(planner, seating, roomy, groups)
    may_be_typo = not possible and obstacle.cause in (Cause.TOO_LARGE, Cause.SELECT)
    if may_be_typo and (unknown := unknown_name(books.state.site, wants)):
        text = unknown
    elif obstacle.cause is Cause.TOO_LARGE and is_shared(obstacle.pool):
        text = f"there are too few: {describe(obstacle)}"
    elif obstacle.cause is Cause.TOO_LARGE and any(each.cause in _BARRED for each in reasons):
        text = f"no worker that it may use is large enough: {describe(obstacle)}"
    elif obstacle.cause in _LEADS:
        text = f"{_LEADS[obstacle.cause]}: {describe(obstacle)}{_loans_in_the_way(books, obstacle)}"
    elif obstacle.cause is Cause.HOST_UNAVAILABLE and len(groups) == 1:
        text = "no worker is available"
    else:
        text = f"no host can take it ({on_hosts(nearest)})"
    return _waits(obstacle.cause, text, reasons, obstacle, _blockers(books, obstacle))


def _waits_inside(planner: Planner, wants: Wants) -> Explanation:
    books, gatekeeper, inside = planner.books, planner.gatekeeper, wants.shape.account.inside
    seating, obstacles = planner.seating(wants, wants.alternatives[0]), {}
    for host in map(books.state.site.hosts.__getitem__, books.hosts_of(inside)):
        room = (
            gatekeeper.lasting(wants, host)
            or gatekeeper.passing(wants, host)
            or gatekeeper.pausing(wants, host)
            or seating.room(host)
        )
        if not isinstance(room, Obstacle):
            room = Obstacle(
                Cause.SPAN, f"room for {counted(room, 'task')} of {wants.shape.minimum_tasks}"
            )
        obstacles[host.name] = room
    if not obstacles:
        return _waits(Cause.RESERVATION, f"reservation {inside} has been granted nothing yet")
    reasons = tuple(reason for reason, _ in grouped(obstacles))
    holders = (
        owner
        for name in obstacles
        for owner in books.state.ledger.holders(inner_pool(inside, name))
    )
    text = f"waiting for room in reservation {inside} ({on_hosts(reasons[0])})"
    blockers = tuple(dict.fromkeys(owner[1] for owner in islice(holders, BLOCKERS)))
    return _waits(Cause.RESERVATION, text, reasons, None, blockers)


def _loans_in_the_way(books: Books, obstacle: Obstacle) -> str:
    """They are no jobs, so the blockers can't name them."""
    lending, holders = books.state.lending, []
    kinds = (LoanKind.OFFER, LoanKind.CACHED, LoanKind.RESERVED, LoanKind.VOLUME)
    for loan in lending.loans.on(obstacle.pool, *kinds):
        if loan.is_reserved or all(each.name != obstacle.resource for each in loan.amounts):
            continue
        if loan.kind is LoanKind.OFFER:
            holders.append(f"offered to framework {lending.sessions.rows[loan.session].terms.name}")
        elif loan.kind is LoanKind.CACHED:
            holders.append(f"cached for queue {loan.queue}")
        else:
            holders.append(f"reserved for role {loan.role}")
    return f", and more is {holders[0]}" if holders else ""


def why_never(state: State, outlook: Outlook, shape: Shape) -> str:
    """Empty if some known hosts, or providers' templates, could run it when open and empty."""
    books, wants = Books(state, outlook), Wants.of(state.site, shape)
    promised = _promised_hosts(state, shape.minimum_tasks)
    gatekeeper, hosts = Gatekeeper(books), [*state.site.hosts.values(), *promised.values()]
    if not hosts:
        return "no worker has joined"
    wholes = [_when_empty(books, gatekeeper, wants, each, promised) for each in wants.alternatives]
    if not wholes or _first_possible(gatekeeper, wholes, hosts):
        return ""
    if unknown := unknown_name(state.site, wants):
        return unknown
    if never := _never_together(gatekeeper, wholes[0], hosts):
        return describe(never)
    rooms = {host.name: gatekeeper.lasting(wants, host) or wholes[0].room(host) for host in hosts}
    obstacles = {name: _lasting(room) for name, room in rooms.items() if isinstance(room, Obstacle)}
    return "; ".join(on_hosts(reason) for reason, _ in grouped(obstacles)[:3])


def _promised_hosts(state: State, tasks: int) -> dict[str, Host]:
    """Enough of each template for a job of so many tasks, within its provider's maximum."""
    hosts: dict[str, Host] = {}
    for provider in state.lending.providers.values():
        for template in provider.supply.templates:
            facts = facts_of_template(template)
            for number in range(min(tasks, provider.supply.maximum)):
                if number and len(hosts) >= limits.HOSTS_PER_JOB:
                    break
                name = f"{provider.name}-{template.name}-{number + 1}"
                hosts[name] = state.site.describe(name, facts)
    return hosts


def _first_possible(
    gatekeeper: Gatekeeper, wholes: list[Seating], hosts: Collection[Host]
) -> Seating | None:
    def allowed() -> Iterator[Host]:
        return (host for host in hosts if not gatekeeper.lasting(wholes[0].wants, host))

    for whole in wholes:
        if whole.seat(allowed()) or whole.seat(Tally(whole, allowed()).roomiest_first()):
            return whole
    return None


def _never_together(
    gatekeeper: Gatekeeper, whole: Seating, hosts: Collection[Host]
) -> Obstacle | None:
    """For a job that can never be seated. `None` if no host could take even a part of it."""
    allowed = [host for host in hosts if not gatekeeper.lasting(whole.wants, host)]
    most, wanted = Tally(whole, allowed).most, whole.wants.shape.minimum_tasks
    if not most:
        return None
    text = f"its hosts hold at most {most}"
    if most >= wanted and len(allowed) > limits.HOSTS_PER_JOB:
        text = f"a job may span {limits.HOSTS_PER_JOB} hosts at most"
    too_large = Obstacle(Cause.TOO_LARGE, f"{counted(wanted, 'task')} wanted, and {text}")
    return whole.limit_across(allowed) or too_large


def _when_empty(
    books: Books,
    gatekeeper: Gatekeeper,
    wants: Wants,
    demands: Demands,
    promised: Mapping[str, Host],
) -> Seating:
    site = books.state.site

    def capacity(pool: str, resource: str) -> int:
        if pool in promised:  # As in `wanted_hosts`, nothing can be measured on one.
            return 0 if resource in site.measured else promised[pool].capacity.get(resource, 0)
        if resource == IDLE_CPU:
            return books.capacity(pool, CPU)
        is_here = pool not in site.hosts or resource not in site.shared
        return (
            _UNBOUNDED if resource in site.measured and is_here else books.capacity(pool, resource)
        )

    return Seating(books, gatekeeper, wants, demands, capacity, used_under=lambda bucket: 0)


def _lasting(obstacle: Obstacle) -> Obstacle:
    is_shortage = obstacle.cause is Cause.RESOURCES
    return obstacle._replace(cause=Cause.TOO_LARGE) if is_shortage else obstacle


def _is_full(planner: Planner, wants: Wants, host: Host) -> Obstacle | None:
    wanted, cpu = wants.shape.millicpus, wants.shape.cpu
    free = planner.books.unclaimed(host.name, cpu)
    if free < wanted <= host.capacity[CPU] and not planner.gatekeeper.lasting(wants, host):
        return Obstacle(Cause.RESOURCES, "", cpu, wanted, free, host.name)
    return None


def _obstacle(planner: Planner, seating: Seating, whole: Seating, host: Host) -> Obstacle:
    books, gatekeeper, wants = planner.books, planner.gatekeeper, seating.wants
    if obstacle := gatekeeper.lasting(wants, host):
        return obstacle
    if isinstance(never := whole.room(host), Obstacle):
        return _lasting(never)
    if obstacle := gatekeeper.passing(wants, host):
        return obstacle
    room = seating.room(host)
    if not isinstance(room, Obstacle):
        text = f"room for {counted(room, 'task')} of {wants.shape.minimum_tasks}"
        return gatekeeper.pausing(wants, host) or Obstacle(Cause.SPAN, text, available=room)
    if room.cause not in (Cause.RESOURCES, Cause.LIMIT):
        return room
    alone = Seating(books, gatekeeper, wants, seating.demands, books.unclaimed, books.used_already)
    if isinstance(unheld := alone.room(host), Obstacle):
        return unheld
    if room.bucket:
        job_id = next(iter(books.expected_under(room.bucket)))
        text = f"what {name_of(room.bucket)} leaves is kept for job {format_job_id(job_id)}"
        return Obstacle(Cause.RESERVED, text, job_id=job_id)
    stock = (room.pool, room.resource)
    is_promised = books.unpromised(*stock) < room.wanted
    job_id = books.promised_to[stock] if is_promised else books.holds[stock].job_id
    return room._replace(cause=Cause.RESERVED, job_id=job_id)


def _too_few(
    planner: Planner, seating: Seating, roomy: list[Host], groups: list[tuple[HostReason, Obstacle]]
) -> Explanation:
    """Some hosts have room for some of its tasks."""
    books, wants, reasons = planner.books, seating.wants, tuple(each for each, _ in groups)
    if limit := seating.limit_across(roomy):
        text = f"{_LEADS[Cause.LIMIT]}: {describe(limit)}"
        return _waits(Cause.LIMIT, text, reasons, limit, _blockers(books, limit))
    most = Tally(seating, roomy).most
    text = (
        f"waiting for resources: {wants.shape.minimum_tasks} tasks wanted, room for at most {most}"
    )
    other = next((obstacle for _, obstacle in groups if obstacle.cause is not Cause.SPAN), None)
    if other and other.job_id:
        text += f", and more is kept for job {format_job_id(other.job_id)}"
    return _waits(Cause.SPAN, text, reasons, None, _blockers(books, other) if other else ())


def _blockers(books: Books, obstacle: Obstacle) -> tuple[int, ...]:
    if obstacle.job_id:
        return (obstacle.job_id,)
    if bucket := obstacle.bucket:
        ledger = books.state.ledger

        def counts(claim: Claim) -> bool:
            is_theirs = is_job(claim.owner) and bucket.user in (None, claim.account.user)
            return is_theirs and bucket in ledger.quotas.charges(claim)

        claims = filter(counts, islice(ledger.claims.values(), _CLAIMS_SEARCHED))
        return tuple(claim.owner[1] for claim in islice(claims, BLOCKERS))
    if obstacle.cause is not Cause.RESOURCES:
        return ()
    resources = (IDLE_CPU, CPU) if obstacle.resource == IDLE_CPU else (obstacle.resource,)
    stocks = {(obstacle.pool, resource) for resource in resources}
    holders = sorted(
        (each for each in books.on(obstacle.pool) if not stocks.isdisjoint(each.amounts)),
        key=lambda each: each.ends_ms,
    )
    return tuple(filter(None, dict.fromkeys(each.attempt.job_id for each in holders)))[:BLOCKERS]


def _waits(
    cause: Cause,
    text: str,
    hosts: tuple[HostReason, ...] = (),
    obstacle: Obstacle | None = None,
    blockers: tuple[int, ...] = (),
) -> Explanation:
    limit = obstacle.bucket.limit if obstacle and obstacle.bucket else ""
    return Explanation(0, JobState.PENDING, cause, text, hosts, limit, blockers)
