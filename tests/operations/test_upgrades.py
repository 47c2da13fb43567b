"""A made-up version 2, in which `Mark` is a new kind of entry."""

import dataclasses

import pytest

from tests.simulator.cluster import SimulatedCluster
from xce.model import commands
from xce.model.admin_messages import AddMember, Digest, TakeDigest, TakeSnapshot
from xce.model.errors import Status
from xce.model.jobs import JobState
from xce.state import image


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setitem(commands.INTRODUCED_IN, commands.Mark, 2)
    return SimulatedCluster().start(workers=1)


def restart(controller, version):
    controller.crash()
    controller.setup = dataclasses.replace(controller.setup, state_version=version)
    controller.start()


def upgrade(cluster, *names):
    for name in names:
        restart(cluster.controllers[name], 2)
        cluster.settle()
        assert cluster.finish(cluster.submit()).state is JobState.SUCCEEDED


def test_a_new_kind_of_entry_is_used_only_once_every_controller_knows_it(cluster):
    upgrade(cluster, "c1", "c2")
    cluster.controllers["c3"].crash()
    cluster.world.run_for(5000)
    assert cluster.client.call(TakeDigest()).status is Status.UNSUPPORTED

    upgrade(cluster, "c3")
    cluster.settle()
    assert [each.status.state_version for each in cluster.controllers.values()] == [2, 2, 2]
    assert isinstance(cluster.client.call(TakeDigest()), Digest)


def test_a_controller_may_go_back_until_the_cluster_has_moved_on(cluster):
    upgrade(cluster, "c1", "c2")
    restart(cluster.controllers["c1"], 1)
    cluster.settle()
    assert cluster.checker.state.version == 1


@pytest.mark.parametrize("in_a_snapshot", [False, True])
def test_an_older_release_refuses_newer_data_by_name_and_leaves_it_untouched(
    cluster, in_a_snapshot
):
    upgrade(cluster, "c1", "c2", "c3")
    controller = cluster.primary
    if in_a_snapshot:
        cluster.client.call(TakeSnapshot())
    controller.crash()
    before = controller.files.contents()
    restart(controller, 1)
    assert f"version 2, and this release knows up to {image.STATE_VERSION}" in controller.failure
    assert controller.files.contents() == before


def test_an_older_release_cannot_join_a_cluster_that_has_moved_on(cluster):
    upgrade(cluster, "c1", "c2", "c3")
    newcomer = cluster.new_controller("c4")
    newcomer.start()
    cluster.client.call(AddMember("c4", newcomer.setup.address))
    cluster.until(lambda: any("upgrade XCE there" in note for note in newcomer.notes))
    cluster.world.run_for(3000)
    assert newcomer.raft.log.last_lsn == 0
