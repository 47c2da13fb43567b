"""The agent's connection to its keeper."""

import asyncio
from collections.abc import Callable
from typing import cast

from xce.worker import channel
from xce.worker.core.keeper_messages import KeeperMessage, Message


class KeeperLink(asyncio.Protocol):
    def __init__(self, on_message: Callable[[channel.Checked | KeeperMessage], None]) -> None:
        self.lost = asyncio.Event()
        self._on_message = on_message
        self._reader = channel.keeper_reader()
        self._transport: asyncio.Transport | None = None
        self._queued: list[bytes] = []

    def send(self, message: Message) -> None:
        """All messages of one turn of the loop arrive together, and so share the keeper's sync."""
        if not self._queued:
            asyncio.get_running_loop().call_soon(self._flush)
        self._queued.append(channel.encode(message))

    def close(self) -> None:
        """What is unsent is lost, and the primary repeats it to the next agent."""
        self._flush()
        if self._transport is not None:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self.send(channel.Attach())

    def data_received(self, data: bytes) -> None:
        for message in self._reader.feed(data):
            if not isinstance(message, channel.Welcome):
                self._on_message(message)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        self.lost.set()

    def _flush(self) -> None:
        data, self._queued = b"".join(self._queued), []
        if data and self._transport is not None and not self._transport.is_closing():
            self._transport.write(data)
