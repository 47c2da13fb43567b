"""A framework's operations: answering offers, and steering its tasks."""

import inspect
import os
from collections.abc import Iterable, Mapping

from xce.client.base import BaseClient
from xce.client.offer_results import StepResult, step_result
from xce.client.operations.sessions import ask_checked, control, parse_number, read_notices
from xce.client.operations.steps import Operation
from xce.client.operations.submission import spec_for, submit
from xce.client.session_results import Notice
from xce.client.session_values import (
    Fields,
    amounts_in,
    fields_of,
    optional_duration,
    parse_names,
    parse_offers,
    parse_session,
    parse_text,
    wait_ms,
)
from xce.client.timeouts import Duration
from xce.client.values import JobId, parse_flag, parse_job_id, several, to_bytes
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.messages import Done
from xce.model.offers import DISK, AnswerOffers, OfferResults, OfferStep, StepKind
from xce.model.sessions import PollSession, SendMessage, SessionAction
from xce.model.units import parse_size
from xce.model.values import Amount

_VERBS = tuple(kind.name.lower() for kind in StepKind)


def accept_offers(
    client: BaseClient,
    session: str,
    offers: str | Iterable[str],
    steps: Fields | Iterable[Fields],
    *,
    filter: Duration = 0,
) -> Operation[list[StepResult]]:
    """Take steps on offers of one host, in order, and return how each went. The rest goes back.

    A step is one of `{"launch": NAME, ...}` with `submit`'s keywords, `reserved` and `persistent`;
    `{"reserve": AMOUNTS}`; `{"unreserve": AMOUNTS}`; `{"create_volume": NAME, "size": SIZE}`; and
    `{"destroy_volume": NAME}`. The host is not offered to this framework again for `filter`.
    """
    parsed = tuple(map(_parse_step, [steps] if isinstance(steps, Mapping) else several(steps)))
    request = AnswerOffers(
        parse_session(session), parse_offers(offers), parsed, optional_duration(filter)
    )
    return list(map(step_result, (yield from ask_checked(request, OfferResults)).results))


def decline_offers(
    client: BaseClient, session: str, offers: str | Iterable[str], *, filter: Duration = 5
) -> Operation[None]:
    """Give offers back. Their hosts are not offered to this framework again for `filter`."""
    yield from accept_offers(client, session, offers, (), filter=filter)


def suppress_offers(client: BaseClient, session: str) -> Operation[None]:
    """Get no offers until `revive_offers`. Those that are open are rescinded."""
    return control(session, SessionAction.SUPPRESS)


def revive_offers(client: BaseClient, session: str) -> Operation[None]:
    """Get offers again, also of the hosts that were filtered."""
    return control(session, SessionAction.REVIVE)


def reconcile_tasks(
    client: BaseClient, session: str, tasks: str | Iterable[str] | None = None
) -> Operation[None]:
    """Have a status notice sent for each of these tasks, or else for every unfinished one."""
    return control(session, SessionAction.RECONCILE, parse_names(tasks, "A task's name"))


def kill_tasks(client: BaseClient, session: str, tasks: str | Iterable[str]) -> Operation[None]:
    """End tasks by name. A status notice follows for each."""
    return control(session, SessionAction.KILL, parse_names(tasks, "A task's name"))


def send_to_task(client: BaseClient, session: str, task: str, data: str | bytes) -> Operation[None]:
    """Leave a message, which the task reads with `task_messages`."""
    request = SendMessage(
        to_bytes(data, "The message"), parse_session(session), parse_text(task, "The task")
    )
    yield from ask_checked(request, Done)


def send_to_framework(
    client: BaseClient, data: str | bytes, *, job_id: JobId | None = None
) -> Operation[None]:
    """From inside a task, or for the one that is that job: send its framework a message."""
    yield from ask_checked(
        SendMessage(to_bytes(data, "The message"), job_id=_task_job(job_id)), Done
    )


def task_messages(
    client: BaseClient,
    *,
    acknowledge: int = 0,
    wait: Duration | None = None,
    job_id: JobId | None = None,
) -> Operation[list[Notice]]:
    """From inside a task, or for the one that is that job: read its messages, as `poll` does."""
    request = PollSession(
        job_id=_task_job(job_id), acknowledged=parse_number(acknowledge), wait_ms=wait_ms(wait)
    )
    return read_notices(request)


def volume_step(name: str, size: str | float | None) -> OfferStep:
    mebibytes = 0 if size is None else -(-parse_size(size) // limits.MIB)
    amounts = (Amount(DISK, mebibytes),) if mebibytes else ()
    return OfferStep(StepKind.CREATE_VOLUME, parse_text(name, "The volume's name"), amounts)


def _task_job(job_id: JobId | None) -> int:
    if (job_id := os.environ.get("XCE_JOB_ID") if job_id is None else job_id) is None:
        raise InvalidInput(
            "This is not a framework's task, since XCE_JOB_ID is not set. Name its job."
        )
    return parse_job_id(job_id)


def _parse_step(step: object) -> OfferStep:
    verbs = [verb for verb in _VERBS if isinstance(step, Mapping) and step.get(verb) is not None]
    if len(verbs) != 1:
        raise InvalidInput(f"A step is a mapping with one of the keys {', '.join(_VERBS)}.")
    verb, kind = verbs[0], StepKind[verbs[0].upper()]
    if kind is StepKind.LAUNCH:
        options = list(inspect.signature(submit).parameters)[1:]
        given = fields_of(step, "A launch", (verb, "reserved", "persistent", *options))
        name, is_reserved = given.pop(verb), parse_flag(given.pop("reserved", False), "reserved")
        volumes = parse_names(given.pop("persistent", None), "A volume's name")
        return OfferStep(
            kind, parse_text(name, "The task's name"), (), spec_for(given), is_reserved, volumes
        )
    if kind is StepKind.CREATE_VOLUME:
        given = fields_of(step, "This step", (verb, "size"))
        return volume_step(given[verb], given.get("size"))
    value = fields_of(step, "This step", (verb,))[verb]
    if kind is StepKind.DESTROY_VOLUME:
        return OfferStep(kind, parse_text(value, "The volume's name"))
    return OfferStep(kind, amounts=amounts_in(value, f"What to {verb}"))
