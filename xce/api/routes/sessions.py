"""What every kind of session does: register, read its notices, and end."""

from collections.abc import Sequence
from typing import Annotated

from litestar import delete, get, post
from litestar.params import JSONBody, PathParameter, QueryParameter
from msgspec import Struct

from xce.api import limits
from xce.api.exchange import Body, Call, Done, parse_wait
from xce.api.filters import Pairs
from xce.api.keys import Key, writing_once
from xce.api.paging import Page, Paged, gather, numbered_page
from xce.client.operations.sessions import Kind
from xce.client.operations.steps import Operation, ask
from xce.client.session_results import Notice, Session, session_result
from xce.model.sessions import ListSessions, SessionPage, SessionView

SessionId = Annotated[str, PathParameter(description="As registering gave it, such as s3.1.")]
WaitForNews = Annotated[
    str, QueryParameter(description="Answer once there is one, or after so long: 60s at most.")
]


class NewSession(Body):
    kind: Kind
    name: str
    failover_timeout: str | float | None = None
    host: str | None = None
    role: str | None = None
    queue: str | None = None
    project: str | None = None
    revocable: bool | None = None
    tolerate: Pairs | None = None


class Registered(Struct):
    id: str


class Acknowledgement(Body):
    acknowledge: int = 0


class Notices(Struct):
    items: tuple[Notice, ...]


class MaintenanceAnswer(Body):
    hosts: str | list[str]
    accept: bool


@post("/sessions")
async def register(request: Call, data: JSONBody[NewSession], key: Key = None) -> Registered:
    """Open a session, or take over the one of that kind and name."""
    async with writing_once(request, key) as cluster:
        return Registered(await cluster.register(**data.given()))


@get("/sessions")
async def list_sessions(request: Call, paging: Paged) -> Page[Session]:
    """Every session, with what it holds, in order of id."""

    def read(after: int, most: int) -> Operation[tuple[Sequence[SessionView], int]]:
        page = yield from ask(ListSessions(after), SessionPage)
        return page.sessions, page.next

    limit = paging.limit or limits.PAGE_ITEMS
    reading = gather(read, paging.number(), limit, place_behind=lambda view: view.session.id)
    views, after = await request.run(reading)
    return numbered_page(map(session_result, views), after)


@delete("/sessions/{session_id:str}", status_code=200)
async def unregister(request: Call, session_id: SessionId) -> Done:
    """End a session: release its reservations, kill its tasks, and let its leases expire."""
    await request.cluster.unregister(session_id)
    return Done()


@post("/sessions/{session_id:str}/poll", status_code=200)
async def poll_session(
    request: Call,
    session_id: SessionId,
    data: JSONBody[Acknowledgement | None] = None,
    wait: WaitForNews = "0",
) -> Notices:
    """Heartbeat, drop the notices up to number `acknowledge`, and get the oldest of the rest."""
    number = (data or Acknowledgement()).acknowledge
    found = await request.cluster.poll(session_id, acknowledge=number, wait=parse_wait(wait))
    return Notices(tuple(found))


@post("/sessions/{session_id:str}/maintenance", status_code=200)
async def answer_maintenance(
    request: Call, session_id: SessionId, data: JSONBody[MaintenanceAnswer]
) -> Done:
    """Answer the inverse offers for these hosts."""
    await request.cluster.answer_maintenance(session_id, data.hosts, accept=data.accept)
    return Done()


ROUTES = (register, list_sessions, unregister, poll_session, answer_maintenance)
