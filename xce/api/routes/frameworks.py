"""A framework's answers to offers, its tasks, and the messages between them."""

from typing import Annotated

from litestar import post
from litestar.params import FromPath, JSONBody
from msgspec import Meta, Struct

from xce.api.amounts import AnyAmounts
from xce.api.exchange import Answer, Body, Call, Done, parse_wait
from xce.api.keys import Key, writing_once
from xce.api.routes.sessions import Acknowledgement, Notices, SessionId, WaitForNews
from xce.api.routes.submission import NewJob, warning_header
from xce.client.offer_results import StepResult
from xce.model.limits import STEPS_PER_ANSWER


class OfferStep(NewJob):
    """One of `launch`, with a job's keys, `reserve`, `unreserve` and the two for volumes."""

    launch: str | None = None
    reserved: bool | None = None
    persistent: str | list[str] | None = None
    reserve: AnyAmounts | None = None
    unreserve: AnyAmounts | None = None
    create_volume: str | None = None
    size: str | float | None = None
    destroy_volume: str | None = None


class Offers(Body):
    offers: str | list[str]
    filter: str | float | None = None


class Acceptance(Offers, kw_only=True):
    steps: Annotated[list[OfferStep], Meta(max_length=STEPS_PER_ANSWER)] | OfferStep


class StepResults(Struct):
    items: tuple[StepResult, ...]


class TasksToReconcile(Body):
    tasks: str | list[str] | None = None


class TasksToKill(Body):
    tasks: str | list[str]


class Message(Body):
    data: str


class MessageToTask(Message):
    task: str


@post("/sessions/{session_id:str}/accept", status_code=200)
async def accept_offers(
    request: Call, session_id: SessionId, data: JSONBody[Acceptance], key: Key = None
) -> Answer[StepResults]:
    """Take steps on offers of one host, in order, and learn how each went. The rest goes back."""
    async with writing_once(request, key) as cluster:
        with warning_header() as headers:
            results = await cluster.accept_offers(session_id, **data.given())
    return Answer(StepResults(tuple(results)), headers=headers)


@post("/sessions/{session_id:str}/decline", status_code=200)
async def decline_offers(request: Call, session_id: SessionId, data: JSONBody[Offers]) -> Done:
    """Give offers back. Their hosts are not offered to this framework again for `filter`."""
    await request.cluster.decline_offers(session_id, **data.given())
    return Done()


@post("/sessions/{session_id:str}/suppress", status_code=200)
async def suppress_offers(request: Call, session_id: SessionId) -> Done:
    """Get no offers until they are revived."""
    await request.cluster.suppress_offers(session_id)
    return Done()


@post("/sessions/{session_id:str}/revive", status_code=200)
async def revive_offers(request: Call, session_id: SessionId) -> Done:
    """Get offers again, also of the hosts that were filtered."""
    await request.cluster.revive_offers(session_id)
    return Done()


@post("/sessions/{session_id:str}/reconcile", status_code=200)
async def reconcile_tasks(
    request: Call, session_id: SessionId, data: JSONBody[TasksToReconcile | None] = None
) -> Done:
    """Have a status notice sent for each of these tasks, or else for every unfinished one."""
    await request.cluster.reconcile_tasks(session_id, (data or TasksToReconcile()).tasks)
    return Done()


@post("/sessions/{session_id:str}/kill", status_code=200)
async def kill_tasks(request: Call, session_id: SessionId, data: JSONBody[TasksToKill]) -> Done:
    """End tasks by name. A status notice follows for each."""
    await request.cluster.kill_tasks(session_id, data.tasks)
    return Done()


@post("/sessions/{session_id:str}/message", status_code=200)
async def send_to_task(
    request: Call, session_id: SessionId, data: JSONBody[MessageToTask], key: Key = None
) -> Done:
    """Leave a message for one of the framework's tasks."""
    async with writing_once(request, key) as cluster:
        await cluster.send_to_task(session_id, data.task, data.data)
    return Done()


@post("/jobs/{job_id:str}/message", status_code=200)
async def send_to_framework(
    request: Call, job_id: FromPath[str], data: JSONBody[Message], key: Key = None
) -> Done:
    """For the task that is this job: send its framework a message."""
    async with writing_once(request, key) as cluster:
        await cluster.send_to_framework(data.data, job_id=job_id)
    return Done()


@post("/jobs/{job_id:str}/poll", status_code=200)
async def poll_task(
    request: Call,
    job_id: FromPath[str],
    data: JSONBody[Acknowledgement | None] = None,
    wait: WaitForNews = "0",
) -> Notices:
    """For the task that is this job: read its messages, as a session reads its notices."""
    found = await request.cluster.task_messages(
        acknowledge=(data or Acknowledgement()).acknowledge, wait=parse_wait(wait), job_id=job_id
    )
    return Notices(tuple(found))


ROUTES = (
    accept_offers,
    decline_offers,
    suppress_offers,
    revive_offers,
    reconcile_tasks,
    kill_tasks,
    send_to_task,
    send_to_framework,
    poll_task,
)
