"""Frameworks' roles, and what they keep on hosts: reserved resources and persistent volumes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from xce.model import limits
from xce.model.claims import GPU, gpu_device, inner_pool, inside_role, is_inner, volume_use
from xce.model.commands import ForgetVolumes
from xce.model.errors import InvalidInput, Refused, Status
from xce.model.identity import Identity
from xce.model.messages import Done
from xce.model.offers import DISK, ActForRole, ChangeRole, Loan, LoanKind, OfferStep, StepKind
from xce.model.session_checks import check_request
from xce.model.text import quoted
from xce.state.lending.loans import amounts_from, lend, rescind, take_back, totals_of
from xce.state.tables import State


class Holder(NamedTuple):
    """For whom a step is taken, and where."""

    role: str
    host: str
    user: str
    queue: str
    project: str = ""


def may_have_role(state: State, user: str, name: str) -> bool:
    users = state.lending.role(name).users
    return user == name or (bool(users) and state.site.user_groups.admits(users, user))


def change_role(state: State, request: ChangeRole, author: Identity) -> Done:
    """What it has reserved stays, whoever may use it."""
    check_request(request)
    roles, role = state.lending.roles, request.role
    if request.remove:
        if roles.pop(role.name, None) is None:
            raise Refused(
                Status.NOT_FOUND, f"there is no role {quoted(role.name)}: see `xce role list`"
            )
    elif role.name in roles or len(roles) < limits.ROLES:
        roles[role.name] = role
    else:
        raise Refused(Status.CONFLICT, f"the cluster has {limits.ROLES} roles: remove one first")
    return Done()


def act_for_role(state: State, request: ActForRole, author: Identity) -> Done:
    check_request(request)
    step, host, role = request.step, request.host, request.role
    if step.kind is StepKind.LAUNCH:
        raise InvalidInput("only a framework launches tasks: accept an offer")
    holder = Holder(role, host, request.user or role, state.site.default_queue)
    if step.kind is StepKind.DESTROY_VOLUME:
        holder = holder._replace(user="")
    elif step.kind is not StepKind.UNRESERVE and (
        host not in state.workers or state.workers[host].lender
    ):
        raise Refused(Status.NOT_FOUND, f"there is no worker {quoted(host)}: see `xce workers`")
    is_unreserving = step.kind is StepKind.UNRESERVE
    in_the_way = [
        loan
        for loan in state.lending.loans.on(host, LoanKind.OFFER, LoanKind.CACHED)
        if step.amounts
        and loan.is_reserved == is_unreserving
        and (loan.role == role or not is_unreserving)
    ]
    take_step(state, holder, step, in_the_way)
    for loan in in_the_way:
        rescind(state, loan, f"{author.user} has changed what is reserved on {host}")
    return Done()


def take_step(state: State, holder: Holder, step: OfferStep, yielding: Sequence[Loan] = ()) -> None:
    """Any but a launch. Raises `Refused`, and then has changed nothing.

    What `yielding` holds counts as free, and the caller ends those loans afterwards.
    """
    amounts = +totals_of(step.amounts)
    spare = totals_of(each for loan in yielding for each in loan.amounts)
    if step.kind is StepKind.DESTROY_VOLUME:
        _destroy_volume(state, holder, step.name)
        return
    if step.kind is StepKind.UNRESERVE:
        _check_free(state, inner_pool(inside_role(holder.role), holder.host), amounts - spare)
        _unreserve(state, holder, amounts)
        return
    _check_free(state, holder.host, amounts - spare)
    if step.kind is StepKind.RESERVE:
        loan = _with_more(state, holder, amounts)
    else:
        loan = _new_volume(state, holder, step.name, amounts)
    if not lend(state, loan, yielding=yielding):
        problem = f"a limit on {loan.user} is in the way, or {loan.host} has shrunk"
        raise Refused(Status.CONFLICT, f"{problem}: see `xce limits` and `xce workers`")


def _check_free(state: State, pool: str, amounts: Counter[str]) -> None:
    for name, amount in amounts.items():
        if amount > state.ledger.capacity(pool, name) - state.ledger.used(pool, name):
            where = "reserved and unused" if is_inner(pool) else "free"
            advice = (
                f"start its worker with --resource {DISK}=MIB" if name == DISK else "ask for less"
            )
            raise Refused(Status.CONFLICT, f"the host has too little {name} {where}: {advice}")


def _new_loan(state: State, kind: LoanKind, holder: Holder) -> Loan:
    if state.lending.loans.counts[holder.user] >= limits.SESSIONS_PER_USER:
        problem = f"{holder.user} has {limits.SESSIONS_PER_USER} reserved hosts and volumes"
        raise Refused(Status.CONFLICT, f"{problem}, which is the limit: give some back")
    role, host, user, queue, project = holder
    loan_id = state.lending.last_id + 1
    return Loan(loan_id, kind, host, (), user, queue, project, role=role, since_ms=state.now_ms)


def _reserved(state: State, holder: Holder) -> list[Loan]:
    loans = state.lending.loans.on(holder.host, LoanKind.RESERVED)
    return [loan for loan in loans if loan.role == holder.role]


def _with_more(state: State, holder: Holder, amounts: Counter[str]) -> Loan:
    own = (e for e in _reserved(state, holder) if (e.user, e.queue, e.project) == holder[2:])
    loan = next(own, None) or _new_loan(state, LoanKind.RESERVED, holder)
    positions = range(state.site.hosts[holder.host].facts.gpus)
    free = [each for each in positions if not state.ledger.used(holder.host, gpu_device(each))]
    total = amounts_from(totals_of(loan.amounts) + amounts)
    return replace(loan, amounts=total, gpus=(*loan.gpus, *free[: amounts[GPU]]))


def _unreserve(state: State, holder: Holder, amounts: Counter[str]) -> None:
    pool = inner_pool(inside_role(holder.role), holder.host)
    for loan in sorted(_reserved(state, holder), key=lambda each: each.user != holder.user):
        held = totals_of(loan.amounts)
        unused = [each for each in loan.gpus if not state.ledger.used(pool, gpu_device(each))]
        taken = held & amounts
        taken[GPU] = min(taken[GPU], len(unused))
        amounts -= taken
        if left := held - taken:
            gpus = tuple(each for each in loan.gpus if each not in unused[: taken[GPU]])
            lend(state, replace(loan, amounts=amounts_from(left), gpus=gpus))
        else:
            take_back(state, loan)


def _volumes(state: State, role: str, host: str, name: str) -> list[Loan]:
    loans = state.lending.loans.on(host, LoanKind.VOLUME)
    return [loan for loan in loans if (loan.role, loan.name, loan.is_doomed) == (role, name, False)]


def find_volume(state: State, role: str, host: str, name: str, user: str) -> Loan:
    """Its files are its user's, so no other has it. With no user, an operator asks."""
    if not (found := _volumes(state, role, host, name)):
        problem = f"role {role} has no volume {quoted(name)} on {host}: see `xce volume list`"
        raise Refused(Status.NOT_FOUND, problem)
    if user not in ("", found[0].user):
        raise Refused(Status.FORBIDDEN, f"volume {name} is {found[0].user}'s: make another")
    return found[0]


