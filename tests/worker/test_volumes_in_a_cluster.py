"""A framework's persistent volume from its making to its end, on real processes."""

import signal
from pathlib import Path

from tests.processes.cluster import wait_for
from tests.processes.conftest import new_cluster, own_state_directory  # noqa: F401
from xce.worker.keeper_control import find_keeper


def run_task(client, session, name, text):
    def offer():
        return next((each for each in client.loans() if each.kind == "offer"), None)

    step = {"launch": name, "shell": text, "cwd": "/", "persistent": ["data"]}
    client.revive_offers(session)
    (launched,) = client.accept_offers(session, wait_for(offer).id, step)
    assert launched.problem is None
    client.suppress_offers(session)
    assert client.wait(launched.job_id, timeout=60).state == "succeeded"
    return client.logs(launched.job_id).decode()


def test_it_outlives_its_task_and_its_worker_until_it_is_destroyed(new_cluster):  # noqa: F811
    cluster = new_cluster(controllers=1)
    cluster.start_worker("w1", "--cpus", 2, "--resource", "disk=100", wait=False)
    settings = '[workers]\nheartbeat_interval = "100ms"\ninactive_heartbeat_count = 600\n'
    client = cluster.start(workers=0, settings=settings).client()
    (role,) = {each.user for each in client.tokens() if each.role == "admin"}
    client.create_volume(role, "w1", "data", size="10M")
    session = client.register("framework", "store", role=role)
    text = "echo kept > $XCE_VOLUME_DATA/note; echo $XCE_VOLUME_DATA"
    path = Path(run_task(client, session, "writer", text).strip())

    assert cluster.kill("w1", signal.SIGTERM) == 0
    assert find_keeper(cluster.data("w1")) is None
    cluster.start_worker("w1")
    assert run_task(client, session, "reader", "cat $XCE_VOLUME_DATA/note") == "kept\n"

    client.destroy_volume(role, "w1", "data")
    wait_for(lambda: all(each.kind != "volume" for each in client.loans()))
    assert path.parent == cluster.data("w1") / "volumes" and not list(path.parent.iterdir())
