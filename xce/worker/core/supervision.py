"""The clocks by which a running attempt gets SIGTERM and SIGKILL."""

from dataclasses import dataclass

from xce.model import limits
from xce.worker.core.keeper_messages import Contacted

NEVER = 2**62
CUT_OFF = "its worker was cut off from the controllers, and the job asked to be stopped then"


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
class Step:
    """One command of an attempt: how long it has run, and how far its stop has come."""

    since_ms: int  # Moved on by each pause.
    paused_ms: int = NEVER
    kill_ms: int = NEVER
    is_killed: bool = False

    @property
    def is_paused(self) -> bool:
        return self.paused_ms != NEVER

    @property
    def is_stopping(self) -> bool:
        return self.kill_ms != NEVER

    def pause(self, is_paused: bool, now_ms: int) -> None:
        self.since_ms = now_ms - self.elapsed_ms(now_ms)
        self.paused_ms = now_ms if is_paused else NEVER

    def elapsed_ms(self, now_ms: int) -> int:
        return min(now_ms, self.paused_ms) - self.since_ms

    def reaches(self, elapsed_ms: int) -> int:
        """When it will have run for that long, unless it is paused or being stopped."""
        return NEVER if self.is_paused or self.is_stopping else self.since_ms + elapsed_ms
