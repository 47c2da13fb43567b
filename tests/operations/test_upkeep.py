import pytest
from msgspec.structs import replace

from tests.simulator.admin import find_backup, perform, stage
from tests.simulator.cluster import TOO_LARGE, SimulatedCluster
from tests.simulator.controller import DATA
from xce.model import admin_messages as admin
from xce.model import limits
from xce.model.attempts import AttemptId
from xce.model.backups import RestoreStep
from xce.model.jobs import JobAction, JobState
from xce.model.messages import ControlJobs, Done, Submit
from xce.model.worker_messages import StartAttempt, StopAttempt
from xce.state.image import restore
from xce.storage.inspection import inspect, salvage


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
    rows.put(replace(rows[job_id], user="someone else"))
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
    numbers = (1, 2, 1001, 1002, 2001, 2002)
    assert cluster.checker.starts == {AttemptId(job_id, number): 1 for number in numbers}


def test_a_removal_that_would_leave_a_majority_with_a_full_disk_is_refused(cluster):
    full, sound = cluster.standbys
    full.files.free_bytes = 0
    cluster.submit()
    cluster.world.run_for(300)
    assert "no quorum" in str(cluster.client.call(admin.RemoveMember(sound.name)))
    assert "can't write" in str(cluster.client.call(admin.TransferPrimary(full.name)))
    assert cluster.client.call(admin.RemoveMember(full.name)) == Done()
    assert cluster.finish(cluster.submit()).state is JobState.SUCCEEDED


def test_a_directory_is_ranked_by_its_last_entry_and_not_by_the_term_that_it_has_heard_of(cluster):
    deposed = cluster.primary
    for other in cluster.standbys:
        cluster.network.cut(deposed.name, other.name)
    doomed = cluster.new_client(timeout_ms=50, only=deposed.name)
    for _ in range(20):
        doomed.begin(Submit(cluster.spec()))
    successor = cluster.elect(besides=deposed)
    job_id = cluster.submit(hold=True)
    deposed.raft.term = successor.raft.term + 1
    cluster.world.run_for(50)

    stale, latest = (inspect(DATA, each.files) for each in (deposed, successor))
    assert (
        stale.hard_state.term > latest.hard_state.term and stale.log.last_lsn > latest.log.last_lsn
    )
    assert stale.log.last_term < latest.log.last_term
    assert list(restore(salvage(DATA, successor.files)[1].blocks()).jobs.rows) == [job_id]


def test_a_commit_that_names_another_backup_is_refused(cluster):
    first, second = (cluster.client.call(admin.CreateBackup()).backups[0].info for _ in range(2))
    perform(cluster.client, stage(first, find_backup(cluster, first)))
    cluster.world.run_for(500)
    assert first.id in str(cluster.client.call(admin.Restore(RestoreStep.COMMIT, second)))
    assert cluster.checker.state.lineage.restores == 0
    assert cluster.client.call(admin.Restore(RestoreStep.COMMIT, first)).backup == first
