"""Asking for a checkpoint, and recording its outcome."""

from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import Checkpoint
from xce.model.commands import FinishCheckpoint
from xce.model.errors import InvalidInput
from xce.model.identity import Identity
from xce.model.jobs import ActionOptions, Job, JobState, Stopping
from xce.model.messages import Done
from xce.model.site import SIGNAL_METHOD
from xce.state.lookup import unsuited
from xce.state.orders import current, is_ending, noted, stop
from xce.state.submission import no_such_method
from xce.state.tables import State


def request_checkpoint(state: State, job: Job, options: ActionOptions, user: str) -> None:
    method, earlier = (
        options.method or job.spec.checkpoint_method or SIGNAL_METHOD,
        job.checkpoint_request,
    )
    if method not in state.site.methods:
        raise InvalidInput(no_such_method(state, method))
    if job.state is not JobState.RUNNING or is_ending(job):
        raise unsuited(job, "only a job that runs, and is not ending, can be checkpointed")
    if earlier and not earlier.finished_ms:
        raise unsuited(job, "a checkpoint is under way, so wait for that one")
    request = Checkpoint(earlier.serial + 1 if earlier else 1, method, user, options.kill)
    job = replace(job, checkpoint_request=request)
    state.put_job(noted(job, state, user, f"asked for a checkpoint by {method}"))


def finish_checkpoint(state: State, command: FinishCheckpoint, author: Identity) -> Done:
    job = current(state, command.attempt)
    request = job.checkpoint_request if job else None
    if job is None or request is None or request.finished_ms or request.serial != command.serial:
        return Done()
    if (job.attempts[-1].worker, job.attempts[-1].journal) != (command.worker, command.journal):
        return Done()
    problem = command.problem[: limits.REASON_CHARACTERS]
    directory = command.directory[: limits.PATH_BYTES]
    request = replace(request, finished_ms=state.now_ms, directory=directory, problem=problem)
    job = replace(
        job, checkpoint_request=request, checkpoint=job.checkpoint if problem else request
    )
    if request.kill and not problem and not (job.orders and job.orders.stopping):
        why = f"stopped and held after a checkpoint by {request.user}"
        stopping = Stopping(JobState.HELD, why, limits.KILL_GRACE_MS)
        stop(state, job, stopping, request.user, "checkpointed, and told to stop")
    else:
        text = f"the checkpoint failed: {problem}" if problem else "checkpointed"
        state.put_job(noted(job, state, request.user, text))
    return Done()
