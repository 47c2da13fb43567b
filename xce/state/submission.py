"""Accepting a job."""

import hashlib

import msgspec
from msgspec.structs import replace

from xce.model.commands import SubmitJob
from xce.model.errors import InvalidInput, Refused, Status
from xce.model.identity import Identity
from xce.model.index_ranges import Indexes
from xce.model.jobs import Job, JobSpec, JobState
from xce.model.limits import JOBS
from xce.model.messages import Submitted
from xce.model.session_ids import format_reservation
from xce.model.site import Queue
from xce.model.text import quoted
from xce.model.units import format_duration
from xce.model.validation import check_spec
from xce.state.allowances import check_may_submit
from xce.state.arrays import untouched
from xce.state.dependencies import Binder, settled
from xce.state.grants import check_within_quota
from xce.state.launchers import checked_launcher
from xce.state.lookup import existing_reservation, is_operator, is_over, may_be_root
from xce.state.tables import State

_NAMES_SHOWN = 20
_SHORT_COMMAND_BYTES = 1024
# What a shell passes on by itself, and a time such as "+1h", may differ between two runs of one
# command.
_INCIDENTAL = frozenset({"environment", "umask", "origin", "begin_ms"})


def submit_job(state: State, command: SubmitJob, author: Identity) -> Submitted:
    return Submitted(submit(state, command, author))


def submit(state: State, command: SubmitJob, author: Identity) -> int:
    spec, jobs = command.spec, state.jobs
    check_takes_jobs(state)
    check_spec(spec)
    fingerprint = fingerprint_of(spec) if spec.key else 0
    if spec.key and (job_id := job_with_key(state, author.user, spec.key, fingerprint)):
        return job_id
    queue = queue_for(state, queue_name_of(state, spec), author.user)
    stored = fitted_to(state, queue, replace(spec, script=b"", environment=b""), author)
    check_has_room(state, 1)
    job_id, size = jobs.last_id + 1, len(Indexes(spec.array)) if spec.array else 0
    # Each element gets a copy of the command once it has run.
    copies_bytes = size * max(0, sum(map(len, spec.arguments)) - _SHORT_COMMAND_BYTES)
    check_may_submit(state, author.user, 1, len(spec.script) + copies_bytes)
    condition = command.condition
    if condition is not None:
        condition = Binder(jobs, command.past, job_id, author.user, size).bind(condition)
    job = new_job(state, spec, stored, author)
    if size or condition or fingerprint:
        array = untouched(size, job.state, job.reason) if size else None
        job = replace(job, condition=condition, array=array, fingerprint=fingerprint)
    jobs.last_id = job_id
    state.put_job(settled(state, job) if condition else job)
    return job_id


def new_job(state: State, spec: JobSpec, stored: JobSpec, author: Identity) -> Job:
    """With the next id. Its blobs are added, so nothing may be refused after this."""
    return Job(
        state.jobs.last_id + 1,
        author.user,
        stored,
        state.blobs.add(spec.script),
        state.blobs.add(spec.environment),
        JobState.HELD if spec.hold else JobState.PENDING,
        state.now_ms,
        reason=f"held by {author.user}" if spec.hold else "",
        not_before_ms=earliest_start(state, state.site.queues[stored.queue], spec, state.now_ms),
        may_be_root=may_be_root(author),
    )


def foreseen_job(state: State, spec: JobSpec, author: Identity) -> Job | None:
    """What a submit would make if it were the next entry, if that job could start at once."""
    if spec.array or spec.after or spec.hold or spec.reservation:
        return None
    try:
        queue = queue_for(state, spec.queue or state.site.default_queue, author.user)
        stored = fitted_to(state, queue, spec, author)
    except (InvalidInput, Refused):
        return None
    if spec.begin_ms or queue.schedule_delay_ms:
        return None
    return Job(state.jobs.last_id + 1, author.user, stored, 0, 0, JobState.PENDING, state.now_ms)


def check_takes_jobs(state: State) -> None:
    if state.lineage.awaits_restore:
        raise Refused(
            Status.CONFLICT,
            "this cluster takes no jobs until an admin has restored a backup into it: try later",
        )


def check_has_room(state: State, count: int) -> None:
    if len(state.jobs.rows) + count > JOBS:
        raise Refused(
            Status.CONFLICT,
            f"the cluster holds {JOBS} jobs at most: wait for some to finish, "
            "or shorten `finished_retain`",
        )


def job_with_key(state: State, user: str, key: str, fingerprint: int) -> int:
    """Zero if the key is new. Raises `Refused` if it was given to a different job."""
    job_id = state.jobs.keys.get((user, key), 0)
    if job_id and state.jobs.rows[job_id].fingerprint != fingerprint:
        raise Refused(
            Status.CONFLICT,
            f"the key {key!r} belongs to job {job_id}, which was submitted with another "
            "command, directory or options: use a new key",
        )
    return job_id


