"""Operations that read and control jobs."""

from collections.abc import Iterable

from msgspec.structs import replace

from xce.client.base import BaseClient
from xce.client.operations.steps import Operation, ask
from xce.client.results import Job, job_result
from xce.client.values import JobId, check_text, parse_job_id, parse_signal, parse_states
from xce.model import limits
from xce.model.errors import InvalidInput, Refusal, Refused, Status
from xce.model.jobs import FINAL_STATES, JobAction, JobState
from xce.model.messages import ControlJobs, Controlled, JobPage, ListJobs
from xce.model.views import JobView

_UNFINISHED = tuple(state for state in JobState if state not in FINAL_STATES)
_REFUSALS_SHOWN = 20


def fetch(job_id: int) -> Operation[JobView]:
    page = yield from ask(ListJobs(job_ids=(job_id,)), JobPage)
    return page.jobs[0]


def show(client: BaseClient, job_id: JobId) -> Operation[Job]:
    """One job, as it is now."""
    return job_result((yield from fetch(parse_job_id(job_id))))


def jobs(
    client: BaseClient,
    all: bool = False,
    *,
    state: str | Iterable[str] | None = None,
    user: str | None = None,
    queue: str | None = None,
    name: str | None = None,
    worker: str | None = None,
    stale: bool = False,
    staged: bool = False,
) -> Operation[list[Job]]:
    """Every user's jobs, oldest first. Without `all` or `state`, only the unfinished ones.

    `name` is a glob. With `stale`, any controller may answer, and may be behind. With `staged`,
    the jobs are those of the staged backup.
    """
    request = ListJobs(
        states=parse_states(state or ()) or (() if all else _UNFINISHED),
        user=check_text(user, "The user", 4 * limits.HOST_NAME_CHARACTERS),
        queue=check_text(queue, "The queue", 4 * limits.NAME_CHARACTERS),
        name=check_text(name, "The name", 4 * limits.JOB_NAME_CHARACTERS),
        worker=check_text(worker, "The worker", 4 * limits.HOST_NAME_CHARACTERS),
        stale=bool(stale),
        staged=bool(staged),
    )
    found: list[Job] = []
    while True:
        page = yield from ask(request, JobPage)
        found.extend(map(job_result, page.jobs))
        if not page.next:
            return found
        request = replace(request, after=page.next)


def kill(
    client: BaseClient, *job_ids: JobId, signal: str | int | None = None, force: bool = False
) -> Operation[None]:
    """Cancel jobs: SIGTERM, then SIGKILL 10 s later. With `signal`, only deliver that signal.

    With `force`, an admin makes them `cancelled` at once, whatever their workers say.

    As in `hold` and `release`, a refusal for one job is raised after the others have been done.
    """
    if signal is None:
        return _control(JobAction.FORCE_END if force else JobAction.CANCEL, job_ids)
    if force:
        raise InvalidInput("A job can be forced to end, or be sent a signal. Choose one.")
    return _control(JobAction.SIGNAL, job_ids, parse_signal(signal))


def hold(client: BaseClient, *job_ids: JobId) -> Operation[None]:
    """Keep pending jobs from starting."""
    return _control(JobAction.HOLD, job_ids)


def release(client: BaseClient, *job_ids: JobId) -> Operation[None]:
    """Let held jobs start."""
    return _control(JobAction.RELEASE, job_ids)


def _control(action: JobAction, job_ids: Iterable[JobId], signal: int = 0) -> Operation[None]:
    ids = tuple(dict.fromkeys(map(parse_job_id, job_ids)))
    refusals: list[Refusal] = []
    for start in range(0, len(ids), limits.IDS_PER_REQUEST):
        batch = ids[start : start + limits.IDS_PER_REQUEST]
        try:
            answer = yield from ask(ControlJobs(action, batch, signal), Controlled)
            refusals.extend(refused.refusal for refused in answer.refused)
        except Refused as error:
            if len(batch) > 1 or error.status in (Status.UNAUTHENTICATED, Status.WRONG_CLUSTER):
                raise
            refusals.append(Refusal(error.status, error.message))
    if refusals:
        lines = [refusal.message for refusal in refusals[:_REFUSALS_SHOWN]]
        if len(ids) > 1:
            done = " The others were done." if len(refusals) < len(ids) else ""
            lines.append(f"Refused for {len(refusals)} of {len(ids)} jobs.{done}")
        raise Refused(refusals[0].status, "\n".join(lines))
