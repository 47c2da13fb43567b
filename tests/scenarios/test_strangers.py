"""Peers, workers and directories that belong to another cluster or another controller."""

import dataclasses

import pytest

from tests.scenarios.staging import Line, Tap, noted, started
from tests.simulator.controller import DATA
from xce.model.errors import Refusal, Status
from xce.model.messages import PeerHello
from xce.model.worker_messages import Join
from xce.model.workers import HostFacts
from xce.raft.messages import Append


def test_a_peer_of_another_cluster_is_refused_before_its_higher_term_is_seen():
    cluster = started()
    primary, replaced = cluster.primary, cluster.standbys[0]
    term = primary.raft.term
    replaced.crash()
    stranger, tap = cluster.new_controller(replaced.name, cluster_id="another"), Tap(cluster)
    stranger.start()
    stranger.raft.term = 50
    cluster.world.run_for(3000)
    for source, target in ((primary, stranger), (stranger, primary)):
        statuses = {each.body.status for each in tap.sent(Refusal, source, target)}
        assert statuses == {Status.WRONG_CLUSTER}
    assert noted(primary, "belongs to the cluster")
    assert (cluster.primary, primary.raft.term) == (primary, term)
    assert stranger.raft.log.last_lsn == 0


def test_a_controller_that_answers_at_anothers_address_is_not_taken_for_it():
    cluster = started()
    primary, (gone, other) = cluster.primary, cluster.standbys
    gone.crash()
    cluster.network.listeners[gone.setup.address] = other
    cluster.world.run_for(50)
    tap = Tap(cluster)
    cluster.world.run_for(1000)
    assert noted(primary, f"{gone.setup.address}: the controller there is {other.name}")
    incarnations = {each.body.incarnation for each in tap.sent(Append, primary, other)}
    assert incarnations == {other.raft.me.incarnation} and tap.sent(PeerHello, primary) == []


def test_a_worker_of_another_cluster_is_refused():
    cluster = started()
    line = Line(cluster, cluster.primary, "worker", cluster_id="another")
    assert line.ask(Join(HostFacts(1, 1), "journal")).status is Status.WRONG_CLUSTER
    cluster.until(lambda: not line.is_open)
    assert cluster.primary.state.workers == {}


@pytest.mark.parametrize(
    ("change", "words"),
    [({"cluster_id": "another"}, "another cluster"), ({"name": "c9"}, "controller c1, not c9")],
)
def test_the_directory_of_another_cluster_or_controller_is_refused_untouched(change, words):
    node = started(1).primary
    node.crash()
    before, node.setup = node.files.contents(DATA), dataclasses.replace(node.setup, **change)
    node.start()
    assert not node.is_up and words in node.failure
    assert node.files.contents(DATA) == before
