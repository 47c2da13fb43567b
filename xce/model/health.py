"""A worker checks that a job serves, and tells the primary whenever its verdict changes."""

from xce.model.record import Record


class HealthCheck(Record):
    """A command, or else a request to a port."""

    command: tuple[bytes, ...] = ()
    port: str = ""  # One of the job's named ports.
    path: str = ""  # For an HTTP GET. Without one, the port only has to accept a connection.
    interval_ms: int = 5000
    timeout_ms: int = 2000
    failures: int = 3  # In a row, until it is unhealthy.
    grace_ms: int = 60_000  # Until then, failures count only once a check has passed.


class CheckHealth(Record):
    """From the primary, unanswered: check the attempt while it runs. Each connection repeats it."""

    term: int
    job_id: int
    number: int
    user: str
    check: HealthCheck  # With its placeholders filled in.
    port: int = 0


class ReportHealth(Record):
    """Answered by `Done` once committed. An unhealthy attempt is then stopped."""

    job_id: int
    number: int
    healthy: bool
    problem: str = ""
