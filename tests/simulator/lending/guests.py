"""A holder, a watcher, a framework, an executor, a scheduler and a provider, acting at random."""

from collections import Counter
from itertools import count

from tests.simulator.lending.guest import Guest
from xce.model import dispatching, leases, offers, providers, reservations
from xce.model.claims import CPU, MEMORY
from xce.model.errors import Refused
from xce.model.jobs import JobFilter, JobState
from xce.model.messages import ListJobs, Submit
from xce.model.offers import OfferStep, StepKind
from xce.model.providers import HostPhase
from xce.model.sessions import ControlSession, NoticeKind, SendMessage, SessionAction, SessionKind
from xce.model.values import Amount, Label

MIB = 2**20


class Holder(Guest):
    kind = SessionKind.HOLDER

    def __init__(self, cluster, name, queue):
        self._queue, self._held, self._keys = queue, [], count()
        super().__init__(cluster, name)

    def _wanted(self):
        random = self.random
        host = random.choice(["", "", "", *self.cluster.workers, "nowhere"])
        is_strict = bool(host) and random.random() < 0.4
        gpus = int(random.random() < 0.2)
        return reservations.Wanted(random.choice([500, 1000]), 100 * MIB, gpus, host, is_strict)

    def on_notice(self, notice):
        if notice.kind is NoticeKind.ALLOCATED and self.chance(0.5):
            duration_ms = self.random.choice([10, 800])
            yield Submit(self.cluster.spec(duration_ms, millicpus=500, reservation=notice.id))
        elif notice.kind is NoticeKind.INVERSE_OFFER:
            yield ControlSession(self.session, SessionAction.DECLINE_MAINTENANCE, (notice.host,))

    def act(self):
        random, held = self.random, self._held
        if held and (len(held) > 2 or self.chance(0.3)):
            names = ("1",) * self.chance(0.2)
            chosen = held[0] if names else held.pop(0)
            yield reservations.ReleaseReservations(chosen, names, session=self.session)
        if self.chance(0.05) and held:
            yield reservations.RenewReservation(held[-1], 1000)
        if self.chance(0.4):
            request = reservations.Reserve(
                tuple(self._wanted() for _ in range(random.randint(1, 3))),
                self.session,
                held[-1] if held and self.chance(0.2) else 0,
                f"{self.terms.name}{next(self._keys)}",
                is_gang=self.chance(0.8),
                patience_ms=random.choice([0, 700]),
                queue=self._queue,
                begin_ms=self.client.wall_ms + 300 if self.chance(0.15) else 0,
                ttl_ms=random.choice([0, 0, 300]),
            )
            if isinstance(answer := (yield request), reservations.Reserved):
                held += [answer.id] * (answer.id not in held)
                yield reservations.ListReservations(answer.id)


class Watcher(Guest):
    kind = SessionKind.WATCHER
    token = "user"


class Framework(Guest):
    kind = SessionKind.FRAMEWORK

    def __init__(self, cluster, name, token, **terms):
        self.token, self.tasks = token, {}  # By session and name: the latest state heard of.
        super().__init__(cluster, name, **terms)

    def _launch(self, notice, is_reserved):
        spec = self.cluster.spec(
            self.random.choice([10, 300, 2000]), millicpus=500, memory_bytes=MIB
        )
        volumes = notice.volumes[: self.chance(0.7)]
        return OfferStep(StepKind.LAUNCH, spec.name, (), spec, is_reserved, volumes)

    def _steps(self, notice):
        amounts = (Amount(CPU, 500), Amount(MEMORY, MIB))
        if notice.is_reserved:
            unreserve = OfferStep(StepKind.UNRESERVE, amounts=amounts)
            return [unreserve if self.chance(0.5) else self._launch(notice, is_reserved=True)]
        steps = [self._launch(notice, is_reserved=False) for _ in range(self.random.randint(0, 2))]
        if self.chance(0.15):
            steps += [OfferStep(StepKind.RESERVE, amounts=amounts), self._launch(notice, True)]
        if self.chance(0.2):
            kind = StepKind.DESTROY_VOLUME if notice.volumes else StepKind.CREATE_VOLUME
            steps.append(OfferStep(kind, "data"))
        return steps

    def on_notice(self, notice):
        session = self.session
        if notice.kind is NoticeKind.STATUS:
            self.tasks[session.id, notice.name] = notice.state
            if notice.state == JobState.RUNNING and self.chance(0.2):
                yield SendMessage(b"hello", session, notice.name)
                yield SendMessage(b"back", job_id=notice.job_id)
                yield ControlSession(session, SessionAction.KILL, (notice.name,))
        elif notice.kind is NoticeKind.OFFER and not self.chance(0.1):
            steps = tuple(self._steps(notice)) if self.is_working else ()
            yield offers.AnswerOffers(session, (notice.id,), steps, self.random.choice([200, 600]))
        elif notice.kind is NoticeKind.INVERSE_OFFER:
            yield ControlSession(session, SessionAction.ACCEPT_MAINTENANCE, (notice.host,))

    def act(self):
        if self.chance(0.1):
            actions = [SessionAction.SUPPRESS, SessionAction.RECONCILE, *[SessionAction.REVIVE] * 3]
            yield ControlSession(self.session, self.random.choice(actions))


