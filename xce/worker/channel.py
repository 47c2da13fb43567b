"""The keeper's socket: MessagePack messages, each after its length in four bytes.

The keeper opens with `Welcome`. A caller that answers `Attach` becomes its one agent.
"""

from typing import Generic, TypeVar

import msgspec

from xce.model.attempts import AttemptId
from xce.worker.core.keeper_messages import AgentMessage, KeeperMessage, Message
from xce.worker.journal import Owner

MESSAGE_BYTES = 256 * 1024 * 1024
RECEIVE_BYTES = 256 * 1024
# The exit status of a keeper that refuses its data directory. After any other, try again.
EXIT_REFUSED = 78


class Welcome(Message):
    protocol: int
    pid: int
    owner: Owner
    running: int
    enforcement: str = ""


class Attach(Message):
    """Answered by an `Inventory`."""


class AskUsage(Message):
    """Answered by `Usages`, as they were last measured."""


class CheckByCommand(Message):
    """Answered by `Checked`. If an earlier agent's check still runs, that one's answer serves."""

    attempt: AttemptId
    command: tuple[bytes, ...]
    timeout_ms: int


class StopCheck(Message):
    attempt: AttemptId


class Checked(Message):
    attempt: AttemptId
    problem: str = ""


FromAgent = Attach | AskUsage | CheckByCommand | StopCheck | AgentMessage
FromKeeper = Welcome | Checked | KeeperMessage

_Incoming = TypeVar("_Incoming")
_encoder = msgspec.msgpack.Encoder()


def encode(message: Message) -> bytes:
    data = _encoder.encode(message)
    return len(data).to_bytes(4, "little") + data


class Reader(Generic[_Incoming]):
    def __init__(self, decoder: "msgspec.msgpack.Decoder[_Incoming]") -> None:
        self._decoder = decoder
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[_Incoming]:
        """Return the messages that `data` completes, or raise `msgspec.DecodeError`."""
        buffer, messages, start = self._buffer, [], 0
        buffer += data
        while len(buffer) - start >= 4:
            length = int.from_bytes(buffer[start : start + 4], "little")
            if length > MESSAGE_BYTES:
                raise msgspec.DecodeError(f"a message of {length} bytes is too long")
            end = start + 4 + length
            if end > len(buffer):
                break
            messages.append(self._decoder.decode(buffer[start + 4 : end]))
            start = end
        del buffer[:start]
        return messages


def agent_reader() -> Reader[FromAgent]:
    return Reader(msgspec.msgpack.Decoder(FromAgent))


def keeper_reader() -> Reader[FromKeeper]:
    return Reader(msgspec.msgpack.Decoder(FromKeeper))
