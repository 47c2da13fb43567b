"""An external scheduler's operations. It learns of jobs, workers and queues from `events`."""

from collections.abc import Mapping

from xce.client.base import BaseClient
from xce.client.operations.steps import Operation, ask
from xce.client.session_values import parse_session, parse_text
from xce.client.values import JobId, parse_job_id, parse_whole
from xce.model import limits
from xce.model.dispatching import Dispatch, Dispatched, DispatchJobs, GivenReason, SetReasons
from xce.model.errors import InvalidInput
from xce.model.job_ids import format_job_id
from xce.model.messages import Done
from xce.model.values import Amount


def dispatch(
    client: BaseClient, session: str, jobs: Mapping[JobId, str | Mapping[str, int]]
) -> Operation[dict[str, str]]:
    """Start each job on a host, or on hosts with their numbers of tasks.

    Return, by job, why it was refused. Those that started are left out.
    """
    if not isinstance(jobs, Mapping):
        raise InvalidInput("A dispatch is a mapping of jobs to hosts, such as {'12': 'w1'}.")
    parsed = [Dispatch(parse_job_id(job), _parse_hosts(hosts)) for job, hosts in jobs.items()]
    named, refused = parse_session(session), dict[str, str]()
    for start in range(0, len(parsed), limits.DISPATCHES):
        some = tuple(parsed[start : start + limits.DISPATCHES])
        answer = yield from ask(DispatchJobs(some, named), Dispatched)
        results = zip(some, answer.problems, strict=True)
        refused |= {format_job_id(each.job_id): problem for each, problem in results if problem}
    return refused


def set_pending_reasons(
    client: BaseClient, session: str, reasons: Mapping[JobId, str | None]
) -> Operation[None]:
    """Say why jobs wait, for `xce why`. None clears a reason. A failover clears them all."""
    if not isinstance(reasons, Mapping):
        raise InvalidInput("The reasons are a mapping of jobs to text, such as {'12': 'too big'}.")
    texts = [(parse_job_id(job), parse_text(text, "A reason")) for job, text in reasons.items()]
    for start in range(0, len(texts), limits.IDS_PER_REQUEST):
        some = texts[start : start + limits.IDS_PER_REQUEST]
        given = tuple(GivenReason(job_id, text=text) for job_id, text in some if text)
        cleared = tuple(job_id for job_id, text in some if not text)
        yield from ask(SetReasons(given, cleared, parse_session(session)), Done)


def _parse_hosts(hosts: str | Mapping[str, int]) -> tuple[Amount, ...]:
    tasks = hosts if isinstance(hosts, Mapping) else {hosts: 1}
    return tuple(
        Amount(
            parse_text(name, "A host"), parse_whole(count, "The number of tasks", 1, limits.TASKS)
        )
        for name, count in tasks.items()
    )
