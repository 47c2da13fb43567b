"""Users and an operator who use every feature at random, while load and the clock move."""

from msgspec.structs import replace

from tests.simulator.keeper import FOR_FIRST, FOR_TASKS
from tests.simulator.scheduling import site as sites
from tests.simulator.scheduling.dependencies import ARRAY_SIZE, random_dependency
from xce.model.errors import Refused, Status
from xce.model.history_messages import ListHistory, SummariseUsage
from xce.model.job_ids import array_of
from xce.model.jobs import (
    ActionOptions,
    Constraint,
    Dialect,
    IndexRange,
    JobAction,
    JobFilter,
    JobSpec,
    JobState,
    Overwrite,
    Variant,
)
from xce.model.limits import MIB
from xce.model.messages import (
    ApplyConfig,
    ControlJobs,
    ExplainJob,
    ListJobs,
    ListQueues,
    ListWorkers,
    Submit,
    SubmitMany,
)
from xce.model.service_messages import ApplyService
from xce.model.services import ServiceDefinition, ServiceRules, UpdateSettings
from xce.model.signals import Aim, aimed
from xce.model.site_messages import (
    ChangeQuota,
    ControlHosts,
    ControlQueue,
    EndMaintenance,
    QueueAction,
    ScheduleMaintenance,
    ShowSharing,
)
from xce.model.task_messages import RunTasks, TaskGroup, WaitTasks
from xce.model.tiers import UNLIMITED, Tier
from xce.model.values import Amount, Label
from xce.model.workers import Gate

QUEUES = ["normal"] * 4 + ["urgent", "urgent", "urgent", "night", "night", "night", "paced"]
CONSTRAINTS = [
    Constraint("rack", ("b",)),
    Constraint("rack", ("b", "c"), negated=True),
    Constraint("host", ("w1", "w3")),
]
SPREADS = [Constraint("host", limit=1), Constraint("rack", limit=1), Constraint("rack", limit=2)]


def new_site(cluster, site=None):
    site = site or sites.Site.at_random(cluster.world.random)
    cluster.checker.sites[site.text] = site
    return site.text


SIGNALS = (10, aimed(FOR_FIRST, Aim.FIRST), aimed(FOR_TASKS, Aim.TASKS))


