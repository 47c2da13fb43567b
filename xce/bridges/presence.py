"""A daemon's calls to one cluster, and its session there."""

from typing import TypeVar

from xce.client.asynchronous import AsyncClient
from xce.client.operations.sessions import ask_checked
from xce.client.operations.steps import Operation
from xce.model.errors import Refused, Status, XceError
from xce.model.messages import Done
from xce.model.sessions import (
    NO_SESSION,
    ControlSession,
    OpenSession,
    PollSession,
    SessionAction,
    SessionId,
    SessionNotices,
    Terms,
)

Value = TypeVar("Value")


class Displaced(XceError):
    """Another process has registered under this one's name, and now has all that it had."""


class Presence:
    def __init__(self, client: AsyncClient, terms: Terms) -> None:
        self.client, self.terms = client, terms
        self.session = NO_SESSION
        self._seen = 0

    @property
    def is_open(self) -> bool:
        return self.session != NO_SESSION

    async def run(self, operation: Operation[Value]) -> Value:
        result: Value = await self.client._run(operation)
        return result

    async def ask(self, request: object, answer_type: type[Value]) -> Value:
        return await self.run(ask_checked(request, answer_type))

    async def open(self) -> None:
        self.session, self._seen = await self.ask(OpenSession(self.terms), SessionId), 0

    async def close(self) -> None:
        if self.is_open:
            await self.ask(ControlSession(self.session, SessionAction.CLOSE), Done)

    async def heartbeat(self, request: object, answer_type: type[Value]) -> Value:
        """For a request that can be refused only for its session."""
        session = self.session
        try:
            return await self.ask(request, answer_type)
        except Refused as error:
            if session != self.session:  # Another task has registered anew meanwhile.
                raise
            if error.status is Status.NOT_FOUND:
                self.session = NO_SESSION
            if error.status is Status.CONFLICT:
                raise Displaced(
                    f"Another process has taken over the name {self.terms.name}, so this one has "
                    "stopped. If both should run, give each its own name."
                ) from None
            raise

    async def poll(self, wait_ms: int = 0) -> bool:
        """Return whether there was a notice. Callers read the state, which tells all of them."""
        request = PollSession(self.session, 0, self._seen, wait_ms)
        notices = (await self.heartbeat(request, SessionNotices)).notices
        self._seen = notices[-1].number if notices else self._seen
        return bool(notices)
