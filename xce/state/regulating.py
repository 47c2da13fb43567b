"""Suspending and resuming jobs for run windows and for load."""

from xce.model.commands import RegulateJobs
from xce.model.identity import Identity
from xce.model.jobs import Suspension
from xce.model.messages import Done
from xce.state.orders import current, noted, orders_of, with_suspension
from xce.state.tables import State


def regulate_jobs(state: State, command: RegulateJobs, author: Identity) -> Done:
    cause = command.cause & (Suspension.WINDOW | Suspension.LOAD)
    for attempts, verb in ((command.suspend, "suspended"), (command.resume, "resumed")):
        for attempt in attempts:
            if (job := current(state, attempt)) is None:
                continue
            before = orders_of(job).suspension
            after = before | cause if verb == "suspended" else before ^ (before & cause)
            if after != before:
                text = "still suspended, though" if after and verb == "resumed" else f"{verb}:"
                job = with_suspension(state, job, after)
                state.put_job(noted(job, state, "", f"{text} {command.why}"))
    return Done()
