"""What workers and the primary say to each other. See also `ReadOutput`."""

from xce.model.jobs import AttemptId, AttemptResult, JobSpec
from xce.model.record import Record
from xce.model.workers import HostFacts


class Join(Record):
    """A worker's first request on each connection, answered by `Contact`.

    Its name is the one in the connection's credentials. After the answer, the primary sends a
    start for each attempt of this journal that `attempts` lacks, and a stop for each one listed
    that should not run.
    """

    facts: HostFacts
    journal: str = ""
    # Every attempt that it runs, or whose result the cluster has not acknowledged.
    attempts: tuple[AttemptId, ...] = ()
    history: int = 0  # From its latest `Contact`.


class Heartbeat(Record):
    """Answered by `Contact`."""


class Contact(Record):
    """Sent once a majority has confirmed, after the request came, that this is the primary."""

    term: int
    heartbeat_interval_ms: int
    # The cluster gives up no attempt until this long after the request was sent.
    lease_ms: int
    output_retain_ms: int  # How long to keep an attempt's output after the result is acknowledged.
    # Drawn when the cluster was founded. Terms and job ids of two histories can't be compared.
    history: int = 0


class StartAttempt(Record):
    """From the primary, unanswered. It may come more than once."""

    term: int
    journal: str
    job_id: int
    number: int
    user: str
    spec: JobSpec  # With its script and environment.


class StopAttempt(Record):
    """From the primary, unanswered. The worker always reports a result, even for an attempt that
    it had never heard of, and never starts that attempt afterwards."""

    term: int
    job_id: int
    number: int
    grace_ms: int  # From SIGTERM to SIGKILL. Zero sends SIGKILL at once.


class SignalAttempt(Record):
    """From the primary, unanswered. The worker ignores a `serial` that it has already passed."""

    term: int
    job_id: int
    number: int
    serial: int  # From 1.
    signal: int


class Report(Record):
    """Answered by `Done` once committed. The worker resends results until then."""

    results: tuple[AttemptResult, ...]
