"""Connections between controllers.

Each controller dials every other, sends on the connections that it dialled, and listens on those
that it accepted. No tie needs breaking, and each side sees for itself when a peer has died.
"""

import logging
from dataclasses import dataclass

from xce.controller.core.effects import Close, Dial, Effect, Note, Send
from xce.model.errors import Refusal
from xce.model.history_messages import FetchHistory, HistoryRows
from xce.model.messages import ControllerStatus, Credentials, PeerHello, Probe, Request
from xce.raft.membership import Peer
from xce.raft.messages import Message
from xce.raft.timing import NEVER

# Well below an election timeout, so that a restarted follower is found before it gets restless.
MAX_REDIAL_MS = 100
PROBE_MS = 1000
# After a partition, TCP may take minutes to retry. A new connection is quicker.
UNANSWERED_MS = 2000


@dataclass(slots=True)
class Link:
    name: str
    address: str
    deadline: int
    connection: int | None = None
    is_up: bool = False
    is_waiting: bool = False  # For the dial, or for the answer to a hello or a probe.
    is_greeted: bool = False
    failures: int = 0
    complaint: str = ""  # The last problem that was logged, so that it is logged once.


@dataclass(frozen=True, slots=True)
class Visitor:
    """A controller that dialled us."""

    connection: int
    peer: Peer
    hello: PeerHello


class Links:
    def __init__(self, hello: PeerHello, cluster_id: str, effects: list[Effect]) -> None:
        self.visitors: dict[int, Visitor] = {}
        self.deadline = NEVER
        self._hello = Request(0, hello, Credentials(hello.name, "", cluster_id))
        self._name = hello.name
        self._effects = effects
        self._members: dict[str, str] = {}
        self._links: dict[str, Link] = {}
        self._dialled: dict[int, Link] = {}
        self._last_connection = 0

    def address_of(self, name: str) -> str:
        return link.address if (link := self._links.get(name)) else ""

    def hello_of(self, name: str) -> PeerHello | None:
        return next((each.hello for each in self.visitors.values() if each.peer.name == name), None)

    def set_members(self, addresses: dict[str, str], now: int) -> None:
        self._members = addresses
        self._update_links(now)

    def send(self, name: str, message: Message | FetchHistory | HistoryRows) -> None:
        """Drop the message if the link is down. Raft expects that of any network."""
        link = self._links.get(name)
        if link and link.is_up and link.connection is not None:
            self._effects.append(Send(link.connection, Request(0, message)))

    def on_hello(self, connection: int, hello: PeerHello, now: int) -> None:
        # Whatever an earlier life of that controller still has in flight must not arrive now.
        for visitor in list(self.visitors.values()):
            if visitor.peer.name == hello.name:
                del self.visitors[visitor.connection]
                self._effects.append(Close(visitor.connection))
        self.visitors[connection] = Visitor(connection, Peer(hello.name, hello.incarnation), hello)
        self._update_links(now)
        self._redial_now(hello.name, now)

    def on_connected(self, connection: int, certified_name: str | None, now: int) -> None:
        link = self._dialled.get(connection)
        if link is None:
            return
        if certified_name != link.name:
            self._drop(link, f"the controller there is {certified_name}", now)
            return
        link.is_up = True
        self._effects.append(Send(connection, self._hello))

    def on_answer(self, connection: int, body: object, now: int) -> ControllerStatus | None:
        """Return the peer's status if this is the first on its connection."""
        link = self._dialled.get(connection)
        if link is None:
            return None
        if not isinstance(body, ControllerStatus):
            problem = body.message if isinstance(body, Refusal) else "it gave a strange answer"
            self._drop(link, problem, now)
            return None
        if link.complaint:
            self._effects.append(Note(f"controller {link.name} is reachable"))
        is_first = not link.is_greeted
        link.is_waiting, link.is_greeted, link.failures, link.complaint = False, True, 0, ""
        self._set_deadline(link, now + PROBE_MS)
        return body if is_first else None

    def on_closed(self, connection: int, reason: str, now: int) -> str | None:
        """Return the peer's name if this was a dial that it never answered."""
        if visitor := self.visitors.pop(connection, None):
            self._update_links(now)
            self._redial_now(visitor.peer.name, now)
        link = self._dialled.get(connection)
        if link is None:
            return None
        was_greeted = link.is_greeted
        self._forget_connection(link, reason, now)
        return None if was_greeted else link.name

    def flush(self, now: int) -> None:
        if now < self.deadline:
            return
        for link in self._links.values():
            if now < link.deadline:
                continue
            if link.is_waiting:
                self._drop(link, f"no answer within {UNANSWERED_MS} ms", now)
                continue
            if link.connection is None:
                link.connection = self._last_connection = self._last_connection - 1
                self._dialled[link.connection] = link
                self._effects.append(Dial(link.connection, link.address))
            else:
                self._effects.append(Send(link.connection, Request(0, Probe())))
            link.is_waiting, link.deadline = True, now + UNANSWERED_MS
        self.deadline = min((link.deadline for link in self._links.values()), default=NEVER)

    def _update_links(self, now: int) -> None:
        # A visitor may be a leader that joined after the last entry that we hold.
        wanted = {each.peer.name: each.hello.address for each in self.visitors.values()}
        wanted |= self._members
        wanted.pop(self._name, None)
        for name, link in list(self._links.items()):
            if wanted.get(name) != link.address:
                del self._links[name]
                if link.connection is not None:
                    del self._dialled[link.connection]
                    self._effects.append(Close(link.connection))
        for name, address in wanted.items():
            if name not in self._links:
                self._links[name] = Link(name, address, deadline=now)
                self.deadline = now

    def _redial_now(self, name: str, now: int) -> None:
        link = self._links.get(name)
        if link and link.connection is None:
            self._set_deadline(link, now)

    def _drop(self, link: Link, reason: str, now: int) -> None:
        if link.connection is not None:
            self._effects.append(Close(link.connection))
        self._forget_connection(link, reason, now)

    def _forget_connection(self, link: Link, reason: str, now: int) -> None:
        if link.connection is not None:
            del self._dialled[link.connection]
        if not link.is_greeted and reason != link.complaint:
            link.complaint = reason
            text = f"can't reach controller {link.name} at {link.address}: {reason}"
            self._effects.append(Note(text, logging.WARNING))
        wait_ms = 0 if link.is_greeted else min(MAX_REDIAL_MS, 5 << min(link.failures, 8))
        link.failures += not link.is_greeted
        link.connection, link.is_up, link.is_waiting, link.is_greeted = None, False, False, False
        self._set_deadline(link, now + wait_ms)

    def _set_deadline(self, link: Link, deadline: int) -> None:
        link.deadline = deadline
        self.deadline = min(self.deadline, deadline)
