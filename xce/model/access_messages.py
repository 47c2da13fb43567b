"""Requests about tokens, and about who has changed what."""

from xce.model.identity import RequestId, Role
from xce.model.record import Record
from xce.model.tokens import Token


class CreateToken(Record):
    """Answered by `TokenChanged`. The sender draws the secret, and keeps it."""

    digest: str
    user: str
    role: Role
    ttl_ms: int
    only: str = ""
    request: RequestId | None = None


class RevokeToken(Record):
    """Answered by `TokenChanged`."""

    id: str
    request: RequestId | None = None


class TokenChanged(Record, tag="token_changed"):
    token: Token


class ListTokens(Record):
    """Answered by a `TokenPage` in order of id."""

    after: str = ""


class TokenView(Record):
    token: Token
    is_valid: bool
    connections: int  # To the primary, now.


class TokenPage(Record):
    tokens: tuple[TokenView, ...]
    next: str = ""


class ListChanges(Record):
    """Answered by a `ChangePage`, the latest first."""

    before: int = 0  # An LSN. Zero means from the latest.


class Change(Record):
    """One change to the cluster itself. A job's are among its own events."""

    lsn: int
    at_ms: int
    user: str
    role: Role
    token: str  # Its id.
    text: str


class ChangePage(Record):
    changes: tuple[Change, ...]
    next: int = 0