def _new_volume(state: State, holder: Holder, name: str, amounts: Counter[str]) -> Loan:
    if _volumes(state, holder.role, holder.host, name):
        problem = f"role {holder.role} already has a volume {name} on {holder.host}"
        raise Refused(Status.CONFLICT, f"{problem}: use it, or choose another name")
    if len(state.lending.loans.on(holder.host, LoanKind.VOLUME)) >= limits.VOLUMES_PER_HOST:
        problem = f"{holder.host} has {limits.VOLUMES_PER_HOST} volumes, which is the limit"
        raise Refused(Status.CONFLICT, f"{problem}: destroy one")
    loan = _new_loan(state, LoanKind.VOLUME, holder)
    return replace(loan, name=name, amounts=amounts_from(amounts))


def _destroy_volume(state: State, holder: Holder, name: str) -> None:
    """It keeps its space until its worker has deleted it."""
    loan = find_volume(state, holder.role, holder.host, name, holder.user)
    if state.ledger.used(loan.host, volume_use(loan.id)):
        raise Refused(Status.CONFLICT, f"a task uses volume {name}: kill it, and wait for its end")
    state.lending.loans.put(replace(loan, is_doomed=True))


def forget_volumes(state: State, command: ForgetVolumes, author: Identity) -> Done:
    for loan in state.lending.loans.on(command.worker, LoanKind.VOLUME):
        if loan.is_doomed and loan.id in command.ids:
            take_back(state, loan)
    return Done()
