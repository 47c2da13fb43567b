"""Owners who update, steer and scale their services, and an operator who drains hosts."""

from xce.model.cron import ApplyCron, CronDefinition, OnCollision
from xce.model.health import HealthCheck
from xce.model.jobs import Constraint, JobSpec, OnPartition
from xce.model.service_messages import (
    ApplyService,
    ControlService,
    DiffService,
    ListServices,
    ServiceAction,
    ShowService,
)
from xce.model.services import ServiceDefinition, ServiceRules, UpdateSettings
from xce.model.site_messages import EndMaintenance, ListOwners, ScheduleMaintenance

NAMES = ("web", "licences")
FOR_EVER_MS = 10**12
SICK = "/sick"  # The simulated workers fail a check of this path.


class Workload:
    def __init__(self, cluster):
        self.cluster, self.random = cluster, cluster.world.random
        self.is_running = True
        self.client = cluster.new_client(timeout_ms=60_000)
        self._policies = {name: self.random.choice(list(OnPartition)) for name in NAMES}
        self._builds = 0
        for name in NAMES:
            self.client.call(ApplyService(self.definition(name, is_plain=True)))
        for on_collision in OnCollision:
            run_ms = self.random.choice([50, 1500])
            job = JobSpec((b"run", b"%d" % run_ms, b"0"), millicpus=100)
            entry = CronDefinition(on_collision.name, "* * * * * *", job, on_collision=on_collision)
            self.client.call(ApplyCron(entry))
        self._next()

    def definition(self, name, *, is_plain=False):
        """A plain one is healthy, and its update needs nobody."""
        random, self._builds = self.random, self._builds + 1
        flaw = "" if is_plain else random.choice(["", "", "", "crashes", "sick"])
        job = JobSpec(
            (b"run", b"%d" % (100 if flaw == "crashes" else FOR_EVER_MS), b"1"),
            environment=b"BUILD=%d\0" % self._builds,
            millicpus=250,
            on_partition=self._policies[name],
            ports=("http",),
            health=HealthCheck((), "http", SICK if flaw == "sick" else "/", 50, 50, 2, 300),
            constraints=(Constraint("host", limit=2),) if name == "web" else (),
        )
        instances = random.randint(2, 4)
        rules = ServiceRules(random.choice([-1, 1, instances - 1]), 2000, 100, 400)
        update = UpdateSettings(
            group_size=random.randint(1, 3),
            strict=random.random() < 0.5,
            watch_ms=random.choice([0, 200, 200]),
            start_timeout_ms=FOR_EVER_MS // 10 if is_plain else 2000,
            instance_failures=random.choice([0, 0, 1]),
            total_failures=random.choice([0, 0, 1]),
            rollback=random.random() < 0.8,
            only=() if is_plain or random.random() < 0.85 else (0,),
            pulse_ms=0 if is_plain or random.random() < 0.85 else 700,
        )
        return ServiceDefinition(name, job, "prod", instances, rules, update)

    def _next(self, result=None):
        self.cluster.world.after(self.random.randint(0, 300), self._ask)

    def _ask(self):
        if self.is_running:
            self.client.begin(self._choose(), self._next)

    def _choose(self):
        random, name = self.random, self.random.choice(NAMES)
        host = random.choice(list(self.cluster.workers))
        start_ms = self.client.wall_ms + random.choice([0, 500])
        action = random.choice([*ServiceAction, *[ServiceAction.PULSE, ServiceAction.RESUME] * 2])
        weighted = [
            (8, lambda: ApplyService(self.definition(name))),
            (8, lambda: ControlService(action, name, random.choice([(), (1,)]), 4)),
            (2, lambda: ScheduleMaintenance(host, start_ms, 0, random.choice([0, 1500]))),
            (1, lambda: EndMaintenance("all")),
            (1, lambda: DiffService(self.definition(name))),
            (1, lambda: ShowService(name)),
            (1, lambda: random.choice([ListServices(with_instances=True), ListOwners()])),
        ]
        weights, makers = zip(*weighted, strict=True)
        return random.choices(makers, weights)[0]()
