"""One seed's run of services and cron under faults. In the end one more update must go through."""

from itertools import pairwise

from tests.simulator.admin import Admin
from tests.simulator.cluster import SimulatedCluster
from tests.simulator.faults import Faults
from tests.simulator.random_run import HEALED_WITHIN_MS
from tests.simulator.services.checker import ServiceChecker, serves
from tests.simulator.services.workload import NAMES, SICK, Workload
from tests.simulator.workload import random_settings
from xce.model.cron import ControlCron, CronAction
from xce.model.jobs import FINAL_STATES, JobAction, JobFilter, JobState
from xce.model.messages import ControlJobs
from xce.model.service_messages import ApplyService, ControlService, ServiceAction, ServiceChanged
from xce.model.services import UpdateState
from xce.model.site_messages import ControlHosts, EndMaintenance
from xce.model.workers import Gate, WorkerState


def run(seed, trace=None):
    """Return the finished cluster and the faults that struck. A broken promise raises."""
    cluster = SimulatedCluster(3, seed, trace, ServiceChecker())
    world, random = cluster.world, cluster.world.random
    cluster.network.uses_codec = seed % 7 == 0
    for _ in range(3):
        worker = cluster.new_worker(first_port=5000, port_count=4)
        worker.health_problem = lambda order: "it is sick" * (order.check.path == SICK)
    cluster.start(settings=random_settings(random))
    for worker in cluster.workers.values():
        worker.start()

    workload, admin = Workload(cluster), Admin(cluster, keep_jobs=())
    faults = Faults(cluster, admin)
    world.run_for(random.choice([4000, 8000]))
    workload.is_running = False
    faults.heal()
    recover(cluster, admin, faults)
    _check_ticks(cluster)
    _update_once_more(cluster, workload)
    return cluster, faults.counts


def recover(cluster, admin, faults):
    def is_whole():
        faults.restart_all()
        workers = cluster.checker.state.workers.values()
        available = {each.name for each in workers if each.state is WorkerState.OK}
        is_idle = all(client.is_idle for client in cluster.clients) and not admin.is_busy
        return is_idle and available == set(cluster.workers) and cluster.is_settled()

    deadline = cluster.world.now + HEALED_WITHIN_MS
    for _ in range(2):  # A worker's expiry may be on its way as the faults end.
        cluster.world.run_for(1000)
        while not is_whole():
            assert cluster.world.now < deadline, "the cluster did not recover"
            cluster.world.run_for(100)
    cluster.client.call(EndMaintenance("all"))
    cluster.client.call(ControlHosts(Gate.OPEN, "all"))


def _check_ticks(cluster):
    """Each second has one run, which was made or skipped, unless an outage is on record."""
    checker, now_ms = cluster.checker, cluster.checker.state.now_ms
    entries = checker.state.cron.rows
    cluster.until(lambda: all(each.handled_ms >= now_ms for each in entries.values()))
    assert len(entries) == 2
    for name in entries:
        runs = checker.ticks[name]
        assert runs
        for earlier, later in pairwise(runs):
            if "missed" not in earlier.note and not checker.state.lineage.restores:
                assert later.tick_ms - earlier.tick_ms == 1000, f"{name} lost or repeated a tick"
    for job_set in ("cron:prod:SKIP", "cron:prod:KILL"):
        cluster.client.call(ControlCron(CronAction.REMOVE, job_set.rpartition(":")[2]))
        cluster.client.call(ControlJobs(JobAction.CANCEL, (), filter=JobFilter(job_set=job_set)))


def _update_once_more(cluster, workload):
    checker, wanted = cluster.checker, {}
    for name in NAMES:
        cluster.client.call(ControlService(ServiceAction.ABORT, name))
        wanted[name] = workload.definition(name, is_plain=True)
        assert isinstance(cluster.client.call(ApplyService(wanted[name])), ServiceChanged)
    services = checker.state.services.rows
    cluster.until(lambda: not any(n.active_update for n in services.values()), HEALED_WITHIN_MS)
    count = sum(each.instances for each in wanted.values())
    claims = checker.state.ledger.claims
    cluster.until(lambda: len(checker.running) == len(claims) == count, HEALED_WITHIN_MS)
    jobs = [job for job in checker.state.jobs.rows.values() if job.state not in FINAL_STATES]
    assert {attempt.job_id for attempt in checker.running} == {job.id for job in jobs}
    for service in services.values():
        definition = wanted[service.name]
        assert service.updates[-1].state is UpdateState.ROLLED_FORWARD
        own = [job for job in jobs if job.service == service.id]
        assert sorted(job.instance for job in own) == list(range(definition.instances))
        for job in own:
            assert job.state is JobState.RUNNING and serves(job)
            assert checker.state.blobs.get(job.environment) == definition.job.environment
