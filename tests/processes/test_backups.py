import os
import stat

import psutil
import pytest

from tests.processes.cluster import wait_for
from xce import InvalidInput, Refused
from xce.model import limits


def test_a_restore_survives_a_failover_stops_what_runs_and_reuses_no_id(new_cluster):
    cluster = new_cluster().start(settings="[queues.normal]\n[queues.old]")
    client, folder = cluster.client(), cluster.directory
    done = client.wait(client.submit(["true"])).id
    running = client.submit(
        shell="echo $$ >> pids; [ $XCE_ATTEMPT = 1 ] && exec sleep 600; true", cwd=folder
    )
    # Large enough that the file takes several chunks, and its blobs several blocks.
    large = [
        client.submit(script=b"#%s" % os.urandom(400_000).hex().encode(), hold=True)
        for _ in range(3)
    ]
    pid = int(wait_for(lambda: (folder / "pids").exists() and (folder / "pids").read_text()))
    backup_id = cluster.xce("backup", "create").stdout.strip()
    later = client.submit(["true"], hold=True)
    client.apply_config("")

    wait_for(lambda: len(list(folder.glob(f"c?/backups/{backup_id}.backup"))) == 3)
    cluster.kill(cluster.primary())
    assert cluster.json("backup", "stage", backup_id)["held"] == 4
    assert [(each["id"], each["staged"]) for each in cluster.json("backup", "list")] == [
        (backup_id, True)
    ]
    client.drop_staged(large[0])
    assert client.show(running).state == "running"

    client.snapshot()
    for name in cluster.addresses:
        if name in cluster.processes:
            cluster.kill(name)
        cluster.start_controller(name)
    staged = [(job["id"], job["state"]) for job in cluster.json("backup", "query")]
    assert staged == [
        (done, "succeeded"),
        (running, "held"),
        (large[1], "held"),
        (large[2], "held"),
    ]

    assert cluster.json("backup", "commit")["dropped"] == 1
    assert [(job.id, job.state) for job in client.jobs(all=True)] == staged
    assert "old" in [queue.name for queue in client.queues()]
    wait_for(lambda: not psutil.pid_exists(pid), "the worker to stop the old attempt")
    assert int(client.submit(["true"])) == int(later) + 1
    client.release(running, large[1])
    assert [(job.state, job.attempt) for job in client.wait_all([running, large[1]])] == [
        ("succeeded", limits.ATTEMPTS + 1)  # Past any number that the replaced state could give.
    ] * 2
    assert client.verify().ok


def test_wrong_steps_are_refused_and_change_nothing(cluster, tmp_path):
    client, path = cluster.client(), tmp_path / "copy"
    job_id = client.submit(["true"], hold=True)
    for step in (client.commit_backup, client.abort_backup, lambda: client.jobs(staged=True)):
        with pytest.raises(Refused, match="no backup is staged"):
            step()
    with pytest.raises(Refused, match="has no backup 'yesterday'"):
        client.stage_backup("yesterday")
    with pytest.raises(InvalidInput, match="There is no file"):
        client.stage_backup(path)

    client.create_backup(path)
    content = path.read_bytes()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with pytest.raises(InvalidInput, match="already exists"):
        client.create_backup(path)
    for broken in (content[:-1], content[:200] + b"?" + content[201:], b"", b"not a backup at all"):
        (tmp_path / "broken").write_bytes(broken)
        with pytest.raises(InvalidInput, match="is not a backup, or is damaged at byte"):
            client.stage_backup(tmp_path / "broken")

    client.stage_backup(path)
    with pytest.raises(Refused, match="already staged"):
        client.stage_backup(path)
    with pytest.raises(Refused, match="has no job 999"):
        client.drop_staged(job_id, 999)
    assert cluster.json("backup", "abort")["dropped"] == 0
    assert client.show(job_id).reason == f"held by {client.show(job_id).user}"
    assert not any(each.staged for each in client.backups())
