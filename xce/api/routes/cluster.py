"""The controllers, and the cluster's upkeep."""

import logging
from typing import Annotated

from litestar import delete, get, post, put
from litestar.params import FromPath, JSONBody, QueryParameter
from msgspec import Struct

from xce.api.exchange import Body, Call, Count, parse_seconds
from xce.api.paging import Page, Paged
from xce.client.admin_results import Snapshot, Verification
from xce.client.cluster_results import ClusterStatus
from xce.client.monitor_results import Sample
from xce.client.values import parse_choice
from xce.model.errors import Refused, Status
from xce.model.monitor_messages import LogLevel

logger = logging.getLogger(__name__)


class NewController(Body):
    name: str
    address: str


class Reconcile(Body):
    worker: str | None = None


class Reconciled(Struct):
    workers: int


class Prune(Body):
    older_than: str | float | None = None


class Pruned(Struct):
    pruned: int


class Level(Body):
    level: str


class DaemonsLevel(Level):
    controller: str | None = None
    workers: str | None = None


@get("/status")
async def show_status(request: Call) -> ClusterStatus:
    """What each controller says of itself. It needs no primary."""
    return await request.user.status.get()


@get("/trend")
async def show_trend(
    request: Call,
    paging: Paged,
    span: Annotated[str, QueryParameter(description="Up to 24h.")] = "1h",
) -> Page[Sample]:
    """Use and queue depth. The last sample is now."""
    return paging.of(await request.cluster.trend(parse_seconds(span)))


@post("/controllers", status_code=200)
async def add_controller(request: Call, data: JSONBody[NewController]) -> Count:
    """Add a learner, which becomes a voter once it has caught up."""
    await request.cluster.add_controller(data.name, data.address)
    return Count(1)


@delete("/controllers/{name:str}", status_code=200)
async def remove_controller(request: Call, name: FromPath[str]) -> Count:
    """Remove a controller, dead or alive."""
    await request.cluster.remove_controller(name)
    return Count(1)


@post("/controllers/{name:str}/transfer", status_code=200)
async def transfer_primary(request: Call, name: FromPath[str]) -> Count:
    """Make that controller the primary, and answer once it has taken over."""
    await request.cluster.transfer_primary(name)
    return Count(1)


@post("/cluster/snapshot", status_code=200)
async def take_snapshot(request: Call) -> Snapshot:
    """Have every controller take a snapshot."""
    return await request.cluster.snapshot()


@post("/cluster/verify", status_code=200)
async def verify_state(request: Call) -> Verification:
    """Compare the controllers' states."""
    return await request.cluster.verify()


@post("/cluster/reconcile", status_code=200)
async def reconcile_workers(request: Call, data: JSONBody[Reconcile | None] = None) -> Reconciled:
    """Have one worker, or all, compare what they run with the state."""
    return Reconciled(await request.cluster.reconcile(data.worker if data else None))


@post("/cluster/prune", status_code=200)
async def prune_jobs(request: Call, data: JSONBody[Prune | None] = None) -> Pruned:
    """Forget finished jobs. The history keeps them."""
    return Pruned(await request.cluster.prune(**(data or Prune()).given()))


@put("/log-level")
async def set_log_level(request: Call, data: JSONBody[DaemonsLevel]) -> Count:
    """Set what the controllers log, or some workers, until they restart."""
    return Count(await request.cluster.set_log_level(**data.given()))


@put("/log-level/api")
async def set_own_log_level(request: Call, data: JSONBody[Level]) -> Count:
    """Set what this server logs, until it restarts."""
    caller = await request.cluster.whoami()
    if caller.role != "admin":
        problem = f"{caller.user} has the role {caller.role}, and this request needs admin"
        raise Refused(Status.FORBIDDEN, f"{problem}: use a token of that role, or ask an admin")
    level = parse_choice(data.level, LogLevel, "a log level").name
    logger.warning("%s set the log level to %s", caller.user, level.lower())
    logging.getLogger().setLevel(level)
    return Count(1)


ROUTES = (
    *(show_status, show_trend, add_controller, remove_controller, transfer_primary),
    *(take_snapshot, verify_state, reconcile_workers, prune_jobs, set_log_level, set_own_log_level),
)
