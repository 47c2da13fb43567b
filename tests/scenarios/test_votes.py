"""Terms and votes, on bare nodes."""

from tests.scenarios.bench import HISTORY, Node, elect, exchange, new_nodes, without_entries
from xce.raft.membership import Peer
from xce.raft.messages import PreVote, PreVoteReply, Vote, VoteReply
from xce.raft.timing import ELECTION_MAX_MS, ELECTION_MIN_MS


def test_no_vote_is_asked_for_or_given_before_one_record_holds_it_with_its_term():
    _, candidate, voter = new_nodes(3)
    candidate.stand()
    assert candidate.take(voter) == []
    candidate.sync()
    assert (candidate.hard_state.term, candidate.hard_state.voted_for) == (3, candidate.peer)

    (ask,) = candidate.deliver(voter)
    voter.receive(candidate, ask)  # A repeat must not get ahead of the sync either.
    assert voter.take(candidate) == []
    voter.sync()
    assert (voter.hard_state.term, voter.hard_state.voted_for) == (3, candidate.peer)
    assert voter.take(candidate) == [VoteReply(3, True)]


def test_a_voter_that_restarts_in_an_election_gives_no_second_vote():
    first, second, voter = new_nodes(3)
    elect(first, voter, edit=without_entries)
    voter.restart()
    second.stand()
    second.sync()
    assert first.raft.term == second.raft.term and second.log.last_lsn == voter.log.last_lsn
    second.deliver(voter)
    assert voter.deliver(second) == [VoteReply(3, False)]
    assert not second.leadership


def test_a_candidate_that_lacks_a_committed_entry_gets_no_vote():
    leader, holder, lacking = new_nodes(3)
    lsn = leader.propose(b"kept")
    exchange(leader, holder)
    assert leader.log.commit_lsn == lsn > lacking.log.last_lsn
    lacking.stand()
    exchange(lacking, holder)
    assert (holder.raft.term, holder.raft.voted_for, lacking.leadership) == (3, None, None)


def test_a_longer_log_of_an_earlier_term_gets_no_vote():
    old, new, voter = new_nodes(3)
    for payload in (b"a", b"b", b"c"):
        old.propose(payload)
    exchange(old)
    elect(new, voter)
    assert old.log.last_lsn > voter.log.last_lsn
    voter.receive(old, Vote(4, HISTORY, old.log.last_lsn, old.log.last_term))
    assert voter.take(old) == [VoteReply(4, False)]


def test_a_pre_vote_is_refused_while_a_leader_is_heard_and_never_changes_a_term_or_vote():
    leader, asker, voter = new_nodes(3)
    before = (voter.raft.term, voter.raft.voted_for)
    ask = PreVote(3, HISTORY, asker.log.last_lsn, asker.log.last_term)
    for node in (leader, voter):
        node.receive(asker, ask)
        assert node.take(asker) == [PreVoteReply(2, False)]
    voter.now += ELECTION_MIN_MS
    voter.receive(asker, ask)
    assert voter.take(asker)[0] == PreVoteReply(3, True)
    assert (voter.raft.term, voter.raft.voted_for) == before


def test_the_survivor_with_the_longer_log_adopts_the_others_higher_term_and_wins():
    leader, longer, higher = new_nodes(3)
    leader.propose(b"kept")
    exchange(leader, longer)
    for _ in range(3):
        higher.stand()
        exchange(higher)
    assert (longer.raft.term, higher.raft.term) == (2, 5)
    assert longer.log.last_lsn > higher.log.last_lsn

    longer.wait(ELECTION_MAX_MS)
    longer.deliver(higher)
    assert higher.deliver(longer) == [PreVoteReply(5, False)]
    assert longer.raft.term == 5
    longer.wait(ELECTION_MAX_MS)
    exchange(longer, higher)
    assert longer.leadership and higher.payloads == [b"kept"]


def test_the_vote_of_a_wiped_member_elects_nobody():
    leader, holder, lacking = new_nodes(3)
    lsn = leader.propose(b"kept")
    exchange(leader, holder)
    assert leader.log.commit_lsn == lsn
    wiped = Node(Peer(holder.name, 99), [])
    lacking.stand()
    exchange(lacking, wiped)
    assert wiped.hard_state.voted_for == lacking.peer
    assert not lacking.leadership
