"""Jobs and attempts as rows of the database, in the order of its columns."""

from typing import NamedTuple

import msgspec
from crc32c import crc32c

from xce.history.schema import Damaged
from xce.model.attempts import Attempt
from xce.model.job_ids import array_of, index_of
from xce.model.jobs import Job, Standing
from xce.model.views import JobView
from xce.state.describing import standing_of, view_of

NOT_AN_ELEMENT = -1
LARGEST = 2**63 - 1  # Of SQLite's integers.

_encode = msgspec.msgpack.encode
_decode_view = msgspec.msgpack.Decoder(JobView).decode
decode_standing = msgspec.msgpack.Decoder(Standing).decode


class JobRow(NamedTuple):
    lsn: int
    job: int
    element: int
    finished_ms: int
    user: str
    project: str
    queue: str
    name: str
    job_set: str
    state: int
    array_size: int  # Zero unless it is an array.
    rest_count: int  # How many of its elements were cancelled without ever having a row.
    standing: bytes
    checksum: int  # Of `view`, since SQLite keeps none.
    view: bytes


class AttemptRow(NamedTuple):
    lsn: int
    job: int
    element: int
    number: int
    finished_ms: int
    user: str
    project: str
    queue: str
    run_ms: int
    wait_ms: int
    claimed_cpu_ms: int
    used_cpu_ms: int
    claimed_gpu_ms: int
    peak_memory_bytes: int


def job_row(lsn: int, job: Job) -> JobRow:
    spec, array, view = job.spec, job.array, _encode(view_of(job))
    return JobRow(
        lsn,
        array_of(job.id),
        index_of(job.id),
        job.finished_ms,
        job.user,
        spec.project,
        spec.queue,
        spec.name,
        spec.job_set,
        job.state.value,
        array.size if array else 0,
        array.rest_count if array else 0,
        _encode(standing_of(job)),
        crc32c(view),
        view,
    )


def attempt_row(lsn: int, job: Job, attempt: Attempt) -> AttemptRow:
    run_ms = max(0, attempt.finished_ms - attempt.started_ms - attempt.suspended_ms)
    ready_ms = max(job.submitted_ms, job.spec.begin_ms)
    held_ms = 0 if job.spec.reservation else run_ms  # The reservation's placeholders are charged.
    return AttemptRow(
        lsn,
        array_of(job.id),
        index_of(job.id),
        attempt.number,
        attempt.finished_ms,
        job.user,
        job.spec.project,
        job.spec.queue,
        run_ms,
        max(0, attempt.started_ms - ready_ms) if attempt is job.attempts[0] else 0,
        min(LARGEST, held_ms * attempt.millicpus // 1000),
        min(LARGEST, attempt.usage.cpu_ms),
        min(LARGEST, held_ms * sum(len(host.gpus) for host in attempt.hosts)),
        min(LARGEST, attempt.usage.peak_memory_bytes),
    )


def check_view(checksum: int, view: object) -> bytes:
    if not isinstance(view, bytes) or crc32c(view) != checksum:
        raise Damaged("a job's row fails its checksum")
    return view


def decode_view(checksum: int, view: object) -> JobView:
    return _decode_view(check_view(checksum, view))
