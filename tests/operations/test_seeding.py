"""A new cluster takes the place of one whose quorum is gone."""

import pytest

from tests.simulator.admin import find_backup, perform, stage
from tests.simulator.checker import Checker
from tests.simulator.cluster import TOO_LARGE, SimulatedCluster
from xce.model.admin_messages import CreateBackup, Restore
from xce.model.attempts import AttemptId
from xce.model.backups import RestoreStep
from xce.model.jobs import JobAction, JobState
from xce.model.messages import ControlJobs, Submit


class Disaster:
    def __init__(self):
        cluster = self.cluster = SimulatedCluster().start(workers=1)
        for _ in range(3):  # So that the worker has seen a higher term than the new cluster's.
            (primary := cluster.primary).crash()
            cluster.elect()
            primary.start()
            cluster.settle()
        self.running = cluster.submit(duration_ms=10**7)
        self.worker = cluster.workers["w1"]
        cluster.until(lambda: self.worker.keeper.processes)
        self.info = cluster.client.call(CreateBackup()).backups[0].info
        self.blocks = find_backup(cluster, self.info)
        self.last_old_id = cluster.submit(millicpus=TOO_LARGE)
        self.old_disks = {name: each.files for name, each in cluster.controllers.items()}

    def found_again(self, **setup):
        cluster = self.cluster
        for each in cluster.controllers.values():
            each.crash()
        old, cluster.checker = cluster.checker, Checker()
        cluster.checker.running, cluster.checker.starts = old.running, old.starts
        self.worker.keeper.checker = cluster.checker
        for name in cluster.founders:
            # Only the last is told, since any founder's word must do.
            cluster.new_controller(name, **(setup if name == "c3" else {})).start()
        cluster.settle()
        cluster.client = cluster.new_client()
        staged = []
        perform(cluster.client, stage(self.info, self.blocks), staged.append)
        cluster.until(lambda: staged)

    def commit(self, new_cluster=True):
        return self.cluster.client.call(Restore(RestoreStep.COMMIT, new_cluster=new_cluster))


@pytest.fixture
def disaster():
    return Disaster()


def test_seeding_is_explicit_and_workers_wait_for_it_and_no_id_comes_twice(disaster):
    cluster, keeper = disaster.cluster, disaster.worker.keeper
    disaster.found_again(awaits_restore=True)
    assert "takes no jobs" in str(cluster.client.call(Submit(cluster.spec())))
    assert "--new-cluster" in str(disaster.commit(new_cluster=False))
    cluster.world.run_for(10_000)
    assert (cluster.checker.state.workers, len(keeper.processes)) == ({}, 1)

    assert disaster.commit().next_job_id > disaster.last_old_id + 10_000_000 - 2
    cluster.until(lambda: not keeper.processes)
    assert cluster.job(disaster.running).state is JobState.HELD
    assert cluster.finish(cluster.submit()).state is JobState.SUCCEEDED
    cluster.client.call(ControlJobs(JobAction.RELEASE, (disaster.running,)))
    cluster.until(lambda: AttemptId(disaster.running, 1001) in keeper.processes)

    disaster.worker.crash(keeper=True)
    disaster.worker.start()
    assert cluster.finish(cluster.submit()).state is JobState.SUCCEEDED


def test_a_result_from_the_lost_cluster_is_never_taken_for_that_of_a_new_attempt(disaster):
    cluster, keeper, job_id = disaster.cluster, disaster.worker.keeper, disaster.running
    perform(cluster.client, stage(disaster.info, disaster.blocks))
    cluster.world.run_for(500)
    disaster.commit()
    cluster.client.call(ControlJobs(JobAction.RELEASE, (job_id,)))
    cluster.until(lambda: AttemptId(job_id, 1001) in keeper.processes)
    keeper._exit(keeper.processes[AttemptId(job_id, 1001)], 0, 0)
    assert cluster.finish(job_id).state is JobState.SUCCEEDED

    disaster.found_again(awaits_restore=True)
    disaster.commit()
    cluster.client.call(ControlJobs(JobAction.RELEASE, (job_id,)))
    job = cluster.finish(job_id)
    assert (job.state, len(job.attempts)) == (JobState.LOST, 2)
    assert "the cluster that this one replaces" in job.reason


def test_a_cluster_that_has_given_out_ids_cannot_be_seeded(disaster):
    disaster.found_again()
    disaster.cluster.submit()
    assert "--await-restore" in str(disaster.commit())


def test_an_old_controller_never_rejoins_and_never_disturbs_the_new_cluster(disaster):
    cluster = disaster.cluster
    disaster.found_again(awaits_restore=True)
    disaster.commit()
    primary, old = cluster.primary, cluster.standbys[0]
    term, old_lsn = primary.raft.term, disaster.info.lsn
    old.crash()
    old.files, old.checker = disaster.old_disks[old.name], Unchecked()
    old.start()
    cluster.world.run_for(20_000)

    assert old.raft.term > term and old.raft.log.last_lsn > old_lsn
    assert old.status.fenced
    assert any("another founding" in note for note in old.notes)
    assert (cluster.primary, primary.raft.term) == (primary, term)
    assert old.raft.me not in primary.raft.log.membership.voters
    assert cluster.finish(cluster.submit()).state is JobState.SUCCEEDED


class Unchecked:
    """For a controller whose log is not the one that the checker follows."""

    def __getattr__(self, name):
        return lambda *arguments: None
