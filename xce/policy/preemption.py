"""Choosing the fewest jobs of lower queues or tiers whose going makes room for a job."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from itertools import combinations, islice
from typing import NamedTuple

from msgspec.structs import replace

from xce.model.claims import IDLE_CPU, is_shared, job_owner
from xce.model.groups import Groups
from xce.model.jobs import Job
from xce.model.reasons import Cause
from xce.model.site import Queue, WhenPreempted
from xce.model.tiers import Tier
from xce.policy.books import Booking, Books
from xce.policy.obstacles import Gatekeeper, Obstacle
from xce.policy.ranking import Ranking
from xce.policy.seating import Seating, Seats, Tally
from xce.policy.wants import Demands, Wants
from xce.state.ledger import Stock
from xce.state.placing import YIELDED, yielded_shares
from xce.state.shapes import Shape
from xce.state.site import Host
from xce.state.tables import State

HOSTS_CONSIDERED = 256  # Of those that have victims, beyond as many as the job has tasks.
SETS_TRIED = 2000  # For one job, before the search settles for a set from which none can be spared.
_NO_GROUPS = Groups()


class Victim(NamedTuple):
    booking: Booking
    gives: dict[Stock, int]
    is_requeued: bool
    rank: tuple[int, ...]  # The lowest tier, queue and priority first, then the least work lost.


class Preemption(NamedTuple):
    demands: Demands
    seats: Seats
    victims: list[Victim]
    can_start: bool  # Nobody has to end first.
    hosts_searched: int


class Preemptor:
    """For one job. What jobs that are already ending hold counts as free, and costs no victim."""

    def __init__(
        self, books: Books, gatekeeper: Gatekeeper, wants: Wants, *, only_revocable: bool = False
    ) -> None:
        self._books, self._gatekeeper, self._wants = books, gatekeeper, wants
        self._until_ms, self._only_revocable = books.end_ms(wants, books.now_ms), only_revocable
        self._leaving: Counter[Stock] = Counter()
        self._given: Counter[Stock] = Counter()
        # The parts of those two that no held place has counted on.
        self._leaving_spare: Counter[Stock] = Counter()
        self._given_spare: Counter[Stock] = Counter()
        self._victims: dict[str, list[Victim]] = {}
        self._known: dict[Booking, Victim | None] = {}
        self._sets_left = SETS_TRIED

    def choose(self, hosts: Iterable[Host]) -> Preemption | None:
        kept, contested, books, wants = [], 0, self._books, self._wants
        wholes = [
            Seating(books, self._gatekeeper, wants, demands, books.capacity)
            for demands in wants.alternatives
        ]
        for host in (host for host in hosts if any(whole.takes(host) for whole in wholes)):
            kept.append(host)
            contested += bool(self._victims_on(host.name))
            if contested >= HOSTS_CONSIDERED + self._wants.shape.minimum_tasks:
                break
        found = [each for demands in self._wants.alternatives if (each := self._for(demands, kept))]
        return min(found, key=lambda each: len(each.victims), default=None)

    def _for(self, demands: Demands, hosts: list[Host]) -> Preemption | None:
        for pool in {host.pool_of(resource) for host in hosts for resource in demands.shared}:
            self._victims_on(pool)
        seating = self._seating(demands, counts_leaving=True)
        is_spread = self._wants.shape.minimum_tasks > 1 and not self._wants.span.one_host
        best: list[Victim] | None = None
        cheapest_first = sorted(hosts, key=self._lowest_rank)
        for group in [hosts] if is_spread else ([host] for host in cheapest_first):
            if best is not None and not demands.shared and self._is_no_better(group[0], best):
                continue
            victims = self._fewest(seating, group, len(best) if best is not None else None)
            if victims is not None and (best is None or _cost(victims) < _cost(best)):
                best, hosts_of_best = victims, group
        if best is None:
            return None
        self._give(best, 1)
        seats = None
        if not any(victim.is_requeued for victim in best):
            seats = self._seating(demands, counts_leaving=False).seat(hosts_of_best)
        later = seats or seating.seat(hosts_of_best)
        self._give(best, -1)
        return Preemption(demands, later, best, seats is not None, len(hosts)) if later else None

    def _is_no_better(self, host: Host, best: list[Victim]) -> bool:
        """A quick test, which spares most hosts the search once one victim is known to do."""
        if len(best) != 1 or any(each.is_leaving for each in self._books.on(host.name)):
            return not best
        return not self._victims[host.name] or self._lowest_rank(host) >= best[0].rank

    def _lowest_rank(self, host: Host) -> tuple[int, ...]:
        return min((victim.rank for victim in self._victims[host.name]), default=())

    def _seating(self, demands: Demands, *, counts_leaving: bool) -> Seating:
        books = self._books

        def free(pool: str, resource: str) -> int:
            stock = (pool, resource)
            gone = self._given[stock] + counts_leaving * self._leaving[stock]
            amount = books.unpromised(pool, resource) + gone
            if hold := books.hold_against(stock, self._until_ms):
                spared = self._given_spare[stock] + self._leaving_spare[stock]
                return min(amount, hold.spare + spared)
            return amount

        return Seating(books, self._gatekeeper, self._wants, demands, free)

    def _fewest(self, seating: Seating, hosts: list[Host], most: int | None) -> list[Victim] | None:
        pools = [host.name for host in hosts]
        pools += sorted({host.pool_of(each) for host in hosts for each in seating.demands.shared})
        wanted = seating.demands.per_task | seating.demands.shared

        def worth(victim: Victim) -> float:
            return sum(
                n / wanted[name] for (pool, name), n in victim.gives.items() if name in wanted
            )

        found = {victim.booking: victim for pool in pools for victim in self._victims[pool]}
        candidates = sorted(found.values(), key=lambda victim: (-worth(victim), victim.rank))
        tally, chosen = Tally(seating, hosts), []
        for victim in candidates:
            if tally.fits:
                break
            chosen.append(victim)
            self._move(tally, victim, 1)
        fits = tally.fits
        for victim in sorted(chosen, key=lambda each: each.rank, reverse=True) if fits else ():
            self._move(tally, victim, -1)
            if tally.fits:
                chosen.remove(victim)
            else:
                self._move(tally, victim, 1)
        for victim in chosen:
            self._move(tally, victim, -1)
        if not fits:
            return None
        largest = len(chosen) if most is None else min(len(chosen), most)
        return (
            self._search(tally, sorted(candidates, key=lambda each: each.rank), largest) or chosen
        )

    def _search(self, tally: Tally, candidates: list[Victim], largest: int) -> list[Victim] | None:
        """Try every set, the smallest and least valued first, while the allowance lasts."""
        sets = (each for size in range(1, largest + 1) for each in combinations(candidates, size))
        for victims in islice(sets, self._sets_left):
            self._sets_left -= 1
            for victim in victims:
                self._move(tally, victim, 1)
            fits = tally.fits
            for victim in victims:
                self._move(tally, victim, -1)
            if fits:
                return list(victims)
        return None

    def _move(self, tally: Tally, victim: Victim, sign: int) -> None:
        self._books.steps += 1
        self._give([victim], sign)
        pools = {pool for pool, _ in victim.gives}
        for name in list(tally.rooms) if any(map(is_shared, pools)) else pools:
            tally.update(name)

    def _give(self, victims: list[Victim], sign: int) -> None:
        for victim in victims:
            for stock, amount in victim.gives.items():
                self._given[stock] += sign * amount
            for stock in self._books.holds_beside(victim.booking.attempt.job_id, victim.gives):
                self._given_spare[stock] += sign * victim.gives[stock]

    def _victims_on(self, pool: str) -> list[Victim]:
        if pool not in self._victims:
            bookings = self._books.on(pool)
            for booking in bookings:
                if booking not in self._known:
                    self._known[booking] = self._as_victim(booking)
                    leaving = booking.amounts if booking.is_leaving else {}
                    self._leaving.update(leaving)
                    for stock in self._books.holds_beside(booking.attempt.job_id, leaving):
                        self._leaving_spare[stock] += leaving[stock]
            victims = (self._known[booking] for booking in bookings)
            self._victims[pool] = [victim for victim in victims if victim]
        return self._victims[pool]

    def _as_victim(self, booking: Booking) -> Victim | None:
        if not booking.can_yield:
            return None
        state = self._books.state
        queue = state.site.queues[booking.claim.account.queue]
        if not (booking.is_revocable or self._outranks(booking, queue)):
            return None
        may_stay = booking.is_suspendable and not booking.is_revocable
        is_requeued = not may_stay or queue.when_preempted is WhenPreempted.REQUEUE
        gives: Counter[Stock] = Counter()
        for part in self._books.parts_of(booking):
            gives.update({s: n for s, n in part.amounts.items() if is_requeued or s[1] in YIELDED})
        priority = state.jobs.rows[booking.attempt.job_id].spec.priority
        rank = (queue.priority, priority, -booking.started_ms, -booking.attempt.job_id)
        return Victim(booking, gives, is_requeued, (not booking.is_revocable, *rank))

    def _outranks(self, booking: Booking, queue: Queue) -> bool:
        own = self._wants.queue
        if (
            self._only_revocable
            or booking.claim.account.tier is Tier.PREFERRED
            or queue.when_preempted is WhenPreempted.NEVER
        ):
            return False
        if self._wants.tier is Tier.PREFERRED:
            return queue.priority <= own.priority
        return queue.priority < own.priority and _NO_GROUPS.admits(own.preempts, queue.name)


def may_take_room(state: State, shape: Shape) -> bool:
    """Whether any running job might have to give way to a job of this shape."""
    account = shape.account
    if account.inside:
        return False
    if account.tier is not Tier.PREEMPTIBLE:
        return account.tier is Tier.PREFERRED
    has_revocable = state.ledger.holdings.claims_in[Tier.REVOCABLE]
    return bool(has_revocable or state.site.queues[account.queue].preempts)


def find_preemption(
    books: Books, gatekeeper: Gatekeeper, ranking: Ranking, wants: Wants
) -> Preemption | None:
    """An instance looks first among the hosts from which no maintenance is going to move it."""
    workers, among = books.state.workers, partial(_among, books, gatekeeper, ranking, wants)
    if wants.shape.service and (found := among(lambda host: not workers[host.name].maintenance)):
        return found
    return among(lambda host: True)


def _among(
    books: Books,
    gatekeeper: Gatekeeper,
    ranking: Ranking,
    wants: Wants,
    is_wanted: Callable[[Host], bool],
) -> Preemption | None:
    """No other job goes if revocable ones alone can make the room, however many that takes."""
    ledger, found = books.state.ledger, None
    if wants.preempts:
        hosts = (host for host in ranking.admitted(wants) if not gatekeeper.pausing(wants, host))
        found = Preemptor(books, gatekeeper, wants).choose(filter(is_wanted, hosts))
    if not ledger.holdings.claims_in[Tier.REVOCABLE] or (
        found and all(victim.booking.is_revocable for victim in found.victims)
    ):
        return found
    # They free no CPUs. For a job on one host, they free nothing elsewhere but shared resources.
    tasks, hosts_with_cpus = wants.shape.minimum_tasks, filter(is_wanted, ranking.with_cpus(wants))
    is_local = tasks == 1 and not any(each.shared for each in wants.alternatives)
    useful = (host for host in hosts_with_cpus if not is_local or ledger.used(host.name, IDLE_CPU))
    preemptor = Preemptor(books, gatekeeper, wants, only_revocable=True)
    return preemptor.choose(islice(useful, HOSTS_CONSIDERED + tasks)) or found


def outgrown(state: State, job: Job) -> Obstacle | None:
    """What a preempted job can never take back, since its host or a limit has shrunk meanwhile."""
    ledger, shares = state.ledger, yielded_shares(job)
    for share in shares:
        if share.amount > (most := ledger.capacity(share.pool, share.resource)):
            return Obstacle(Cause.TOO_LARGE, "", share.resource, share.amount, most, share.pool)
    claim = replace(ledger.claims[job_owner(job.id)], shares=shares)
    for bucket, amount in ledger.quotas.charges(claim).items():
        if amount > (most := ledger.quotas.allowed(bucket)):
            return Obstacle(Cause.LIMIT, "", bucket.resource, amount, most, bucket=bucket)
    return None


def _cost(victims: list[Victim]) -> tuple[int, tuple[int, ...]]:
    return len(victims), max((victim.rank for victim in victims), default=())
