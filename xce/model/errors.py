"""Why a request can fail: as a value on the wire and in the state, and as an exception."""

from collections.abc import Callable
from enum import IntEnum
from typing import TypeVar

from xce.model.record import Record

Value = TypeVar("Value")


class Status(IntEnum):
    """The `status` of a reply. The numbers are part of the protocol."""

    OK = 0
    NOT_PRIMARY = 1  # Not carried out. Ask the primary.
    OUTCOME_UNKNOWN = 2  # The primary lost its role with the write in flight. Resend it.
    FENCED = 3  # Not carried out. This controller has no quorum, or a damaged disk.
    OVERLOADED = 4  # Not carried out. Resend after a pause.
    UNAUTHENTICATED = 5
    WRONG_CLUSTER = 6
    FORBIDDEN = 7
    INVALID = 8
    NOT_FOUND = 9
    CONFLICT = 10
    CLIENT_FORGOTTEN = 11  # This copy was not carried out. An earlier one may have been.
    WORKER_UNREACHABLE = 12
    UNSUPPORTED = 13
    EVENTS_MISSED = 14  # The changes since that place are gone. Start again from a snapshot.


class Refusal(Record, tag="refusal"):
    status: Status
    message: str
    redirect: str = ""  # The primary's `host:port`, where it is known.


class XceError(Exception):
    """The base of XCE's errors. The message names the cause and the next step."""

    submitted: tuple[str, ...] = ()  # From `submit_many`: the ids of the jobs before the failure.


class InvalidInput(XceError, ValueError):
    """An argument or a file is wrong. Nothing was sent or changed."""


class Refused(XceError):
    """The cluster answered, and the answer was no."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return self.message


class NoPrimary(XceError):
    """No primary answered in time."""

    def __init__(self, message: str, may_have_taken_effect: bool = False) -> None:
        super().__init__(message)
        self.may_have_taken_effect = may_have_taken_effect


def refusal_for(error: InvalidInput | Refused) -> Refusal:
    return Refusal(error.status if isinstance(error, Refused) else Status.INVALID, str(error))


def or_refusal(build: Callable[[], Value]) -> Value | Refusal:
    try:
        return build()
    except (InvalidInput, Refused) as error:
        return refusal_for(error)
