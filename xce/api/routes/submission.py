"""Submitting jobs."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Any, Literal

from litestar import post
from litestar.params import JSONBody
from msgspec import Meta, Struct, field

from xce.api.exchange import Answer, Body, Call
from xce.api.filters import Pairs
from xce.api.keys import Key, unquoted, with_key
from xce.client.results import Job
from xce.model.errors import InvalidInput, XceError
from xce.model.limits import JOBS_PER_SUBMIT

WARNING_CHARACTERS = 1000

_warnings: ContextVar[list[str]] = ContextVar("warnings")


class Changeable(Body):
    """The options of a job that can be changed later. They take the text that the commands do."""

    name: str | None = None
    description: str | None = None
    labels: Pairs | None = None
    set: str | None = None
    queue: str | None = None
    project: str | None = None
    priority: int | None = None
    cpus: float | str | None = None
    mem: str | float | None = None
    gpus: int | None = None
    resources: Pairs | None = None
    require: str | list[str] | None = None
    tolerate: Pairs | None = None
    tasks: int | str | None = None
    after: str | int | list[str | int] | None = None
    begin: str | None = None
    time: str | float | None = None
    warn: str | None = None
    retries: int | None = None
    retry_mem: float | str | None = None


class FileToFetch(Body):
    url: str
    checksum: str | None = None
    to: str | None = None
    extract: bool | None = None
    executable: bool | None = None
    cache: bool | None = None


class NewJob(Changeable):
    command: list[str] | None = None
    shell: str | None = None
    script: str | None = None
    resource: Pairs | None = None
    array: str | list[int] | None = None
    hold: bool | None = None
    checkpoint_method: str | None = None
    pre_exec: str | None = None
    post_exec: str | None = None
    env: dict[str, str] | None = None
    clean_env: bool | None = None
    cwd: str | None = None
    output: str | None = None
    error: str | None = None
    overwrite: Literal["none", "output", "error", "both"] | None = None
    dialect: Literal["none", "lsf", "slurm"] | None = None
    key: str | None = None
    on_partition: Literal["replace", "stop", "wait"] | None = None
    partition_delay: str | float | None = None
    tier: Literal["preemptible", "preferred", "revocable"] | None = None
    dedicated: bool | None = None
    constraints: str | list[str] | None = None
    ports: str | list[str] | None = None
    fetch: str | list[str | FileToFetch] | None = None
    image: str | None = None
    launcher: str | None = None
    launcher_options: Pairs | None = None
    volumes: str | list[str] | None = None
    input: Literal["pipe", "terminal"] | None = None
    reservation: str | None = None
    inside: str | None = field(default=None, name="in")  # As the commands call it.
    namespace: str | None = None
    annotations: Pairs | None = None
    expose: int | list[int] | None = None
    executor_spec: str | None = None

    def given(self) -> dict[str, Any]:
        options = super().given()
        if "inside" in options:
            if "reservation" in options:
                raise InvalidInput("`in` and `reservation` are the same option. Give only one.")
            options["reservation"] = options.pop("inside")
        return options


class NewJobs(Body):
    jobs: Annotated[list[NewJob], Meta(min_length=1, max_length=JOBS_PER_SUBMIT)]


class JobIds(Struct):
    ids: tuple[str, ...]


@post("/jobs")
async def submit_job(request: Call, data: JSONBody[NewJob], key: Key = None) -> Answer[Job]:
    """Submit one job or array. Give `command`, `shell` or `script`."""
    options = with_key(data.given(), key)
    with warning_header() as headers:
        job_id = await request.cluster.submit(**options)
    try:
        job = await request.cluster.show(job_id)
    except XceError as error:
        error.submitted = (job_id,)
        raise
    return Answer(job, headers=headers | {"Location": f"/v1/jobs/{job_id}"})


@post("/bulk/submit")
async def submit_jobs(request: Call, data: JSONBody[NewJobs], key: Key = None) -> Answer[JobIds]:
    """Submit separate jobs. Each without a `key` gets the header's, with /1, /2 and so on."""
    jobs = [job.given() for job in data.jobs]
    if key is not None:
        for number, job in enumerate(jobs, 1):
            job.setdefault("key", f"{unquoted(key)}/{number}")
    with warning_header() as headers:
        ids = await request.cluster.submit_many(jobs)
    return Answer(JobIds(tuple(ids)), headers=headers)


def send_warnings_to_callers() -> None:
    """The client warns through Python's own machinery, which would tell this server's log."""
    show_others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *others: Any, **named: Any) -> None:
        if category is UserWarning and (collected := _warnings.get(None)) is not None:
            collected.append(str(message))
        else:
            show_others(message, category, *others, **named)

    warnings.simplefilter("always", UserWarning)
    warnings.showwarning = show


@contextmanager
def warning_header() -> Iterator[dict[str, str]]:
    headers: dict[str, str] = {}
    collected: list[str] = []
    _warnings.set(collected)
    yield headers
    if text := " ".join(dict.fromkeys(collected)):
        headers["XCE-Warning"] = text.encode("unicode_escape").decode()[:WARNING_CHARACTERS].strip()


ROUTES = (submit_job, submit_jobs)
