"""Runs a core on the running event loop."""

import asyncio
import ssl
from collections.abc import Awaitable
from functools import partial

from xce.client.base import monotonic_ms
from xce.client.core.effects import Close, Complete, Core, Dial, Effect, Send
from xce.client.core.machine import ClientCore
from xce.client.gathering import Gathering
from xce.client.reasons import cut_short, describe, unsendable
from xce.model.errors import InvalidInput, XceError
from xce.model.messages import Frame, Submit
from xce.net.connection import Connection, dial

_DIAL_SECONDS = 30  # Only a backstop: the core abandons a dial much sooner.


class AsyncDriver:
    def __init__(self, core: Core, context: ssl.SSLContext) -> None:
        self.loop = asyncio.get_running_loop()
        self._core = core
        self._context = context
        self._connections: dict[int, Connection] = {}
        self._dials: dict[int, asyncio.Task[None]] = {}
        self._futures: dict[int, asyncio.Future[object]] = {}
        self._soon: asyncio.Handle | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timer_ms = 0
        self._closed = False
        self._gathering = Gathering(
            self._call, lambda: isinstance(core, ClientCore) and core.has_primary
        )

    def call(self, body: object) -> Awaitable[object]:
        return self._gathering.submit(body) if type(body) is Submit else self._call(body)

    async def _call(self, body: object) -> object:
        if self._closed:
            raise cut_short("the client was closed")
        call_id = self._core.begin(body, monotonic_ms())
        future = self._futures[call_id] = self.loop.create_future()
        self._advance_soon()
        try:
            result = await future
        finally:
            if self._futures.pop(call_id, None) is not None:
                self._core.cancel(call_id)
        if isinstance(result, XceError):
            raise result
        return result

    def _advance_soon(self) -> None:
        """All that happens in one turn of the loop is acted on together, in one write."""
        if self._soon is None and not self._closed:
            self._soon = self.loop.call_soon(self._advance)

    def _advance(self) -> None:
        self._soon = None
        now_ms = monotonic_ms()
        for effect in self._core.advance(now_ms):
            self._carry_out(effect, now_ms)
        for connection in self._connections.values():
            connection.flush()
        due_ms = self._core.next_deadline_ms()
        # A timer that fires too early is harmless, and cheaper than moving it for every call.
        if due_ms is not None and (self._timer is None or due_ms < self._timer_ms):
            if self._timer is not None:
                self._timer.cancel()
            self._timer = self.loop.call_later((due_ms - now_ms) / 1000, self._on_timer)
            self._timer_ms = due_ms

    def _on_timer(self) -> None:
        self._timer = None
        self._advance_soon()

    def _carry_out(self, effect: Effect, now_ms: int) -> None:
        match effect:
            case Send(link, frame) if link in self._connections:
                try:
                    self._connections[link].send(frame, will_flush=True)
                except InvalidInput as error:
                    self._core.on_frame(link, unsendable(effect, error), now_ms)
                    self._advance_soon()
            case Complete(call_id, result):
                future = self._futures.pop(call_id, None)
                if future is not None and not future.done():
                    future.set_result(result)
            case Dial(link, address):
                task = self._dials[link] = self.loop.create_task(self._dial(link, address))
                task.add_done_callback(lambda _: self._dials.pop(link))
            case Close(link):
                self._drop(link)

    async def _dial(self, link: int, address: str) -> None:
        on_frame, on_close = partial(self._on_frame, link), partial(self._on_close, link)
        try:
            self._connections[link] = await dial(
                address, self._context, on_frame, on_close, timeout=_DIAL_SECONDS
            )
        except OSError as error:
            reason, foreign = describe(error)
            self._core.on_closed(link, reason, monotonic_ms(), foreign)
        else:
            self._core.on_connected(link, monotonic_ms())
        self._advance_soon()

    def _on_frame(self, link: int, connection: Connection, frame: Frame) -> None:
        self._core.on_frame(link, frame, monotonic_ms())
        self._advance_soon()

    def _on_close(self, link: int, connection: Connection, reason: str) -> None:
        self._connections.pop(link, None)
        self._core.on_closed(link, reason, monotonic_ms())
        self._advance_soon()

    def _drop(self, link: int) -> None:
        if link in self._connections:
            self._connections.pop(link).abort()
        if link in self._dials:
            self._dials[link].cancel()

    async def close(self) -> None:
        self._closed = True
        for handle in (self._soon, self._timer):
            if handle is not None:
                handle.cancel()
        for future in self._futures.values():
            if not future.done():
                future.set_result(cut_short("the client was closed"))
        for link in [*self._connections, *self._dials]:
            self._drop(link)
        await asyncio.gather(*self._dials.values(), return_exceptions=True)
        await asyncio.sleep(0)  # An aborted transport closes its socket in the loop's next turn.
