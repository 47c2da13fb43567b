"""Changes of membership."""

import pytest
from msgspec.structs import replace

from tests.scenarios.bench import elect, exchange, new_nodes, without_entries
from tests.scenarios.staging import started
from xce.raft.messages import EntryKind
from xce.raft.timing import ELECTION_MAX_MS, HEARTBEAT_MS


def test_a_second_change_waits_for_the_first_to_commit():
    leader, *others = new_nodes(5)
    leader.change_membership(leader.log.membership.without("c5"))
    second = leader.log.membership.without("c4")
    with pytest.raises(AssertionError, match="under way"):
        leader.change_membership(second)
    exchange(leader, *others)
    lsn = leader.change_membership(second)
    exchange(leader, *others)
    assert leader.log.commit_lsn == lsn


def test_one_change_moves_one_voter_at_most():
    leader, *_ = new_nodes(5)
    with pytest.raises(AssertionError, match="overlap"):
        leader.change_membership(leader.log.membership.without("c4").without("c5"))


def test_a_new_leader_changes_nothing_until_its_own_entry_buries_the_last_leaders_change():
    old, new, third, fourth = new_nodes(4)
    old.change_membership(old.log.membership.without(new.name))
    exchange(old)
    elect(new, third, fourth, edit=without_entries)
    change = new.log.membership.without(old.name)
    assert old.log.is_changing_membership and not new.log.is_changing_membership
    with pytest.raises(AssertionError, match="under way"):
        new.change_membership(change)
    new.wait(HEARTBEAT_MS)
    exchange(new, third, fourth)
    lsn = new.change_membership(change)
    exchange(new, third)
    assert new.log.commit_lsn == lsn

    for _ in range(2):  # By its own membership, `old` and `fourth` would be a majority.
        old.stand()
        exchange(old, fourth)
    assert old.raft.term == fourth.raft.term == 4 and not old.leadership


def test_two_wiped_controllers_are_taken_back_one_change_at_a_time():
    cluster = started(5)
    log, wiped = cluster.primary.raft.log, cluster.standbys[:2]
    for node in wiped:
        node.wipe()
        node.start()
    uncommitted = set()

    def watch():
        entries = log.entries_after(log.commit_lsn, log.last_lsn, 2**20)
        uncommitted.add(sum(entry.kind is EntryKind.MEMBERSHIP for entry in entries))
        return cluster.is_settled()

    cluster.until(watch)
    assert uncommitted == {0, 1}


def test_an_isolated_leader_cannot_remove_its_peers_and_its_attempt_is_undone():
    isolated, second, third = new_nodes(3)
    whole = isolated.log.membership
    lsn = isolated.change_membership(whole.without(third.name))
    exchange(isolated)
    assert isolated.log.commit_lsn < lsn == isolated.log.synced_lsn
    with pytest.raises(AssertionError, match="under way"):
        isolated.change_membership(isolated.log.membership.without(second.name))
    isolated.restart()
    assert len(isolated.log.membership.voters) == 2

    elect(second, third)
    second.wait(HEARTBEAT_MS)
    exchange(second, third, isolated)
    assert isolated.log.membership == whole
    isolated.restart()
    assert isolated.log.membership == whole


def test_a_leader_that_removes_itself_does_not_count_itself_and_steps_down_on_commit():
    leader, second, third = new_nodes(3)
    lsn = leader.change_membership(leader.log.membership.without(leader.name))
    exchange(leader, second)
    assert leader.log.synced_lsn == second.log.synced_lsn == lsn
    assert leader.leadership and leader.log.commit_lsn < lsn
    leader.wait(HEARTBEAT_MS)
    exchange(leader, second, third)
    assert leader.log.commit_lsn == lsn and not leader.leadership
    assert second.leadership or third.leadership
    leader.wait(10 * ELECTION_MAX_MS)
    assert not leader.raft.is_campaigning


def test_a_learner_that_never_heard_of_its_promotion_still_votes():
    leader, second, learner = new_nodes(2, learners=1)
    membership = leader.log.membership
    leader.change_membership(membership.including(replace(membership.members[2], voter=True)))
    exchange(leader, second)
    assert learner.peer in second.log.membership.voters and not learner.raft.is_voter
    learner.wait(ELECTION_MAX_MS)
    second.wait(ELECTION_MAX_MS)
    exchange(second, learner)
    assert second.leadership and second.leadership.is_established and learner.raft.is_voter
