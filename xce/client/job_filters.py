"""Turns keywords into a filter of jobs."""

from collections.abc import Iterable
from typing import TypedDict

from xce.client.option_values import parse_labels
from xce.client.values import Pairs, check_text, parse_states
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.jobs import JobFilter

EVERY_USER = "all"


class Filters(TypedDict, total=False):
    """A job must match all that are given. `name` is a glob."""

    state: str | Iterable[str] | None
    user: str | None
    queue: str | None
    name: str | None
    worker: str | None
    project: str | None
    set: str | None
    labels: Pairs | None


class Selection(Filters, total=False):
    """The jobs to act on: the caller's own, unless `user` is given. `all` needs no filter."""

    all: bool


def job_filter(
    *,
    state: str | Iterable[str] | None = None,
    user: str | None = None,
    queue: str | None = None,
    name: str | None = None,
    worker: str | None = None,
    project: str | None = None,
    set: str | None = None,
    labels: Pairs | None = None,
) -> JobFilter:
    """For reading, where a filter with no user matches everyone's jobs."""
    wanted = parse_labels(labels or ())
    if len(wanted) > limits.LABELS:
        raise InvalidInput(f"A job has at most {limits.LABELS} labels. Filter by fewer.")
    return JobFilter(
        states=parse_states(state or ()),
        user=""
        if user == EVERY_USER
        else check_text(user, "The user", 4 * limits.HOST_NAME_CHARACTERS),
        queue=check_text(queue, "The queue", 4 * limits.NAME_CHARACTERS),
        name=check_text(name, "The name", 4 * limits.JOB_NAME_CHARACTERS),
        worker=check_text(worker, "The worker", 4 * limits.HOST_NAME_CHARACTERS),
        project=check_text(project, "The project", 4 * limits.NAME_CHARACTERS),
        job_set=check_text(set, "The job set", 4 * limits.JOB_NAME_CHARACTERS),
        labels=wanted,
    )
