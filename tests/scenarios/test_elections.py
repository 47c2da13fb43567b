"""Who leads, and when that changes, on the simulated cluster."""

import itertools

import pytest

from tests.scenarios.staging import (
    Tap,
    cut_from_peers,
    drop,
    hand_over,
    in_the_middle_of_a_write,
    lose_power_now,
    started,
)
from tests.simulator.cluster import SimulatedCluster
from xce.model.messages import Submit, Submitted
from xce.raft.messages import Append, PreVote, PreVoteReply, TakeOver, VoteReply
from xce.raft.timing import ELECTION_MAX_MS, ELECTION_MIN_MS, HANDOVER_MS, HEARTBEAT_MS


def terms_and_votes(cluster):
    return [(each.raft.term, each.raft.voted_for) for each in cluster.controllers.values()]


@pytest.mark.parametrize("seed", range(5))
def test_all_lose_power_in_an_election_and_remember_their_votes(seed):
    cluster = started(seed=seed)
    tap, survivors = Tap(cluster), cluster.standbys
    cluster.primary.crash(power=True)
    cluster.until(lambda: any(each.body.granted for each in tap.sent(VoteReply)))
    votes = [(each.raft.term, each.raft.voted_for) for each in survivors]
    assert votes[0] == votes[1] and votes[0][1] and cluster.primary is None
    for node in survivors:
        lose_power_now(node)
    for node in cluster.controllers.values():
        node.start()
    assert [(each.raft.term, each.raft.voted_for) for each in survivors] == votes
    assert cluster.elect().raft.term > votes[0][0]


@pytest.mark.parametrize("is_isolated", [True, False], ids=["isolated", "one link"])
def test_a_standby_that_cannot_hear_the_primary_changes_no_term_or_vote(is_isolated):
    cluster = started()
    primary, (lonely, other) = cluster.primary, cluster.standbys
    before, tap = terms_and_votes(cluster), Tap(cluster)
    if is_isolated:
        cluster.isolate(lonely)
    else:
        cluster.network.cut(primary.name, lonely.name)
    cluster.world.run_for(1900)
    assert len(tap.sent(PreVote, lonely, other)) >= 2
    cluster.network.heal()
    cluster.world.run_for(2000)
    answers = tap.sent(PreVoteReply, other, lonely)
    assert answers and not any(each.body.granted for each in answers)
    assert cluster.is_settled() and cluster.primary is primary
    assert terms_and_votes(cluster) == before


def test_a_primary_that_can_send_but_not_receive_steps_down_and_falls_silent():
    cluster = started()
    deaf, standbys = cluster.primary, cluster.standbys
    for node in standbys:
        cluster.network.cut(node.name, deaf.name, one_way=True)
    cluster.world.run_for(ELECTION_MAX_MS - 2 * HEARTBEAT_MS)
    assert deaf.is_primary and all(node.raft.leader == deaf.name for node in standbys)
    cluster.until(lambda: not deaf.is_primary, within_ms=3 * HEARTBEAT_MS)
    tap = Tap(cluster)
    cluster.elect(besides=deaf, within_ms=2 * ELECTION_MAX_MS)
    assert cluster.submit()
    assert tap.sent(Append, deaf) == []


@pytest.mark.parametrize("which", [0, 1])
def test_one_standby_that_sees_the_primarys_connection_refused_deposes_nobody(which):
    cluster = started()
    primary, observer, other = cluster.primary, cluster.standbys[which], cluster.standbys[1 - which]
    before, tap, network = terms_and_votes(cluster), Tap(cluster), cluster.network
    network.filters.append(lambda *route: route[:2] == (primary.name, observer.name))
    del network.listeners[primary.setup.address]
    for end in list(observer.ends.values()):
        if end.peer.process is primary:
            network.reset(end)
    cluster.until(lambda: tap.sent(PreVoteReply, other, observer), within_ms=30)
    assert (observer.raft.leader, other.raft.leader) == (None, primary.name)
    cluster.world.run_for(2000)
    assert cluster.primary is primary and terms_and_votes(cluster) == before


@pytest.mark.parametrize("controllers", [3, 5])
def test_a_crashed_primary_is_replaced_within_100_ms_without_a_split_vote(controllers):
    unequal_logs = 0
    for seed in range(60):
        cluster = in_the_middle_of_a_write(controllers, seed)
        old, began = cluster.primary, cluster.world.now
        unequal_logs += len({node.raft.log.last_lsn for node in cluster.standbys}) > 1
        old.crash()
        assert cluster.elect().raft.term == old.raft.term + 1, seed
        assert cluster.world.now - began <= 100, seed
    assert unequal_logs > 5


@pytest.mark.parametrize("controllers", [3, 5])
@pytest.mark.parametrize("power", [False, True], ids=["crash", "silence"])
def test_elections_end_when_every_sync_takes_500_ms(controllers, power):
    for seed in range(4):
        cluster = SimulatedCluster(controllers, seed)
        for node in cluster.controllers.values():
            node.sync_ms = (500, 500)
        first = cluster.start().submit()
        cluster.primary.crash(power=power)
        new = cluster.elect(within_ms=15_000)
        term = new.raft.term
        assert [cluster.submit(), cluster.submit()] == [first + 1, first + 2]
        assert new.status.slow_syncs and (cluster.primary, new.raft.term) == (new, term)


def test_a_standby_that_was_down_for_long_is_redialled_as_soon_as_it_calls():
    cluster = started()
    primary, standby, world = cluster.primary, cluster.standbys[0], cluster.world
    before, dials, dial = terms_and_votes(cluster), [], cluster.network.dial

    def record(process, number, address):
        if process is primary:
            dials.append(world.now)
        dial(process, number, address)

    cluster.network.dial = record
    standby.crash()
    world.run_for(20_000)
    pauses = [later - earlier for earlier, later in itertools.pairwise(dials)]
    assert 50 < pauses[-1] == max(pauses) < ELECTION_MIN_MS
    count = len(dials)
    cluster.until(lambda: len(dials) > count)
    world.run_for(10)  # That dial has been refused, so a whole pause lies ahead.
    standby.start()
    cluster.until(lambda: len(dials) > count + 1, within_ms=10)
    world.run_for(2000)
    assert cluster.is_settled() and terms_and_votes(cluster) == before


def test_a_handover_that_gets_no_answer_ends_at_its_deadline_and_lets_writes_through():
    cluster = started()
    primary, tap = cluster.primary, Tap(cluster)
    drop(cluster, TakeOver)
    hand_over(primary, cluster.standbys[0])
    write = cluster.client.begin(Submit(cluster.spec()))
    cluster.world.run_for(HANDOVER_MS - 10)
    assert tap.sent(TakeOver) and not write.is_done
    cluster.until(lambda: write.is_done, within_ms=2 * HEARTBEAT_MS)
    assert isinstance(write.result, Submitted) and cluster.primary is primary


def test_a_handover_that_was_interrupted_is_forgotten_when_the_role_comes_back():
    cluster = started()
    first, began = cluster.primary, cluster.world.now
    drop(cluster, TakeOver)
    hand_over(first, cluster.standbys[0])
    cut_from_peers(cluster, first)
    assert first.raft.leadership.successor
    second = cluster.elect(besides=first)
    cluster.network.heal()
    cluster.settle()
    hand_over(second, first)
    assert cluster.elect(besides=second) is first
    tap = Tap(cluster)
    assert cluster.submit()
    assert cluster.world.now < began + HANDOVER_MS
    cluster.world.run_for(HANDOVER_MS)
    assert cluster.primary is first and tap.sent(TakeOver) == []
