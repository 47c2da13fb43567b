"""Puts a transport's failures into the terms that the core takes."""

import os
import socket
import ssl

from xce.client.core.effects import Send
from xce.model.errors import InvalidInput, NoPrimary, Refusal, Status
from xce.model.messages import Reply


def describe(error: OSError) -> tuple[str, bool]:
    """The reason, and whether it shows that the other end belongs to another cluster."""
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = error.verify_message or ""
        if "expired" in cause or "not yet valid" in cause:
            return f"its {cause}; check the clocks of both hosts", False
        return "its certificate belongs to another cluster", True
    if isinstance(error, ssl.SSLEOFError | ssl.SSLZeroReturnError):
        return "it closed the connection", False
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason or error}); it may not be a controller", False
    if isinstance(error, socket.gaierror):
        return f"the host name can't be looked up: {error.strerror}", False
    return (os.strerror(error.errno).lower() if error.errno else str(error)), False


def unsendable(send: Send, error: InvalidInput) -> Reply:
    """A refusal of our own, which ends the one call whose frame can't be encoded."""
    return Reply(send.frame.seq, Refusal(Status.INVALID, str(error)))


def cut_short(cause: str) -> NoPrimary:
    """For calls that were waiting when their client had to drop everything."""
    return NoPrimary(
        f"No answer came before {cause}. If the request was a change, it may have taken effect.",
        may_have_taken_effect=True,
    )
