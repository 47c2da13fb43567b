"""Seating a gang of placeholders, which differ in size and host, and keeping a place for one.

A gang holds nothing until all of it starts, and places are kept in the order of the line, so two
gangs never wait for each other.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from msgspec.structs import replace

from xce.model.claims import CPU, Claim, job_owner
from xce.model.jobs import HOST_LABEL, Job, JobState
from xce.policy.books import Books
from xce.policy.holding import HOSTS_CONSIDERED, keep
from xce.policy.obstacles import Gatekeeper, Obstacle
from xce.policy.ranking import Ranking
from xce.policy.run_times import UNKNOWN_END
from xce.policy.seating import Free, Seating
from xce.policy.wants import Wants
from xce.state.ledger import Stock, amounts_of
from xce.state.placing import shares_for
from xce.state.quotas import Bucket
from xce.state.shapes import Shape
from xce.state.site import Host
from xce.state.tables import State


class Member(NamedTuple):
    job: Job
    wants: Wants


class Booked(NamedTuple):
    start_ms: int
    end_ms: int
    needed: Counter[Stock]


def members_of(state: State, gang: int) -> list[Job]:
    """None, unless all of it waits."""
    first = state.jobs.rows.get(gang)
    size = first.tie.gang_size if first and first.tie else 0
    jobs = [job for each in range(gang, gang + size) if (job := state.jobs.rows.get(each))]
    is_whole = len(jobs) == size and all(job.state is JobState.PENDING for job in jobs)
    return jobs if is_whole else []


def named_host(job: Job) -> str:
    """The one that it must have, or prefers."""
    strict = (each.values[0] for each in job.spec.constraints if each.label == HOST_LABEL)
    return next(strict, job.tie.prefer if job.tie else "")


class Gangs:
    def __init__(self, books: Books, gatekeeper: Gatekeeper, ranking: Ranking) -> None:
        self.booked: list[Booked] = []
        self._books, self._gatekeeper, self._ranking = books, gatekeeper, ranking

    def seat_now(self, members: list[Member], with_offers: Free | None = None) -> list[Host] | None:
        """A host for each member. `with_offers` counts those that could be taken back as free."""
        books, ranking = self._books, self._ranking
        until_ms = max(books.end_ms(each.wants, books.now_ms) for each in members)

        def admits(wants: Wants, host: Host) -> bool:
            return ranking.admits(wants, host) and not self._gatekeeper.pausing(wants, host)

        def free(pool: str, resource: str) -> int:
            return books.available(pool, resource, until_ms)

        hosts = ranking.with_cpus_or_offers if with_offers else ranking.with_cpus
        return self._seat(members, with_offers or free, hosts, admits)

    def hold_place(self, members: list[Member]) -> bool:
        held = {pool for pool, _ in self._books.holds}
        found = self._first_free(members, (UNKNOWN_END - 1, UNKNOWN_END), Counter(), held)
        return bool(found) and keep(self._books, members[0].job.id, found)

    def book(self, members: list[Member]) -> None:
        """Keep its place from its begin time, beside any that overlap it."""
        books, job = self._books, members[0].job
        start_ms = max(job.spec.begin_ms, books.now_ms)
        end_ms = max(books.end_ms(each.wants, start_ms) for each in members)
        others: Counter[Stock] = Counter()
        for each in self.booked:
            if each.start_ms < end_ms and start_ms < each.end_ms:
                others += each.needed
        needed = self._first_free(members, (start_ms, UNKNOWN_END - 1, UNKNOWN_END), others, set())
        earlier = {stock: books.holds[stock] for stock in needed if stock in books.holds}
        together = {stock: amount + others[stock] for stock, amount in needed.items()}
        if needed and keep(books, job.id, together, start_ms):
            self.booked.append(Booked(start_ms, end_ms, needed))
            for stock, hold in earlier.items():
                first = min(hold, books.holds[stock], key=lambda each: each.start_ms)
                books.holds[stock] = first._replace(spare=min(hold.spare, books.holds[stock].spare))

    def _first_free(
        self,
        members: list[Member],
        times_ms: Iterable[int],
        taken: Counter[Stock],
        barred: set[str],
    ) -> Counter[Stock]:
        """What it would take, where there is room by the first of those times that has any."""
        books, ranking = self._books, self._ranking

        def hosts(wants: Wants) -> Iterator[Host]:
            usable = (host for host in ranking.to_hold(wants) if host.name not in barred)
            return islice(usable, HOSTS_CONSIDERED + len(members))

        def admits(wants: Wants, host: Host) -> bool:
            return host.name not in barred and ranking.may_hold(wants, host)

        for time_ms in times_ms:
            freed: dict[Stock, int] = {}

            def free(
                pool: str, name: str, by_ms: int = time_ms, freed: dict[Stock, int] = freed
            ) -> int:
                if (stock := (pool, name)) not in freed:
                    gone = (e for e in books.on(pool) if e.is_revocable or e.ends_ms <= by_ms)
                    freed[stock] = sum(each.amounts.get(stock, 0) for each in gone)
                return books.unpromised(pool, name) + freed[stock] - taken[stock]

            if seats := self._seat(members, free, hosts, admits):
                needed: Counter[Stock] = Counter()
                for member, host in zip(members, seats, strict=True):
                    needed.update(amounts_of(self._claim(member, host)))
                return needed
        return Counter()

    def _seat(
        self,
        members: list[Member],
        free: Free,
        hosts: Callable[[Wants], Iterator[Host]],
        admits: Callable[[Wants, Host], bool],
    ) -> list[Host] | None:
        """As it would like, or else without its preferences, or else packed from either end."""
        if seats := self._fill(members, free, hosts, admits):
            return seats
        if len({each.wants.shape for each in members}) == 1:
            return None  # Any room that one member takes is as good as any other.
        plain = [Member(_without_preference(job), wants) for job, wants in members]

        def by_room(wants: Wants, sign: int) -> Iterator[Host]:
            found = islice(hosts(wants), HOSTS_CONSIDERED + len(members))
            return iter(sorted(found, key=lambda host: sign * free(host.name, CPU)))

        orders = (hosts, partial(by_room, sign=1), partial(by_room, sign=-1))
        return next(filter(None, (self._fill(plain, free, each, admits) for each in orders)), None)

    def _fill(
        self,
        members: list[Member],
        free: Free,
        hosts: Callable[[Wants], Iterator[Host]],
        admits: Callable[[Wants, Host], bool],
    ) -> list[Host] | None:
        """Those that name a host go first, and then the largest. Each takes the first that fits."""
        books, known = self._books, self._books.state.site.hosts
        taken: Counter[Stock] = Counter()
        charged: Counter[Bucket] = Counter()
        untried: dict[Shape, Iterator[Host]] = {}  # Room only shrinks, so no host is tried twice.
        latest: dict[Shape, list[Host]] = {}
        seats: dict[int, Host] = {}
        for member in sorted(members, key=_hardest_first):
            job, wants = member
            seating = Seating(
                books,
                self._gatekeeper,
                wants,
                wants.alternatives[0],
                lambda pool, resource: free(pool, resource) - taken[pool, resource],
                lambda bucket: books.used_under(bucket) + charged[bucket],
            )
            named = known.get(named_host(job))
            if named and admits(wants, named) and not isinstance(seating.room(named), Obstacle):
                host = named
            elif job.spec.constraints:
                return None
            else:
                others = chain(
                    latest.get(wants.shape, ()), untried.setdefault(wants.shape, hosts(wants))
                )
                found = next((e for e in others if not isinstance(seating.room(e), Obstacle)), None)
                if found is None:
                    return None
                host, latest[wants.shape] = found, [found]
            seats[job.id], claim = host, self._claim(member, host)
            taken.update(amounts_of(claim))
            charged.update(books.state.ledger.quotas.charges(claim))
            books.steps += 1
        return [seats[each.job.id] for each in members]

    def _claim(self, member: Member, host: Host) -> Claim:
        demands = member.wants.alternatives[0]
        shares = shares_for(self._books.state.site, [(host, 1)], demands.per_task | demands.shared)
        return Claim(job_owner(member.job.id), member.wants.shape.account, tuple(shares), host.name)


def _without_preference(job: Job) -> Job:
    return replace(job, tie=replace(job.tie, prefer="")) if job.tie and job.tie.prefer else job


def _hardest_first(member: Member) -> tuple[int, ...]:
    spec = member.job.spec
    size = (-spec.gpus, -spec.millicpus, -spec.memory_bytes)
    return (not spec.constraints, not named_host(member.job), *size)
