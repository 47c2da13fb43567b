"""Accepts connections, and shakes hands with a few at a time so that no storm can hold the loop.

Hosts take turns, and each one's newest connection goes first. Served in order of arrival, a long
line would hold only callers that have given up, and no handshake would ever finish.
"""

import asyncio
import logging
import resource
import socket
import ssl
from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

logger = logging.getLogger(__name__)

HANDSHAKE_SECONDS = 10
BACKLOG = 4096
WAITING = 4096  # Accepted, with no handshake yet.
HANDSHAKES = 1024
ACCEPTS_PER_TURN = 64
HANDSHAKES_PER_TURN = 2
# Their messages may all come in one turn. An older one does not count, so none can keep others out.
YOUNG_SECONDS = 0.25
YOUNG_PER_HOST, YOUNG_IN_ALL = 16, 48
CROWDED_SECONDS = 0.005
PAUSE_SECONDS = 0.1  # When there is no descriptor left.
SPARE_DESCRIPTORS = 128  # For the log, snapshots, the history and the other controllers.
_ESTABLISHED = b"\x01"


class Handshake(NamedTuple):
    host: str
    began: float


class Listener:
    def __init__(
        self,
        bound: socket.socket,
        context: ssl.SSLContext,
        create: Callable[[], asyncio.BaseProtocol],
    ) -> None:
        self._socket, self._context, self._create = bound, context, create
        self._loop = asyncio.get_running_loop()
        self._lines: OrderedDict[str, deque[socket.socket]] = OrderedDict()
        self._waiting = 0
        self._handshakes: dict[asyncio.Task[None], Handshake] = {}
        self._pause: asyncio.TimerHandle | None = None
        self._next_turn: asyncio.Handle | None = None
        self._has_complained = False
        self._last_descriptor = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - SPARE_DESCRIPTORS
        bound.setblocking(False)
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, HANDSHAKE_SECONDS)
        bound.listen(BACKLOG)
        self._listen()

    def close(self) -> None:
        for pending in (self._pause, self._next_turn, *self._handshakes):
            if pending:
                pending.cancel()
        self._loop.remove_reader(self._socket)
        self._socket.close()
        while self._lines:
            self._shed()

    def _listen(self) -> None:
        self._loop.add_reader(self._socket, self._accept)

    def _accept(self) -> None:
        for _ in range(ACCEPTS_PER_TURN):
            try:
                connection, (host, *_) = self._socket.accept()
            except (BlockingIOError, ConnectionError):
                break
            except OSError as error:
                self._complain(error.strerror or "")
                self._loop.remove_reader(self._socket)
                self._pause = self._loop.call_later(PAUSE_SECONDS, self._listen)
                break
            if connection.fileno() > self._last_descriptor:  # It got the lowest that was free.
                self._complain("too many open files: raise this process's limit")
                connection.close()
                self._shed()
                continue
            if self._waiting >= WAITING:
                self._shed()
            self._lines.setdefault(host, deque()).append(connection)
            self._waiting += 1
        if self._next_turn is None:
            self._take_turn()

    def _complain(self, problem: str) -> None:
        if not self._has_complained:
            logger.warning("can't accept connections: %s", problem)
        self._has_complained = True

    def _shed(self) -> None:
        """Drop one connection that has yet to say who it is."""
        if self._lines:
            host = max(self._lines, key=lambda each: len(self._lines[each]))
            self._take(host, deque.popleft).close()
        elif self._handshakes:
            self._end_oldest_handshake()

    def _end_oldest_handshake(self) -> None:
        oldest = next(iter(self._handshakes))
        del self._handshakes[oldest]
        oldest.cancel()

    def _take(
        self, host: str, pop: Callable[[deque[socket.socket]], socket.socket]
    ) -> socket.socket:
        connection = pop(line := self._lines.pop(host))
        if line:
            self._lines[host] = line
        self._waiting -= 1
        return connection

    def _take_turn(self) -> None:
        self._next_turn, now = None, self._loop.time()
        latest = reversed(self._handshakes.values())
        young = Counter(
            each.host for each in takewhile(lambda each: each.began > now - YOUNG_SECONDS, latest)
        )
        begun = 0
        while begun < HANDSHAKES_PER_TURN and young.total() < YOUNG_IN_ALL:
            host = next((each for each in self._lines if young[each] < YOUNG_PER_HOST), None)
            if host is None:
                break
            connection = self._take(host, deque.pop)
            if connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1) != _ESTABLISHED:
                connection.close()
                continue
            if len(self._handshakes) >= HANDSHAKES:
                self._end_oldest_handshake()
            task = self._loop.create_task(self._shake_hands(connection))
            self._handshakes[task] = Handshake(host, now)
            task.add_done_callback(lambda done: self._handshakes.pop(done, None))
            young[host] += 1
            begun += 1
        if self._lines:
            self._next_turn = self._loop.call_later(
                0 if begun else CROWDED_SECONDS, self._take_turn
            )

    async def _shake_hands(self, connection: socket.socket) -> None:
        with suppress(OSError):  # The other side is told why.
            await self._loop.connect_accepted_socket(
                self._create, connection, ssl=self._context, ssl_handshake_timeout=HANDSHAKE_SECONDS
            )
