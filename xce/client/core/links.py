"""One connection to one controller, and what is unanswered on it."""

from xce.client.core.calls import Call
from xce.client.core.effects import Effect, Send
from xce.model import limits
from xce.model.messages import ControllerStatus, Credentials, Probe, Request

# One place is always left for a probe.
OPEN_CALLS = limits.OPEN_REQUESTS_PER_CONNECTION - 1
# Long polls may stay for a minute, so they must not be able to crowd out everything else.
OPEN_LONG_POLLS = limits.OPEN_REQUESTS_PER_CONNECTION * 3 // 4
OPEN_BYTES = limits.UNSENT_BYTES_PER_CONNECTION // 4

_LAST_SEQ = 2**31 - 1


class Link:
    def __init__(self, link_id: int, address: str, outbox: list[Effect], now_ms: int) -> None:
        self.id = link_id
        self.address = address
        self.status: ControllerStatus | None = None  # The latest.
        # Since when it has owed a handshake or a probe's answer, and said nothing.
        self.silent_since_ms: int | None = now_ms
        self.probe_seq: int | None = None
        self.calls: dict[int, Call] = {}  # By seq. A call stays until this copy is answered.
        self._outbox = outbox
        self._seq = 0
        self._long_polls = 0
        self._bytes = 0

    def _next_seq(self) -> int:
        self._seq = self._seq % _LAST_SEQ + 1
        return self._seq

    def probe(self, now_ms: int, credentials: Credentials | None = None) -> None:
        self.probe_seq = self._next_seq()
        self.silent_since_ms = now_ms
        self._outbox.append(Send(self.id, Request(self.probe_seq, Probe(), credentials)))

    def has_room(self, call: Call) -> bool:
        if call.held_until_ms is not None and self._long_polls >= OPEN_LONG_POLLS:
            return False
        return len(self.calls) < OPEN_CALLS and self._bytes < OPEN_BYTES

    def send(self, call: Call, now_ms: int) -> None:
        call.link, call.seq = self.id, self._next_seq()
        call.copies_open += 1
        self.calls[call.seq] = call
        self._long_polls += call.held_until_ms is not None
        self._bytes += call.weight
        self._outbox.append(Send(self.id, Request(call.seq, call.next_copy(now_ms))))

    def take(self, seq: int) -> Call | None:
        """The call whose copy `seq` has been answered, or never will be."""
        call = self.calls.pop(seq, None)
        if call is not None:
            call.copies_open -= 1
            self._long_polls -= call.held_until_ms is not None
            self._bytes -= call.weight
        return call
