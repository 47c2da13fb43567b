"""The primary's side of tokens, and of the record of changes."""

import heapq
from collections import Counter
from collections.abc import Mapping

from xce.controller.core.backlog import Backlog
from xce.controller.core.callers import Call, Caller
from xce.controller.core.consensus import Consensus
from xce.controller.core.setup import Setup
from xce.model.access_messages import (
    ChangePage,
    CreateToken,
    ListChanges,
    ListTokens,
    RevokeToken,
    TokenPage,
    TokenView,
)
from xce.model.commands import AddToken, EndToken
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.limits import ROWS_PER_PAGE
from xce.model.tokens import ID_CHARACTERS, Token, check_token
from xce.state.tables import State

AccessRequest = CreateToken | RevokeToken | ListTokens | ListChanges


class Access:
    def __init__(
        self,
        state: State,
        setup: Setup,
        consensus: Consensus,
        backlog: Backlog,
        callers: Mapping[int, Caller],
    ) -> None:
        self._state, self._consensus, self._backlog = state, consensus, backlog
        self._founding = {token.id: token for token in setup.tokens.values()}
        self._callers = callers

    def handle(self, call: Call, request: AccessRequest) -> None:
        consensus, later = self._consensus, self._backlog.add
        match request:
            case CreateToken():
                self._create(call, request)
            case RevokeToken(id=wanted) if len(wanted) != ID_CHARACTERS:
                problem = f"a token's id has {ID_CHARACTERS} characters: see `xce token list`"
                call.answer(Refusal(Status.INVALID, problem))
            case RevokeToken():
                command = EndToken(request.id, tuple(self._founding.values()))
                consensus.write_for(call, command, request.request)
            case ListTokens(after):
                consensus.read(call, lambda: later(call, lambda: self._tokens(after)))
            case ListChanges(before):
                consensus.read(call, lambda: later(call, lambda: self._changes(before)))

    def _create(self, call: Call, request: CreateToken) -> None:
        token = Token(request.digest, request.user, request.role, request.only)
        try:
            check_token(token, request.ttl_ms)
            if token.id in self._founding:
                raise InvalidInput("another token has this id: draw a new one")
        except InvalidInput as error:
            call.answer(Refusal(Status.INVALID, str(error)))
        else:
            self._consensus.write_for(call, AddToken(token, request.ttl_ms), request.request)

    def _tokens(self, after: str) -> TokenPage:
        known, now_ms = self._founding | self._state.tokens.rows, self._consensus.time_ms
        ids = heapq.nsmallest(ROWS_PER_PAGE, (each for each in known if each > after))
        counts = Counter(caller.identity.token for caller in self._callers.values())
        views = (TokenView(known[each], known[each].is_valid(now_ms), counts[each]) for each in ids)
        return TokenPage(tuple(views), ids[-1] if len(ids) == ROWS_PER_PAGE else "")

    def _changes(self, before: int) -> ChangePage:
        earlier = [each for each in self._state.audit if not before or each.lsn < before]
        page = tuple(reversed(earlier[-ROWS_PER_PAGE:]))
        return ChangePage(page, page[-1].lsn if len(page) == ROWS_PER_PAGE else 0)
