"""Whenever the primary is at rest: a job that could start does, and each reason is true."""

from collections import Counter

from tests.simulator.scheduling import rules
from tests.simulator.scheduling import site as sites
from tests.simulator.scheduling.accounts import Accounts, needs_of, placed_jobs, seats_of
from xce.controller.core.scheduler import REPLAN_MS
from xce.model.job_ids import array_of
from xce.model.jobs import PLACED_STATES, JobState, Suspension
from xce.model.reasons import Cause
from xce.model.tiers import Tier
from xce.policy.explaining import Explainer
from xce.state.orders import is_ending, orders_of

PERIOD_MS = 100
PROMPTLY_MS = 500  # A change of load is acted on only a few times a second.
_FOR_ANOTHER_JOB = (Cause.RESERVED, Cause.PREEMPTING)


class Judge:
    def __init__(self, cluster):
        self._cluster, self._checker = cluster, cluster.checker
        self._overdue = Counter()  # What should have been done by now, and for how long.
        self._gave_way = set()  # Jobs that have waited for another. Time alone may end that.
        self._term = 0
        self._look()

    def _look(self):
        self._cluster.world.after(PERIOD_MS, self._look)
        node = self._cluster.primary
        leadership = node and node.raft.leadership
        if (
            not leadership
            or node.is_frozen
            or leadership.successor
            or leadership.term != self._term
        ):
            self._term, self._overdue = leadership.term if leadership else 0, Counter()
        elif node.raft.log.last_lsn == node.state.lsn == self._checker.state.lsn:
            hearing = Hearing(self._checker, node.core.replica.primary.fleet.outlook)
            self._gave_way |= hearing.gave_way
            self._overdue = Counter({due: self._overdue[due] + PERIOD_MS for due in hearing.due})
            for (job_id, what), waited_ms in self._overdue.items():
                patience_ms = PROMPTLY_MS + REPLAN_MS * (job_id in self._gave_way)
                assert waited_ms <= patience_ms, f"job {job_id} should have {what}"


