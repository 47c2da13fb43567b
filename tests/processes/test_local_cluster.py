import json
import os
import re
import signal
import socket
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.api.caller import Caller
from tests.processes.cluster import wait_for
from tests.processes.sandbox import Sandbox, contents, one_message
from xce.model.addresses import split_address
from xce.net.settings import load_client_settings
from xce.worker.keeper_control import wait_for_exit

STAYS = "echo start >> starts; until [ -e go ]; do sleep 0.05; done; echo finished"


@pytest.fixture
def box(tmp_path):
    with Sandbox(tmp_path) as sandbox:
        yield sandbox


def pids(directory):
    return {path.stem: int(path.read_text()) for path in directory.glob("*.pid")}


def kill(pid):
    """A dying process loses its name in /proc well before it gives up its ports and locks."""
    os.kill(pid, signal.SIGKILL)
    assert wait_for_exit(pid, 60)


def logged_in(said):
    url, token = re.search(r"(http://127\.0\.0\.1:\d+)/#token=(\S+)", said).groups()
    return Caller(url, token)


def test_up_prints_a_link_that_logs_in_for_a_while(box):
    first = logged_in(box.run("up", "--dir", "local", "--workers", "0", "--detach").stderr)
    assert b"<html" in first.get("/")
    caller = first.get("/v1/whoami")
    assert caller["role"] == "admin"
    assert datetime.fromisoformat(caller["expires_at"]) < datetime.now(UTC) + timedelta(hours=13)
    assert first.token not in "".join(path.read_text() for path in box.root.glob("local/**/*.log"))

    kill(pids(box.root / "local")["api"])
    said = box.run("up", "--dir", "local").stderr
    assert "started api" in said
    assert logged_in(said).url == first.url and logged_in(said).token != first.token

    kill(pids(box.root / "local")["api"])
    with socket.create_server(split_address(first.url.removeprefix("http://"))):
        moved = logged_in(box.run("up", "--dir", "local").stderr)
    assert moved.url != first.url and moved.get("/v1/status")["health"] == 0
    told = box.json("up", "--dir", "local")
    assert Caller(told["api"], told["token"]).get("/v1/whoami")["role"] == "admin"
    assert told["config"] == str(box.root / "local" / "client.toml")
    box.run("down")
    stopped = box.attempt("jobs", "--timeout", "50ms")
    assert stopped.returncode == 3 and "is stopped. Start it with: xce up" in stopped.stderr
    assert box.processes() == []


def test_up_is_ready_at_once_and_starts_only_what_is_missing(box):
    directory = box.root / "my cluster"
    offers = ("--cpus", "3", "--mem", "1.5G", "--gpus", "2")
    box.run("up", "--dir", "my cluster", "--workers", "2", *offers, "--detach")
    status = box.json("status")
    assert sorted(each["role"] for each in status["controllers"]) == ["primary", *["standby"] * 2]
    fields = ("name", "state", "cpus", "mem", "gpus")
    workers = [tuple(map(each.get, fields)) for each in box.json("workers")]
    assert workers == [(name, "ok", 3, 1536 * 2**20, 2) for name in ("w1", "w2")]

    before = pids(directory)
    assert "already up" in box.run("up", "--dir", directory).stderr
    assert pids(directory) == before

    primary = status["primary"]
    box.run("maintenance", "schedule", "w2")  # It is up all the same.
    kill(before[primary])
    kill(before["w2"])
    wait_for(lambda: box.attempt("status").returncode == 1)
    assert f"Start or reconnect {primary}" in box.attempt("status").stderr
    assert f"started {primary}, w2" in box.run("up", "--dir", directory, "--detach").stderr
    assert {name for name, pid in pids(directory).items() if pid != before[name]} == {primary, "w2"}
    assert "is healthy" in box.run("ctrlstatus").stdout

    box.run("cluster", "remove", primary)
    said = box.run("up", "--dir", directory).stderr
    assert "already up: 2 controllers and 2 workers" in said
    box.run(*said.partition("To take it back: xce ")[2].splitlines()[0].split())
    assert "already up: 3 controllers" in box.run("up", "--dir", directory).stderr

    box.run("down")
    assert box.processes() == []
    assert box.attempt("status").returncode == 2
    assert "was not running" in box.run("down").stderr


def test_jobs_outlive_down_unless_they_are_killed(box):
    box.run("up", "--detach")
    addresses = [each["address"] for each in box.json("status")["controllers"]]
    job = box.run("submit", "--shell", STAYS).stdout.strip()
    wait_for((box.root / "starts").exists)
    assert "Left 1 job running" in box.run("down").stderr

    box.run("up", "--detach")
    assert [each["address"] for each in box.json("status")["controllers"]] == addresses
    (box.root / "go").touch()
    box.run("wait", job)
    assert box.run("logs", job).stdout == "finished\n"
    assert (box.root / "starts").read_text() == "start\n"

    box.run("submit", "--shell", "touch second; sleep 600")
    wait_for((box.root / "second").exists)
    assert "Ended 1 running job" in box.run("down", "--kill-jobs").stderr
    assert box.processes() == []


def test_in_the_foreground_ctrl_c_stops_it_and_a_failed_start_is_undone(box):
    up = box.start("up", "--dir", "local")
    assert "is ready" in up.stdout.readline()
    os.killpg(up.pid, signal.SIGINT)
    assert "has stopped" in up.communicate()[0]
    assert (up.returncode, box.processes()) == (0, [])

    address = load_client_settings(box.root / "local/client.toml").controllers[1]
    with socket.create_server(split_address(address)):
        message = one_message(box.attempt("up", "--dir", "local", "--detach"))
    assert message.startswith("c2 did not start") and address in message
    assert box.processes() == []


def test_down_spares_a_process_that_only_has_the_same_pid(box):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        record = {"arguments": [], "pid": bystander.pid, "birth": "an earlier boot/1"}
        (box.root / "local.json").write_text(json.dumps({"daemons": {"c1": record}}))
        box.run("down", "--dir", ".")
    assert bystander.returncode == 0


def test_a_directory_of_xce_init_is_left_alone(box):
    box.init("lab")
    before = contents(box.root)
    assert "did not make" in one_message(box.attempt("up", "--dir", "lab", "--detach"))
    assert "holds no cluster" in one_message(box.attempt("down", "--dir", "lab"))
    assert contents(box.root) == before
