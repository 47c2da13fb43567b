"""The base protocol's fields in a listed job.

A whole page is encoded on the controller's loop, so every field is looked up beforehand.
"""

import shlex

from xce.model.attempts import Attempt
from xce.model.limits import MIB
from xce.model.views import JobView
from xce.wire.base_commands import SHELL_PREFIX
from xce.wire.loading import Builder, Reader, fields_at

# `cmdline` repeats a job's arguments. Uncut, it could push a page past the size of a frame.
CMDLINE_BYTES = 2048

_JOB = "reply.table.jobs.jobs"
_DESCRIPTION, _PLACEMENT, _PROCESSES, _REASONS = fields_at(
    _JOB, "description", "placement", "processes", "pendingReasons"
)
_SUBMITTED, _QUEUED, _STARTED, _FINISHED, _RUN = fields_at(
    _JOB, "submittedSeconds", "queuedSeconds", "startedSeconds", "finishedSeconds", "runSeconds"
)
_LAUNCH, _USER, _NAME, _QUEUE, _PROJECT = fields_at(
    f"{_JOB}.description", "launch", "user", "name", "queue", "project"
)
_MINIMUM, _MAXIMUM, _COMMENT, _REQUIREMENT = fields_at(
    f"{_JOB}.description", "minimumTasks", "maximumTasks", "comment", "requirement"
)
(_CMDLINE,) = fields_at(f"{_JOB}.description.launch", "cmdline")
(_CAUSE,) = fields_at(f"{_JOB}.pendingReasons", "cause")
(_PROCESSES_JOB,) = fields_at(f"{_JOB}.processes", "jobId")
_PLACED_JOB, _HOSTS = fields_at(f"{_JOB}.placement", "jobId", "hosts")
_HOST, _RESOURCES = fields_at(f"{_JOB}.placement.hosts", "host", "resources")
_RESOURCE, _AMOUNT = fields_at(f"{_JOB}.placement.hosts.resources", "name", "amount")


def write_job(builder: Builder, job: JobView) -> None:
    _write_description(builder._init_by_field(_DESCRIPTION), job)
    put = builder._set_by_field
    put(_SUBMITTED, job.submitted_ms // 1000)
    put(_QUEUED, job.submitted_ms // 1000)
    if job.finished_ms:
        put(_FINISHED, job.finished_ms // 1000)
    if job.cause:
        builder._init_by_field(_REASONS)._set_by_field(_CAUSE, int(job.cause))
    if not job.attempts:
        return
    latest = job.attempts[-1]
    put(_STARTED, latest.started_ms // 1000)
    if latest.finished_ms > latest.started_ms:
        put(_RUN, min((latest.finished_ms - latest.started_ms) // 1000, 2**32 - 1))
    _write_placement(builder._init_by_field(_PLACEMENT), job.id, latest)
    if latest.usage.pids:
        processes = builder._init_by_field(_PROCESSES)
        processes._set_by_field(_PROCESSES_JOB, job.id)
        processes._set("pids", latest.usage.pids)


def read_user(reader: Reader) -> tuple[str]:
    return (reader._get_by_field(_DESCRIPTION)._get_by_field(_USER),)


def _write_description(description: Builder, job: JobView) -> None:
    spec, put = job.spec, description._set_by_field
    for field, value in (
        (_USER, job.user),
        (_NAME, spec.name),
        (_QUEUE, spec.queue),
        (_PROJECT, spec.project),
        (_MINIMUM, spec.minimum_tasks),
        (_MAXIMUM, spec.maximum_tasks),
        (_COMMENT, spec.description),
        (_REQUIREMENT, spec.require),
    ):
        if value:
            put(field, value)
    description._init_by_field(_LAUNCH)._set_by_field(_CMDLINE, _command_line(job))


def _write_placement(placement: Builder, job_id: int, attempt: Attempt) -> None:
    placement._set_by_field(_PLACED_JOB, job_id)
    all_tasks = sum([each.tasks for each in attempt.hosts]) or 1
    host_at = placement._init_by_field(_HOSTS, len(attempt.hosts))._get
    for position, part in enumerate(attempt.hosts):
        amounts = [
            ("slots", float(part.tasks)),
            ("cpus", attempt.millicpus * part.tasks / all_tasks / 1000),
        ]
        if attempt.memory_bytes:
            amounts.append(("mem", attempt.memory_bytes * part.tasks / all_tasks / MIB))
        if part.gpus:
            amounts.append(("gpus", float(len(part.gpus))))
        host = host_at(position)
        host._set_by_field(_HOST, part.worker)
        resource_at = host._init_by_field(_RESOURCES, len(amounts))._get
        for index, (name, amount) in enumerate(amounts):
            put = resource_at(index)._set_by_field
            put(_RESOURCE, name)
            put(_AMOUNT, amount)


def _command_line(job: JobView) -> str:
    arguments = job.spec.arguments
    if len(arguments) == 3 and arguments[:2] == SHELL_PREFIX and not job.has_script:
        text = arguments[2][:CMDLINE_BYTES].decode(errors="replace")
    else:
        shown = arguments[: CMDLINE_BYTES // 2]
        text = shlex.join([word[:CMDLINE_BYTES].decode(errors="replace") for word in shown])
    return text.encode()[:CMDLINE_BYTES].decode(errors="ignore")
