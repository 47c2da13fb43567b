"""Asks running jobs for checkpoints, and waits for the outcome."""

from typing import Unpack

from msgspec.structs import replace

from xce.client.base import BaseClient
from xce.client.errors import CheckpointFailed
from xce.client.job_filters import Selection
from xce.client.operations.control import Targets, act, select
from xce.client.operations.jobs import UNFINISHED, batches, fetch_all
from xce.client.operations.steps import Operation, growing_pauses
from xce.client.values import JobId, check_text
from xce.model import limits
from xce.model.errors import Refused, Status
from xce.model.job_ids import format_job_id
from xce.model.jobs import PLACED_STATES, ActionOptions, JobAction, JobFilter
from xce.model.messages import ListJobs
from xce.model.views import JobView

_PROBLEMS_SHOWN = 20
_PLACED = JobFilter(states=tuple(sorted(PLACED_STATES)))


def checkpoint(
    client: BaseClient,
    *job_ids: JobId,
    method: str | None = None,
    kill: bool = False,
    wait: bool = True,
    **selection: Unpack[Selection],
) -> Operation[int]:
    """Checkpoint running jobs, by their own method unless `method` names one of the site's.

    With `kill`, each is then stopped and left held, and `release` restarts it. With `wait`, this
    returns once all that is done, and raises `CheckpointFailed` if any checkpoint was not taken.
    """
    targets = select(job_ids, selection)
    method = check_text(method, "The method", 4 * limits.NAME_CHARACTERS)
    options = ActionOptions(method=method, kill=bool(kill))
    if not wait:
        return (yield from act(JobAction.CHECKPOINT, targets, options))
    # The answer is only a count, so the jobs that were asked are known by their new serials.
    earlier = {view.id: _serial(view) for view in (yield from _placed(targets))}
    count, refusal = 0, None
    try:
        count = yield from act(JobAction.CHECKPOINT, targets, options)
    except Refused as error:
        if len(targets.ids) < 2:
            raise
        refusal = error  # The others were asked, and their outcomes still count.
    for view in (yield from _placed(targets)):
        if view.checkpoint_request and not view.checkpoint_request.finished_ms:
            earlier.setdefault(view.id, 0)  # It started in between.
    problems = yield from _outcomes(earlier if count or refusal else {})
    lines = problems[:_PROBLEMS_SHOWN]
    if refusal and lines:
        # Without its last line, which says that the others were done.
        raise CheckpointFailed("\n".join([*lines, *refusal.message.splitlines()[:-1]]))
    if refusal:
        raise refusal
    if lines:
        lines += [f"{len(problems)} of {count} checkpoints failed."] * (count > 1)
        raise CheckpointFailed("\n".join(lines))
    return count


def _serial(view: JobView) -> int:
    return view.checkpoint_request.serial if view.checkpoint_request else 0


def _named(ids: list[int]) -> Operation[list[JobView]]:
    found: list[JobView] = []
    for batch in batches(ids):
        try:
            found += yield from fetch_all(ListJobs(job_ids=batch))
        except Refused as error:
            if error.status != Status.NOT_FOUND:
                raise
            # The action itself will report the unknown id, and still be done for the others.
            for half in (batch[::2], batch[1::2]) if len(batch) > 1 else ():
                found += yield from _named(list(half))
    return found


def _placed(targets: Targets) -> Operation[list[JobView]]:
    """The jobs and elements that the request may reach, and perhaps some more."""
    if targets.filter is None:
        rows = yield from _named(targets.ids)
    else:
        user = "" if targets.filter.user == "*" else targets.filter.user
        wanted = replace(targets.filter, states=UNFINISHED, user=user)
        rows = yield from fetch_all(ListJobs(filter=wanted))
    found = [row for row in rows if row.array is None and row.state in PLACED_STATES]
    for row in rows:
        if row.array is not None and row.array.count(*PLACED_STATES):
            found += yield from fetch_all(ListJobs(filter=_PLACED, array=row.id))
    return found


def _outcomes(earlier: dict[int, int]) -> Operation[list[str]]:
    problems = []
    waiting = list(earlier)
    pauses = growing_pauses()
    while waiting:
        views, waiting = (yield from _named(waiting)), []
        for view in views:
            request = view.checkpoint_request
            if request is None or request.serial == earlier[view.id]:
                continue
            if _is_under_way(view):
                waiting.append(view.id)
            elif request.problem or not request.finished_ms:
                problem = request.problem or "the job ended first"
                problems.append(f"Job {format_job_id(view.id)} was not checkpointed: {problem}")
        if waiting:
            yield next(pauses)
    return problems


def _is_under_way(view: JobView) -> bool:
    request = view.checkpoint_request
    if request is None or request.problem or view.state not in PLACED_STATES:
        return False
    is_same_attempt = view.attempts[-1].started_ms <= request.finished_ms
    return not request.finished_ms or (request.kill and is_same_attempt)
