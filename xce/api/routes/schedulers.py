"""An external scheduler's dispatches, and its reasons for waiting."""

from typing import Annotated

from litestar import post
from litestar.params import JSONBody
from msgspec import Meta, Struct

from xce.api.exchange import Body, Call, Done
from xce.api.routes.sessions import SessionId
from xce.model.limits import IDS_PER_REQUEST


class Dispatches(Body):
    """By job: a host, or hosts with their numbers of tasks."""

    jobs: Annotated[dict[str, str | dict[str, int]], Meta(max_length=IDS_PER_REQUEST)]


class Dispatched(Struct):
    refused: dict[str, str]  # By job, why. Those that started are left out.


class PendingReasons(Body):
    """By job. Null clears one."""

    reasons: Annotated[dict[str, str | None], Meta(max_length=IDS_PER_REQUEST)]


@post("/sessions/{session_id:str}/dispatch", status_code=200)
async def dispatch_jobs(
    request: Call, session_id: SessionId, data: JSONBody[Dispatches]
) -> Dispatched:
    """Start jobs on the hosts that the scheduler has chosen."""
    return Dispatched(await request.cluster.dispatch(session_id, dict(data.jobs.items())))


@post("/sessions/{session_id:str}/reasons", status_code=200)
async def set_pending_reasons(
    request: Call, session_id: SessionId, data: JSONBody[PendingReasons]
) -> Done:
    """Say why jobs wait. A failover clears all the reasons."""
    await request.cluster.set_pending_reasons(session_id, dict(data.reasons.items()))
    return Done()


ROUTES = (dispatch_jobs, set_pending_reasons)
