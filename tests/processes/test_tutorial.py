"""Runs the tutorial's `sh` blocks. A comment in them is a line that the output must hold."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.processes.cluster import wait_for
from tests.processes.sandbox import CHECKOUT, Sandbox
from xce.cli.local_cluster import free_ports

ONE_MACHINE, THREE_HOSTS = (
    re.findall(r"```sh\n(.*?)```", part, re.DOTALL)
    for part in (CHECKOUT / "docs/tutorial.md").read_text().split("## A cluster on three hosts")
)


@pytest.fixture
def box(tmp_path):
    with Sandbox(tmp_path) as sandbox:
        path = sandbox.environment["PATH"]
        sandbox.environment["PATH"] = f"{Path(sys.executable).parent}:{path}"
        yield sandbox


def follow(box, blocks, preamble=""):
    script = "".join(blocks)
    result = box.execute("bash", "-euo", "pipefail", "-c", preamble + script)
    assert result.returncode == 0, (result.stdout, result.stderr)
    printed = iter(result.stdout.splitlines())
    for expected in re.findall(r"(?m)^# (?!On node)(.*)", script):
        assert expected in printed, (expected, result.stdout)


def test_one_machine(box):
    follow(box, ONE_MACHINE)
    assert box.processes() == []


def test_three_hosts(box):
    """Each host is a home directory and a loopback address."""
    [port] = free_ports(1)
    for host in ("node1", "node2", "node3"):
        (box.root / host).mkdir()
    blocks = []
    for written in THREE_HOSTS:
        block = re.sub(r"node(\d):7301", rf"127.0.0.1\1:{port}", written)
        if host := re.match(r"# On (node\d):", block):
            home = shlex.quote(str(box.root / host[1]))
            block = f"(cd {home}; export HOME={home}; exec > /dev/null 2>&1\n{block})\n"
        blocks.append(block)
    follow(box, blocks, preamble='scp() { cp "${@:1:$#-1}" "$(tr -d : <<< "${!#}")"; }\n')

    wait_for(lambda: box.attempt("status").returncode == 0)
    wait_for(lambda: [each["name"] for each in box.json("workers")] == ["node1", "node2", "node3"])
    log = (box.root / "node1/controller.log").read_text()
    assert re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}[-+]\d\d:\d\d INFO", log)
