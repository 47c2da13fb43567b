"""Every claim on a resource, and the one check that nothing is promised twice."""

from xce.model.claims import Claim, Owner


class Ledger:
    def __init__(self) -> None:
        self.claims: dict[Owner, Claim] = {}
        self._capacity: dict[str, dict[str, int]] = {}
        self._used: dict[tuple[str, str], int] = {}

    def set_capacity(self, pool: str, amounts: dict[str, int]) -> None:
        """A pool may shrink below its claims. They stand, and it grants none until they fit."""
        self._capacity[pool] = amounts

    def remove_pool(self, pool: str) -> None:
        del self._capacity[pool]

    def capacity(self, pool: str, resource: str) -> int:
        amounts = self._capacity.get(pool)
        return amounts.get(resource, 0) if amounts else 0

    def used(self, pool: str, resource: str) -> int:
        return self._used.get((pool, resource), 0)

    def free(self, pool: str, resource: str) -> int:
        return max(0, self.capacity(pool, resource) - self.used(pool, resource))

    def grant(self, claim: Claim) -> bool:
        """Record the whole claim, or none of it. An owner holds one claim at most."""
        if claim.owner in self.claims:
            return False
        wanted: dict[tuple[str, str], int] = {}
        for share in claim.shares:
            key = (share.pool, share.resource)
            wanted[key] = total = wanted.get(key, 0) + share.amount
            if share.amount <= 0 or total > self.free(*key):
                return False
        self.record(claim)
        return True

    def record(self, claim: Claim) -> None:
        """Take a claim that was already granted, as from a snapshot."""
        self.claims[claim.owner] = claim
        for share in claim.shares:
            key = (share.pool, share.resource)
            self._used[key] = self._used.get(key, 0) + share.amount

    def release(self, owner: Owner) -> None:
        for share in self.claims.pop(owner).shares:
            key = (share.pool, share.resource)
            self._used[key] -= share.amount
            if not self._used[key]:
                del self._used[key]

    def release_all(self) -> None:
        self.claims, self._used = {}, {}
