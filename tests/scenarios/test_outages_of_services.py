"""What ended while there was no primary must be heard of before the next one acts."""

import pytest

from tests.scenarios.staging import started
from xce.model.cron import ApplyCron, ControlCron, CronAction, CronDefinition
from xce.model.service_messages import ApplyService
from xce.model.services import ServiceDefinition, UpdateSettings, UpdateState
from xce.model.worker_messages import Report


def outage(cluster, duration_ms):
    """The worker's join gets through well before its results do."""
    for controller in cluster.controllers.values():
        controller.crash()
    cluster.world.run_for(duration_ms)
    cluster.network.filters.append(lambda source, target, body: isinstance(body, Report))
    for controller in cluster.controllers.values():
        controller.start()
    cluster.elect()
    cluster.world.run_for(5000)
    cluster.network.heal()


@pytest.fixture
def cluster():
    return started(workers=1)


def test_a_version_that_crashed_in_an_outage_does_not_pass_its_watch(cluster):
    def apply(run_ms):
        job = cluster.spec(run_ms, 1)
        update = UpdateSettings(watch_ms=2000)
        cluster.client.call(ApplyService(ServiceDefinition("web", job, update=update)))

    def latest():
        (service,) = cluster.checker.state.services.rows.values()
        return service.updates[-1]

    apply(10**9)
    cluster.until(lambda: latest().finished_ms)
    apply(1000)
    cluster.until(lambda: any(each.job_id == 2 for each in cluster.checker.running))
    outage(cluster, 3000)
    cluster.until(lambda: latest().finished_ms)
    assert latest().state is UpdateState.ROLLED_BACK


def test_a_tick_does_not_collide_with_a_run_that_ended_in_an_outage(cluster):
    cluster.client.call(ApplyCron(CronDefinition("often", "*/20 * * * * *", cluster.spec(1000))))
    cluster.client.call(ControlCron(CronAction.RUN, "often"))
    cluster.until(lambda: cluster.checker.running)
    outage(cluster, 20_000)
    entries = cluster.checker.state.cron.rows
    cluster.until(lambda: any(len(each.runs) > 1 for each in entries.values()))
    (entry,) = entries.values()
    assert [run.job_id for run in entry.runs[:2]] == [1, 2]
