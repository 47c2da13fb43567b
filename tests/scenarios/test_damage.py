"""Damaged, wiped and rolled-back data directories, and how a controller repairs itself."""

import copy
import re

import pytest

from tests.scenarios.staging import (
    SMALL_LOG,
    Line,
    Tap,
    files_of,
    fill_log,
    lose_power_now,
    noted,
    started,
)
from tests.simulator.controller import DATA
from wal import segment
from xce.model.errors import Status
from xce.model.messages import ListJobs, Submit
from xce.model.views import ControllerRole
from xce.raft.messages import AppendReply, PreVote, PreVoteReply, Survey, Vote, VoteReply


def batches_of(node, path):
    data = node.files.contents(path)[path]
    return list(segment.scan(data, segment.decode_header(path, data).salt))


def flip_in_log(node):
    path = files_of(node, ".wal")[-1]
    batch = next(each for each in batches_of(node, path) if each.end - each.offset > 1500)
    node.files.flip_bit(path, batch.end - 500)
    return f"{path}, byte {batch.offset}:"


def flip_in_snapshot(node):
    (path,) = files_of(node, ".snapshot")
    node.files.flip_bit(path, node.files.contents(path)[path].index(b"aaaa") + 2)
    return f"{path}, byte "


def lose_segment(node):
    *earlier, path = files_of(node, ".wal")
    assert earlier
    node.files.remove(path)
    return f"{path}, byte 0: the segment is missing"


each_damage = pytest.mark.parametrize("harm", [flip_in_log, flip_in_snapshot, lose_segment])


def filled(controllers=3):
    cluster = started(controllers, settings='[persist]\nsnapshot_wal_size="16K"\nsnapshots_kept=1')
    jobs = fill_log(cluster, 12)

    def is_ripe(node):
        """It has a snapshot and several segments, with a job in the last."""
        *earlier, last = files_of(node, ".wal")
        has_job = any(each.end - each.offset > 1500 for each in batches_of(node, last))
        return earlier and has_job and len(files_of(node, ".snapshot")) == 1

    cluster.world.run_for(100)
    while not all(map(is_ripe, cluster.controllers.values())):
        jobs += fill_log(cluster, 1)
        cluster.world.run_for(100)
    return cluster, jobs


@each_damage
def test_a_damaged_controller_neither_votes_nor_serves_until_it_is_repaired_from_a_primary(harm):
    cluster, jobs = filled()
    old, (node, other) = cluster.primary, cluster.standbys
    peer = node.raft.me
    node.crash(power=True)
    old.crash()
    place, tap = harm(node), Tap(cluster)
    damaged = node.files.contents(DATA)
    node.start()
    cluster.world.run_for(3000)
    assert place in node.status.fenced_reason
    assert tap.sent(PreVote, other, node) and cluster.primary is None
    assert tap.sent(PreVote | PreVoteReply | Vote | VoteReply, node) == []
    line = Line(cluster, node)
    for request in (ListJobs(stale=True), Submit(cluster.spec())):
        assert line.ask(request).status is Status.FENCED
    assert node.files.contents(DATA) == damaged

    old.start()
    cluster.settle()
    assert node.raft.me != peer and list(node.state.jobs.rows) == jobs
    assert sorted(node.files.contents(DATA / "damaged-1").values()) == sorted(damaged.values())


@each_damage
def test_a_damaged_lone_controller_exits_with_the_place_and_the_remedy_and_changes_nothing(harm):
    cluster, _ = filled(1)
    node = cluster.primary
    node.crash(power=True)
    place = harm(node)
    damaged = node.files.contents(DATA)
    node.start()
    cluster.until(lambda: not node.is_up, within_ms=5000)
    assert place in node.failure and "backup" in node.failure
    assert node.files.contents(DATA) == damaged


def test_an_earlier_snapshot_and_the_log_stand_in_for_a_damaged_snapshot():
    cluster = started(1, settings=SMALL_LOG.replace("kept = 1", "kept = 2"))
    node, jobs = cluster.primary, fill_log(cluster)
    cluster.world.run_for(100)
    node.crash(power=True)
    _, latest = files_of(node, ".snapshot")
    node.files.flip_bit(latest, 500)
    node.start()
    cluster.settle()
    assert noted(node, str(latest)) and list(node.state.jobs.rows) == jobs


