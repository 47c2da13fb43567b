"""What the agent and the keeper say to each other.

A keeper outlives upgrades, so its agent may be newer than it is. Messages are therefore maps, not
arrays, and a start carries its own copy of the fields that the keeper needs instead of a
`JobSpec`, which will grow. Raise `KEEPER_PROTOCOL` with any change that an older keeper must not
overlook; its welcome tells the agent which version it speaks.
"""

from typing import dataclass_transform

import msgspec

from xce.model.attempts import AttemptId, AttemptResult
from xce.model.jobs import Input, Overwrite
from xce.model.launch import Container, Fetch, FetchLimits, Launcher
from xce.model.worker_messages import LiveUsage, ReportCheckpoint, VolumeUse

KEEPER_PROTOCOL = 1


@dataclass_transform(frozen_default=True)
class Message(msgspec.Struct, frozen=True, gc=False, tag=True, omit_defaults=True):
    """Tagged by its class's name, which is therefore part of the protocol."""


class Launch(Message):
    """How to run a job. The fields down to `input` are those of `JobSpec`."""

    user: str = ""
    arguments: tuple[bytes, ...] = ()
    script: bytes = b""
    environment: bytes = b""
    directory: bytes = b""
    umask: int = 0o022
    output: bytes = b""
    error: bytes = b""
    input: Input = Input.NONE
    variables: dict[bytes, bytes] = {}  # They replace those of `environment`.
    host_file: bytes = b""  # Its content.
    checkpoint_directory: bytes = b""  # From `directory`.
    memory_bytes: int = 0  # For the attempt and all its tasks on this host. Zero is no limit,
    millicpus: int = 0  # here,
    processes: int = 0  # here
    output_bytes: int = 0  # and for each stream in the spool.
    may_be_root: bool = False
    is_revocable: bool = False  # It gets only the CPU time that others leave.
    has_gpus: bool = False
    container: Container | None = None
    launcher: Launcher | None = None  # A container with none is not run.
    volumes: tuple[VolumeUse, ...] = ()
    overwrite: Overwrite = Overwrite.NONE
    slots: dict[str, int] = {}  # By host, for the file in which LSF names each slot's.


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
    pre_exec: tuple[bytes, ...] = ()  # For /bin/sh, in order.
    post_exec: tuple[bytes, ...] = ()
    warning_signal: int = 0
    warning_ms: int = 0
    fetch: tuple[Fetch, ...] = ()
    fetch_limits: FetchLimits = FetchLimits()


class Stop(Message):
    attempt: AttemptId
    grace_ms: int


class Signal(Message):
    attempt: AttemptId
    serial: int
    signal: int


class Adjust(Message):
    attempt: AttemptId
    suspended: bool
    time_limit_ms: int


class TakeCheckpoint(Message):
    """Answered by `Checkpoints`."""

    attempt: AttemptId
    serial: int
    command: bytes  # For /bin/sh. With none, the job is sent `signal`.
    signal: int
    directory: bytes  # The command's. A signalled job knows only the one that it started with.
    timeout_ms: int


class Feed(Message):
    """A `WriteInput`, answered by `Fed`."""

    ticket: tuple[int, int]  # The link and the seq of the request.
    attempt: AttemptId
    offset: int
    data: bytes = b""
    is_end: bool = False
    rows: int = 0
    columns: int = 0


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
    checkpoints: tuple[ReportCheckpoint, ...] = ()
    volumes: tuple[tuple[AttemptId, tuple[VolumeUse, ...]], ...] = ()  # Of those that use any.


class Results(Message):
    results: tuple[AttemptResult, ...]


class JournalHealth(Message):
    """Sent when the journal begins to fail, and with no `problem` once it works again."""

    problem: str = ""


class Checkpoints(Message):
    """It comes before the result of the same attempt."""

    reports: tuple[ReportCheckpoint, ...]


class Usages(Message):
    usages: tuple[LiveUsage, ...]


class Fed(Message):
    ticket: tuple[int, int]
    offset: int
    takes_input: bool = True


class OutputGrew(Message):
    """A terminal has written to the spool. It is left out while the agent is behind."""

    attempt: AttemptId


AgentMessage = Contacted | Start | Stop | Signal | Adjust | TakeCheckpoint | Feed | Forget | EndAll
KeeperMessage = Inventory | Results | JournalHealth | Checkpoints | Usages | Fed | OutputGrew
