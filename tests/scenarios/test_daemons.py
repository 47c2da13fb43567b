"""What only real processes can show: threads, system calls, exit codes and the collector."""

import gc
import sys
from pathlib import Path

import psutil
import pytest

import wal
from tests.processes.cluster import wait_for
from xce.model.commands import SubmitJob, stamp
from xce.model.errors import NoPrimary
from xce.model.jobs import JobSpec
from xce.raft.effects import SnapshotPoint
from xce.raft.membership import Membership
from xce.state.apply import apply
from xce.state.image import Image
from xce.state.tables import State
from xce.storage.identity import LOG
from xce.storage.raft_log import entries_of
from xce.storage.snapshot_files import SnapshotFiles

MANY_JOBS = 50_000


def start_on_faulty_hosts(cluster):
    for name in cluster.addresses:
        cue(cluster, name, "").mkdir()
        host = Path(__file__).with_name("faulty_host.py")
        cluster.start_controller(name, prefix=[sys.executable, host, cue(cluster, name, "")])
    cluster.wait_until_healthy()


def cue(cluster, name, fault):
    return cluster.directory / f"{name}-cues" / fault


def term_of(cluster):
    return max(each.term for each in cluster.status().controllers)


def state_with(jobs):
    state = State()
    for lsn in range(1, jobs + 1):
        spec = JobSpec((b"make", b"%d" % lsn), name=f"job{lsn}", hold=lsn % 2 == 0)
        apply(state, lsn, stamp(SubmitJob(spec), at_ms=lsn))
    return state


def test_a_failed_sync_ends_the_daemon_with_one_message_and_no_acknowledgement(new_cluster):
    cluster = new_cluster(1)
    start_on_faulty_hosts(cluster)
    cluster.client().apply_config('[persist]\nwal_sync = "1m"')
    kept = cluster.client().submit(["true"])
    cue(cluster, "c1", "failing-sync").touch()
    with pytest.raises(NoPrimary):
        cluster.client(timeout=1).submit(["true"])
    assert cluster.processes.pop("c1").wait(60) == 1
    message = cluster.log("c1").splitlines()[-1]
    assert all(words in message for words in (".wal", "Input/output error", "Check the disk"))
    cluster.start_controller("c1")
    assert cluster.client().show(kept).state == "pending"


def test_a_hanging_sync_and_an_endless_snapshot_leave_the_loop_free_and_fork_nothing(new_cluster):
    cluster = new_cluster()
    start_on_faulty_hosts(cluster)
    client, primary, term = cluster.client(), cluster.primary(), term_of(cluster)
    cue(cluster, primary, "endless-snapshot").touch()
    client.apply_config('[persist]\nsnapshot_interval = "100ms"')
    wait_for(cue(cluster, primary, "endless-snapshot.struck").exists)
    cue(cluster, primary, "hanging-sync").touch()
    job_id = client.submit(["true"])
    wait_for(cue(cluster, primary, "hanging-sync.struck").exists)
    assert client.show(job_id).state == "pending"
    assert psutil.Process(cluster.processes[primary].pid).children() == []
    assert (cluster.primary(), term_of(cluster)) == (primary, term)


def test_restoring_saving_and_listing_a_large_state_causes_no_election(new_cluster):
    cluster = new_cluster().start(workers=0)
    for name in cluster.addresses:
        cluster.kill(name)
    entries, state = entries_of(wal.read_log(cluster.data("c1") / LOG)), state_with(MANY_JOBS)
    point = SnapshotPoint(state.lsn, entries[-1].term, Membership.decode(entries[0].payload))
    for name in ("c1", "c2"):
        SnapshotFiles(cluster.data(name), wal.OS_FILES).save(point, Image.of(state))
        cluster.start_controller(name)
    client, primary = cluster.client(), cluster.primary()
    term = cluster.status_of(primary).term

    cluster.start_controller("c3")
    wait_for(lambda: "installed a snapshot" in cluster.log("c3"))
    client.apply_config('[persist]\nsnapshot_interval = "100ms"')
    assert sum(1 for _ in client.jobs()) == MANY_JOBS
    wait_for(lambda: all(each.snapshot_lsn > state.lsn for each in cluster.status().controllers))
    assert (cluster.primary(), term_of(cluster)) == (primary, term)


def test_jobs_give_the_garbage_collector_next_to_nothing_to_visit():
    def tracked():
        gc.collect()
        return len(gc.get_objects())

    before, state = tracked(), state_with(10_000)
    assert tracked() - before < len(state.jobs.rows) // 20
