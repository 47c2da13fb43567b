"""Carries each call to the primary, through failovers, with effect at most once."""

from collections import deque
from collections.abc import Callable, Iterable
from heapq import heapify, heappop, heappush

from msgspec import Struct

from xce.client.core.calls import Call, Writer
from xce.client.core.effects import Complete, Effect, RandomBits
from xce.client.core.failures import forgotten, timed_out
from xce.client.core.finder import SHORTEST_PAUSE_MS, Finder
from xce.client.core.links import Link
from xce.model import limits
from xce.model.errors import Refusal, Refused, Status
from xce.model.messages import ControllerList, Credentials, Frame, Reply

_LOST_ROLE = frozenset({Status.NOT_PRIMARY, Status.OUTCOME_UNKNOWN, Status.FENCED})
_SEND_AGAIN = _LOST_ROLE | {Status.OVERLOADED, Status.CLIENT_FORGOTTEN}


class ClientCore:
    """An `effects.Core`. A call's body is any request record.

    One with a `request` field is a write, one with `wait_ms` a long poll, and one with `stale`
    set may go to any controller.
    """

    def __init__(
        self,
        addresses: Iterable[str],
        credentials: Credentials,
        timeout_ms: int,
        random_bits: RandomBits,
        renew: Callable[[], str] | None = None,  # Gives the token for each new connection.
    ) -> None:
        self._timeout_ms = timeout_ms
        self._random_bits = random_bits
        self._outbox: list[Effect] = []
        self._finder = Finder(addresses, credentials, random_bits, self._outbox, renew)
        self._writer: Writer | None = None
        self._wrote_ms: int | None = None
        self._calls: dict[int, Call] = {}
        self._last_call = 0
        # Calls that wait to be sent, apart by what can hold them up. Ended ones are skipped.
        self._ready: deque[Call] = deque()
        self._new_writes: deque[Call] = deque()
        self._long_polls: deque[Call] = deque()
        self._stale_reads: deque[Call] = deque()
        self._deadlines: list[tuple[int, int]] = []  # A heap of (no later than the deadline, id).
        self._prompt_calls = 0  # Those that are not long polls.
        self._prompt_since_ms = 0
        self._served_ms = 0  # When the primary last ended a call.
        self._resume_ms: int | None = None  # Nothing is sent until then.

    @property
    def addresses(self) -> list[str]:
        """The configured addresses, then those that it has learned."""
        return [peer.address for peer in self._finder.peers]

    @property
    def members(self) -> tuple[str, ...]:
        """The controllers' addresses, or none if no primary has been heard yet."""
        return self._finder.members

    @property
    def has_primary(self) -> bool:
        return self._finder.primary is not None

    def begin(self, body: object, now_ms: int) -> int:
        """Start a call, and return the id that its `Complete` will carry."""
        assert isinstance(body, Struct)
        if not self._calls:
            self._finder.wake(now_ms)
        self._last_call += 1
        call = self._calls[self._last_call] = Call(self._last_call, body, now_ms)
        if call.is_write:
            self._renew_idle_writer(now_ms)
        if call.held_until_ms is None:
            if not self._prompt_calls:
                self._prompt_since_ms = now_ms
            self._prompt_calls += 1
        heappush(self._deadlines, (now_ms + self._timeout_ms, call.id))
        self._enqueue(call)
        return call.id

    def _renew_idle_writer(self, now_ms: int) -> None:
        """The cluster forgets an idle client, and could not tell its retry from a repeat."""
        if self._wrote_ms is not None and now_ms - self._wrote_ms > limits.CLIENT_IDLE_MS // 2:
            self._writer = None
            self._finder.refresh_applied_lsn(now_ms)
        self._wrote_ms = now_ms

    def cancel(self, call_id: int) -> None:
        """Stop caring about a call. A write that was sent may still take effect."""
        if call_id in self._calls:
            self._end(self._calls[call_id])

    def on_connected(self, link_id: int, now_ms: int) -> None:
        if link := self._finder.links.get(link_id):
            self._finder.on_connected(link, now_ms)

    def on_closed(self, link_id: int, reason: str, now_ms: int, foreign: bool = False) -> None:
        if link := self._finder.links.get(link_id):
            self._finder.on_closed(link, reason, now_ms, foreign)
            self._absorb_closures()

    def on_frame(self, link_id: int, frame: Frame, now_ms: int) -> None:
        link = self._finder.links.get(link_id)
        if link is not None and isinstance(frame.body, ControllerList):
            self._finder.on_members_changed(link, frame.body.addresses, now_ms)
        if link is None or not isinstance(frame, Reply):
            return
        if frame.seq == link.probe_seq:
            if self._finder.on_probe_answer(link, frame.body, now_ms):
                for call in self._calls.values():
                    if call.link not in (None, link.id):
                        self._enqueue(call)
            self._absorb_closures()
            return
        if link.silent_since_ms is not None:
            link.silent_since_ms = now_ms
        if answered := link.take(frame.seq):
            self._on_answer(link, answered, frame, now_ms)

    def _on_answer(self, link: Link, call: Call, reply: Reply, now_ms: int) -> None:
        body = reply.body
        if isinstance(body, Refusal) and body.status in _SEND_AGAIN:
            self._on_setback(link, call, body, now_ms)
            if not call.done and (call.link, call.seq) == (link.id, reply.seq):
                self._enqueue(call)
            return
        if link is self._finder.primary and not call.stale:
            self._served_ms = now_ms
            self._finder.on_primary_served(link, now_ms)
        if not call.done:
            result = Refused(body.status, body.message) if isinstance(body, Refusal) else body
            self._complete(call, result)

    def _on_setback(self, link: Link, call: Call, refusal: Refusal, now_ms: int) -> None:
        self._finder.peers[link.address].outcome = refusal.message
        if refusal.redirect:
            self._finder.learn(refusal.redirect, now_ms)
        if refusal.status == Status.OUTCOME_UNKNOWN:
            call.in_doubt = True
        if refusal.status in _LOST_ROLE:
            link.status = None  # Not even stale reads go there until it has been probed again.
            self._finder.depose(link, now_ms)
        elif call.done:
            return
        elif refusal.status == Status.CLIENT_FORGOTTEN:
            self._on_forgotten(call, now_ms)
        elif self._resume_ms is None:
            waited_ms = now_ms - call.since_ms
            self._resume_ms = now_ms + self._finder.pause_ms(4 * waited_ms, SHORTEST_PAUSE_MS)

    def _on_forgotten(self, call: Call, now_ms: int) -> None:
        if call.writer is self._writer:
            self._writer = None
            self._finder.refresh_applied_lsn(now_ms)
        if call.may_have_taken_effect:
            self._complete(call, forgotten())
        else:
            call.drop_id()

    def _absorb_closures(self) -> None:
        finder = self._finder
        while finder.dropped:
            link = finder.dropped.pop()
            for seq, call in list(link.calls.items()):
                link.take(seq)
                call.in_doubt = True
                if not call.done and (call.link, call.seq) == (link.id, seq):
                    self._enqueue(call)
        if finder.rejection is not None:
            error, finder.rejection = finder.rejection, None
            for call in list(self._calls.values()):
                doubt = "\nThe request may have taken effect." if call.may_have_taken_effect else ""
                self._complete(call, Refused(error.status, error.message + doubt))

    def advance(self, now_ms: int) -> list[Effect]:
        """Do all that is due, and return the effects in the order in which to carry them out."""
        self._expire(now_ms)
        if self._calls:
            unanswered_ms = self._unanswered_since_ms()
            if now_ms >= self._finder.round_due_ms(unanswered_ms):
                self._reroute_stale_reads()
                self._finder.run_round(unanswered_ms, now_ms)
                self._absorb_closures()
            if self._resume_ms is None or now_ms >= self._resume_ms:
                self._resume_ms = None
                self._send_waiting(now_ms)
        effects = self._outbox.copy()
        self._outbox.clear()
        return effects

    def next_deadline_ms(self) -> int | None:
        """When to call `advance` if nothing else happens. An idle client needs no timer."""
        if not self._calls:
            return None
        due_ms = min(self._deadlines[0][0], self._finder.round_due_ms(self._unanswered_since_ms()))
        return due_ms if self._resume_ms is None else min(due_ms, self._resume_ms)

    def _unanswered_since_ms(self) -> int | None:
        return max(self._prompt_since_ms, self._served_ms) if self._prompt_calls else None

    def _enqueue(self, call: Call) -> None:
        call.link = None
        if call.stale:
            self._stale_reads.append(call)
        elif call.held_until_ms is not None:
            self._long_polls.append(call)
        elif call.is_write and call.writer is None:
            self._new_writes.append(call)
        else:
            self._ready.append(call)

    def _reroute_stale_reads(self) -> None:
        for link in self._finder.links.values():
            if link.probe_seq is not None:  # It has been silent for a whole round.
                for seq, call in link.calls.items():
                    if call.stale and not call.done and (call.link, call.seq) == (link.id, seq):
                        self._enqueue(call)

    def _send_waiting(self, now_ms: int) -> None:
        if self._stale_reads:
            self._drain(self._stale_reads, self._finder.any_controller(), now_ms)
        for lane in (self._ready, self._new_writes, self._long_polls):
            self._drain(lane, self._finder.primary, now_ms)

    def _drain(self, lane: deque[Call], link: Link | None, now_ms: int) -> None:
        while lane:
            call = lane[0]
            if not call.done:
                if link is None or not link.has_room(call) or not self._give_id(call):
                    return
                if not call.sent:
                    # Time spent behind other calls that were being served is no outage.
                    call.sent, call.since_ms = True, max(call.since_ms, self._served_ms)
                link.send(call, now_ms)
            lane.popleft()

    def _give_id(self, call: Call) -> bool:
        """Number a write that has no id yet. False means that it must wait."""
        if not call.is_write or call.writer is not None:
            return True
        if self._writer is None and self._finder.applied_lsn is not None:
            self._writer = Writer(self._random_bits(64) or 1, self._finder.applied_lsn)
        if self._writer is None or not self._writer.has_room():
            return False
        call.take_id(self._writer)
        return True

    def _deadline_ms(self, call: Call, now_ms: int) -> int:
        if call.held_until_ms is None:
            since_ms = call.since_ms if call.sent else max(call.since_ms, self._served_ms)
            return since_ms + self._timeout_ms
        # A long poll is meant to go unanswered, so its timeout runs only while there is no primary.
        absent_ms = self._finder.unconfirmed_since_ms
        since_ms = now_ms if absent_ms is None else absent_ms
        if call.sent:
            since_ms = min(since_ms, call.held_until_ms)
        return max(since_ms, call.since_ms) + self._timeout_ms

    def _expire(self, now_ms: int) -> None:
        while self._deadlines and self._deadlines[0][0] <= now_ms:
            call = self._calls.get(heappop(self._deadlines)[1])
            if call is None:
                continue
            deadline_ms = self._deadline_ms(call, now_ms)
            if deadline_ms > now_ms:
                heappush(self._deadlines, (deadline_ms, call.id))
            else:
                outcomes = self._finder.outcomes(now_ms)
                self._complete(call, timed_out(call, self._timeout_ms, outcomes))

    def _complete(self, call: Call, result: object) -> None:
        self._end(call)
        self._outbox.append(Complete(call.id, result))

    def _end(self, call: Call) -> None:
        call.done = True
        call.drop_id()
        del self._calls[call.id]
        self._prompt_calls -= call.held_until_ms is None
        if len(self._deadlines) > 2 * len(self._calls) + 64:
            self._deadlines = [entry for entry in self._deadlines if entry[1] in self._calls]
            heapify(self._deadlines)
