"""What the log holds. A command's tag and the order of its fields are part of the disk format."""

import msgspec

from xce.model.config import Settings
from xce.model.errors import Refusal
from xce.model.identity import Identity, RequestId, Role
from xce.model.jobs import AttemptId, AttemptResult, JobAction, JobSpec
from xce.model.messages import ConfigApplied, Controlled, Done, Submitted
from xce.model.record import Record
from xce.model.workers import HostFacts


class SetConfig(Record, tag=1):
    text: str
    settings: Settings  # Parsed by the primary, so that replay never depends on a parser.


class SubmitJob(Record, tag=2):
    spec: JobSpec


class ActOnJobs(Record, tag=3):
    action: JobAction
    job_ids: tuple[int, ...]
    signal: int


class AdmitWorker(Record, tag=4):
    name: str
    journal: str
    facts: HostFacts


class WorkerId(Record):
    """A worker as of one join. A decision about it is void once it has joined again."""

    name: str
    incarnation: int


class ExpireWorkers(Record, tag=5):
    workers: tuple[WorkerId, ...]


class Placement(Record):
    attempt: AttemptId
    worker: WorkerId


class PlaceJobs(Record, tag=6):
    placements: tuple[Placement, ...]


class FinishAttempts(Record, tag=7):
    worker: str
    journal: str
    results: tuple[AttemptResult, ...]


class GiveUpAttempts(Record, tag=8):
    """The worker has been unavailable for too long, so these jobs' attempts on it are lost."""

    worker: WorkerId
    job_ids: tuple[int, ...]


class Forget(Record, tag=9):
    """Drop what retention no longer needs."""

    job_ids: tuple[int, ...] = ()
    workers: tuple[WorkerId, ...] = ()
    clients: tuple[int, ...] = ()


Command = (
    SetConfig
    | SubmitJob
    | ActOnJobs
    | AdmitWorker
    | ExpireWorkers
    | PlaceJobs
    | FinishAttempts
    | GiveUpAttempts
    | Forget
)
Outcome = Done | Refusal | Submitted | Controlled | ConfigApplied

THE_CLUSTER = Identity("", Role.ADMIN)  # The author of what policies decide.


class Stamped(Record):
    """The payload of a log entry."""

    at_ms: int  # By the primary's clock, so that every controller records the same time.
    author: Identity
    request: RequestId | None
    command: msgspec.Raw  # Left encoded, since a repeated request is compared by its checksum.


_encode = msgspec.msgpack.Encoder().encode
decode_stamped = msgspec.msgpack.Decoder(Stamped).decode
_command_decoder: msgspec.msgpack.Decoder[Command] = msgspec.msgpack.Decoder(Command)
decode_command = _command_decoder.decode


def stamp(
    command: Command, at_ms: int, author: Identity = THE_CLUSTER, request: RequestId | None = None
) -> bytes:
    return _encode(Stamped(at_ms, author, request, msgspec.Raw(_encode(command))))