class Hearing:
    def __init__(self, checker, outlook):
        self.due, self.gave_way = [], set()
        self._checker, self._state, self._outlook = checker, checker.state, outlook
        ledger, use = checker.state.ledger, outlook.readings.cpu_use
        idle = {name: use.surely_idle(ledger, name) for name in checker.state.workers}
        self._accounts = Accounts(checker.state, checker.site, idle)
        self._placed = placed_jobs(checker.state)
        self._revocable = [job for job in self._placed if job.spec.tier is Tier.REVOCABLE]
        self._jobs = {job.id: self._state.jobs.find(job.id) for job in checker.unfinished()}
        waiting = [job for job in self._jobs.values() if job.state not in PLACED_STATES]
        explainer = Explainer(self._state, outlook, waiting)
        explanations = {job.id: explainer.explain(job) for job in waiting}
        self.due += [
            (job_id, "started")
            for job_id, each in explanations.items()
            if each.cause is Cause.ABOUT_TO_START
        ]
        # The other reasons already count on those starts.
        is_in_flux = self.due or any(ms <= outlook.now_ms for ms, _ in self._state.ledger.lapses)
        for job in self._jobs.values():
            if job.state in PLACED_STATES:
                self._check_placed(job)
            elif not is_in_flux:
                self._check_reason(job, explanations[job.id])

    def _check_placed(self, job):
        suspension = orders_of(job).suspension
        is_shut = job.spec.queue == "night" and rules.is_shut(
            self._checker.site, self._outlook.now_ms
        )
        if is_shut != bool(suspension & Suspension.WINDOW):
            self.due.append((job.id, "followed its run window"))
        assert job.spec.queue == "night" or not suspension & Suspension.LOAD
        is_alone = all(each.state in PLACED_STATES for each in self._jobs.values()) and (
            len(self._state.jobs.suspended) == 1
        )
        if suspension == Suspension.PREEMPTION and is_alone and not is_ending(job):
            short = self._accounts.shortages(job, seats_of(job))
            if not any(resource in ("cpu", "slots", "jobs") for _, resource in short):
                self.due.append((job.id, "resumed"))

    def _check_reason(self, job, explanation):
        cause, checker, now_ms = explanation.cause, self._checker, self._outlook.now_ms
        checker.seen[f"waits: {cause.name}"] += 1
        assert explanation.reason, f"job {job.id} waits, and has no reason"
        if cause is Cause.HELD:
            assert job.state is JobState.HELD
        elif cause is Cause.DEPENDENCY:
            if checker.holds(job):
                self.due.append((job.id, "stopped waiting for its dependency"))
        elif cause is Cause.BEGIN_TIME:
            assert job.not_before_ms == rules.earliest_start(job) or job.setbacks or job.revision
            if job.not_before_ms <= now_ms:
                self.due.append((job.id, "stopped waiting for its time"))
        elif cause is Cause.ARRAY_CAP:
            self._check_cap(job)
        elif cause is Cause.NO_WORKERS:
            assert not self._state.workers
        elif cause in (Cause.QUEUE_INACTIVE, Cause.WINDOW):
            assert cause in rules.of_queue(job, self._state, checker.site, now_ms)
        elif cause is Cause.PREEMPTING:
            self._check_preempting(job, explanation)
        else:
            self._check_hosts(job, explanation)

    def _check_cap(self, job):
        array = self._state.jobs.rows[array_of(job.id)]
        placed = sum(
            array_of(each.id) == array.id and each.state in PLACED_STATES
            for each in self._jobs.values()
        )
        assert array.spec.array_cap
        assert placed >= array.spec.array_cap or self._may_have_victims(job)

    def _may_have_victims(self, job):
        spec = job.spec
        is_privileged = spec.queue == "urgent" or spec.tier is Tier.PREFERRED
        return spec.tier is not Tier.REVOCABLE and (is_privileged or bool(self._revocable))

    def _check_preempting(self, job, explanation):
        self.gave_way.add(job.id)
        assert self._may_have_victims(job) and explanation.blockers
        if not all(is_ending(self._jobs[each]) for each in explanation.blockers):
            self.due.append((job.id, "had its victims told to stop"))

    def _check_hosts(self, job, explanation):
        truth = {name: self._obstacles(job, name) for name in self._state.workers}
        assert sorted(name for each in explanation.hosts for name in each.hosts) == sorted(truth)
        gives_way = False
        for group in explanation.hosts:
            for name in group.hosts:
                if group.cause is Cause.RESERVED and "its constraint" in group.text:
                    assert job.service and Cause.CONSTRAINT not in truth[name]
                elif group.cause in (Cause.SPAN, Cause.RESERVED):
                    assert truth[name] <= {Cause.ACCEPT_INTERVAL}, (job, explanation, truth)
                else:
                    assert group.cause in truth[name], (job, explanation, truth)
            gives_way |= group.cause is Cause.RESERVED
        if explanation.cause is Cause.RESERVED:
            self._check_ahead(self._jobs[explanation.blockers[0]], job)
        hosts = [name for name, causes in truth.items() if not causes]
        if gives_way or (hosts and self._is_behind_another(job)):
            self.gave_way.add(job.id)
        else:
            assert not self._accounts.fits(job, hosts), (f"job {job.id} fits", explanation)
            self._check_revocable_give_way(job, truth)
        if explanation.cause is Cause.TOO_LARGE:
            allowed = [name for name in truth if not rules.lasting(job, name, self._checker.site)]
            assert not self._accounts.fits(job, allowed, when_empty=True), (job, explanation)

    def _check_revocable_give_way(self, job, truth):
        others = (each for each in self._jobs.values() if each is not job)
        if (
            not self._revocable
            or job.spec.tier is Tier.REVOCABLE
            or any(each.name == "seat" for each in job.spec.resources)
            or any(self._is_ahead(each, job) for each in others)
        ):
            return
        accounts = Accounts(self._state, self._checker.site)
        for each in self._revocable:
            if each.state is not JobState.UNKNOWN:
                accounts.give_back(each)
        hosts = [name for name, causes in truth.items() if causes <= {Cause.RESOURCES}]
        assert not accounts.fits(job, hosts), f"job {job.id} waits for revocable jobs"

    def _is_behind_another(self, job):
        """A host may have room for some of its tasks, with the rest of it kept for that job."""
        return job.spec.minimum_tasks > 1 and any(
            self._is_ahead(each, job) for each in self._jobs.values() if each is not job
        )

    def _check_ahead(self, other, job):
        assert self._is_ahead(other, job), f"job {job.id} waits for {other.id}, which is behind it"

    def _is_ahead(self, other, job):
        ours, theirs = (
            (tier is not Tier.REVOCABLE, sites.PRIORITIES[queue], tier is Tier.PREFERRED)
            for tier, queue in ((each.spec.tier, each.spec.queue) for each in (job, other))
        )
        if orders_of(other).suspension & Suspension.PREEMPTION:
            return theirs >= ours
        is_in_line = other.state is JobState.PENDING and not other.condition
        return is_in_line and (theirs, other.spec.priority) >= (ours, job.spec.priority)

    def _obstacles(self, job, name):
        """Every cause that truly keeps even the fewest of its tasks from that host."""
        outlook, accounts = self._outlook, self._accounts
        site, worker = self._checker.site, self._state.workers[name]
        causes = rules.lasting(job, name, site) | rules.of_worker(worker)
        if rules.is_crowded(job, name, self._placed):
            causes.add(Cause.CONSTRAINT)
        if rules.meets_maintenance(job, worker, outlook.now_ms, site):
            causes.add(Cause.MAINTENANCE)
        if name not in outlook.reachable:
            causes.add(Cause.HOST_UNAVAILABLE)
        if rules.is_too_loaded(job, outlook.readings.values.get(name, {}).get("r1m")):
            causes.add(Cause.LOAD)
        accepts_ms = self._checker.last_start_ms.get(name, 0) + sites.ACCEPT_INTERVAL_MS
        if job.spec.queue == "paced" and outlook.now_ms < accepts_ms:
            causes.add(Cause.ACCEPT_INTERVAL)
        seats = {name: job.spec.minimum_tasks if needs_of(job).one_host else 1}
        for where, _ in accounts.shortages(job, seats):
            causes.add(Cause.LIMIT if isinstance(where, tuple) else Cause.RESOURCES)
        if any(
            not isinstance(where, tuple)
            for where, _ in accounts.shortages(job, seats, when_empty=True)
        ):
            causes.add(Cause.TOO_LARGE)
        is_unread = not any("seat/near" in each for each in outlook.readings.values.values())
        if is_unread and any(each.name == "seat" for each in job.spec.resources):
            causes.add(Cause.RESOURCES)
        return causes
