"""Operations on frameworks' roles, and on what those keep on hosts."""

from collections.abc import Iterable

from xce.client.base import BaseClient
from xce.client.offer_results import Loan, Role, loan_result, role_result
from xce.client.operations.offers import volume_step
from xce.client.operations.sessions import ask_checked
from xce.client.operations.steps import Operation, ask, read_all
from xce.client.session_values import parse_amounts, parse_names, parse_text
from xce.client.values import shown
from xce.model.errors import InvalidInput
from xce.model.messages import Done
from xce.model.offers import (
    ActForRole,
    ChangeRole,
    FrameworkRole,
    ListLoans,
    ListRoles,
    LoanPage,
    OfferStep,
    RoleList,
    StepKind,
)


def set_role(
    client: BaseClient,
    role: str,
    *,
    weight: float | str = 1,
    cpus: float | str | None = None,
    mem: str | float | None = None,
    gpus: int | str | None = None,
    users: str | Iterable[str] | None = None,
) -> Operation[None]:
    """Replace a role: its weight, what it is guaranteed, and who may use it beside its namesake."""
    try:
        number = float(weight)
    except (TypeError, ValueError, OverflowError):
        raise InvalidInput(f"{shown(weight)} is not a weight. Give a number such as 2.") from None
    amounts = parse_amounts({"cpus": cpus, "mem": mem, "gpus": gpus})
    guarantee = tuple(each for each in amounts if each.amount)
    changed = FrameworkRole(
        parse_text(role, "The role"), number, guarantee, parse_names(users, "A user")
    )
    yield from ask_checked(ChangeRole(changed), Done)


def remove_role(client: BaseClient, role: str) -> Operation[None]:
    """Drop a role's weight, guarantee and users. What it has reserved stays."""
    yield from ask_checked(
        ChangeRole(FrameworkRole(parse_text(role, "The role")), remove=True), Done
    )


def roles(client: BaseClient) -> Operation[list[Role]]:
    """Those that are set or in use, by name, with what they hold."""
    return list(map(role_result, (yield from ask(ListRoles(), RoleList)).roles))


def reserve_for_role(
    client: BaseClient,
    role: str,
    host: str,
    *,
    cpus: float | str | None = None,
    mem: str | float | None = None,
    gpus: int | str | None = None,
    user: str | None = None,
) -> Operation[None]:
    """Keep free resources of a host for a role. `user`, by default its namesake, is charged."""
    amounts = parse_amounts({"cpus": cpus, "mem": mem, "gpus": gpus})
    return _act(role, host, OfferStep(StepKind.RESERVE, amounts=amounts), user)


def unreserve_for_role(
    client: BaseClient,
    role: str,
    host: str,
    *,
    cpus: float | str | None = None,
    mem: str | float | None = None,
    gpus: int | str | None = None,
) -> Operation[None]:
    """Give back what a role has reserved on a host, and no task uses."""
    amounts = parse_amounts({"cpus": cpus, "mem": mem, "gpus": gpus})
    return _act(role, host, OfferStep(StepKind.UNRESERVE, amounts=amounts))


def create_volume(
    client: BaseClient,
    role: str,
    host: str,
    name: str,
    *,
    size: str | float | None = None,
    user: str | None = None,
) -> Operation[None]:
    """Make a persistent volume for a role. It belongs to `user`, by default the role's namesake."""
    return _act(role, host, volume_step(name, size), user)


def destroy_volume(client: BaseClient, role: str, host: str, name: str) -> Operation[None]:
    """Have a persistent volume deleted, with all its files."""
    return _act(
        role, host, OfferStep(StepKind.DESTROY_VOLUME, parse_text(name, "The volume's name"))
    )


def loans(client: BaseClient) -> Operation[list[Loan]]:
    """The offers, cached resources, roles' reservations and volumes, in order of id."""
    request = ListLoans()
    return (yield from read_all(request, LoanPage, lambda page: map(loan_result, page.loans)))


def _act(role: str, host: str, step: OfferStep, user: str | None = None) -> Operation[None]:
    request = ActForRole(
        parse_text(role, "The role"),
        parse_text(host, "The host"),
        step,
        parse_text(user, "The user"),
    )
    yield from ask_checked(request, Done)
