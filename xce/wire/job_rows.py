"""The base protocol's fields in a listed job.

A whole page is encoded on the controller's loop, so every field is looked up beforehand.
"""

import shlex

from xce.model.views import JobView
from xce.wire.loading import Builder, Reader, fields_at

SHELL_PREFIX = (b"/bin/sh", b"-c")
# `cmdline` repeats a job's arguments. Uncut, it could push a page past the size of a frame.
CMDLINE_BYTES = 2048
# The fields of a `JobView` that travel in its description, in the record's order.
DESCRIBED = ("name", "user", "queue", "project")

_JOB = "reply.table.jobs.jobs"
_DESCRIPTION, _PLACEMENT = fields_at(_JOB, "description", "placement")
_SUBMITTED, _QUEUED, _STARTED, _FINISHED, _RUN = fields_at(
    _JOB, "submittedSeconds", "queuedSeconds", "startedSeconds", "finishedSeconds", "runSeconds"
)
_LAUNCH, *_TEXTS = fields_at(f"{_JOB}.description", "launch", *DESCRIBED)
(_CMDLINE,) = fields_at(f"{_JOB}.description.launch", "cmdline")
_PLACED_JOB, _HOSTS = fields_at(f"{_JOB}.placement", "jobId", "hosts")
(_HOST,) = fields_at(f"{_JOB}.placement.hosts", "host")


def write_job(builder: Builder, job: JobView) -> None:
    description = builder._init_by_field(_DESCRIPTION)
    for field, text in zip(_TEXTS, (job.name, job.user, job.queue, job.project), strict=True):
        if text:
            description._set_by_field(field, text)
    description._init_by_field(_LAUNCH)._set_by_field(_CMDLINE, _command_line(job))

    put = builder._set_by_field
    put(_SUBMITTED, job.submitted_ms // 1000)
    put(_QUEUED, job.submitted_ms // 1000)
    if job.finished_ms:
        put(_FINISHED, job.finished_ms // 1000)
    if job.attempts:
        latest = job.attempts[-1]
        put(_STARTED, latest.started_ms // 1000)
        if latest.finished_ms > latest.started_ms:
            put(_RUN, min((latest.finished_ms - latest.started_ms) // 1000, 2**32 - 1))
        placement = builder._init_by_field(_PLACEMENT)
        placement._set_by_field(_PLACED_JOB, job.id)
        placement._init_by_field(_HOSTS, 1)._get(0)._set_by_field(_HOST, latest.worker)


def read_described(reader: Reader) -> tuple[object, ...]:
    return tuple(map(reader._get_by_field(_DESCRIPTION)._get_by_field, _TEXTS))


def _command_line(job: JobView) -> str:
    arguments = job.arguments
    if len(arguments) == 3 and arguments[:2] == SHELL_PREFIX and not job.has_script:
        text = arguments[2][:CMDLINE_BYTES].decode(errors="replace")
    else:
        shown = arguments[: CMDLINE_BYTES // 2]
        text = shlex.join([word[:CMDLINE_BYTES].decode(errors="replace") for word in shown])
    return text.encode()[:CMDLINE_BYTES].decode(errors="ignore")
