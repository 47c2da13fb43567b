"""What each owner's jobs hold together, by tier."""

from collections import Counter

from xce.model.claims import CPU, GPU, IDLE_CPU, MEMORY, Claim, is_job
from xce.model.tiers import Tier, TierUse

_POSITIONS = {CPU: 1, IDLE_CPU: 1, MEMORY: 2, GPU: 3}  # After the number of jobs.


class Holdings:
    def __init__(self) -> None:
        self.claims_in = dict.fromkeys(Tier, 0)
        self.by_owner: dict[str, dict[tuple[Tier, bool], list[int]]] = {}
        # By session, and by whether it comes from what the session's role has reserved.
        self.by_session: dict[tuple[int, bool], Counter[str]] = {}

    def count(self, claim: Claim, sign: int) -> None:
        account = claim.account
        self.claims_in[account.tier] += sign
        kinds = self.by_owner.setdefault(account.user, {})
        totals = kinds.setdefault(kind := (account.tier, account.dedicated), [0, 0, 0, 0])
        totals[0] += sign * is_job(claim.owner)
        for share in () if account.inside else claim.shares:
            if position := _POSITIONS.get(share.resource):
                totals[position] += sign * share.amount
        if claim.session:
            self._count_for_session(claim, sign)
        if not any(totals):
            del kinds[kind]
            if not kinds:
                del self.by_owner[account.user]

    def _count_for_session(self, claim: Claim, sign: int) -> None:
        key = (claim.session, bool(claim.account.inside))
        totals = self.by_session.setdefault(key, Counter())
        for share in claim.shares:
            if share.resource in _POSITIONS:
                totals[share.resource] += sign * share.amount
        if not any(totals.values()):
            del self.by_session[key]

    def of_session(self, session_id: int, *, with_reserved: bool = True) -> Counter[str]:
        totals = +self.by_session.get((session_id, False), Counter())
        return (
            totals + self.by_session.get((session_id, True), Counter()) if with_reserved else totals
        )

    def of(self, owner: str) -> tuple[TierUse, ...]:
        kinds = sorted(self.by_owner.get(owner, {}).items())
        return tuple(TierUse(*kind, *totals) for kind, totals in kinds)
