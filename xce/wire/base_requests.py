"""Translates requests that use only the base protocol's fields into the model's messages.

Whatever such a request asks for is either honoured or named in a refusal, never dropped.
"""

from collections.abc import Callable

from xce.model.base_scheduler import JoinAsScheduler, ReadTable, SchedulerTable
from xce.model.jobs import ActionOptions, IndexRange, JobAction, JobFilter, JobSpec
from xce.model.launch import Container
from xce.model.messages import (
    ApplyConfig,
    ControlJobs,
    ListJobs,
    ListQueues,
    ListWorkers,
    Ping,
    Probe,
    ShowConfig,
    Submit,
)
from xce.model.worker_messages import Heartbeat, Join
from xce.model.workers import HostFacts
from xce.wire.base_commands import shell_arguments, working_directory
from xce.wire.base_scheduling import read_cleared, read_reasons, read_table_match
from xce.wire.base_updates import read_job_usage, read_resource_values
from xce.wire.bindings import JOBS_TABLE, WORKERS_TABLE
from xce.wire.bounds import Allowance, NotServed
from xce.wire.loading import Reader, fields_at
from xce.wire.routes import Read, member_of

(_SUBMIT,) = fields_at("", "submit")
_JOB_ID, _ARRAY_SIZE, _DESCRIPTION, _SPEC = fields_at(
    "submit", "jobId", "arraySize", "description", "spec"
)

_CLIENT_ROLE, _WORKER_ROLE, _SCHEDULER_ROLE, _API_ROLE = 0, 1, 2, 4
_ENDING_SIGNALS = (0, 9, 15)  # None, SIGKILL and SIGTERM.
# SIGSTOP and SIGCONT. Sent as they are, they would leave the job's state untrue.
_SIGNAL_ACTIONS = {19: JobAction.SUSPEND, 18: JobAction.RESUME}

_UNSERVED_IN_LAUNCH = {
    "queuePreExec": "a queue's pre-exec command",
    "queuePostExec": "a queue's post-exec command",
}


def read_submit(read_extended: Read, root: Reader, allowance: Allowance) -> object:
    submit = root._get_by_field(_SUBMIT)
    unserved = []
    if submit._get_by_field(_JOB_ID):
        unserved.append("a chosen job id")
    if not submit._has_by_field(_SPEC):
        return _described_submit(submit, unserved)
    if submit._get_by_field(_ARRAY_SIZE) > 1:
        unserved.append("both a spec and an array size")
    if submit._has_by_field(_DESCRIPTION):
        unserved.append("both a spec and a description")
    _refuse_submit(unserved)
    return read_extended(root, allowance)


def _described_submit(submit: Reader, unserved: list[str]) -> Submit:
    description = submit.description
    launch = description.launch
    if submit._has("request"):
        unserved.append("a request id but no spec")
    if description.userGroup:
        unserved.append("a user group")
    unserved += [what for name, what in _UNSERVED_IN_LAUNCH.items() if launch._get(name)]
    _refuse_submit(unserved)
    size, minimum_tasks = submit.arraySize, description.minimumTasks or 1
    image, launcher = launch.launcherData.strip(), launch.launcher.strip()
    spec = JobSpec(
        arguments=shell_arguments(launch.cmdline),
        directory=working_directory(launch.home, launch.directory),
        name=description.name,
        queue=description.queue,
        project=description.project,
        require=description.requirement,
        minimum_tasks=minimum_tasks,
        maximum_tasks=description.maximumTasks or minimum_tasks,
        array=(IndexRange(1, size),) if size > 1 else (),
        description=description.comment,
        pre_exec=launch.preExec.encode(),
        post_exec=launch.postExec.encode(),
        container=Container(image, launcher) if image or launcher else None,
    )
    return Submit(spec)


def _refuse_submit(unserved: list[str]) -> None:
    if unserved:
        raise NotServed("a jobsub with " + " and ".join(unserved))


