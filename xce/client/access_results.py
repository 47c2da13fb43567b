"""What the clients return about tokens, and about who has changed the cluster."""

from datetime import datetime

from xce.client.result_base import Result, to_time
from xce.model import access_messages, tokens


class Token(Result):
    id: str
    user: str
    role: str
    only: str | None
    state: str  # valid, expired or revoked.
    created_at: datetime | None  # None for one that `xce init` wrote.
    created_by: str | None
    expires_at: datetime | None
    revoked_at: datetime | None
    revoked_by: str | None
    connections: int  # To the primary.


class NewToken(Result):
    """The only time that the secret can be had."""

    token: str
    id: str
    user: str
    role: str
    expires_at: datetime

    def __repr__(self) -> str:
        return f"NewToken(id={self.id!r}, user={self.user!r}, role={self.role!r})"


class Change(Result):
    lsn: int
    at: datetime
    user: str
    role: str
    token: str  # Its id.
    text: str


def _time(at_ms: int) -> datetime | None:
    return to_time(at_ms) if at_ms else None


def token_result(token: tokens.Token, *, is_valid: bool = False, connections: int = 0) -> Token:
    return Token(
        id=token.id,
        user=token.user,
        role=token.role.name.lower(),
        only=token.only or None,
        state="valid" if is_valid else "revoked" if token.revoked_ms else "expired",
        created_at=_time(token.created_ms),
        created_by=token.created_by or None,
        expires_at=_time(token.expires_ms),
        revoked_at=_time(token.revoked_ms),
        revoked_by=token.revoked_by or None,
        connections=connections,
    )


def change_result(change: access_messages.Change) -> Change:
    role = change.role.name.lower()
    return Change(change.lsn, to_time(change.at_ms), change.user, role, change.token, change.text)
