"""Acting on one job, and on many. Each action has the same options either way."""

from typing import Annotated, Any

import msgspec
from litestar import patch, post
from litestar.handlers import HTTPRouteHandler
from litestar.params import FromPath, JSONBody

from xce.api import limits
from xce.api.exchange import Body, Call, Count
from xce.api.filters import Where
from xce.api.gate import LOAD, UNREPEATABLE, unrepeatable
from xce.api.routes.submission import Changeable
from xce.api.sessions import Load
from xce.client.asynchronous import AsyncClient
from xce.client.values import parse_job_ids
from xce.model.errors import InvalidInput
from xce.model.index_ranges import Indexes, parse_array
from xce.model.limits import IDS_PER_REQUEST

Ids = Annotated[list[str | int], msgspec.Meta(max_length=IDS_PER_REQUEST)]


class NoOptions(Body):
    pass


class KillOptions(Body):
    signal: str | int | None = None
    force: bool | None = None


class RequeueOptions(Body):
    failed: bool | None = None
    hold: bool | None = None
    fresh: bool | None = None


class CheckpointOptions(Body):
    method: str | None = None
    kill: bool | None = None
    wait: bool | None = None


class Changes(Changeable):
    array_cap: int | None = None


# By the name of the client's method.
_ACTIONS: dict[str, type[Body]] = {
    "kill": KillOptions,
    "hold": NoOptions,
    "release": NoOptions,
    "suspend": NoOptions,
    "resume": NoOptions,
    "requeue": RequeueOptions,
    "checkpoint": CheckpointOptions,
    "modify": Changes,
}


def _route_options(action: str) -> dict[str, Any]:
    return {
        "status_code": 200,
        "summary": str(getattr(AsyncClient, action).__doc__).partition(".")[0],
        "opt": {
            LOAD: Load.STREAM if action == "checkpoint" else None,
            UNREPEATABLE: action in ("requeue", "checkpoint"),
        },
    }


def _on_one(action: str, options: Any) -> HTTPRouteHandler:
    async def act(
        request: Call, job_id: FromPath[str], data: JSONBody[options | None] = None
    ) -> Count:
        return await _act(request, action, [job_id], {}, Body.given(data) if data else {})

    act.__name__ = f"{action}_job"
    if action == "modify":
        return patch("/jobs/{job_id:str}", **_route_options(action))(act)
    return post(f"/jobs/{{job_id:str}}/{action}", **_route_options(action))(act)


def _on_many(action: str, options: type[Body]) -> HTTPRouteHandler:
    fields: list[Any] = [("ids", Ids | None, None), ("where", Where | None, None)]
    chosen: Any = msgspec.defstruct(f"Bulk{action.title()}", fields, bases=(options,))

    async def act(request: Call, data: JSONBody[chosen]) -> Count:
        given = Body.given(data)
        if given.get("ids") == []:  # A list that came out empty must not leave it all to `where`.
            raise InvalidInput("`ids` is empty, and nothing was done. Name a job, or omit it.")
        ids, where = given.pop("ids", []), given.pop("where", {})
        if not ids and not any(where.values()):
            raise InvalidInput('No job was chosen. Give `ids`, or `where` as in {"all": true}.')
        return await _act(request, action, ids, where, given)

    act.__name__ = f"{action}_jobs"
    return post(f"/bulk/{action}", **_route_options(action))(act)


async def _act(
    request: Call, action: str, ids: list[str | int], where: dict[str, Any], options: dict[str, Any]
) -> Count:
    _check_size(ids)
    if options.get("signal") and "Idempotency-Key" in request.headers:
        raise unrepeatable()
    for name, value in where.items():
        if value in ([], {}):  # A list that came out empty must not widen what is acted on.
            raise InvalidInput(f"The filter by {name} is empty. Give it a value, or omit it.")
    chosen = {"where": where} if action == "modify" else where
    return Count(await getattr(request.cluster, action)(*ids, **chosen, **options))


def _check_size(ids: list[str | int]) -> None:
    """Before they are spelt out: a few bytes can stand for a million elements."""
    count = 0
    for each in ids:
        _, bracket, ranges = str(each).strip().removesuffix("]").partition("[")
        count += len(Indexes(parse_array(ranges)[0])) if bracket else len(parse_job_ids([each]))
        if count > limits.NAMED_JOBS:
            raise InvalidInput(
                f"This names over {limits.NAMED_JOBS} jobs. Name the whole array, or fewer."
            )


ROUTES = tuple(
    route(action, options) for action, options in _ACTIONS.items() for route in (_on_one, _on_many)
)
