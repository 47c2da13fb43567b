"""The client that serves callers. One request of theirs may be many of the cluster's."""

from contextvars import ContextVar

from msgspec import Struct

from xce.client.asynchronous import AsyncClient
from xce.client.core.calls import Call
from xce.model.errors import NoPrimary

_has_changed = ContextVar("has_changed", default=False)


def begin_request() -> None:
    """A request's task may have been copied from the one before it on its connection."""
    _has_changed.set(False)


class CallersClient(AsyncClient):
    """It never says that nothing took effect once an earlier step of the request has."""

    async def _perform(self, step: object) -> object:
        try:
            outcome = await super()._perform(step)
        except NoPrimary as error:
            if not _has_changed.get():
                raise
            cause = str(error).replace("The request did not take effect. ", "")
            raise NoPrimary(f"The request took effect, at least in part. {cause}", True) from None
        if isinstance(step, Struct) and Call(0, step, 0).is_change:
            _has_changed.set(True)
        return outcome
