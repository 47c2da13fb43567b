"""One non-blocking TLS connection, for a driver that runs its own `poll`."""

import errno
import os
import select
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from typing import Any

from xce.model.addresses import split_address
from xce.model.messages import Frame
from xce.wire.codec import decode
from xce.wire.frames import FrameReader

_RECORD_BYTES = 16 * 1024  # The most that one TLS record holds.
_RECORDS_PER_TURN = 64  # So that a fast sender can't keep the timers from running.

Target = tuple[int, Any]  # An address family and a socket address.


class Channel:
    """Its methods raise OSError or BadFrame once it is of no further use."""

    def __init__(self, address: str, context: ssl.SSLContext, wake: Callable[[], None]) -> None:
        self.socket: socket.socket | None = None
        self.is_open = False
        self.unsent = bytearray()
        self._context = context
        self._reader = FrameReader()
        self._handshake_events = select.POLLOUT
        self._targets: list[Target] | OSError | None = None  # None until the name is looked up.
        host, port = split_address(address)
        try:
            self._targets = _look_up(host, port, socket.AI_NUMERICHOST)
        except OSError:
            # A lookup can't be interrupted, and a slow one must not hold up the other addresses.
            threading.Thread(target=self._resolve, args=(host, port, wake), daemon=True).start()

    def _resolve(self, host: str, port: int, wake: Callable[[], None]) -> None:
        try:
            self._targets = _look_up(host, port, 0)
        except OSError as error:
            self._targets = error
        wake()

    @property
    def events(self) -> int:
        if not self.is_open:
            return self._handshake_events
        return select.POLLIN | select.POLLOUT if self.unsent else select.POLLIN

    def start(self) -> None:
        """Begin to connect, if the host's addresses are known by now."""
        targets = self._targets
        if isinstance(targets, OSError):
            raise targets
        while targets and self.socket is None:
            family, target = targets.pop(0)
            try:
                self.socket = socket.socket(family, socket.SOCK_STREAM)
                self.socket.setblocking(False)
                self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                _check(self.socket.connect_ex(target))
            except OSError:
                self.close()
                if not targets:
                    raise

    def shake_hands(self) -> None:
        """Take the next step towards `is_open`, now that the socket is ready."""
        assert self.socket is not None
        if not isinstance(self.socket, ssl.SSLSocket):
            failure = self.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            if failure and self._targets:
                self.close()
                self.start()
                return
            _check(failure)
            self.socket = self._context.wrap_socket(self.socket, do_handshake_on_connect=False)
        try:
            self.socket.do_handshake()
        except ssl.SSLWantReadError:
            self._handshake_events = select.POLLIN
        except ssl.SSLWantWriteError:
            self._handshake_events = select.POLLOUT
        else:
            self.is_open = True

    def receive(self) -> Iterator[Frame]:
        assert isinstance(self.socket, ssl.SSLSocket)
        for _ in range(_RECORDS_PER_TURN):
            try:
                data = self.socket.recv(_RECORD_BYTES)
            except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
                return
            if not data:
                raise OSError("it closed the connection")
            for frame in self._reader.feed(data):
                yield decode(frame)
            # OpenSSL reads one record at a time, so `poll` reports any that follow a short one.
            if len(data) < _RECORD_BYTES and not self.socket.pending():
                return

    def flush(self) -> None:
        assert self.socket is not None
        try:
            while self.unsent:
                del self.unsent[: self.socket.send(self.unsent)]
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
            return

    def close(self) -> None:
        """Sends nothing, so a forked child can close its copy and leave its parent's intact."""
        if self.socket is not None:
            self.socket.close()
            self.socket = None


def _look_up(host: str, port: int, flags: int) -> list[Target]:
    # As bytes, which saves loading the IDNA codec.
    found = socket.getaddrinfo(host.encode(), port, type=socket.SOCK_STREAM, flags=flags)
    return [(entry[0], entry[4]) for entry in found]


def _check(code: int) -> None:
    if code not in (0, errno.EINPROGRESS):
        raise OSError(code, os.strerror(code))
