"""Ending attempts, and deciding what becomes of their jobs."""

from collections.abc import Callable

from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import (
    NO_EXIT_CODE,
    PRE_EXEC_GIVES_UP,
    Attempt,
    AttemptResult,
    Ending,
    Usage,
)
from xce.model.claims import job_owner
from xce.model.commands import FinishAttempts, GiveUpAttempts
from xce.model.identity import Identity
from xce.model.jobs import FINAL_STATES, Job, JobState, Stopping, is_placeholder
from xce.model.messages import Done
from xce.model.units import format_size
from xce.state.gates import count_launch
from xce.state.orders import current, noted, orders_of, with_ended, with_orders, with_suspension
from xce.state.placing import may_run_again
from xce.state.tables import State

MEMORY_RETRIES = 3  # For a job with `retry_memory_percent`, unless it has more retries than that.
FIRST_PAUSE_MS = 500  # After a setback. It doubles with each.
LONGEST_PAUSE_MS = 600_000
_MOST = 2**62


def finish_attempts(state: State, command: FinishAttempts, author: Identity) -> Done:
    """A result counts only for the job's current attempt, and only from the journal it went to."""
    sender = (command.worker, command.journal)
    for reported in command.results:
        job = current(state, reported.attempt)
        if job is None or reported.ending is Ending.NONE or is_placeholder(job):
            continue
        result, hosts = _within_bounds(reported), job.attempts[-1].hosts
        if result.task:
            if any((host.worker, host.journal) == sender for host in hosts):
                _finish_task(state, job, command.worker, result)
        elif (hosts[0].worker, hosts[0].journal) == sender and not orders_of(job).result:
            count_launch(state, command.worker, result)
            if state.tasks.has_live(job.id):  # Their hosts are not free until they are gone.
                state.put_job(with_orders(state, job, replace(orders_of(job), result=result)))
            else:
                end_attempt(state, job, result)
    return Done()


def _finish_task(state: State, job: Job, worker: str, result: AttemptResult) -> None:
    task = state.tasks.of(job.id).get(result.task)
    if task and task.worker == worker and task.result is None:
        state.put_task(replace(task, arguments=(), environment=0, directory=b"", result=result))
        if (own := orders_of(job).result) and not state.tasks.has_live(job.id):
            end_attempt(state, job, own)


def _within_bounds(result: AttemptResult) -> AttemptResult:
    usage = result.usage
    cpu_ms, peak = (min(max(0, each), _MOST) for each in (usage.cpu_ms, usage.peak_memory_bytes))
    return replace(
        result,
        exit_code=_code(result.exit_code),
        signal=result.signal if 0 <= result.signal <= 127 else 0,
        detail=result.detail[: limits.REASON_CHARACTERS],
        usage=Usage(cpu_ms, peak, 0, usage.pids[: limits.PIDS_KEPT]),
        post_exit_code=_code(result.post_exit_code),
    )


def _code(code: int) -> int:
    return code if 0 <= code <= 255 else NO_EXIT_CODE


def give_up_attempts(state: State, command: GiveUpAttempts, author: Identity) -> Done:
    name = command.worker.name
    for job_id in command.job_ids if state.find_worker(command.worker) else ():
        job = state.jobs.rows.get(job_id)
        hosts = job.attempts[-1].hosts if job and job.attempts else ()
        if job and job.state is JobState.UNKNOWN and any(host.worker == name for host in hosts):
            lose_attempt(state, job, f"worker {name} stayed silent for too long")
    return Done()


def lose_attempt(state: State, job: Job, why: str) -> None:
    """End the current attempt without its workers' word. They are told when they return."""
    if is_placeholder(job):  # It keeps its claim while a job inside may run.
        stopping = orders_of(job).stopping or Stopping(JobState.LOST, why, 0)
        state.put_job(with_orders(state, job, replace(orders_of(job), stopping=stopping)))
        return
    lost = AttemptResult(job.id, job.attempts[-1].number, Ending.LOST, detail=why)
    end_attempt(state, job, orders_of(job).result or lost)


def end_attempt(
    state: State,
    job: Job,
    result: AttemptResult,
    then: Callable[[State, Job, Attempt], Job] | None = None,
) -> None:
    """`then` decides what becomes of a job that nobody has told to stop."""
    stopping, now_ms = orders_of(job).stopping, state.now_ms
    if orders_of(job).suspension:
        job = with_suspension(state, job, 0)
    attempt = _ended(state, job, result)
    state.ledger.release(job_owner(job.id), now_ms)
    state.remove_tasks(job.id)
    job = with_ended(job, attempt, now_ms)
    if stopping and not (stopping.unless_done and result.ending is Ending.EXITED):
        reason = "" if stopping.then is JobState.PENDING else stopping.why
        job = replace(job, state=stopping.then, reason=reason)
    else:
        job = (then or _after)(state, job, attempt)
    if job.tie and job.state not in FINAL_STATES:  # Its framework decides whether it runs again.
        reason = stopping.why.replace("requeued", "preempted", 1) if stopping else attempt.reason
        job = replace(job, state=JobState.LOST, reason=reason, not_before_ms=0)
    if job.state not in FINAL_STATES and not may_run_again(state, job):
        reason = f"it has had {limits.ATTEMPTS} attempts, which is the limit: submit it anew"
        job = replace(job, state=JobState.FAILED, reason=reason)
    state.put_job(replace(job, finished_ms=now_ms) if job.state in FINAL_STATES else job)


