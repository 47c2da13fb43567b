"""One HTTP connection, with the bounds on slow and surplus clients that uvicorn lacks."""

import asyncio
from http import HTTPStatus

from litestar.types import Scope
from uvicorn.protocols.http.h11_impl import H11Protocol

from xce.api import limits
from xce.api.problems import MEDIA_TYPE, Rejected, problem_of, too_many
from xce.model.units import format_size


class Connection(H11Protocol):
    patience_seconds: float  # For a request's head to come, and for a stalled reader to go on.
    _head_timer: asyncio.TimerHandle | None = None
    _stall_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = self.app_state | {"connection": self}
        self.lost = asyncio.Event()
        if len(self.connections) > limits.CONNECTIONS:
            self._refuse(too_many(f"This server has {limits.CONNECTIONS} connections"))
        self._await_head(self.patience_seconds)

    def connection_lost(self, exc: Exception | None) -> None:
        for timer in (self._head_timer, self._stall_timer):
            if timer:
                timer.cancel()
        super().connection_lost(exc)
        self.lost.set()

    def on_response_complete(self) -> None:
        self._await_head(limits.IDLE_SECONDS + self.patience_seconds)
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._stall_timer = self.loop.call_later(self.patience_seconds, self.transport.abort)

    def resume_writing(self) -> None:
        if self._stall_timer:
            self._stall_timer.cancel()
        super().resume_writing()

    def send_400_response(self, msg: str) -> None:
        if self.cycle and self.cycle.response_started and not self.cycle.response_complete:
            self.transport.close()
            return
        if self.cycle:
            self.cycle.disconnected = True  # Or its route would send a second answer.
        detail = (
            f"This is not HTTP/1.1, or its headers are over {format_size(limits.HEAD_BYTES)}. "
            "Check the request, and whether the address begins with http or https."
        )
        self._refuse(Rejected(HTTPStatus.BAD_REQUEST, "invalid", detail))

    def _await_head(self, seconds: float) -> None:
        """uvicorn's own timer stops at the first byte, so a trickle would last for ever."""
        if self._head_timer:
            self._head_timer.cancel()
        if not self.lost.is_set():
            self._head_timer = self.loop.call_later(seconds, self._drop_unless_serving)

    def _drop_unless_serving(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.abort()

    def _refuse(self, error: Rejected) -> None:
        problem = problem_of(error)
        body = problem.encode()
        headers = {"Content-Type": MEDIA_TYPE, "Content-Length": len(body), "Connection": "close"}
        lines = [f"HTTP/1.1 {problem.status} {problem.title}"]
        lines += (f"{name}: {value}" for name, value in (headers | problem.headers()).items())
        self.transport.write("\r\n".join([*lines, "", ""]).encode() + body)
        self.transport.close()


def connection_of(scope: Scope) -> Connection:
    connection: Connection = scope["state"]["connection"]
    return connection


async def hang_up(scope: Scope) -> None:
    """End an answer so that its reader can tell that it is not whole."""
    connection = connection_of(scope)
    connection.transport.close()
    try:
        await asyncio.wait_for(connection.lost.wait(), 1)
    except TimeoutError:
        connection.transport.abort()
        await connection.lost.wait()
