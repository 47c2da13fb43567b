"""Clients go on through the loss of a primary or a worker."""

import contextlib
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.client.awaited import Awaited
from tests.processes.cluster import XCE, wait_for
from xce import Client


@contextlib.contextmanager
def losing_the_primary(cluster, how):
    name = cluster.primary()
    if how == "killed":
        cluster.kill(name)
    else:
        cluster.signal(name, signal.SIGSTOP)
    try:
        yield
    finally:
        if how == "killed":
            cluster.start_controller(name)
        else:
            cluster.signal(name, signal.SIGCONT)
        cluster.wait_until_healthy()


@pytest.fixture
def gated(tmp_path):
    """A shell line that prints, waits for the returned function to be called, and prints again."""
    gate = tmp_path / "gate"
    os.mkfifo(gate)
    return f"echo before; cat {gate}; exit 5", lambda: gate.write_text("after\n")


@pytest.mark.parametrize("how", ["killed", "frozen"])
def test_submits_waits_and_logs_go_on_through_a_failover(cluster, gated, how):
    line, open_gate = gated
    shared, stop, counts = cluster.client(), threading.Event(), {}
    job_id = shared.submit(shell=line)

    def keep_submitting(kind):
        ids = []
        with contextlib.closing(kind(cluster.config, timeout=60)) as client:
            while not stop.wait(0.002):
                ids.append(client.submit(["true"], name=how, hold=True))
                counts[kind] = len(ids)
        return ids

    with ThreadPoolExecutor(3) as pool, contextlib.closing(Awaited(cluster.config)) as awaited:
        try:
            waiting = pool.submit(shared.wait, job_id)
            loads = [pool.submit(keep_submitting, kind) for kind in (Client, Awaited)]
            followers = [shared.follow(job_id), awaited.follow(job_id)]
            assert [next(follower) for follower in followers] == [b"before\n"] * 2
            wait_for(lambda: len(counts) == 2)
            with losing_the_primary(cluster, how):
                before = dict(counts)
                wait_for(lambda: all(counts[kind] > before[kind] + 5 for kind in before))
                stop.set()
                open_gate()
                assert [b"".join(follower) for follower in followers] == [b"after\n"] * 2
                assert waiting.result().exit_code == 5
        finally:
            stop.set()
            shared.close()
    acknowledged = sorted((each for load in loads for each in load.result()), key=int)
    assert [job.id for job in cluster.client().jobs(name=how)] == acknowledged


def test_run_goes_on_through_a_failover_and_a_restart_of_the_worker(cluster, gated):
    line, open_gate = gated
    command = [*XCE, "run", "--shell", line]
    with subprocess.Popen(command, env=cluster.environment(), stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"before\n"
            cluster.kill("w1")
            with losing_the_primary(cluster, "killed"):
                open_gate()
                cluster.start_worker("w1")
            assert (process.stdout.read(), process.wait()) == (b"after\n", 5)
        finally:
            process.kill()


def test_a_wrong_token_is_one_message(cluster, tmp_path):
    config = tmp_path / "client.toml"
    config.write_text(cluster.config.read_text().replace('token = "', 'token = "x'))
    done = cluster.xce("submit", "--config", config, "--timeout", "1h", "true", code=1)
    assert "does not accept this token" in done.stderr
    assert done.stderr.count("\n") == 1
