"""Errors that only the clients raise."""

from xce.model.errors import XceError


class WaitTimeout(XceError, TimeoutError):
    """The jobs had not all finished when the time was up. They go on."""


class CheckpointFailed(XceError):
    """A job was asked for a checkpoint, and none was taken. The message has the problem."""
