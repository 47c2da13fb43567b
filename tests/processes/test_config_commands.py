import hashlib
import re

import pytest

from tests.processes.sandbox import CHECKOUT, Sandbox, one_message
from xce.model.config_text import DEFAULT_TEXT

PAGE = (CHECKOUT / "docs/configuration.md").read_text()
EXAMPLE = re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1] + "# Grüße\n"


@pytest.fixture
def box(tmp_path):
    with Sandbox(tmp_path) as sandbox:
        yield sandbox


def test_the_pages_init_command_writes_files_that_check_needs_no_cluster_for(box):
    command = re.search(r"```sh\nxce (init .*)\n```", PAGE)[1]
    assert "Warning" not in box.run(*command.split()).stderr
    assert "valid, with 0 differences" in box.run("config", "check", "lab/cluster.toml").stderr
    message = one_message(box.attempt("config", "check", "lab/client.toml"))
    assert "this is a client.toml, but a cluster.toml is needed" in message
    assert "is empty" in one_message(box.attempt("config", "check", "-", input=""))


def test_a_configuration_is_compared_applied_shown_and_kept(box):
    box.init("lab")
    box.environment["XCE_CONFIG"] = "lab/client.toml"
    controller = box.start_controller("lab")
    first = box.json("config", "show")
    assert first["text"] == DEFAULT_TEXT

    (box.root / "new.toml").write_bytes(EXAMPLE.replace("\n", "\r\n").encode("utf-8-sig"))
    diff = box.attempt("config", "diff", "new.toml", "--exit-code")
    assert diff.returncode == 1
    assert diff.stdout.splitlines() == [
        "~ workers.heartbeat_interval = 2s -> 1s",
        "~ persist.finished_retain = 1h -> 2d",
        "+ queues.urgent.default = false",
        "+ queues.urgent.priority = 90",
    ]

    checksum = hashlib.sha256(EXAMPLE.encode()).hexdigest()
    applied = {"version": first["version"] + 1, "checksum": checksum, "changed": True}
    assert box.json("config", "check", "new.toml")["checksum"] == checksum
    assert box.json("config", "apply", "new.toml") == applied
    assert box.json("config", "diff", "new.toml")["changes"] == []

    (box.root / "bad.toml").write_text("[queues.normal]\nprioritty = 1\n")
    message = one_message(box.attempt("config", "apply", "bad.toml"))
    assert message.startswith("bad.toml: line 2: unknown key 'prioritty'")

    controller.kill()
    controller.wait()
    box.start_controller("lab")
    shown = box.run("config", "show")
    assert shown.stdout == EXAMPLE
    assert f"Version {applied['version']} (SHA-256 {checksum})" in shown.stderr
    assert "already in force" in box.run("config", "apply", "-", input=shown.stdout).stdout
    assert box.json("status")["controllers"][0]["config_checksum"] == checksum
    assert [line.split() for line in box.run("queues").stdout.splitlines()[1:]] == [
        ["urgent", "90", "-", "open,active", "0", "0", "0", "0"],
        ["normal", "30", "yes", "open,active", "0", "0", "0", "0"],
    ]
