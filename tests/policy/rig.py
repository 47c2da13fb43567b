"""A state that only `apply` changes, with the policies run by hand and a clock that is set."""

from collections import Counter
from datetime import datetime

from msgspec.structs import replace

from xce.model import commands
from xce.model.attempts import AttemptId, AttemptResult, Ending
from xce.model.condition_text import parse_condition
from xce.model.config_text import parse_settings
from xce.model.errors import Refusal
from xce.model.identity import Identity, Role
from xce.model.index_ranges import parse_array
from xce.model.job_ids import element_id, format_job_id, is_element
from xce.model.jobs import JobSpec, Suspension
from xce.model.units import parse_duration, parse_size
from xce.model.values import Amount, Label, Reading
from xce.model.worker_messages import ReportLoad
from xce.model.workers import HostFacts, Maintenance
from xce.policy import regulation, revocation
from xce.policy.diagnosis import why_never
from xce.policy.explaining import Explainer, waiting_part
from xce.policy.outlook import Outlook, Readings
from xce.policy.placement import Planner
from xce.policy.settling import Settling
from xce.state.apply import apply
from xce.state.orders import is_ending, orders_of
from xce.state.shapes import Shape
from xce.state.tables import State

ADMIN = Identity("root", Role.ADMIN)
MINUTE = 60_000


def moment(text):
    return int(datetime.fromisoformat(text).timestamp() * 1000)


START = moment("2027-01-04T12:00Z")  # A Monday.


def shown(job_id):
    """Tests name a job by its number, and an element by text such as "1.3"."""
    return format_job_id(job_id) if is_element(job_id) else job_id


def _id(job):
    return element_id(*map(int, job.split("."))) if isinstance(job, str) else job


def _pairs(kind, pairs):
    return tuple(kind(*pair) for pair in sorted((pairs or {}).items()))


