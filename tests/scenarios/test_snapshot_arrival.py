"""What a bare node does with a snapshot, and with its chunks."""

from tests.scenarios.bench import HISTORY, exchange, new_nodes
from xce.raft.effects import Snapshot, SnapshotPoint
from xce.raft.messages import AppendReply, SnapshotChunk, SnapshotChunkReply


def follower_with_uncommitted_entries():
    """It holds LSNs 3 to 5 of term 2, and knows only LSN 2 to be committed."""
    leader, follower, _ = new_nodes(3)
    for payload in (b"3", b"4", b"5"):
        leader.propose(payload)
    leader.deliver(follower)
    exchange(follower)
    assert (follower.log.commit_lsn, follower.log.synced_lsn) == (2, 5)
    return leader, follower


def load(node, lsn, term):
    snapshot = Snapshot(SnapshotPoint(lsn, term, node.log.membership), 10)
    is_adopted = node.raft.on_snapshot_loaded(snapshot)
    if is_adopted:
        node.snapshot = snapshot
    node.flush()
    return is_adopted


def chunk(term, lsn, offset, data):
    return SnapshotChunk(term, HISTORY, lsn, 2, 3, offset, data)


def test_a_stale_snapshot_is_neither_stored_nor_adopted():
    leader, follower = follower_with_uncommitted_entries()
    follower.receive(leader, chunk(2, lsn=2, offset=0, data=b"abc"))
    (reply,) = follower.take(leader)
    assert isinstance(reply, AppendReply) and follower.stored_chunks == []
    assert not load(follower, lsn=2, term=2)
    assert follower.payloads == [b"3", b"4", b"5"]


def test_a_snapshot_that_matches_a_prefix_keeps_the_rest_of_the_log():
    _, follower = follower_with_uncommitted_entries()
    assert load(follower, lsn=3, term=2)
    for _ in range(2):
        assert (follower.log.commit_lsn, follower.payloads) == (3, [b"4", b"5"])
        follower.restart()
        follower.log.compact(follower.snapshot, 3)


def test_a_snapshot_that_conflicts_discards_the_log_even_if_a_crash_comes_before_the_next_sync():
    _, follower = follower_with_uncommitted_entries()
    assert load(follower, lsn=4, term=3)
    assert (follower.log.last_lsn, follower.log.last_term, follower.payloads) == (4, 3, [])
    follower.restart()
    assert follower.entries[-1].lsn == 5
    assert (follower.log.last_lsn, follower.log.last_term, follower.payloads) == (4, 3, [])
    follower.flush()
    follower.sync()
    assert follower.entries == []


def test_chunks_are_stored_once_in_order_and_only_for_their_own_transfer():
    leader, follower, successor = new_nodes(3)
    first = chunk(2, 9, 0, b"a")
    follower.receive(leader, first, first, chunk(2, 9, 2, b"c"), chunk(2, 10, 1, b"B"))
    assert follower.take(leader) == [
        SnapshotChunkReply(2, 9, 1, True),
        SnapshotChunkReply(2, 9, 1, True),
        SnapshotChunkReply(2, 9, 1, False),
        SnapshotChunkReply(2, 10, 0, False),
    ]
    follower.receive(successor, chunk(3, 9, 1, b"B"))
    assert follower.take(successor) == [SnapshotChunkReply(3, 9, 0, False)]
    assert follower.stored_chunks == [first]
