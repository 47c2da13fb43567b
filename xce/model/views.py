"""What queries return."""

from enum import IntEnum

from xce.model.jobs import Attempt, JobState, OnPartition
from xce.model.record import Record
from xce.model.workers import HostFacts, WorkerState


class JobView(Record):
    id: int
    name: str
    user: str
    queue: str
    project: str
    state: JobState
    reason: str  # Why it waits, or why it did not succeed.
    arguments: tuple[bytes, ...]
    has_script: bool
    directory: bytes
    output: bytes
    error: bytes
    priority: int
    millicpus: int
    memory_bytes: int
    time_limit_ms: int
    retries: int
    on_partition: OnPartition
    key: str
    submitted_ms: int
    finished_ms: int  # Zero until its state is final.
    attempts: tuple[Attempt, ...]  # Oldest first.


class WorkerView(Record):
    name: str
    state: WorkerState
    since_ms: int
    facts: HostFacts
    used_millicpus: int
    used_memory_bytes: int
    jobs: int
    takes_jobs: bool  # False for a worker that keeps no journal.


class QueueView(Record):
    name: str
    priority: int
    default: bool
    pending: int
    held: int
    running: int  # Suspended and unknown jobs too: all that hold resources.


class ControllerRole(IntEnum):
    """The `responderRole` of a status reply."""

    STANDBY = 0
    CANDIDATE = 1
    PRIMARY = 2
    LEARNER = 3


class MemberView(Record):
    name: str
    address: str  # `host:port`, with an IPv6 host in brackets.
    voter: bool
