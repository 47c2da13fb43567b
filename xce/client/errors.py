"""Errors that only the clients raise."""

from xce.model.errors import Refused, XceError


class WaitTimeout(XceError, TimeoutError):
    """The time was up before the jobs had finished, or a reservation was granted. They go on."""


class EventsMissed(Refused):
    """A stream of events can't go on without a gap. Start again, from a snapshot."""


class CheckpointFailed(XceError):
    """A job was asked for a checkpoint, and none was taken. The message has the problem."""
