"""What counts as committed, on bare nodes."""

from msgspec.structs import replace

from tests.scenarios.bench import Node, elect, exchange, new_nodes, without_entries
from xce.raft.membership import Peer
from xce.raft.messages import Append, AppendReply, EntryKind
from xce.raft.timing import HEARTBEAT_MS


def heartbeat(leader, *followers, **options):
    leader.wait(HEARTBEAT_MS)
    exchange(leader, *followers, **options)


def test_an_earlier_terms_entry_on_a_majority_is_not_committed_and_may_be_replaced():
    first, voter, rival = new_nodes(3)
    lsn = first.propose(b"old")
    exchange(first)
    elect(rival, voter, edit=without_entries)
    first.restart()
    first.stand()  # In the rival's term, which it can't win.
    exchange(first)
    elect(first, voter, edit=without_entries)
    (own,) = first.log.entries_after(lsn, first.log.last_lsn, 2**20)
    assert (own.kind, own.term) == (EntryKind.NO_OP, 4)

    def only_old(message):
        if not isinstance(message, Append):
            return message
        return replace(message, entries=tuple(each for each in message.entries if each.lsn <= lsn))

    heartbeat(first, voter, edit=only_old)
    assert first.leadership.followers[voter.name].matched_lsn == lsn <= first.log.synced_lsn
    assert first.log.commit_lsn < lsn

    rival.stand()
    exchange(rival)
    elect(rival, voter)
    assert voter.payloads == [] and rival.log.commit_lsn > lsn


def test_a_commit_index_counts_only_over_the_verified_prefix_and_never_goes_back():
    old, new, voter = new_nodes(3)
    old.propose(b"never committed")
    exchange(old)
    elect(new, voter)
    new.wait(HEARTBEAT_MS)
    early = new.take(voter)
    new.propose(b"committed")
    exchange(new, voter)
    seen = []

    def watch(message):
        seen.append(message)
        return without_entries(message)

    heartbeat(new, old, voter, edit=watch)
    beats = [each for each in seen if isinstance(each, Append) and not each.entries]
    assert (2, 4) in [(each.previous_lsn, each.commit_lsn) for each in beats]
    assert (old.payloads, old.log.commit_lsn) == ([b"never committed"], 2)

    assert early[-1].commit_lsn == 3 and voter.log.commit_lsn == 4
    voter.receive(new, *early)
    assert voter.log.commit_lsn == 4


def test_a_follower_counts_only_after_its_sync_though_it_answers_heartbeats():
    leader, follower, _ = new_nodes(3)
    lsn = leader.propose(b"x")
    leader.sync()
    leader.wait(HEARTBEAT_MS)
    leader.deliver(follower)
    assert follower.log.last_lsn == lsn and follower.deliver(leader)
    assert leader.log.commit_lsn < lsn
    follower.sync()
    follower.deliver(leader)
    assert leader.log.commit_lsn == lsn


def test_a_leader_counts_itself_only_after_its_sync():
    leader, follower, _ = new_nodes(3)
    lsn = leader.propose(b"x")
    leader.deliver(follower)
    follower.sync()
    follower.deliver(leader)
    assert leader.log.commit_lsn < lsn == leader.leadership.followers[follower.name].matched_lsn
    leader.sync()
    assert leader.log.commit_lsn == lsn


def test_a_lone_leader_commits_only_what_the_finished_sync_held():
    (leader,) = new_nodes(1)
    first, second = leader.propose(b"syncing"), leader.propose(b"waiting")
    assert leader.log.commit_lsn < first
    leader.sync()
    assert leader.log.commit_lsn == first
    leader.sync()
    assert leader.log.commit_lsn == second


def test_a_late_repeat_of_an_append_cuts_nothing():
    leader, follower, _ = new_nodes(3)
    leader.propose(b"first")
    late = leader.deliver(follower)
    lsn = leader.propose(b"second")
    exchange(leader, follower)
    assert follower.log.commit_lsn < lsn == leader.log.commit_lsn
    follower.receive(leader, *late)
    assert follower.payloads == [b"first", b"second"]
    assert (follower.batch, follower.log.synced_lsn) == (None, lsn)


def test_late_replies_never_lower_the_match_or_cause_a_resend():
    leader, follower, _ = new_nodes(3)
    leader.wait(HEARTBEAT_MS)
    leader.deliver(follower)
    leader.propose(b"lost on the way")
    leader.take(follower)
    leader.wait(HEARTBEAT_MS)
    leader.deliver(follower)
    late = follower.deliver(leader)
    assert [reply.accepted for reply in late] == [True, False]
    lsn = leader.propose(b"last")
    exchange(leader, follower)
    for reply in late:
        leader.receive(follower, reply)
        assert leader.leadership.followers[follower.name].matched_lsn == lsn
    assert leader.take(follower) == []


def test_a_reply_from_an_earlier_term_commits_nothing():
    leader, follower, _ = new_nodes(3)
    elect(leader, follower, edit=without_entries)
    lsn = leader.leadership.first_lsn
    leader.receive(follower, AppendReply(2, True, lsn, 1))
    assert leader.log.commit_lsn < lsn
    leader.receive(follower, AppendReply(3, True, lsn, 1))
    assert leader.log.commit_lsn == lsn


def test_a_sync_that_ends_after_a_truncation_does_not_vouch_for_the_replacement():
    old, new, slow, *voters = new_nodes(5)
    lsn = old.propose(b"replaced")
    old.deliver(slow)
    assert slow.batch
    elect(new, *voters, edit=without_entries)
    new.wait(HEARTBEAT_MS)
    while slow.log.last_term < new.raft.term:
        assert new.deliver(slow)
        slow.deliver(new)
    assert slow.log.last_lsn == lsn

    slow.sync()
    slow.deliver(new)
    assert slow.entries[-1].payload == b"replaced"
    assert new.leadership.followers[slow.name].matched_lsn < lsn
    slow.sync()
    slow.deliver(new)
    assert new.leadership.followers[slow.name].matched_lsn == lsn


def test_what_a_wiped_member_acknowledges_commits_nothing():
    leader, follower, _ = new_nodes(3)
    lsn = leader.propose(b"x")
    leader.sync()
    leader.receive(Node(Peer(follower.name, 99), []), AppendReply(2, True, lsn, 1))
    assert leader.log.commit_lsn < lsn
