"""Executors' reports, and the timers of their leases. A new primary gives each a whole lease."""

from collections import Counter
from itertools import islice

from msgspec.structs import replace

from xce.controller.core.fleet import Fleet
from xce.model import limits
from xce.model.attempts import AttemptId
from xce.model.claims import job_owner
from xce.model.commands import ExpireLeases
from xce.model.jobs import PLACED_STATES, Job
from xce.model.leases import DescribeSite, Lease, LeaseList, Renewal, node_name, split_node
from xce.model.page_sizes import lease_bytes
from xce.model.sessions import QueueHolding, Session
from xce.policy.tending import Agenda
from xce.state.indexes import include
from xce.state.ledger import Stock, amounts_of
from xce.state.lending.leasing import lease_of
from xce.state.lending.loans import totals_of
from xce.state.lookup import is_on_a_node
from xce.state.orders import orders_of
from xce.state.tables import State

EXPIRIES_PER_ENTRY = 200


class Executors:
    def __init__(self, state: State, fleet: Fleet) -> None:
        self.reported: dict[int, tuple[QueueHolding, ...]] = {}  # By session.
        self._state, self._fleet = state, fleet
        self._withheld: dict[int, dict[Stock, int]] = {}
        self._leased: dict[str, set[int]] = {}  # By executor.
        self._until: dict[int, tuple[AttemptId, int]] = {}  # By job.
        self._renewed: set[AttemptId] = set()
        self._fenced: set[AttemptId] = set()
        self._agenda: Agenda[int] = Agenda(())

    @property
    def deadline(self) -> int:
        return self._agenda.deadline_ms

    def on_elected(self) -> None:
        state = self._state
        self._leased, self._until = {}, {}
        for worker in state.workers.values():
            for job_id in state.jobs.placed_on(worker.name) if worker.lender else ():
                self.on_job_changed(state.jobs.rows[job_id])

    def on_job_changed(self, job: Job) -> str:
        """Return the executor that it is news for, if any."""
        if not is_on_a_node(job):
            return ""
        attempt, is_leased = _attempt_of(job), job.state in PLACED_STATES
        executor = split_node(job.attempts[-1].worker)[1]
        include(self._leased, executor, job.id, is_in=is_leased)
        if not is_leased:
            self._until.pop(job.id, None)
            self._renewed.discard(attempt)
            self._fenced.discard(attempt)
        elif job.id not in self._until:
            self._extend(job, self._lease_ms(job))
        return executor

    def on_report(self, session: Session, site: DescribeSite) -> None:
        """What a node lacks beyond the leases that have been taken up is in others' use."""
        state, withheld = self._state, Counter[Stock]()
        for node in site.nodes:
            name, allocatable = (
                node_name(session.terms.name, node.name),
                totals_of(node.allocatable),
            )
            withheld.update(
                {(name, e.name): allocatable[e.name] - e.amount for e in node.available}
            )
            for job_id in state.jobs.placed_on(name):
                if _attempt_of(state.jobs.rows[job_id]) in self._renewed:
                    withheld.subtract(amounts_of(state.ledger.claims[job_owner(job_id)]))
        self.reported[session.id], self._withheld[session.id] = site.held, +withheld

    def publish(self, connected: set[int]) -> None:
        """Tell placement which nodes can be given jobs, and how much of them."""
        sessions = self._state.lending.sessions.rows
        for session_id in [each for each in self.reported if each not in sessions]:
            del self.reported[session_id], self._withheld[session_id]
        present = [each for each in self.reported if each in connected]
        nodes = {name for each in present for name in self._state.nodes_of.get(each, ())}
        withheld = {stock: n for each in present for stock, n in self._withheld[each].items()}
        self._fleet.set_nodes(nodes, withheld)

    def new_leases(self, session: Session, held: tuple[AttemptId, ...]) -> LeaseList:
        """One that it was never sent and is no longer wanted is named by its next renewal."""
        state, known, leases, size = self._state, set(held), list[Lease](), 0
        for job_id in sorted(self._leased.get(session.terms.name, ())):
            attempt = self._until[job_id][0]
            if attempt in known or attempt in self._fenced:
                continue
            if orders_of(job := state.jobs.rows[job_id]).stopping:
                continue
            blobs = {
                "script": state.blobs.get(job.script),
                "environment": state.blobs.get(job.environment),
            }
            node = split_node(job.attempts[-1].worker)[0]
            leases.append(Lease(attempt, node, job.user, replace(job.spec, after="", **blobs)))
            self._extend(job, self._lease_ms(job))
            size += lease_bytes(leases[-1])
            if size > limits.PAGE_BYTES or len(leases) >= limits.LEASES_PER_REQUEST:
                break
        return LeaseList(tuple(leases))

    def renew(self, session: Session, held: tuple[AttemptId, ...]) -> Renewal:
        state, name, lease_ms = self._state, session.terms.name, session.terms.failover_ms
        stop, suspend = [], []
        for attempt in held:
            if (job := lease_of(state, name, attempt)) is None:
                stop.append(attempt)
                continue
            self._extend(job, lease_ms)
            self._renewed.add(attempt)
            if orders_of(job).stopping or attempt in self._fenced:
                stop.append(attempt)
            elif orders_of(job).suspension:
                suspend.append(attempt)
        known = set(held)
        unheld = (
            a
            for each in sorted(self._leased.get(name, ()))
            if (a := self._until[each][0]) not in known
        )
        unwanted = (each for each in unheld if orders_of(state.jobs.rows[each.job_id]).stopping)
        stop += islice(unwanted, limits.LEASES_PER_REQUEST)
        return Renewal(lease_ms, tuple(stop), tuple(suspend))

    def expiries(self, now: int) -> ExpireLeases | None:
        """A fenced lease gets a grace, in which an executor that is only cut off ends the job."""
        fenced, ended = list[AttemptId](), list[AttemptId]()
        for job_id in self._agenda.take_due(now):
            if job_id not in self._until:
                continue
            attempt, until = self._until[job_id]
            if until > now:
                self._agenda.look_at(job_id, until)
                continue
            (ended if attempt in self._fenced else fenced).append(attempt)
            self._fenced.add(attempt)
            job = self._state.jobs.rows[job_id]
            self._extend(job, min(self._lease_ms(job), limits.KILL_GRACE_MS))
            if len(fenced) + len(ended) >= EXPIRIES_PER_ENTRY:
                break
        return ExpireLeases(tuple(fenced), tuple(ended)) if fenced or ended else None

    def _lease_ms(self, job: Job) -> int:
        lender = self._state.workers[job.attempts[-1].worker].lender
        assert lender
        return lender.lease_ms

    def _extend(self, job: Job, duration_ms: int) -> None:
        earlier = self._until.get(job.id)
        until = max(self._fleet.now + duration_ms, earlier[1] if earlier else 0)
        self._until[job.id] = (_attempt_of(job), until)
        self._agenda.look_at(job.id, until)


def _attempt_of(job: Job) -> AttemptId:
    return AttemptId(job.id, job.attempts[-1].number)
