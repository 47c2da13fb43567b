"""Clients that submit, control and read at random."""

from tests.simulator.client import Operation
from tests.simulator.cluster import TOO_LARGE
from tests.simulator.histories import check_histories
from xce.model.jobs import JobAction, OnPartition
from xce.model.messages import (
    ApplyConfig,
    ControlJobs,
    ListJobs,
    ListWorkers,
    ReadOutput,
    ShowConfig,
    Stream,
    Submit,
    Submitted,
    WaitJobs,
)

SETTINGS = """
[workers]
heartbeat_interval = "300ms"
inactive_heartbeat_count = 4
[persist]
snapshot_interval = "{interval}s"
snapshot_wal_size = "{size}K"
snapshots_kept = {kept}
finished_retain = "{retain}s"
worker_retain = "5s"
transient_job_timeout = "2s"
[queues.normal]
default = true
[queues.urgent]
priority = 50
"""


def random_settings(random):
    return SETTINGS.format(
        interval=random.choice([1, 3, 60]),
        size=random.choice([4, 16, 1024]),
        kept=random.randint(1, 3),
        retain=random.choice([1, 3600]),
    )


class Workload:
    def __init__(self, cluster):
        self.cluster, self.random = cluster, cluster.world.random
        self.is_running = True
        self.parked = [cluster.submit(millicpus=TOO_LARGE) for _ in range(2)]
        self.job_ids = []
        self._last_id = self.parked[-1]
        config = cluster.checker.state.config
        self._config = (config.version, config.text)
        self._pause_ms = self.random.choice([150, 500, 1000])
        self.clients = [
            cluster.new_client(timeout_ms=self.random.choice([1500, 60_000])) for _ in range(3)
        ]
        for client in self.clients * 2:
            self._next(client)

    def check(self, until=None):
        """A restore rewinds the state on purpose, so the histories end at the step `until`."""
        operations = [each for client in self.clients for each in client.history]
        self.cluster.checker.check_refusals(operations)
        if until is not None:
            operations = [
                each if each.ended < until else Operation(each.body, each.began)
                for each in operations
                if each.began < until
            ]
        check_histories(operations, self.parked, self._last_id, self._config)

    def _next(self, client, result=None):
        if isinstance(result, Submitted):
            self.job_ids.append(result.job_id)
        self.cluster.world.after(self.random.randint(0, self._pause_ms), self._ask, client)

    def _ask(self, client):
        if self.is_running:
            client.begin(self._choose(), lambda result: self._next(client, result))

    def _choose(self):
        random = self.random
        recent = random.choice(self.job_ids[-4:] or [10**6])
        parked = random.choice(self.parked)
        action = random.choice([JobAction.CANCEL, JobAction.SIGNAL, JobAction.FORCE_END])
        weighted = [
            (8, lambda: Submit(self._spec())),
            (3, lambda: ControlJobs(random.choice([JobAction.HOLD, JobAction.RELEASE]), (parked,))),
            (4, lambda: ListJobs((parked,))),
            (3, lambda: ListJobs((max(self.job_ids, default=1) + random.randint(0, 1),))),
            (1, lambda: ControlJobs(action, (recent,), random.choice([9, 10]))),
            (1, lambda: ApplyConfig(random_settings(random))),
            (1, ShowConfig),
            (1, lambda: WaitJobs((recent,), 300)),
            (1, lambda: ReadOutput(recent, 0, Stream.STDOUT, wait_ms=200)),
            (1, lambda: random.choice([ListJobs(), ListJobs(stale=True), ListWorkers()])),
        ]
        weights, makers = zip(*weighted, strict=True)
        return random.choices(makers, weights)[0]()

    def _spec(self):
        random = self.random
        on_partition = random.choice(list(OnPartition))
        delays_ms = [0, 100, 5000] if on_partition is OnPartition.REPLACE else [0]
        return self.cluster.spec(
            duration_ms=random.choice([1, 1, 1, 50, 50, 400, 400, 4000]),
            exit_code=random.choice([0, 0, 0, 3]),
            # Now and then large enough that a snapshot takes several chunks.
            environment=b"N=%s\0"
            % (b"%d" % random.randint(0, 3) * random.choice([1] * 30 + [40_000])),
            queue=random.choice(["", "urgent"]),
            priority=random.randint(-1, 1),
            millicpus=random.choice([250, 500, 1000]),
            memory_bytes=random.choice([0, 0, 2**29]),
            time_limit_ms=random.choice([0, 0, 0, 200]),
            retries=random.choice([0, 0, 2]),
            on_partition=on_partition,
            partition_delay_ms=random.choice(delays_ms),
        )
