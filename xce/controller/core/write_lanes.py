"""Lets only so much of one user's work into the log at a time. Everyone waits behind the log."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from xce.controller.core.callers import Call
from xce.model.commands import (
    ActOnJobs,
    ActOnService,
    Command,
    Outcome,
    PutService,
    StartTasks,
    SubmitJobs,
)
from xce.model.errors import Refusal
from xce.model.leases import EndLeases
from xce.model.offers import AnswerOffers
from xce.model.reservations import ReleaseReservations, RenewReservation, Reserve
from xce.raft.timing import NEVER
from xce.state.tables import State

COST_IN_FLIGHT = 1000  # In plain submits.
JOB_COST = 5  # Of one that is made and started, or ended, by a session.
SLICE_COST = 1000  # Of an action that may walk many jobs.
# A user who sends more than that gets this rate, while another is active.
COST_PER_MS = 4
LONGEST_REST_MS = 1000
ACTIVE_MS = 2000

Then = Callable[[Outcome], None]


class Write(NamedTuple):
    call: Call
    cost: int
    propose: Callable[[Then], None]
    then: Then


@dataclass(slots=True)
class _Lane:
    cost: int = 0
    waiting: deque[Write] = field(default_factory=deque)
    is_moving: bool = False


def cost_of(state: State, call: Call, command: Command) -> int:
    match command:
        case SubmitJobs():
            return call.weight + len(command.variants)
        case StartTasks():
            return call.weight + sum(max(0, group.count) for group in command.groups)
        case ActOnJobs() if command.filter or state.jobs.elements.keys() & command.job_ids:
            return call.weight + SLICE_COST
        case Reserve(resources=parts) | AnswerOffers(steps=parts) | EndLeases(ends=parts):
            return call.weight + JOB_COST * len(parts)
        case PutService() | ActOnService() | ReleaseReservations() | RenewReservation():
            return call.weight + SLICE_COST
    return call.weight


class WriteLanes:
    def __init__(self) -> None:
        self.now = 0
        self._lanes: dict[str, _Lane] = {}
        self._resting: dict[str, int] = {}  # Until when.
        self._active: list[
            tuple[str, int]
        ] = []  # The last two people who asked anything, and when.

    @property
    def deadline(self) -> int:
        return min(self._resting.values(), default=NEVER)

    def on_active(self, account: str) -> None:
        others = [each for each in self._active if each[0] != account]
        self._active = [*others[-1:], (account, self.now)]

    def add(self, write: Write) -> None:
        account = write.call.caller.account.name
        lane = self._lanes.get(account) or self._lanes.setdefault(account, _Lane())
        lane.waiting.append(write)
        self._move(account, lane)

    def advance(self) -> None:
        for account in [name for name, until in self._resting.items() if until <= self.now]:
            del self._resting[account]
            self._move(account, self._lanes[account])

    def refuse_waiting(self, refusal: Refusal) -> None:
        self._resting.clear()
        for lane in list(self._lanes.values()):
            while lane.waiting:
                lane.waiting.popleft().then(refusal)

    def _move(self, account: str, lane: _Lane) -> None:
        if lane.is_moving or account in self._resting:  # A refusal comes back at once.
            return
        lane.is_moving = True
        while lane.waiting and lane.cost < COST_IN_FLIGHT:
            write = lane.waiting.popleft()
            if write.call.caller.is_open:
                self._propose(account, lane, write)
        lane.is_moving = False
        has_rival = any(name != account and at > self.now - ACTIVE_MS for name, at in self._active)
        if lane.waiting and has_rival:
            self._resting[account] = self.now + min(lane.cost // COST_PER_MS, LONGEST_REST_MS)
        elif not lane.cost:
            del self._lanes[account]

    def _propose(self, account: str, lane: _Lane, write: Write) -> None:
        def ended(outcome: Outcome) -> None:
            write.then(outcome)
            lane.cost -= write.cost
            self._move(account, lane)

        lane.cost += write.cost
        write.propose(ended)
