"""The scheduler as its users meet it, on one cluster of real processes."""

import contextlib
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.processes.cluster import Cluster, wait_for
from xce import CheckpointFailed, Refused, WaitTimeout
from xce.cli.main import main

SITE = """
[workers]
heartbeat_interval = "100ms"
inactive_heartbeat_count = 600

[host_groups]
spare = ["w2"]

[hosts.w2]
labels = { rack = "b" }
taints = { spot = "yes" }

[queues.normal]
[queues.night]
priority = 10

[resources.vcs]
shared = 2

[limits.tight]
projects = ["tight"]
cpus = 0.5
"""
SLEEP = ["sleep", "600"]
HUNGRY = """
import os, time
data = b"x" * 80 * 2**20
time.sleep(600 * (os.environ["XCE_ATTEMPT"] == "1"))
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("site"))) as site:
        site.start(workers=0, settings=SITE)
        site.start_worker("w1", "--cpus", 4, "--mem", "4G", "--gpus", 2, wait=False)
        site.start_worker("w2", "--cpus", 4, "--mem", "4G", "--gpus", 0)
        site.wait_for_worker("w1")
        yield site


@pytest.fixture
def client(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with cluster.client() as client:
        yield client
        client.kill(all=True, signal="KILL")
        client.wait_all(client.jobs())


@pytest.fixture
def xce(cluster, capsys, monkeypatch):
    """Runs a command in this process, and returns all that it printed, with single spaces."""
    monkeypatch.setenv("XCE_CONFIG", str(cluster.config))
    monkeypatch.setenv("XCE_TIMEOUT", "60s")
    monkeypatch.setenv("LC_CTYPE", "C")

    def run(line, code=0):
        with pytest.raises(SystemExit) as caught:
            main(line.split())
        out, err = capsys.readouterr()
        assert caught.value.code == code, err
        if "--json" in line:
            return json.loads(out)
        return "\n".join(" ".join(each.split()) for each in (out + err).splitlines())

    return run


def reach(client, job_id, state):
    return wait_for(lambda: (job := client.show(job_id)).state == state and job, state)


def test_what_a_job_holds_is_shown_and_is_why_others_wait(client, xce):
    holder = client.submit(
        SLEEP, gpus=2, mem="3G", resources={"VCS": 2}, time="1h", cpus=0.5, project="tight"
    )
    job = wait_for(lambda: (job := client.show(holder)).usage and job.usage.mem and job)
    assert psutil.Process(job.usage.pids[0]).cmdline() == SLEEP
    shown = xce(f"show {holder}")
    for text in ("Hosts: w1 (GPU 0,1)", "Resources: vcs=2", "of memory now", "1 started on w1"):
        assert text in shown
    assert "w1 ok 1 0.5/4 3G/4G 2/2" in xce("workers")
    assert "rack=b spot=yes" in xce("workers")
    assert "vcs shared 2 2" in xce("resources")
    assert "tight all together cpus 0.5 0.5" in xce("limits")
    assert [(each["name"], each["running_cpus"]) for each in xce("shares --json")] == [
        (job.user, 0.5)
    ]
    wait_for(lambda: all(each.indices.get("mem", 0) > 2**20 for each in client.load()))
    assert xce("load").startswith("NAME STATE r15s r1m")

    large = client.submit(["true"], mem="3G")
    why = client.why(large)
    assert [(each.cause, each.hosts) for each in why.hosts] == [
        ("resources", ("w1",)),
        ("taint", ("w2",)),
    ]
    assert why.blockers == (holder,)
    assert 3590 < (why.estimated_start - job.started_at).total_seconds() < 3630
    assert "1 host: 3G of memory wanted, at most 1G free (w1)" in xce(f"why {large}")
    assert xce(f"modify {large} --tolerate spot") == ""
    assert client.wait(large).workers == ("w2",)

    assert "Limit: tight" in xce(f"why {client.submit(['true'], project='tight', cpus=0.1)}")
    assert "\nWarning: " in xce("submit --gpus 3 true")


def test_options_reach_the_worker(client, tmp_path):
    hungry = [sys.executable, "-c", HUNGRY]
    grown = client.submit(hungry, mem="40M", retries=1, retry_mem=10)
    warned = client.submit(
        shell="trap 'echo warned >> trace; exit' USR2; : > ready; sleep 600 & wait",
        time="10m",
        warn="USR2@5m",
        pre_exec="echo pre >> trace",
        post_exec="echo post >> trace; exit 3",
    )
    wait_for((tmp_path / "ready").exists)
    client.modify(warned, time="5m1ms")
    assert client.wait(warned).attempts[0].post_exit_code == 3
    assert (tmp_path / "trace").read_text().split() == ["pre", "warned", "post"]
    job = client.wait(grown)
    assert ([each.ending for each in job.attempts], job.mem) == (
        ["memory_limit", "exited"],
        400 * 2**20,
    )

    client.prune()
    later = client.submit(["true"], after=grown, begin="+1h")
    assert (client.why(later).cause, client.show(grown).state) == ("begin_time", "succeeded")
    client.modify(later, begin="")
    assert client.wait(later).state == "succeeded"


def test_control_by_id_and_by_filter_leaves_a_timeline(client, xce):
    array = client.submit(SLEEP, array="1-6%2", labels={"team": "a"}, hold=True)
    other = client.submit(SLEEP, labels={"team": "b"}, hold=True)
    assert xce(f"release {array}[1-3]") == "Released 3 jobs."
    first = wait_for(lambda: (job := client.show(f"{array}.1")).usage and job.usage.pids and job)
    reach(client, f"{array}.2", "running")
    assert "1 pending, 3 held, 2 running" in xce("jobs --label team=a")
    assert f"`xce logs {array}.1`" in xce(f"logs {array}", code=1)

    process = psutil.Process(first.usage.pids[0])
    assert client.suspend(worker="w1") == 2
    wait_for(lambda: process.status() == psutil.STATUS_STOPPED)
    assert xce("resume --label team=a --json") == {"count": 2}
    wait_for(lambda: process.status() != psutil.STATUS_STOPPED)
    with pytest.raises(CheckpointFailed, match=r"not handle SIGUSR1.*\nthere is no job 999999"):
        client.checkpoint(first, 999999)
    assert client.requeue(first, hold=True) == 1
    held = reach(client, first, "held")
    doings = [event.text.split()[0].strip(":,") for event in held.timeline if event.user]
    assert doings[0] == "submitted"
    assert [word for word in doings if word in ("suspended", "resumed", "requeued")] == [
        "suspended",
        "resumed",
        "requeued",
    ]

    assert xce("modify --where-label team=b --queue night --name moved") == "Modified 1 job."
    assert [job.id for job in client.jobs(queue="night", name="moved")] == [other]
    assert "No job of yours" in xce("hold --name nothing")
    assert "there is no queue 'nihgt'" in xce("kill --queue nihgt")
    assert client.kill(labels=["team=a"]) == 6
    assert xce(f"wait {array} --json", code=1)[0]["counts"]["cancelled"] == 6
    assert [job["id"] for job in xce(f"jobs --array {array} --json")] == [
        f"{array}.{index}" for index in range(1, 7)
    ]
    assert client.show(other).state == "held"
    assert "no attempt 1" in xce(f"logs {array}.6 --attempt 1", code=1)

    million = client.submit(SLEEP, array="1-1000000", hold=True)
    *_, last, notice = xce(f"jobs --array {million}").splitlines()
    assert last.startswith(f"{million}.1000 ") and notice.startswith("More than 1000 match")


def test_operators_close_queues_and_drain_hosts(client, xce):
    told = xce("queue close night --reason audit")
    assert told.startswith("The queue night is closed and active") and "audit" in told
    with pytest.raises(Refused, match="audit"):
        client.submit(["true"], queue="night")
    xce("queue open night")
    xce("queue inactivate night")
    waiting = client.submit(["true"], queue="night")
    assert client.why(waiting).cause == "queue_inactive"
    assert "night 10 - open,inactive 1" in xce("queues")
    assert xce("queue activate night --json")["active"]
    assert client.wait(waiting).state == "succeeded"

    assert xce("host close w1 --reason fan") == "Closed 1 host."
    job_id = client.submit(SLEEP, tolerate="spot")
    assert reach(client, job_id, "running").workers == ("w2",)
    with pytest.raises(WaitTimeout, match="w2 still has 1 job"):
        client.drain_host("spare", wait=True, timeout=0)
    assert [each.state for each in client.workers()] == ["closed", "draining"]
    assert xce("host drain spare --requeue --wait --reason disk") == "Drained 1 host."
    workers = xce("workers --json")
    assert [each["state"] for each in workers] == ["closed", "drained"]
    assert "fan" in workers[0]["reason"] and "disk" in workers[1]["reason"]
    assert client.open_host("w1") == 1
    assert reach(client, job_id, "running").workers == ("w1",)
    assert xce("host open all --json") == {"count": 2}
    assert "nowhere" in xce("host close nowhere", code=1)


def test_a_set_is_watched_through_a_failover(cluster, client, xce, tmp_path):
    forgotten = client.wait(client.submit(["false"], set="night"))
    client.prune()
    assert client.jobs(all=True) == []
    os.mkfifo("go")
    line = f"read _ < go; {sys.executable} -m xce submit --set night --array 1-3 true"
    parent = client.submit(shell=line, set="night")
    assert xce("set list --json")[0]["counts"]["failed"] == 0
    watched = client.watch_set("night")
    assert next(watched).id == forgotten.id
    with ThreadPoolExecutor(1) as pool:
        rest = pool.submit(list, watched)
        with open(tmp_path / "go", "w") as go:  # Which waits for the job to run.
            cluster.kill(cluster.primary())
            go.write("\n")
        first, second = rest.result()
    assert (first.id, second.counts["succeeded"]) == (parent, 3)
    assert "4 succeeded, 1 failed" in xce("set show night")
    xce("wait --set night", code=1)
    xce(f"set wait night --since {first.finished_at.isoformat()}")

    client.submit(SLEEP, set="night", hold=True)
    assert xce("set kill night") == "Cancelled 1 job."
    assert "no job in a set 'day'" in xce("set kill day", code=1)
