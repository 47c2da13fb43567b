"""One seed's run: faults under load, then healing, then a check that everything finishes."""

from tests.simulator.cluster import SimulatedCluster
from tests.simulator.faults import Faults
from tests.simulator.workload import Workload, random_settings
from xce.model.jobs import FINAL_STATES, AttemptId, JobState
from xce.model.workers import WorkerState

FAULTY_MS = 12_000
HEALED_WITHIN_MS = 180_000


def run(seed, trace=None):
    """Return the finished cluster and the faults that struck. A broken promise raises."""
    cluster = SimulatedCluster([3, 3, 3, 5, 1][seed % 5], seed, trace)
    world, random, checker = cluster.world, cluster.world.random, cluster.checker
    cluster.network.uses_codec = seed % 7 == 0
    cluster.network.latency_ms = (1, 2)
    for _ in range(random.randint(1, 3)):
        cluster.new_worker(cpus=random.randint(2, 4))
    for process in (*cluster.controllers.values(), *cluster.workers.values()):
        process.clock_rate = random.uniform(0.98, 1.02)
    cluster.start(settings=random_settings(random))
    for worker in cluster.workers.values():
        worker.start()

    workload, faults = Workload(cluster), Faults(cluster)
    world.run_for(FAULTY_MS)
    faults.heal()
    world.run_for(1000)
    workload.is_running = False

    def is_at_rest():
        unfinished = (job for job in checker.jobs.values() if job.state not in FINAL_STATES)
        workers = checker.state.workers
        return (
            all(client.is_idle for client in cluster.clients)
            and not checker.running
            and all(job.id in workload.parked for job in unfinished)
            and all(
                name in workers and workers[name].state is WorkerState.OK
                for name in cluster.workers
            )
        )

    while not (is_at_rest() and world.run_until(cluster.is_settled, 1000)):
        assert world.now < FAULTY_MS + HEALED_WITHIN_MS, "the cluster did not recover"
        faults.restart_all()  # As a service manager would, for one that was still stopping.
        world.run_for(200)

    workload.check()
    for job in checker.jobs.values():
        if job.state is JobState.SUCCEEDED:
            assert checker.starts[AttemptId(job.id, len(job.attempts))] == 1
    assert cluster.finish(cluster.submit(retries=1)).state is JobState.SUCCEEDED
    return cluster, faults.counts
