"""The fields of random commands about sessions and what they hold."""

from msgspec.structs import astuple

from tests.state.dice import HOSTS
from tests.state.proposals import Proposals
from xce.model import commands, leases, offers, providers, reservations, sessions
from xce.model.attempts import AttemptId
from xce.model.claims import CPU, GPU, MEMORY
from xce.model.jobs import JobSpec, JobState
from xce.model.offers import LoanKind, OfferStep, StepKind
from xce.model.sessions import NO_SESSION, SessionAction, SessionId, SessionKind, Terms
from xce.model.values import Amount, Label
from xce.state.placing import next_attempt

NODES = ["n1@one", "n2@one"]


class LendingCommands(Proposals):
    def makers(self):
        pick, chance, number = self.pick, self.chance, self.number
        provided = self.state.lending.provided
        return {
            sessions.OpenSession: lambda: (self._terms(),),
            sessions.ControlSession: self._control,
            sessions.SendMessage: lambda: pick(
                [
                    (b"hello", self._session(SessionKind.FRAMEWORK), self._task()),
                    (b"hello", NO_SESSION, "", self.job_id(lambda job: job.tie and job.tie.task)),
                ]
            ),
            commands.Acknowledge: lambda: (self._session(), 0, number(1, 3, 50)),
            commands.ExpireSessions: lambda: ((self._session(),),),
            commands.TendLoans: tuple,
            reservations.Reserve: lambda: astuple(self._reserve()),
            reservations.RenewReservation: lambda: (self._reservation(), number(0, 500)),
            reservations.ReleaseReservations: lambda: pick(
                [
                    *[(self._reservation(), pick([(), ("1",)]), "", 0, chance(0.8))] * 6,
                    (0, (), "a"),
                    (0, (), "", self._session(SessionKind.HOLDER).id),
                ]
            ),
            reservations.EmptyCache: lambda: (pick(["", "a", "none"]),),
            offers.AnswerOffers: self._answer,
            offers.ChangeRole: lambda: (
                offers.FrameworkRole(pick(["root", "shared"]), 2.0, self._amounts(), ("all",)),
                chance(0.2),
            ),
            offers.ActForRole: lambda: ("root", pick(HOSTS), self._step(pick(list(StepKind)))),
            commands.ForgetVolumes: lambda: (pick(HOSTS), tuple(self.state.lending.loans.rows)),
            leases.DescribeSite: lambda: (
                self._session(SessionKind.EXECUTOR),
                "default",
                tuple(self._node(name) for name in ("n1", "n2") if chance(0.85)),
            ),
            leases.EndLeases: lambda: (
                self._session(SessionKind.EXECUTOR),
                (
                    leases.LeaseEnd(
                        self._lease(), chance(0.4), number(0, 1), "", (Label("site", "n1"),)
                    ),
                ),
            ),
            commands.ExpireLeases: lambda: ((self._lease(),), (self._lease(),)),
            commands.PlaceForScheduler: lambda: (
                self._session(SessionKind.SCHEDULER),
                commands.PlaceJobs(*self.plan()),
            ),
            providers.DescribeSupply: lambda: (
                self._session(SessionKind.PROVIDER),
                providers.Supply((providers.Template("small", 2),), 0, number(1, 3)),
            ),
            providers.ReportHost: lambda: (
                self._session(SessionKind.PROVIDER),
                pick([*provided, "none"]),
                chance(0.5),
                pick(["", "", "no stock"]),
            ),
            commands.TendProviders: lambda: (
                (Label("one", "small"),),
                tuple(provided),
                tuple(provided)[: chance(0.3)],
            ),
        }

    def plan(self):
        """The fields of a `PlaceJobs` that starts a gang, a job inside or a lease, and offers."""
        job = self.state.jobs.find(self.job_id(lambda job: job.state is JobState.PENDING))
        hosts, job_ids = HOSTS, [job.id] if job else []
        if job and job.tie:
            job_ids = range(job.tie.gang, job.tie.gang + job.tie.gang_size - self.chance(0.1))
        elif job and job.spec.reservation:
            hosts = [*self.state.ledger.lenders.get(f"r{job.spec.reservation}", HOSTS)]
        elif self.chance(0.6):
            hosts = NODES
        placements = tuple(
            commands.Placement(
                AttemptId(each.id, next_attempt(self.state, each)),
                (commands.Seat(self.worker(self.pick(sorted(hosts)))),),
                revision=each.revision,
            )
            for each in filter(None, map(self.state.jobs.find, job_ids))
        )
        reserved = self.state.lending.loans.all(LoanKind.RESERVED)
        host = self.pick(reserved).host if reserved and self.chance(0.5) else None
        session = self._session(SessionKind.FRAMEWORK)
        offer = commands.NewOffer(session, self.worker(host), self._amounts(1000), bool(host))
        rescinded = tuple(self.state.lending.loans.rows)[: self.chance(0.05)]
        return placements, (), (), None, rescinded, (offer,)

    def inside(self):
        """The fields of a `SubmitJob`."""
        reservation = self._reservation() * self.chance(0.6)
        return (
            JobSpec((b"true",), millicpus=500, gpus=self.chance(0.2) * 1, reservation=reservation),
        )

    def _session(self, kind=None):
        known = [
            e for e in self.state.lending.sessions.rows.values() if kind in (None, e.terms.kind)
        ]
        if not known or self.chance(0.03):
            return SessionId(self.number(1, 2), 1)
        session = self.pick(known)
        return SessionId(session.id, session.instance - self.chance(0.03))

    def _terms(self):
        opened = {each.terms.kind for each in self.state.lending.sessions.rows.values()}
        kind = self.pick([each for each in SessionKind if each not in opened] or list(SessionKind))
        return Terms(
            kind, "one", self.number(5000), self.pick(HOSTS) * (kind is SessionKind.WATCHER)
        )

    def _control(self):
        action = self.pick([*SessionAction, *[SessionAction.REVIVE] * 4])
        is_of_hosts = action >= SessionAction.ACCEPT_MAINTENANCE
        session = self._session(None if action is SessionAction.CLOSE else SessionKind.FRAMEWORK)
        return (
            session,
            action,
            (self.pick(HOSTS) if is_of_hosts else self._task(),) * self.chance(0.8),
        )

    def _task(self):
        return self.pick([*(name for _, name in sorted(self.state.jobs.ties.task_ids)), "none"])

    def _reservation(self):
        return self.pick([*sorted(self.state.jobs.ties.live) * 6, self.number(1, 2, 3)])

    def _reserve(self):
        def wanted():
            host = self.pick(["", "", *HOSTS, "none"])
            is_strict = bool(host) and self.chance(0.3)
            return reservations.Wanted(
                self.number(500, 1000), 10, self.chance(0.2) * 1, host, is_strict
            )

        return reservations.Reserve(
            self.several(wanted, 2),
            self._session(SessionKind.HOLDER) if self.chance(0.5) else NO_SESSION,
            self._reservation() * self.chance(0.2),
            self.pick(["", "", "", "key"]),
            self.chance(0.7),
            self.number(0, 0, 600),
            begin_ms=self.number(0, 0, 0, self.state.now_ms + 100),
            ttl_ms=self.number(0, 2000),
        )

    def _amounts(self, millicpus=500):
        gpus = (Amount(GPU, 1),) * self.chance(0.2)
        return (Amount(CPU, self.number(millicpus)), *gpus, Amount(MEMORY, 10))

    def _step(self, kind):
        if kind in (StepKind.RESERVE, StepKind.UNRESERVE):
            return OfferStep(kind, amounts=self._amounts(self.pick([500, 1000])))
        if kind is not StepKind.LAUNCH:
            return OfferStep(kind, "data", (Amount("disk", 1),) * self.chance(0.2))
        spec = JobSpec((b"true",), environment=b"A=1\0", millicpus=500, gpus=self.chance(0.1) * 1)
        name = f"task{self.random.randrange(200)}"
        return OfferStep(kind, name, (), spec, self.chance(0.4), ("data",) * self.chance(0.2))

    def _answer(self):
        offered = self.state.lending.loans.all(LoanKind.OFFER)
        kinds = [*StepKind, *[StepKind.LAUNCH] * 4]
        return (
            self._session(SessionKind.FRAMEWORK),
            (self.pick(offered).id if offered else 1,),
            self.several(lambda: self._step(self.pick(kinds))) * self.chance(0.9),
            self.number(0, 0, 100),
        )

    def _node(self, name):
        return leases.Node(name, self._amounts(self.pick([2000, 3000])), (), (Label("site", name),))

    def _lease(self):
        return self.placed(lambda job: "@" in job.attempts[-1].worker)[0]
