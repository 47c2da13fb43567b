"""What the clients return. Attributes are named as in the output of `--json`."""

import os
from datetime import UTC, datetime, timedelta
from typing import Any, dataclass_transform

import msgspec

from xce.model import jobs
from xce.model.views import JobView, QueueView, WorkerView

_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass_transform(frozen_default=True)  # Type checkers miss that subclasses inherit `frozen`.
class Result(msgspec.Struct, frozen=True):
    def to_json(self) -> dict[str, Any]:
        """A dict for `json.dumps`, with times in RFC 3339."""
        return {name: _plain(getattr(self, name)) for name in self.__struct_fields__}


def _plain(value: object) -> object:
    if isinstance(value, Result):
        return value.to_json()
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return value


class Attempt(Result):
    """One run of a job."""

    number: int
    worker: str
    ending: str | None  # exited, not_started, time_limit, stopped or lost.
    exit_code: int | None
    signal: int | None
    reason: str
    started_at: datetime
    finished_at: datetime | None


class Job(Result):
    """A job as it was when it was read. Text that is not UTF-8 is as `os.fsdecode` gives it."""

    id: str
    name: str
    state: str
    exit_code: int | None  # 128 + the signal, if one ended it.
    signal: int | None
    reason: str  # Why it waits, or why it did not succeed.
    queue: str
    user: str
    project: str
    workers: tuple[str, ...]  # Where it runs, or last ran.
    attempt: int  # How many times it has been started.
    submitted_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    command: tuple[str, ...]  # With a script, only its arguments.
    has_script: bool
    cwd: str
    output: str | None
    error: str | None
    priority: int
    cpus: float
    mem: int
    time_limit_ms: int | None
    retries: int
    on_partition: str
    key: str | None
    attempts: tuple[Attempt, ...]

    @property
    def finished(self) -> bool:
        return jobs.JobState[self.state.upper()] in jobs.FINAL_STATES


class Worker(Result):
    name: str
    state: str
    since: datetime  # When it entered that state.
    cpus: int
    cpus_used: float
    mem: int
    mem_used: int
    jobs: int
    takes_jobs: bool
    type: str
    model: str


class Queue(Result):
    name: str
    priority: int
    default: bool
    pending: int
    held: int
    running: int


class ClusterConfig(Result):
    """The `cluster.toml` in force."""

    version: int
    checksum: str
    text: str


class AppliedConfig(Result):
    version: int
    checksum: str
    changed: bool


class Controller(Result):
    """If it is not reachable, `error` says why and what only it could tell is None."""

    name: str | None
    address: str
    reachable: bool
    role: str | None = None
    term: int | None = None
    committed_lsn: int | None = None
    applied_lsn: int | None = None
    fenced: bool | None = None
    config_version: int | None = None
    config_checksum: str | None = None
    clock_skew_ms: int | None = None  # How far its clock is ahead of this host's.
    fenced_reason: str | None = None
    snapshot_lsn: int | None = None
    release: str | None = None
    state_version: int | None = None  # In force in the cluster, as far as it has applied.
    slow_syncs: int | None = None
    longest_stall_ms: int | None = None
    error: str | None = None


class ClusterStatus(Result):
    cluster: str | None
    primary: str | None
    # 0: all vote and follow one primary. 1: there is a primary, but not all do. 2: there is none.
    health: int
    controllers: tuple[Controller, ...]


def to_time(milliseconds: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)


def _cpus(millicpus: int) -> float:
    return millicpus / 1000 if millicpus % 1000 else millicpus // 1000


def _attempt_result(attempt: jobs.Attempt) -> Attempt:
    return Attempt(
        number=attempt.number,
        worker=attempt.worker,
        ending=attempt.ending.name.lower() if attempt.ending else None,
        exit_code=None if attempt.exit_code == jobs.NO_EXIT_CODE else attempt.exit_code,
        signal=attempt.signal or None,
        reason=attempt.reason,
        started_at=to_time(attempt.started_ms),
        finished_at=to_time(attempt.finished_ms) if attempt.finished_ms else None,
    )


def job_result(view: JobView) -> Job:
    attempts = tuple(map(_attempt_result, view.attempts))
    # A job that waits for a retry has not ended and is nowhere, whatever its last attempt did.
    waiting = view.state in (jobs.JobState.PENDING, jobs.JobState.HELD)
    current = attempts[-1] if attempts and not waiting else None
    return Job(
        id=str(view.id),
        name=view.name,
        state=view.state.name.lower(),
        exit_code=current.exit_code if current else None,
        signal=current.signal if current else None,
        reason=view.reason,
        queue=view.queue,
        user=view.user,
        project=view.project,
        workers=(current.worker,) if current and current.worker else (),
        attempt=attempts[-1].number if attempts else 0,
        submitted_at=to_time(view.submitted_ms),
        started_at=current.started_at if current else None,
        finished_at=to_time(view.finished_ms) if view.finished_ms else None,
        command=tuple(map(os.fsdecode, view.arguments)),
        has_script=view.has_script,
        cwd=os.fsdecode(view.directory),
        output=os.fsdecode(view.output) or None,
        error=os.fsdecode(view.error) or None,
        priority=view.priority,
        cpus=_cpus(view.millicpus),
        mem=view.memory_bytes,
        time_limit_ms=view.time_limit_ms or None,
        retries=view.retries,
        on_partition=view.on_partition.name.lower(),
        key=view.key or None,
        attempts=attempts,
    )


def worker_result(view: WorkerView) -> Worker:
    return Worker(
        name=view.name,
        state=view.state.name.lower(),
        since=to_time(view.since_ms),
        cpus=view.facts.cpus,
        cpus_used=_cpus(view.used_millicpus),
        mem=view.facts.memory_bytes,
        mem_used=view.used_memory_bytes,
        jobs=view.jobs,
        takes_jobs=view.takes_jobs,
        type=view.facts.type,
        model=view.facts.model,
    )


def queue_result(view: QueueView) -> Queue:
    return Queue(view.name, view.priority, view.default, view.pending, view.held, view.running)
