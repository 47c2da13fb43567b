"""The power fails at each system call of something that a controller does to its files."""

import itertools
from functools import partial

import pytest

from tests.scenarios.staging import (
    SMALL_LOG,
    files_of,
    fill_log,
    leave_behind,
    lose_power_now,
    noted,
    started,
)
from tests.simulator.cluster import SimulatedCluster
from tests.simulator.disk import PowerLoss
from xce.model.messages import Submit


def is_interrupted(cluster, node, steps, action):
    """Run `action` and what follows from it. After `steps` calls, restart without power."""
    node.files.steps_until_power_loss = steps
    try:
        action()
        cluster.world.run_for(300)
    except PowerLoss:
        lose_power_now(node)
        node.start()
        return True
    node.files.steps_until_power_loss = None
    return False


@pytest.mark.parametrize("seed", range(3))
def test_between_a_snapshot_and_the_trimming_of_the_log(seed):
    for steps in itertools.count():
        cluster = started(1, seed, settings='[persist]\nsnapshot_wal_size="16K"\nsnapshots_kept=1')
        node, jobs = cluster.primary, fill_log(cluster, 16)
        cluster.world.run_for(50)
        before = {*files_of(node, ".wal"), *files_of(node, ".snapshot")}

        def snapshot_and_write(cluster=cluster, node=node, jobs=jobs):
            node.handle(node.core.replica.snapshotter.want)
            cluster.world.run_for(50)
            jobs.append(cluster.submit())  # The log is trimmed along with its next write.

        if not is_interrupted(cluster, node, steps, snapshot_and_write):
            break
        assert not node.status.fenced, node.notes
        cluster.settle()
        assert set(jobs) <= set(node.state.jobs.rows)
    deleted = [path.suffix for path in before if not node.files.exists(path)]
    assert steps > 10 and deleted.count(".wal") >= 2 and ".snapshot" in deleted


def test_in_the_installation_of_a_snapshot():
    for steps in itertools.count():
        cluster = started(seed=steps, settings=SMALL_LOG)
        node = leave_behind(cluster, chunks=2)
        node.start()
        peer = node.raft.me
        if not is_interrupted(cluster, node, steps, lambda: None):
            break
        cluster.settle()
        assert node.raft.me == peer, node.notes
    assert steps > 5 and noted(node, "installed a snapshot")


@pytest.mark.parametrize("seed", range(4))
def test_in_the_first_start_of_a_directory(seed):
    for steps in itertools.count():
        cluster = SimulatedCluster(1, seed)
        (node,) = cluster.controllers.values()
        if not is_interrupted(cluster, node, steps, node.start):
            break
        cluster.settle()
        job_id, peer = cluster.submit(), node.raft.me
        lose_power_now(node)
        node.start()
        cluster.settle()
        assert (node.raft.me, list(node.state.jobs.rows)) == (peer, [job_id])
    assert steps > 10


def test_a_write_that_was_torn_is_dropped_for_good_and_a_lone_controller_starts_unaided():
    torn = 0
    for seed in range(20):
        cluster = started(1, seed)
        node, kept = cluster.primary, cluster.submit()
        cluster.world.run_for(50)
        submit = Submit(cluster.spec(environment=b"A=%s\0" % (b"a" * 1000)))
        assert is_interrupted(cluster, node, 1, partial(cluster.client.begin, submit))
        torn += len(warnings := noted(node, "a last write that was cut short"))
        lose_power_now(node)
        node.start()
        assert noted(node, "a last write that was cut short") == warnings
        cluster.until(lambda cluster=cluster: cluster.client.is_idle)
        assert list(node.state.jobs.rows) == [kept, kept + 1]
    assert torn > 3
