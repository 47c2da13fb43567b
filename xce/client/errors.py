"""Errors that only the clients raise."""

from typing import TYPE_CHECKING

from xce.model.errors import Refused, XceError

if TYPE_CHECKING:
    from xce.client.results import Job


class WaitTimeout(XceError, TimeoutError):
    """The time was up before the jobs had finished, or a reservation was granted. They go on."""


class EventsMissed(Refused):
    """A stream of events can't go on without a gap. Start again, from a snapshot."""


class CheckpointFailed(XceError):
    """A job was asked for a checkpoint, and none was taken. The message has the problem."""


class JobFailed(XceError):
    """A function's job has ended, and there is no result or exception of its own to give."""

    def __init__(self, message: str, job: "Job") -> None:
        super().__init__(message, job)
        self.job = job

    def __str__(self) -> str:
        return str(self.args[0])

    def __repr__(self) -> str:
        return f"JobFailed({self.args[0]!r})"
