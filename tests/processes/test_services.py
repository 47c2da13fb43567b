"""Services and cron on real processes, judged by real requests and by what jobs wrote."""

import contextlib
import json
import re
import sys
from pathlib import Path

import pytest

from tests.processes.cluster import XCE, Cluster, wait_for
from tests.processes.traffic import Traffic, get, started_in

SERVER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("web_server.py"))]
# A check's timeout and grace are long wherever a busy machine must not be taken for a sick job.
WEB = """
name = "web"
command = {command}
cwd = "."
cpus = 0.1
ports = ["http"]
instances = 3
minimum = 2

[health]
path = "/"
interval = "200ms"
timeout = "60s"
failures = 1
grace = "{grace}"

[update]
group_size = 3  # So only the minimum holds it back.
watch = "200ms"
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("services"))) as running:
        yield running.start(workers=2)


@pytest.fixture
def client(site):
    client = site.client()
    yield client
    for name in site.addresses.keys() - site.processes.keys():
        site.start_controller(name)
    for entry in client.cron_entries():
        client.remove_cron(entry.full_name)
    for service in client.services():
        client.remove_service(service.full_name)
    wait_for(lambda: not client.jobs() and not client.services(), "every job to end")
    site.wait_until_healthy()


def command_of(version):
    return [*SERVER, version, "{host}", "{port.http}"]


def web_file(directory, version, grace="60s"):
    path = directory / "web.toml"
    path.write_text(WEB.format(command=json.dumps(command_of(version)), grace=grace))
    return path


def running(client, name):
    """Wait until all instances run, and return them."""

    def instances():
        found = client.service(name).instances
        return all(each.state == "running" for each in found) and found

    return wait_for(instances, f"{name} to run")


def test_an_update_keeps_its_minimum_while_the_primary_is_killed(site, client, tmp_path):
    site.xce("service", "apply", web_file(tmp_path, "one"), "--wait")
    with Traffic(tmp_path) as traffic:
        assert list(traffic.serving().values()) == ["one"] * 3
        (tmp_path / "hold").touch()
        site.xce("service", "apply", web_file(tmp_path, "two"))
        wait_for(lambda: len(started_in(tmp_path)) == 4, "the first new server")
        site.kill(site.primary())
        assert site.json("service", "show", "web")["update"]["state"] == "rolling_forward"
        assert list(traffic.serving().values()) == ["one"] * 2
        (tmp_path / "hold").unlink()
        assert client.wait_update("web", timeout=60).state == "rolled_forward"
        serving = traffic.serving()
    assert traffic.fewest == 2
    assert [each[1] for each in started_in(tmp_path)] == ["one"] * 3 + ["two"] * 3
    assert list(serving.values()) == ["two"] * 3
    instances = site.json("service", "show", "web")["instances"]
    for each in instances:
        assert get(*each["address"].split(":")) == f"{each['job_id']} two"
    assert {each["job_id"] for each in instances} == serving.keys()


def test_a_bad_version_rolls_back_by_itself(site, client, tmp_path):
    client.apply_service(web_file(tmp_path, "good"))
    assert client.wait_update("web", timeout=60).state == "rolled_forward"
    before = {each.job_id for each in running(client, "web")}
    with Traffic(tmp_path) as traffic:
        site.xce("service", "apply", web_file(tmp_path, "bad", grace="500ms"), "--wait", code=1)
        serving = traffic.serving()
    update = client.service("web").update
    assert update.state == "rolled_back"
    assert list(serving.values()) == ["good"] * 3 and traffic.fewest == 2
    assert len(before & serving.keys()) == 2
    (bad,) = (
        job for job in client.jobs(all=True) if job.state == "failed" and "bad" in job.command
    )
    assert bad.reason.startswith("stopped as unhealthy: GET '/' on port")


def test_a_drain_moves_a_service_and_keeps_its_minimum(site, client, tmp_path):
    site.xce("host", "close", "w2")
    client.apply_service(web_file(tmp_path, "one"))
    client.wait_update("web", timeout=60)
    assert [each.worker for each in running(client, "web")] == ["w1"] * 3
    site.xce("host", "open", "w2")
    with Traffic(tmp_path) as traffic:
        site.xce("maintenance", "schedule", "w1", "--reason", "a new kernel")
        site.wait_for_worker("w1", "drained")
        moved = running(client, "web")
        assert traffic.serving().keys() == {each.job_id for each in moved}
    assert [each.worker for each in moved] == ["w2"] * 3
    assert traffic.fewest >= 2 and len(started_in(tmp_path)) == 6
    site.xce("maintenance", "end", "w1")
    site.wait_for_worker("w1", "ok")


def test_a_cron_entry_fires_once_for_each_tick_across_a_failover(site, client, tmp_path):
    def fired():
        return [int(line) for line in (tmp_path / "ticks").read_text().split()]

    (tmp_path / "ticks").touch()
    (tmp_path / "cron.toml").write_text(
        'name = "clock"\nschedule = "* * * * * *"\ncwd = "."\n'
        "shell = 'echo $XCE_CRON_TICK >> ticks'\n"
    )
    site.xce("cron", "apply", tmp_path / "cron.toml")
    wait_for(fired, "a tick")
    site.kill(site.primary())
    before = len(fired())
    wait_for(lambda: len(fired()) >= before + 2, "ticks after the failover")
    runs = client.cron_entry("clock").runs
    site.xce("cron", "remove", "clock")
    wait_for(lambda: not client.jobs(), "the last run")

    # On a busy machine a tick may be skipped or missed, and then the entry must say so.
    ticks = [int(run.tick.timestamp()) for run in runs]
    accounted = []
    for tick, run in zip(ticks, runs, strict=True):
        missed = re.match(r"missed (\d+) tick", run.note)
        accounted += range(tick, tick + (int(missed[1]) if missed else 1))
    assert accounted == list(range(ticks[0], ticks[-1] + 1))
    made = [tick for tick, run in zip(ticks, runs, strict=True) if run.job_id]
    assert fired()[: len(made)] == made and len(set(fired())) == len(fired())


def test_each_kind_of_check_gates_a_start_and_replaces_a_sick_instance(site, client, tmp_path):
    server = " ".join(command_of("one"))
    # The job outlives its server, so only the check can tell.
    closes = f"{server} & until [ -e sick-$XCE_JOB_ID ]; do sleep 0.1; done; kill $!; sleep 600"
    check = 'test ! -e hold && ! cat sick-$XCE_JOB_ID 2>&- && test "$XCE_PORT_HTTP" = {port.http}'
    kinds = {
        "tcp": ({"shell": closes}, {}, "Connection refused"),
        "http": ({"command": command_of("one")}, {"path": "/"}, "gave status 500"),
        "command": ({"command": ["sleep", "600"]}, {"shell": check}, "code 1: 'no disk'"),
    }
    (tmp_path / "hold").touch()
    for name, (job, health, _) in kinds.items():
        health |= {"type": name, "interval": "200ms", "timeout": "60s", "failures": 2}
        rules = {"health": health, "update": {"watch": "0s"}, "restart": {"first_delay": "100ms"}}
        client.apply_service({"name": name, "cwd": tmp_path, "ports": ["http"], **job, **rules})
    wait_for(lambda: len(started_in(tmp_path)) == 2, "the servers to begin")
    for name in kinds:
        wait_for(lambda name=name: client.service(name).instances[0].state == "starting")

    # A new agent is told of the checks again.
    worker = client.service("command").instances[0].worker
    site.kill(worker)
    site.start_worker(worker)
    (tmp_path / "hold").unlink()
    first = {name: running(client, name)[0].job_id for name in kinds}
    for name, job_id in first.items():
        assert client.wait_update(name, timeout=60).state == "rolled_forward"
        (tmp_path / f"sick-{job_id}").write_text("no disk\n")
    for name, (*_, problem) in kinds.items():
        job = client.wait(first[name], timeout=60)
        assert job.state == "failed" and problem in job.reason, job.reason
        wait_for(lambda name=name: running(client, name)[0].job_id != first[name])


def test_an_instance_has_its_own_variables_and_passes_none_on(site, client, tmp_path):
    listing = "env | grep -E '^XCE_(SERVICE|INSTANCE|CRON_TICK|PORT_)' | sort"
    submit = f'{" ".join(XCE)} submit --config {site.config} --shell "{listing}"'
    text = f"{listing} > own; XCE_CRON_TICK=1 {submit} > child; exec sleep 600"
    variables = {"PYTHONPATH": str(Path(__file__).parents[2]), "XCE_TIMEOUT": "60s"}
    variables["XDG_STATE_HOME"] = str(tmp_path)
    fields = {"shell": text, "cwd": tmp_path, "ports": ["rpc"], "env": variables}
    name = client.apply_service({"name": "parent", **fields}).full_name
    child = wait_for(lambda: (path := tmp_path / "child").exists() and path.read_text().strip())
    port = running(client, name)[0].ports["rpc"]
    own = dict(line.split("=") for line in (tmp_path / "own").read_text().split())
    assert own == {"XCE_INSTANCE": "0", "XCE_PORT_RPC": str(port), "XCE_SERVICE": name}
    assert client.wait(child, timeout=60).state == "succeeded"
    assert client.logs(child) == b""
