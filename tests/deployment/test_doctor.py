"""Each check passes on a sound cluster, and fails on one that has its fault."""

import json
import os
import re
import socket
import sys
import threading
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.processes.cluster import Cluster, free_address, wait_for
from xce.cli.doctor import doctor
from xce.cli.doctor_checks import cgroups, versions
from xce.cli.doctor_checks.examination import CHECKS
from xce.model.addresses import split_address
from xce.net.certificates import create_authority

ALTERED = (sys.executable, Path(__file__).with_name("altered.py"))


def examine(config, *arguments):
    """In this process, so that a test can change what the doctor's host is like."""
    words = ["--json", "--timeout", "60s", *(("--config", config) if config else ()), *arguments]
    result = CliRunner().invoke(doctor, list(map(str, words)), catch_exceptions=False)
    report = json.loads(result.stdout)
    statuses = [each["status"] for each in report["findings"]]
    assert result.exit_code == ("problem" in statuses) == bool(report["problems"])
    for each in report["findings"]:
        assert bool(each["fix"]) == (each["status"] in ("warning", "problem"))
    return report["findings"]


def said(findings, check, status):
    chosen = (each for each in findings if (each["check"], each["status"]) == (check, status))
    return "\n".join(f"{each['subject']}: {each['message']} {each['fix']}" for each in chosen)


def edited(cluster, tmp_path, file="client.toml", **values):
    text = cluster.config.with_name(file).read_text()
    for key, value in values.items():
        line = f"{key} = {json.dumps(value)}"
        text = re.sub(rf"(?ms)^{key} = ('''.*?'''|[^\n]*)", lambda _, line=line: line, text)
    (path := tmp_path / file).touch(0o600)
    path.write_text(text)
    return path


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """One controller, and a worker without cgroups."""
    with closing(Cluster(tmp_path_factory.mktemp("sound"), 1)) as cluster:
        cluster.start(workers=0)
        cluster.start_worker("w1", env=os.environ | {"XCE_CGROUPS": "off"})
        yield cluster


@pytest.mark.parametrize("role", ["client", "worker", "submit-host", "api", "controller"])
def test_every_role_file_will_do(sound, role):
    found = examine(sound.config.with_name(f"{role}.toml"))
    assert not [each for each in found if each["status"] == "problem" and each["check"] != "syncs"]
    for check in ("ports", "quorum", "clocks", "versions"):
        assert "c1" in said(found, check, "ok")
    assert {each["check"] for each in found} | {"tokens"} == set(CHECKS)
    assert ("accepted" in said(found, "tokens", "ok")) == (role != "controller")
    can_list = role not in ("api", "controller")
    assert ("polling on w1" in said(found, "cgroups", "warning")) == can_list


def test_the_table_gives_each_fix_and_cannot_be_steered(sound):
    done = sound.xce("--config", "no\x1b[2J\nok", "doctor", code=1)
    assert re.search(r"(?m)^problem +settings .*no such file.*\n +Fix: ", done.stdout)
    assert "\x1b" not in done.stdout and "Found 1 problem" in done.stderr


def test_without_a_cluster_it_checks_the_host(sound, tmp_path):
    empty = {"HOME": str(tmp_path), "XCE_RUN_DIR": str(tmp_path / "run")}
    found = sound.json("doctor", env=empty)["findings"]
    assert "No cluster is configured" in said(found, "settings", "warning")
    assert {"syncs", "versions", "cgroups"} <= {each["check"] for each in found}
    assert not list(tmp_path.iterdir())


def test_a_file_that_others_can_read(sound, tmp_path):
    (config := edited(sound, tmp_path)).chmod(0o644)
    assert "chmod" in said(examine(config), "settings", "warning")


def test_each_way_of_not_being_reached(sound, tmp_path, monkeypatch):
    look_up = socket.getaddrinfo

    def without_dns(host, *arguments, **options):
        if host == "nowhere.invalid":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return look_up(host, *arguments, **options)

    def speak_http(server):
        with server.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            connection.recv(4096)

    monkeypatch.setattr(socket, "getaddrinfo", without_dns)
    closed, silent, web = free_address(), free_address(), free_address()
    with socket.create_server(split_address(web)) as server:
        threading.Thread(target=speak_http, args=(server,), daemon=True).start()
        config = edited(sound, tmp_path, controllers=["nowhere.invalid:1", closed, web])
        problems = said(examine(config), "ports", "problem")
    assert "nowhere.invalid:1 can't be resolved" in problems
    assert f"Nothing listens on {closed}" in problems and f"{web} does not speak" in problems
    with socket.create_server(split_address(silent)):
        found = examine(edited(sound, tmp_path, controllers=[silent]), "--timeout", "100ms")
    assert "firewall" in said(found, "ports", "problem")


def test_another_cluster(sound, tmp_path):
    found = examine(edited(sound, tmp_path, ca=create_authority("ab").certificate))
    assert "not this cluster's" in said(found, "ports", "problem")
    found = examine(edited(sound, tmp_path, cluster_id="ab"))
    assert "another `cluster_id`" in said(found, "ports", "problem")


def test_a_controllers_own_port(sound, tmp_path):
    def with_c1_at(address, name="c1"):
        config = edited(sound, tmp_path, "controller.toml", controllers=[f"c1={address}"])
        return examine(config, "--name", name)

    address = free_address()
    assert "held by c1 itself" in said(with_c1_at(sound.addresses["c1"]), "ports", "ok")
    assert "is free" in said(with_c1_at(address), "ports", "ok")
    assert "No controller has that name" in said(with_c1_at(address, "c9"), "ports", "problem")
    with socket.socket() as squatter:
        squatter.bind(split_address(address))
        assert "a program that is not c1" in said(with_c1_at(address), "ports", "problem")


