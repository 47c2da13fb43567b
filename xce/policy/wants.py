"""What a shape of job asks for, once its queue has had its say."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from xce.model import limits
from xce.model.claims import CPU, GPU, IDLE_CPU, MEMORY
from xce.model.errors import InvalidInput
from xce.model.requirement_text import merge_requirements, parse_requirement
from xce.model.requirements import Requirement, Reserve, Span
from xce.model.site import Queue
from xce.model.tiers import Tier
from xce.state.shapes import Shape
from xce.state.site import Site


class Extra(NamedTuple):
    """What `rusage` reserves beyond the job's own options."""

    resource: str
    amount: int
    duration_ms: int


class Demands(NamedTuple):
    """One way to satisfy a job. The amounts include the extras."""

    per_task: dict[str, int]
    shared: dict[str, int]
    extras: tuple[Extra, ...]

    def charged(self, resource: str) -> int:
        """For each task, as limits count it."""
        amount = self.per_task.get(resource, 0)
        return amount + self.per_task.get(IDLE_CPU, 0) if resource == CPU else amount


@dataclass(frozen=True, slots=True, eq=False)
class Wants:
    shape: Shape
    queue: Queue
    requirement: Requirement
    span: Span
    alternatives: tuple[Demands, ...]  # None, if the requirement can't be read.

    @property
    def tier(self) -> Tier:
        return self.shape.account.tier

    @property
    def preempts(self) -> bool:
        """Whether it may take the room of any job that is not revocable."""
        tier = self.tier
        return tier is Tier.PREFERRED or (tier is Tier.PREEMPTIBLE and bool(self.queue.preempts))

    @staticmethod
    def of(site: Site, shape: Shape) -> "Wants":
        queue = site.queues[shape.account.queue]
        try:
            requirement = parse_requirement(shape.require)
            if queue.require:
                requirement = merge_requirements(parse_requirement(queue.require), requirement)
        except InvalidInput:  # Only a backup can bring one in.
            return Wants(shape, queue, Requirement(), Span(), ())
        groups = requirement.rusage[: limits.RUSAGE_ALTERNATIVES] or ((),)
        alternatives = tuple(_demands(site, shape, group) for group in groups)
        return Wants(shape, queue, requirement, requirement.span or Span(), alternatives)


def _demands(site: Site, shape: Shape, reserves: tuple[Reserve, ...]) -> Demands:
    amounts, extras = shape.demands(), []
    for reserve in reserves:
        scale = limits.MIB if reserve.name == MEMORY else 1
        amount = math.ceil(min(reserve.amount * scale, limits.MEMORY_BYTES))
        if amount > (own := amounts.get(reserve.name, 0)):
            amounts[reserve.name] = amount
            # A GPU is given out by index, so it can't be taken back early.
            duration_ms = 0 if reserve.name == GPU else reserve.duration_ms
            extras.append(Extra(reserve.name, amount - own, duration_ms))
    shared = {name: amounts.pop(name) for name in list(amounts) if name in site.shared}
    return Demands(amounts, shared, tuple(extras))
