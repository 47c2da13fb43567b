"""The leases that an executor holds, and what is due for each. Time comes in as an argument."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from xce.bridges.executor.nodes import node_label
from xce.bridges.executor.translation import (
    Charter,
    attempt_of,
    result_of,
    returned,
    site_job_id,
)
from xce.model import limits
from xce.model.attempts import AttemptId
from xce.model.job_ids import format_job_id
from xce.model.jobs import FINAL_STATES, PLACED_STATES, JobState
from xce.model.leases import Lease, LeaseEnd, Renewal
from xce.model.units import format_duration
from xce.model.values import Label
from xce.model.views import JobView

LAPSED = "its lease could not be renewed in time"
RECALLED = "the cluster asked for it back"


class Order(Enum):
    CANCEL = 1
    KILL = 2
    SUSPEND = 3
    RESUME = 4


@dataclass(slots=True)
class Holding:
    attempt: AttemptId
    lease: Lease | None = None  # None for one that the home no longer wants.
    is_renewed: bool = False
    reservation: int = 0  # At the site, like the job.
    job_id: int = 0
    state: JobState = JobState.PENDING
    waiting_since_ms: int = 0
    is_counted: bool = False  # The latest survey of the site's workers has it as used.
    should_pause: bool = False
    stop: LeaseEnd | None = None  # What to tell the home, once the job is gone.
    must_die: bool = False
    sent: Order | None = None
    end: LeaseEnd | None = None


class Books:
    def __init__(self, charter: Charter) -> None:
        self.held: dict[AttemptId, Holding] = {}
        self._charter = charter
        self._renewed_ms: int | None = None

    @property
    def vouched_until_ms(self) -> int:
        """The site is sent no heartbeat after this. It ends a session, and so all of its jobs,
        after half a lease of silence, and that must come before the leases expire."""
        return (
            0 if self._renewed_ms is None else self._renewed_ms + self._charter.lease_ms * 4 // 10
        )

    def take(self, leases: Iterable[Lease]) -> None:
        for lease in leases:
            self.held.setdefault(lease.attempt, Holding(lease.attempt, lease))

    def adopt(self, view: JobView, now_ms: int) -> None:
        """A job that an earlier process submitted. Call it after `take`."""
        attempt = attempt_of(self._charter, view.spec.key)
        if attempt is None or (view.state in FINAL_STATES and attempt not in self.held):
            return
        holding = self.held.setdefault(attempt, Holding(attempt))
        holding.reservation, holding.waiting_since_ms = view.spec.reservation, now_ms
        holding.job_id = site_job_id(attempt, view.id)
        holding.sent = Order.SUSPEND if view.state is JobState.SUSPENDED else None

    def on_renewed(self, asked: Iterable[AttemptId], renewal: Renewal, sent_ms: int) -> None:
        self._renewed_ms, suspended = sent_ms, set(renewal.suspend)
        for attempt in self.held.keys() & asked:
            holding = self.held[attempt]
            holding.is_renewed, holding.should_pause = True, attempt in suspended
        for attempt in renewal.stop:
            self.give_up(self.held.setdefault(attempt, Holding(attempt)), RECALLED)

    def on_time(self, now_ms: int) -> None:
        if self._renewed_ms is None:
            return
        # The last tenth covers clock drift, a late turn and the time that dying takes.
        lease_ms = self._charter.lease_ms
        kill_ms = self._renewed_ms + lease_ms * 9 // 10
        if now_ms >= kill_ms - min(limits.KILL_GRACE_MS, lease_ms // 10):
            for holding in self.held.values():
                self.give_up(holding, LAPSED)
                holding.must_die |= now_ms >= kill_ms

    def on_seen(self, holding: Holding, view: JobView, now_ms: int) -> None:
        holding.state, start_ms = view.state, self._charter.start_ms
        if view.state in FINAL_STATES:
            state = view.state.name.lower()
            why = f"job {format_job_id(view.id)} at the site was {state}: {view.reason}"
            attempt = holding.attempt
            holding.end = result_of(attempt, view) or holding.stop or returned(attempt, why)
        elif view.state in PLACED_STATES:
            holding.waiting_since_ms = now_ms
        elif now_ms - holding.waiting_since_ms >= start_ms:
            why = f"it did not start within {format_duration(start_ms)}: {view.reason}"
            self.give_up(holding, why.removesuffix(": "), self.its_node(holding))

    def give_up(self, holding: Holding, why: str, avoid: tuple[Label, ...] = ()) -> None:
        holding.stop = holding.stop or returned(holding.attempt, why, avoid)

    def its_node(self, holding: Holding) -> tuple[Label, ...]:
        return (node_label(self._charter, holding.lease.node),) if holding.lease else ()

    def to_start(self, now_ms: int) -> list[Holding]:
        """One that has a reservation may have been submitted, and only a repeat gives its id."""
        may_begin = now_ms < self.vouched_until_ms
        return [
            each
            for each in self.held.values()
            if not (each.job_id or each.end)
            and (each.reservation or (may_begin and each.is_renewed and not each.stop))
        ]

    def to_watch(self) -> list[Holding]:
        return [each for each in self.held.values() if each.job_id and not each.end]

    def orders(self) -> dict[Order, list[Holding]]:
        due: dict[Order, list[Holding]] = {}
        for holding in self.to_watch():
            if (order := _order_for(holding)) and order is not holding.sent:
                due.setdefault(order, []).append(holding)
        return due

    def to_release(self) -> list[Holding]:
        return [each for each in self.held.values() if each.end and each.reservation]

    def ends(self) -> list[LeaseEnd]:
        """Of the leases that have nothing at the site."""
        return [
            end
            for each in self.held.values()
            if not each.reservation and (end := each.end or each.stop)
        ]


def _order_for(holding: Holding) -> Order | None:
    if holding.stop:
        return Order.KILL if holding.must_die else Order.CANCEL
    if not holding.is_renewed or holding.state not in PLACED_STATES:
        return None
    if holding.should_pause:
        return Order.SUSPEND
    return Order.RESUME if holding.sent is Order.SUSPEND else None
