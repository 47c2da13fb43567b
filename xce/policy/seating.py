"""How many of a job's tasks a host has room for, and which hosts hold them all together."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator

from xce.model import limits
from xce.model.claims import JOBS
from xce.model.reasons import Cause
from xce.policy.books import Books
from xce.policy.obstacles import Gatekeeper, Obstacle
from xce.policy.wants import Demands, Wants
from xce.state.quotas import Bucket, needs_quota
from xce.state.site import Host

Free = Callable[[str, str], int]  # Of a pool and a resource.
Seats = list[tuple[Host, int]]
INSTANCES_TRIED = 16


class Draft:
    """Seats that have been found so far, and what they would take beyond their own hosts."""

    def __init__(self) -> None:
        self.seats: Seats = []
        self.tasks = 0
        self.pools: set[str] = set()
        self.charges: Counter[Bucket] = Counter()


_EMPTY = Draft()


class Seating:
    """For one job. `free` says what counts as free, so the same code answers "what if" too."""

    def __init__(
        self,
        books: Books,
        gatekeeper: Gatekeeper,
        wants: Wants,
        demands: Demands,
        free: Free,
        used_under: Callable[[Bucket], int] | None = None,
    ) -> None:
        self.wants, self.demands, self.free = wants, demands, free
        self._gatekeeper, self._quotas = gatekeeper, books.state.ledger.quotas
        self._used_under = used_under or books.used_under
        shape, span = wants.shape, wants.span
        self._has_limits = bool(books.state.site.settings.limits) or needs_quota(shape.account)
        self._most = min(span.tasks_per_host or shape.maximum_tasks, shape.maximum_tasks)
        self.step = self._most if span.tasks_per_host else 1  # The fewest that one host may take.
        self.remainder = shape.maximum_tasks % self.step  # What the last host of a `ptile` takes.
        if span.one_host:
            self.step = max(self.step, shape.minimum_tasks)

    def seat(self, hosts: Iterable[Host]) -> Seats | None:
        """Take the hosts in order, until the job has its most tasks. Else the most it can get."""
        if not (self._has_limits and self.demands.shared and self.wants.shape.minimum_tasks > 1):
            return self._seat_in_order(hosts)
        # Under a limit, the best host may tie the job to an instance that has too few others.
        listed = list(hosts)
        if seats := self._seat_in_order(listed):
            return seats
        for pools in list(dict.fromkeys(map(self._pools_of, listed)))[1:INSTANCES_TRIED]:
            inside = [host for host in listed if self._pools_of(host) == pools]
            outside = [host for host in listed if self._pools_of(host) != pools]
            if seats := self._seat_in_order(inside + outside):
                return seats
        return None

    def _pools_of(self, host: Host) -> tuple[str, ...]:
        return tuple(map(host.pool_of, self.demands.shared))

    def _seat_in_order(self, hosts: Iterable[Host]) -> Seats | None:
        shape = self.wants.shape
        drafts: dict[Hashable, Draft] = {}
        passed_over = []
        for host in hosts:
            group = self.group_of(host)
            draft = drafts.get(group, _EMPTY)
            tasks = self.room(host, draft)
            if isinstance(tasks, Obstacle) or len(draft.seats) >= limits.HOSTS_PER_JOB:
                passed_over.append(host)
                continue
            if draft.tasks + tasks == shape.maximum_tasks:
                return [*draft.seats, (host, tasks)]
            if draft is _EMPTY:
                draft = drafts[group] = Draft()
            self.add(draft, host, tasks)
        # One that is too small for a whole `ptile` may still take the remainder.
        for host in passed_over if self.remainder else ():
            draft = drafts.get(self.group_of(host), _EMPTY)
            rest = shape.maximum_tasks - draft.tasks
            if len(draft.seats) < limits.HOSTS_PER_JOB and self.room(host, draft) == rest:
                return [*draft.seats, (host, rest)]
        best = max(drafts.values(), key=lambda draft: draft.tasks, default=_EMPTY)
        return best.seats if best.tasks >= shape.minimum_tasks else None

    def takes(self, host: Host) -> bool:
        """Whether it could be one of the job's hosts."""
        return not isinstance(self.room(host), Obstacle) or self.takes_remainder(host)

    def takes_remainder(self, host: Host) -> bool:
        if not self.remainder:
            return False
        all_but_it = Draft()
        all_but_it.tasks = self.wants.shape.maximum_tasks - self.remainder
        return self.room(host, all_but_it) == self.remainder

    def group_of(self, host: Host) -> Hashable:
        """All of a job's hosts are of one group."""
        if self.wants.span.one_host:
            return host.name
        same = self.wants.requirement.same
        return tuple([self._gatekeeper.value(host, name) for name in same]) if same else ()

    def room(self, host: Host, draft: Draft = _EMPTY) -> int | Obstacle:
        tasks = min(self._most, self.wants.shape.maximum_tasks - draft.tasks)
        least = min(self.step, tasks) if draft.tasks else self.step
        if self._has_limits:
            allowed = self._allowed(host, draft, tasks, least)
            if isinstance(allowed, Obstacle):
                return allowed
            tasks = allowed
        for resource, amount in self.demands.shared.items():
            pool = host.pool_of(resource)
            if pool not in draft.pools and (free := self.free(pool, resource)) < amount:
                return Obstacle(Cause.RESOURCES, "", resource, amount, free, pool)
        for resource, amount in self.demands.per_task.items():
            free = self.free(host.name, resource)
            if free < amount * least:
                return Obstacle(Cause.RESOURCES, "", resource, amount * least, free, host.name)
            tasks = min(tasks, free // amount)
        if tasks < least:
            return Obstacle(Cause.SPAN, "its span allows fewer tasks on a host than it needs")
        return tasks

    def limit_across(self, hosts: Iterable[Host]) -> Obstacle | None:
        """The limit that ends the search for seats, if each host alone is within all of them."""
        drafts: dict[Hashable, Draft] = {}
        for host in hosts:
            draft = drafts.setdefault(self.group_of(host), Draft())
            tasks = self.room(host, draft)
            if not isinstance(tasks, Obstacle):
                self.add(draft, host, tasks)
                missing = self.wants.shape.minimum_tasks - draft.tasks
                for bucket in self._quotas.buckets(self.wants.shape.account, host.name):
                    wanted = draft.charges[bucket] + missing * self.demands.charged(bucket.resource)
                    left = self._quotas.allowed(bucket) - self._used_under(bucket)
                    if bucket.host is None and missing > 0 and wanted > left:
                        return Obstacle(
                            Cause.LIMIT, "", bucket.resource, wanted, left, bucket=bucket
                        )
            elif tasks.cause is Cause.LIMIT and draft.tasks:
                return tasks
        return None

    def _allowed(self, host: Host, draft: Draft, tasks: int, least: int) -> int | Obstacle:
        for bucket, each, once in self._charges(host, draft):
            left = self._quotas.allowed(bucket) - self._used_under(bucket)
            earlier = draft.charges[bucket]
            if (more := once + each * least) and earlier + more > left:
                wanted = earlier + more
                return Obstacle(Cause.LIMIT, "", bucket.resource, wanted, left, bucket=bucket)
            if each:
                tasks = min(tasks, (left - earlier) // each)
        return tasks

    def _charges(self, host: Host, draft: Draft) -> Iterator[tuple[Bucket, int, int]]:
        """For each task there, and once. The ledger counts all that is shared on the first host."""
        account, shared = self.wants.shape.account, self.demands.shared
        for bucket in self._quotas.buckets(account, host.name):
            if bucket.resource == JOBS:
                yield bucket, 0, int(not draft.charges[bucket])
            elif bucket.resource not in shared:
                yield bucket, self.demands.charged(bucket.resource), 0
        first = draft.seats[0][0] if draft.seats else host
        for bucket in self._quotas.buckets(account, first.name) if shared else ():
            if bucket.resource in shared and host.pool_of(bucket.resource) not in draft.pools:
                yield bucket, 0, shared[bucket.resource]

    def add(self, draft: Draft, host: Host, tasks: int) -> None:
        for bucket, each, once in self._charges(host, draft):
            draft.charges[bucket] += once + each * tasks
        draft.seats.append((host, tasks))
        draft.tasks += tasks
        draft.pools.update(self._pools_of(host))


class Tally:
    """Whether the job fits yet, as room appears on one host after another. It is blind to limits
    that span hosts, so `Seating.seat` has the last word."""

    def __init__(self, seating: Seating, hosts: Iterable[Host]) -> None:
        self.rooms: dict[str, int] = {}
        self._seating, self._hosts = seating, {host.name: host for host in hosts}
        self._totals: Counter[Hashable] = Counter()
        self._remainder_hosts: dict[Hashable, set[str]] = {}  # They have room for nothing more.
        self._groups_that_fit: set[Hashable] = set()
        for name in self._hosts:
            self.update(name)

    @property
    def fits(self) -> bool:
        return bool(self._groups_that_fit)

    @property
    def most(self) -> int:
        return max(self._totals.values(), default=0)

    def update(self, name: str) -> None:
        if (host := self._hosts.get(name)) is None:
            return
        seating, shape = self._seating, self._seating.wants.shape
        room, group = seating.room(host), seating.group_of(host)
        tasks = 0 if isinstance(room, Obstacle) else room
        self._totals[group] += tasks - self.rooms.get(name, 0)
        self.rooms[name], total = tasks, self._totals[group]
        fits = total >= shape.minimum_tasks
        if seating.remainder:
            last = self._remainder_hosts.setdefault(group, set())
            (last.add if not tasks and seating.takes_remainder(host) else last.discard)(name)
            fits = fits or bool(last and total + seating.remainder == shape.maximum_tasks)
        (self._groups_that_fit.add if fits else self._groups_that_fit.discard)(group)

    def roomiest_first(self) -> list[Host]:
        return sorted(self._hosts.values(), key=lambda host: -self.rooms[host.name])
