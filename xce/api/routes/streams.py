"""Answers that are sent as they come: events, and jobs' output."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from litestar import get
from litestar.params import FromPath, FromQuery, HeaderParameter, QueryParameter
from litestar.response import Stream

from xce.api.connections import hang_up
from xce.api.exchange import Call, to_json
from xce.api.filters import Filtered
from xce.api.gate import LOAD
from xce.api.problems import problem_of
from xce.api.sessions import Load
from xce.client.asynchronous import AsyncClient
from xce.client.errors import EventsMissed
from xce.client.monitor_results import ClusterEvent
from xce.client.operations.events import events
from xce.client.operations.output import OutputCursor
from xce.client.operations.steps import Operation
from xce.model.errors import XceError

BYTES = "application/octet-stream"
EVENTS = "text/event-stream"
LARGEST_OFFSET = 2**53

_UNBUFFERED = {"X-Accel-Buffering": "no"}  # For a proxy in front.
_LASTING: dict[str, Any] = {LOAD: Load.STREAM}


@get("/events", media_type=EVENTS, opt=_LASTING)
async def follow_events(
    request: Call,
    filters: Filtered,
    after: Annotated[str | None, QueryParameter(description="An event's cursor.")] = None,
    snapshot: FromQuery[bool] = True,
    last: Annotated[
        str | None, HeaderParameter(name="Last-Event-ID", description="It wins over `after`.")
    ] = None,
) -> Stream:
    """How things stand and then every change, as server-sent events."""
    operation = events(request.cluster, after=last or after, snapshot=snapshot, **filters)
    pages = _pages(request.cluster, operation)
    first = await anext(pages)  # Until the answer has begun, a failure can have its own status.
    return Stream(_ended_with_cause(first, pages), media_type=EVENTS, headers=_UNBUFFERED)


async def _pages(client: AsyncClient, operation: Operation[None]) -> AsyncIterator[bytes]:
    """All the events that came together, in one write. A write for each would cost the most."""
    step = next(operation)
    while True:
        frames = []
        while isinstance(step, ClusterEvent):
            frames.append(_frame(step))
            step = next(operation)
        if frames:
            yield b"".join(frames)
        try:
            outcome = await client._perform(step)
        except XceError as error:
            step = operation.throw(error)
        else:
            step = operation.send(outcome)


async def _ended_with_cause(first: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield first
    try:
        async for page in rest:
            yield page
    except EventsMissed as error:
        # The empty id makes an EventSource forget its cursor, and so return for a snapshot.
        yield b"event: restart\nid:\ndata: %b\n\n" % problem_of(error).encode()
    except XceError as error:
        yield b"event: problem\ndata: %b\n\n" % problem_of(error).encode()


def _frame(event: ClusterEvent) -> bytes:
    cursor = f"id: {event.cursor}\n" if event.cursor else ""
    return f"event: {event.kind}\n{cursor}data: ".encode() + to_json(event) + b"\n\n"


@get("/jobs/{job_id:str}/output", media_type=BYTES, opt=_LASTING)
async def read_output(
    request: Call,
    job_id: FromPath[str],
    stream: FromQuery[Literal["stdout", "stderr"]] = "stdout",
    attempt: Annotated[int | None, QueryParameter(description="By default the latest.")] = None,
    offset: Annotated[int, QueryParameter(ge=0, le=LARGEST_OFFSET)] = 0,
    follow: Annotated[
        bool, QueryParameter(description="Go on until `attempt` ends, or else the job.")
    ] = False,
) -> Stream:
    """What a job has written, as it wrote it."""
    cursor = OutputCursor(request.cluster, job_id, stream == "stderr", attempt)
    cursor.offset = offset
    if follow:
        first = (await request.run(cursor.read(following=False))).data
        rest = _followed(request, cursor, is_one_attempt=attempt is not None)
    else:
        first, has_more = await request.run(cursor.read_written())
        rest = _written(request, cursor, has_more)
    return attachment(request, first, rest, {"XCE-Attempt": str(cursor.attempt)})


async def _written(request: Call, cursor: OutputCursor, has_more: bool) -> AsyncIterator[bytes]:
    while has_more:
        data, has_more = await request.run(cursor.read_written())
        yield data


async def _followed(
    request: Call, cursor: OutputCursor, *, is_one_attempt: bool
) -> AsyncIterator[bytes]:
    while True:
        chunk = await request.run(cursor.read(following=True))
        yield chunk.data
        if chunk.ended and (is_one_attempt or not chunk.attempt):
            return
        if chunk.ended:
            cursor.attempt, cursor.offset = cursor.attempt + 1, 0


def attachment(
    request: Call, first: bytes, rest: AsyncIterator[bytes], headers: dict[str, str] | None = None
) -> Stream:
    """Bytes that no browser renders. The first are read beforehand, for a failure's status."""
    headers = {"Content-Disposition": "attachment", **_UNBUFFERED, **(headers or {})}
    return Stream(_whole_or_cut(request, first, rest), media_type=BYTES, headers=headers)


async def _whole_or_cut(
    request: Call, first: bytes, rest: AsyncIterator[bytes]
) -> AsyncIterator[bytes]:
    """Raw bytes have no room for an error, so a failure shows as a broken connection."""
    yield first
    try:
        async for data in rest:
            yield data
    except XceError:
        await hang_up(request.scope)


ROUTES = (follow_events, read_output)
