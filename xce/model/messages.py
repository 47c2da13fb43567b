"""What clients and controllers say to each other, apart from how it is encoded."""

from enum import IntEnum

from xce.model.admin_messages import Digest
from xce.model.config import Config
from xce.model.errors import Refusal
from xce.model.identity import RequestId
from xce.model.jobs import ActionOptions, JobAction, JobFilter, JobSpec, Variant
from xce.model.record import Record
from xce.model.views import ControllerRole, JobView, MemberView, QueueView, WorkerView


class Credentials(Record):
    """Carried by the first frame of a connection."""

    name: str  # The sender's host name. A worker joins under it.
    token: str
    cluster_id: str = ""  # The cluster that the sender means to reach. Empty skips the check.


class Request(Record):
    """A frame that is not an answer. `body` is one of the protocol's message records."""

    seq: int
    body: object
    credentials: Credentials | None = None
    opcode: int = 0  # Set by the decoder, for the reply to repeat. The encoder ignores it.


class Reply(Record):
    """An answer. A `Refusal` as its body gives it a status other than zero."""

    seq: int
    body: object
    opcode: int = 0


Frame = Request | Reply


class Unsupported(Record):
    """A well-formed request that this build does not serve."""

    what: str


class Done(Record, tag="done"):
    """An answer with nothing to tell."""


class Ping(Record):
    """Any controller answers `Done`."""


class Probe(Record):
    """Any controller answers `ControllerStatus`, from what it knows itself."""


class PeerHello(Record):
    """A controller's first frame to another, answered by `ControllerStatus`."""

    name: str
    incarnation: int
    address: str  # Empty if it only asks for the status.
    state_version: int
    awaits_restore: bool = False


class Expiry(Record):
    what: str
    at_ms: int


class ControllerStatus(Record):
    cluster_name: str
    cluster_id: str
    name: str
    role: ControllerRole
    primary: str  # Empty when it knows of none.
    term: int
    committed_lsn: int
    applied_lsn: int
    fenced: bool
    fenced_reason: str
    config_version: int
    config_checksum: str
    members: tuple[MemberView, ...]  # Itself included.
    time_ms: int  # Its wall clock.
    release: str
    state_version: int  # The version in force in the cluster.
    snapshot_lsn: int
    slow_syncs: int  # Since it started: syncs that took longer than `sync_timeout`.
    digest: Digest = Digest()  # Its answer to the latest `TakeDigest`.
    longest_stall_ms: int = 0  # Since it started: of the process or its loop, for whatever cause.
    expiries: tuple[Expiry, ...] = ()  # What will soon expire, as far as it concerns the asker.


class ControllerList(Record):
    """From a controller, unanswered, when the members change."""

    addresses: tuple[str, ...]


class Submit(Record):
    spec: JobSpec
    request: RequestId | None = None


class Submitted(Record, tag="submitted"):
    job_id: int
    warning: str = ""  # Why no known host could ever run it.


class SubmitMany(Record):
    """Answered by `SubmittedMany`. All are accepted, or none. None has `array` or `after`."""

    templates: tuple[JobSpec, ...]
    variants: tuple[Variant, ...]
    request: RequestId | None = None


class SubmittedMany(Record, tag="submitted_many"):
    job_ids: tuple[int, ...]  # In the order of the variants.
    warnings: tuple[str, ...] = ()  # By template, as for its first job. Empty if none has one.


class ControlJobs(Record):
    """Answered by `Controlled`. If it names one job only, a refusal is the whole answer.

    An array stands for its elements. Those of them that the action does not suit are passed over,
    as are such jobs under a filter.
    """

    action: JobAction
    job_ids: tuple[int, ...]
    signal: int = 0
    request: RequestId | None = None
    filter: JobFilter | None = None  # In place of ids. It covers only the caller's jobs, unless
    after: int = 0  # they are an operator. `after` is the previous answer's `next`.
    options: ActionOptions | None = None


class JobRefusal(Record):
    job_id: int
    refusal: Refusal


class Controlled(Record, tag="controlled"):
    refused: tuple[JobRefusal, ...] = ()  # The action took effect on all the others.
    count: int = 0  # How many jobs and elements those were.
    next: int = 0  # If not zero, there are more: send the request again with this as `after`.


class ListJobs(Record):
    """Answered by a `JobPage` in order of id. An array is one row."""

    job_ids: tuple[int, ...] = ()  # If given, the filter is unused, and the history is searched.
    filter: JobFilter = JobFilter()
    after: int = 0  # The previous page's `next`.
    limit: int = 0  # Zero means the largest page.
    stale: bool = False  # Any controller may answer, from a state that may be behind.
    staged: bool = False  # The jobs of the staged backup, not the live ones.
    array: int = 0  # If given, this array's elements are listed, and no other job.
    newest_first: bool = False  # Not with `job_ids` or `array`.


class WaitJobs(Record):
    """Answered by a `JobPage` of those that are final, once any is or `wait_ms` has passed."""

    job_ids: tuple[int, ...]
    wait_ms: int


class JobPage(Record):
    """An id that was asked for by name and is not known gives a `NOT_FOUND` refusal instead."""

    jobs: tuple[JobView, ...]
    next: int = 0  # Zero on the last page. A page may be short, or empty, and not be the last.
    total: int = 0  # How many jobs the cluster holds, whatever the filter.
    stale: bool = False


class ExplainJob(Record):
    """Answered by an `Explanation`."""

    job_id: int


class ListWorkers(Record):
    """Answered by a `WorkerPage` in order of name."""

    name: str = ""
    after: str = ""
    stale: bool = False


class WorkerPage(Record):
    workers: tuple[WorkerView, ...]
    next: str = ""
    total: int = 0
    stale: bool = False


class ListQueues(Record):
    stale: bool = False


class QueueList(Record):
    cluster_name: str
    queues: tuple[QueueView, ...]  # Highest priority first.
    stale: bool = False


class ShowConfig(Record):
    """Answered by `ConfigText`."""


class ConfigText(Record):
    version: int
    checksum: str
    text: str

    @classmethod
    def of(cls, config: Config) -> "ConfigText":
        return cls(config.version, config.checksum, config.text)


class ApplyConfig(Record):
    """Answered by `ConfigApplied`. The text that is already in force keeps its version."""

    text: str
    request: RequestId | None = None


class ConfigApplied(Record, tag="config_applied"):
    version: int
    checksum: str
    changed: bool


class Stream(IntEnum):
    STDOUT = 0
    STDERR = 1


class ReadOutput(Record):
    """From a client to the primary, and on to the worker. Answered by `Output`.

    With `wait_ms`, the answer is held until there are bytes at `offset`, the attempt has ended
    or that time has passed. That covers a job that has yet to start.
    """

    job_id: int
    attempt: int  # Zero means the latest. The primary fills it in for the worker.
    stream: Stream
    offset: int = 0
    wait_ms: int = 0
    task: int = 0


class Output(Record):
    attempt: int  # Zero if the job has had none.
    data: bytes
    ended: bool  # No byte will ever follow `data` in this attempt.
