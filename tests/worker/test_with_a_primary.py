"""What a worker and the primary rely on each other for, on the simulated cluster."""

from tests.scenarios.staging import Line, drop_entries, started
from xce.model.attempts import AttemptId, Ending, Usage
from xce.model.messages import Done, ListJobs
from xce.model.worker_messages import Contact, Join, LiveUsage, Report, ReportUsage
from xce.model.workers import HostFacts


def test_a_start_that_was_given_back_is_not_sent_to_a_keeper_that_has_forgotten_it():
    cluster = started(workers=1)
    worker, reports = cluster.workers["w1"], []

    def stall_the_log(source, target, body):
        if isinstance(body, Report) and not reports:
            reports.append(body)
            drop_entries(cluster)

    cluster.network.filters.append(stall_the_log)
    worker.keeper.files.free_bytes = 0
    job_id = cluster.submit(1000)
    cluster.until(lambda: reports)
    cluster.world.run_for(20)
    worker.crash(power=True)
    worker.keeper.files.free_bytes = None
    worker.start()
    cluster.world.run_for(200)  # The new keeper's join, while the report is still uncommitted.
    assert not cluster.job(job_id).attempts[0].ending
    assert not worker.keeper.processes

    cluster.network.heal()
    endings = [attempt.ending for attempt in cluster.finish(job_id).attempts]
    assert endings == [Ending.HOST_FAULT, Ending.EXITED]


def test_usage_that_names_no_attempt_is_for_the_current_one():
    cluster = started(1)
    line = Line(cluster, cluster.primary, "worker", "w1")
    assert isinstance(line.ask(Join(HostFacts(2, 2**30), "journal")), Contact)
    running, held = cluster.submit(), cluster.submit(hold=True)
    cluster.until(lambda: line.orders)

    usage = Usage(1500, 9, 7, (42,))
    usages = tuple(LiveUsage(AttemptId(job_id, 0), usage) for job_id in (running, held, 99))
    assert line.ask(ReportUsage(usages)) == Done()
    (view,) = cluster.client.call(ListJobs((running,))).jobs
    assert view.attempts[-1].usage == usage
