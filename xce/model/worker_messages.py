"""What workers and the primary say to each other. See also `ReadOutput` and `WriteInput`."""

from xce.model.attempts import AttemptId, AttemptResult, Checkpoint, HostSlice, Usage
from xce.model.jobs import JobSpec
from xce.model.launch import FetchLimits, Launcher
from xce.model.record import Record
from xce.model.site import CheckpointMethod
from xce.model.values import Label, Reading
from xce.model.workers import HostFacts


class Join(Record):
    """A worker's opening request on each connection, answered by `Contact`.

    Its name is the one in the connection's credentials. After the answer, the primary sends a
    start for each attempt of this journal that `attempts` lacks, and a stop for each one listed
    that should not run.
    """

    facts: HostFacts
    journal: str = ""
    # Every attempt that it runs, or whose result the cluster has not acknowledged.
    attempts: tuple[AttemptId, ...] = ()
    history: int = 0  # From its latest `Contact`.
    ended: int = 0  # How many of `attempts` it has yet to report.


class Heartbeat(Record):
    """Answered by `Contact`."""


class Sensor(Record):
    """A site's script that prints the value of a resource."""

    name: str  # Of the reading: `RESOURCE`, or `RESOURCE/INSTANCE`.
    script: str
    interval_ms: int
    is_text: bool = False


class Contact(Record):
    """Sent once a majority has confirmed, after the request came, that this is the primary."""

    term: int
    heartbeat_interval_ms: int
    # The cluster gives up no attempt until this long after the request was sent.
    lease_ms: int
    output_retain_ms: int  # How long to keep an attempt's output after the result is acknowledged.
    # Drawn when the cluster was founded. Terms and job ids of two histories can't be compared.
    history: int = 0
    sensors: tuple[Sensor, ...] = ()  # All that this worker should run from now on.
    # In a large fleet: load and usage are reported at most this often, and a worker that has lost
    # the primary waits a random part of it, so that no controller gets every handshake at once.
    spread_ms: int = 0
    doomed_volumes: tuple[int, ...] = ()  # To delete, and then to name in a `ReportVolumes`.


class ReportVolumes(Record):
    """Answered by `Done`. These persistent volumes are no longer on the worker's disk."""

    deleted: tuple[int, ...]


class VolumeUse(Record):
    """A persistent volume, which the worker makes if it is not there."""

    id: int
    name: str


class StartAttempt(Record):
    """From the primary, unanswered. It may come more than once."""

    term: int
    journal: str
    job_id: int
    number: int
    user: str
    spec: JobSpec  # With its script and environment. A task's has its own command, and no hooks.
    task: int = 0
    hosts: tuple[HostSlice, ...] = ()  # The allocation, without journals or other hosts' GPUs.
    rank: int = 0  # A task's, among those that were asked for together,
    size: int = 0  # of which there were this many.
    queue_pre_exec: bytes = b""
    queue_post_exec: bytes = b""
    method: CheckpointMethod | None = None  # That of `restart`, or else the job's own.
    restart: Checkpoint | None = None
    may_be_root: bool = False
    max_processes: int = 0  # For each of its tasks. Zero is no limit,
    max_output_bytes: int = 0  # here too. It is for each stream in the spool.
    limit_cpus: bool = False
    fetch_limits: FetchLimits | None = None  # For a job that fetches.
    launcher: Launcher | None = None  # For a container, unless the site no longer allows that.
    volumes: tuple[VolumeUse, ...] = ()


class StopAttempt(Record):
    """From the primary, unanswered. The worker always reports a result, even for an attempt that
    it had never heard of, and never starts that attempt afterwards."""

    term: int
    job_id: int
    number: int
    grace_ms: int  # From SIGTERM to SIGKILL. Zero sends SIGKILL at once.
    task: int = 0


class SignalAttempt(Record):
    """From the primary, unanswered. The worker ignores a `serial` that it has already passed."""

    term: int
    job_id: int
    number: int
    serial: int  # From 1.
    signal: int
    task: int = 0


class AdjustAttempt(Record):
    """From the primary, unanswered: how the attempt should be from now on. It may repeat."""

    term: int
    job_id: int
    number: int
    suspended: bool
    time_limit_ms: int  # Time spent suspended does not count.
    task: int = 0


class CheckpointAttempt(Record):
    """From the primary, unanswered. A `serial` that comes again only repeats its report."""

    term: int
    job_id: int
    number: int
    serial: int
    method: CheckpointMethod


class ReportCheckpoint(Record):
    """Answered by `Done`. If it is lost, the primary repeats its order on the next connection."""

    job_id: int
    number: int
    serial: int
    directory: bytes = b""
    problem: str = ""  # Empty if the checkpoint was made.


class LiveUsage(Record):
    attempt: AttemptId
    usage: Usage
    measured_ms: int = 0  # On a steady clock of the worker's. Zero for just now.


class ReportLoad(Record):
    """Answered by `Done`, and not logged. Sent on joining, and then beside each heartbeat."""

    readings: tuple[Reading, ...]  # All that it has: load indices and sensors' values.
    problems: tuple[Label, ...] = ()  # By sensor: why it has no value.


class ReportUsage(Record):
    """Answered by `Done`, and not logged. A task's first is sent as soon as it has a pid."""

    usages: tuple[LiveUsage, ...]


class Report(Record):
    """Answered by `Done` once committed. The worker resends results until then."""

    results: tuple[AttemptResult, ...]
