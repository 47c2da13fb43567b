"""One seed's run of every kind of session, beside batch jobs and services, under faults."""

from tests.simulator.admin import Admin
from tests.simulator.cluster import SimulatedCluster
from tests.simulator.faults import Faults
from tests.simulator.lending import guests
from tests.simulator.lending.checker import LendingChecker
from tests.simulator.random_run import HEALED_WITHIN_MS
from tests.simulator.services.random_run import recover
from tests.simulator.services.workload import NAMES, SICK, Workload
from tests.simulator.workload import random_settings
from xce.model import offers, reservations, sessions
from xce.model.claims import CPU
from xce.model.cron import ControlCron, CronAction, OnCollision
from xce.model.jobs import FINAL_STATES, JobAction, JobFilter, JobState
from xce.model.messages import ControlJobs, Done, ExplainJob, ListJobs, Submit
from xce.model.offers import LoanKind, OfferStep, StepKind
from xce.model.service_messages import ControlService, ServiceAction
from xce.model.site_messages import ControlHosts, EndMaintenance
from xce.model.values import Amount, Label
from xce.model.workers import Gate

# They follow on from the table of the queue `urgent`.
SETTINGS = """preempts = ["normal", "lent"]

[queues.lent]
cache = "700ms"

[queues.ceded]
scheduler = "dealer"

[queues.far]
pools = ["remote"]

[sessions]
offer_timeout = "600ms"

[limits.guests]
users = ["guest"]
cpus = 3
"""


def run(seed, trace=None):
    """Return the finished cluster and the faults that struck. A broken promise raises."""
    cluster = SimulatedCluster(3, seed, trace, LendingChecker())
    world, random = cluster.world, cluster.world.random
    cluster.checker.world, cluster.network.uses_codec = world, seed % 7 == 0
    for _ in range(3):
        worker = cluster.new_worker(4, gpus=1, first_port=5000, port_count=4)
        worker.health_problem = lambda order: "it is sick" * (order.check.path == SICK)
    cluster.start(settings=random_settings(random) + SETTINGS)
    for worker in cluster.workers.values():
        worker.start()
    cluster.client.call(offers.ChangeRole(offers.FrameworkRole("user", 2.0, (Amount(CPU, 1000),))))
    services, admin = Workload(cluster), Admin(cluster, keep_jobs=())
    others = [
        guests.Holder(cluster, "engine", "lent"),
        guests.Holder(cluster, "rival", random.choice(["lent", "urgent"])),
        guests.Watcher(cluster, "eye", host="w1"),
        guests.Framework(cluster, "first", "user"),
        guests.Framework(cluster, "second", "guest", revocable=True),
        guests.Executor(cluster, "site"),
        guests.Scheduler(cluster, "dealer"),
        guests.Provider(cluster, "cloud"),
    ]
    others[0].run(_users(cluster, services))
    faults = Faults(cluster, admin)
    world.run_for(random.choice([3000, 6000]))
    services.is_running = False
    for guest in others:
        guest.is_working = False
    faults.heal()
    cluster.until(lambda: not admin.is_busy or faults.restart_all(), HEALED_WITHIN_MS)
    _finish_the_work(cluster, others)
    for guest in others:
        guest.is_running = False
    recover(cluster, admin, faults)
    _check_nothing_is_left(cluster)
    return cluster, faults.counts


def _users(cluster, services):
    """Batch jobs for every queue, and an operator who meddles."""
    random = cluster.world.random
    while services.is_running:
        yield random.randint(0, 200)
        kind = random.choice([{}, {"queue": "urgent", "millicpus": 3000}, *[{"queue": "far"}] * 2])
        cloudy = {"millicpus": 4000, "tolerations": (Label("cloud"),)}
        kind = random.choice([kind, kind, kind, {"queue": "ceded"}, cloudy])
        answer = yield Submit(cluster.spec(random.choice([10, 300, 1200]), **kind))
        job_id = max(1, getattr(answer, "job_id", 1) - random.randint(0, 9))
        if random.random() < 0.4:
            yield random.choice(
                [
                    *[ControlJobs(JobAction.CANCEL, (job_id,)), ExplainJob(job_id)] * 3,
                    ListJobs(),
                    sessions.ListSessions(),
                    offers.ListLoans(),
                    offers.ListRoles(),
                    reservations.ReleaseReservations(queue="lent", caches=False),
                    reservations.EmptyCache(),
                ]
            )


def _finish_the_work(cluster, others):
    """With the sessions still there, every batch job ends and every host is given back."""
    checker, state = cluster.checker, cluster.checker.state
    faults_are_over = cluster.world.now + HEALED_WITHIN_MS
    frameworks = [each for each in others if isinstance(each, guests.Framework)]

    def is_done():
        unfinished = (job for job in state.jobs.rows.values() if job.state not in FINAL_STATES)
        heard = [
            n
            for each in frameworks
            for (s, _), n in each.tasks.items()
            if s in state.lending.sessions.rows
        ]
        return not (any(unfinished) or state.lending.provided or set(heard) - {*FINAL_STATES, 0})

    while not is_done():
        assert cluster.world.now < faults_are_over, "the work never came to an end"
        _clear_the_way(cluster)
        cluster.world.run_for(500)
    assert not others[-1].running, "a host was leaked"
    for guest in others:
        for session_id, received in guest.received.items():
            checker.check_delivery(session_id, received)


def _clear_the_way(cluster):
    call, state = cluster.client.call, cluster.checker.state
    for process in (*cluster.controllers.values(), *cluster.workers.values()):
        process.start()
    for name in NAMES:  # Each time, since the workload's last request may yet be on its way.
        call(ControlService(ServiceAction.REMOVE, name), HEALED_WITHIN_MS)
    for on_collision in OnCollision:
        call(ControlCron(CronAction.REMOVE, on_collision.name))
    if state.in_maintenance:
        call(EndMaintenance("all"))
    call(ControlHosts(Gate.OPEN, "w*"))
    call(ControlJobs(JobAction.CANCEL, (), filter=JobFilter((JobState.HELD,))))
    for queue in ("lent", "urgent"):
        call(reservations.ReleaseReservations(queue=queue))
    for loan in state.lending.loans.all(LoanKind.RESERVED):
        call(
            offers.ActForRole(loan.role, loan.host, OfferStep(StepKind.UNRESERVE, "", loan.amounts))
        )


def _check_nothing_is_left(cluster):
    state = cluster.checker.state
    for loan in state.lending.loans.all(LoanKind.VOLUME):
        step = OfferStep(StepKind.DESTROY_VOLUME, loan.name)
        assert (
            loan.is_doomed
            or cluster.client.call(offers.ActForRole(loan.role, loan.host, step)) == Done()
        )
    _clear_the_way(cluster)
    cluster.until(lambda: not state.lending.sessions.rows and not state.ledger.claims)
    assert not state.lending.mail.boxes
    cluster.until(lambda: not cluster.checker.running)  # What a restore dropped has its grace.
