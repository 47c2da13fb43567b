"""What the clients return about jobs. Attributes are named as in the output of `--json`."""

import os
from datetime import datetime

from xce.client.result_base import Result, label_texts, optional_time, to_cpus, to_time
from xce.client.timeline import timeline_of
from xce.model import attempts, jobs, launch
from xce.model.job_ids import array_of, format_job_id, index_of, is_element
from xce.model.session_ids import format_reservation, format_session
from xce.model.signals import split_aimed
from xce.model.views import JobView

_NO_CONTAINER = launch.Container("")
_NOT_REMOTE = jobs.Remote()


class Allocation(Result):
    """What an attempt has on one worker."""

    worker: str
    tasks: int
    gpus: tuple[int, ...]


class Usage(Result):
    """Live while an attempt runs, and final afterwards."""

    cpu_ms: int
    mem: int
    peak_mem: int
    pids: tuple[int, ...]


class Attempt(Result):
    """One run of a job."""

    number: int
    worker: str  # Where the job's own process runs.
    ending: str | None
    exit_code: int | None
    signal: int | None
    reason: str
    started_at: datetime
    finished_at: datetime | None
    hosts: tuple[Allocation, ...]
    usage: Usage
    suspended_ms: int
    post_exit_code: int | None


class Event(Result):
    at: datetime
    user: str | None  # None for the cluster itself.
    text: str


class Checkpoint(Result):
    method: str
    user: str
    taken_at: datetime
    directory: str


class File(Result):
    name: str
    kind: str  # `file`, `directory` or `other`. A link is what it leads to.
    size: int
    modified_at: datetime | None


class Fetch(Result):
    """A file that is fetched before a job starts."""

    url: str
    checksum: str | None
    to: str | None
    extract: bool
    executable: bool
    cache: bool


class Volume(Result):
    source: str  # On the host.
    target: str  # In the container.
    writable: bool


class Job(Result):
    """A job as it was when it was read. Text that is not UTF-8 is as `os.fsdecode` gives it."""

    id: str
    name: str
    state: str
    exit_code: int | None  # 128 + the signal, if one ended it.
    signal: int | None
    reason: str  # Why it waits, or why it did not succeed.
    cause: str | None  # Why it waits, for programs.
    queue: str
    user: str
    project: str
    set: str | None
    description: str
    labels: dict[str, str]
    workers: tuple[str, ...]  # Where it runs, or last ran.
    attempt: int  # The number of its latest.
    submitted_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    array: str | None  # An array's indexes,
    array_cap: int | None
    counts: dict[str, int] | None  # and its elements by state.
    array_id: str | None  # An element's array,
    array_index: int | None  # and its index.
    command: tuple[str, ...]  # With a script, only its arguments.
    has_script: bool
    cwd: str
    output: str | None
    error: str | None
    overwrite: str | None  # `output`, `error` or `both`.
    dialect: str | None
    origin: str
    priority: int
    cpus: float
    mem: int
    gpus: int
    resources: dict[str, int]
    require: str | None
    tolerate: tuple[str, ...]
    constraints: tuple[str, ...]
    dedicated: bool
    tier: str
    ports: dict[str, int | None]  # Each has a number once the job is placed.
    min_tasks: int
    max_tasks: int
    after: str | None
    begin: datetime | None
    time_limit_ms: int | None
    warn_signal: int | None
    warn_aim: str | None  # `all`, `first` or `tasks`.
    warn_ms: int | None
    retries: int
    retry_mem: float | None
    pre_exec: str | None
    post_exec: str | None
    checkpoint_method: str | None
    checkpoint: Checkpoint | None  # What its next attempt restarts from.
    on_partition: str
    partition_delay_ms: int | None
    fetch: tuple[Fetch, ...]
    image: str | None
    launcher: str | None
    volumes: tuple[Volume, ...]
    launcher_options: tuple[str, ...]
    key: str | None
    reservation: str | None  # That it runs inside,
    holds_for: str | None  # or whose placeholder it is.
    session: str | None  # Of its framework or its holder.
    namespace: str | None
    annotations: dict[str, str]
    expose: tuple[int, ...]
    executor_spec: bytes | None
    usage: Usage | None
    attempts: tuple[Attempt, ...]
    timeline: tuple[Event, ...]

    def __hash__(self) -> int:
        return hash((self.id, self.state))  # Its dicts can't be hashed.

    @property
    def finished(self) -> bool:
        return jobs.JobState[self.state.upper()] in jobs.FINAL_STATES


def constraint_text(constraint: jobs.Constraint) -> str:
    if constraint.limit:
        return f"at most {constraint.limit} per {constraint.label}"
    return f"{constraint.label}{'!=' if constraint.negated else '='}{','.join(constraint.values)}"


def _fetch_result(fetch: launch.Fetch) -> Fetch:
    checksum, to = fetch.checksum or None, fetch.to or None
    return Fetch(fetch.url, checksum, to, fetch.extract, fetch.executable, fetch.cache)


def _volume_result(volume: launch.Volume) -> Volume:
    return Volume(os.fsdecode(volume.source), os.fsdecode(volume.target), volume.writable)


def _exit_code(code: int) -> int | None:
    return None if code == attempts.NO_EXIT_CODE else code


