"""Accepts connections a few at a time, so that a storm of handshakes can't hold the loop."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from math import inf

logger = logging.getLogger(__name__)

HANDSHAKE_SECONDS = 10.0
BACKLOG = 4096
ACCEPTS_PER_TURN = 4
# Their messages may all come in one turn. An older one does not count, so none can keep others out.
YOUNG_HANDSHAKES, YOUNG_SECONDS = 32, 0.25
CROWDED_SECONDS = 0.005
PAUSE_SECONDS = 0.1  # When there is no descriptor left.


class Listener:
    def __init__(
        self, bound: socket.socket, context: ssl.SSLContext, create: Callable[[], asyncio.Protocol]
    ) -> None:
        self._socket, self._context, self._create = bound, context, create
        self._loop = asyncio.get_running_loop()
        self._handshakes: dict[asyncio.Task[None], float] = {}  # With when each began.
        self._pause: asyncio.TimerHandle | None = None
        self._has_complained = False
        bound.setblocking(False)
        bound.listen(BACKLOG)
        self._listen()

    def close(self) -> None:
        if self._pause:
            self._pause.cancel()
        self._loop.remove_reader(self._socket)
        self._socket.close()
        for task in self._handshakes:
            task.cancel()

    def _listen(self) -> None:
        self._loop.add_reader(self._socket, self._accept)

    def _rest(self, seconds: float) -> None:
        self._loop.remove_reader(self._socket)
        self._pause = self._loop.call_later(seconds, self._listen)

    def _accept(self) -> None:
        for _ in range(ACCEPTS_PER_TURN):
            latest = islice(reversed(self._handshakes.values()), YOUNG_HANDSHAKES - 1, None)
            if next(latest, -inf) > self._loop.time() - YOUNG_SECONDS:
                self._rest(CROWDED_SECONDS)
                return
            try:
                connection, _ = self._socket.accept()
            except (BlockingIOError, ConnectionError):
                return
            except OSError as error:
                if not self._has_complained:
                    logger.warning("can't accept connections: %s", error.strerror)
                self._has_complained = True
                self._rest(PAUSE_SECONDS)
                return
            self._has_complained = False
            task = self._loop.create_task(self._shake_hands(connection))
            self._handshakes[task] = self._loop.time()
            task.add_done_callback(self._handshakes.pop)

    async def _shake_hands(self, connection: socket.socket) -> None:
        with suppress(OSError):  # The other side is told why.
            await self._loop.connect_accepted_socket(
                self._create, connection, ssl=self._context, ssl_handshake_timeout=HANDSHAKE_SECONDS
            )
