"""The order in which hosts are tried."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

from sortedcontainers import SortedList

from xce.model.claims import CPU
from xce.model.requirements import SortKey
from xce.model.select_text import number_in
from xce.policy.books import Books
from xce.policy.obstacles import Gatekeeper, high_is_good
from xce.policy.wants import Wants
from xce.state.placing import takes_jobs
from xce.state.site import Host

_Order = tuple[tuple[SortKey, ...], str]  # With the resource that stands for the job's CPUs.
_Standing = tuple[list[tuple[bool, float]], int, str]


class Ranking:
    """The host with the most free CPUs comes first, unless the job has an `order`.

    For a revocable job, those are the idle CPUs that no other revocable job has claimed.
    """

    def __init__(self, books: Books, gatekeeper: Gatekeeper) -> None:
        self._books, self._gatekeeper, self._site = books, gatekeeper, books.state.site
        self._orders: dict[_Order, tuple[SortedList[_Standing], dict[str, _Standing]]] = {}
        reachable = books.outlook.reachable
        # Each host as minus its free CPUs and its name, in order.
        self._hosts = [each for each in books.state.ledger.by_free_cpus() if each[1] in reachable]
        self._updated: dict[str, int] = {}

    @property
    def has_free_cpus(self) -> bool:
        return bool(self._hosts) and self._hosts[0][0] < 0

    def update(self, name: str) -> None:
        if name in self._books.outlook.reachable and name in self._site.hosts:
            del self._hosts[bisect_left(self._hosts, (-self._free(name), name))]
            self._updated[name] = free = self._books.unclaimed(name, CPU)
            insort(self._hosts, (-free, name))
            for order, (ranked, standings) in self._orders.items():
                ranked.remove(standings[name])
                standings[name] = self._standing(order, name)
                ranked.add(standings[name])

    def with_cpus(self, wants: Wants) -> Iterator[Host]:
        """Those that have the CPUs for one task, and that nothing else keeps the job from."""
        gatekeeper, workers, shape = self._gatekeeper, self._books.state.workers, wants.shape
        shunned, short_lived = None, []
        for name in self._names(wants):
            host = self._site.hosts[name]
            if self.admits(wants, host) and not gatekeeper.pausing(wants, host):
                if name == shape.shuns:
                    shunned = host
                elif shape.service and workers[name].maintenance:
                    short_lived.append(host)
                else:
                    yield host
        yield from sorted(short_lived, key=self._maintenance_ms, reverse=True)
        if shunned:
            yield shunned

    def admitted(self, wants: Wants) -> Iterator[Host]:
        """Full ones too, the emptiest first."""
        hosts = (self._site.hosts[name] for _, name in self._hosts)
        return (host for host in hosts if self.admits(wants, host))

    def roomy(self) -> list[Host]:
        """Those that have free CPUs now, the emptiest first."""
        return [self._site.hosts[name] for _, name in self._hosts[: bisect_left(self._hosts, (0,))]]

    def full(self) -> list[Host]:
        return [self._site.hosts[name] for _, name in self._hosts[bisect_left(self._hosts, (0,)) :]]

    def among(self, wants: Wants, names: Iterable[str]) -> Iterator[Host]:
        """Those of these that nothing but a lack of room keeps the job from."""
        for host in filter(None, map(self._site.hosts.get, names)):
            if self.admits(wants, host) and not self._gatekeeper.pausing(wants, host):
                yield host

    def with_cpus_or_offers(self, wants: Wants) -> Iterator[Host]:
        offered = self._books.state.lending.loans.soft_on
        yield from (host for host in self.with_cpus(wants) if host.name not in offered)
        yield from self.among(wants, sorted(offered))

    def may_hold(self, wants: Wants, host: Host) -> bool:
        if host.name in self._books.outlook.reachable:
            return self.admits(wants, host)
        is_due = host.name not in self._books.outlook.departed
        worker = self._books.state.workers[host.name]
        return is_due and takes_jobs(worker) and not self._is_ruled_out(wants, host)

    def to_hold(self, wants: Wants) -> Iterator[Host]:
        """Also those that have yet to find a new primary: a failover must cost no job its place."""
        yield from self.admitted(wants)
        outlook, workers = self._books.outlook, self._books.state.workers
        for name in workers if len(outlook.reachable) < len(workers) else ():
            if name not in outlook.reachable and self.may_hold(wants, self._site.hosts[name]):
                yield self._site.hosts[name]

    def admits(self, wants: Wants, host: Host) -> bool:
        self._books.steps += 1
        return not self._gatekeeper.lasting(wants, host) and not self._gatekeeper.passing(
            wants, host
        )

    def _is_ruled_out(self, wants: Wants, host: Host) -> bool:
        """By what takes no word from its worker."""
        gatekeeper = self._gatekeeper
        checks = (gatekeeper.lasting, gatekeeper.for_maintenance, gatekeeper.crowding)
        return any(check(wants, host) for check in checks)

    def _maintenance_ms(self, host: Host) -> int:
        maintenance = self._books.state.workers[host.name].maintenance
        return maintenance.start_ms if maintenance else 0

    def _names(self, wants: Wants) -> Iterator[str]:
        millicpus, keys, cpu = wants.shape.millicpus, wants.requirement.order, wants.shape.cpu
        if not keys and cpu == CPU:
            return (
                name for _, name in islice(self._hosts, bisect_left(self._hosts, (1 - millicpus,)))
            )
        if (order := (keys, cpu)) not in self._orders:
            standings = {name: self._standing(order, name) for _, name in self._hosts}
            self._orders[order] = SortedList(standings.values()), standings
        ranked = self._orders[order][0]
        if not keys:
            return (name for _, _, name in takewhile(lambda each: -each[1] >= millicpus, ranked))
        return (name for _, lack, name in ranked if -lack >= millicpus)

    def _free(self, name: str) -> int:
        if name in self._updated:
            return self._updated[name]
        ledger = self._books.state.ledger
        return ledger.capacity(name, CPU) - ledger.used(name, CPU)

    def _standing(self, order: _Order, name: str) -> _Standing:
        keys, cpu = order
        free = self._free(name) if cpu == CPU else self._books.unclaimed(name, cpu)
        return [self._badness(key, name) for key in keys], -free, name

    def _badness(self, key: SortKey, name: str) -> tuple[bool, float]:
        """Hosts that have no such number come last."""
        sign = -1 if high_is_good(self._site, key.name) != key.worst_first else 1
        value = self._gatekeeper.value(self._site.hosts[name], key.name)
        number = number_in(value) if isinstance(value, str) else value
        return (True, 0) if number is None else (False, sign * number)
