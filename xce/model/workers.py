"""Hosts that run jobs."""

import hashlib
from enum import IntEnum

from xce.model.record import Record
from xce.model.values import Amount, Label


class WorkerState(IntEnum):
    """A `Worker` is OK or UNAVAILABLE. A view of one also tells of its gate."""

    OK = 0
    UNAVAILABLE = 1
    CLOSED = 2
    DRAINING = 3
    DRAINED = 4


class Gate(IntEnum):
    OPEN = 0
    CLOSED = 1
    DRAINING = 2


class HostFacts(Record):
    """What a worker says of its host when it joins."""

    cpus: int
    memory_bytes: int
    type: str = ""  # Such as "linux-x86_64".
    model: str = ""
    gpus: int = 0
    swap_bytes: int = 0
    temporary_bytes: int = 0
    labels: tuple[Label, ...] = ()
    taints: tuple[Label, ...] = ()
    resources: tuple[Amount, ...] = ()
    user: str = ""  # Whom it runs as, unless that is root, which runs each job as its owner.
    enforcement: str = ""  # How it holds jobs to their limits, such as "cgroup v2".
    address: str = ""  # At which others reach its jobs. Empty means its name.
    first_port: int = 0  # Of those that it gives to jobs.
    port_count: int = 0


class Consent(IntEnum):
    UNANSWERED = 0
    ACCEPTED = 1
    DECLINED = 2


class InverseOffer(Record):
    """A session was asked to give back what it has on a host, for its maintenance."""

    session: int
    name: str
    consent: Consent = Consent.UNANSWERED


class Lender(Record):
    """The executor whose node a host is."""

    session: int
    pool: str
    lease_ms: int
    smallest: tuple[Amount, ...] = ()


class Maintenance(Record):
    start_ms: int
    end_ms: int  # Zero means until an operator ends it.
    user: str
    reason: str = ""
    requeue: bool = False  # At the start, batch jobs are stopped and run again elsewhere.
    has_begun: bool = False
    earlier_gate: Gate = Gate.OPEN  # What the host goes back to,
    earlier_reason: str = ""
    inverse_offers: tuple[InverseOffer, ...] = ()


class Worker(Record):
    name: str
    journal: str  # See `fingerprint`. Empty for a worker that keeps none, and so gets no jobs.
    facts: HostFacts
    state: WorkerState
    since_ms: int  # When it entered its state.
    incarnation: int  # The LSN of its latest join, which fences decisions about earlier ones.
    gate: Gate = Gate.OPEN
    gate_reason: str = ""
    launch_failures: int = 0  # In a row.
    maintenance: Maintenance | None = None
    lender: Lender | None = None


def fingerprint(journal: str) -> str:
    """A journal's id is the key to its worker's name, so only this is stored or shown."""
    return journal and hashlib.sha256(journal.encode()).hexdigest()[:32]
