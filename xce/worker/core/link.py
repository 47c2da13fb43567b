"""One connection to a controller: its sequence numbers and its clocks."""

from dataclasses import dataclass

from xce.model.messages import Credentials, Request
from xce.worker.core.agent_effects import Send
from xce.worker.core.supervision import NEVER


@dataclass(slots=True)
class Link:
    id: int
    address: str
    give_up_ms: int  # When to hang up, unless the controller is heard from.
    joined: bool = False
    next_seq: int = 1
    contact_seq: int = 0  # Of the unanswered join or heartbeat, if there is one.
    contact_sent_ms: int = 0
    heartbeat_ms: int = NEVER
    probe_ms: int = 0
    report_ms: int = 0  # No load or usage is due before this.

    def send(self, body: object, credentials: Credentials | None = None) -> Send:
        self.next_seq += 1
        return Send(self.id, Request(self.next_seq - 1, body, credentials))

    def ask_for_contact(
        self, body: object, now_ms: int, patience_ms: int, credentials: Credentials | None = None
    ) -> Send:
        self.contact_seq, self.contact_sent_ms = self.next_seq, now_ms
        self.give_up_ms = now_ms + patience_ms
        return self.send(body, credentials)

    def heard(self, now_ms: int, patience_ms: int) -> None:
        """A controller that is sending is not frozen: the answer may be queued behind starts."""
        if self.joined and self.contact_seq:
            self.give_up_ms = now_ms + patience_ms

    def contacted(self, interval_ms: int) -> None:
        self.contact_seq, self.give_up_ms = 0, NEVER
        self.heartbeat_ms = self.contact_sent_ms + max(1, interval_ms)
