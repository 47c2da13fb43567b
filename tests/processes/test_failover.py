import contextlib
import os
import re
import signal

import pytest

from tests.processes.cluster import wait_for
from tests.processes.load import Load
from tests.processes.switchboard import Switchboard
from xce.raft.messages import CHUNK_BYTES


@pytest.mark.parametrize(("controllers", "kills_at_once"), [(3, 1), (5, 2)])
def test_every_acknowledged_job_runs_once_while_primaries_are_killed(
    new_cluster, controllers, kills_at_once
):
    cluster = new_cluster(controllers).start(
        workers=2, settings='[persist]\nsnapshot_wal_size = "32K"'
    )
    with Load(cluster) as load:
        for _ in range(4 // kills_at_once):
            killed = []
            for _ in range(kills_at_once):
                killed.append(cluster.primary())
                cluster.kill(killed[-1])
                load.see_progress()
            for name in killed:
                cluster.start_controller(name)
            cluster.wait_until_healthy()


def test_a_frozen_primary_is_replaced_and_follows_when_it_wakes(new_cluster):
    cluster = new_cluster().start()
    with Load(cluster) as load:
        frozen = cluster.primary()
        cluster.signal(frozen, signal.SIGSTOP)
        load.see_progress(50)
        assert cluster.primary() != frozen
        cluster.signal(frozen, signal.SIGCONT)
        cluster.wait_until_healthy()


@pytest.mark.parametrize("controllers", [1, 3])
def test_a_restart_of_everything_keeps_the_queue_and_picks_running_jobs_up(
    new_cluster, controllers
):
    cluster = new_cluster(controllers).start(cpus=2)
    client, folder = cluster.client(), cluster.directory
    gated = 'echo start >> "$0.starts"; read line < "$0.gate"; echo "$line"; exit "$1"'
    for name in ("early", "late"):
        os.mkfifo(folder / f"{name}.gate")
    early = client.submit(["sh", "-c", gated, "early", "3"], cwd=folder)
    late = client.submit(["sh", "-c", gated, "late", "0"], cwd=folder)
    queued, held = client.submit(["true"]), client.submit(["true"], hold=True)
    wait_for(lambda: len(list(folder.glob("*.starts"))) == 2)

    for name in list(cluster.processes):
        cluster.kill(name)
    (folder / "early.gate").write_text("ended with nobody watching\n")
    for name in cluster.addresses:
        cluster.start_controller(name)
    states = [client.show(each).state for each in (early, late, queued, held)]
    assert states == ["running", "running", "pending", "held"]

    cluster.start_worker("w1")
    assert client.wait(early).exit_code == 3
    assert client.wait(queued).state == "succeeded"
    assert client.show(late).state == "running"
    (folder / "late.gate").write_text("ended later\n")
    assert (client.wait(late).state, client.logs(late)) == ("succeeded", b"ended later\n")
    assert [path.read_text() for path in folder.glob("*.starts")] == ["start\n"] * 2


def test_a_controller_behind_the_trimmed_log_catches_up_by_a_snapshot_of_many_chunks(new_cluster):
    cluster = new_cluster().start(workers=0, settings='[persist]\nsnapshot_wal_size = "256K"')
    client, (behind, other) = cluster.client(), cluster.standbys()
    cluster.kill(behind)
    ids, first_segment = [], min((cluster.data(other) / "wal").iterdir())
    # A new primary has never heard from the dead standby, and so keeps no log for it.
    old_primary = cluster.primary()
    cluster.kill(old_primary)
    cluster.start_controller(old_primary)
    while len(ids) < 60 or first_segment.exists():
        ids.append(
            client.submit(script=b"# %s\n" % os.urandom(25_000).hex().encode(), name=f"n{len(ids)}")
        )

    cluster.start_controller(behind)
    cluster.wait_until_healthy()
    pattern = r"installed a snapshot at LSN \d+ \((\d+) bytes"
    assert int(wait_for(lambda: re.search(pattern, cluster.log(behind)))[1]) > 30 * CHUNK_BYTES

    # With one peer gone, nothing commits without the controller that caught up.
    cluster.kill(next(name for name in cluster.standbys() if name != behind))
    ids.append(client.submit(["true"]))
    assert [job.id for job in client.jobs()] == ids


def test_a_controller_that_was_cut_off_returns_without_an_election(new_cluster):
    cluster = new_cluster()
    with contextlib.closing(Switchboard(cluster)) as switchboard:
        switchboard.start_controllers()
        cluster.wait_until_healthy()
        primary, cut = cluster.primary(), cluster.standbys()[0]
        term = cluster.status_of(primary).term

        switchboard.cut_off(cut)
        wait_for(lambda: (seen := cluster.status_of(cut)).fenced and seen.role == "candidate")
        assert cluster.status_of(cut).term == term
        switchboard.cut_off(None)
        cluster.wait_until_healthy()

        status = cluster.status()
        assert (status.primary, {each.term for each in status.controllers}) == (primary, {term})


def test_ctrlstatus_grades_the_cluster_and_without_a_quorum_reads_and_writes_exit_3(new_cluster):
    cluster = new_cluster().start(workers=0)
    job_id = cluster.client().submit(["true"])
    status = cluster.json("ctrlstatus", code=0)
    assert sorted(each["role"] for each in status["controllers"]) == [
        "primary",
        "standby",
        "standby",
    ]

    hung, dead = cluster.standbys()
    cluster.signal(hung, signal.SIGSTOP)
    status = cluster.json("ctrlstatus", code=1)
    assert [each["name"] for each in status["controllers"] if not each["reachable"]] == [hung]

    cluster.kill(dead)
    (survivor,) = set(cluster.addresses) - {hung, dead}
    wait_for(lambda: cluster.status_of(survivor).fenced)
    assert cluster.json("ctrlstatus", code=2)["primary"] is None
    for command in (["jobs"], ["show", job_id], ["submit", "true"]):
        refused = cluster.xce("--timeout", "1s", *command, code=3)
        assert refused.stdout == ""
    assert "did not take effect" in refused.stderr
    assert [job.id for job in cluster.client().jobs(stale=True)] == [job_id]

    cluster.signal(hung, signal.SIGCONT)
    assert [job["id"] for job in cluster.json("jobs")] == [job_id]


def test_a_silent_worker_becomes_unavailable_and_comes_back_with_its_job(new_cluster):
    settings = '[workers]\nheartbeat_interval = "100ms"\ninactive_heartbeat_count = 5'
    cluster = new_cluster(1).start(settings=settings)
    client = cluster.client()
    job_id = client.submit(["sh", "-c", "touch started; exec sleep 600"], cwd=cluster.directory)
    wait_for((cluster.directory / "started").exists)

    cluster.signal("w1", signal.SIGSTOP)
    cluster.wait_for_worker("w1", "unavailable")
    assert client.show(job_id).state == "unknown"
    cluster.signal("w1", signal.SIGCONT)
    job = wait_for(lambda: (seen := client.show(job_id)).state == "running" and seen)
    assert job.attempt == 1
