"""An executor's nodes are hosts like any other, and a lease is an attempt on one of them."""

from xce.model.attempts import AttemptId
from xce.model.identity import RequestId
from xce.model.jobs import JobSpec
from xce.model.record import Record
from xce.model.sessions import QueueHolding, SessionId
from xce.model.values import Amount, Label

JOURNAL = "executor"  # In the place of a worker's.


def node_name(executor: str, node: str) -> str:
    return f"{node}@{executor}"  # No worker's name has that sign.


def split_node(host: str) -> tuple[str, str]:
    node, _, executor = host.partition("@")
    return node, executor


def is_node(host: str) -> bool:
    return "@" in host


class Node(Record):
    name: str
    allocatable: tuple[Amount, ...]  # As the ledger names them, and in its units.
    available: tuple[Amount, ...] = ()  # Of those. One that is left out is all available.
    labels: tuple[Label, ...] = ()
    taints: tuple[Label, ...] = ()


class DescribeSite(Record, tag=46):
    """Answered by `Done`. It replaces the executor's last report. A new primary needs one."""

    session: SessionId
    pool: str
    nodes: tuple[Node, ...]
    smallest: tuple[Amount, ...] = ()  # It takes no job that asks for less.
    held: tuple[QueueHolding, ...] = ()


class LeaseJobs(Record):
    """Answered by `LeaseList`, once there is a lease that is not in `held` or `wait_ms` is over."""

    session: SessionId
    held: tuple[AttemptId, ...] = ()
    wait_ms: int = 0


class Lease(Record):
    attempt: AttemptId
    node: str
    user: str
    spec: JobSpec  # With its script and environment.


class LeaseList(Record):
    leases: tuple[Lease, ...]


class RenewLeases(Record):
    """Answered by `Renewal`."""

    session: SessionId
    held: tuple[AttemptId, ...]


class Renewal(Record):
    lease_ms: int  # No lease expires until this long after the request was sent.
    stop: tuple[AttemptId, ...] = ()  # Cancelled, preempted or fenced. Stop, and then return each.
    suspend: tuple[AttemptId, ...] = ()  # All that should be suspended now.


class LeaseEnd(Record):
    attempt: AttemptId
    is_returned: bool = False  # Without a result, so the job waits again.
    exit_code: int = 0
    detail: str = ""
    avoid: tuple[Label, ...] = ()  # For a returned job: hosts that have any of these.


class EndLeases(Record, tag=47):
    """Answered by `LeasesEnded`."""

    session: SessionId
    ends: tuple[LeaseEnd, ...]
    request: RequestId | None = None


class LeasesEnded(Record, tag="leases_ended"):
    fenced: tuple[AttemptId, ...] = ()  # Their results were not taken.