def damage_last_acknowledged_batch(*, sealed):
    cluster = started(settings='[persist]\nwal_sync = "200ms"')
    node, job_id = cluster.standbys[0], cluster.submit()
    peer, follower = node.raft.me, cluster.primary.raft.leadership.followers[node.name]
    cluster.until(lambda: follower.matched_lsn == cluster.primary.raft.log.last_lsn)
    cluster.world.run_for(1000 if sealed else 0)
    lose_power_now(node)
    (path,) = files_of(node, ".wal")
    node.files.flip_bit(path, node.files.contents(path)[path].rindex(b"job1"))
    tap = Tap(cluster)
    node.start()
    cluster.settle()
    assert job_id in node.state.jobs.rows
    is_reported = any(each.body.dropped_tail for each in tap.sent(AppendReply, node))
    return node, node.raft.me == peer, is_reported


def test_damage_to_the_last_batch_of_an_idle_log_is_repaired_since_a_seal_follows_it():
    node, is_same_member, is_reported = damage_last_acknowledged_batch(sealed=True)
    assert noted(node, "repairing from") and not noted(node, "cut short")
    assert not is_same_member and not is_reported


def test_an_unsealed_damaged_batch_is_dropped_with_a_warning_reported_and_fetched_again():
    node, is_same_member, is_reported = damage_last_acknowledged_batch(sealed=False)
    assert re.search(r"\.wal: dropped \d+ bytes from byte \d+", noted(node, "cut short")[0])
    assert is_same_member and is_reported


def test_a_wiped_controller_is_a_learner_before_it_votes_again():
    cluster, jobs = filled()
    node, log = cluster.standbys[0], cluster.primary.raft.log
    peer = node.raft.me
    node.wipe()
    node.start()
    assert node.raft.me != peer
    cluster.until(lambda: log.membership.find(node.name).peer == node.raft.me)
    assert not log.membership.find(node.name).voter
    assert node.status.role is ControllerRole.LEARNER
    cluster.settle()
    assert list(node.state.jobs.rows) == jobs


@pytest.mark.parametrize("holder_is_up", [True, False])
def test_a_wiped_first_founder_founds_nothing_while_a_peer_has_data(holder_is_up):
    cluster = started()
    job_id, (first, second, holder) = cluster.submit(), cluster.controllers.values()
    cluster.settle()
    tap = Tap(cluster)
    if not holder_is_up:
        holder.crash()
    for node in (first, second):
        node.wipe()
        node.start()
    cluster.world.run_for(10_000)
    assert tap.sent(Survey, first, second)
    assert (first.raft.log.last_lsn, second.raft.log.last_lsn, cluster.primary) == (0, 0, None)
    assert job_id in holder.state.jobs.rows and first.status.fenced


def test_a_wiped_first_founder_rejoins_the_cluster_that_it_founded():
    cluster = started()
    job_id, first = cluster.submit(), cluster.controllers["c1"]
    history = first.raft.log.membership.history
    first.wipe()
    first.start()
    assert first.raft.founding
    cluster.settle()
    assert first.raft.log.membership.history == history and job_id in first.state.jobs.rows


def test_a_rolled_back_directory_is_set_aside_and_never_counts_again():
    cluster = started()
    node = cluster.standbys[0]
    peer = node.raft.me
    node.crash(power=True)
    earlier = copy.deepcopy(node.files.root)
    node.start()
    job_id = cluster.submit()
    cluster.settle()
    cluster.world.run_for(200)
    node.crash(power=True)
    node.files.root, tap = earlier, Tap(cluster)
    node.start()
    assert node.raft.me == peer
    cluster.until(lambda: node.raft.me != peer)
    assert noted(node, "rolled back") and tap.sent(AppendReply | VoteReply, node) == []
    cluster.settle()
    assert job_id in node.state.jobs.rows and node.files.exists(DATA / "damaged-1")
