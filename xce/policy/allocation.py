"""Which framework is offered which host. It works within a pass of placement, on the same books.

Frameworks stand in the line by their queue's priority and their user's fair share. Whenever one's
turn comes, dominant resource fairness decides which of that priority gets the next host.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property

from xce.model.claims import (
    CPU,
    IDLE_CPU,
    JOBS,
    PORTS,
    SLOTS,
    Account,
    inner_pool,
    inside_role,
)
from xce.model.commands import NewOffer, WorkerId
from xce.model.jobs import Job, JobSpec, JobState, Tie
from xce.model.offers import LoanKind
from xce.model.session_checks import RESERVABLE
from xce.model.sessions import Session, SessionId
from xce.policy.books import NO_ATTEMPT
from xce.policy.dominance import Dominance
from xce.policy.line import Bookmark, Rank
from xce.policy.placement import Planner
from xce.policy.run_times import UNKNOWN_END
from xce.policy.wants import Wants
from xce.state.lending.loans import amounts_from, claim_of
from xce.state.lending.offering import offer_for, wants_offers
from xce.state.shapes import Shape
from xce.state.site import Host

OFFERS_PER_ENTRY = 100
STEPS = 3000  # Each a look at one host for one framework.
FILTERS_PER_STEP = 10
_BEFORE_ALL: Rank = (-UNKNOWN_END, 0, (0.0, 0.0), 0)
_AFTER_ALL: Rank = (UNKNOWN_END, 0, (0.0, 0.0), 0)


def plan_with_offers(
    planner: Planner, frameworks: Iterable[Session], bookmark: Bookmark | None = None
) -> None:
    """One pass of placement, in which these frameworks take their turns."""
    allocator = Allocator(planner, frameworks)
    planner.rival = allocator.take_turns
    if not planner.run(bookmark):  # Or else jobs have yet to take what is free.
        allocator.finish()
    planner.gatekeeper.wake_ms = min(planner.gatekeeper.wake_ms, allocator.wake_ms)


class Allocator:
    def __init__(self, planner: Planner, sessions: Iterable[Session]) -> None:
        self.wake_ms = UNKNOWN_END  # When a filter that stood in the way runs out.
        self._planner, self._books, self._state = planner, planner.books, planner.books.state
        state, gatekeeper = self._state, planner.gatekeeper
        self._sessions = {
            each.id: each
            for each in sessions
            if wants_offers(state, each)
            and not gatekeeper.for_queue(state.site.queues[each.terms.queue])
        }
        self._guaranteed = {each.terms.role for each in self._sessions.values()}
        self._hopeful = self._if_any_room()  # Those that have yet to run out of hosts.
        self._hosts: dict[int, Iterator[Host]] = {}
        self._earliest = _BEFORE_ALL  # No framework's turn comes before this.
        self._steps = self._filtered = 0

    @cached_property
    def _dominance(self) -> Dominance:
        return Dominance(self._state)

    def take_turns(self, before: Rank) -> None:
        """Make the offers that go ahead of the job of that rank."""
        while self._earliest < before and not self._is_spent:
            awake = [each for each in self._hopeful.values() if not each.is_idle]
            eager = [each for each in awake if each.paused_until_ms <= self._books.now_ms]
            self._earliest = min(map(self._rank_in_line, eager), default=_AFTER_ALL)
            if self._earliest >= before:
                return
            if self._earliest != _BEFORE_ALL:
                eager = [each for each in eager if self._priority(each) == -self._earliest[0]]
            is_by_guarantee = self._earliest == _BEFORE_ALL
            self._serve(min(eager, key=self._dominance.rank), is_firm=True, is_cut=is_by_guarantee)

    def finish(self) -> None:
        """Offer what no job has taken, and what roles have reserved."""
        self._offer_reserved()
        self._hopeful, self._hosts = self._if_any_room(), {}

        def rank(session: Session) -> tuple[object, ...]:
            is_content, *shares = self._dominance.rank(session)
            return is_content, -self._priority(session), *shares

        while self._hopeful and not self._is_spent:
            self._serve(min(self._hopeful.values(), key=rank), is_firm=False, is_cut=False)
        for session in self._sessions.values():
            if session.terms.revocable:
                self._offer_revocable(session)
        self._books.steps += self._filtered // FILTERS_PER_STEP
        if len(self._planner.offers) >= OFFERS_PER_ENTRY:
            self.wake_ms = self._books.now_ms

    @property
    def _is_spent(self) -> bool:
        return len(self._planner.offers) >= OFFERS_PER_ENTRY or self._steps >= STEPS

    def _if_any_room(self) -> dict[int, Session]:
        return dict(self._sessions) if self._planner.ranking.has_free_cpus else {}

    def _priority(self, session: Session) -> int:
        return self._state.site.queues[session.terms.queue].priority

    def _rank_in_line(self, session: Session) -> Rank:
        if self._state.lending.role(session.terms.role).guarantee and (
            self._dominance.shortfall(session.terms.role)
        ):
            return _BEFORE_ALL
        name = self._state.ledger.past.name_of(_account(session))
        return -self._priority(session), 0, self._planner.standings.score(name), UNKNOWN_END

    def _serve(self, session: Session, *, is_firm: bool, is_cut: bool) -> None:
        self._planner.hold_places()
        if session.id not in self._hosts:
            self._hosts[session.id] = self._admitted(session, self._planner.ranking.roomy())
        for host in self._hosts[session.id]:
            amounts = self._within_guarantees(session, self._free_on(host, CPU), is_cut=is_cut)
            if self._offer(session, host, amounts, is_firm=is_firm):
                return
        del self._hopeful[session.id]

    def _offer_reserved(self) -> None:
        state = self._state
        places = {(loan.role, loan.host) for loan in state.lending.loans.all(LoanKind.RESERVED)}
        for role, name in sorted(each for each in places if each[1] in state.site.hosts):
            pool, host = inner_pool(inside_role(role), name), state.site.hosts[name]
            amounts = +Counter({each: self._books.unclaimed(pool, each) for each in RESERVABLE})
            own = [each for each in self._sessions.values() if each.terms.role == role]
            for session in sorted(own, key=self._dominance.rank) if amounts else ():
                if any(self._admitted(session, [host])):
                    self._add(
                        session, NewOffer(*self._ends(session, host), amounts_from(amounts), True)
                    )
                    break

    def _offer_revocable(self, session: Session) -> None:
        """Only on hosts whose CPUs are all claimed, so that it takes no memory from firmer work."""
        self._planner.gatekeeper.used_readings = True
        for host in self._admitted(session, self._planner.ranking.full()):
            if not self._state.ledger.used(host.name, IDLE_CPU) or self._is_unoffered(host):
                self._offer(session, host, self._free_on(host, IDLE_CPU), is_firm=False)

    def _is_unoffered(self, host: Host) -> bool:
        """Or each change of the readings would make one more small offer."""
        offers = self._state.lending.loans.on(host.name, LoanKind.OFFER)
        return not any(each.name == IDLE_CPU for offer in offers for each in offer.amounts)

    def _admitted(self, session: Session, hosts: Iterable[Host]) -> Iterator[Host]:
        filters, now_ms = self._state.lending.sessions.filters, self._books.now_ms
        wants = self._wants(session)
        for host in hosts:
            if self._is_spent:
                return
            if (until_ms := filters.get((session.id, host.name), 0)) > now_ms:
                self.wake_ms = min(self.wake_ms, until_ms)
                self._filtered += 1
            elif not host.lender:
                self._steps += 1
                if self._planner.ranking.admits(wants, host):
                    yield host

    def _wants(self, session: Session) -> Wants:
        terms = session.terms
        spec = JobSpec(queue=terms.queue, project=terms.project, tolerations=terms.tolerations)
        job = Job(0, session.user, spec, 0, 0, JobState.PENDING, 0, tie=Tie(session.id, task="any"))
        return self._planner.wants(Shape.of(job))

    def _free_on(self, host: Host, cpu: str) -> Counter[str]:
        """Nobody knows how long a task runs, so what is kept for a job is not offered."""
        own = (
            each for each in host.capacity if each not in (CPU, SLOTS, PORTS) and ":" not in each
        )
        free = {each: self._books.available(host.name, each, UNKNOWN_END) for each in (cpu, *own)}
        return +Counter(free)

    def _within_guarantees(
        self, session: Session, amounts: Counter[str], *, is_cut: bool
    ) -> Counter[str]:
        """Leave enough free for what other roles lack. With `is_cut`, take only what this lacks."""
        role, roles = session.terms.role, self._state.lending.roles
        if not any(roles[each].guarantee for each in self._guaranteed if each in roles):
            return amounts
        own = self._dominance.shortfall(role)
        others = sum(map(self._dominance.shortfall, self._guaranteed - {role}), Counter())
        for name in RESERVABLE:
            if is_cut and name in own:
                amounts[name] = min(amounts[name], own[name])
            elif others[name]:
                amounts[name] = min(amounts[name], max(own[name], self._spare[name] - others[name]))
        return +amounts

    @cached_property
    def _spare(self) -> Counter[str]:
        """What is free on all hosts that could be offered."""
        hosts = [each.name for each in self._planner.ranking.roomy() if not each.lender]
        return Counter(
            {
                name: sum(max(0, self._books.unclaimed(each, name)) for each in hosts)
                for name in RESERVABLE
            }
        )

    def _offer(self, session: Session, host: Host, amounts: Counter[str], *, is_firm: bool) -> bool:
        books, quotas = self._books, self._state.ledger.quotas
        cpu = IDLE_CPU if IDLE_CPU in amounts else CPU
        for bucket in quotas.buckets(_account(session), host.name):
            left = quotas.allowed(bucket) - books.used_under(bucket)
            if bucket.resource in (JOBS, SLOTS) and left <= 0:
                return False
            if (name := cpu if bucket.resource == CPU else bucket.resource) in amounts:
                amounts[name] = min(amounts[name], left)
        if amounts[cpu] <= 0 or books.available(host.name, SLOTS, UNKNOWN_END) <= 0:
            return False
        self._add(
            session, NewOffer(*self._ends(session, host), amounts_from(amounts), False, is_firm)
        )
        return True

    def _ends(self, session: Session, host: Host) -> tuple[SessionId, WorkerId]:
        incarnation = self._state.workers[host.name].incarnation
        return SessionId(session.id, session.instance), WorkerId(host.name, incarnation)

    def _add(self, session: Session, offer: NewOffer) -> None:
        planner, amounts = self._planner, {each.name: each.amount for each in offer.amounts}
        self._books.book(NO_ATTEMPT, claim_of(offer_for(session, offer)), UNKNOWN_END)
        planner.offers.append(offer)
        self._dominance.charge(session, amounts, is_reserved=offer.is_reserved)
        if not offer.is_reserved:
            planner.ranking.update(offer.worker.name)
            name = self._state.ledger.past.name_of(_account(session))
            planner.standings.charge(name, amounts.get(CPU, 0))
            if "_spare" in self.__dict__:
                self._spare.subtract(amounts)


def _account(session: Session) -> Account:
    return Account(session.user, session.terms.queue, session.terms.project)
