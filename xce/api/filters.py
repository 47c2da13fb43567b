"""The filters of jobs, in a query and in a body."""

from typing import Annotated

from litestar.di import NamedDependency
from litestar.params import FromQuery, QueryParameter, SkipValidation

from xce.api.exchange import Body
from xce.client.job_filters import Filters

Filtered = NamedDependency[SkipValidation[Filters]]
Pairs = dict[str, str | int] | list[str] | str


async def read_filters(
    states: Annotated[
        list[str] | None, QueryParameter(name="state", description="Any of these. Commas too.")
    ] = None,
    user: FromQuery[str | None] = None,
    queue: FromQuery[str | None] = None,
    name: Annotated[str | None, QueryParameter(description="A glob.")] = None,
    project: FromQuery[str | None] = None,
    job_set: Annotated[str | None, QueryParameter(name="set")] = None,
    label: Annotated[list[str] | None, QueryParameter(description="All of these, as K=V.")] = None,
    worker: FromQuery[str | None] = None,
) -> Filters:
    return Filters(
        state=states,
        user=user,
        queue=queue,
        name=name,
        project=project,
        set=job_set,
        labels=label,
        worker=worker,
    )


class Where(Body):
    """The caller's own jobs, unless `user` is given. `all` needs no other filter."""

    all: bool | None = None
    state: str | list[str] | None = None
    user: str | None = None
    queue: str | None = None
    name: str | None = None
    project: str | None = None
    set: str | None = None
    labels: Pairs | None = None
    worker: str | None = None
