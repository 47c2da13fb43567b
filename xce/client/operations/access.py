"""Operations on tokens, and on the record of changes."""

import re

from xce.client.access_results import Change, NewToken, Token, change_result, token_result
from xce.client.base import BaseClient
from xce.client.operations.steps import Operation, ask, read_all
from xce.client.result_base import to_time
from xce.client.timeouts import Duration
from xce.client.values import check_text
from xce.model import access_messages as messages
from xce.model import tokens as records
from xce.model.errors import InvalidInput
from xce.model.identity import Role
from xce.model.text import quoted
from xce.model.units import parse_duration
from xce.net.tokens import digest_of, new_token

PERSON_TTL, DAEMON_TTL = "90d", "365d"
SHORTEST_SECRET = 32


def create_token(
    client: BaseClient,
    user: str,
    *,
    role: str = "user",
    ttl: Duration | None = None,
    only: str | None = None,
) -> Operation[NewToken]:
    """Make a token. The secret is drawn here, and the cluster is sent only its hash."""
    kind = Role.__members__.get(check_text(role, "The role").strip().upper())
    if kind is None:
        roles = ", ".join(Role.__members__).lower()
        raise InvalidInput(f"{quoted(role)} is not a role. Use one of {roles}.")
    if ttl is None:
        ttl = DAEMON_TTL if kind in records.DAEMON_ROLES else PERSON_TTL
    secret, ttl_ms = new_token(kind), parse_duration(ttl)
    name, glob = check_text(user, "The user").strip(), check_text(only, "The glob").strip()
    wanted = records.Token(digest_of(secret), name, kind, glob)
    records.check_token(wanted, ttl_ms)
    request = messages.CreateToken(wanted.digest, name, kind, ttl_ms, glob)
    made = (yield from ask(request, messages.TokenChanged)).token
    return NewToken(secret, made.id, made.user, kind.name.lower(), to_time(made.expires_ms))


def tokens(client: BaseClient, *, all: bool = False) -> Operation[list[Token]]:
    """The valid tokens, by user. With `all`, the expired and revoked ones too."""
    request = messages.ListTokens()
    views = yield from read_all(request, messages.TokenPage, lambda page: page.tokens)
    found = (
        token_result(view.token, is_valid=view.is_valid, connections=view.connections)
        for view in views
        if all or view.is_valid
    )
    return sorted(found, key=lambda token: token.user)


def revoke_token(client: BaseClient, token: str) -> Operation[Token]:
    """Revoke a token, given by its id or itself. Its open connections are closed."""
    text = check_text(token, "The token").strip()
    if len(text) >= SHORTEST_SECRET:
        text = digest_of(text)[: records.ID_CHARACTERS]
    if not re.fullmatch(f"[0-9a-f]{{{records.ID_CHARACTERS}}}", text.lower()):
        # It is not repeated, since it may be most of a secret.
        raise InvalidInput("That is neither a token nor its id. `xce token list` shows the ids.")
    answer = yield from ask(messages.RevokeToken(text.lower()), messages.TokenChanged)
    return token_result(answer.token)


def audit(client: BaseClient, *, limit: int | None = None) -> Operation[list[Change]]:
    """Who has changed the cluster itself, the latest first."""
    if limit is not None and (type(limit) is not int or limit < 1):
        raise InvalidInput("The limit must be a whole number from 1.")
    found: list[Change] = []
    before = 0
    while True:
        page = yield from ask(messages.ListChanges(before), messages.ChangePage)
        found += map(change_result, page.changes)
        if not (before := page.next) or (limit and len(found) >= limit):
            return found[:limit]
