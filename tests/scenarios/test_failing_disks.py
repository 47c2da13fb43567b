"""Disks that fail a sync or run out of space."""

import pytest

from tests.scenarios.staging import Line, files_of, fill_log, lose_power_now, noted, started
from xce.model.errors import Status
from xce.model.messages import Submit, Submitted


def test_a_failed_sync_ends_the_controller_and_a_restart_does_not_trust_the_cached_write():
    cluster = started(1)
    node, kept = cluster.primary, cluster.submit()
    cluster.world.run_for(100)
    line, syncs = Line(cluster, node), node.files.syncs
    node.files.failing_syncs = 1
    line.send(Submit(cluster.spec()))
    cluster.until(lambda: not line.is_open)
    assert "Input/output error" in node.failure
    assert line.answers == {} and node.files.syncs == syncs
    (path,) = files_of(node, ".wal")
    assert b"job2" in node.files.contents(path)[path]

    node.start()
    later = cluster.submit()
    lose_power_now(node)
    node.start()
    cluster.settle()
    assert [job.spec.name for job in node.state.jobs.rows.values()] == ["job1", "job3"]
    assert list(node.state.jobs.rows) == [kept, later]


@pytest.mark.parametrize("free_bytes", [0, 40], ids=["no space", "a short write"])
def test_a_lone_controller_with_a_full_disk_acknowledges_nothing_until_space_is_freed(free_bytes):
    cluster = started(1)
    node, kept = cluster.primary, cluster.submit()
    cluster.world.run_for(100)
    node.files.free_bytes = free_bytes
    line = Line(cluster, node)
    assert line.ask(Submit(cluster.spec())).status is Status.OUTCOME_UNKNOWN
    cluster.world.run_for(3000)
    refusal = line.ask(Submit(cluster.spec()))
    assert refusal.status is Status.FENCED and "no space" in refusal.message
    assert list(cluster.checker.jobs) == [kept]

    node.files.free_bytes = None
    later = cluster.submit()
    lose_power_now(node)
    node.start()
    cluster.settle()
    assert {kept, later} <= set(node.state.jobs.rows) and not noted(node, "cut short")


def test_a_primary_with_a_full_disk_hands_over_and_catches_up_once_space_is_freed():
    cluster = started()
    full = cluster.primary
    full.files.free_bytes = 10
    write = cluster.client.begin(Submit(cluster.spec()))
    cluster.elect(besides=full, within_ms=100)
    cluster.until(lambda: write.is_done)
    assert isinstance(write.result, Submitted)
    assert full.raft.log.synced_lsn < cluster.primary.raft.log.commit_lsn
    full.files.free_bytes = None
    cluster.until(lambda: full.raft.log.synced_lsn == cluster.primary.raft.log.last_lsn)
    assert noted(full, "space again") and not full.status.fenced


def test_a_snapshot_that_does_not_fit_leaves_the_last_one_and_is_taken_later():
    cluster = started(1, settings='[persist]\nsnapshot_wal_size = "16K"\nsnapshots_kept = 1')
    node, jobs = cluster.primary, fill_log(cluster)
    cluster.world.run_for(100)
    (earlier,) = files_of(node, ".snapshot")
    node.files.free_bytes = 500
    node.handle(node.core.replica.snapshotter.want)
    cluster.until(lambda: noted(node, "no snapshot was taken"))
    assert files_of(node, ".snapshot") == [earlier] and files_of(node, ".partial") == []
    node.files.free_bytes = None
    cluster.until(lambda: earlier not in files_of(node, ".snapshot"), within_ms=70_000)
    lose_power_now(node)
    node.start()
    cluster.settle()
    assert list(node.state.jobs.rows) == jobs
