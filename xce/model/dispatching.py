"""What an external scheduler sends."""

from xce.model.reasons import Cause
from xce.model.record import Record
from xce.model.sessions import NO_SESSION, SessionId
from xce.model.values import Amount


class Dispatch(Record):
    job_id: int
    hosts: tuple[Amount, ...]  # Each with its number of tasks. The job's own process is first.


class DispatchJobs(Record):
    """Answered by `Dispatched`. To repeat one that took effect changes nothing."""

    dispatches: tuple[Dispatch, ...]
    session: SessionId = NO_SESSION


class Dispatched(Record):
    problems: tuple[str, ...]  # In the order of the dispatches. Empty for each that started.


class GivenReason(Record):
    job_id: int
    cause: Cause = Cause.SCHEDULER
    text: str = ""


class SetReasons(Record):
    """Answered by `Done`. They are not logged, so a new primary has none."""

    reasons: tuple[GivenReason, ...] = ()
    cleared: tuple[int, ...] = ()
    session: SessionId = NO_SESSION
