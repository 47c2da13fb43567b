"""An executor's reports of its site, and its leases."""

from litestar import post, put
from litestar.params import JSONBody
from msgspec import Struct

from xce.api.amounts import AnyAmounts
from xce.api.exchange import Body, Call, Done, parse_wait
from xce.api.filters import Pairs
from xce.api.routes.sessions import SessionId, WaitForNews
from xce.client.lease_results import Lease, Renewal


class Node(Body):
    name: str
    allocatable: AnyAmounts
    available: AnyAmounts | None = None
    labels: Pairs | None = None
    taints: Pairs | None = None


class SiteReport(Body):
    pool: str
    nodes: list[Node]
    smallest: AnyAmounts | None = None
    held: dict[str, AnyAmounts] | None = None


class HeldLeases(Body):
    held: tuple[str, ...] = ()


class Leases(Struct):
    items: tuple[Lease, ...]


class FinishedLease(Body):
    lease: str
    exit_code: int
    detail: str | None = None


class Verdict(Struct):
    taken: bool  # False if the lease was fenced.


class ReturnedLease(Body):
    lease: str
    avoid: Pairs | None = None
    detail: str | None = None


@put("/sessions/{session_id:str}/site")
async def report_site(request: Call, session_id: SessionId, data: JSONBody[SiteReport]) -> Done:
    """Say what the executor has. Send it every few seconds: a new primary leases nothing before."""
    await request.cluster.report_site(session_id, **data.given())
    return Done()


@post("/sessions/{session_id:str}/lease", status_code=200)
async def lease_jobs(
    request: Call,
    session_id: SessionId,
    data: JSONBody[HeldLeases | None] = None,
    wait: WaitForNews = "0",
) -> Leases:
    """The executor's leases that are not among `held`."""
    held = (data or HeldLeases()).held
    return Leases(tuple(await request.cluster.lease_jobs(session_id, held, wait=parse_wait(wait))))


@post("/sessions/{session_id:str}/renew", status_code=200)
async def renew_leases(request: Call, session_id: SessionId, data: JSONBody[HeldLeases]) -> Renewal:
    """Keep these leases, and learn which to stop. One that is left out expires."""
    return await request.cluster.renew_leases(session_id, data.held)


@post("/sessions/{session_id:str}/finish", status_code=200)
async def finish_lease(
    request: Call, session_id: SessionId, data: JSONBody[FinishedLease]
) -> Verdict:
    """Report a job's end. It is not `taken` if the lease was fenced."""
    return Verdict(await request.cluster.finish_lease(session_id, **data.given()))


@post("/sessions/{session_id:str}/return", status_code=200)
async def return_lease(request: Call, session_id: SessionId, data: JSONBody[ReturnedLease]) -> Done:
    """Give a job back, to wait again. It then keeps off hosts that have a label in `avoid`."""
    await request.cluster.return_lease(session_id, **data.given())
    return Done()


ROUTES = (report_site, lease_jobs, renew_leases, finish_lease, return_lease)
