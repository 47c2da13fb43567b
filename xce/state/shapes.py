"""What makes pending jobs alike to placement, and their order among themselves."""

from enum import IntEnum
from typing import NamedTuple

from xce.model.attempts import Ending
from xce.model.claims import CPU, GPU, IDLE_CPU, MEMORY, PORTS, SLOTS, Account
from xce.model.job_ids import ARRAY_BITS, LAST_JOB_ID, element_id
from xce.model.jobs import Constraint, Job
from xce.model.session_ids import format_reservation
from xce.model.tiers import Tier
from xce.model.values import Amount, Label

_INDEX_BITS = 24
# A job that is no element. An array's rest follows its other elements.
_WHOLE = (1 << _INDEX_BITS) - 1
_HOST_SETBACKS = (Ending.HOST_FAULT, Ending.PRE_EXEC_FAILED)
_TIER_LEVELS = {Tier.PREFERRED: -(2**40), Tier.PREEMPTIBLE: 0, Tier.REVOCABLE: 2**40}
# No priority bridges two tiers, so these lie between them.
AFTER_PREFERRED, BEFORE_REVOCABLE = -(2**39), 2**39


class Reach(IntEnum):
    ANYWHERE = 0
    LOCAL = 1  # No executor could run it.
    REMOTE = 2  # Only an executor could.


_ANYWHERE, _LOCAL = Reach.ANYWHERE, Reach.LOCAL  # A member is slow to look up.


class Shape(NamedTuple):
    """A pass costs by shapes, not by jobs."""

    account: Account
    priority: int
    millicpus: int
    memory_bytes: int
    gpus: int
    resources: tuple[Amount, ...]
    require: str
    tolerations: tuple[Label, ...]
    minimum_tasks: int
    maximum_tasks: int
    time_limit_ms: int
    origin: str
    avoids: tuple[str, ...]
    shuns: str  # The worker that has just failed to launch it, which is tried last.
    constraints: tuple[Constraint, ...]
    ports: int
    service: int
    reach: Reach
    gang: int
    is_task: bool  # A framework's.

    @staticmethod
    def of(job: Job) -> "Shape":
        spec, attempts = job.spec, job.attempts
        tie, inside, reach = job.tie, "", _LOCAL if spec.input else _ANYWHERE
        if tie:
            inside, reach = tie.inside, _LOCAL
        elif spec.reservation:
            inside, reach = format_reservation(spec.reservation), _LOCAL
        elif spec.remote and not (spec.arguments or job.script):
            reach = Reach.REMOTE
        fields = (
            Account(job.user, spec.queue, spec.project, spec.tier, spec.dedicated, inside),
            spec.priority,
            spec.millicpus,
            spec.memory_bytes,
            spec.gpus,
            spec.resources,
            spec.require,
            spec.tolerations,
            spec.minimum_tasks,
            spec.maximum_tasks,
            spec.time_limit_ms,
            spec.origin,
            job.avoids,
            attempts[-1].worker if attempts and attempts[-1].ending in _HOST_SETBACKS else "",
            spec.constraints,
            len(spec.ports),
            job.service,
            reach,
            tie.gang if tie else 0,
            bool(tie and tie.task),
        )
        return tuple.__new__(Shape, fields)  # In half the time.

    @property
    def cpu(self) -> str:
        """The resource that stands for its CPUs."""
        return IDLE_CPU if self.account.tier is Tier.REVOCABLE else CPU

    @property
    def level(self) -> int:
        """Within its queue, lower goes first: by tier, and then by priority."""
        return _TIER_LEVELS[self.account.tier] - self.priority

    def demands(self) -> dict[str, int]:
        """For each task, but for shared resources, which are for the whole job."""
        amounts = {self.cpu: self.millicpus, SLOTS: 1, MEMORY: self.memory_bytes, GPU: self.gpus}
        amounts[PORTS] = self.ports
        amounts.update((each.name, each.amount) for each in self.resources)
        return {resource: amount for resource, amount in amounts.items() if amount}


def turn_of(job_id: int) -> int:
    """Sorts older jobs first, and an array's elements by index."""
    return (job_id & LAST_JOB_ID) << _INDEX_BITS | (job_id >> ARRAY_BITS) - 1 & _WHOLE


def job_of(turn: int) -> int:
    array_id, index = turn >> _INDEX_BITS, turn & _WHOLE
    return array_id if index == _WHOLE else element_id(array_id, index)
