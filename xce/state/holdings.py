"""What each owner's jobs hold together, by tier."""

from xce.model.claims import CPU, GPU, IDLE_CPU, MEMORY, Claim
from xce.model.tiers import Tier, TierUse

_POSITIONS = {CPU: 1, IDLE_CPU: 1, MEMORY: 2, GPU: 3}  # After the number of jobs.


class Holdings:
    def __init__(self) -> None:
        self.claims_in = dict.fromkeys(Tier, 0)
        self.by_owner: dict[str, dict[tuple[Tier, bool], list[int]]] = {}

    def count(self, claim: Claim, sign: int) -> None:
        account = claim.account
        self.claims_in[account.tier] += sign
        kinds = self.by_owner.setdefault(account.user, {})
        totals = kinds.setdefault(kind := (account.tier, account.dedicated), [0, 0, 0, 0])
        totals[0] += sign
        for share in claim.shares:
            if position := _POSITIONS.get(share.resource):
                totals[position] += sign * share.amount
        if not totals[0]:
            del kinds[kind]
            if not kinds:
                del self.by_owner[account.user]

    def of(self, owner: str) -> tuple[TierUse, ...]:
        kinds = sorted(self.by_owner.get(owner, {}).items())
        return tuple(TierUse(*kind, *totals) for kind, totals in kinds)
