"""What the clients return about frameworks' answers, their roles, and loans."""

from datetime import datetime

from xce.client.result_base import Result, optional_time, to_time
from xce.client.session_results import Amounts, amounts_result
from xce.model import offers
from xce.model.claims import IDLE_CPU
from xce.model.job_ids import format_job_id
from xce.model.session_ids import format_offer, format_session


class StepResult(Result):
    job_id: str | None  # Of a task that was launched.
    problem: str | None  # If given, that step did nothing.


class Role(Result):
    name: str
    weight: float
    guarantee: Amounts
    users: tuple[str, ...]
    frameworks: int
    holds: Amounts  # Of its tasks, offers and reserved resources.
    share: float  # Its dominant share, from 0 to 1, before its weight.


class Loan(Result):
    """A claim that no job has. Its kind is `offer`, `cached`, `reserved` or `volume`."""

    id: str
    kind: str
    host: str
    amounts: Amounts
    user: str
    queue: str
    session: str | None
    role: str | None
    name: str | None  # A volume's.
    since: datetime
    until: datetime | None
    reserved: bool  # An offer of what its role has reserved,
    revocable: bool  # or of idle CPUs.
    deleting: bool  # A volume that its worker has yet to delete.


def step_result(result: offers.StepResult) -> StepResult:
    return StepResult(
        format_job_id(result.job_id) if result.job_id else None, result.problem or None
    )


def role_result(view: offers.RoleView) -> Role:
    role = view.role
    guarantee, holds = amounts_result(role.guarantee), amounts_result(view.amounts)
    return Role(role.name, role.weight, guarantee, role.users, view.frameworks, holds, view.share)


def loan_result(loan: offers.Loan) -> Loan:
    return Loan(
        id=format_offer(loan.id),
        kind=loan.kind.name.lower(),
        host=loan.host,
        amounts=amounts_result(loan.amounts),
        user=loan.user,
        queue=loan.queue,
        session=format_session(loan.session) if loan.session else None,
        role=loan.role or None,
        name=loan.name or None,
        since=to_time(loan.since_ms),
        until=optional_time(loan.until_ms),
        reserved=loan.is_reserved,
        revocable=any(each.name == IDLE_CPU for each in loan.amounts),
        deleting=loan.is_doomed,
    )
