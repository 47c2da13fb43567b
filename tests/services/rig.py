"""A state with hosts, on which the policies of services, cron and maintenance are run by hand."""

from functools import partial

from tests.state.machine import ADMIN, USER, Machine, spec
from xce.controller.core.service_queries import show_service
from xce.model.attempts import Ending
from xce.model.commands import ActOnService, ExpireWorkers, PutService, RecordHealth, WorkerId
from xce.model.health import HealthCheck
from xce.model.jobs import PLACED_STATES
from xce.model.services import ServiceDefinition, ServiceRules, UpdateSettings
from xce.policy.outlook import Outlook
from xce.policy.tending import Agenda, for_cron, for_maintenance, for_services
from xce.state.orders import orders_of

WATCH_MS = 10_000
CHECKED = {"ports": ("http",), "health": HealthCheck(port="http")}


def definition(word=b"one", instances=3, name="web", job=None, rules=None, **update):
    job = spec(arguments=(word,), **job or {})
    rules = ServiceRules(**rules or {})
    return ServiceDefinition(name, job, "prod", instances, rules, UpdateSettings(**update))


class Rig(Machine):
    def __init__(self, hosts=3, settings=None, cpus=4):
        super().__init__(settings)
        self.obeys = True  # Whether workers end what they are told to.
        self.unheard = set()
        for number in range(1, hosts + 1):
            self.join(f"w{number}", cpus, first_port=5000, port_count=10)

    def is_heard(self, worker):
        return worker not in self.unheard

    def apply(self, *arguments, author=USER, **fields):
        outcome = self.do(
            PutService(definition(*arguments, **fields), "", tuple(self.unheard)), author
        )
        self.pass_time(0)
        return outcome

    def running(self, *arguments, **fields):
        """A service whose first update has ended."""
        self.apply(*arguments, **fields)
        self.pass_checks()
        self.pass_time(WATCH_MS)
        assert self.update_state == "rolled_forward"
        return self

    def control(self, action, *instances, name="web", author=USER, **fields):
        outcome = self.do(ActOnService(action, name, instances, **fields), author)
        self.pass_time(0)
        return outcome

    def pass_time(self, duration_ms):
        """Each step is taken by a new primary, from a snapshot."""
        self.time_ms += duration_ms
        for _ in range(200):
            self.reload()
            state, lsn = self.state, self.state.lsn
            for policy, keys in (
                (for_maintenance, state.in_maintenance),
                (partial(for_cron, is_heard=self.is_heard), state.cron.rows),
                (partial(for_services, is_heard=self.is_heard), state.services.by_id),
            ):
                if command := policy(state, Agenda(keys), self.time_ms):
                    self.do(command)
            for job in list(state.jobs.rows.values()) if self.obeys else ():
                if job.state in PLACED_STATES and orders_of(job).stopping:
                    self.finish(job.id, 143, Ending.STOPPED)
            if state.lsn == lsn and not self.place():
                return
        raise AssertionError("the policies never come to rest")

    def report_health(self, number, healthy=True, problem=""):
        job = self.job_of(number)
        worker = job.attempts[-1].worker
        self.do(RecordHealth(worker, "journal", self.attempt(job.id), healthy, problem), ADMIN)
        self.pass_time(0)

    def pass_checks(self):
        for instance in self.show().instances:
            if instance.state.name == "STARTING":
                self.report_health(instance.number)

    def silence(self, host):
        self.do(ExpireWorkers((WorkerId(host, self.state.workers[host].incarnation),)))
        self.pass_time(0)

    def crash(self, number, exit_code=1):
        self.finish(self.job_of(number).id, exit_code)
        self.pass_time(0)

    def show(self, name="web"):
        return show_service(self.state, name, "user", Outlook.stale(self.state, self.time_ms))

    def job_of(self, number):
        return self.job(next(n.job_id for n in self.show().instances if n.number == number))

    @property
    def service(self):
        return self.state.services.rows["user/prod/web"]

    @property
    def states(self):
        return [each.state.name.lower() for each in self.show().instances]

    @property
    def words(self):
        return [self.job(n.job_id).spec.arguments[0].decode() for n in self.show().instances]

    @property
    def hosts(self):
        return [each.worker for each in self.show().instances]

    @property
    def update_state(self):
        return self.service.updates[-1].state.name.lower()
