"""A state with hosts and sessions, on which the policies are run by hand."""

from tests.state.invariants import check_everything
from tests.state.lending_invariants import check_promises
from tests.state.machine import ADMIN, GIB, USER, Machine, spec
from xce.controller.core.job_queries import JobViewer
from xce.controller.core.lending.queries import list_reservations
from xce.model.attempts import Ending
from xce.model.claims import CPU, MEMORY
from xce.model.commands import Acknowledge, ExpireWorkers, SettleJobs, TendLoans, WorkerId
from xce.model.jobs import PLACED_STATES, is_placeholder
from xce.model.offers import AnswerOffers, LoanKind, OfferStep, StepKind
from xce.model.reservations import ListReservations, Reserve, Wanted
from xce.model.sessions import ControlSession, OpenSession, SessionKind, Terms
from xce.model.values import Amount
from xce.policy.allocation import plan_with_offers
from xce.policy.outlook import Outlook
from xce.policy.placement import Planner
from xce.state.lending.tending import next_due_ms
from xce.state.orders import orders_of


def cpus(count, host="", *, must=False, **fields):
    return Wanted(int(count * 1000), host=host, is_strict=must, **fields)


def amounts(cpus, gibibytes=0):
    return (Amount(CPU, int(cpus * 1000)), *[Amount(MEMORY, gibibytes * GIB)] * bool(gibibytes))


def launch(name, cpus=1, gibibytes=0, is_reserved=False, volumes=(), **fields):
    task = spec(millicpus=int(cpus * 1000), memory_bytes=gibibytes * GIB, **fields)
    return OfferStep(StepKind.LAUNCH, name, (), task, is_reserved, volumes)


class Rig(Machine):
    def __init__(self, settings=None, hosts=2, cpus=4, gibibytes=8, **facts):
        self.obeys = True  # Whether workers end what they are told to.
        self._authors, self._taken = {}, None
        super().__init__(settings)
        for number in range(1, hosts + 1):
            self.join(f"w{number}", cpus, gibibytes * GIB, **facts)

    def do(self, command, author=ADMIN, request=None):
        outcome = super().do(command, author, request)
        check_everything(self.state)
        self._taken = check_promises(self.state, self._taken)
        return outcome

    @property
    def outlook(self):
        return Outlook.stale(self.state, self.time_ms)

    def pass_time(self, duration_ms=0):
        """Each step is taken by a new primary, from a snapshot."""
        self.time_ms += duration_ms
        for _ in range(50):
            self.reload()
            state, lsn = self.state, self.state.lsn
            if next_due_ms(state) <= self.time_ms:
                self.do(TendLoans())
            if due := [job_id for at_ms, job_id in state.jobs.delayed if at_ms <= self.time_ms]:
                self.do(SettleJobs(tuple(due)))
            for job in list(state.jobs.rows.values()) if self.obeys else ():
                if (
                    job.state in PLACED_STATES
                    and orders_of(job).stopping
                    and not is_placeholder(job)
                ):
                    self.finish(job.id, 143, Ending.STOPPED)
            planner = Planner(state, self.outlook)
            plan_with_offers(planner, state.lending.sessions.frameworks())
            if command := planner.command():
                self.do(command)
            if state.lsn == lsn:
                return self
        raise AssertionError("the policies never come to rest")

    def register(self, kind, name="one", author=USER, **terms):
        session = self.do(
            OpenSession(Terms(SessionKind[kind.upper()], name, 5000, **terms)), author
        )
        self._authors[getattr(session, "id", 0)] = author
        return session

    def call(self, request):
        return self.do(request, self._authors[request.session.id])

    def control(self, session, action, *names):
        return self.call(ControlSession(session, action, names))

    def notices(self, session):
        """Read them, and acknowledge them."""
        found = self.state.lending.mail.unread(session.id)
        if found:
            self.call(Acknowledge(session, 0, found[-1].number))
        return list(found)

    def kinds(self, session):
        return [each.kind.name.lower() for each in self.notices(session)]

    def reserve(self, *resources, author=USER, **fields):
        reserved = self.do(Reserve(resources, **fields), author)
        self.pass_time()
        return reserved.id

    def resources(self, reservation):
        page = list_reservations(self.state, ListReservations(reservation), self.outlook)
        return page.reservations[0].resources

    def hosts(self, reservation):
        """Of each resource that is held, and for any other its state."""
        return [
            each.host
            if each.standing.name == "ALLOCATED"
            else each.standing.name.lower().replace("none", "pending")
            for each in self.resources(reservation)
        ]

    def offers(self, session):
        return [
            each
            for each in self.state.lending.loans.all(LoanKind.OFFER)
            if each.session == session.id
        ]

    def answer(self, session, offer, *steps, filter_ms=0):
        return self.call(AnswerOffers(session, (offer.id,), steps, filter_ms))

    def submitted(self, **fields):
        job_id = self.submit(**fields)
        self.pass_time()
        return job_id

    def ended(self, *job_ids):
        for job_id in job_ids:
            self.finish(job_id)
        self.pass_time()

    def state_of(self, job_id):
        return self.job(job_id).state.name.lower()

    def why(self, job_id):
        return JobViewer(self.state, self.outlook).explain(self.job(job_id))

    def silence(self, host):
        worker = WorkerId(host, self.state.workers[host].incarnation)
        self.do(ExpireWorkers((worker,)))
        return worker
