"""Keeps connections to the controllers, and knows which of them leads to the primary."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from xce.client.core.effects import Close, Dial, Effect, RandomBits
from xce.client.core.links import Link
from xce.client.core.peers import (
    FIRST_PATIENCE_MS,
    NO_ANSWER,
    Peer,
    Peers,
    check_answer,
    describe_status,
    wrong_cluster,
)
from xce.model.errors import Refusal, Refused, Status
from xce.model.messages import ControllerStatus, Credentials
from xce.model.views import ControllerRole

# A round dials every address that has no connection, and probes every one that has.
SUSPECT_AFTER_MS = 100
LONG_POLL_ROUND_MS = 1000
SHORTEST_PAUSE_MS = 2  # Between rounds, with no primary.
SHORTEST_SUSPECT_PAUSE_MS = 25  # With one that may merely be slow.
LONGEST_PAUSE_MS = 400
# Pauses grow with the outage, so that waiting for a round adds about this share to it.
PAUSE_DIVISOR = 16
FOREIGN_REDIAL_MS = 1000
LONGEST_PATIENCE_MS = 8000


class Finder:
    def __init__(
        self,
        addresses: Iterable[str],
        credentials: Credentials,
        random_bits: RandomBits,
        outbox: list[Effect],
        renew: Callable[[], str] | None,
    ) -> None:
        self.peers = Peers(addresses)
        self.links: dict[int, Link] = {}
        self.primary: Link | None = None
        self.members: tuple[str, ...] = ()  # Addresses, as the primary last gave them.
        self.applied_lsn: int | None = None  # From the primary's latest status.
        self.unconfirmed_since_ms: int | None = None  # None while the primary seems alive.
        self.dropped: list[Link] = []  # Closed, with calls that the owner must send again.
        self.rejection: Refused | None = None  # A failure that waiting would not cure.
        self._credentials, self._renew = credentials, renew
        self._random_bits = random_bits
        self._outbox = outbox
        self._last_link = 0
        self._primary_term = 0
        self._outage_since_ms: int | None = None
        self._next_round_ms = 0
        self._checked_ms = 0

    def wake(self, now_ms: int) -> None:
        """Work has come after a spell with none, so the earlier back-off means nothing."""
        self._outage_since_ms = None
        self._next_round_ms = self._checked_ms = now_ms

    def round_due_ms(self, unanswered_since_ms: int | None) -> int:
        """The argument is None if only long polls are waiting."""
        if self.primary is None:
            return self._next_round_ms
        quiet_ms = self._quiet_since_ms(unanswered_since_ms)
        if quiet_ms is None:
            return self._checked_ms + LONG_POLL_ROUND_MS
        return max(quiet_ms + SUSPECT_AFTER_MS, self._next_round_ms)

    def _quiet_since_ms(self, unanswered_since_ms: int | None) -> int | None:
        return self.unconfirmed_since_ms if unanswered_since_ms is None else unanswered_since_ms

    def run_round(self, unanswered_since_ms: int | None, now_ms: int) -> None:
        for peer in self.peers:
            self._check(peer, now_ms)
        if self.unconfirmed_since_ms is None:
            self.unconfirmed_since_ms = now_ms
        if self.primary is not None:
            since_ms = self._quiet_since_ms(unanswered_since_ms)
            shortest_ms = SHORTEST_SUSPECT_PAUSE_MS
        else:
            if self._outage_since_ms is None:
                self._outage_since_ms = now_ms
            since_ms, shortest_ms = self._outage_since_ms, SHORTEST_PAUSE_MS
        lasted_ms = 0 if since_ms is None else now_ms - since_ms
        self._checked_ms = now_ms
        self._next_round_ms = now_ms + self.pause_ms(lasted_ms, shortest_ms)

    def pause_ms(self, lasted_ms: int, shortest_ms: int) -> int:
        """A back-off for trouble that has lasted so long, with up to a half more as jitter."""
        pause_ms = min(max(lasted_ms // PAUSE_DIVISOR, shortest_ms), LONGEST_PAUSE_MS)
        return pause_ms + self._random_bits(16) % (pause_ms // 2 + 1)

    def _check(self, peer: Peer, now_ms: int) -> None:
        link = peer.link
        if link is not None and link.silent_since_ms is None:
            link.probe(now_ms)
        elif link is not None and self._silence_ms(link, now_ms) >= peer.patience_ms:
            # The silence may be a large request on a slow network, so allow more next time.
            peer.patience_ms = min(2 * peer.patience_ms, LONGEST_PATIENCE_MS)
            self._close(link, NO_ANSWER, now_ms)
        if peer.link is None and now_ms >= peer.redial_ms:
            self._last_link += 1
            peer.link = Link(self._last_link, peer.address, self._outbox, now_ms)
            self.links[peer.link.id] = peer.link
            self._outbox.append(Dial(peer.link.id, peer.address))

    @staticmethod
    def _silence_ms(link: Link, now_ms: int) -> int:
        return 0 if link.silent_since_ms is None else now_ms - link.silent_since_ms

    def on_connected(self, link: Link, now_ms: int) -> None:
        if self._renew:
            self._credentials = replace(self._credentials, token=self._renew())
        link.probe(now_ms, self._credentials)

    def on_closed(self, link: Link, reason: str, now_ms: int, foreign: bool = False) -> None:
        peer = self.peers[link.address]
        del self.links[link.id]
        peer.link, peer.outcome, peer.foreign = None, reason, foreign
        self.dropped.append(link)
        self.depose(link, now_ms)
        if foreign:
            peer.redial_ms = now_ms + FOREIGN_REDIAL_MS
            if all(other.foreign for other in self.peers):
                self._reject(wrong_cluster(self.outcomes(now_ms)), now_ms)

    def _close(self, link: Link, reason: str, now_ms: int, foreign: bool = False) -> None:
        self._outbox.append(Close(link.id))
        self.on_closed(link, reason, now_ms, foreign)

    def _reject(self, error: Refused, now_ms: int) -> None:
        self.rejection = error
        # The next call asks afresh, and so fails as quickly as this one, or finds it mended.
        for link in list(self.links.values()):
            self._close(link, NO_ANSWER, now_ms)
        for peer in self.peers:
            peer.foreign, peer.redial_ms = False, 0

    def on_probe_answer(self, link: Link, answer: object, now_ms: int) -> bool:
        """Say whether the answer made `link` the way to the primary."""
        link.probe_seq = link.silent_since_ms = None
        status = check_answer(answer, self._credentials.cluster_id)
        if isinstance(status, Refusal):
            self._close(link, status.message, now_ms, status.status == Status.WRONG_CLUSTER)
            if status.status == Status.UNAUTHENTICATED and self.primary is None:
                self._reject(Refused(status.status, status.message), now_ms)
            elif status.redirect:
                self.learn(status.redirect, now_ms)
            return False
        link.status = status
        peer = self.peers[link.address]
        peer.outcome, peer.foreign = describe_status(status), False
        for member in status.members:
            self.learn(member.address, now_ms)
        if status.role == ControllerRole.PRIMARY and not status.fenced:
            return self._consider_primary(link, status)
        peer.patience_ms = FIRST_PATIENCE_MS
        self.depose(link, now_ms)
        return False

    def _consider_primary(self, link: Link, status: ControllerStatus) -> bool:
        changed = link is not self.primary
        if changed and self.primary is not None and status.term <= self._primary_term:
            return False
        if not changed:
            self._outage_since_ms = None
        self.primary, self._primary_term = link, status.term
        self.applied_lsn = status.applied_lsn
        self.unconfirmed_since_ms = None
        self.members = tuple(member.address for member in status.members)
        self.peers.keep_only(set(self.members))
        return changed

    def on_primary_served(self, link: Link, now_ms: int) -> None:
        self._outage_since_ms = self.unconfirmed_since_ms = None
        self._checked_ms = now_ms
        self.peers[link.address].patience_ms = FIRST_PATIENCE_MS

    def on_members_changed(self, link: Link, addresses: tuple[str, ...], now_ms: int) -> None:
        for address in addresses:
            self.learn(address, now_ms)
        if link is self.primary:
            self.members = addresses

    def learn(self, address: str, now_ms: int) -> None:
        if self.peers.learn(address):
            self._next_round_ms = now_ms

    def depose(self, link: Link, now_ms: int) -> None:
        """Stop sending to `link` as the primary, if it was that."""
        if link is not self.primary:
            return
        self.primary = None
        if self.unconfirmed_since_ms is None:
            self.unconfirmed_since_ms = now_ms
        # A controller that claims the role and then refuses is one outage, with one back-off.
        if self._outage_since_ms is None:
            self._outage_since_ms = self._next_round_ms = now_ms

    def refresh_applied_lsn(self, now_ms: int) -> None:
        self.applied_lsn = None
        if self.primary is not None and self.primary.probe_seq is None:
            self.primary.probe(now_ms)

    def any_controller(self) -> Link | None:
        """A link for a stale read: one that answered its last probe."""
        ready = [
            link
            for link in self.links.values()
            if link.status is not None and link.silent_since_ms is None
        ]
        if self.primary in ready:
            return self.primary
        return ready[self._random_bits(16) % len(ready)] if ready else None

    def outcomes(self, now_ms: int) -> list[tuple[str, str]]:
        """What each address last did, for an error message."""

        def outcome(peer: Peer) -> str:
            silent = peer.link and self._silence_ms(peer.link, now_ms) > SUSPECT_AFTER_MS
            return NO_ANSWER if silent else peer.outcome

        return [(peer.address, outcome(peer)) for peer in self.peers]
