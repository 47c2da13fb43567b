"""How much CPU each user or project has had, with the distant past counting for less."""

import math
from collections import OrderedDict
from itertools import islice

from xce.model.claims import Account, PastUse
from xce.model.limits import FAIR_SHARE_ACCOUNTS
from xce.model.site import FairShare

_LN_2 = 0.6931471805599453
_PRUNED_AT_ONCE = 100


def _remaining(half_lives: float) -> float:
    """2 to the power of minus that, by arithmetic alone: `pow` may differ between controllers."""
    whole = int(half_lives)
    exponent = (whole - half_lives) * _LN_2
    total = term = 1.0
    for order in range(1, 20):
        term *= exponent / order
        if total + term == total:
            break
        total += term
    return math.ldexp(total, -min(whole, 2000))


class PastUses:
    def __init__(self) -> None:
        self.rows: OrderedDict[str, PastUse] = OrderedDict()  # Longest unchanged first.
        self.running: dict[str, int] = {}  # Millicpus.
        self.rules = FairShare()

    def name_of(self, account: Account) -> str:
        return account.project if self.rules.by_project else account.user

    def amount(self, name: str, now_ms: int) -> float:
        row = self.rows.get(name)
        if row is None or now_ms <= row.at_ms:
            return row.amount if row else 0.0
        half_life_ms = max(1, self.rules.half_life_ms)
        remaining = _remaining((now_ms - row.at_ms) / half_life_ms)
        accrued = self.running.get(name, 0) / 1000 * half_life_ms / _LN_2 * (1 - remaining)
        return row.amount * remaining + accrued

    def bring_up_to(self, name: str, now_ms: int) -> None:
        """Must come before each change of what the name has running."""
        row = self.rows.get(name)
        if row is None or row.at_ms != now_ms:
            self.rows[name] = PastUse(name, self.amount(name, now_ms), now_ms)
            self.rows.move_to_end(name)

    def count(self, name: str, millicpus: int) -> None:
        self.running[name] = self.running.get(name, 0) + millicpus
        if not self.running[name]:
            del self.running[name]

    def prune(self, now_ms: int) -> None:
        for name in list(islice(self.rows, _PRUNED_AT_ONCE)):
            is_spare = len(self.rows) > FAIR_SHARE_ACCOUNTS or self.amount(name, now_ms) < 1
            if is_spare and name not in self.running:
                del self.rows[name]