def queue_name_of(state: State, spec: JobSpec) -> str:
    if spec.reservation and not spec.queue:
        return existing_reservation(state, spec.reservation).queue
    return spec.queue or state.site.default_queue


def _check_inside(state: State, spec: JobSpec, queue: Queue, user: str) -> None:
    reservation, shown = (
        existing_reservation(state, spec.reservation),
        format_reservation(spec.reservation),
    )
    if reservation.user != user:
        problem = f"reservation {shown} is {reservation.user}'s, and takes only their jobs"
        raise Refused(Status.FORBIDDEN, f"{problem}: make your own with `xce reserve`")
    if is_over(state, reservation):
        raise Refused(Status.CONFLICT, f"reservation {shown} is over: make a new one")
    if queue.name != reservation.queue:
        raise InvalidInput(
            f"reservation {shown} is in queue {reservation.queue}: leave out --queue"
        )


def queue_for(state: State, name: str, user: str) -> Queue:
    """Raises `Refused` unless the queue takes the user's jobs now."""
    queue = state.site.queues.get(name)
    if queue is None:
        names = ", ".join(list(state.site.queues)[:_NAMES_SHOWN])
        raise Refused(Status.NOT_FOUND, f"there is no queue {name!r}: use one of {names}")
    if not state.is_open(queue):
        switch = state.switches.get(name)
        why = f" ({switch.reason})" if switch and switch.reason else ""
        raise Refused(
            Status.CONFLICT, f"queue {name} is closed{why}: `xce queues` lists the others"
        )
    if queue.users and not state.site.user_groups.admits(queue.users, user):
        problem = f"{user} may not use queue {name}: choose another, or ask an admin"
        raise Refused(Status.FORBIDDEN, problem)
    return queue


def fitted_to(
    state: State,
    queue: Queue,
    spec: JobSpec,
    author: Identity,
    *,
    had_priority: int = 0,
    owner: str = "",
) -> JobSpec:
    """Fill in the queue's defaults. Raises `InvalidInput` or `Refused` for what is not allowed."""
    if spec.reservation:
        _check_inside(state, spec, queue, owner or author.user)
    if spec.tier:
        check_within_quota(state, owner or author.user, (spec,), "the job")
    time_limit_ms = spec.time_limit_ms or queue.default_time_ms or queue.max_time_ms
    if 0 < queue.max_time_ms < time_limit_ms:
        raise InvalidInput(
            f"queue {queue.name} allows {format_duration(queue.max_time_ms)} at most, not "
            f"{format_duration(time_limit_ms)}: shorten --time, or choose another queue"
        )
    is_urgent = spec.priority > max(queue.max_priority, had_priority)
    if is_urgent and not is_operator(state, author, queue.name):
        raise InvalidInput(
            f"queue {queue.name} allows a priority of {queue.max_priority} at most: "
            "lower it, or ask an operator"
        )
    if spec.warning_signal and not spec.warning_ms < time_limit_ms:
        raise InvalidInput("a warning comes before a time limit: give a --time that is longer")
    if spec.retry_memory_percent and not spec.memory_bytes:
        raise InvalidInput("--retry-mem multiplies the job's memory: give --mem too")
    if spec.array_cap and not spec.array:
        raise InvalidInput("only a whole array has a running cap")
    if spec.checkpoint_method and spec.checkpoint_method not in state.site.methods:
        raise InvalidInput(no_such_method(state, spec.checkpoint_method))
    if spec.container:
        checked_launcher(state.config.settings, spec.container)
    if (queue.name, time_limit_ms) == (spec.queue, spec.time_limit_ms):
        return spec
    return replace(spec, queue=queue.name, time_limit_ms=time_limit_ms)


def no_such_method(state: State, name: str) -> str:
    names = ", ".join(list(state.site.methods)[:_NAMES_SHOWN])
    return f"there is no checkpoint method {quoted(name)}: use one of {names}"


def earliest_start(state: State, queue: Queue, spec: JobSpec, submitted_ms: int) -> int:
    start_ms = max(spec.begin_ms, submitted_ms + queue.schedule_delay_ms)
    return start_ms if start_ms > state.now_ms else 0


def fingerprint_of(spec: JobSpec) -> int:
    """Of the fields that were given, so that a release with more fields comes to the same."""
    blank = JobSpec()
    given = [
        (name, getattr(spec, name))
        for name in spec.__struct_fields__
        if name not in _INCIDENTAL and getattr(spec, name) != getattr(blank, name)
    ]
    return int.from_bytes(hashlib.sha256(msgspec.msgpack.encode(given)).digest()[:7])