def _ended(state: State, job: Job, result: AttemptResult) -> Attempt:
    attempt, usage = job.attempts[-1], result.usage
    if of_tasks := [task.result.usage for task in state.tasks.of(job.id).values() if task.result]:
        usage = replace(
            usage,
            cpu_ms=min(usage.cpu_ms + sum(each.cpu_ms for each in of_tasks), _MOST),
            peak_memory_bytes=max(each.peak_memory_bytes for each in (usage, *of_tasks)),
        )
    finished_ms = _ran_until(state, job, result)
    return replace(
        attempt,
        finished_ms=finished_ms,
        ending=result.ending,
        exit_code=result.exit_code,
        signal=result.signal,
        reason=_describe(result)[: limits.REASON_CHARACTERS],
        suspended_ms=min(attempt.suspended_ms, finished_ms - attempt.started_ms),
        usage=usage,
        post_exit_code=result.post_exit_code,
    )


def _ran_until(state: State, job: Job, result: AttemptResult) -> int:
    if result.run_ms <= 0:
        return state.now_ms
    attempt = job.attempts[-1]
    until_ms = attempt.started_ms + result.run_ms
    # That sum lacks the time that the start took to arrive, so it may precede what ended the
    # attempt. But one whose worker has been away since may really have ended earlier.
    event_ms = job.events[-1].at_ms if job.events else 0
    if result.ending is Ending.STOPPED or state.workers[attempt.worker].since_ms <= event_ms:
        until_ms = max(until_ms, event_ms)
    return min(until_ms, state.now_ms)


def _after(state: State, job: Job, attempt: Attempt) -> Job:
    ending, code = attempt.ending, attempt.exit_code
    if ending is Ending.EXITED and code == 0:
        return replace(job, state=JobState.SUCCEEDED, reason="")
    queue = state.site.queues[job.spec.queue]
    has_exited = ending is Ending.EXITED and not attempt.signal
    gives_up = ending is Ending.PRE_EXEC_FAILED and code == PRE_EXEC_GIVES_UP
    if has_exited and code in queue.requeue_elsewhere_exit_codes:
        return set_back(state, replace(job, avoids=(*job.avoids, attempt.worker)), attempt)
    if (has_exited and code in queue.requeue_exit_codes) or (
        ending in (Ending.HOST_FAULT, Ending.PRE_EXEC_FAILED) and not gives_up
    ):
        return set_back(state, job, attempt)
    retries = job.spec.retries
    if ending is Ending.MEMORY_LIMIT and job.spec.retry_memory_percent:
        largest = max(host.facts.memory_bytes for host in state.site.hosts.values())
        memory_bytes = min(job.spec.memory_bytes * job.spec.retry_memory_percent // 100, largest)
        if memory_bytes > job.spec.memory_bytes and job.retries_used < max(retries, MEMORY_RETRIES):
            job = replace(job, spec=replace(job.spec, memory_bytes=memory_bytes))
            job = noted(job, state, "", f"retried with {format_size(memory_bytes)} of memory")
            retries = job.retries_used + 1
    if job.retries_used < retries and not gives_up:
        return replace(job, state=JobState.PENDING, reason="", retries_used=job.retries_used + 1)
    ended_as = JobState.LOST if ending is Ending.LOST else JobState.FAILED
    return replace(job, state=ended_as, reason=attempt.reason)


def set_back(state: State, job: Job, attempt: Attempt) -> Job:
    """Run it again at no cost to its retries."""
    if job.setbacks >= limits.SETBACKS:
        reason = f"{attempt.reason}, and it has been requeued {job.setbacks} times already"
        return replace(job, state=JobState.FAILED, reason=reason)
    return replace(
        job,
        state=JobState.PENDING,
        reason="",
        setbacks=job.setbacks + 1,
        not_before_ms=state.now_ms + min(FIRST_PAUSE_MS << job.setbacks, LONGEST_PAUSE_MS),
    )


def _describe(result: AttemptResult) -> str:
    match result.ending:
        case Ending.EXITED if result.signal:
            return f"ended by signal {result.signal}"
        case Ending.EXITED:
            detail = f" ({result.detail})" if result.detail else ""
            return f"exited with code {result.exit_code}{detail}" if result.exit_code else ""
        case Ending.NOT_STARTED | Ending.HOST_FAULT:
            return f"could not start: {result.detail}"
        case Ending.TIME_LIMIT:
            return "reached its time limit"
        case Ending.MEMORY_LIMIT:
            peak = format_size(result.usage.peak_memory_bytes)
            return f"went over its memory limit, with a peak of {peak}"
        case Ending.PRE_EXEC_FAILED:
            return result.detail or f"a pre-exec command exited with code {result.exit_code}"
        case Ending.OVER_LIMIT:
            return result.detail or "went over a limit"
        case Ending.STOPPED:
            return result.detail or "stopped"
        case _:
            return result.detail or "lost"