def read_join(read_extended: Read, root: Reader, allowance: Allowance) -> object:
    join = root.join
    role = join.role.raw
    if role in (_CLIENT_ROLE, _API_ROLE):
        return Ping()
    if role == _SCHEDULER_ROLE:
        if join._has("journal") or join._has("attempts"):
            raise NotServed("a scheduler's join with a journal or attempts")
        return JoinAsScheduler()
    if role != _WORKER_ROLE:
        raise NotServed(f"a join in role {role}")
    if member_of(join) == "facts":
        return read_extended(root, allowance)
    if join._has("journal") or join._has("attempts"):
        raise NotServed("a join with a journal but no host facts")
    return Join(HostFacts(cpus=0, memory_bytes=0))


def read_apply_config(read_extended: Read, root: Reader, allowance: Allowance) -> object:
    try:
        request = read_extended(root, allowance)
    except UnicodeDecodeError:
        raise NotServed("a configuration that is not UTF-8") from None
    assert isinstance(request, ApplyConfig)
    if digest := root.applyConfig.sha256:
        import hashlib  # Slow to import, and clients never come here.

        if digest != hashlib.sha256(request.text.encode()).digest():
            raise NotServed("a configuration that does not match its SHA-256")
    return request


def _read_match(get: Reader, _: Allowance) -> ListJobs | ListWorkers | ReadTable:
    table, match = get.table, get.match
    kind = member_of(match)
    if table in tuple(SchedulerTable):
        return read_table_match(SchedulerTable(table), match, kind)
    if table not in (JOBS_TABLE, WORKERS_TABLE):
        raise NotServed(f"a get of table {table}")
    if kind == "all":
        return ListJobs() if table == JOBS_TABLE else ListWorkers()
    if kind == "worker":
        name = match.worker
        if table == JOBS_TABLE:
            return ListJobs(filter=JobFilter(worker=name))
        return ListWorkers(name=name)
    if kind == "jobId" and table == JOBS_TABLE:
        return ListJobs(job_ids=(match.jobId,))
    raise NotServed(f"a get of table {table} that matches by {kind}")


def _read_signal(control: Reader, _: Allowance) -> ControlJobs:
    job_ids, signal = (control.jobId,), control.signal
    number = signal.number
    if not signal.force:
        if number in _SIGNAL_ACTIONS:
            return ControlJobs(_SIGNAL_ACTIONS[number], job_ids)
        return ControlJobs(JobAction.SIGNAL, job_ids, number)
    if number not in _ENDING_SIGNALS:
        raise NotServed(f"a forced jobcontrol with signal {number}")
    return ControlJobs(JobAction.FORCE_END, job_ids)


def _read_checkpoint(control: Reader, _: Allowance) -> ControlJobs:
    asked = control.checkpoint
    options = ActionOptions(method=asked.method, kill=bool(asked.kill))
    return ControlJobs(JobAction.CHECKPOINT, (control.jobId,), options=options)


def _always(body: object) -> Read:
    return lambda _holder, _allowance: body


# By opcode and path: forms that no binding writes.
BASE_FORMS: dict[tuple[str, str], Read] = {
    ("hello", "greeting"): _always(Probe()),
    ("hello", "none"): _always(Probe()),
    ("heartbeat", "none"): _always(Heartbeat()),
    ("clusterconf", "none"): _always(ListQueues()),
    ("replConfig", "none"): _always(ShowConfig()),
    ("get", "get.byMatch"): _read_match,
    ("jobcontrol", "jobControl.signal"): _read_signal,
    ("jobcontrol", "jobControl.checkpoint"): _read_checkpoint,
    ("setpreason", "setPendingReasons"): read_reasons,
    ("clrpreason", "clearPendingReasons"): read_cleared,
    ("update", "update.resourceValues"): read_resource_values,
    ("update", "update.jobUsage"): read_job_usage,
    ("jobrusage", "update.jobUsage"): read_job_usage,
}

# Messages whose struct has a base form too. Each reader is handed the binding's own.
SHARED_FORMS: dict[type, Callable[[Read, Reader, Allowance], object]] = {
    Submit: read_submit,
    Join: read_join,
    ApplyConfig: read_apply_config,
}
