"""Weighted dominant resource fairness among roles, and what their guarantees still lack."""

from collections import Counter
from collections.abc import Mapping

from xce.model.offers import LoanKind
from xce.model.session_checks import RESERVABLE
from xce.model.sessions import Session
from xce.model.workers import WorkerState
from xce.state.lending.loans import totals_of
from xce.state.tables import State

_Rank = tuple[bool, float, float, int]


class Dominance:
    def __init__(self, state: State) -> None:
        self._lending, holdings = state.lending, state.ledger.holdings
        self.of_role: dict[str, Counter[str]] = {}
        self._ranks: dict[str, dict[int, _Rank]] = {}  # By role and session.
        self._of_session: dict[int, Counter[str]] = {}
        for session in state.lending.sessions.frameworks():
            self._of_session[session.id] = holdings.of_session(session.id)
            unreserved = holdings.of_session(session.id, with_reserved=False)
            self.of_role.setdefault(session.terms.role, Counter()).update(unreserved)
        for loan in state.lending.loans.all(LoanKind.RESERVED):
            self.of_role.setdefault(loan.role, Counter()).update(totals_of(loan.amounts))
        capacities = [
            state.site.hosts[name].capacity
            for name, worker in state.workers.items()
            if worker.state is WorkerState.OK and not worker.lender
        ]
        self._totals = {name: sum([each[name] for each in capacities]) for name in RESERVABLE}

    def share(self, amounts: Mapping[str, int]) -> float:
        parts = (amounts.get(name, 0) / total for name, total in self._totals.items() if total)
        return max(parts, default=0.0)

    def shortfall(self, role: str) -> Counter[str]:
        return totals_of(self._lending.role(role).guarantee) - self.of_role.get(role, Counter())

    def rank(self, session: Session) -> _Rank:
        """Lower goes first: roles short of their guarantee, then by role, and then within it."""
        ranks = self._ranks.setdefault(session.terms.role, {})
        if session.id not in ranks:
            ranks[session.id] = self._rank(session)
        return ranks[session.id]

    def _rank(self, session: Session) -> _Rank:
        role = session.terms.role
        weighted = self.share(self.of_role[role]) / self._lending.role(role).weight
        return (
            not self.shortfall(role),
            weighted,
            self.share(self._of_session[session.id]),
            session.id,
        )

    def charge(self, session: Session, amounts: Mapping[str, int], *, is_reserved: bool) -> None:
        self._ranks.pop(session.terms.role, None)
        self._of_session[session.id].update(amounts)
        if not is_reserved:
            self.of_role[session.terms.role].update(amounts)