class Workload:
    def __init__(self, cluster):
        self.cluster, self.random, self._checker = cluster, cluster.world.random, cluster.checker
        self.is_running = True
        self.clients = [cluster.new_client(60_000, token) for token in (*sites.USERS, "admin")]
        for user in sites.USERS:
            self.clients[-1].begin(self._quota(user))
        for client, choose in zip(
            self.clients, [self._by_user] * 3 + [self._by_operator], strict=True
        ):
            self._next(client, choose)
        self._drift()

    def _next(self, client, choose, result=None):
        is_refused = isinstance(result, Refused) and result.status is Status.INVALID
        self._checker.seen["refused as invalid" if is_refused else "answered"] += 1
        self.cluster.world.after(self.random.randint(0, 250), self._ask, client, choose)

    def _ask(self, client, choose):
        if self.is_running:
            weights, makers = zip(*choose(client.token), strict=True)
            request = self.random.choices(makers, weights)[0]()
            client.begin(request, lambda result: self._next(client, choose, result))

    def _drift(self):
        world, random = self.cluster.world, self.random
        if not self.is_running:
            return
        worker = random.choice(list(self.cluster.workers.values()))
        worker.load = {"r1m": random.choice([0.5, 0.5, 0.5, 1.5, 3, 3, 3]), "ls": 1}
        worker.keeper.can_spawn = random.random() > 0.1
        if random.random() < 0.2:
            world.skipped_ms += -(world.now + world.skipped_ms + random.randint(0, 200)) % 60_000
        world.after(random.randint(100, 600), self._drift)

    def _by_user(self, user):
        random = self.random
        own = [job for job in self._checker.unfinished() if job.user == user and not job.service]
        weighted = [
            (12 if len(own) < 6 else 1, lambda: Submit(self._spec(user))),
            (0.7, lambda: self._service(user)),
            (
                1,
                lambda: ControlJobs(
                    JobAction.REQUEUE,
                    (),
                    filter=JobFilter(job_set="set"),
                    options=ActionOptions(only_failed=True),
                ),
            ),
            (1.5 if len(own) < 6 else 0, lambda: self._submit_many(user)),
            (0.2, lambda: ControlJobs(JobAction.CANCEL, (), filter=JobFilter(job_set="set"))),
            (0.5, lambda: random.choice([ListHistory(), SummariseUsage(by_user=True)])),
            (0.5, lambda: random.choice([ListJobs(), ListWorkers(), ListQueues(), ShowSharing()])),
        ]
        if own:
            job = random.choice(own)
            job_id = random.choice([job.id, array_of(job.id)])
            weighted += [(3, lambda: self._control(job, job_id)), (1, lambda: ExplainJob(job_id))]
        if running := [job for job in own if job.state is JobState.RUNNING]:
            weighted.append((3, lambda: self._within(random.choice(running))))
        return weighted

    def _by_operator(self, user):
        random = self.random
        hosts, queue = random.choice(["w1", "w2", "w3", "near"]), random.choice(QUEUES)
        return [
            (1, lambda: ApplyConfig(new_site(self.cluster))),
            (0.7, lambda: self._quota(random.choice(sites.USERS))),
            (0.2, lambda: ChangeQuota(random.choice(sites.USERS), remove=True)),
            (1, lambda: self._maintenance(hosts)),
            (1, lambda: EndMaintenance("all")),
            (1, lambda: ControlHosts(random.choice(list(Gate)), hosts, "", random.random() < 0.5)),
            (3, lambda: ControlHosts(Gate.OPEN, "all")),
            (1, lambda: ControlQueue(random.choice(list(QueueAction)), queue)),
            (
                4,
                lambda: ControlQueue(
                    random.choice([QueueAction.OPEN, QueueAction.ACTIVATE]), queue
                ),
            ),
        ]

    def _quota(self, user):
        choose = self.random.choice
        cpus, memory = choose([2000, 3000, UNLIMITED]), choose([700 * MIB, UNLIMITED])
        return ChangeQuota(user, cpus, memory, choose([1, UNLIMITED]))

    def _maintenance(self, hosts):
        random = self.random
        start_ms = self._checker.state.now_ms + random.choice([0, 400, 1200, 10**7])
        return ScheduleMaintenance(hosts, start_ms, 0, 500, "", random.random() < 0.5)

    def _tier(self):
        return self.random.choices(list(Tier), (4, 1, 1.5))[0]

    def _is_dedicated(self, user):
        return user == self._checker.site.dedicated and self.random.random() < 0.5

    def _service(self, user):
        random = self.random
        job = JobSpec(
            (b"run", random.choice([b"1500", b"%d" % 10**9]), b"1"),
            queue=random.choice(["normal", "normal", "night", "urgent"]),
            millicpus=random.choice([500, 500, 1000]),
            tolerations=(Label("far"),),
            tier=self._tier(),
            dedicated=self._is_dedicated(user),
            constraints=(random.choice(SPREADS),),
            ports=random.choice([(), ("http",)]),
        )
        rules, update = ServiceRules(first_delay_ms=100), UpdateSettings(2, watch_ms=0)
        return ApplyService(ServiceDefinition("web", job, "prod", 3, rules, update))

    def _control(self, job, job_id):
        random = self.random
        if random.random() < 0.5:
            field, value = random.choice(
                [
                    ("queue", random.choice(QUEUES)),
                    ("require", random.choice(list(sites.REQUIREMENTS))),
                    ("millicpus", random.choice([500, 2000])),
                    ("priority", random.randint(-1, 1)),
                    ("time_limit_ms", 300),
                    ("after", ""),
                ]
            )
            options = ActionOptions(changes=JobSpec(**{field: value}), changed=(field,))
            return ControlJobs(JobAction.MODIFY, (job_id,), options=options)
        action = {
            JobState.PENDING: random.choice([JobAction.HOLD, JobAction.CANCEL]),
            JobState.HELD: JobAction.RELEASE,
            JobState.RUNNING: random.choice(
                [JobAction.SUSPEND, JobAction.REQUEUE, JobAction.SIGNAL]
            ),
            JobState.SUSPENDED: JobAction.RESUME,
            JobState.UNKNOWN: JobAction.REQUEUE,
        }[job.state]
        return ControlJobs(action, (job_id,), SIGNALS[job_id % 3])

    def _within(self, job):
        random, attempt = self.random, job.attempts[-1]
        groups = tuple(TaskGroup(host.worker, host.tasks) for host in attempt.hosts)
        command = (b"run", random.choice([b"5", b"2000"]), b"0/1")
        return random.choice(
            [
                RunTasks(job.id, attempt.number, groups, command),
                RunTasks(job.id, 0, groups, command),
                WaitTasks(job.id, attempt.number, 1, 1, 0, 100),
                ControlJobs(
                    JobAction.CHECKPOINT,
                    (job.id,),
                    options=ActionOptions(kill=random.random() < 0.5),
                ),
            ]
        )

    def _spec(self, user):
        random = self.random

        def sometimes(chance, *values, otherwise=0):
            return random.choice(values) if random.random() < chance else otherwise

        tasks, memory_bytes = (
            sometimes(0.25, 2, 3, 4, otherwise=1),
            sometimes(0.3, 200 * MIB, 600 * MIB),
        )
        is_array, time_limit_ms = random.random() < 0.2, sometimes(0.5, 200, 900)
        resource = sometimes(0.3, "licence", "scratch", "seat")
        codes = random.choice([b"0", b"0", b"0", b"0/3", b"3", b"0/7", b"0/8"])
        duration_ms = random.choice([5, 100, 100, 600, 600, 2500])
        most_tasks = tasks + sometimes(0.1, 2)
        return JobSpec(
            (b"run", b"%d" % duration_ms, codes, b"%d" % sometimes(0.15, 300 * MIB)),
            name=self.cluster.spec().name,
            queue=random.choice(QUEUES),
            project=sometimes(0.25, "big", otherwise=""),
            priority=sometimes(0.2, -1, 1),
            millicpus=random.choice([500, 1000, 1000, 2000]),
            memory_bytes=memory_bytes,
            retry_memory_percent=sometimes(0.5, 200) if memory_bytes else 0,
            time_limit_ms=time_limit_ms,
            warning_signal=SIGNALS[most_tasks % 3] if time_limit_ms else 0,
            dialect=Dialect(duration_ms % 3),
            overwrite=Overwrite(tasks % 4),
            warning_ms=100 if time_limit_ms else 0,
            retries=sometimes(0.2, 1),
            gpus=sometimes(0.12, 1, 1, 2),
            resources=(Amount(resource, random.choice([1, 1, 2])),) if resource else (),
            require=sometimes(0.4, *sites.REQUIREMENTS, otherwise=""),
            tolerations=sometimes(0.5, (Label("far"),), otherwise=()),
            minimum_tasks=tasks,
            maximum_tasks=most_tasks,
            tier=self._tier(),
            dedicated=self._is_dedicated(user),
            constraints=sometimes(0.1, *((each,) for each in CONSTRAINTS), otherwise=()),
            ports=sometimes(0.15 * (most_tasks == 1), ("a",), ("a", "b"), otherwise=()),
            array=(IndexRange(1, ARRAY_SIZE),) if is_array else (),
            array_cap=sometimes(0.5, 1, 2) if is_array else 0,
            after=self._dependency(is_array) if random.random() < 0.25 else "",
            begin_ms=sometimes(0.07, self._checker.state.now_ms + 400),
            job_set=sometimes(0.3, "set", otherwise=""),
            pre_exec=sometimes(0.05, b"run 20 0/99", otherwise=b""),
        )

    def _submit_many(self, user):
        specs = [replace(self._spec(user), array=(), array_cap=0, after="") for _ in range(3)]
        variants = (Variant(at // 2, spec.arguments, spec.name) for at, spec in enumerate(specs))
        return SubmitMany(tuple(specs[:2]), tuple(variants))

    def _dependency(self, is_array):
        jobs = [job for job in self._checker.jobs.values() if job.id == array_of(job.id)]
        if not jobs:
            return ""
        targets = jobs[-6:] if self.random.random() < 0.7 else jobs
        text, holds = random_dependency(self.random, targets, is_array=is_array)
        self._checker.dependencies[text] = holds
        return text
