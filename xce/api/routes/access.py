"""Tokens, and who has changed the cluster."""

from collections.abc import Sequence
from typing import Annotated

from litestar import delete, get, post
from litestar.params import FromPath, JSONBody, QueryParameter

from xce.api import limits
from xce.api.exchange import Body, Call
from xce.api.gate import UNREPEATABLE
from xce.api.paging import Page, Paged, gather
from xce.client.access_results import Change, NewToken, Token, change_result, token_result
from xce.client.monitor_results import Caller
from xce.client.operations.steps import Operation, ask
from xce.client.values import check_text
from xce.model import access_messages as messages
from xce.model.errors import InvalidInput
from xce.model.tokens import ID_CHARACTERS


class WantedToken(Body):
    user: str
    role: str | None = None
    ttl: str | float | None = None
    only: str | None = None


@get("/whoami")
async def whoami(request: Call) -> Caller:
    """Whom the cluster takes the caller for."""
    return await request.cluster.whoami()


@get("/tokens")
async def list_tokens(
    request: Call,
    paging: Paged,
    all: Annotated[bool, QueryParameter(description="Dead ones too.")] = False,
) -> Page[Token]:
    """The valid tokens, by id."""

    def read(after: str, most: int) -> Operation[tuple[Sequence[Token], str]]:
        page = yield from ask(messages.ListTokens(after), messages.TokenPage)
        tokens = [
            token_result(view.token, is_valid=view.is_valid, connections=view.connections)
            for view in page.tokens
            if all or view.is_valid
        ]
        return tokens, page.next

    start, limit = check_text(paging.cursor, "The cursor", 64), paging.limit or limits.PAGE_ITEMS
    found, after = await request.run(gather(read, start, limit, place_behind=lambda each: each.id))
    return Page(tuple(found), after or None)


@post("/tokens", opt={UNREPEATABLE: True})
async def create_token(request: Call, data: JSONBody[WantedToken]) -> NewToken:
    """Make a token. It can't be shown again."""
    return await request.cluster.create_token(**data.given())


@delete("/tokens/{token_id:str}", status_code=200)
async def revoke_token(request: Call, token_id: FromPath[str]) -> Token:
    """Revoke a token, and close its connections."""
    if len(token_id) > ID_CHARACTERS:
        raise InvalidInput("Give the token's id, since paths get logged. /v1/tokens lists them.")
    return await request.cluster.revoke_token(token_id)


@get("/audit")
async def list_changes(request: Call, paging: Paged) -> Page[Change]:
    """Who has changed the cluster itself, the latest first."""

    def read(before: int, most: int) -> Operation[tuple[Sequence[Change], int]]:
        page = yield from ask(messages.ListChanges(before), messages.ChangePage)
        return list(map(change_result, page.changes)), page.next

    start, limit = paging.number(), paging.limit or limits.PAGE_ITEMS
    found, lsn = await request.run(gather(read, start, limit, place_behind=lambda each: each.lsn))
    return Page(tuple(found), str(lsn) if lsn else None)


ROUTES = (whoami, list_tokens, create_token, revoke_token, list_changes)
