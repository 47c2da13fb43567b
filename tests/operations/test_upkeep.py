import pytest
from msgspec.structs import replace

from tests.simulator.admin import find_backup, perform, stage
from tests.simulator.cluster import TOO_LARGE, SimulatedCluster
from xce.model import admin_messages as admin
from xce.model import limits
from xce.model.backups import RestoreStep
from xce.model.jobs import AttemptId, JobAction, JobState
from xce.model.messages import ControlJobs
from xce.model.worker_messages import StartAttempt, StopAttempt


@pytest.fixture
def cluster():
    return SimulatedCluster().start(workers=1)


def test_reconciling_on_demand_mends_differences_both_ways(cluster):
    keeper = cluster.workers["w1"].keeper
    stray = cluster.submit(duration_ms=10**7)
    cluster.until(lambda: keeper.processes)
    cluster.network.filters.append(lambda *route: isinstance(route[2], StartAttempt | StopAttempt))
    cluster.client.call(ControlJobs(JobAction.FORCE_END, (stray,)))
    missing = cluster.submit(duration_ms=10**7)
    cluster.world.run_for(5000)
    cluster.network.heal()
    assert cluster.job(stray).state is JobState.CANCELLED
    assert list(keeper.processes) == [AttemptId(stray, 1)]

    assert cluster.client.call(admin.ReconcileWorkers("w1")) == admin.Counted(1)
    cluster.until(lambda: list(keeper.processes) == [AttemptId(missing, 1)])


def test_pruning_forgets_only_jobs_that_finished_long_enough_ago(cluster):
    old = cluster.finish(cluster.submit()).id
    cluster.world.run_for(60_000)
    kept = [cluster.finish(cluster.submit()).id, cluster.submit(millicpus=TOO_LARGE)]
    assert cluster.client.call(admin.PruneJobs(30_000)) == admin.Counted(1)
    assert old not in kept and list(cluster.checker.state.jobs.rows) == kept


def test_a_controller_whose_state_differs_shows_another_digest(cluster):
    job_id = cluster.submit(millicpus=TOO_LARGE)
    cluster.settle()
    odd, sound = cluster.standbys
    rows = odd.state.jobs.rows
    rows[job_id] = replace(rows[job_id], user="someone else")
    cluster.checker.on_step = lambda node: (
        None if node is odd else type(cluster.checker).on_step(cluster.checker, node)
    )
    wanted = cluster.client.call(admin.TakeDigest())
    cluster.until(lambda: odd.status.digest.lsn == sound.status.digest.lsn == wanted.lsn)
    assert sound.status.digest == wanted != odd.status.digest


def test_each_controller_keeps_the_latest_backups(cluster):
    made = [
        cluster.client.call(admin.CreateBackup()).backups[0] for _ in range(limits.BACKUPS_KEPT + 2)
    ]
    cluster.world.run_for(100)
    cluster.primary.crash()
    assert list(cluster.client.call(admin.ListBackups()).backups) == made[2:]


def test_restoring_one_backup_twice_never_gives_an_attempt_number_twice(cluster):
    job_id = cluster.submit(exit_code=1, retries=1, hold=True)
    info = cluster.client.call(admin.CreateBackup()).backups[0].info
    for _ in range(3):
        cluster.client.call(ControlJobs(JobAction.RELEASE, (job_id,)))
        assert cluster.finish(job_id).state is JobState.FAILED
        perform(cluster.client, stage(info, find_backup(cluster, info)))
        cluster.until(
            lambda: (staged := cluster.checker.state.staged) and staged.staging.is_complete
        )
        assert cluster.client.call(admin.Restore(RestoreStep.COMMIT)).held == 1
    assert cluster.checker.starts == {AttemptId(job_id, number): 1 for number in range(1, 7)}
