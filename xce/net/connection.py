"""One TLS connection that carries frames, under uvloop or plain asyncio."""

import asyncio
import contextlib
import errno
import os
import socket
import ssl
import threading
from collections.abc import Callable
from typing import Any, cast

from xce.model import limits
from xce.model.addresses import join_address, split_address
from xce.model.errors import InvalidInput
from xce.model.messages import Frame
from xce.wire.codec import decode, encode
from xce.wire.frames import BadFrame, FrameReader

CLOSE_SECONDS = 2.0  # How long `close` waits for a peer to take what is unsent.
_TLS_RECORD_BYTES = 17 * 1024

# Keepalive ends a connection to a host that has vanished after a minute of silence.
_SOCKET_OPTIONS = (
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 30),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 10),
    (socket.IPPROTO_TCP, socket.TCP_KEEPCNT, 3),
)

OnFrame = Callable[["Connection", Frame], None]
OnClose = Callable[["Connection", str], None]


class _ReadBuffer(threading.local):
    """What all connections of a thread decrypt into.

    Left to itself, the loop allocates 256 KiB for each read and shrinks it to fit. The small
    remains pin the heap's large gaps, so a busy process would grow for hours.
    """

    view = memoryview(b"")


_read_buffer = _ReadBuffer()


class Connection(asyncio.BufferedProtocol):
    """Calls `on_frame` for each frame until it is `closed`, then `on_close` once, with the reason.

    `on_close` comes from the loop when the socket is gone, never from within `send`, `close` or
    `abort`. A connection whose TLS handshake fails never opens, and calls nothing.
    """

    def __init__(
        self,
        on_frame: OnFrame,
        on_close: OnClose,
        *,
        on_open: Callable[["Connection"], None] | None = None,
        on_read: Callable[["Connection"], None] | None = None,  # After each run of frames.
        # Asked before each frame. After a no, nothing is read until `resume`.
        may_read: Callable[["Connection"], bool] | None = None,
        frame_limit: int = limits.FRAME_BYTES,
    ) -> None:
        self.closed = False
        self.is_at_fault = False  # The peer sent a bad frame, or did not read.
        self.peer_address = ""  # `host:port`, once it is open.
        self.frame_bytes = 0  # Of the frame that `on_frame` is being given.
        self.peer_certificate: dict[str, Any] | None = None
        self._on_frame = on_frame
        self._on_close = on_close
        self._on_open, self._on_read, self._may_read = on_open, on_read, may_read
        self._is_paused = False
        self._reader = FrameReader(frame_limit)
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport | None = None
        self._queued: list[bytes] = []
        self._queued_bytes = 0
        self._reason = ""
        self._close_timer: asyncio.TimerHandle | None = None

    @property
    def frame_limit(self) -> int:
        """The largest frame that it accepts. A change holds from the next frame on."""
        return self._reader.limit

    @frame_limit.setter
    def frame_limit(self, limit: int) -> None:
        self._reader.limit = limit

    @property
    def unsent_bytes(self) -> int:
        if self._transport is None or self.closed:
            return self._queued_bytes
        return self._queued_bytes + self._transport.get_write_buffer_size()

    @property
    def unread_bytes(self) -> int:
        return len(self._reader)

    def send(self, frame: Frame, *, will_flush: bool = False) -> None:
        """Queue a frame, to be written with all others of this loop turn. Dropped once closed.

        Raises InvalidInput if the frame cannot be encoded, and stays usable.
        """
        if self.closed:
            return
        data = encode(frame)
        if not self._queued and not will_flush:
            self._loop.call_soon(self.flush)
        self._queued.append(data)
        self._queued_bytes += len(data)
        if self.unsent_bytes > limits.UNSENT_BYTES_PER_CONNECTION:
            self.is_at_fault = True
            self.abort(f"the peer left more than {limits.UNSENT_BYTES_PER_CONNECTION} bytes unread")

    def flush(self) -> None:
        """Write what is queued now."""
        if not self._queued or self._transport is None:
            return
        data = b"".join(self._queued)
        self._drop_queued()
        if not self._transport.is_closing():
            self._transport.write(data)

    def close(self, reason: str = "this side closed the connection") -> None:
        """Write what is queued, then close. Aborts if that takes more than CLOSE_SECONDS."""
        if self.closed:
            return
        self.flush()
        self._mark_closed(reason)
        if self._transport is not None:
            self._close_timer = self._loop.call_later(CLOSE_SECONDS, self.abort)
            if not self._transport.is_closing():
                self._transport.close()

    def abort(self, reason: str = "this side aborted the connection") -> None:
        """Close now, and lose whatever is unsent."""
        self._mark_closed(reason)
        if self._transport is not None:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if self.closed:
            self._transport.abort()
            return
        self.peer_certificate = transport.get_extra_info("peercert") or None
        if peer := transport.get_extra_info("peername"):
            self.peer_address = join_address(peer[0], peer[1])
        if raw := transport.get_extra_info("socket"):
            # This fails only if the socket is already gone, which `connection_lost` will report.
            with contextlib.suppress(OSError):
                for level, option, value in _SOCKET_OPTIONS:
                    raw.setsockopt(level, option, value)
        if self._on_open is not None:
            self._on_open(self)
        self.flush()

    def get_buffer(self, sizehint: int) -> memoryview:
        # Room for all that has come. The hint leaves out the record that OpenSSL has begun.
        size = max(sizehint, 0) + _TLS_RECORD_BYTES
        if len(_read_buffer.view) < size:
            _read_buffer.view = memoryview(bytearray(2 * size))
        return _read_buffer.view

    def buffer_updated(self, nbytes: int) -> None:
        self._receive(_read_buffer.view[:nbytes].tobytes())

    def _receive(self, data: bytes) -> None:
        if self.closed:
            return
        frames = self._reader.feed(data)
        try:
            while not (self.closed or self._must_wait()) and (frame := next(frames, None)):
                self.frame_bytes = len(frame)
                self._on_frame(self, decode(frame))
        except BadFrame as error:
            self.is_at_fault = True
            self.close(f"the peer sent a bad frame: {error}")
        if self._on_read is not None:
            self._on_read(self)

    def resume(self) -> None:
        self._is_paused = False
        self._receive(b"")
        if self._transport is not None and not (self._is_paused or self._transport.is_closing()):
            self._transport.resume_reading()

    def _must_wait(self) -> bool:
        if self._is_paused or self._may_read is None or not self._reader.has_whole_frame():
            return self._is_paused
        self._is_paused = not self._may_read(self)
        if self._is_paused and self._transport is not None and not self._transport.is_closing():
            self._transport.pause_reading()
        return self._is_paused

    def connection_lost(self, exc: Exception | None) -> None:
        self._mark_closed(_in_words(exc))
        if self._close_timer is not None:
            self._close_timer.cancel()
        if self._transport is not None:
            self._transport = None
            self._on_close(self, self._reason)

    def _mark_closed(self, reason: str) -> None:
        if not self.closed:
            self.closed, self._reason = True, reason
            self._drop_queued()

    def _drop_queued(self) -> None:
        self._queued.clear()
        self._queued_bytes = 0


