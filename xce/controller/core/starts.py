"""The start that a worker is sent for a job or a task."""

from msgspec.structs import replace

from xce.controller.core.serving import in_its_place
from xce.model.attempts import HostSlice, Task
from xce.model.jobs import Input, Job
from xce.model.site import SIGNAL_METHOD
from xce.model.worker_messages import StartAttempt, VolumeUse
from xce.state.launchers import launcher_at_start
from xce.state.tables import State


def time_limit_of(job: Job, task: Task | None) -> int:
    """A task ends with its job, and has a limit only to time the job's warning by."""
    spec = job.spec
    if task is None:
        return spec.time_limit_ms
    left_ms = spec.time_limit_ms - task.ran_before_ms
    # One that starts after the warning is how a job acts on it, and must not die of it.
    is_spared = task.follows_warning and left_ms <= spec.warning_ms
    return max(1, left_ms) if spec.warning_signal and spec.time_limit_ms and not is_spared else 0


def start_of(state: State, job: Job, task: Task | None, term: int, journal: str) -> StartAttempt:
    blobs, attempt, spec = state.blobs, job.attempts[-1], job.spec
    settings = state.config.settings
    rules, launcher = settings.workers, launcher_at_start(settings, spec.container)
    # Other hosts' GPUs are of no use to the worker, and could outgrow a frame.
    here = task.worker if task else attempt.worker
    hosts = tuple(
        HostSlice(each.worker, "", each.tasks, each.gpus if each.worker == here else ())
        for each in attempt.hosts
    )
    if task:
        spec = replace(
            spec,
            arguments=task.arguments,
            environment=blobs.get(task.environment),
            directory=task.directory,
            output=b"",
            error=b"",
            time_limit_ms=time_limit_of(job, task),
            pre_exec=b"",
            post_exec=b"",
            input=Input.NONE,
            after="",
            remote=None,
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
            may_be_root=job.may_be_root,
            max_processes=rules.max_processes,
            max_output_bytes=rules.max_output_bytes,
            limit_cpus=rules.limit_cpus,
            launcher=launcher,
        )
    spec = replace(
        spec,
        script=blobs.get(job.script),
        environment=blobs.get(job.environment),
        after="",
        remote=None,
    )
    spec = in_its_place(state, job, spec)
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
        may_be_root=job.may_be_root,
        max_processes=rules.max_processes,
        max_output_bytes=rules.max_output_bytes,
        limit_cpus=rules.limit_cpus,
        fetch_limits=settings.fetch if spec.fetch else None,
        volumes=tuple(
            VolumeUse(each, state.lending.loans.rows[each].name)
            for each in (job.tie.volumes if job.tie else ())
        ),
        launcher=launcher,
    )
