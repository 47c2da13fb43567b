"""One seed's run: faults under load, then healing, then a check that everything finishes."""

from tests.simulator.admin import Admin
from tests.simulator.cluster import SimulatedCluster
from tests.simulator.faults import Faults
from tests.simulator.key_keeper import lend_a_token
from tests.simulator.subscriber import Subscriber, with_small_pages
from tests.simulator.workload import Workload, random_settings
from xce.model.attempts import AttemptId
from xce.model.jobs import FINAL_STATES, JobAction, JobState
from xce.model.messages import ControlJobs
from xce.model.site_messages import ControlHosts
from xce.model.workers import Gate, WorkerState

HEALED_WITHIN_MS = 180_000


@with_small_pages
def run(seed, trace=None):
    """Return the finished cluster and the faults that struck. A broken promise raises."""
    cluster = SimulatedCluster([3, 3, 3, 5, 1][seed % 5], seed, trace)
    world, random, checker = cluster.world, cluster.world.random, cluster.checker
    cluster.network.uses_codec = seed % 23 == 0
    cluster.network.latency_ms = (1, 2)
    for _ in range(random.randint(1, 3)):
        cluster.new_worker(cpus=random.randint(2, 4))
    for process in (*cluster.controllers.values(), *cluster.workers.values()):
        process.clock_rate = random.uniform(0.98, 1.02)
    cluster.start(settings=random_settings(random))
    for worker in cluster.workers.values():
        worker.start()

    workload = Workload(cluster)
    admin = Admin(cluster, keep_jobs=workload.parked)
    faults = Faults(cluster, admin)
    loans = []
    world.after(random.randint(0, 2000), lend_a_token, cluster, lambda: loans.append(True))
    subscribers = []
    world.after(random.randint(0, 1900), lambda: subscribers.append(Subscriber(cluster)))
    world.run_for(random.choice([2000, 4000, 4000, 9000]))
    faults.heal()
    world.run_for(300)
    workload.is_running = False
    _recover(cluster, workload, admin, faults)

    cluster.until(lambda: loans, HEALED_WITHIN_MS)
    workload.check(until=admin.restore_began)
    for job in checker.jobs.values():
        if job.state is JobState.SUCCEEDED:
            assert checker.starts[AttemptId(job.id, job.attempts[-1].number)] == 1
    assert cluster.finish(cluster.submit(retries=1)).state is JobState.SUCCEEDED
    subscribers[0].check_at_the_end()
    return cluster, faults.counts


def _recover(cluster, workload, admin, faults):
    world, checker = cluster.world, cluster.checker
    deadline = world.now + HEALED_WITHIN_MS
    while True:
        unfinished = [
            job
            for job in checker.jobs.values()
            if job.state not in FINAL_STATES and job.id not in workload.parked
        ]
        available = {
            each.name for each in checker.state.workers.values() if each.state is WorkerState.OK
        }
        if all(client.is_idle for client in cluster.clients) and not admin.is_busy:
            if held := tuple(job.id for job in unfinished if job.state is JobState.HELD):
                admin.client.begin(ControlJobs(JobAction.RELEASE, held))
            # A host that kept failing to launch jobs stays closed until someone opens it.
            if any(each.gate is not Gate.OPEN for each in checker.state.workers.values()):
                admin.client.begin(ControlHosts(Gate.OPEN, "all"))
            is_done = not unfinished and not checker.running and available == set(cluster.workers)
            if is_done and world.run_until(cluster.is_settled, 1000):
                return
        assert world.now < deadline, "the cluster did not recover"
        faults.restart_all()  # As a service manager would, for one that was still stopping.
        world.run_for(100)
