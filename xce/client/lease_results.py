"""What the clients return to executors."""

import os

from xce.client.result_base import Result, label_texts, to_cpus
from xce.client.session_results import Amounts
from xce.model import leases
from xce.model.attempts import AttemptId
from xce.model.job_ids import format_job_id
from xce.model.jobs import Remote


class Lease(Result):
    """A job to run on one node. Text that is not UTF-8 is as `os.fsdecode` gives it."""

    id: str  # The job's and its attempt's, as in `12:1`.
    job_id: str
    attempt: int
    node: str
    user: str
    name: str
    queue: str
    set: str | None
    priority: int
    amounts: Amounts
    time_limit_ms: int | None
    command: tuple[str, ...]  # With a script, only its arguments.
    script: str | None
    env: dict[str, str]
    cwd: str
    output: str | None
    error: str | None
    image: str | None
    labels: dict[str, str]
    tolerate: tuple[str, ...]
    namespace: str | None
    annotations: dict[str, str]
    expose: tuple[int, ...]
    executor_spec: bytes | None


class Renewal(Result):
    lease_ms: int  # No lease expires until this long after the call began.
    stop: tuple[str, ...]  # End these, and then return each.
    suspend: tuple[str, ...]  # All that should be suspended now.


def format_lease(attempt: AttemptId) -> str:
    return f"{format_job_id(attempt.job_id)}:{attempt.number}"


def lease_result(lease: leases.Lease) -> Lease:
    spec, remote = lease.spec, lease.spec.remote or Remote()
    entries = (os.fsdecode(each).partition("=") for each in spec.environment.split(b"\0") if each)
    resources = {each.name: each.amount for each in spec.resources}
    return Lease(
        id=format_lease(lease.attempt),
        job_id=format_job_id(lease.attempt.job_id),
        attempt=lease.attempt.number,
        node=lease.node,
        user=lease.user,
        name=spec.name,
        queue=spec.queue,
        set=spec.job_set or None,
        priority=spec.priority,
        amounts=Amounts(to_cpus(spec.millicpus), spec.memory_bytes, spec.gpus, resources),
        time_limit_ms=spec.time_limit_ms or None,
        command=tuple(map(os.fsdecode, spec.arguments)),
        script=os.fsdecode(spec.script) or None,
        env={name: value for name, _, value in entries},
        cwd=os.fsdecode(spec.directory),
        output=os.fsdecode(spec.output) or None,
        error=os.fsdecode(spec.error) or None,
        image=spec.container.image if spec.container else None,
        labels={label.name: label.value for label in spec.labels},
        tolerate=label_texts(spec.tolerations),
        namespace=remote.namespace or None,
        annotations={label.name: label.value for label in remote.annotations},
        expose=remote.expose,
        executor_spec=remote.spec or None,
    )


def renewal_result(renewal: leases.Renewal) -> Renewal:
    stop, suspend = (
        tuple(map(format_lease, renewal.stop)),
        tuple(map(format_lease, renewal.suspend)),
    )
    return Renewal(renewal.lease_ms, stop, suspend)
