"""One seed's run of a busy site, most of them under faults. In the end every job must finish."""

from dataclasses import replace

from tests.simulator.admin import Admin
from tests.simulator.cluster import SimulatedCluster
from tests.simulator.faults import Faults
from tests.simulator.random_run import HEALED_WITHIN_MS
from tests.simulator.scheduling import rules
from tests.simulator.scheduling import site as sites
from tests.simulator.scheduling.accounts import Accounts, seats_of
from tests.simulator.scheduling.busy_worker import BusyWorker
from tests.simulator.scheduling.checker import SchedulingChecker
from tests.simulator.scheduling.judge import Judge
from tests.simulator.scheduling.workload import Workload, new_site
from tests.simulator.subscriber import Subscriber, with_small_pages
from xce.model.jobs import JobAction, JobState, Suspension
from xce.model.messages import ApplyConfig, ControlJobs
from xce.model.service_messages import ControlService, ServiceAction
from xce.model.site_messages import ControlHosts, ControlQueue, EndMaintenance, QueueAction
from xce.model.workers import Gate
from xce.state.orders import orders_of


@with_small_pages
def run(seed, trace=None):
    """Return the finished cluster and the faults that struck. A broken promise raises."""
    cluster = SimulatedCluster(3 if seed % 3 else 1, seed, trace, SchedulingChecker())
    world, random = cluster.world, cluster.world.random
    cluster.network.uses_codec = seed % 11 == 0
    for name, gpus in sites.GPUS.items():
        ports = {"first_port": sites.FIRST_PORT, "port_count": sites.PORTS[name]}
        worker = BusyWorker.join(cluster, random.randint(2, 4), name=name, gpus=gpus, **ports)
        worker.load = {"r1m": 0.5}
    cluster.start(settings=new_site(cluster))
    for worker in cluster.workers.values():
        worker.start()

    Judge(cluster)
    workload, admin = Workload(cluster), Admin(cluster, keep_jobs=range(1, 21))
    faults = Faults(cluster, admin) if seed % 3 else None
    world.run_for(2000)
    subscriber = Subscriber(cluster)
    world.run_for(4000)
    workload.is_running = False
    if faults:
        faults.heal()
    for worker in cluster.workers.values():
        worker.load, worker.keeper.can_spawn = {"r1m": 0.5}, True
    _let_all_finish(cluster, admin, faults)

    cluster.checker.check_refusals([each for one in workload.clients for each in one.history])
    subscriber.check_at_the_end()
    state = cluster.checker.state
    assert not state.ledger.claims and not state.ledger.in_use() and not state.ledger.quotas.used
    return cluster, faults.counts if faults else {}


def _let_all_finish(cluster, admin, faults):
    world, checker = cluster.world, cluster.checker
    deadline = world.now + HEALED_WITHIN_MS
    while True:
        if all(client.is_idle for client in cluster.clients) and not admin.is_busy:
            requests = list(_remedies(cluster))
            is_over = not any(each.keeper.processes for each in cluster.workers.values())
            if is_over and not requests and not any(checker.unfinished()):
                return
            for request in requests:
                admin.client.begin(request)
        assert world.now < deadline, f"these never finished: {list(checker.unfinished())}"
        if faults:
            faults.restart_all()
        world.run_for(200)


def _remedies(cluster):
    """What people did is undone, and only what could never run is cancelled."""
    checker, state = cluster.checker, cluster.checker.state
    if checker.site.has_windows:
        yield ApplyConfig(new_site(cluster, replace(checker.site, has_windows=False)))
    for name, service in state.services.rows.items():
        if not service.is_removed:
            yield ControlService(ServiceAction.REMOVE, name)
    if any(worker.maintenance for worker in state.workers.values()):
        yield EndMaintenance("all")
    if any(worker.gate is not Gate.OPEN for worker in state.workers.values()):
        yield ControlHosts(Gate.OPEN, "all")
    for name, switch in state.switches.items():
        if switch.active is False:
            yield ControlQueue(QueueAction.ACTIVATE, name)
    accounts = Accounts(state, checker.site)
    for job in checker.unfinished():
        hosts = [name for name in state.workers if not rules.lasting(job, name, checker.site)]
        is_outgrown = orders_of(job).suspension & Suspension.PREEMPTION and any(
            resource in ("cpu", "slots")
            for _, resource in accounts.shortages(job, seats_of(job), when_empty=True)
        )
        if job.state is JobState.HELD:
            yield ControlJobs(JobAction.RELEASE, (job.id,))
        elif orders_of(job).suspension & Suspension.USER:
            yield ControlJobs(JobAction.RESUME, (job.id,))
        elif is_outgrown or (
            job.state is JobState.PENDING and not accounts.fits(job, hosts, when_empty=True)
        ):
            yield ControlJobs(JobAction.CANCEL, (job.id,))
        elif job.not_before_ms > cluster.client.wall_ms + 2000:
            cluster.world.skipped_ms += job.not_before_ms - cluster.client.wall_ms
