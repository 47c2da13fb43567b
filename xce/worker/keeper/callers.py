"""The keeper's end of its socket. It never blocks on a caller, not even a frozen agent."""

import select
import socket
from collections.abc import Callable
from contextlib import suppress

import msgspec

from xce.worker import channel
from xce.worker.core.keeper_messages import Message
from xce.worker.keeper.log import log

CALLERS = 64


class _Caller:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.reader = channel.agent_reader()
        self.unsent = bytearray()


class Callers:
    def __init__(
        self, listener: socket.socket, poller: "select.poll", welcome: Callable[[], channel.Welcome]
    ) -> None:
        self._listener, self._poller, self._welcome = listener, poller, welcome
        self._callers: dict[int, _Caller] = {}
        self._agent: _Caller | None = None
        listener.setblocking(False)
        poller.register(listener, select.POLLIN)

    @property
    def has_agent(self) -> bool:
        return self._agent is not None

    def on_ready(self, descriptor: int, events: int) -> list[channel.FromAgent]:
        """Return what the agent has said. `Attach` means that it is a new one."""
        if descriptor == self._listener.fileno():
            self._accept()
        elif caller := self._callers.get(descriptor):
            if events & select.POLLOUT:
                self._flush(caller)
            if events & ~select.POLLOUT:
                return self._receive(caller)
        return []

    def tell_agent(self, message: Message) -> None:
        if self._agent is not None:
            self._send(self._agent, message)

    def hint_to_agent(self, message: Message) -> None:
        """Dropped unless the agent has read all else, so hints never pile up."""
        if self._agent is not None and not self._agent.unsent:
            self._send(self._agent, message)

    def _accept(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            connection, _ = self._listener.accept()
            connection.setblocking(False)
            if len(self._callers) >= CALLERS:
                self._drop(next(each for each in self._callers.values() if each is not self._agent))
            caller = self._callers[connection.fileno()] = _Caller(connection)
            self._poller.register(connection, select.POLLIN)
            self._send(caller, self._welcome())

    def _receive(self, caller: _Caller) -> list[channel.FromAgent]:
        try:
            data = caller.connection.recv(channel.RECEIVE_BYTES)
            messages = caller.reader.feed(data)
        except BlockingIOError:
            return []
        except OSError:
            data = b""
        except msgspec.DecodeError as error:
            log(f"hung up on a caller whose message can't be read: {error}")
            data = b""
        if not data:
            self._drop(caller)
            return []
        if caller is not self._agent and messages and isinstance(messages[0], channel.Attach):
            if self._agent is not None:
                self._drop(self._agent)
            self._agent = caller
        return messages if caller is self._agent else []

    def _send(self, caller: _Caller, message: Message) -> None:
        caller.unsent += channel.encode(message)
        self._flush(caller)

    def _flush(self, caller: _Caller) -> None:
        try:
            del caller.unsent[: caller.connection.send(caller.unsent)]
        except BlockingIOError:
            pass
        except OSError:
            caller.unsent.clear()  # It has gone, but what it sent before is still to be read.
        writable = select.POLLOUT if caller.unsent else 0
        self._poller.modify(caller.connection, select.POLLIN | writable)

    def _drop(self, caller: _Caller) -> None:
        del self._callers[caller.connection.fileno()]
        self._poller.unregister(caller.connection)
        caller.connection.close()
        if caller is self._agent:
            self._agent = None
