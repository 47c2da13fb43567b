"""A primary's writes and reads, from when they are asked for until a majority has agreed."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from xce.controller.core.callers import Call
from xce.controller.core.meters import Meters
from xce.controller.core.turns import Turns
from xce.controller.core.write_lanes import Then, Write, WriteLanes, cost_of
from xce.model.commands import INTRODUCED_IN, THE_CLUSTER, Command, NoteChange, Outcome, stamp
from xce.model.errors import Refusal, Status
from xce.model.identity import Identity, RequestId
from xce.model.limits import ENTRY_BYTES
from xce.raft.leadership import Leadership
from xce.raft.log import RaftLog
from xce.state.tables import State

READ_WEIGHT_PER_TURN = 100
UNCOMMITTED_BYTES = 64 * 1024 * 1024
# While the wall clock is behind the log's time, the log's time goes on at this rate.
CATCH_DOWN_RATE = 0.9

_NOT_UPGRADED = Refusal(
    Status.UNSUPPORTED,
    "not every controller knows this request yet: finish the upgrade, which `xce ctrlstatus` shows",
)

_TOO_LARGE = Refusal(Status.INVALID, f"a write has at most {ENTRY_BYTES} bytes: send less at once")


class Read(NamedTuple):
    round: int
    lsn: int
    call: Call
    then: Callable[[], None]


class Consensus:
    """Lives for one term, so a waiter can never be matched with another term's entry."""

    def __init__(self, leadership: Leadership, log: RaftLog, state: State, meters: Meters) -> None:
        self.leadership, self.meters = leadership, meters
        self.time_ms = 0  # What the next entry will carry.
        self._log, self._state = log, state
        self._anchor = (0, 0)  # A time of the log, and the monotonic time at which it held.
        self._waiters: dict[int, Then] = {}
        self._proposed_us: dict[int, int] = {}
        self._held: list[tuple[bytes, Then | None]] = []  # During a handover.
        self._held_bytes = 0
        self._reads: deque[Read] = deque()
        self._confirmed: Turns[Read] = Turns()
        self.lanes = WriteLanes()
        self._not_primary: Refusal | None = None

    def set_time(self, now: int, wall_ms: int) -> None:
        """Follow the wall clock forwards. If it jumps back, go on without it, a little slower."""
        self.lanes.now = now
        since_anchor = int((now - self._anchor[1]) * CATCH_DOWN_RATE)
        self.time_ms = self._anchor[0] + since_anchor if self._anchor[0] else 0
        if (latest := max(wall_ms, self._state.now_ms)) > self.time_ms:
            self.time_ms, self._anchor = latest, (latest, now)

    def write_for(
        self, call: Call, command: Command, request: RequestId | None, then: Then | None = None
    ) -> None:
        """Write as the caller, and answer with the outcome, or leave the answer to `then`."""
        cost = cost_of(self._state, call, command)
        propose = partial(self._write_now, call.caller.identity, command, request)
        self.lanes.add(Write(call, cost, propose, then or call.answer))

    def note(self, call: Call, text: str) -> None:
        """Record who asked for a change that no command makes."""
        self.write(NoteChange(text), None, call.caller.identity)

    def _write_now(
        self, author: Identity, command: Command, request: RequestId | None, then: Then
    ) -> None:
        log = self._log
        if self._not_primary:  # The term ended while the write waited.
            then(self._not_primary)
        elif (
            log.bytes_between(self._state.lsn, log.last_lsn) + self._held_bytes > UNCOMMITTED_BYTES
        ):
            then(Refusal(Status.OVERLOADED, "writes are arriving faster than they commit"))
        else:
            self.write(command, then, author, request)

    def write(
        self,
        command: Command,
        then: Then | None = None,
        author: Identity = THE_CLUSTER,
        request: RequestId | None = None,
    ) -> None:
        """`then` gets the outcome, or a refusal if the term ends first."""
        payload = stamp(command, self.time_ms, author, request)
        is_too_new = INTRODUCED_IN.get(type(command), 0) > self._state.version
        # An entry that no frame can carry would block every entry behind it.
        if is_too_new or len(payload) > ENTRY_BYTES:
            if then:
                then(_NOT_UPGRADED if is_too_new else _TOO_LARGE)
        elif self.leadership.successor is not None or self._held:
            self._held.append((payload, then))
            self._held_bytes += len(payload)
        else:
            self._propose(payload, then)

    def when_applied(self, lsn: int, then: Then) -> None:
        self._waiters[lsn] = then

    def read(self, call: Call, then: Callable[[], None], *, urgent: bool = True) -> None:
        """Run `then` once the state holds every write that was acknowledged before this call."""
        leadership = self.leadership
        lsn = max(self._log.commit_lsn, leadership.first_lsn)
        self._reads.append(Read(leadership.next_round(urgent=urgent), lsn, call, then))

    def on_applied(self, lsn: int, outcome: Outcome) -> None:
        if (proposed_us := self._proposed_us.pop(lsn, None)) is not None:
            self.meters.commit.observe(self.meters.clock_us() - proposed_us)
        if then := self._waiters.pop(lsn, None):
            then(outcome)

    def has_work(self) -> bool:
        if self._held and self.leadership.successor is None:
            return True
        return bool(self._confirmed) or self._is_next_read_confirmed()

    def _is_next_read_confirmed(self) -> bool:
        reads = self._reads
        return bool(reads) and (
            reads[0].lsn <= self._state.lsn and reads[0].round <= self.leadership.confirmed_round
        )

    def advance(self) -> None:
        self.lanes.advance()
        if self._held and self.leadership.successor is None:
            for payload, then in self._held:
                self._propose(payload, then)
            self._held, self._held_bytes = [], 0
        while self._is_next_read_confirmed():
            read = self._reads.popleft()
            self._confirmed.add(read.call.caller.account.name, read)
        weight = 0
        while self._confirmed and weight < READ_WEIGHT_PER_TURN:
            read = self._confirmed.take()
            if read.call.caller.is_open:
                weight += 1 + read.call.weight
                read.then()

    def abandon(self, not_primary: Refusal) -> None:
        self._not_primary = not_primary
        self.lanes.refuse_waiting(not_primary)
        unknown = Refusal(
            Status.OUTCOME_UNKNOWN,
            "the primary changed while this write was in flight, so it may or may not take "
            "effect: send it again with the same request id",
            not_primary.redirect,
        )
        for waiter in self._waiters.values():
            waiter(unknown)
        for _, then in self._held:
            if then:
                then(not_primary)
        for read in (*self._confirmed, *self._reads):
            read.call.answer(not_primary)

    def _propose(self, payload: bytes, then: Then | None) -> None:
        lsn = self.leadership.propose(payload)
        self._proposed_us[lsn] = self.meters.clock_us()
        if then:
            self._waiters[lsn] = then
