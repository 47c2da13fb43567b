"""The cluster's CPUs by the kind of their holder. Each CPU counts once, for its outermost holder.

So a job inside a reservation adds nothing, and nor does a revocable one, which has idle CPUs.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from xce.client.operations.steps import Operation, ask, read_all
from xce.client.result_base import Result, to_cpus
from xce.model.claims import CPU
from xce.model.offers import ListLoans, ListRoles, Loan, LoanKind, LoanPage, RoleList
from xce.model.reservations import ListReservations, ReservationPage
from xce.model.service_messages import ServiceView
from xce.model.sessions import NoticeKind
from xce.model.tiers import Tier
from xce.model.values import Amount
from xce.model.views import WorkerView
from xce.model.workers import WorkerState

_HELD = (NoticeKind.ALLOCATED, NoticeKind.UNREACHABLE)


class HeldCpus(Result):
    batch: float
    services: float
    reservations: float
    frameworks: float  # Their tasks.
    offers: float
    roles: float  # Their reservations, with the tasks and offers inside.
    cache: float


class Claims(Result):
    held: HeldCpus
    free: float  # On the workers that are not unavailable.
    leased: float  # These two are of executors' nodes, and no part of the others.
    leasable: float


def read_claims(
    workers: Sequence[WorkerView], services: Sequence[ServiceView]
) -> Operation[Claims]:
    reserved = yield from read_all(ListReservations(), ReservationPage, _reserved_millicpus)
    loans = yield from read_all(ListLoans(), LoanPage, lambda page: page.loans)
    roles = (yield from ask(ListRoles(), RoleList)).roles
    own = [view for view in workers if not view.executor]
    nodes = [view for view in workers if view.executor]
    lent = _by_kind(loans)
    of_roles = sum(_millicpus(role.amounts) for role in roles)
    held = {
        "services": sum(view.millicpus for view in services if view.job.tier != Tier.REVOCABLE),
        "reservations": sum(reserved),
        # The lists were read one after another, so a difference of them may dip below zero.
        "frameworks": max(0, of_roles - lent[LoanKind.OFFER] - lent[LoanKind.RESERVED]),
        "offers": lent[LoanKind.OFFER],
        "roles": lent[LoanKind.RESERVED],
        "cache": lent[LoanKind.CACHED],
    }
    held["batch"] = max(0, _used(own) - sum(held.values()))
    return Claims(
        HeldCpus(**{kind: to_cpus(millicpus) for kind, millicpus in held.items()}),
        free=to_cpus(_free(own)),
        leased=to_cpus(_used(nodes)),
        leasable=to_cpus(_free(nodes)),
    )


def _reserved_millicpus(page: ReservationPage) -> Iterable[int]:
    for view in page.reservations:
        yield sum(each.wanted.millicpus for each in view.resources if each.standing in _HELD)


def _by_kind(loans: Iterable[Loan]) -> Counter[LoanKind]:
    totals: Counter[LoanKind] = Counter()
    for loan in loans:
        if not loan.is_reserved:
            totals[loan.kind] += _millicpus(loan.amounts)
    return totals


def _millicpus(amounts: Iterable[Amount]) -> int:
    return sum(each.amount for each in amounts if each.name == CPU)


def _used(workers: Iterable[WorkerView]) -> int:
    return sum(view.used_millicpus for view in workers)


def _free(workers: Iterable[WorkerView]) -> int:
    return sum(
        max(0, view.facts.cpus * 1000 - view.used_millicpus)
        for view in workers
        if view.state != WorkerState.UNAVAILABLE
    )
