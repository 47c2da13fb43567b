"""Decides which tokens are worth putting to the controllers, so that bad ones can't flood them."""

from collections import OrderedDict
from typing import TypeVar

from xce.api import limits
from xce.api.problems import too_many
from xce.model.errors import Refused

Value = TypeVar("Value")

_EVERYWHERE = "*"
_SHARE_OF_ADDRESS = 0.25


class Trials:
    """Tokens are known by their digests. One that has been good is never made to wait."""

    def __init__(self) -> None:
        self._good: OrderedDict[str, None] = OrderedDict()
        self._bad: OrderedDict[str, tuple[Refused, float]] = OrderedDict()
        self._allowances: OrderedDict[str, tuple[float, float]] = OrderedDict()  # And as of when.

    def is_good(self, digest: str) -> bool:
        return digest in self._good

    def check(self, digest: str, address: str, now: float) -> None:
        """Raise, unless the controllers may be asked."""
        refusal, until = self._bad.get(digest, (None, 0))
        if refusal and now < until:
            raise Refused(refusal.status, refusal.message)
        if min(self._allowance(_EVERYWHERE, now), self._allowance(address, now)) < 1:
            raise too_many("Too many unknown tokens have been tried, and this one was not")

    def passed(self, digest: str) -> None:
        _remember(self._good, digest, None)

    def failed(self, digest: str, address: str, refusal: Refused, now: float) -> None:
        self._good.pop(digest, None)
        bare = Refused(refusal.status, refusal.message)  # Its traceback would hold a request.
        _remember(self._bad, digest, (bare, now + limits.REFUSAL_SECONDS))
        for source in (address, _EVERYWHERE):
            _remember(self._allowances, source, (self._allowance(source, now) - 1, now))

    def _allowance(self, source: str, now: float) -> float:
        share = 1 if source == _EVERYWHERE else _SHARE_OF_ADDRESS
        most = limits.FAILED_TRIALS * share
        left, since = self._allowances.get(source, (most, now))
        return min(most, left + (now - since) * limits.FAILED_TRIALS_PER_SECOND * share)


def _remember(table: OrderedDict[str, Value], key: str, value: Value) -> None:
    table[key] = value
    table.move_to_end(key)
    if len(table) > limits.REMEMBERED_TOKENS:
        table.popitem(last=False)
