"""What each action does to one job, or to the elements of an array that have no row."""

from msgspec.structs import replace

from xce.model import limits
from xce.model.commands import ActOnJobs
from xce.model.errors import Refusal, Refused, Status
from xce.model.identity import Identity, Role
from xce.model.job_ids import format_job_id, is_element
from xce.model.jobs import (
    FINAL_STATES,
    PLACED_STATES,
    WAITING_STATES,
    ActionOptions,
    Job,
    JobAction,
    JobState,
    OnPartition,
    Stopping,
    Suspension,
    is_placeholder,
)
from xce.model.signals import HIGHEST_SIGNAL, is_aimed_signal, spell_aimed
from xce.state.allowances import check_may_store, check_may_submit
from xce.state.arrays import own_state, with_state
from xce.state.attempts import lose_attempt
from xce.state.checkpoints import request_checkpoint
from xce.state.lookup import check_operates, is_on_a_node, unsuited
from xce.state.modifying import check_changes, modify
from xce.state.orders import noted, orders_of, stop, with_orders, with_suspension
from xce.state.placing import may_run_again
from xce.state.tables import State

# Linux's numbers, spelled out so that no controller's platform can change what `apply` does.
_SIGINT, _SIGKILL, _SIGTERM = 2, 9, 15
_NO_OPTIONS = ActionOptions()
_ENDING = (JobAction.CANCEL, JobAction.SIGNAL, JobAction.FORCE_END)


def check_action(command: ActOnJobs, author: Identity) -> Refusal | None:
    if command.action is JobAction.SIGNAL and not is_aimed_signal(command.signal):
        return Refusal(Status.INVALID, f"a signal is a number from 1 to {HIGHEST_SIGNAL}")
    if command.action is JobAction.FORCE_END and author.role is not Role.ADMIN:
        return Refusal(Status.FORBIDDEN, "only an admin may force a job to end")
    if command.action is JobAction.MODIFY:
        return check_changes(command.options or _NO_OPTIONS)
    return None


def act(state: State, job: Job, command: ActOnJobs, author: Identity) -> int:
    """Return how many jobs or elements it changed. Raises `Refused` or `InvalidInput`."""
    options, user, now_in = command.options or _NO_OPTIONS, author.user, own_state(job)
    if job.may_be_root and author.role is not Role.ADMIN:
        _check_on_roots_job(state, job, command.action, author)
    if job.service and command.action is JobAction.MODIFY:
        raise unsuited(job, "it is a service's instance, so change its file and apply that")
    if job.service and command.action is JobAction.REQUEUE and job.state in FINAL_STATES:
        raise unsuited(job, "it was a service's instance, so use `xce service restart`")
    _check_suits_its_kind(job, command)
    if job.id not in state.jobs.rows:  # An element that differs from the rest gets a row.
        check_may_store(state, job.user)
    if command.action is JobAction.REQUEUE:
        _requeue(state, job, options, user)
    elif job.state in FINAL_STATES:
        shown, ended_as = format_job_id(job.id), job.state.name.lower()
        raise Refused(Status.CONFLICT, f"job {shown} has already finished ({ended_as})")
    elif command.action is JobAction.MODIFY:
        modify(state, job, command, author)
        if job.array and now_in not in WAITING_STATES:
            return int(options.changed == ("array_cap",))  # Its elements count for themselves.
    elif now_in is None or now_in in FINAL_STATES:
        raise unsuited(job, "none of its elements is in a state for that")
    elif now_in in PLACED_STATES:
        _act_on_placed(state, job, command, options, user)
    else:
        _act_on_waiting(state, job, command, user)
    return job.array.rest_count if job.array else 1


def _check_suits_its_kind(job: Job, command: ActOnJobs) -> None:
    action = command.action
    is_signal = action is JobAction.SIGNAL and command.signal != _SIGKILL
    if is_placeholder(job) and (is_signal or action not in _ENDING):
        raise unsuited(job, "it is a reservation's placeholder, so use `xce reservation`")
    if job.tie and action in (JobAction.REQUEUE, JobAction.CHECKPOINT):
        raise unsuited(job, "it is a framework's task, which only that can run again")
    is_leased = not job.array and job.state in PLACED_STATES and is_on_a_node(job)
    if is_leased and (is_signal or action is JobAction.CHECKPOINT):
        raise unsuited(
            job, "an executor has leased it, and passes on no signals: kill or suspend it"
        )
    if is_leased and command.options and "time_limit_ms" in command.options.changed:
        raise unsuited(job, "an executor has leased it with its time limit: requeue it first")


def _check_on_roots_job(state: State, job: Job, action: JobAction, author: Identity) -> None:
    if refusal := check_operates(state, author, job):
        raise Refused(refusal.status, refusal.message)
    if action in (JobAction.REQUEUE, JobAction.MODIFY, JobAction.CHECKPOINT):
        shown, verb = format_job_id(job.id), action.name.lower()
        raise Refused(Status.FORBIDDEN, f"job {shown} runs as root, so only an admin may {verb} it")


