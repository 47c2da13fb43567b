"""The fields of random commands about services, cron, quotas and maintenance."""

from tests.state.dice import HOSTS, Dice
from xce.model import commands
from xce.model.cron import CronAction, CronDefinition, OnCollision
from xce.model.health import HealthCheck
from xce.model.jobs import Constraint, IndexRange, JobSpec, OnPartition
from xce.model.service_messages import ServiceAction
from xce.model.services import ServiceDefinition, ServiceRules, UpdateSettings
from xce.model.tiers import Quota, Tier

_NAMES = ["web", "api"]


class ServiceCommands(Dice):
    def makers(self):
        pick, number = self.pick, self.number
        return {
            commands.PutService: lambda: (self._service(),),
            commands.ActOnService: lambda: (
                pick(list(ServiceAction)),
                self._name(self.state.services),
                (number(0, 1),) * self.chance(0.4),
                number(0, 1, 2, 3),
            ),
            commands.TendServices: lambda: ((*self.state.services.by_id, number(0, 99)),),
            commands.RecordHealth: self._health,
            commands.PutCron: lambda: (self._cron(),),
            commands.ActOnCron: lambda: (
                pick([*CronAction, CronAction.RUN]),
                self._name(self.state.cron),
            ),
            commands.FireCron: lambda: (self.several(self._tick, 2),),
            commands.SetQuota: lambda: (
                Quota(pick(["user", "root"]), number(-1, 1000, 9000)),
                self.chance(0.2),
            ),
            commands.PlanMaintenance: lambda: (
                pick([*HOSTS, "nowhere"]),
                number(0, self.state.now_ms + 100),
                number(0, 0, self.state.now_ms + 300),
                number(0, 200),
                "",
                self.chance(0.5),
            ),
            commands.CallOffMaintenance: lambda: (pick([*HOSTS, "all", "all"]),),
            commands.TendMaintenance: lambda: ((*HOSTS, "nowhere"),),
        }

    def _name(self, table):
        return self.pick([*table.rows, *table.rows, *_NAMES])

    def _job(self, **fields):
        return JobSpec(
            (self.pick([b"one", b"two", b"three"]),),
            environment=self.pick([b"", b"A=1\0"]),
            millicpus=self.number(100, 500),
            on_partition=self.pick(list(OnPartition)),
            tier=self.pick([Tier.PREEMPTIBLE] * 3 + [Tier.PREFERRED]),
            **fields,
        )

    def _service(self):
        number, chance = self.number, self.chance
        job = self._job(
            health=HealthCheck((b"true",)) if chance(0.3) else None,
            constraints=(Constraint("host", limit=number(1, 2)),) * chance(0.2),
        )
        rules = ServiceRules(number(-1, -1, 0, 1), number(100, 5000), number(100, 200))
        update = UpdateSettings(
            number(1, 2),
            chance(0.5),
            number(0, 100),
            number(300, 5000),
            number(0, 1),
            number(0, 1),
            chance(0.8),
            (number(0, 2),) * chance(0.2),
            number(0, 0, 0, 500),
        )
        return ServiceDefinition(self.pick(_NAMES), job, "prod", number(0, 2, 3), rules, update)

    def _health(self):
        attempt, hosts = self.placed(lambda job: job.spec.health)
        return hosts[0], self.journal(hosts[0]), attempt, self.chance(0.8), "refused"

    def _cron(self):
        job = self._job(array=(IndexRange(1, 3),) * self.chance(0.3))
        on_collision = self.pick(list(OnCollision))
        return CronDefinition(self.pick(_NAMES), "* * * * *", job, on_collision=on_collision)

    def _tick(self):
        name, now_ms = self._name(self.state.cron), self.state.now_ms
        entry = self.state.cron.rows.get(name)
        place = (entry.revision, entry.handled_ms) if entry and self.chance(0.9) else (1, 1)
        return commands.Tick(
            name, *place, now_ms, self.pick([0, now_ms, now_ms]), self.pick([0, 3])
        )
