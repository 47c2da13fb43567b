"""`xce provider`, with local workers and with the example script, on real processes."""

import contextlib
import json
import os
import re
import signal
import sys
from pathlib import Path

import psutil
import pytest

from tests.processes.cluster import Cluster, wait_for
from tests.processes.sandbox import CHECKOUT
from xce.bridges.provider.contract import read_problem, read_templates, worker_options
from xce.worker.agent import end_jobs

GUIDE = (CHECKOUT / "docs/providers.md").read_text()
SETTINGS = '[workers]\nheartbeat_interval = "200ms"\ninactive_heartbeat_count = 5\n'
GATED = 'echo $XCE_WORKER >> "$0/starts"; until [ -e "$0/open" ]; do sleep 0.05; done'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("provided"))) as running:
        yield running.start(workers=0, settings=SETTINGS)


def workers_under(directory):
    return [
        each
        for each in psutil.Process(1).children(recursive=True)
        if each.pid != os.getpid() and is_worker_under(each, directory)
    ]


def is_worker_under(process, directory):
    with contextlib.suppress(psutil.Error):
        words = process.cmdline()
        return "worker" in words and any(f"{directory}/" in each for each in words)
    return False


@pytest.fixture
def hosts(site, tmp_path):
    """The directory of this test's hosts, none of which outlives it."""
    yield tmp_path / "hosts"
    if "provider" in site.processes:
        site.kill("provider")
    for worker in workers_under(tmp_path / "hosts"):
        worker.kill()
        wait_for(lambda worker=worker: not is_worker_under(worker, tmp_path), "it to end")
    for data in tmp_path.glob("hosts/*/data"):
        end_jobs(data)


def start(site, name, *arguments, **options):
    common = ["--config", site.config, "--name", name, "--max", 2, "--idle", "300ms"]
    site.spawn("provider", "provider", *arguments, *common, **options)
    wait_for(lambda: any(each.connected for each in site.client().providers(name)), "the provider")


def fail_over(site):
    site.kill(old := site.primary())
    site.start_controller(old)
    site.wait_until_healthy()


def states(client, name):
    return [host.state for provider in client.providers(name) for host in provider.hosts]


@pytest.mark.filterwarnings("error::UserWarning")  # A template suits its jobs.
def test_local_workers_come_and_go_through_a_failover_and_a_restart(site, hosts, tmp_path):
    client, config = site.client(), site.config.with_name("worker.toml")
    arguments = ["local", "--worker-config", config, "--dir", hosts, "--label", "zone=b"]
    start(site, "local", *arguments, "--ports", "none")
    job = client.submit(["sh", "-c", GATED, tmp_path], array="1-3", require="select[zone==b]")
    wait_for(lambda: list(hosts.glob("*/pid")), "a worker to be started")
    site.kill("provider")
    start(site, "local", *arguments, "--ports", "none")
    wait_for(lambda: client.show(job).counts["running"] == 2, "two jobs to run")
    fail_over(site)

    shown = site.json("provider", "show", "local")
    assert [each["state"] for each in shown["hosts"]] == ["joined"] * 2
    assert len(workers_under(hosts)) == 2
    assert re.search(r"local +\w+ +worker +0 +2 +2 joined", site.xce("provider", "list").stdout)
    assert shown["hosts"][0]["name"] in site.xce("provider", "show", "local").stdout

    (tmp_path / "open").touch()
    assert client.wait(job, timeout=60).state == "succeeded"
    wait_for(lambda: not states(client, "local"), "the hosts to be returned")
    assert not (workers_under(hosts) or client.workers())
    assert [each.name for each in hosts.iterdir()] == ["last-worker.log"]
    used = set((tmp_path / "starts").read_text().split())
    assert used == {each["name"] for each in shown["hosts"]}
    assert site.kill("provider", signal.SIGTERM) == 0
    assert site.json("provider", "list") == []
    assert "no provider 'local'" in site.xce("provider", "show", "local", code=1).stderr


def test_a_start_that_is_repeated_after_a_crash_and_a_failover_makes_one_host(
    site, hosts, tmp_path
):
    client, script, calls = site.client(), tmp_path / "cloud", tmp_path / "calls"
    # The example, but its first start answers only once the provider that asked is gone.
    script.write_text(
        f"""#!/bin/sh
        {CHECKOUT}/examples/provider.py $1 || exit
        echo $1 >> {calls}
        [ $(wc -l < {calls}) != 2 ] || while [ -e /proc/$PPID ]; do sleep 0.05; done
        """
    )
    script.chmod(0o700)
    # Its worker waits too, or the host would have joined and need no second start.
    (tmp_path / "xce").write_text(
        f"""#!/bin/sh
        echo >> {tmp_path}/workers
        until [ $(grep -c start {calls}) = 2 ]; do sleep 0.05; done
        exec {sys.executable} -m xce "$@"
        """
    )
    (tmp_path / "xce").chmod(0o700)
    environment = site.environment() | {
        "CLOUD_DIR": str(hosts),
        "WORKER_CONFIG": str(site.config.with_name("worker.toml")),
        "XCE_RUN_DIR": str(tmp_path / "run"),
        "PATH": f"{tmp_path}:{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    start(site, "cloud", "run", "--script", script, env=environment)
    job = client.submit(["true"], cpus=3)
    wait_for(lambda: "start" in calls.read_text(), "the start")
    site.kill("provider")
    fail_over(site)
    assert states(client, "cloud") == ["wanted"]
    start(site, "cloud", "run", "--script", script, env=environment)
    assert client.wait(job, timeout=60).state == "succeeded"
    wait_for(lambda: not states(client, "cloud"), "the host to be returned")
    assert calls.read_text().split() == ["templates", "start", "templates", "start", "return"]
    assert (tmp_path / "workers").read_text() == "\n" and not workers_under(hosts)


def test_the_guides_json_is_what_is_sent_and_understood(site, tmp_path):
    templates, request, problem = re.findall(r"(?s)```json\n(.*?)```", GUIDE)
    request = json.loads(request)
    kind = read_templates(templates.encode())[request["template"]["name"]]
    assert request["template"] == kind.written
    assert request["worker_options"] == worker_options(request["host"], kind.template)
    assert read_problem(problem.encode()) == json.loads(problem)["problem"]
    (script := tmp_path / "cloud").write_text(f"#!/bin/sh\necho '{templates}'")
    script.chmod(0o700)
    assert [each["mem"] for each in site.json("provider", "check", script)] == [2**32, 2**36]
    script.write_text("#!/bin/sh\necho '{'")
    for command in (["check"], ["run", "--name", "bad", "--max", 1, "--script"]):
        assert "not JSON" in site.xce("provider", *command, script, code=1).stderr
