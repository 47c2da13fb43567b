"""Every claim on a resource, and the one check that nothing is promised twice."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace
from sortedcontainers import SortedList

from xce.model.claims import (
    CPU,
    IDLE_CPU,
    PORT_PREFIX,
    SLOTS,
    VOLUME_PREFIX,
    Claim,
    Owner,
    inner_pool,
    is_inner,
    is_lent,
)
from xce.model.tiers import Quota, Tier
from xce.state.holdings import Holdings
from xce.state.past_use import PastUses
from xce.state.quotas import Quotas
from xce.state.site import UNLIMITED_SLOTS, Site

Stock = tuple[str, str]  # A pool and a resource.
Key = TypeVar("Key")


def amounts_of(claim: Claim) -> dict[Stock, int]:
    amounts: dict[Stock, int] = {}
    for share in claim.shares:
        key = (share.pool, share.resource)
        amounts[key] = amounts.get(key, 0) + share.amount
    return amounts


class Ledger:
    """A pool or a limit may shrink below its claims. They stand, and it grants none until they fit.

    Only `claims`, `granted` and the rows of `past` are stored.
    """

    def __init__(self, site: Site) -> None:
        self.claims: dict[Owner, Claim] = {}
        self.past = PastUses()
        self.granted: dict[str, Quota] = {}  # By owner.
        self.quotas = Quotas(site, self.granted)
        self.holdings = Holdings()
        self.lapses: SortedList[tuple[int, Owner]] = SortedList()
        self.moved: set[str] = set()  # The pools whose use the latest entry changed.
        self.lenders: dict[str, Counter[str]] = {}  # By `lends_to` and host: how many claims.
        self._site = site
        self._lent: dict[Stock, int] = {}  # The capacity of inner pools.
        self._used: dict[Stock, int] = {}
        self._holders: dict[str, set[Owner]] = {}
        self._by_free_cpus: list[tuple[int, str]] = []
        self._listed: dict[str, tuple[int, str]] = {}
        self._touched: set[str] = set()  # Pools whose place in that list may be out of date.

    def set_site(self, site: Site, now_ms: int) -> None:
        past, rules = self.past, site.settings.fair_share
        self._site, self.quotas = site, Quotas(site, self.granted)
        self._touched.update(site.hosts)
        is_counted = site.settings.limits or self.holdings.claims_in[Tier.PREFERRED]
        for claim in self.claims.values() if is_counted else ():
            self.quotas.count(claim, 1)
        if rules.by_project != past.rules.by_project:
            past = self.past = PastUses()
            past.rules = rules
            for claim in self.claims.values():
                past.bring_up_to(past.name_of(claim.account), now_ms)
                past.count(past.name_of(claim.account), _millicpus(claim))
        elif rules.half_life_ms != past.rules.half_life_ms:
            for name in list(past.rows):
                past.bring_up_to(name, now_ms)
        past.rules = rules

    def capacity(self, pool: str, resource: str) -> int:
        host = self._site.hosts.get(pool)
        amounts = host.capacity if host else self._site.shared_pools.get(pool)
        if amounts:
            return amounts.get(resource, 0)
        if resource == SLOTS and is_inner(pool):
            return UNLIMITED_SLOTS
        return self._lent.get((pool, resource), 0)

    def used(self, pool: str, resource: str) -> int:
        return self._used.get((pool, resource), 0)

    def is_free(self, pool: str, resource: str) -> bool:
        return self.used(pool, resource) < self.capacity(pool, resource)

    def on_host_changed(self, name: str) -> None:
        self._touched.add(name)

    def by_free_cpus(self) -> Sequence[tuple[int, str]]:
        """Each host as minus its free CPUs and its name, in order. It is updated on demand."""
        ordered = self._by_free_cpus
        for name in self._touched:
            if entry := self._listed.pop(name, None):
                del ordered[bisect_left(ordered, entry)]
            if name in self._site.hosts:
                entry = self._listed[name] = (self.used(name, CPU) - self.capacity(name, CPU), name)
                insort(ordered, entry)
        self._touched.clear()
        return ordered

    def holders(self, pool: str) -> list[Owner]:
        return sorted(self._holders.get(pool, ()))

    def in_use(self) -> Iterable[Stock]:
        return self._used

    def grant(
        self,
        claim: Claim,
        now_ms: int,
        measured: Mapping[Stock, int],
        reduced: Sequence[Claim] = (),
    ) -> bool:
        """Record the whole claim, or change nothing. It replaces any that its owner holds.

        `measured` is the capacity of what has no fixed one. `reduced` is what would be left of
        other owners' claims, which give way only if this one is granted.
        """
        if any(share.amount <= 0 for share in claim.shares):
            return False
        growth = amounts_of(claim)
        charges = self.quotas.charges(claim)
        needed, charged = list(growth), list(charges)
        if earlier := self.claims.get(claim.owner):
            _add(growth, amounts_of(earlier), -1)
            _add(charges, self.quotas.charges(earlier), -1)
            needed = [stock for stock in needed if growth[stock] > 0]
            charged = [bucket for bucket in charged if charges[bucket] > 0]
        for left in reduced:
            for each, sign in ((left, 1), (self.claims[left.owner], -1)):
                _add(growth, amounts_of(each), sign)
                _add(charges, self.quotas.charges(each), sign)
        for stock in needed:
            if self._used.get(stock, 0) + growth[stock] > self._most(stock, measured):
                return False
        quotas = self.quotas
        if any(quotas.used.get(each, 0) + charges[each] > quotas.allowed(each) for each in charged):
            return False
        for each in (*reduced, claim):
            self.adopt(each, now_ms)
        return True

    def _most(self, stock: Stock, measured: Mapping[Stock, int]) -> int:
        pool, resource = stock
        if resource in self._site.measured:
            return measured.get(stock, 0)
        if resource == IDLE_CPU:
            return min(measured.get(stock, 0), self.capacity(pool, CPU))
        is_single = resource.startswith((PORT_PREFIX, VOLUME_PREFIX))
        return 1 if is_single else self.capacity(pool, resource)

    def lapse(self, owner: Owner, now_ms: int) -> None:
        if claim := self.claims.get(owner):
            shares = tuple(each for each in claim.shares if not 0 < each.until_ms <= now_ms)
            self.adopt(replace(claim, shares=shares), now_ms)

    def release(self, owner: Owner, now_ms: int) -> None:
        claim = self.claims.pop(owner)
        self.past.bring_up_to(self.past.name_of(claim.account), now_ms)
        self._count(claim, -1)

    def record(self, claim: Claim) -> None:
        """Take a claim that was already granted, as from a snapshot."""
        self.claims[claim.owner] = claim
        self._count(claim, 1)

    def adopt(self, claim: Claim, now_ms: int) -> None:
        """Take a claim unchecked, in the place of any that its owner holds."""
        if claim.owner in self.claims:
            self.release(claim.owner, now_ms)
        self.past.bring_up_to(self.past.name_of(claim.account), now_ms)
        self.record(claim)

    def _count(self, claim: Claim, sign: int) -> None:
        used, holders, owner = self._used, self._holders, claim.owner
        for share in claim.shares:
            key = (share.pool, share.resource)
            used[key] = used.get(key, 0) + sign * share.amount
            if not used[key]:
                del used[key]
            if share.until_ms:
                (self.lapses.add if sign > 0 else self.lapses.remove)((share.until_ms, owner))
        if claim.lends_to:
            self._count_lent(claim, sign)
        for pool in {share.pool for share in claim.shares}:
            self._touched.add(pool)
            self.moved.add(pool)
            if sign > 0:
                holders.setdefault(pool, set()).add(owner)
            elif len(holders[pool]) > 1:
                holders[pool].remove(owner)
            else:
                del holders[pool]
        self.quotas.count(claim, sign)
        self.holdings.count(claim, sign)
        self.past.count(self.past.name_of(claim.account), sign * _millicpus(claim))

    def _count_lent(self, claim: Claim, sign: int) -> None:
        hosts = self.lenders.setdefault(claim.lends_to, Counter())
        hosts[claim.host] += sign
        if not hosts[claim.host]:
            del hosts[claim.host]
        if not hosts:
            del self.lenders[claim.lends_to]
        for share in claim.shares:
            if is_lent(share.resource):
                stock = (inner_pool(claim.lends_to, share.pool), share.resource)
                self._lent[stock] = self._lent.get(stock, 0) + sign * share.amount
                if not self._lent[stock]:
                    del self._lent[stock]


def _millicpus(claim: Claim) -> int:
    if claim.account.inside:  # Its reservation is charged for them.
        return 0
    return sum([share.amount for share in claim.shares if share.resource in (CPU, IDLE_CPU)])


def _add(totals: dict[Key, int], amounts: Mapping[Key, int], sign: int) -> None:
    for key, amount in amounts.items():
        totals[key] = totals.get(key, 0) + sign * amount
