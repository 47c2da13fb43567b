"""Making and revoking tokens."""

from msgspec.structs import replace

from xce.model import limits
from xce.model.access_messages import TokenChanged
from xce.model.commands import AddToken, EndToken
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.identity import Identity, Role
from xce.model.tokens import check_token
from xce.state.tables import State


def add_token(state: State, command: AddToken, author: Identity) -> TokenChanged | Refusal:
    try:
        check_token(command.token, command.ttl_ms)
    except InvalidInput as error:
        return Refusal(Status.INVALID, str(error))
    if command.token.id in state.tokens.rows:
        return Refusal(Status.CONFLICT, "another token has this id: draw a new one")
    if len(state.tokens.rows) >= limits.TOKENS and not state.tokens.drop_dead(state.now_ms):
        problem = f"the cluster has {limits.TOKENS} tokens, which is its limit: revoke some"
        return Refusal(Status.CONFLICT, problem)
    token = replace(
        command.token,
        created_ms=max(1, state.now_ms),
        created_by=author.user,
        expires_ms=state.now_ms + command.ttl_ms,
    )
    state.tokens.put(token)
    return TokenChanged(token)


def end_token(state: State, command: EndToken, author: Identity) -> TokenChanged | Refusal:
    known = {token.id: token for token in command.founding} | state.tokens.rows
    token = known.get(command.id)
    if token is None:
        return Refusal(Status.NOT_FOUND, "there is no token with that id: see `xce token list`")
    if token.revoked_ms:
        return TokenChanged(token)
    if token.role is Role.ADMIN and not any(
        each.role is Role.ADMIN and each is not token and each.is_valid(state.now_ms)
        for each in known.values()
    ):
        return Refusal(
            Status.CONFLICT,
            "that is the last admin's token: first make another with `xce token create`",
        )
    token = replace(token, revoked_ms=max(1, state.now_ms), revoked_by=author.user)
    state.tokens.put(token)
    return TokenChanged(token)
