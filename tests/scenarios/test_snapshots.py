"""Taking and sending snapshots on the simulated cluster."""

import pytest
from msgspec.structs import replace

from tests.scenarios.staging import (
    SMALL_LOG,
    Line,
    Tap,
    drop,
    fill_log,
    inject,
    leave_behind,
    noted,
    started,
)
from xce.model.identity import RequestId
from xce.model.messages import Submit
from xce.raft import node as raft_node
from xce.raft.messages import CHUNK_BYTES, SnapshotChunk, SnapshotChunkReply
from xce.state.image import Image


@pytest.fixture
def half_sent():
    """The receiver has two of five chunks, and the others were lost."""
    cluster = started(settings=SMALL_LOG)
    behind, tap = leave_behind(cluster), Tap(cluster)
    drop(cluster, SnapshotChunk, lambda chunk: chunk.offset >= 2 * CHUNK_BYTES)
    behind.start()
    cluster.world.run_for(200)
    assert tap.sent(SnapshotChunkReply)[-1].body.next_offset == 2 * CHUNK_BYTES
    chunks = [each.body for each in tap.sent(SnapshotChunk)]
    assert len(chunks) == 5
    cluster.network.heal()
    return cluster, behind, chunks


def assert_installed_once(cluster, behind):
    cluster.settle()
    assert len(noted(behind, "installed a snapshot")) == 1
    assert Image.of(behind.state).digest() == Image.of(cluster.checker.state).digest()


def test_a_transfer_goes_on_after_lost_repeated_and_early_chunks(half_sent):
    cluster, behind, chunks = half_sent
    tap = Tap(cluster)
    for position in (1, 0, 4, 3):
        inject(behind, cluster.primary, chunks[position])
    assert_installed_once(cluster, behind)
    assert min(each.body.offset for each in tap.sent(SnapshotChunk)) == 2 * CHUNK_BYTES
    assert not noted(behind, "dropped")


@pytest.mark.parametrize("who", ["receiver", "sender", "sender for good"])
def test_a_transfer_begins_again_when_either_end_stops(half_sent, who):
    cluster, behind, _ = half_sent
    tap, node = Tap(cluster), behind if who == "receiver" else cluster.primary
    node.crash(power=True)
    if who == "sender for good":
        cluster.until(lambda: noted(behind, "installed a snapshot"))
        assert cluster.primary is not node
    node.start()
    assert_installed_once(cluster, behind)
    assert 0 in [each.body.offset for each in tap.sent(SnapshotChunk)]
    assert not noted(behind, "snapshot was dropped")


def test_a_snapshot_with_a_wrong_byte_is_not_installed_and_is_sent_again(half_sent):
    cluster, behind, chunks = half_sent
    inject(behind, cluster.primary, replace(chunks[2], data=b"c" + chunks[2].data[1:]))
    cluster.until(lambda: noted(behind, "snapshot"))
    assert "checksum" in noted(behind, "snapshot was dropped")[0]
    assert not noted(behind, "installed")
    assert_installed_once(cluster, behind)


def write_during_a_slow_installation():
    cluster = started(settings=SMALL_LOG)
    primary, behind = cluster.primary, leave_behind(cluster)
    behind.snapshot_ms = (300, 300)
    behind.start()
    follower = primary.raft.leadership.followers[behind.name]
    cluster.until(lambda: follower.transfer)
    sent_lsn, snapshots = follower.transfer.snapshot.point.lsn, len(noted(primary, "saved a"))
    fill_log(cluster, 15)
    cluster.world.run_for(50)
    assert len(noted(primary, "saved a")) >= snapshots + 3 and not noted(behind, "installed")
    return cluster, behind, sent_lsn


def test_the_primary_keeps_the_log_behind_a_slow_installation_so_that_one_is_enough():
    cluster, behind, sent_lsn = write_during_a_slow_installation()
    assert cluster.primary.raft.log.base_lsn <= sent_lsn
    assert_installed_once(cluster, behind)


def test_the_log_that_is_kept_for_a_slow_installation_has_a_cap(monkeypatch):
    monkeypatch.setattr(raft_node, "CATCH_UP_BYTES", 8000)
    cluster, behind, sent_lsn = write_during_a_slow_installation()
    assert cluster.primary.raft.log.base_lsn > sent_lsn
    cluster.settle()
    assert len(noted(behind, "installed a snapshot")) == 2


def test_a_slow_snapshot_holds_one_moment_with_its_members_and_its_request_ids():
    cluster = started(1, settings=SMALL_LOG)
    node = cluster.primary
    membership = node.raft.log.membership
    submit = Submit(cluster.spec(), RequestId(77, 1, node.state.lsn, 1))
    first = Line(cluster, node).ask(submit)
    fill_log(cluster)
    node.snapshot_ms = (500, 500)
    cluster.world.run_for(1500)
    lsn, digest = node.state.lsn, Image.of(node.state).digest()
    node.handle(node.core.replica.snapshotter.want)
    cluster.world.run_for(1)
    later = cluster.submit()
    assert lsn < node.state.lsn
    cluster.until(lambda: node.raft.log.snapshot.point.lsn == lsn)

    node.crash(power=True)
    node.start()
    assert (node.state.lsn, Image.of(node.state).digest()) == (lsn, digest)
    assert node.raft.log.base_lsn > 1 and node.raft.log.membership == membership
    cluster.settle()
    assert Line(cluster, node).ask(submit) == first
    assert node.state.jobs.last_id == later
