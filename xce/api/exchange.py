"""What a route is given, and how its answer becomes JSON."""

import json
import math
from typing import Annotated, Any, NoReturn

import msgspec
from litestar import Request, Response
from litestar.datastructures import State
from litestar.params import QueryParameter
from litestar.types import Serializer

from xce.api.sessions import Session
from xce.client.asynchronous import AsyncClient
from xce.client.operations.steps import Operation, Value
from xce.client.results import Result
from xce.client.timeouts import parse_timeout
from xce.model import limits
from xce.model.errors import InvalidInput

Wait = Annotated[
    str | None,
    QueryParameter(description="Answer once it has finished, or after so long: 60s at most."),
]


class Body(msgspec.Struct, forbid_unknown_fields=True):
    def given(self) -> dict[str, Any]:
        fields = msgspec.structs.asdict(self)
        return {name: value for name, value in fields.items() if value is not None}


class Count(Result):
    count: int


class Call(Request[Session, None, State]):
    """A request. Its `user` is the caller's session."""

    __slots__ = ()

    @property
    def cluster(self) -> AsyncClient:
        return self.user.client

    async def run(self, operation: Operation[Value]) -> Value:
        result: Value = await self.cluster._run(operation)
        return result

    async def json(self) -> Any:
        # Python's own parser, since it takes a BOM, and the escapes of bytes that are not UTF-8.
        try:
            return json.loads(await self.body(), parse_float=_finite, parse_constant=_no_number)
        except RecursionError:
            raise InvalidInput("The body is nested too deeply. Flatten it.") from None
        except ValueError as error:
            raise InvalidInput(f"The body is not JSON: {error}. Correct it.") from None


def _finite(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _no_number(text)


def _no_number(text: str) -> NoReturn:
    raise ValueError(f"{text[:40]} is not a finite number")


class Answer(Response[Value]):
    """Results are written as `--json` prints them."""

    def render(self, content: Any, media_type: str, enc_hook: Serializer | None = None) -> bytes:
        if isinstance(content, bytes):
            return content
        return to_json(content.to_json() if isinstance(content, Result) else content) + b"\n"


def to_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def parse_wait(text: str) -> float:
    """Seconds. More than the longest is the longest, since the caller has to ask again anyway."""
    return (
        0 if text.strip() in ("0", "0s") else min(parse_timeout(text), limits.LONG_POLL_MS) / 1000
    )
