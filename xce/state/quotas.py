"""What the site's limits and the owners' quotas count, and how much each allows."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from xce.model.claims import (
    CPU,
    GPU,
    IDLE_CPU,
    JOBS,
    MEMORY,
    SLOTS,
    Account,
    Claim,
    is_lent,
    is_shared,
)
from xce.model.groups import Groups
from xce.model.site import Cap, Limit
from xce.model.tiers import UNLIMITED, Quota, Tier
from xce.state.site import UNLIMITED_SLOTS, Site

# Every owner's quota is counted as this limit, whose name no site can give to one.
QUOTA = Limit("(quota)", (Cap(CPU), Cap(MEMORY), Cap(GPU)), per_user=True)
_BOUNDLESS = 2**62
_REMEMBERED = 100_000
_NO_GROUPS = Groups()


class Bucket(NamedTuple):
    """One count. A field is `None` unless the limit is for each of its kind."""

    limit: str
    resource: str
    user: str | None
    queue: str | None
    project: str | None
    host: str | None

    @property
    def scope(self) -> str:
        parts = zip(self._fields[2:], self[2:], strict=True)
        return ", ".join(f"{kind} {name or '(none)'}" for kind, name in parts if name is not None)


def needs_quota(account: Account) -> bool:
    return account.tier is Tier.PREFERRED and not account.dedicated


def quota_of(quota: Quota | None, resource: str) -> int:
    if quota is None:
        return 0
    amount = {CPU: quota.millicpus, MEMORY: quota.memory_bytes, GPU: quota.gpus}[resource]
    return _BOUNDLESS if amount == UNLIMITED else amount


class Quotas:
    def __init__(self, site: Site, granted: Mapping[str, Quota]) -> None:
        self._granted = granted
        self.used: dict[Bucket, int] = {}
        self._site = site
        self._limits = site.settings.limits
        self._caps = {
            (limit.name, cap.resource): (limit, cap) for limit in self._limits for cap in limit.caps
        }
        self._applying: dict[Account, list[Limit]] = {}
        self._totals: dict[tuple[str, str], int] = {}
        self._totals_as_of = site.changes

    def buckets(self, account: Account, host: str) -> list[Bucket]:
        """Every count that the account's use of this host goes into.

        What comes from a reservation was counted for that.
        """
        return [
            Bucket(
                limit.name,
                cap.resource,
                account.user if limit.per_user else None,
                account.queue if limit.per_queue else None,
                account.project if limit.per_project else None,
                host if limit.per_host else None,
            )
            for limit in self._limits_on(account)
            if not limit.hosts or self._site.host_groups.admits(limit.hosts, host)
            for cap in limit.caps
            if not (account.inside and (cap.resource == JOBS or is_lent(cap.resource)))
        ]

    def buckets_everywhere(self, account: Account) -> list[Bucket]:
        """Those that any use of any host goes into."""
        everywhere = {each.name for each in self._limits_on(account) if not each.hosts}
        buckets = self.buckets(account, "") if everywhere else ()
        return [each for each in buckets if each.limit in everywhere and each.host is None]

    def charges(self, claim: Claim) -> dict[Bucket, int]:
        """A job counts as one wherever it has a slot, so not while it is preempted."""
        if not (self._limits or needs_quota(claim.account)) or not self._limits_on(claim.account):
            return {}
        by_host: dict[str, dict[str, int]] = {}
        for share in claim.shares:
            amounts = by_host.setdefault(claim.host if is_shared(share.pool) else share.pool, {})
            resource = CPU if share.resource == IDLE_CPU else share.resource
            amounts[resource] = amounts.get(resource, 0) + share.amount
        charges: dict[Bucket, int] = {}
        for host, amounts in by_host.items():
            for bucket in self.buckets(claim.account, host):
                if bucket.resource == JOBS and SLOTS in amounts:
                    charges[bucket] = 1
                elif amount := amounts.get(bucket.resource):
                    charges[bucket] = charges.get(bucket, 0) + amount
        return charges

    def count(self, claim: Claim, sign: int) -> None:
        for bucket, amount in self.charges(claim).items():
            self.used[bucket] = self.used.get(bucket, 0) + sign * amount
            if not self.used[bucket]:
                del self.used[bucket]

    def allowed(self, bucket: Bucket) -> int:
        if bucket.limit == QUOTA.name:
            return quota_of(self._granted.get(bucket.user or ""), bucket.resource)
        limit, cap = self._caps[bucket.limit, bucket.resource]
        if not cap.percent:
            return cap.amount
        if bucket.host is not None:
            return int(self._total([bucket.host], cap) * cap.percent / 100)
        site = self._site
        if self._totals_as_of != site.changes:
            self._totals, self._totals_as_of = {}, site.changes
        key = (limit.name, cap.resource)
        if key not in self._totals:
            names = (name for name in site.hosts if site.host_groups.admits(limit.hosts, name))
            self._totals[key] = self._total(names, cap)
        return int(self._totals[key] * cap.percent / 100)

    def _total(self, names: Iterable[str], cap: Cap) -> int:
        site, resource = self._site, cap.resource
        hosts = [site.hosts[name] for name in names if name in site.hosts]
        if resource in site.shared:
            pools = {host.pool_of(resource) for host in hosts}
            return sum(site.shared_pools.get(pool, {}).get(resource, 0) for pool in pools)
        amounts = ((host, host.capacity.get(resource, 0)) for host in hosts)
        return sum(
            host.facts.cpus if resource == SLOTS and amount == UNLIMITED_SLOTS else amount
            for host, amount in amounts
        )

    def _limits_on(self, account: Account) -> list[Limit]:
        limits = self._applying.get(account)
        if limits is None:
            if len(self._applying) >= _REMEMBERED:
                self._applying.clear()
            limits = self._applying[account] = [
                limit
                for limit in self._limits
                if self._site.user_groups.admits(limit.users, account.user)
                and _NO_GROUPS.admits(limit.queues, account.queue)
                and _NO_GROUPS.admits(limit.projects, account.project)
            ]
            if needs_quota(account):
                limits.append(QUOTA)
        return limits
