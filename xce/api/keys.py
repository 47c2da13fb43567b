"""The header `Idempotency-Key`."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from litestar.params import HeaderParameter

from xce.api.exchange import Call
from xce.api.sessions import Load
from xce.client.asynchronous import AsyncClient
from xce.client.core.machine import ClientCore
from xce.model.errors import InvalidInput, Refused, Status

Key = Annotated[
    str | None,
    HeaderParameter(name="Idempotency-Key", description="A repeat with it acts no second time."),
]


def unquoted(key: str) -> str:
    """The header's standard puts it in quotes, and few clients do. Headers come as Latin-1."""
    text = key.encode("latin-1").decode(errors="surrogateescape").strip()
    if not (bare := text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text):
        raise InvalidInput("The Idempotency-Key header is empty. Give it a value, or omit it.")
    return bare


def with_key(options: dict[str, Any], key: str | None) -> dict[str, Any]:
    """For what has a `key` of its own, which the header then gives."""
    if key is not None and options.setdefault("key", unquoted(key)) != unquoted(key):
        raise InvalidInput("`key` and the Idempotency-Key header differ. Give only one.")
    return options


class _KeyedClient(AsyncClient):
    """Its id comes from the key, so the cluster takes a repeat for its first write sent again."""

    key: str

    def _new_core(self) -> ClientCore:
        # With the token, so that nobody else can work the id out and take it first.
        secret = f"{self._settings.token} {self.key}".encode(errors="surrogateescape")
        core = super()._new_core()
        core._random_bits = lambda count: int.from_bytes(hashlib.sha256(secret).digest()) % 2**count
        return core


@asynccontextmanager
async def writing_once(request: Call, key: str | None) -> AsyncIterator[AsyncClient]:
    """A client for exactly one write, whose answer the cluster keeps under the key."""
    usual = request.cluster
    if key is None:
        yield usual
        return
    client = _KeyedClient._from_settings(usual._settings, usual._timeout_ms, usual._address_book)
    client.key = unquoted(key)
    with request.user.carrying(Load.KEYED):
        try:
            async with client:
                yield client
        except Refused as error:
            if error.status is Status.CONFLICT and str(error).startswith("this request id"):
                problem = "This Idempotency-Key was given with another request. Use a new one."
                raise Refused(Status.CONFLICT, problem) from None
            raise
