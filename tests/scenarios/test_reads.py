"""A read sees every write that was acknowledged before it, or fails."""

import pytest

from tests.scenarios.bench import elect, exchange, new_nodes
from tests.scenarios.staging import (
    Line,
    cut_from_peers,
    drop_entries,
    lose_power_now,
    started,
    usurp,
)
from xce.model.errors import Status
from xce.model.messages import ListJobs, ListQueues, ListWorkers, Ping, ShowConfig, Submit
from xce.raft.timing import HEARTBEAT_MS

REFUSALS = (Status.NOT_PRIMARY, Status.FENCED)


@pytest.mark.parametrize("read", [ListJobs(), ListWorkers(), ListQueues(), ShowConfig()])
def test_a_cut_off_primary_that_has_been_replaced_answers_only_stale_reads(read):
    cluster = started()
    old = cluster.primary
    line = Line(cluster, old)
    cut_from_peers(cluster, old)
    Line(cluster, usurp(cluster, old)).ask(Submit(cluster.spec()))
    seq = line.send(read)
    page = line.ask(ListJobs(stale=True))
    assert old.is_primary and cluster.checker.jobs
    assert (page.jobs, page.stale) == ((), True)
    assert line.answer(seq).status in REFUSALS


def test_a_primary_that_wakes_from_a_pause_refuses_the_read_that_waited_for_it():
    cluster = started()
    old = cluster.primary
    line = Line(cluster, old)
    line.ask(Ping())
    old.freeze()
    cut_from_peers(cluster, old)
    cluster.elect(besides=old)
    cluster.submit()
    seq = line.send(ListJobs())
    cluster.world.run_for(5)
    old.thaw()
    cluster.world.run_for(1)
    assert old.is_primary
    assert line.answer(seq).status in REFUSALS


@pytest.mark.parametrize("restart", [False, True], ids=["new", "restarted"])
def test_a_read_is_held_until_the_new_primary_has_applied_its_own_first_entry(restart):
    cluster = started()
    nodes, job_id = cluster.controllers.values(), cluster.submit()
    drop_entries(cluster)
    if restart:
        for node in nodes:
            lose_power_now(node)
        for node in nodes:
            node.start()
    else:
        cluster.primary.crash()
    cluster.until(lambda: any(node.is_up and node.raft.leadership for node in nodes))
    new = next(node for node in nodes if node.is_up and node.raft.leadership)
    line, leadership = Line(cluster, new), new.raft.leadership
    seq, round = line.send(ListJobs()), leadership.next_round(urgent=False)
    cluster.world.run_for(5 * HEARTBEAT_MS)
    assert leadership.confirmed_round > round + 1 and job_id not in new.state.jobs.rows
    assert seq not in line.answers
    cluster.network.heal()
    assert [job.id for job in line.answer(seq).jobs] == [job_id]


def test_a_delayed_heartbeat_reply_confirms_no_read_that_came_later():
    leader, follower, _ = new_nodes(3)
    first = leader.leadership.next_round(urgent=True)
    leader.flush()
    leader.deliver(follower)
    delayed = follower.take(leader)
    retried = leader.leadership.next_round(urgent=True)
    leader.flush()
    leader.receive(follower, *delayed, *delayed)
    assert first <= leader.leadership.confirmed_round < retried
    exchange(leader, follower)
    assert leader.leadership.confirmed_round == retried


def test_a_heartbeat_of_an_earlier_term_confirms_no_read_whatever_its_round():
    leader, follower, _ = new_nodes(3)
    for _ in range(5):
        leader.wait(HEARTBEAT_MS)
    heartbeats = leader.deliver(follower)
    delayed = follower.take(leader)
    elect(leader, follower)
    round = leader.leadership.next_round(urgent=True)
    leader.flush()
    assert delayed[-1].round > round
    leader.receive(follower, *delayed)
    follower.receive(leader, *heartbeats)
    assert follower.deliver(leader)
    assert leader.leadership.confirmed_round < round
