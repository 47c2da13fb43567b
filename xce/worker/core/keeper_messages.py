"""What the agent and the keeper say to each other.

A keeper outlives upgrades, so its agent may be newer than it is. Messages are therefore maps, not
arrays, and a start carries its own copy of the fields that the keeper needs instead of a
`JobSpec`, which will grow. Raise `KEEPER_PROTOCOL` with any change that an older keeper must not
overlook; its welcome tells the agent which version it speaks.
"""

from typing import dataclass_transform

import msgspec

from xce.model.attempts import AttemptId, AttemptResult

KEEPER_PROTOCOL = 1


@dataclass_transform(frozen_default=True)
class Message(msgspec.Struct, frozen=True, gc=False, tag=True, omit_defaults=True):
    """Tagged by its class's name, which is therefore part of the protocol."""


class Launch(Message):
    """How to run a job. The fields are those of `JobSpec`."""

    user: str = ""
    arguments: tuple[bytes, ...] = ()
    script: bytes = b""
    environment: bytes = b""
    directory: bytes = b""
    umask: int = 0o022
    output: bytes = b""
    error: bytes = b""


class Contacted(Message):
    """A primary of `term` confirmed a request that was sent at `sent_ms` of the host's clock."""

    term: int
    sent_ms: int
    lease_ms: int
    founding: int = 0


class Start(Message):
    attempt: AttemptId
    launch: Launch
    time_limit_ms: int = 0
    needs_lease: bool = False  # `OnPartition.STOP`.


class Stop(Message):
    attempt: AttemptId
    grace_ms: int


class Signal(Message):
    attempt: AttemptId
    serial: int
    signal: int


class Forget(Message):
    """The cluster has committed these attempts' results."""

    attempts: tuple[AttemptId, ...]


class EndAll(Message):
    """Kill every job, because the worker is being shut down."""


class Inventory(Message):
    """All that the keeper holds. Every later result comes in `Results`."""

    journal: str
    term: int
    running: tuple[AttemptId, ...]  # Those whose result is not yet durable.
    results: tuple[AttemptResult, ...]
    founding: int = 0


class Results(Message):
    results: tuple[AttemptResult, ...]


class JournalHealth(Message):
    """Sent when the journal begins to fail, and with no `problem` once it works again."""

    problem: str = ""


AgentMessage = Contacted | Start | Stop | Signal | Forget | EndAll
KeeperMessage = Inventory | Results | JournalHealth
