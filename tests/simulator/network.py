"""Connections between simulated processes.

They behave like TCP: in order, and a cut link holds data back until it heals. On top of that,
Raft's messages may be dropped, repeated and reordered, and a client's writes repeated.
"""

import itertools
from collections import deque

from xce.model.messages import Request
from xce.raft.messages import Message
from xce.wire.codec import decode, encode

_CLOSE = object()
RETRANSMIT_MS = 200


class End:
    """One side of a connection."""

    def __init__(self, network, process, number):
        self.network, self.process, self.number = network, process, number
        self.peer = None
        self.is_open = True
        self.in_flight = deque()
        self._last_arrival = 0
        self._is_blocked = False
        process.ends[number] = self

    def send(self, frame):
        network = self.network
        if not self.is_open or self.peer is None:
            return
        if network.uses_codec:
            frame = decode(encode(frame))
        if network.filters and not network.allows(self.process.name, self.peer.process.name, frame):
            return
        random, disorder = network.world.random, network.disorder
        if disorder and isinstance(frame, Request) and random.random() < disorder:
            is_raft = isinstance(frame.body, Message)
            if is_raft or getattr(frame.body, "request", None):
                for _ in range(random.randint(0, 2) if is_raft else 1):
                    network.world.after(random.choice([1, 20, 300, 1500]), self._queue, frame)
                if is_raft:
                    return
        self._queue(frame)

    def close(self, *, silently=False):
        if self.is_open:
            self.is_open = False
            del self.process.ends[self.number]
            if silently:
                self.in_flight.clear()
            elif self.peer:
                self._queue(_CLOSE)

    def _queue(self, item):
        world = self.network.world
        if self.peer is None:
            return
        self._last_arrival = max(self._last_arrival, world.now + self.network.latency())
        self.in_flight.append((self._last_arrival, item))
        world.after(self._last_arrival - world.now, self._deliver)

    def _retry(self):
        self._is_blocked = False
        self._deliver()

    def _deliver(self):
        network, peer = self.network, self.peer
        while self.in_flight and self.in_flight[0][0] <= network.world.now and not self._is_blocked:
            if not network.passes(self.process, peer.process):
                self._is_blocked = True
                network.world.after(RETRANSMIT_MS, self._retry)
            elif peer.is_open:
                peer.process.handle(peer.receive, self.in_flight.popleft()[1])
            else:
                self.in_flight.clear()
                if self.is_open:
                    self.process.after(network.latency(), self.receive, _CLOSE)

    def receive(self, item):
        if not self.is_open:
            return
        if item is _CLOSE:
            self.close()
            self.process.on_closed(self.number, "connection reset", True)
        else:
            if self.network.world.is_tracing:
                sender = self.peer.process.name if self.peer else "a closed connection"
                self.process.trace(f"<- {sender}: {item.body!r:.220}")
            self.process.on_frame(self.number, item)


class Network:
    def __init__(self, world):
        self.world = world
        self.listeners = {}  # By address.
        self.cuts = set()  # Of (from, to): whole directions, as a firewall cuts them.
        self.unpowered = set()
        self.latency_ms = (1, 1)
        self.disorder = 0.0
        self.uses_codec = False
        self.filters = []  # Each gets (from, to, body), and returns true to drop that frame.
        self._numbers = itertools.count(1)

    def latency(self):
        lowest, highest = self.latency_ms
        return lowest + int(self.world.random.random() * (highest - lowest + 1))

    def passes(self, source, target):
        return (source.name, target.name) not in self.cuts and target.name not in self.unpowered

    def allows(self, source, target, frame):
        return not any(drops(source, target, frame.body) for drops in self.filters)

    def cut(self, first, second, *, one_way=False):
        self.world.trace("network", f"CUT {first} {'->' if one_way else '<->'} {second}")
        self.cuts |= {(first, second)} if one_way else {(first, second), (second, first)}

    def heal(self):
        self.world.trace("network", "HEALS")
        self.cuts.clear()
        self.filters.clear()

    def reset(self, end):
        """Break a connection, losing what is in flight, and tell both sides."""
        for side in filter(None, (end, end.peer)):
            side.in_flight.clear()
            side.process.after(self.latency(), side.receive, _CLOSE)
            side.peer = None

    def dial(self, process, number, address):
        self.world.after(2 * self.latency(), self._knock, End(self, process, number), address)

    def _knock(self, end, address):
        process, server = end.process, self.listeners.get(address)
        if not end.is_open:
            return
        if server and not (
            self.passes(process, server) and self.passes(server, process) and not server.is_frozen
        ):
            self.world.after(RETRANSMIT_MS, self._knock, end, address)
        elif server is None or not server.is_up:
            process.after(self.latency(), end.receive, _CLOSE)
        else:
            end.peer = End(self, server, next(self._numbers))
            end.peer.peer = end
            server.handle(server.on_accepted, end.peer.number, process)
            process.handle(process.on_connected, end.number, server)
