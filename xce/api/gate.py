"""What every request passes through: its token, its query, its body and its lifetime."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from http import HTTPStatus
from typing import Any, cast
from urllib.parse import unquote_plus

from litestar.handlers import BaseRouteHandler
from litestar.types import ASGIApp, HTTPRequestEvent, Receive, ReceiveMessage, Scope, Send

from xce.api import limits
from xce.api.callers_client import begin_request
from xce.api.connections import connection_of, hang_up
from xce.api.problems import Rejected, too_many
from xce.api.sessions import Load, Sessions
from xce.model.errors import InvalidInput, Refused, Status
from xce.model.text import quoted
from xce.model.units import format_size

# Keys of a route's `opt`.
PUBLIC = "public"  # It needs no token.
UPLOAD = "upload"  # It reads its own body.
UNREPEATABLE = "unrepeatable"  # A second try would act again, whatever its `Idempotency-Key`.
LOAD = "load"  # What it counts as, if it may stay open. With `wait` in its query, a stream.
QUERY = "query_names"

_REPEATABLE = ("state", "label", "metadata")
_BEARER = re.compile(rb"(?i)\s*bearer\s+([!-~]{1,1024})\s*")


class Gate:
    def __init__(self, sessions: Sessions, patience_seconds: float) -> None:
        self._sessions = sessions
        self.patience_seconds = patience_seconds
        self._buffered_bytes = 0
        self._lasting: set[asyncio.Task[None]] = set()

    def middleware(self, app: ASGIApp) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            options = scope["route_handler"].opt
            if options.get(PUBLIC):
                await app(scope, receive, send)
                return
            async with self._sessions.using(_token(scope), address_of(scope)) as session:
                scope["user"] = session
                begin_request()
                names = _tidy_query(scope, options[QUERY])
                if options.get(UNREPEATABLE) and _header(scope, b"idempotency-key"):
                    raise unrepeatable()
                load = options.get(LOAD) or (Load.STREAM if "wait" in names else None)
                with ExitStack() as held:
                    if load:
                        held.enter_context(session.carrying(load))
                    if options.get(UPLOAD):
                        await app(scope, receive, send)
                        return
                    body = await self._read_body(scope, receive, held)
                    if not body and needs_json(scope["route_handler"]):
                        raise InvalidInput("This request needs a JSON body. Send one.")
                    work = app(scope, _replaying(body, receive), send)
                    await (self._while_wanted(work, scope) if load else work)

        return guarded

    def note_failure(self, scope: Scope, error: Exception) -> None:
        is_token_bad = isinstance(error, Refused) and error.status is Status.UNAUTHENTICATED
        if isinstance(error, Refused) and is_token_bad and "user" in scope:
            self._sessions.dismiss(scope["user"], address_of(scope), error)

    def end_lasting_requests(self) -> None:
        for task in self._lasting:
            task.cancel()

    async def _while_wanted(self, work: Awaitable[None], scope: Scope) -> None:
        """Until it is done, its caller has gone, or this server stops."""
        task = asyncio.ensure_future(work)
        gone = asyncio.create_task(connection_of(scope).lost.wait())
        gone.add_done_callback(lambda _: task.cancel())
        self._lasting.add(task)
        try:
            await asyncio.wait([task])
        finally:
            self._lasting.discard(task)
            task.cancel()
            gone.cancel()
        if task.cancelled():
            await hang_up(scope)
        else:
            task.result()

    async def _read_body(self, scope: Scope, receive: Receive, held: ExitStack) -> bytes:
        body = bytearray()
        held.callback(lambda: self._buffer(-len(body)))

        def take(chunk: bytes) -> None:
            if chunk and self._buffered_bytes + len(chunk) > limits.BUFFERED_BODY_BYTES:
                raise too_many("This server holds as many requests' bodies as it can")
            self._buffer(len(chunk))
            body.extend(chunk)

        try:
            async with asyncio.timeout(self.patience_seconds):
                await self.read_chunks(scope, receive, take, limits.BODY_BYTES)
        except TimeoutError:
            raise self._too_slow() from None
        return bytes(body)

    async def read_chunks(
        self, scope: Scope, receive: Receive, take: Callable[[bytes], object], most_bytes: int
    ) -> None:
        announced, size = int(_header(scope, b"content-length") or 0), 0
        while max(announced, size) <= most_bytes:
            try:
                async with asyncio.timeout(self.patience_seconds):
                    message = await receive()
            except TimeoutError:
                raise self._too_slow() from None
            if message["type"] != "http.request":
                raise InvalidInput("The body was cut short, and nothing was done. Send it again.")
            size += len(message["body"])
            take(message["body"])
            if not message["more_body"] and size <= most_bytes:
                return
        detail = f"The body is over {format_size(most_bytes)}, and nothing was done. Send less."
        raise Rejected(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too_large", detail)

    def _buffer(self, change: int) -> None:
        self._buffered_bytes += change

    def _too_slow(self) -> Rejected:
        detail = f"The body did not come within {self.patience_seconds:g} s. Send it again."
        return Rejected(HTTPStatus.REQUEST_TIMEOUT, "too_slow", detail)


def needs_json(handler: BaseRouteHandler) -> bool:
    data = handler.parsed_fn_signature.parameters.get("data")
    return data is not None and not data.is_optional


def address_of(scope: Scope) -> str:
    return scope["client"][0] if scope["client"] else ""


def _header(scope: Scope, wanted: bytes) -> bytes:
    return next((value for name, value in scope["headers"] if name == wanted), b"")


def _token(scope: Scope) -> str:
    if not (found := _BEARER.fullmatch(_header(scope, b"authorization"))):
        raise Refused(
            Status.UNAUTHENTICATED,
            "This request needs the header `Authorization: Bearer TOKEN`. "
            "An admin makes a token with `xce token create`.",
        )
    return found[1].decode()


def unrepeatable() -> InvalidInput:
    return InvalidInput(
        "This request can't honour `Idempotency-Key`, and nothing was done. Leave it out, and "
        "before a retry check whether the first try took effect."
    )


def _tidy_query(scope: Scope, known: frozenset[str]) -> set[str]:
    """`a=` is as if left out, and `a` is `a=true`. A misspelt filter must not be passed over."""
    kept, names = [], set()
    for pair in filter(None, scope["query_string"].split(b"&")):
        written, equals, value = pair.partition(b"=")
        if (name := unquote_plus(written.decode("latin-1"))) not in known:
            takes = ", ".join(sorted(known)) or "none"
            raise InvalidInput(f"{quoted(name)} is no parameter of this path. It takes {takes}.")
        if value or not equals:
            if name in names and name not in _REPEATABLE:
                raise InvalidInput(f"{quoted(name)} is given more than once. Give it one value.")
            kept.append(written + b"=" + (value or b"true"))
            names.add(name)
    cast(dict[str, Any], scope)["query_string"] = b"&".join(kept)
    return names


def _replaying(body: bytes, then: Receive) -> Receive:
    unread: list[HTTPRequestEvent] = [{"type": "http.request", "body": body, "more_body": False}]

    async def receive() -> ReceiveMessage:
        return unread.pop() if unread else await then()

    return receive
