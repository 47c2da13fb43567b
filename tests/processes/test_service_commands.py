"""The commands for services, cron, quotas and maintenance, run here against real daemons."""

import io
import json
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.client.awaited import Awaited
from tests.processes.cluster import wait_for
from xce import WaitTimeout
from xce.cli.main import main

WEB = """
name = "web"
instances = 2
command = ["sleep", "600"]
cpus = 0.1
ports = ["http"]
env = {RELEASE = "1"}
[links]
home = "http://{host}:{port.http}/{instance}"
[update]
watch = "0s"
"""


@pytest.fixture
def xce(cluster, capsys, monkeypatch, tmp_path):
    """Gives stdout and stderr together, or with `--json` what stdout holds."""
    monkeypatch.setenv("XCE_CONFIG", str(cluster.config))
    monkeypatch.setenv("XCE_TIMEOUT", "60s")
    monkeypatch.setenv("LC_CTYPE", "C")
    monkeypatch.chdir(tmp_path)

    def run(line, code=0, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as caught:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert caught.value.code == code, (out, err)
        return json.loads(out) if "--json" in line else out + err

    return run


def column(xce, name, key):
    return [instance[key] for instance in xce(f"service show {name} --json")["instances"]]


def test_a_service_is_made_changed_scaled_stopped_and_removed(xce, tmp_path, monkeypatch):
    path = tmp_path / "web.toml"
    path.write_text(WEB)
    assert "+ env.RELEASE" in xce("service diff web.toml --exit-code", 1)
    assert "Update 1: rolled forward" in xce("service apply web.toml --wait")
    shown = xce("service show web --json")
    assert shown["update"]["state"] == "rolled_forward"
    for instance in shown["instances"]:
        assert instance["state"] == "running"
        assert instance["address"] == f"{instance['host']}:{instance['ports']['http']}"
        assert instance["links"] == {"home": f"http://{instance['address']}/{instance['number']}"}
        assert xce(f"show {instance['job_id']} --json")["ports"] == instance["ports"]
        assert instance["address"] in xce("service show prod/web")
    assert "Nothing changed" in xce("service apply web.toml --wait")
    assert "Left alone:  0-1" in xce("service diff web.toml --exit-code")

    path.write_text(WEB.replace('"1"', '"2"').replace("= 2", "= 3"))
    diff = xce("service diff web.toml --json")
    assert (diff["added"], diff["changed"]) == ([2], [0, 1])
    assert diff["keys"] == [{"key": "env.RELEASE", "old": '"1"', "new": '"2"'}]
    change = xce("service apply web.toml --only 1 --wait -m 'a \x1b[1mcanary' --json")
    assert (change["update"], change["problem"]) == (2, None)
    assert column(xce, "web", "version") == [1, 2]
    assert r"a \x1b[1mcanary" in xce("service updates web 2")
    assert [each["number"] for each in xce("service updates web --instance 0 --json")] == [1]
    assert "up on version 2" in xce("service updates web --instance 1")
    assert "Update 2: rolled back" in xce("service rollback web --wait")
    assert "rolled back" in xce("service updates web")

    xce("service scale web 3 --wait")
    before = column(xce, "web", "job_id")
    xce("service restart web 0 2 --wait")
    after = column(xce, "web", "job_id")
    assert [old == new for old, new in zip(before, after, strict=True)] == [False, True, False]
    xce("service kill web 1-2 --wait")
    assert column(xce, "web", "state") == ["running", "stopped", "stopped"]
    assert "1/3" in xce("service list --environment prod")
    assert xce("service list --owner nobody --json") == []
    assert "names no instances" in xce("service restart web ''", 2)
    xce("service stop web --wait")
    assert column(xce, "web", "state") == ["stopped"] * 3

    with monkeypatch.context() as shell:
        shell.setenv("_XCE_COMPLETE", "bash_complete")
        shell.setenv("COMP_WORDS", "xce service show w")
        shell.setenv("COMP_CWORD", "3")
        assert xce("") == "plain,web\n"
    xce("service remove web --wait")
    assert "no service 'web'" in xce("service show web", 1)


def test_a_wait_fails_unless_the_update_ends_as_wanted(xce):
    good = WEB.replace("web", "api")
    xce("service apply - --wait", stdin=good)
    bad = (
        good.replace('"sleep"', '"false"') + '[health]\ntype = "tcp"\n[restart]\nfirst_delay = "5m"'
    )
    # Its check never passes, so it can't be seen running in the moment before it exits.
    said = xce("service apply - --wait --no-rollback", 1, stdin=bad)
    assert "Error: Update 2: failed: instance 0 failed: exited with code 1." in said
    assert "Error: Instance 0 is throttled" in xce("service restart api 0 --wait", 1)
    xce("service remove api")


def test_an_update_is_steered(xce):
    text = WEB.replace("web", "steered")
    said = xce("service apply - --pulse 1h --max-wait 10ms", 1, stdin=text)
    assert "Update 1: awaiting pulse, 0 of 2 instances done" in said
    assert "and goes on" in said
    xce("service pause steered --message lunch")
    xce("service pulse steered")
    assert xce("service show steered --json")["update"]["state"] == "paused"
    assert "Update 1: rolled forward" in xce("service resume steered --wait")
    events = xce("service updates steered 1 --json")["events"]
    assert ("paused", "lunch") in [(each["text"], each["message"]) for each in events]
    xce("service apply - --pulse 1h", stdin=text.replace("600", "601"))
    assert xce("service abort steered --json")["update"] == 2
    assert xce("service show steered --json")["update"]["state"] == "aborted"
    xce("service remove steered")


def test_a_cron_entry_is_made_run_and_removed(xce, cluster):
    text = 'name = "yearly"\nschedule = "@yearly"\ntime_zone = "asia/tokyo"\nshell = "echo $WORD"\n'
    assert "-01-01 00:00:00 JST" in xce("cron apply -", stdin=text + 'env = {WORD = "tick"}')
    assert "-01-01 00:00:00 JST" in xce("cron list")
    job_id = xce("cron run yearly").strip()
    xce(f"wait {job_id}")
    assert cluster.client().logs(job_id) == b"tick\n"
    entry = xce("cron show yearly --json")
    assert entry["next_run"].endswith("-12-31T15:00:00.000Z")
    assert job_id in [run["job_id"] for run in entry["runs"]]
    assert 'shell = "echo $WORD"' in xce("cron show yearly")
    xce("cron remove yearly")
    assert xce("cron list --json") == []


def test_a_quota_is_shown_beside_what_is_held(xce):
    user = xce("whoami --json")["user"]
    quota = xce(f"quota set {user} --cpus 2 --gpus 0 --json")["quota"]
    assert quota == {"cpus": 2, "mem": None, "gpus": 0}
    job_id = xce("submit --tier preferred --cpus 0.5 sleep 600").strip()
    wait_for(lambda: xce(f"show {job_id} --json")["state"] == "running")
    assert "preferred shared 1 0.5/2 0B/any 0/0" in " ".join(xce("quota show").split())
    xce(f"kill {job_id}")
    assert "not a size" in xce(f"quota set {user} --mem lots", 2)
    assert xce(f"quota remove {user} --json")["quota"] is None


def test_maintenance_is_scheduled_begun_and_ended(xce):
    assert xce("maintenance schedule w1 --start +30h --end +2h --json") == {"count": 1}
    [window] = xce("maintenance status --json")
    start, end = (datetime.fromisoformat(window[key]) for key in ("start", "end"))
    assert (window["state"], end - start) == ("scheduled", timedelta(hours=2))
    assert start - datetime.now(UTC) > timedelta(hours=29)
    xce("maintenance schedule w1 --reason 'new disks'")
    wait_for(lambda: "drained" in xce("maintenance status"))
    assert xce("workers --json")[0]["maintenance"]["reason"] == "new disks"
    xce("maintenance end all")
    assert xce("maintenance status --json") == []


def test_a_wait_for_an_update_goes_on_through_a_failover(cluster):
    client = cluster.client()
    waiter = Awaited(cluster.config, timeout=60)
    client.apply_service(text=WEB, update={"pulse": "1h"})
    with pytest.raises(WaitTimeout):
        waiter.wait_update("web", timeout=0.01)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(waiter.wait_update, "web", timeout=60)
        cluster.kill(primary := cluster.primary())
        client.pulse_update("web")
        update = waiting.result()
    assert (update.state, update.events[-1].text) == ("rolled_forward", "rolled forward")
    waiter.close()
    client.remove_service("web")
    cluster.start_controller(primary)
