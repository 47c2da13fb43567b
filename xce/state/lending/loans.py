"""Making and ending loans. Each is a claim in the ledger for as long as it has a row."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from xce.model.claims import (
    IDLE_CPU,
    Account,
    Claim,
    Share,
    gpu_device,
    inside_role,
    loan_owner,
    pool_for,
)
from xce.model.offers import Loan, LoanKind
from xce.model.sessions import NoticeKind, SessionNotice
from xce.model.tiers import Tier
from xce.model.values import Amount
from xce.state.ledger import Stock
from xce.state.lending.access import tell
from xce.state.tables import State


def amounts_from(totals: Mapping[str, int]) -> tuple[Amount, ...]:
    return tuple(Amount(name, amount) for name, amount in sorted(totals.items()) if amount > 0)


def totals_of(amounts: Iterable[Amount]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for each in amounts:
        totals[each.name] += each.amount
    return totals


def claim_of(loan: Loan) -> Claim:
    inside = inside_role(loan.role) if loan.is_reserved else ""
    is_revocable = any(each.name == IDLE_CPU for each in loan.amounts)
    tier = Tier.REVOCABLE if is_revocable else Tier.PREEMPTIBLE
    shares = [Share(pool_for(inside, loan.host, e.name), e.name, e.amount) for e in loan.amounts]
    shares += [Share(loan.host, gpu_device(position), 1) for position in loan.gpus]
    return Claim(
        loan_owner(loan.id),
        Account(loan.user, loan.queue, loan.project, tier, inside=inside),
        tuple(shares),
        loan.host,
        loan.session,
        inside_role(loan.role) if loan.kind is LoanKind.RESERVED else "",
    )


def lend(
    state: State,
    loan: Loan,
    measured: Mapping[Stock, int] | None = None,
    yielding: Iterable[Loan] = (),
) -> bool:
    """Make a loan, whose id is the next, or change one. Return whether the ledger allows it."""
    emptied = [replace(claim_of(each), shares=()) for each in yielding]
    if not state.ledger.grant(claim_of(loan), state.now_ms, measured or {}, emptied):
        return False
    state.lending.last_id = max(state.lending.last_id, loan.id)
    state.lending.loans.put(loan)
    return True


def take_back(state: State, loan: Loan) -> None:
    state.ledger.release(loan_owner(loan.id), state.now_ms)
    state.lending.loans.remove(loan)


def rescind(state: State, loan: Loan, why: str) -> None:
    take_back(state, loan)
    notice = SessionNotice(NoticeKind.RESCINDED, id=loan.id, host=loan.host, text=why)
    tell(state, loan.session, notice)


def rescind_offers_to(state: State, session_id: int, why: str) -> None:
    loans = state.lending.loans
    for loan_id in sorted(loans.offers_to.get(session_id, ())):
        rescind(state, loans.rows[loan_id], why)
