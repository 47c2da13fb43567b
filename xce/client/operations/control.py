"""Operations that act on jobs, by id or by filter. Each returns how many it acted on.

An array stands for its elements. Among those, and under a filter, jobs that the action does not
suit are passed over. A refusal for a job that is named is raised after the others have been done.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypedDict, Unpack

from msgspec.structs import replace

from xce.client.base import BaseClient
from xce.client.job_filters import EVERY_USER, Selection, job_filter
from xce.client.job_options import MODIFIABLE, parse_options
from xce.client.operations.jobs import batches
from xce.client.operations.steps import Operation, ask
from xce.client.option_values import Moment
from xce.client.timeouts import Duration
from xce.client.values import JobId, Pairs, parse_job_ids
from xce.model.errors import InvalidInput, Refusal, Refused, Status
from xce.model.jobs import ActionOptions, JobAction, JobFilter, JobSpec
from xce.model.messages import ControlJobs, Controlled
from xce.model.signals import parse_aimed_signal

_REFUSALS_SHOWN = 20


class Targets(NamedTuple):
    ids: list[int]
    filter: JobFilter | None


class Changes(TypedDict, total=False):
    """As the keywords of `submit`. Empty text, or zero, clears what can be left out there."""

    name: str | None
    description: str | None
    labels: Pairs | None
    set: str | None
    queue: str | None
    project: str | None
    priority: int | None
    cpus: float | None
    mem: str | float | None
    gpus: int | None
    resources: Pairs | None
    require: str | Iterable[str] | None
    tolerate: Pairs | None
    tasks: int | str | tuple[int, int] | None
    after: JobId | Iterable[JobId] | None
    begin: Moment | None
    time: Duration | None
    warn: str | None
    retries: int | None
    retry_mem: float | str | None
    array_cap: int | None


def kill(
    client: BaseClient,
    *job_ids: JobId,
    signal: str | int | None = None,
    force: bool = False,
    **selection: Unpack[Selection],
) -> Operation[int]:
    """Cancel jobs: SIGTERM, then SIGKILL 10 s later. With `signal`, only deliver that signal.

    `first:USR1` is for each job's first process alone, and `tasks:USR1` for its tasks alone.
    With `force`, an admin makes them `cancelled` at once, whatever their workers say.
    """
    targets = select(job_ids, selection)
    if signal is None:
        return act(JobAction.FORCE_END if force else JobAction.CANCEL, targets)
    if force:
        raise InvalidInput("A job can be forced to end, or be sent a signal. Choose one.")
    return act(JobAction.SIGNAL, targets, signal=parse_aimed_signal(signal))


def hold(client: BaseClient, *job_ids: JobId, **selection: Unpack[Selection]) -> Operation[int]:
    """Keep pending jobs from starting."""
    return act(JobAction.HOLD, select(job_ids, selection))


def release(client: BaseClient, *job_ids: JobId, **selection: Unpack[Selection]) -> Operation[int]:
    """Let held jobs start."""
    return act(JobAction.RELEASE, select(job_ids, selection))


def suspend(client: BaseClient, *job_ids: JobId, **selection: Unpack[Selection]) -> Operation[int]:
    """Stop running jobs' processes where they are. They keep what they have claimed."""
    return act(JobAction.SUSPEND, select(job_ids, selection))


def resume(client: BaseClient, *job_ids: JobId, **selection: Unpack[Selection]) -> Operation[int]:
    """Undo `suspend`."""
    return act(JobAction.RESUME, select(job_ids, selection))


def requeue(
    client: BaseClient,
    *job_ids: JobId,
    failed: bool = False,
    hold: bool = False,
    fresh: bool = False,
    **selection: Unpack[Selection],
) -> Operation[int]:
    """Run jobs again, stopping those that run. Earlier attempts keep their output.

    `failed` takes only the failed and lost ones, `hold` leaves them held, and `fresh` drops their
    checkpoints.
    """
    options = ActionOptions(only_failed=bool(failed), hold=bool(hold), fresh=bool(fresh))
    return act(JobAction.REQUEUE, select(job_ids, selection), options)


def modify(
    client: BaseClient, *job_ids: JobId, where: Selection | None = None, **changes: Unpack[Changes]
) -> Operation[int]:
    """Change what unfinished jobs ask for. `where` is a dict of the filters that `kill` takes."""
    if unknown := [keyword for keyword in changes if keyword not in MODIFIABLE]:
        raise InvalidInput(
            f"A job's {unknown[0]} can't be modified. These can: {', '.join(MODIFIABLE)}."
        )
    fields = parse_options({key: value for key, value in changes.items() if value is not None})
    if not fields:
        raise InvalidInput("There is nothing to change. Give an option, such as the priority.")
    options = ActionOptions(changes=JobSpec(**fields), changed=tuple(fields))
    return act(JobAction.MODIFY, select(job_ids, where or {}), options)


def select(job_ids: Iterable[JobId], selection: Selection) -> Targets:
    ids = list(dict.fromkeys(parse_job_ids(job_ids)))
    filters: dict[str, Any] = dict(selection)
    is_everything = bool(filters.pop("all", False))
    for keyword, value in filters.items():
        # A shell variable that is not set must not widen what a command acts on.
        if value == "" or (isinstance(value, list | tuple) and "" in value):
            raise InvalidInput(f"The filter by {keyword} is empty. Give it a value, or omit it.")
    wanted = job_filter(**filters)
    if filters.get("user") == EVERY_USER:
        wanted = replace(wanted, user="*")
    if wanted == JobFilter() and not is_everything:
        return Targets(ids, None)
    if ids:
        raise InvalidInput("Jobs are chosen by their ids or by a filter, not both. Leave one out.")
    return Targets([], wanted)


def act(
    action: JobAction, targets: Targets, options: ActionOptions | None = None, signal: int = 0
) -> Operation[int]:
    count = 0
    refusals: list[Refusal] = []
    for batch in [()] if targets.filter else batches(targets.ids):
        request = ControlJobs(action, batch, signal, filter=targets.filter, options=options)
        try:
            while True:
                answer = yield from ask(request, Controlled)
                count += answer.count
                refusals.extend(refused.refusal for refused in answer.refused)
                if not answer.next:
                    break
                request = replace(request, after=answer.next)
        except Refused as error:
            if len(batch) != 1 or error.status in (Status.UNAUTHENTICATED, Status.WRONG_CLUSTER):
                raise
            refusals.append(Refusal(error.status, error.message))
    if refusals:
        lines = [refusal.message for refusal in refusals[:_REFUSALS_SHOWN]]
        if len(targets.ids) != 1 or count:
            total = max(len(targets.ids), len(refusals) + count)
            done = " The others were done." if len(refusals) < total else ""
            lines.append(f"Refused for {len(refusals)} of {total} jobs.{done}")
        raise Refused(refusals[0].status, "\n".join(lines))
    return count
