"""The start that a worker is sent for a job or a task."""

from msgspec.structs import replace

from xce.model.attempts import HostSlice, Task
from xce.model.jobs import Input, Job
from xce.model.site import SIGNAL_METHOD
from xce.model.worker_messages import StartAttempt
from xce.state.tables import State

_START_OVERHEAD_BYTES = 4096  # Stands for its paths and names, and for the time to encode it.


def start_of(state: State, job: Job, task: Task | None, term: int, journal: str) -> StartAttempt:
    blobs, attempt, spec = state.blobs, job.attempts[-1], job.spec
    hosts = tuple(HostSlice(each.worker, "", each.tasks, each.gpus) for each in attempt.hosts)
    if task:
        spec = replace(
            spec,
            arguments=task.arguments,
            environment=blobs.get(task.environment),
            directory=task.directory,
            output=b"",
            error=b"",
            time_limit_ms=0,  # It ends with its job.
            pre_exec=b"",
            post_exec=b"",
            warning_signal=0,
            input=Input.NONE,
            after="",
        )
        return StartAttempt(
            term,
            journal,
            job.id,
            attempt.number,
            job.user,
            spec,
            task.number,
            hosts,
            task.rank,
            task.size,
        )
    spec = replace(
        spec, script=blobs.get(job.script), environment=blobs.get(job.environment), after=""
    )
    queue = state.site.queues[spec.queue]
    method = job.checkpoint.method if job.checkpoint else spec.checkpoint_method or SIGNAL_METHOD
    return StartAttempt(
        term,
        journal,
        job.id,
        attempt.number,
        job.user,
        spec,
        hosts=hosts,
        queue_pre_exec=queue.pre_exec.encode(),
        queue_post_exec=queue.post_exec.encode(),
        method=state.site.methods.get(method),
        restart=job.checkpoint,
    )


def size_of(start: StartAttempt) -> int:
    spec = start.spec
    arguments = sum(map(len, spec.arguments)) + 16 * len(spec.arguments)
    hosts = 64 * len(start.hosts)
    return _START_OVERHEAD_BYTES + len(spec.script) + len(spec.environment) + arguments + hosts