def _attempt_result(attempt: attempts.Attempt) -> Attempt:
    usage = attempt.usage
    return Attempt(
        number=attempt.number,
        worker=attempt.worker,
        ending=attempt.ending.name.lower() if attempt.ending else None,
        exit_code=_exit_code(attempt.exit_code),
        signal=attempt.signal or None,
        reason=attempt.reason,
        started_at=to_time(attempt.started_ms),
        finished_at=optional_time(attempt.finished_ms),
        hosts=tuple(Allocation(host.worker, host.tasks, host.gpus) for host in attempt.hosts),
        usage=Usage(usage.cpu_ms, usage.memory_bytes, usage.peak_memory_bytes, usage.pids),
        suspended_ms=attempt.suspended_ms,
        post_exit_code=_exit_code(attempt.post_exit_code),
    )


def _checkpoint_result(taken: attempts.Checkpoint) -> Checkpoint:
    directory = os.fsdecode(taken.directory)
    return Checkpoint(taken.method, taken.user, to_time(taken.finished_ms), directory)


def _counts(array: jobs.ArrayProgress) -> dict[str, int]:
    return {state.name.lower(): array.count(state) for state in jobs.JobState}


def _indexes(spec: jobs.JobSpec) -> str:
    from xce.model.index_ranges import format_array

    return format_array(spec.array)


def job_result(view: JobView) -> Job:
    spec = view.spec
    runs = tuple(map(_attempt_result, view.attempts))
    # A job that waits for a retry has not ended and is nowhere, whatever its last attempt did.
    waiting = view.state in jobs.WAITING_STATES
    current = runs[-1] if runs and not waiting else None
    numbers = view.attempts[-1].hosts[0].ports if current else ()
    container, remote = spec.container or _NO_CONTAINER, spec.remote or _NOT_REMOTE
    warn_signal, warn_aim = split_aimed(spec.warning_signal)
    return Job(
        id=format_job_id(view.id),
        name=spec.name,
        state=view.state.name.lower(),
        exit_code=current.exit_code if current else None,
        signal=current.signal if current else None,
        reason=view.reason,
        cause=view.cause.name.lower() if view.cause else None,
        queue=spec.queue,
        user=view.user,
        project=spec.project,
        set=spec.job_set or None,
        description=spec.description,
        labels={label.name: label.value for label in spec.labels},
        workers=tuple(host.worker for host in current.hosts) if current else (),
        attempt=runs[-1].number if runs else 0,
        submitted_at=to_time(view.submitted_ms),
        started_at=current.started_at if current else None,
        finished_at=optional_time(view.finished_ms),
        array=_indexes(spec) if spec.array else None,
        array_cap=(spec.array_cap or None) if view.array else None,
        counts=_counts(view.array) if view.array else None,
        array_id=str(array_of(view.id)) if is_element(view.id) else None,
        array_index=index_of(view.id) if is_element(view.id) else None,
        command=tuple(map(os.fsdecode, spec.arguments)),
        has_script=view.has_script,
        cwd=os.fsdecode(spec.directory),
        output=os.fsdecode(spec.output) or None,
        error=os.fsdecode(spec.error) or None,
        overwrite=spec.overwrite.name.lower() if spec.overwrite else None,
        dialect=spec.dialect.name.lower() if spec.dialect else None,
        origin=spec.origin,
        priority=spec.priority,
        cpus=to_cpus(spec.millicpus),
        mem=spec.memory_bytes,
        gpus=spec.gpus,
        resources={resource.name: resource.amount for resource in spec.resources},
        require=spec.require or None,
        tolerate=label_texts(spec.tolerations),
        constraints=tuple(map(constraint_text, spec.constraints)),
        dedicated=spec.dedicated,
        tier=spec.tier.name.lower(),
        ports=dict.fromkeys(spec.ports) | dict(zip(spec.ports, numbers, strict=False)),
        min_tasks=spec.minimum_tasks,
        max_tasks=spec.maximum_tasks,
        after=spec.after or None,
        begin=optional_time(spec.begin_ms),
        time_limit_ms=spec.time_limit_ms or None,
        warn_signal=warn_signal or None,
        warn_aim=warn_aim.name.lower() if warn_signal else None,
        warn_ms=spec.warning_ms if spec.warning_signal else None,
        retries=spec.retries,
        retry_mem=spec.retry_memory_percent / 100 or None,
        pre_exec=os.fsdecode(spec.pre_exec) or None,
        post_exec=os.fsdecode(spec.post_exec) or None,
        checkpoint_method=spec.checkpoint_method or None,
        checkpoint=_checkpoint_result(view.checkpoint) if view.checkpoint else None,
        on_partition=spec.on_partition.name.lower(),
        partition_delay_ms=spec.partition_delay_ms or None,
        fetch=tuple(map(_fetch_result, spec.fetch)),
        image=container.image or None,
        launcher=container.launcher or None,
        volumes=tuple(map(_volume_result, container.volumes)),
        launcher_options=label_texts(container.parameters),
        key=spec.key or None,
        reservation=format_reservation(spec.reservation) if spec.reservation else None,
        holds_for=format_reservation(view.holds_for) if view.holds_for else None,
        session=format_session(view.session) if view.session else None,
        namespace=remote.namespace or None,
        annotations={label.name: label.value for label in remote.annotations},
        expose=remote.expose,
        executor_spec=remote.spec or None,
        usage=current.usage if current else None,
        attempts=runs,
        timeline=tuple(
            Event(to_time(event.at_ms), event.user or None, event.text)
            for event in timeline_of(view)
        ),
    )
