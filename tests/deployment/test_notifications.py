"""Real daemons, and a socket that stands in for systemd's."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

import wal
from tests.processes.cluster import XCE, wait_for
from xce.net.service_manager import ServiceManager
from xce.worker import keeper_control
from xce.worker.journal import Owner

ALTERED = (sys.executable, Path(__file__).with_name("altered.py"))
VARIABLES = {"NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID"}


class Manager:
    def __init__(self, listener, address):
        self.listener = listener
        self.variables = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "100000"}
        listener.bind(address.replace("@", "\0", 1))
        listener.settimeout(60)

    def until(self, wanted):
        """Return the lines up to the end of the message that has this one."""
        lines = []
        while wanted not in lines:
            lines += self.listener.recv(4096).decode().split("\n")
        return lines


@pytest.fixture
def manager():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        yield Manager(listener, f"@xce-test-{os.urandom(8).hex()}")


@pytest.mark.parametrize("role", ["controller", "worker", "submit-host"])
def test_a_daemon_is_ready_alone_and_only_its_loop_feeds_the_watchdog(new_cluster, manager, role):
    cluster = new_cluster()
    options = {"env": os.environ | manager.variables, "prefix": (*ALTERED, "freezing", "--")}
    if role == "controller":
        cluster.start_controller(name := "c1", "--log-format", "JSON", **options)
    elif role == "worker":
        cluster.start_worker(name := "w1", "--log-format", "json", wait=False, **options)
    else:
        config = cluster.config.with_name("submit-host.toml")
        cluster.spawn(name := "s1", role, "--config", config, "--log-format=json", **options)
    assert manager.until("READY=1")[-1].startswith("STATUS=")
    if role == "controller":
        wait_for(lambda: cluster.status_of("c1"), "c1 to answer")
        assert cluster.status().primary is None
    elif role == "worker":
        keeper = keeper_control.find_keeper(cluster.data(name))
        with keeper.connection:
            assert not VARIABLES & set(psutil.Process(keeper.welcome.pid).environ())
    else:
        environment = {"PATH": "/bin", "XCE_RUN_DIR": os.environ["XCE_RUN_DIR"]}
        found = cluster.json("doctor", env=environment | {"HOME": "/nonexistent"}, code=1)
        assert found["findings"][0]["subject"] == "login"

    manager.until("WATCHDOG=1")
    cluster.signal(name, signal.SIGUSR1)
    manager.until("PAUSED=1")
    assert manager.until("RESUMED=1") == ["RESUMED=1"]
    manager.until("WATCHDOG=1")

    cluster.signal(name, signal.SIGTERM)
    manager.until("STOPPING=1")
    assert cluster.processes.pop(name).wait(60) == 0
    records = [json.loads(line) for line in cluster.log(name).splitlines()]
    assert "info" in {record["level"] for record in records}


def test_a_controller_asks_for_time_for_as_long_as_it_reads_its_data(new_cluster, manager):
    cluster = new_cluster(1)
    command = [*ALTERED, "slow_start", "--", *XCE, "controller", "--name", "c1"]
    command += ["--config", cluster.config.with_name("controller.toml")]
    command += ["--data-dir", cluster.data("c1")]
    process = cluster.processes["c1"] = subprocess.Popen(
        command, stdin=subprocess.PIPE, env=os.environ | manager.variables
    )
    manager.until("PAUSED=1")
    for _ in range(3):
        assert manager.until("WATCHDOG=1") == ["EXTEND_TIMEOUT_USEC=60000000", "WATCHDOG=1"]
    process.stdin.close()
    manager.until("READY=1")
    assert manager.until("WATCHDOG=1") == ["WATCHDOG=1"]


def serve_briefly(status="Here"):
    async def serve():
        with ServiceManager.from_environment().serving(status):
            await asyncio.sleep(0)

    asyncio.run(serve())


@pytest.mark.parametrize(
    ("pid", "microseconds", "is_fed"),
    [("own", "100000", True), ("1", "100000", False), ("own", "0", False), ("own", "soon", False)],
)
def test_the_watchdog_is_fed_only_if_it_is_ours(tmp_path, monkeypatch, pid, microseconds, is_fed):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        monkeypatch.chdir(tmp_path)  # An address is short.
        manager = Manager(listener, "/proc/self/cwd/notify")
        monkeypatch.setenv("NOTIFY_SOCKET", manager.variables["NOTIFY_SOCKET"])
        monkeypatch.setenv("WATCHDOG_USEC", microseconds)
        monkeypatch.setenv("WATCHDOG_PID", pid.replace("own", str(os.getpid())))
        serve_briefly("one\nMAINPID=1")
        lines = manager.until("STOPPING=1")
    assert lines[:2] == ["READY=1", r"STATUS=one\nMAINPID=1"]
    assert ("WATCHDOG=1" in lines) == is_fed
    assert not VARIABLES & set(os.environ)


def test_a_manager_that_is_gone_costs_one_warning(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "gone"))
    serve_briefly()
    assert ["service manager" in message for message in caplog.messages] == [True]


def test_a_scope_is_stopped_only_if_no_keeper_lives_in_it(tmp_path, monkeypatch):
    """Stand-ins note what is asked of systemd. `guest.py` asks the real one."""
    asked, data_dir, owner = tmp_path / "asked", tmp_path / "data", Owner("", "w1")
    note = f'#!/bin/sh\necho "${{0##*/}} $*" >> "{asked}"\n'
    (tmp_path / "systemctl").write_text(note)
    (tmp_path / "systemd-run").write_text(f"{note}echo no bus here >&2; exit 1")
    for name in ("systemctl", "systemd-run"):
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    (data_dir / "journal").mkdir(parents=True)

    with ExitStack() as live_keeper:
        live_keeper.enter_context(wal.lock_directory(data_dir / "journal"))
        with pytest.raises(keeper_control.KeeperUnavailable):
            keeper_control.ensure_keeper(data_dir, owner, "xce-worker.service")
    assert not asked.exists()

    with pytest.raises(keeper_control.KeeperUnavailable, match="no bus here"):
        keeper_control.ensure_keeper(data_dir, owner, "xce-worker.service")
    stop, run = (line.split() for line in asked.read_text().splitlines()[:2])
    assert stop[:2] == ["systemctl", "stop"]
    assert {"--scope", f"--unit={stop[2]}", "--property=Delegate=yes"} <= set(run)
