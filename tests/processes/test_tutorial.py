"""Runs the tutorial's `sh` blocks, and the README's session."""

import re
import shlex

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
        yield sandbox


def test_one_machine(box):
    box.follow(ONE_MACHINE)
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
    box.environment["XCE_TIMEOUT"] = "60s"  # Six daemons start at once, on CPUs that are shared.
    box.follow(blocks, preamble='scp() { cp "${@:1:$#-1}" "$(tr -d : <<< "${!#}")"; }\n')

    wait_for(lambda: box.attempt("status").returncode == 0)
    wait_for(lambda: [each["name"] for each in box.json("workers")] == ["node1", "node2", "node3"])
    log = (box.root / "node1/controller.log").read_text()
    assert re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}[-+]\d\d:\d\d INFO", log)


def test_the_readmes_session(box):
    (session,) = re.findall(
        r"```console\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.DOTALL
    )
    box.follow(
        line[2:] if line.startswith("$ ") else f"# {line}" for line in session.splitlines(True)
    )
    assert box.processes() == []
