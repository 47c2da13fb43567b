"""Placing jobs on workers, and ending their attempts."""

from msgspec.structs import replace

from xce.model.attempts import NO_EXIT_CODE, Attempt, AttemptResult, Ending
from xce.model.claims import CPU, MEMORY, Claim, Share, job_owner
from xce.model.commands import FinishAttempts, GiveUpAttempts, PlaceJobs
from xce.model.identity import Identity
from xce.model.jobs import PLACED_STATES, Job, JobState
from xce.model.limits import REASON_CHARACTERS
from xce.model.messages import Done
from xce.model.workers import WorkerState
from xce.state.tables import State


def place_jobs(state: State, command: PlaceJobs, author: Identity) -> Done:
    """A placement is only a proposal. One that no longer holds is skipped."""
    for placement in command.placements:
        job = state.jobs.rows.get(placement.attempt.job_id)
        worker = state.find_worker(placement.worker)
        if (
            job is None
            or job.state is not JobState.PENDING
            or placement.attempt.number != len(job.attempts) + 1
            or worker is None
            or worker.state is not WorkerState.OK
            or not worker.journal
        ):
            continue
        shares = [Share(worker.name, CPU, job.spec.millicpus)]
        if job.spec.memory_bytes:
            shares.append(Share(worker.name, MEMORY, job.spec.memory_bytes))
        if state.ledger.grant(Claim(job_owner(job.id), tuple(shares))):
            attempt = Attempt(placement.attempt.number, worker.name, worker.journal, state.now_ms)
            attempts = (*job.attempts, attempt)
            state.put_job(replace(job, state=JobState.RUNNING, reason="", attempts=attempts))
    return Done()


def finish_attempts(state: State, command: FinishAttempts, author: Identity) -> Done:
    """A result counts only for the job's current attempt, and only from the journal it went to."""
    for result in command.results:
        job = state.jobs.rows.get(result.job_id)
        if job is None or job.state not in PLACED_STATES or result.ending is Ending.NONE:
            continue
        attempt = job.attempts[-1]
        is_current = attempt.number == result.number
        if is_current and (attempt.worker, attempt.journal) == (command.worker, command.journal):
            end_attempt(state, job, result)
    return Done()


def give_up_attempts(state: State, command: GiveUpAttempts, author: Identity) -> Done:
    worker = state.find_worker(command.worker)
    for job_id in command.job_ids if worker else ():
        job = state.jobs.rows.get(job_id)
        if job and job.state is JobState.UNKNOWN and job.attempts[-1].worker == command.worker.name:
            lose_attempt(state, job, f"worker {command.worker.name} stayed silent for too long")
    return Done()


def lose_attempt(state: State, job: Job, why: str) -> None:
    """End the current attempt without its worker's word. The worker is told when it returns."""
    end_attempt(state, job, AttemptResult(job.id, len(job.attempts), Ending.LOST, detail=why))


def end_attempt(state: State, job: Job, result: AttemptResult) -> None:
    state.ledger.release(job_owner(job.id))
    attempt = job.attempts[-1]
    ran_until = attempt.started_ms + result.run_ms if result.run_ms > 0 else state.now_ms
    attempt = replace(
        attempt,
        finished_ms=min(ran_until, state.now_ms),
        ending=result.ending,
        exit_code=result.exit_code if 0 <= result.exit_code <= 255 else NO_EXIT_CODE,
        signal=result.signal if 0 <= result.signal <= 127 else 0,
        reason=_describe(result)[:REASON_CHARACTERS],
    )
    reason = attempt.reason
    if job.cancellation:
        ended_as, reason = JobState.CANCELLED, f"cancelled by {job.cancellation.user}"
    elif result.ending is Ending.EXITED and result.exit_code == 0:
        ended_as = JobState.SUCCEEDED
    elif attempt.number - job.earlier_attempts <= job.spec.retries:
        ended_as, reason = JobState.PENDING, ""
    else:
        ended_as = JobState.LOST if result.ending is Ending.LOST else JobState.FAILED
    state.put_job(
        replace(
            job,
            state=ended_as,
            reason=reason,
            finished_ms=0 if ended_as is JobState.PENDING else state.now_ms,
            attempts=(*job.attempts[:-1], attempt),
            cancellation=None,
            signal_count=0,
            signals=(),
        )
    )


def _describe(result: AttemptResult) -> str:
    match result.ending:
        case Ending.EXITED if result.signal:
            return f"ended by signal {result.signal}"
        case Ending.EXITED:
            return f"exited with code {result.exit_code}" if result.exit_code else ""
        case Ending.NOT_STARTED:
            return f"could not start: {result.detail}"
        case Ending.TIME_LIMIT:
            return "reached its time limit"
        case Ending.STOPPED:
            return result.detail or "stopped"
        case _:
            return result.detail or "lost"
