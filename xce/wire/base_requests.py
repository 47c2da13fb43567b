"""Translates requests that use only the base protocol's fields into the model's messages.

Whatever such a request asks for is either honoured or named in a refusal, never dropped.
"""

import posixpath
from collections.abc import Callable

from xce.model.jobs import JobAction, JobSpec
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
from xce.wire.bindings import JOBS_TABLE, WORKERS_TABLE
from xce.wire.bounds import Allowance, NotServed
from xce.wire.job_rows import SHELL_PREFIX
from xce.wire.loading import Reader, fields_at
from xce.wire.routes import Read, member_of

(_SUBMIT,) = fields_at("", "submit")
_JOB_ID, _ARRAY_SIZE, _DESCRIPTION, _SPEC = fields_at(
    "submit", "jobId", "arraySize", "description", "spec"
)

_CLIENT_ROLE, _WORKER_ROLE = 0, 1
_ENDING_SIGNALS = (0, 9, 15)  # None, SIGKILL and SIGTERM.

_UNSERVED_IN_DESCRIPTION = {
    "userGroup": "a user group",
    "comment": "a description",
    "requirement": "a resource requirement",
}
_UNSERVED_IN_LAUNCH = {
    "launcherData": "launcher data",
    "launcher": "a launch type",
    "queuePreExec": "a queue's pre-exec command",
    "queuePostExec": "a queue's post-exec command",
    "preExec": "a pre-exec command",
    "postExec": "a post-exec command",
}


def read_submit(read_extended: Read, root: Reader, allowance: Allowance) -> object:
    submit = root._get_by_field(_SUBMIT)
    unserved = []
    if submit._get_by_field(_JOB_ID):
        unserved.append("a chosen job id")
    if submit._get_by_field(_ARRAY_SIZE) > 1:
        unserved.append("an array size above 1")
    if not submit._has_by_field(_SPEC):
        return _described_submit(submit, unserved)
    if submit._has_by_field(_DESCRIPTION):
        unserved.append("both a spec and a description")
    _refuse_submit(unserved)
    return read_extended(root, allowance)


def _described_submit(submit: Reader, unserved: list[str]) -> Submit:
    description = submit.description
    launch = description.launch
    if submit._has("request"):
        unserved.append("a request id but no spec")
    if max(description.minimumTasks, description.maximumTasks) > 1:
        unserved.append("several tasks")
    unserved += [what for name, what in _UNSERVED_IN_DESCRIPTION.items() if description._get(name)]
    unserved += [what for name, what in _UNSERVED_IN_LAUNCH.items() if launch._get(name)]
    _refuse_submit(unserved)
    command, home, directory = launch.cmdline, launch.home, launch.directory
    spec = JobSpec(
        arguments=(*SHELL_PREFIX, command.encode()) if command else (),
        directory=(posixpath.join(home, directory) if directory else home).encode(),
        name=description.name,
        queue=description.queue,
        project=description.project,
    )
    return Submit(spec)


def _refuse_submit(unserved: list[str]) -> None:
    if unserved:
        raise NotServed("a jobsub with " + " and ".join(unserved))


def read_join(read_extended: Read, root: Reader, allowance: Allowance) -> object:
    join = root.join
    role = join.role.raw
    if role == _CLIENT_ROLE:
        return Ping()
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


def _read_match(get: Reader, _: Allowance) -> ListJobs | ListWorkers:
    table, match = get.table, get.match
    kind = member_of(match)
    if table not in (JOBS_TABLE, WORKERS_TABLE):
        raise NotServed(f"a get of table {table}")
    if kind == "all":
        return ListJobs() if table == JOBS_TABLE else ListWorkers()
    if kind == "worker":
        name = match.worker
        return ListJobs(worker=name) if table == JOBS_TABLE else ListWorkers(name=name)
    if kind == "jobId" and table == JOBS_TABLE:
        return ListJobs(job_ids=(match.jobId,))
    raise NotServed(f"a get of table {table} that matches by {kind}")


def _read_signal(control: Reader, _: Allowance) -> ControlJobs:
    job_ids, signal = (control.jobId,), control.signal
    number = signal.number
    if not signal.force:
        return ControlJobs(JobAction.SIGNAL, job_ids, number)
    if number not in _ENDING_SIGNALS:
        raise NotServed(f"a forced jobcontrol with signal {number}")
    return ControlJobs(JobAction.FORCE_END, job_ids)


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
}

# Messages whose struct has a base form too. Each reader is handed the binding's own.
SHARED_FORMS: dict[type, Callable[[Read, Reader, Allowance], object]] = {
    Submit: read_submit,
    Join: read_join,
    ApplyConfig: read_apply_config,
}
