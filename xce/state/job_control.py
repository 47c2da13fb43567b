"""Cancelling, signalling, holding and releasing jobs."""

from msgspec.structs import replace

from xce.model.commands import ActOnJobs
from xce.model.errors import Refusal, Status
from xce.model.identity import Identity, Role
from xce.model.jobs import FINAL_STATES, PLACED_STATES, Cancellation, Job, JobAction, JobState
from xce.model.limits import KILL_GRACE_MS, PENDING_SIGNALS
from xce.model.messages import Controlled, JobRefusal
from xce.state.attempts import lose_attempt
from xce.state.tables import State

# Linux's numbers, spelled out so that no controller's platform can change what `apply` does.
_SIGINT, _SIGKILL, _SIGTERM, _HIGHEST_SIGNAL = 2, 9, 15, 64


def act_on_jobs(state: State, command: ActOnJobs, author: Identity) -> Controlled | Refusal:
    if command.action is JobAction.SIGNAL and not 1 <= command.signal <= _HIGHEST_SIGNAL:
        return Refusal(Status.INVALID, f"a signal is a number from 1 to {_HIGHEST_SIGNAL}")
    if command.action is JobAction.FORCE_END and author.role is not Role.ADMIN:
        return Refusal(Status.FORBIDDEN, "only an admin may force a job to end")
    refused = []
    for job_id in dict.fromkeys(command.job_ids):
        job = find_own_job(state, job_id, author)
        if refusal := job if isinstance(job, Refusal) else _act(state, job, command, author.user):
            refused.append(JobRefusal(job_id, refusal))
    if refused and len(command.job_ids) == 1:
        return refused[0].refusal
    return Controlled(tuple(refused))


def no_such_job(state: State, job_id: int) -> Refusal:
    if 1 <= job_id <= state.jobs.last_id:
        problem = f"job {job_id} is no longer kept: finished jobs stay for `finished_retain`"
    else:
        problem = f"there is no job {job_id}: `xce jobs --all` lists the jobs"
    return Refusal(Status.NOT_FOUND, problem)


def find_own_job(state: State, job_id: int, asker: Identity) -> Job | Refusal:
    job = state.jobs.rows.get(job_id)
    if job is None:
        return no_such_job(state, job_id)
    if asker.role not in (Role.OPERATOR, Role.ADMIN) and asker.user != job.user:
        return Refusal(Status.FORBIDDEN, f"job {job_id} is {job.user}'s: ask them or an operator")
    return job


def _act(state: State, job: Job, command: ActOnJobs, user: str) -> Refusal | None:
    if job.state in FINAL_STATES:
        ended_as = job.state.name.lower()
        return Refusal(Status.CONFLICT, f"job {job.id} has already finished ({ended_as})")
    is_placed = job.state in PLACED_STATES
    match command.action:
        case JobAction.HOLD if is_placed:
            return _conflict(job, "only a job that has not started can be held")
        case JobAction.HOLD:
            state.put_job(replace(job, state=JobState.HELD, reason=f"held by {user}"))
        case JobAction.RELEASE if job.state is not JobState.HELD:
            return _conflict(job, "only a held job can be released")
        case JobAction.RELEASE:
            state.put_job(replace(job, state=JobState.PENDING, reason=""))
        case JobAction.SIGNAL if is_placed and command.signal != _SIGKILL:
            signals = (*job.signals, command.signal)[-PENDING_SIGNALS:]
            state.put_job(replace(job, signal_count=job.signal_count + 1, signals=signals))
        case JobAction.SIGNAL if command.signal not in (_SIGINT, _SIGKILL, _SIGTERM):
            return _conflict(job, "it has no process to signal yet")
        case _:
            _cancel(state, job, command.action, user)
    return None


def _cancel(state: State, job: Job, action: JobAction, user: str) -> None:
    reason = f"cancelled by {user}"
    if job.state not in PLACED_STATES:
        state.put_job(
            replace(job, state=JobState.CANCELLED, reason=reason, finished_ms=state.now_ms)
        )
        return
    is_gentle = action is JobAction.CANCEL and (not job.cancellation or job.cancellation.grace_ms)
    job = replace(job, cancellation=Cancellation(user, KILL_GRACE_MS if is_gentle else 0))
    if action is JobAction.FORCE_END:
        lose_attempt(state, job, f"forced to end by {user}")
    elif job.state is JobState.UNKNOWN:
        lose_attempt(state, job, "cancelled while its worker was silent")
    else:  # It keeps its resources until its worker says that the processes are gone.
        state.put_job(replace(job, reason=f"being {reason}"))


def _conflict(job: Job, why: str) -> Refusal:
    return Refusal(Status.CONFLICT, f"job {job.id} is {job.state.name.lower()}: {why}")
