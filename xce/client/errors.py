"""Errors that only the clients raise."""

from xce.model.errors import XceError


class WaitTimeout(XceError, TimeoutError):
    """The jobs had not all finished when the time was up. They go on."""
