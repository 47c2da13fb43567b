"""Hosts that run jobs."""

from enum import IntEnum

from xce.model.record import Record


class WorkerState(IntEnum):
    OK = 0
    UNAVAILABLE = 1


class HostFacts(Record):
    """What a worker says of its host when it joins."""

    cpus: int
    memory_bytes: int
    type: str = ""  # Such as "linux-x86_64".
    model: str = ""


class Worker(Record):
    name: str
    journal: str  # Empty for a worker that keeps none. It is listed, but given no jobs.
    facts: HostFacts
    state: WorkerState
    since_ms: int  # When it entered its state.
    incarnation: int  # The LSN of its latest join, which fences decisions about earlier ones.
