"""The promises of services and cron, checked at every entry and every start."""

from collections import Counter, defaultdict

from tests.simulator.checker import Checker
from xce.model.attempts import AttemptId
from xce.model.commands import ActOnService, PutService, TendServices
from xce.model.jobs import FINAL_STATES, PLACED_STATES, JobState, OnPartition
from xce.model.service_messages import ServiceAction
from xce.model.services import Phase
from xce.state.orders import orders_of

OUTRIGHT = (ServiceAction.STOP, ServiceAction.REMOVE, ServiceAction.SCALE)


def serves(job):
    orders = orders_of(job)
    return job.state is JobState.RUNNING and orders.healthy_since_ms and not orders.stopping


class ServiceChecker(Checker):
    def __init__(self):
        super().__init__()
        self.seen = Counter()
        self.ticks = defaultdict(list)  # By entry: every tick that has been accounted for.
        self._serving = Counter()
        self._runs = set()
        self._made_for_ticks = set()

    def _check_new(self, job):
        super()._check_new(job)
        if job.spec.job_set.startswith("cron:"):
            tick = (job.spec.name, self.state.blobs.get(job.environment))
            assert tick not in self._made_for_ticks, f"{tick} fired twice"
            self._made_for_ticks.add(tick)

    def _on_restored(self):
        super()._on_restored()
        self.ticks.clear()

    def on_applied(self, command):
        super().on_applied(command)
        state = self.state
        live = [job for job in state.jobs.rows.values() if job.state not in FINAL_STATES]
        self._check_instances([job for job in live if job.service], command)
        self._check_cron([job for job in live if not job.service])
        for service in state.services.rows.values():
            for update in service.updates[-1:] if service.id in state.changed_services else ():
                self.seen[f"update: {update.state.name}"] += 1
                working = sum(step.phase is Phase.WORKING for step in update.steps)
                assert working <= update.settings.group_size, "too many were updated at once"
            self.seen["throttled"] += any(each.not_before_ms for each in service.instances)
        for job in state.changed_jobs:
            if stopping := orders_of(job).stopping:
                self.seen[f"stop: {stopping.why.split()[0].rstrip(',')}"] += 1

    def _check_instances(self, jobs, command):
        services = self.state.services.by_id
        owned = [(s.id, n.number, n.job_id) for s in services.values() for n in s.instances]
        assert all((job.service, job.instance, job.id) in owned for job in jobs), "a stray job"
        placed = [job.attempts[-1].hosts[0] for job in jobs if job.state in PLACED_STATES]
        ports = [(host.worker, port) for host in placed for port in host.ports]
        assert len(set(ports)) == len(ports) == len(placed), "a port was given twice, or none"
        before, self._serving = self._serving, Counter(j.service for j in jobs if serves(j))
        if isinstance(command, PutService | TendServices | ActOnService) and (
            getattr(command, "action", None) not in OUTRIGHT
        ):
            for service in services.values():
                least = min(before[service.id], service.rules.minimum, service.size - 1)
                assert self._serving[service.id] >= least, "it was taken below its minimum"
                self.seen["held at the minimum"] += self._serving[service.id] == least > 0

    def _check_cron(self, jobs):
        placed = Counter(job.spec.name for job in jobs if job.state in PLACED_STATES)
        assert all(count == 1 for count in placed.values()), "two runs of one entry overlap"
        for name in self.state.changed_cron:
            entry = self.state.cron.rows.get(name)
            for run in entry.runs if entry else ():
                if (name, run) not in self._runs:
                    self._runs.add((name, run))
                    self.ticks[name].append(run)
                    self.seen[f"tick: {run.note.split()[0] if run.note else 'fired'}"] += 1

    def on_spawned(self, worker, attempt, launch):
        job = self._placements[AttemptId(attempt.job_id, attempt.number)]
        if job.service and job.spec.on_partition is not OnPartition.REPLACE:
            others = (self._placements[e] for e in self.running - self.unsupervised if not e.task)
            copies = [
                n.id for n in others if (n.service, n.instance) == (job.service, job.instance)
            ]
            assert not copies, f"{attempt} runs beside {copies}, of the same instance"
        super().on_spawned(worker, attempt, launch)
