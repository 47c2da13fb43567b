"""When a running attempt gets SIGTERM and SIGKILL, and what its ending is then called."""

from dataclasses import dataclass, field

from xce.model import limits
from xce.model.attempts import Ending
from xce.worker.core.keeper_messages import Contacted, Signal, Start

NEVER = 2**62


@dataclass(frozen=True, slots=True)
class Lease:
    """The times at which a worker that hears nothing more ends its `OnPartition.STOP` jobs."""

    terminate_ms: int = 0
    kill_ms: int = 0

    @classmethod
    def of(cls, contact: Contacted) -> "Lease":
        # The last tenth covers clock drift, a late wake-up and the time that dying takes.
        kill_ms = contact.sent_ms + contact.lease_ms * 9 // 10
        return cls(kill_ms - min(limits.KILL_GRACE_MS, contact.lease_ms // 10), kill_ms)


@dataclass(slots=True)
class Waiting:
    """An attempt whose start record is not yet durable."""

    start: Start
    signals: list[Signal] = field(default_factory=list)


@dataclass(slots=True)
class Running:
    since_ms: int
    needs_lease: bool
    limit_ms: int  # When its time is up.
    kill_ms: int = NEVER
    killed: bool = False
    serial: int = 0
    ending: Ending = Ending.EXITED  # Otherwise, the first reason that there was to end it.
    detail: str = ""

    def deadline(self, lease: Lease) -> int:
        """When it is next due a signal."""
        if self.killed:
            return NEVER
        if self.ending is Ending.EXITED:
            return min(self.limit_ms, lease.terminate_ms if self.needs_lease else NEVER)
        return min(self.kill_ms, lease.kill_ms if self.needs_lease else NEVER)
