"""Accepting a job."""

from msgspec.structs import replace

from xce.model.commands import SubmitJob
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.identity import Identity
from xce.model.jobs import Job, JobSpec, JobState
from xce.model.limits import JOBS
from xce.model.messages import Submitted
from xce.model.validation import check_spec
from xce.state.tables import State

_QUEUES_NAMED = 20


def submit_job(state: State, command: SubmitJob, author: Identity) -> Submitted | Refusal:
    spec = command.spec
    if state.lineage.awaits_restore:
        return Refusal(
            Status.CONFLICT,
            "this cluster takes no jobs until an admin has restored a backup into it: try later",
        )
    try:
        check_spec(spec)
    except InvalidInput as error:
        return Refusal(Status.INVALID, str(error))
    if spec.key and (job_id := state.jobs.keys.get((author.user, spec.key))):
        if _is_same_job(state, state.jobs.rows[job_id], spec):
            return Submitted(job_id)
        return Refusal(
            Status.CONFLICT,
            f"the key {spec.key!r} belongs to job {job_id}, which was submitted with another "
            "command, directory or options: use a new key",
        )
    queue = state.queues.get(spec.queue or state.default_queue)
    if queue is None:
        names = ", ".join(list(state.queues)[:_QUEUES_NAMED])
        return Refusal(Status.NOT_FOUND, f"there is no queue {spec.queue!r}: use one of {names}")
    if len(state.jobs.rows) >= JOBS:
        return Refusal(
            Status.CONFLICT,
            f"the cluster holds {JOBS} jobs, which is its limit: wait for some to finish, "
            "or shorten `finished_retain`",
        )
    state.jobs.last_id += 1
    job = Job(
        state.jobs.last_id,
        author.user,
        replace(spec, script=b"", environment=b"", queue=queue.name),
        state.blobs.add(spec.script),
        state.blobs.add(spec.environment),
        JobState.HELD if spec.hold else JobState.PENDING,
        state.now_ms,
        reason=f"held by {author.user}" if spec.hold else "",
    )
    state.add_job(job)
    return Submitted(job.id)


def _is_same_job(state: State, job: Job, spec: JobSpec) -> bool:
    """What a shell passes on by itself may differ between two runs of one command."""
    queue = spec.queue or job.spec.queue
    asked = replace(spec, script=b"", environment=b"", umask=job.spec.umask, queue=queue)
    return asked == job.spec and spec.script == state.blobs.get(job.script)
