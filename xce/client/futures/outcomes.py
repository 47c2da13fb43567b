"""Turns a finished job and its stderr into what its function returned or raised."""

import binascii
import io
import pickle
import re
from typing import NamedTuple

from xce.client.errors import JobFailed
from xce.client.futures import runner
from xce.client.results import Job
from xce.model.text import with_last_line

_LINE = re.compile(rb"\n%b ([0-9a-f]{8}) ([A-Za-z0-9+/=]*)" % runner.MARKER)


class RemoteTraceback(Exception):
    """The cause of an exception that a job raised. Its text is the traceback there."""


class Outcome(NamedTuple):
    value: object = None
    error: BaseException | None = None


class _Unpickler(pickle.Unpickler):
    classes: list[type]

    def persistent_load(self, place: int) -> type:
        return self.classes[place]


def has_outcome(job: Job) -> bool:
    """Whether its last attempt ended by itself, so that its stderr is worth reading."""
    is_over = job.state in ("succeeded", "failed")
    return is_over and bool(job.attempts) and job.attempts[-1].ending == "exited"


def outcome_of(job: Job, stderr: bytes, classes: list[type]) -> Outcome:
    line = _LINE.search(stderr)
    if line is None:
        return Outcome(error=_without_result(job, stderr))
    try:
        whole = binascii.a2b_base64(line[2])
    except binascii.Error:
        whole = b""
    if not whole or binascii.crc32(whole) != int(line[1], 16):
        advice = "Check that no pre-exec or post-exec command overwrites its stderr."
        return Outcome(error=JobFailed(f"The result of job {job.id} is damaged. {advice}", job))
    kind, data, trace = pickle.loads(whole)
    error: BaseException
    if kind == runner.PROBLEM:
        error = JobFailed(f"Job {job.id} failed. {data.decode()}", job)
    else:
        unpickler = _Unpickler(io.BytesIO(data))
        unpickler.classes = classes
        try:
            value = unpickler.load()
        except BaseException as cause:
            error = _unloadable(job, "result" if kind == runner.RETURNED else "exception", cause)
        else:
            if kind == runner.RETURNED:
                return Outcome(value)
            error = value
    if trace:
        where = f"in job {job.id} on {job.attempts[-1].worker}"
        # A frozen dataclass would refuse a plain assignment.
        cause_there = RemoteTraceback(f"{where}\n{trace.rstrip()}")
        BaseException.__setattr__(error, "__cause__", cause_there)
    return Outcome(error=error)


def _unloadable(job: Job, what: str, cause: BaseException) -> JobFailed:
    error = JobFailed(
        f"The {what} of job {job.id} can't be unpickled here: {cause!r}. "
        "Check that this program has the same modules as the job.",
        job,
    )
    error.__cause__ = cause
    return error


def _without_result(job: Job, stderr: bytes) -> JobFailed:
    why = job.reason or f"it exited with code {job.exit_code}"
    problem = with_last_line(f"Job {job.id} ended without a result ({job.state}: {why})", stderr)
    return JobFailed(f"{problem}. See `xce show {job.id}` and `xce logs {job.id}`.", job)