@pytest.mark.filterwarnings("ignore:the job will wait")
def test_an_ailing_cluster(new_cluster):
    cluster = new_cluster(2)
    changes = ("other_release", "clock_ahead", "slow_disk")
    cluster.start_controller("c1", prefix=(*ALTERED, *changes, "--"))
    wait_for(lambda: cluster.status_of("c1"), "c1")
    found = examine(cluster.config)
    assert "no primary" in said(found, "quorum", "problem")
    assert "c2: Nothing listens" in said(found, "ports", "problem")
    assert re.search(r"c1: Its clock is (1h|59m).* ahead of", said(found, "clocks", "problem"))
    assert "c1: XCE 99.0" in said(found, "versions", "warning")

    cluster.start_controller("c2")
    client = cluster.client()

    def is_slow():
        client.submit(["true"], hold=True)
        return "c1: Since it started" in said(examine(cluster.config), "syncs", "problem")

    wait_for(is_slow, "most of c1's syncs to have been slow")


def test_this_hosts_clock(sound, monkeypatch):
    now = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: now() + 120 * 10**9)
    assert "behind this host's" in said(examine(sound.config), "clocks", "warning")
    monkeypatch.setattr(time, "time_ns", lambda: now() - 30 * 86_400 * 10**9)
    assert "only becomes valid" in said(examine(sound.config), "certificates", "problem")


@pytest.mark.parametrize(("known", "status"), [(0, "problem"), (99, "warning")])
def test_state_versions(sound, monkeypatch, known, status):
    monkeypatch.setattr(versions, "STATE_VERSION", known)
    assert "c1: XCE" in said(examine(sound.config), "versions", status)


@pytest.mark.parametrize(("seconds", "status"), [(0.002, "ok"), (0.02, "warning"), (1, "problem")])
def test_the_disk_is_measured_and_left_as_it_was(sound, tmp_path, monkeypatch, seconds, status):
    synced, sync = [], os.fdatasync
    monkeypatch.setattr(os, "fdatasync", lambda file: synced.append(file) or sync(file))
    monkeypatch.setattr(time, "perf_counter", lambda: len(synced) * seconds)
    found = examine(sound.config, "--data-dir", tmp_path / "not/yet")
    assert f"A sync takes {seconds * 1000:.2f} ms" in said(found, "syncs", status)
    assert not list(tmp_path.iterdir())


def test_a_place_that_cannot_hold_data(sound):
    assert "Can't write" in said(examine(sound.config, "--data-dir", __file__), "syncs", "problem")
    if " /dev/shm tmpfs rw" not in Path("/proc/mounts").read_text():
        pytest.skip("/dev/shm is not a tmpfs")
    assert "reboot" in said(examine(sound.config, "--data-dir", "/dev/shm"), "syncs", "problem")


@pytest.mark.parametrize(("days", "status"), [(-1, "problem"), (30, "warning"), (90, "ok")])
def test_certificates_expire(sound, tmp_path, days, status):
    authority = create_authority("ab", timedelta(days=days))
    for file, values in (
        ("worker.toml", {"ca": authority.certificate}),
        ("controller.toml", {"ca": authority.certificate, "ca_key": authority.key}),
        ("api.toml", {"tls_certificate": authority.certificate}),
    ):
        found = examine(edited(sound, tmp_path, file, **values))
        assert f"{next(iter(values))}: It expire" in said(found, "certificates", status)


def test_tokens_expire_and_are_revoked(sound, tmp_path):
    config = tmp_path / "brief.toml"
    sound.xce("token", "create", "--user", "brief", "--ttl", "1d", "--output", config)
    assert "(brief) expires" in said(examine(config), "tokens", "warning")
    sound.xce("token", "revoke", "--user", "brief")
    assert "revoked" in said(examine(config), "tokens", "problem")
    found = examine(edited(sound, tmp_path, "worker.toml", host_token="xce-host-" + "0" * 64))
    assert "host_token: The cluster lab does not accept" in said(found, "tokens", "problem")
    assert "token: It is accepted" in said(found, "tokens", "ok")


@pytest.mark.parametrize(
    ("controllers", "is_shared", "has_systemd", "status", "words"),
    [
        ("cpu memory pids", False, False, "ok", "cgroup v2"),
        ("cpu memory pids", True, False, "warning", "polling"),
        ("cpu memory pids", True, True, "ok", "Under its unit"),
        ("cpu pids", False, True, "warning", "for memory"),
    ],
)
def test_this_hosts_cgroups(
    tmp_path, monkeypatch, controllers, is_shared, has_systemd, status, words
):
    (own := tmp_path / "mount/session").mkdir(parents=True)
    (own / "cgroup.controllers").write_text(controllers)
    (own / "cgroup.subtree_control").write_text("")
    (own / "cgroup.procs").write_text(f"{os.getpid()}\n" + "1\n" * is_shared)
    (tmp_path / "cgroup").write_text("0::/session\n")
    (tmp_path / "mountinfo").write_text(f"3 2 0:4 / {own.parent} rw - cgroup2 cgroup2 rw\n")
    monkeypatch.delenv("XCE_CGROUPS", raising=False)
    monkeypatch.setattr(cgroups, "SYSTEMD_RUNS", tmp_path / ("mount" if has_systemd else "none"))
    [finding] = cgroups.check_host(str(tmp_path))
    assert finding.status == status and words in finding.message
    assert len(os.listdir(own)) == 3
