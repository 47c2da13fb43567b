import asyncio
import shutil
import signal

import pytest

from tests.processes.cluster import free_address
from tests.processes.load import Load
from xce import AsyncClient, Refused


def add(cluster, client, name):
    cluster.addresses[name] = free_address()
    client.add_controller(name, cluster.addresses[name])
    cluster.start_controller(name)


def members(cluster):
    cluster.wait_until_healthy()
    return sorted(each.name for each in cluster.status().controllers)


def test_a_cluster_grows_to_five_and_shrinks_to_three_under_load_leaving_its_founder(new_cluster):
    cluster = new_cluster(1).start(settings='[persist]\nsnapshot_wal_size = "16K"')
    with Load(cluster) as load, cluster.client() as admin:
        for names in (["c2", "c3"], ["c4", "c5"]):
            for name in names:
                add(cluster, admin, name)
            assert members(cluster) == sorted(cluster.addresses)
            load.see_progress()
        assert cluster.primary() == "c1"
        for name in ("c1", "c2"):
            cluster.xce("cluster", "remove", name)
            cluster.kill(name)
            load.see_progress()

        # Every file names c1 alone, so all of these must go by what they have learned.
        assert members(cluster) == ["c3", "c4", "c5"]
        for name in ("w1", "c3"):
            cluster.kill(name)
        cluster.start_controller("c3")
        cluster.start_worker("w1")
        assert cluster.xce("run", "echo", "found").stdout == "found\n"
    assert cluster.json("cluster", "verify")["ok"]


def test_a_dead_controller_is_replaced_and_a_change_that_would_lose_the_quorum_is_refused(
    new_cluster,
):
    cluster = new_cluster().start(workers=0)
    client, (dead, alive) = cluster.client(), cluster.standbys()
    job_id = client.submit(["true"])
    cluster.kill(dead)
    assert not client.verify().ok

    refused = cluster.xce("cluster", "remove", alive, code=1)
    assert f"no quorum, since there is no answer from {dead}" in refused.stderr
    assert "does not answer" in cluster.xce("cluster", "transfer", dead, code=1).stderr
    with pytest.raises(Refused, match="no controller 'c9'"):
        client.remove_controller("c9")
    with pytest.raises(Refused, match="already a member"):
        client.add_controller("c4", cluster.addresses[alive])

    client.remove_controller(dead)
    shutil.rmtree(cluster.data(dead))
    add(cluster, client, dead)  # At a new address, while controller.toml still has the old.
    assert members(cluster) == ["c1", "c2", "c3"]
    cluster.kill(dead)
    cluster.start_controller(dead)
    cluster.wait_until_healthy()

    async def hand_over():
        async with AsyncClient(cluster.config, timeout=60) as awaited:
            await awaited.transfer_primary(dead)
            return (await awaited.status()).primary, [job.id for job in await awaited.jobs()]

    assert asyncio.run(hand_over()) == (dead, [job_id])


def test_a_primary_hands_over_before_sigterm_ends_it(new_cluster):
    cluster = new_cluster().start(workers=0)
    leaving = cluster.primary()
    assert cluster.kill(leaving, signal.SIGTERM) == 0
    last_words = cluster.log(leaving).partition("handing over to ")[2]
    assert f"the primary is {cluster.primary()}" in last_words


def test_damage_is_named_offline_and_repaired_unaided_and_so_is_an_empty_directory(new_cluster):
    cluster = new_cluster().start(workers=0)
    client = cluster.client()
    ids = [
        client.submit(["echo", f"needle{number}"], env={"SECRET": "hunter2"}) for number in range(5)
    ]
    assert client.verify().ok
    cluster.kill("c1", signal.SIGTERM)
    data = cluster.data("c1")
    assert cluster.json("wal", "verify", data)["ok"]
    dump = cluster.xce("wal", "dump", data).stdout
    assert "needle4" in dump and "hunter2" not in dump

    (segment,) = (data / "wal").iterdir()
    content = segment.read_bytes()
    segment.write_bytes(content.replace(b"needle2", b"noodle2"))
    (damage,) = cluster.json("wal", "verify", data, code=1)["damage"]
    assert damage["file"] == str(segment)
    assert content.index(b"needle0") < damage["offset"] < content.index(b"needle2")
    assert "needle2" not in cluster.xce("wal", "dump", data, code=1).stdout

    cluster.start_controller("c1")
    cluster.wait_until_healthy()
    assert f"{segment}, byte {damage['offset']}" in cluster.log("c1")
    assert b"noodle2" in (data / "damaged-1" / "wal" / segment.name).read_bytes()

    cluster.kill("c2")
    shutil.rmtree(cluster.data("c2"))
    cluster.start_controller("c2")
    cluster.wait_until_healthy()
    cluster.kill("c3")
    assert [job.id for job in client.jobs()] == ids


def test_a_lone_controller_with_damage_says_what_and_where_and_changes_nothing(new_cluster):
    cluster = new_cluster(1).start(workers=0)
    client = cluster.client()
    for word in ("first", "needle", "last"):
        client.submit(["echo", word])
    cluster.kill("c1", signal.SIGTERM)
    (segment,) = (cluster.data("c1") / "wal").iterdir()
    segment.write_bytes(damaged := segment.read_bytes().replace(b"needle", b"noodle"))

    cluster.start_controller("c1")
    assert cluster.processes["c1"].wait(60) == 1
    assert f"{segment}, byte" in cluster.log("c1").partition("Error: ")[2]
    assert segment.read_bytes() == damaged

    backup = cluster.directory / "salvaged"
    made = cluster.xce("backup", "create", "--from", cluster.data("c1"), "-o", backup, "--json")
    assert '"jobs": 1' in made.stdout and "may stop short" in made.stderr