class Executor(Guest):
    """It stops a job by its own clock, once a lease that it could not renew has run out."""

    kind = SessionKind.EXECUTOR

    def __init__(self, cluster, name):
        self._ends = {}  # By attempt: when its job would end.
        self._started = Counter()
        super().__init__(cluster, name)

    def turn(self):
        checker, world, session = self.cluster.checker, self.world, self.session
        allocatable = (Amount(CPU, 2000), Amount(MEMORY, 2**30))
        nodes = tuple(
            leases.Node(
                name, allocatable, (Amount(CPU, 1000),) * self.chance(0.2), (Label("zone", name),)
            )
            for name in ("a", "b")
            if not self.chance(0.02)
        )
        if isinstance((yield leases.DescribeSite(session, "remote", nodes)), Refused):
            self.session = None
            return
        asked = world.now
        found = yield leases.LeaseJobs(session, tuple(self._ends), 200)
        for lease in () if isinstance(found, Refused) else found.leases:
            self._started[lease.attempt] += 1
            self._ends[lease.attempt] = world.now + int(lease.spec.arguments[1])
            checker.on_leased(lease.attempt, asked + self.terms.failover_ms)
        asked = world.now
        renewal = yield leases.RenewLeases(session, tuple(self._ends))
        if not isinstance(renewal, Refused):
            yield from self._settle(renewal, asked)

    def _settle(self, renewal, asked):
        checker, now, ends = self.cluster.checker, self.world.now, []
        for attempt, end in list(self._ends.items()):
            is_done = end <= min(now, checker.leased[attempt])
            if (
                is_done
                or attempt in renewal.stop
                or checker.leased[attempt] <= now
                or self.chance(0.03)
            ):
                del self._ends[attempt]
                checker.on_lease_over(attempt, 0 if is_done else None)
                ends.append(leases.LeaseEnd(attempt, not is_done, avoid=(Label("zone", "a"),)))
            else:
                checker.on_leased(attempt, asked + renewal.lease_ms)
        ended = {each.attempt for each in ends}
        ends += [leases.LeaseEnd(each, True) for each in renewal.stop if each not in ended]
        if ends:
            yield leases.EndLeases(self.session, tuple(ends))


class Scheduler(Guest):
    """It knows nothing of what is free, so the ledger has to refuse much of what it sends."""

    kind = SessionKind.SCHEDULER

    def act(self):
        page = yield ListJobs(filter=JobFilter((JobState.PENDING,), queue="ceded"))
        hosts = list(self.cluster.workers)
        if jobs := page.jobs[:10]:
            dispatches = (
                dispatching.Dispatch(e.id, (Amount(self.random.choice(hosts), 1),)) for e in jobs
            )
            yield dispatching.DispatchJobs(tuple(dispatches), self.session)
            reason = dispatching.GivenReason(jobs[0].id, text="no luck")
            yield dispatching.SetReasons((reason,), (), self.session)


class Provider(Guest):
    kind = SessionKind.PROVIDER

    def __init__(self, cluster, name):
        self.running = {}
        super().__init__(cluster, name)

    def on_registered(self):
        template = providers.Template("large", 4, 2**30, taints=(Label("cloud"),))
        yield providers.DescribeSupply(self.session, providers.Supply((template,), 0, 2, 400, 2500))

    def act(self):
        page = yield providers.ListProviders(self.terms.name)
        for host in page.providers[0].hosts if page.providers else ():
            if host.phase is HostPhase.WANTED:
                if host.name not in self.running and not self.chance(0.1):
                    self._start(host.name)
                problem = "no stock" * (host.name not in self.running)
                yield providers.ReportHost(self.session, host.name, False, problem)
            elif host.phase is HostPhase.UNWANTED:
                if worker := self.running.pop(host.name, None):
                    worker.crash(power=True)
                yield providers.ReportHost(self.session, host.name, True)

    def _start(self, name):
        """Out of the faults' reach, which would start it again once it has been returned."""
        self.cluster.new_worker(4, name=name, taints=(Label("cloud"),))
        self.running[name] = self.cluster.workers.pop(name)
        self.running[name].start()
