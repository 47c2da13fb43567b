"""Amounts of resources, in a body."""

from xce.api.exchange import Body
from xce.api.filters import Pairs


class BasicAmounts(Body):
    cpus: float | str | None = None
    mem: str | float | None = None
    gpus: int | None = None


class AnyAmounts(BasicAmounts):
    resources: Pairs | None = None