def _act_on_waiting(state: State, job: Job, command: ActOnJobs, user: str) -> None:
    match command.action:
        case JobAction.HOLD:
            then, event = JobState.HELD, "held"
        case JobAction.RELEASE if own_state(job) is not JobState.HELD:
            raise unsuited(job, "only a held job can be released")
        case JobAction.RELEASE:
            then, event = JobState.PENDING, "released"
        case JobAction.SUSPEND:
            raise unsuited(job, "only a running job can be suspended; `xce hold` keeps it waiting")
        case JobAction.RESUME:
            raise unsuited(job, "only a suspended job can be resumed; `xce release` ends a hold")
        case JobAction.CHECKPOINT:
            raise unsuited(job, "only a running job can be checkpointed")
        case JobAction.SIGNAL if command.signal not in (_SIGINT, _SIGKILL, _SIGTERM):
            raise unsuited(job, "it has no process to signal yet")
        case _:
            then, event = JobState.CANCELLED, "cancelled"
    reason = "" if then is JobState.PENDING else f"{event} by {user}"
    state.put_job(noted(with_state(job, then, reason, state.now_ms), state, user, event))


def _act_on_placed(
    state: State, job: Job, command: ActOnJobs, options: ActionOptions, user: str
) -> None:
    orders = orders_of(job)
    match command.action:
        case JobAction.HOLD:
            raise unsuited(job, "only a job that has not started can be held")
        case JobAction.RELEASE:
            raise unsuited(job, "only a held job can be released")
        case JobAction.SUSPEND:
            job = with_suspension(state, job, orders.suspension | Suspension.USER)
            state.put_job(noted(job, state, user, "suspended"))
        case JobAction.RESUME if not orders.suspension & Suspension.USER:
            raise unsuited(job, "only a job that was suspended by hand can be resumed by hand")
        case JobAction.RESUME:
            job = with_suspension(state, job, orders.suspension ^ Suspension.USER)
            state.put_job(noted(job, state, user, "resumed"))
        case JobAction.CHECKPOINT:
            request_checkpoint(state, job, options, user)
        case JobAction.SIGNAL if command.signal != _SIGKILL:
            signals = (*orders.signals, command.signal)[-limits.PENDING_SIGNALS :]
            orders = replace(orders, signal_count=orders.signal_count + 1, signals=signals)
            job = with_orders(state, job, orders)
            state.put_job(noted(job, state, user, f"sent signal {spell_aimed(command.signal)}"))
        case _:
            _cancel(state, job, command.action, user)


def _cancel(state: State, job: Job, action: JobAction, user: str) -> None:
    earlier = orders_of(job).stopping
    is_gentle = action is JobAction.CANCEL and (not earlier or earlier.grace_ms)
    grace_ms = limits.KILL_GRACE_MS if is_gentle else 0
    stop(
        state,
        job,
        Stopping(JobState.CANCELLED, f"cancelled by {user}", grace_ms),
        user,
        "cancelled",
    )
    if action is JobAction.FORCE_END:
        lose_attempt(state, state.jobs.rows[job.id], f"forced to end by {user}")
    # Under `stop` its worker ends it in time, and until then nothing may take its place.
    elif job.state is JobState.UNKNOWN and job.spec.on_partition is not OnPartition.STOP:
        lose_attempt(state, state.jobs.rows[job.id], "cancelled while its worker was silent")


def _requeue(state: State, job: Job, options: ActionOptions, user: str) -> None:
    now_in, stopping = own_state(job), orders_of(job).stopping
    if options.only_failed and now_in not in (JobState.FAILED, JobState.LOST):
        raise unsuited(job, "nothing of it has failed")
    if now_in is None or now_in in WAITING_STATES:
        raise unsuited(job, "only what is running or has finished can be requeued")
    if stopping and stopping.then is JobState.CANCELLED:
        raise unsuited(job, "it is being cancelled, and can be requeued once it has ended")
    if not may_run_again(state, job):
        raise unsuited(job, f"it has had {limits.ATTEMPTS} attempts, so submit it anew")
    if job.spec.queue not in state.site.queues:
        raise unsuited(job, f"its queue {job.spec.queue} is gone, so submit it anew")
    if now_in in FINAL_STATES and not is_element(job.id):
        check_may_submit(state, job.user, 1)
    then, why = JobState.PENDING, f"requeued by {user}"
    if options.hold:
        then, why = JobState.HELD, f"requeued and held by {user}"
    checkpoint = None if options.fresh else job.checkpoint
    if (method := job.spec.checkpoint_method) and method not in state.site.methods:
        raise unsuited(job, f"its checkpoint method {method} is gone, so submit it anew")
    if checkpoint and checkpoint.method not in state.site.methods:
        raise unsuited(job, f"its checkpoint's method {checkpoint.method} is gone, so add --fresh")
    job = replace(job, retries_used=0, setbacks=0, avoids=(), checkpoint=checkpoint)
    if now_in in PLACED_STATES:
        grace_ms = stopping.grace_ms if stopping else limits.KILL_GRACE_MS
        stop(state, job, Stopping(then, why, grace_ms), user, "requeued")
    else:
        job = with_state(job, then, why if options.hold else "", state.now_ms)
        state.put_job(noted(job, state, user, "requeued"))
