"""What a route is given, and how its answer becomes JSON."""

import json
import math
import re
from typing import Annotated, Any, NoReturn

import msgspec
from litestar import Request, Response
from litestar.datastructures import State
from litestar.params import QueryParameter
from litestar.types import Serializer
from msgspec import Struct

from xce.api.sessions import Session
from xce.client.asynchronous import AsyncClient
from xce.client.operations.steps import Operation, Value
from xce.client.result_base import Result
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.units import parse_duration

Wait = Annotated[
    str | None,
    QueryParameter(description="Answer once it has finished, or after so long: 60s at most."),
]


class Body(Struct, forbid_unknown_fields=True):
    def given(self) -> dict[str, Any]:
        fields = msgspec.structs.asdict(self)
        return {name: _plain(value) for name, value in fields.items() if value is not None}


def _plain(value: object) -> object:
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return value.given() if isinstance(value, Body) else value


class Count(Struct):
    count: int


class Done(Struct):
    ok: bool = True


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
            value = json.loads(await self.body(), parse_float=_finite, parse_constant=_no_number)
        except RecursionError:
            raise InvalidInput("The body is nested too deeply. Flatten it.") from None
        except ValueError as error:
            raise InvalidInput(f"The body is not JSON: {error}. Correct it.") from None
        json.dumps(value, ensure_ascii=False).encode(errors="surrogateescape")  # No other halves.
        wanted = self.route_handler.parsed_fn_signature.parameters["data"].annotation
        try:
            # Litestar is lenient, and would take element 12.0 for the whole of array 12.
            return msgspec.convert(value, wanted, strict=True)
        except msgspec.ValidationError as error:
            raise InvalidInput(f"{error}. /openapi.json says what the body takes.") from None


def _finite(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _no_number(text)


def _no_number(text: str) -> NoReturn:
    raise ValueError(f"{text[:40]} is not a finite number")


class Answer(Response[Value]):
    """Results are written as `--json` prints them."""

    def render(self, content: Any, media_type: str, enc_hook: Serializer | None = None) -> bytes:
        if isinstance(content, bytes):
            return content
        return to_json(content) + b"\n"


def to_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), default=_fields).encode()


def _fields(value: Struct) -> dict[str, Any]:
    return value.to_json() if isinstance(value, Result) else msgspec.structs.asdict(value)


def parse_wait(wait: str | float) -> float:
    """Seconds. More than the longest is the longest, since the caller has to ask again anyway."""
    return min(parse_seconds(wait), limits.LONG_POLL_MS / 1000)


def parse_seconds(value: str | float) -> float:
    is_bare = isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", value)
    return parse_duration(float(value) if is_bare else value) / 1000