async def dial(
    address: str, context: ssl.SSLContext, on_frame: OnFrame, on_close: OnClose, *, timeout: float
) -> Connection:
    """Connect and finish the TLS handshake, or raise an OSError without calling `on_close`.

    The host's name is not checked against its certificate: `context` trusts only the cluster's
    own authority.
    """
    handed_over = False
    early_reason = ""

    def closed(connection: Connection, reason: str) -> None:
        nonlocal early_reason
        early_reason = reason
        if handed_over:
            on_close(connection, reason)

    try:
        async with asyncio.timeout(timeout) as deadline:
            connection = await _connect(
                address, context, lambda: Connection(on_frame, closed), timeout
            )
    except TimeoutError:
        if not deadline.expired():
            raise
        raise TimeoutError(errno.ETIMEDOUT, f"no answer within {timeout:g} s") from None
    if connection.closed:
        connection.abort()
        raise ConnectionResetError(errno.ECONNRESET, early_reason or _in_words(None))
    handed_over = True
    return connection


async def _connect(
    address: str, context: ssl.SSLContext, create: Callable[[], Connection], timeout: float
) -> Connection:
    # The loop would try each of a name's addresses too, but it merges their errors into a plain
    # OSError, and callers take a refusal as a sign that the controller has died.
    loop = asyncio.get_running_loop()
    failures: list[OSError] = []
    hosts, port = await _resolve(address)
    for host in hosts:
        connection = create()
        try:
            await loop.create_connection(
                lambda: connection,  # noqa: B023 (called before the loop goes on)
                host,
                port,
                ssl=context,
                server_hostname="",
                ssl_handshake_timeout=max(timeout, 0) + 1,
            )
        except BaseException as error:
            connection.abort()
            if not isinstance(error, OSError) or isinstance(error, ssl.SSLError):
                raise
            if isinstance(error, ConnectionResetError) and not error.args:
                error = ConnectionResetError(errno.ECONNRESET, "closed during the TLS handshake")
            failures.append(error)
        else:
            return connection
    raise next((error for error in failures if isinstance(error, ConnectionError)), failures[0])


async def _resolve(address: str) -> tuple[list[str], int]:
    try:
        host, port = split_address(address)
        with contextlib.suppress(socket.gaierror):
            socket.getaddrinfo(host, port, flags=socket.AI_NUMERICHOST)  # Never blocks.
            return [host], port
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (InvalidInput, UnicodeError) as error:
        raise socket.gaierror(socket.EAI_NONAME, str(error)) from None
    return [str(entry[4][0]) for entry in found], port


def _in_words(error: Exception | None) -> str:
    if error is None:
        return "the peer closed the connection"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {error.reason or error}"
    if isinstance(error, OSError):
        return f"the connection broke: {os.strerror(error.errno or errno.ECONNRESET).lower()}"
    return f"handling a frame failed: {error!r}"