class Rig:
    def __init__(self, config="", **cpus_by_host):
        self.state, self.readings, self.now_ms = State(), Readings(), START
        self.settling = Settling(self.state)
        self.unreachable = set()
        self._cpu_ms = Counter()
        self.configure(config)
        for name, cpus in cpus_by_host.items():
            self.join(name, cpus)

    def attempt(self, command, author=ADMIN, request=None):
        state = self.state
        outcome = apply(state, state.lsn + 1, commands.stamp(command, self.now_ms, author, request))
        for job in state.changed_jobs:
            self.settling.on_job_changed(job)
            self.readings.cpu_use.on_job_changed(job)
        return outcome

    def do(self, command, author=ADMIN, request=None):
        outcome = self.attempt(command, author, request)
        assert not isinstance(outcome, Refusal), outcome
        return outcome

    def configure(self, text):
        self.do(commands.SetConfig(text, parse_settings(text)))

    def join(self, name, cpus=4, mem="16G", *, journal="j", labels=None, resources=None, **facts):
        labels, resources = _pairs(Label, labels), _pairs(Amount, resources)
        facts = HostFacts(cpus, parse_size(mem), labels=labels, resources=resources, **facts)
        self.do(commands.AdmitWorker(name, journal, facts))
        return commands.WorkerId(name, self.state.lsn)

    def expire(self, name):
        worker = commands.WorkerId(name, self.state.workers[name].incarnation)
        self.do(commands.ExpireWorkers((worker,)))

    def gate(self, gate, hosts, reason="", requeue=False):
        self.do(commands.SetGates(gate, hosts, reason, requeue))

    def maintain(self, host, begins_in, **fields):
        window = Maintenance(self.now_ms + parse_duration(begins_in), 0, "root", **fields)
        self.state.put_worker(replace(self.state.workers[host], maintenance=window))

    def report(self, host, **values):
        readings = tuple(Reading.of(name, value) for name, value in values.items())
        self.readings.on_report(host, ReportLoad(readings))

    def submit(
        self,
        user="ann",
        *,
        cpus=1,
        mem="0",
        time="0",
        tasks=1,
        array="",
        resources=None,
        tolerate=None,
        **fields,
    ):
        fewest, most = tasks if isinstance(tasks, tuple) else (tasks, tasks)
        ranges, cap = parse_array(array) if array else ((), 0)
        spec = JobSpec(
            (b"true",),
            millicpus=round(cpus * 1000),
            memory_bytes=parse_size(mem),
            time_limit_ms=parse_duration(time),
            minimum_tasks=fewest,
            maximum_tasks=most,
            array=ranges,
            array_cap=cap,
            resources=_pairs(Amount, resources),
            tolerations=_pairs(Label, tolerate),
            **fields,
        )
        condition = parse_condition(spec.after) if spec.after else None
        return self.do(commands.SubmitJob(spec, condition), Identity(user, Role.USER)).job_id

    def submit_many(self, count, user="ann", **options):
        return [self.submit(user, **options) for _ in range(count)]

    def instances(self, count, service=1, **options):
        """Jobs as a service would make them, with no service there to make more."""
        job_ids = self.submit_many(count, **options)
        for job in map(self.job, job_ids):
            self.state.put_job(replace(job, service=service))
        return job_ids

    def run(self, user="ann", **options):
        """Submit a job that must start at once."""
        job_id = self.submit(user, **options)
        assert job_id in self.plan(), self.why(job_id)
        return job_id

    def act(self, action, job):
        self.do(commands.ActOnJobs(action, (_id(job),)))

    def finish(self, *jobs, code=0, ending=Ending.EXITED):
        for job in map(self.job, jobs):
            attempt = job.attempts[-1]
            result = AttemptResult(job.id, attempt.number, ending, code)
            self.do(commands.FinishAttempts(attempt.worker, attempt.journal, (result,)))

    def finish_stopping(self):
        self.finish(*self.stopping(), ending=Ending.STOPPED)

    def advance(self, duration):
        self.now_ms += parse_duration(duration)

    @property
    def outlook(self):
        return Outlook(self.now_ms, set(self.state.workers) - self.unreachable, self.readings)

    def settle(self):
        """Everything that the scheduler does but placing."""
        while (due := self.settling.deadline_ms) is not None and due <= self.now_ms:
            if command := self.settling.decide(self.now_ms):
                self.do(command)
        if owners := [owner for at_ms, owner in self.state.ledger.lapses if at_ms <= self.now_ms]:
            self.do(commands.LapseShares(tuple(owners)))
        while command := regulation.for_windows(self.state, self.now_ms):
            self.do(command)

    def plan_once(self):
        """Apply one proposal, of which the ledger must take all. Return it."""
        planner = Planner(self.state, self.outlook)
        planner.run()
        self.wake_ms = planner.gatekeeper.wake_ms
        if command := planner.command():
            self.do(command)
            for placement in command.placements:
                job = self.job(placement.attempt.job_id)
                assert job.attempts, f"the ledger refused {placement}"
                assert job.attempts[-1].number == placement.attempt.number, placement
                assert not orders_of(job).suspension & Suspension.PREEMPTION, placement
            assert all(is_ending(self.job(each.victim.job_id)) for each in command.evictions)
        return command

    def plan(self):
        """Return where jobs started or resumed, in order. Two tasks on `a` are "a*2"."""
        placed = {}
        self.settle()
        while command := self.plan_once():
            for each in command.placements:
                placed[shown(each.attempt.job_id)] = self.hosts_of(each.attempt.job_id)
            self.settle()
        return placed

    def starts(self):
        return list(self.plan())

    def regulate(self, host, **values):
        """Take one report of load, and return the reason for what is done about it."""
        self.report(host, **values)
        command = regulation.for_load(self.state, self.outlook, host)
        if command:
            self.do(command)
        return command and command.why

    def use(self, cpus_by_job, reports=3):
        """The jobs keep so many CPUs busy for some reports. Return the jobs evicted for that."""
        evicted = []
        for _ in range(reports):
            self.advance("2s")
            for job_id, cpus in cpus_by_job.items():
                job = self.job(job_id)
                attempt = AttemptId(job_id, job.attempts[-1].number)
                self._cpu_ms[attempt] += round(cpus * 2000)
                self.readings.cpu_use.on_usage(
                    job.attempts[-1].worker, job, attempt, self._cpu_ms[attempt], self.now_ms, 1000
                )
            if command := revocation.for_busy_hosts(self.state, self.outlook, self.state.workers):
                self.do(command)
                evicted += [each.victim.job_id for each in command.evictions]
        assert all(is_ending(self.job(each)) for each in evicted)
        return evicted

    def job(self, job):
        return self.state.jobs.find(_id(job))

    def hosts_of(self, job):
        hosts = self.job(job).attempts[-1].hosts
        return " ".join(each.worker + (f"*{each.tasks}" * (each.tasks > 1)) for each in hosts)

    def states(self, *jobs):
        return " ".join(self.job(job).state.name.lower() for job in jobs)

    def placed(self):
        return sorted(owner[1] for owner in self.state.ledger.claims)

    def suspended(self):
        return [shown(each) for each in sorted(self.state.jobs.suspended)]

    def stopping(self):
        return [shown(each) for each in self.placed() if is_ending(self.job(each))]

    def why(self, job):
        part = waiting_part(self.state, self.job(job))
        explainer = Explainer(self.state, self.outlook, [part])
        return explainer.estimate(part, explainer.explain(part))

    def reason(self, job):
        explanation = self.why(job)
        return f"{explanation.cause.name}: {explanation.reason}"

    def minutes_until_start(self, job):
        start_ms = self.why(job).estimated_start_ms
        return (start_ms - self.now_ms) / MINUTE if start_ms else None

    def warning(self, job):
        return why_never(self.state, self.outlook, Shape.of(self.job(job)))
