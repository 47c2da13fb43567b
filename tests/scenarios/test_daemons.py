"""What only real processes can show: threads, system calls, exit codes and the collector."""

import ast
import asyncio
import gc
import os
import re
import signal
import subprocess
import sys
import weakref
from pathlib import Path

import psutil
import pytest

import wal
import xce
from tests.processes.cluster import free_address, wait_for
from tests.simulator.cluster import SimulatedCluster
from xce.controller import host
from xce.controller.core.controller import Start
from xce.model.attempts import AttemptId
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
from xce.worker.core.history import Spawned
from xce.worker.keeper import procfs
from xce.worker.keeper.survivors import kill_survivors

MANY_JOBS = 50_000


def start_on_faulty_hosts(cluster):
    for name in cluster.addresses:
        cue(cluster, name, "").mkdir()
        script = Path(__file__).with_name("faulty_host.py")
        cluster.start_controller(name, prefix=[sys.executable, script, cue(cluster, name, "")])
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


def test_a_second_controller_on_a_directory_exits_having_written_nothing(new_cluster):
    cluster = new_cluster(1).start(workers=0)
    cluster.signal("c1", signal.SIGSTOP)
    first, directory = psutil.Process(cluster.processes["c1"].pid), cluster.data("c1")
    wait_for(lambda: first.status() == psutil.STATUS_STOPPED)
    # Recovery would delete this, so it shows whether the lock is asked for first.
    (directory / LOG / "left.partial").write_bytes(b"x")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}

    before, config = contents(), cluster.config.with_name("controller.toml")
    arguments = ("--name", "c1", "--data-dir", directory, "--listen", free_address())
    done = cluster.xce("controller", "--config", config, *arguments, code=1)
    assert "in use" in done.stderr and contents() == before


def test_a_new_keeper_spares_a_process_that_only_has_the_same_pid_as_a_job():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as process:
        ticks = procfs.process(process.pid).start_ticks
        marker = os.urandom(16).hex().encode()
        kill_survivors({marker}, (Spawned(AttemptId(1, 1), process.pid, ticks - 1),))
        assert process.poll() is None
        kill_survivors({marker}, (Spawned(AttemptId(1, 1), process.pid, ticks),))
        assert process.wait(60) == -signal.SIGKILL


def test_only_the_keeper_forks_and_it_has_no_threads():
    root, found = Path(xce.__file__).parent, set()
    for path in root.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            names = {getattr(node, field, None) for field in ("arg", "attr", "name", "module")}
            if names & {"preexec_fn", "fork", "multiprocessing", "ProcessPoolExecutor"}:
                found.add(str(path.relative_to(root)))
    assert found == {"worker/keeper/__main__.py", "worker/keeper/spawning.py"}
    sources = "".join(path.read_text() for path in (root / "worker/keeper").glob("*.py"))
    assert not re.search(r"import (threading|asyncio|_thread)|concurrent", sources)


def test_a_background_task_outlives_a_collection_and_its_error_ends_the_host(monkeypatch):
    async def dial(*arguments, **options):
        waited = asyncio.Event()
        wake = weakref.WeakMethod(waited.set)  # So that only the host keeps this task alive.
        asyncio.get_running_loop().call_soon(lambda: (gc.collect(), wake() and wake()()))
        await waited.wait()
        raise RuntimeError("a bug in a task")

    async def run():
        setup = SimulatedCluster().controllers["c1"].setup
        running = host.Host(setup, Start(damage="so that it only dials"), None, None)
        try:
            await asyncio.wait_for(running.ended, 60)
        finally:
            running.close()

    monkeypatch.setattr(host, "dial", dial)
    with pytest.raises(RuntimeError, match="a bug in a task"):
        asyncio.run(run())
