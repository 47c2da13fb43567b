"""Reaching into a running job: its tasks and its input."""

from typing import Annotated

from litestar import post, put
from litestar.params import FromPath, FromQuery, JSONBody, QueryParameter
from msgspec import Struct

from xce.api.exchange import Body, Call
from xce.api.gate import LOAD, UNREPEATABLE
from xce.api.paging import Page
from xce.api.routes.streams import BYTES, LARGEST_OFFSET
from xce.api.schema import RAW_BODY
from xce.api.sessions import Load
from xce.client.task_results import Task

Side = Annotated[int, QueryParameter(ge=0, le=65535, description="Of the job's terminal.")]


class NewTasks(Body):
    command: list[str]
    hosts: str | list[str] | None = None
    tasks: int | None = None
    per_host: int | None = None
    env: dict[str, str] | None = None
    cwd: str | None = None
    capture: bool | None = None


class InputTaken(Struct):
    offset: int  # To go on from.


@post("/jobs/{job_id:str}/tasks", status_code=200, opt={LOAD: Load.LARGE, UNREPEATABLE: True})
async def launch_tasks(
    request: Call, job_id: FromPath[str], data: JSONBody[NewTasks]
) -> Page[Task]:
    """Run a program as tasks of a running job, and answer once they have ended."""
    return Page(tuple(await request.cluster.launch(job_id=job_id, **data.given())), None)


@put("/jobs/{job_id:str}/input", opt={RAW_BODY: BYTES})
async def write_input(
    request: Call,
    job_id: FromPath[str],
    attempt: Annotated[int, QueryParameter(ge=1, le=2**31 - 1)],
    offset: Annotated[int, QueryParameter(ge=0, le=LARGEST_OFFSET)] = 0,
    end: FromQuery[bool] = False,
    rows: Side = 0,
    columns: Side = 0,
) -> InputTaken:
    """Offer a job the bytes of its input from `offset`. It may take only some."""
    data = await request.body()
    taken = await request.cluster._write_input(
        job_id, attempt, offset, data, is_end=end, size=(rows, columns)
    )
    return InputTaken(taken)


ROUTES = (launch_tasks, write_input)
