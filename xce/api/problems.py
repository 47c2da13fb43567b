"""Every error as `application/problem+json`, by RFC 9457."""

import json
import logging
from http import HTTPStatus

import msgspec
from litestar.exceptions import HTTPException, ValidationException

from xce.client.errors import CheckpointFailed
from xce.model.errors import InvalidInput, NoPrimary, Refused, Status, XceError
from xce.model.sessions import RATE_SETTING
from xce.model.text import printable, without_secrets

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
DETAIL_CHARACTERS = 8000

_REFUSALS = {
    Status.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    Status.FORBIDDEN: HTTPStatus.FORBIDDEN,
    Status.INVALID: HTTPStatus.BAD_REQUEST,
    Status.NOT_FOUND: HTTPStatus.NOT_FOUND,
    Status.CONFLICT: HTTPStatus.CONFLICT,
    Status.UNSUPPORTED: HTTPStatus.CONFLICT,
    Status.EVENTS_MISSED: HTTPStatus.GONE,
    Status.WORKER_UNREACHABLE: HTTPStatus.SERVICE_UNAVAILABLE,
}
_WORTH_REPEATING = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)


class Problem(msgspec.Struct, frozen=True, omit_defaults=True):
    title: str
    status: int
    code: str  # For programs.
    detail: str  # The cause and the next step, for people.
    may_have_taken_effect: bool | None = None  # With every 503.
    submitted: tuple[str, ...] = ()  # The ids of jobs that were submitted before the failure.

    def encode(self) -> bytes:
        return json.dumps(msgspec.to_builtins(self)).encode()

    def headers(self) -> dict[str, str]:
        if self.status == HTTPStatus.UNAUTHORIZED:
            return {"WWW-Authenticate": 'Bearer realm="xce"'}
        return {"Retry-After": "1"} if self.status in _WORTH_REPEATING else {}


class Rejected(XceError):
    """By this server, without asking the cluster."""

    def __init__(self, status: HTTPStatus, code: str, detail: str) -> None:
        super().__init__(detail)
        self.status, self.code = status, code


def too_many(what: str) -> Rejected:
    return Rejected(HTTPStatus.TOO_MANY_REQUESTS, "overloaded", f"{what}. Try again in a moment.")


def problem_of(error: Exception) -> Problem:
    status, code, detail = _classify(error)
    lines = without_secrets(detail)[:DETAIL_CHARACTERS].split("\n")
    is_in_doubt = isinstance(error, NoPrimary) and error.may_have_taken_effect
    return Problem(
        status.phrase,
        status.value,
        code,
        "\n".join(map(printable, lines)),
        is_in_doubt if status is HTTPStatus.SERVICE_UNAVAILABLE else None,
        error.submitted if isinstance(error, XceError) else (),
    )


def _classify(error: Exception) -> tuple[HTTPStatus, str, str]:
    match error:
        case Rejected():
            return error.status, error.code, str(error)
        case Refused():
            status = _REFUSALS.get(error.status, HTTPStatus.BAD_GATEWAY)
            return status, error.status.name.lower(), str(error)
        case InvalidInput():
            return HTTPStatus.BAD_REQUEST, "invalid", str(error)
        case UnicodeEncodeError():
            escape = ascii(error.object[error.start])
            detail = f"The request holds {escape} where it needs UTF-8 text. Respell it."
            return HTTPStatus.BAD_REQUEST, "invalid", detail
        # The client retries a call over the rate until its timeout, and then quotes the refusal.
        case NoPrimary() if not error.may_have_taken_effect and RATE_SETTING in str(error):
            detail = f"Your sessions call more often than {RATE_SETTING} allows. Nothing was done."
            return HTTPStatus.TOO_MANY_REQUESTS, "overloaded", f"{detail} Try again in a moment."
        case NoPrimary():
            return HTTPStatus.SERVICE_UNAVAILABLE, "no_primary", str(error)
        case CheckpointFailed():
            return HTTPStatus.CONFLICT, "checkpoint_failed", str(error)
        case XceError():
            return HTTPStatus.BAD_GATEWAY, "bad_gateway", str(error)
        case HTTPException() if error.status_code < HTTPStatus.INTERNAL_SERVER_ERROR:
            return _classify_routing(error)
    logger.error("a request failed", exc_info=error)
    detail = "This server failed, and its log says how. Tell an admin."
    return HTTPStatus.INTERNAL_SERVER_ERROR, "internal", detail


def _classify_routing(error: HTTPException) -> tuple[HTTPStatus, str, str]:
    status = HTTPStatus(error.status_code)
    if status is HTTPStatus.NOT_FOUND:
        advice = "/openapi.json lists them. A slash within a name is written %2F."
        return status, "not_found", f"There is no such path. {advice}"
    if status is HTTPStatus.METHOD_NOT_ALLOWED:
        return status, "method_not_allowed", "This path takes only the methods under `Allow`."
    cause = error.detail
    if isinstance(error, ValidationException) and isinstance(error.extra, list):
        cause = "; ".join(
            f"{each['key']}: {each['message']}" if each.get("key") else each["message"]
            for each in error.extra
        )
    return status, "invalid", f"{cause.rstrip('.')}. /openapi.json says what this request takes."
