"""Runs a core on sockets, for any number of threads, with no thread of its own.

One of the waiting threads polls on behalf of all. When its own answer comes, it hands that duty
to another. A lone caller therefore pays for no switch between threads.
"""

import contextlib
import select
import socket
import ssl
import threading

from xce.client.base import closed_error, monotonic_ms
from xce.client.channel import Channel
from xce.client.core.effects import Close, Complete, Core, Dial, Effect, Send
from xce.client.reasons import cut_short, describe, unsendable
from xce.model.errors import InvalidInput, XceError
from xce.wire.codec import encode
from xce.wire.frames import BadFrame

_CATCH_UP_TURNS = 3  # A late answer or two may lie unread before the end of a stream.
_UNANSWERED = object()


class _Waiter:
    __slots__ = ("alarm", "result")

    def __init__(self) -> None:
        self.result = _UNANSWERED
        self.alarm = threading.Lock()  # Released to wake its thread.
        self.alarm.acquire()

    def wake(self) -> None:
        if self.alarm.locked():
            self.alarm.release()


class BlockingDriver:
    def __init__(self, core: Core, context: ssl.SSLContext) -> None:
        self.closed = False
        self._core = core
        self._context = context
        # Guards all else, and is never held while waiting. A signal handler may call `close`.
        self._lock = threading.RLock()
        self._channels: dict[int, Channel] = {}
        self._waiters: dict[int, _Waiter] = {}
        self._poller: _Waiter | None = None
        self._poll_ends_ms = 0
        self._sockets_changed = False
        self._changing = False  # Still true later only if an exception tore a change apart.
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_writer.setblocking(False)

    def call(self, body: object) -> object:
        waiter = _Waiter()
        try:
            with self._lock:
                self._begin(waiter, body)
            while waiter.result is _UNANSWERED:
                self._take_turn(waiter)
        finally:
            with self._lock:
                self._leave(waiter)
        if isinstance(waiter.result, XceError):
            raise waiter.result
        return waiter.result

    def _begin(self, waiter: _Waiter, body: object) -> None:
        if not self._start_change():
            raise closed_error()
        if self._poller is None:
            self._catch_up()
        self._waiters[self._core.begin(body, monotonic_ms())] = waiter
        self._advance()
        self._changing = False

    def _catch_up(self) -> None:
        """Notice connections that died unwatched: a write sent into one would be in doubt."""
        for _ in range(_CATCH_UP_TURNS):
            poll, watched = self._prepare_poll()
            if not (ready := poll.poll(0)):
                return
            self._handle(ready, watched)

    def _start_change(self) -> bool:
        if self._changing:  # Most likely by Ctrl-C. The core can't be trusted any more.
            self._shut_down("another call on this client was interrupted")
        self._changing = not self.closed
        return self._changing

    def _take_turn(self, waiter: _Waiter) -> None:
        with self._lock:
            if waiter.result is not _UNANSWERED or self.closed:
                return
            if self._poller is None:
                self._poller = waiter
                self._sockets_changed = False
                poll, watched = self._prepare_poll()
                self._poll_ends_ms = self._core.next_deadline_ms() or 0
        if self._poller is not waiter:
            waiter.alarm.acquire()
            return
        ready = poll.poll(max(0, self._poll_ends_ms - monotonic_ms()))
        with self._lock:
            self._poller = None
            if self._start_change():
                self._handle(ready, watched)
                self._advance()
                self._changing = False

    def _leave(self, waiter: _Waiter) -> None:
        if self._poller is waiter:
            self._poller = None
        if (waiter.result is _UNANSWERED or self._changing) and self._start_change():
            for call_id in [key for key, other in self._waiters.items() if other is waiter]:
                del self._waiters[call_id]
                self._core.cancel(call_id)
            self._changing = False
        if self._poller is None:
            if self.closed:
                self.release_sockets()
            elif self._waiters:
                next(iter(self._waiters.values())).wake()

    def _prepare_poll(self) -> tuple[select.poll, dict[int, tuple[int, socket.socket]]]:
        poll, watched = select.poll(), {}
        poll.register(self._wake_reader, select.POLLIN)
        for link, channel in self._channels.items():
            if channel.socket is not None:
                poll.register(channel.socket, channel.events)
                watched[channel.socket.fileno()] = (link, channel.socket)
        return poll, watched

    def _handle(
        self, ready: list[tuple[int, int]], watched: dict[int, tuple[int, socket.socket]]
    ) -> None:
        now_ms = monotonic_ms()
        for descriptor, _ in ready:
            if descriptor not in watched:
                self._wake_reader.recv(4096)
                continue
            link, polled = watched[descriptor]
            channel = self._channels.get(link)
            if channel is None or channel.socket is not polled:
                continue
            try:
                if channel.is_open:
                    for frame in channel.receive():
                        self._core.on_frame(link, frame, now_ms)
                else:
                    channel.shake_hands()
                    if channel.is_open:
                        self._core.on_connected(link, now_ms)
            except (OSError, BadFrame) as error:
                self._lose(link, error)

    def _advance(self) -> None:
        again = True
        while again:
            effects = self._core.advance(monotonic_ms())
            again = any([self._carry_out(effect) for effect in effects])  # noqa: C419 (all run)
            for link, channel in list(self._channels.items()):
                try:
                    if channel.socket is None:
                        channel.start()
                    elif channel.unsent:
                        channel.flush()
                        self._sockets_changed |= bool(channel.unsent)
                except OSError as error:
                    self._lose(link, error)
                    again = True
        if self._poller is not None:
            due_ms = self._core.next_deadline_ms() or 0
            if self._sockets_changed or due_ms < self._poll_ends_ms:
                self._wake_poller()

    def _carry_out(self, effect: Effect) -> bool:
        """Say whether the core was told something as a result."""
        match effect:
            case Send(link, frame) if link in self._channels:
                try:
                    self._channels[link].unsent += encode(frame)
                except InvalidInput as error:
                    self._core.on_frame(link, unsendable(effect, error), monotonic_ms())
                    return True
            case Complete(call_id, result) if call_id in self._waiters:
                waiter = self._waiters[call_id]
                waiter.result = result
                waiter.wake()
                del self._waiters[call_id]
                if waiter is self._poller:
                    self._wake_poller()
            case Dial(link, address):
                self._channels[link] = Channel(address, self._context, self._wake_poller)
                self._sockets_changed = True
            case Close(link) if link in self._channels:
                self._channels.pop(link).close()
                self._sockets_changed = True
        return False

    def _lose(self, link: int, error: OSError | BadFrame) -> None:
        self._channels.pop(link).close()
        self._sockets_changed = True
        if isinstance(error, BadFrame):
            reason, foreign = f"it sent a bad frame: {error}", False
        else:
            reason, foreign = describe(error)
        self._core.on_closed(link, reason, monotonic_ms(), foreign)

    def _wake_poller(self) -> None:
        with contextlib.suppress(OSError):  # It is full, which wakes the poller too, or closed.
            self._wake_writer.send(b"!")

    def close(self) -> None:
        with self._lock:
            self._shut_down("the client was closed")

    def _shut_down(self, cause: str) -> None:
        self.closed, self._changing = True, False
        for waiter in self._waiters.values():
            waiter.result = cut_short(cause)
            waiter.wake()
        self._waiters.clear()
        if self._poller is None:
            self.release_sockets()
        else:
            self._wake_poller()  # It releases them as it leaves.

    def release_sockets(self) -> None:
        """Takes no lock, so it is also safe in a forked child."""
        for channel in self._channels.values():
            channel.close()
        self._wake_reader.close()
        self._wake_writer.close()
