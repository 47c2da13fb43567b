"""`xce executor` between two clusters of real processes, and the example of an executor."""

import contextlib
import os
import re
import signal
import subprocess
import sys

import psutil
import pytest

from tests.processes.cluster import Cluster, wait_for
from tests.processes.sandbox import CHECKOUT
from xce import Amounts

GUIDE = (CHECKOUT / "docs/executors.md").read_text()
SETTINGS = re.search(r"(?s)```toml\n(.*?)```", GUIDE)[1]
# It notes its lease and its process, and ends once its gate is there.
GATED = 'echo $XCE_LEASE $$ >> "$0/starts"; until [ -e "$0/open" ]; do sleep 0.05; done'


@pytest.fixture(scope="module")
def clusters(tmp_path_factory):
    with (
        contextlib.closing(Cluster(tmp_path_factory.mktemp("home"))) as home,
        contextlib.closing(Cluster(tmp_path_factory.mktemp("site"))) as site,
    ):
        for name in home.addresses:
            home.start_controller(name)
        site.start(cpus=4)
        home.client().apply_config(SETTINGS)
        yield home, site


@pytest.fixture
def pair(clusters):
    home, site = clusters
    yield clusters
    for name in [each for each in home.processes if each not in home.addresses]:
        home.kill(name)
    for client in (home.client(), site.client()):
        for session in client.sessions():
            client.unregister(session.id)


def start(home, site, *extra, name="east", process="executor"):
    options = ["--name", name, "--site-config", site.config, "--allow-root", *extra]
    home.spawn(process, "executor", "--config", home.config, *options)
    home.wait_for_worker(f"w1@{name}")


def starts(directory):
    path = directory / "starts"
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def is_running(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    return False


def fail_over(cluster):
    cluster.kill(old := cluster.primary())
    cluster.start_controller(old)
    cluster.wait_until_healthy()


def test_jobs_run_once_through_failovers_of_both_clusters_and_restarts(pair, tmp_path):
    home, site = pair
    client, there = home.client(), site.client()
    start(home, site)
    command = ["sh", "-c", f'{GATED}; echo "$XCE_ARRAY_INDEX $WORD $PWD"; exit $XCE_ARRAY_INDEX']
    options = {"env": {"WORD": "hi"}, "cwd": tmp_path, "output": "out", "set": "nightly"}
    array = client.submit([*command, tmp_path], array="0-4", namespace="team", **options)
    wait_for(lambda: len(starts(tmp_path)) == 4, "the site to be full")
    full = {"normal": Amounts(4, 0, 0, {})}
    wait_for(lambda: client.sessions()[0].reported == full, "its report")
    assert {(job.set, job.namespace) for job in there.jobs(labels="xce/user")} == {
        ("nightly", "team")
    }
    fail_over(home)
    fail_over(site)

    start(home, site, process="successor")
    assert home.processes.pop("executor").wait(60) == 1
    assert "taken over the name east" in home.log("executor")
    wait_for(lambda: "picked up 4 jobs" in home.log("successor"), "it to find the jobs")
    assert home.kill("successor", signal.SIGTERM) == 0
    assert all(is_running(pid) for _, pid in starts(tmp_path))

    (tmp_path / "open").touch()
    wait_for(lambda: not there.jobs(labels="xce/user"), "the jobs to end with no executor")
    start(home, site)
    client.wait(array, timeout=60)
    ended = [(job.exit_code, job.attempt) for job in client.jobs(array=array)]
    assert ended == [(index, 1) for index in range(5)]
    assert sorted(each for each, _ in starts(tmp_path)) == [f"{array}.{n}:1" for n in range(5)]
    lines = sorted((tmp_path / "out").read_text().splitlines())
    assert lines == [f"{index} hi {tmp_path}" for index in range(5)]

    (tmp_path / "open").unlink()
    job = client.submit(["sh", "-c", GATED, tmp_path])
    wait_for(lambda: len(starts(tmp_path)) == 6, "the job to start")
    for order, state in [(client.suspend, "suspended"), (client.resume, "running")]:
        order(job)
        wait_for(lambda state=state: there.jobs(labels="xce/user", state=state), state)
    client.kill(job)
    assert client.wait(job, timeout=60).state == "cancelled"
    assert not is_running(starts(tmp_path)[-1][1])

    opaque = client.submit(executor_spec="{}")
    wait_for(lambda: any("needs a command" in e.reason for e in client.show(opaque).attempts))
    client.kill(opaque)
    client.wait(opaque, timeout=60)
    assert home.kill("executor", signal.SIGTERM) == 0
    assert not (client.sessions() or there.sessions() or there.reservations() or there.jobs())


def test_a_job_is_stopped_when_its_executor_is_cut_off_or_dead(pair, tmp_path):
    home, site = pair
    client = home.client()
    start(home, site, "--lease", "2s", name="west")
    # It ignores SIGTERM in its first attempt, which takes a SIGKILL to end.
    stubborn = 'case $XCE_LEASE in *:1) trap "" TERM; esac; '
    job = client.submit(["sh", "-c", stubborn + GATED, tmp_path])
    first = wait_for(lambda: starts(tmp_path), "the job to start")[-1]
    for name in home.addresses:
        home.signal(name, signal.SIGSTOP)
    try:
        wait_for(lambda: not is_running(first[1]), "the job to be killed")
    finally:
        for name in home.addresses:
            home.signal(name, signal.SIGCONT)
    second = wait_for(lambda: starts(tmp_path)[1:], "it to run again")[-1]
    assert first[0] != second[0]
    home.kill("executor")
    wait_for(lambda: not is_running(second[1]), "the site to end it")
    client.kill(job, force=True)


def test_wrong_settings_are_explained(pair, tmp_path):
    home, site = pair
    for options, code, message in [
        ([home.config], 2, "names this same cluster"),
        ([tmp_path / "none.toml"], 1, "none.toml: no such file"),
        ([site.config, "--lease", "10ms"], 2, "1s or more"),
        ([site.config, "--allow-root", "--site-queue", "night"], 1, "no queue 'night'"),
    ]:
        done = home.xce("executor", "--name", "east", "--site-config", *options, code=code)
        assert message in done.stderr
    roots = tmp_path / "root.toml"
    token = site.xce("token", "create", "--user", "root", "--role", "admin").stdout.strip()
    roots.write_text(site.config.read_text().replace(site.token, token))
    done = home.xce("executor", "--name", "east", "--site-config", roots, code=1)
    assert "would run as root" in done.stderr and not home.client().sessions()


def test_the_example_runs_each_job_once_through_a_failover(pair, tmp_path):
    home, _ = pair
    client = home.client()
    command = [sys.executable, CHECKOUT / "examples/executor.py", "desk", "2"]
    with subprocess.Popen(command, env=home.environment()) as run:
        try:
            home.wait_for_worker("here@desk")
            gated = ["sh", "-c", f"{GATED}; exit $1", os.fspath(tmp_path)]
            jobs = [client.submit([*gated, str(code)]) for code in range(3)]
            wait_for(lambda: len(starts(tmp_path)) == 2, "two jobs to start")
            fail_over(home)
        finally:
            (tmp_path / "open").touch()
        try:
            assert [job.exit_code for job in client.wait_all(jobs, timeout=60)] == [0, 1, 2]
        finally:
            run.kill()
    assert len(starts(tmp_path)) == 3
