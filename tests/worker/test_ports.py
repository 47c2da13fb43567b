"""The ports and the address that a worker offers."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from itertools import islice

import pytest
from click.testing import CliRunner

from tests.processes.cluster import claim_ports
from xce.cli import local_ports
from xce.cli.daemons import worker
from xce.worker.network import DEFAULT_PORTS, default_address, overlap, own_addresses
from xce.worker.offer_text import parse_address, parse_ports


def test_ordinary_spellings_work():
    assert parse_ports(" 8000 - 8009\r") == range(8000, 8010)
    assert (parse_ports("8000"), len(parse_ports("None"))) == (range(8000, 8001), 0)
    hosts = [parse_address(each) for each in (" node1.lab ", "[FD00:0::1]", "10.0.0.7")]
    assert hosts == ["node1.lab", "fd00::1", "10.0.0.7"]


@pytest.mark.parametrize(
    ("option", "text", "advice"),
    [
        ("--ports", "8000:9000", "write FIRST-LAST"),
        ("--ports", "9000-8000", "write 8000-9000"),
        ("--ports", "80-90", "use ports 1024 to 65535"),
        ("--ports", "60000-70000", "use ports 1024 to 65535"),
        ("--address", "node1:80", "without a port"),
        ("--address", "", "not a host's name"),
        ("--address", "0.0.0.0", "give an address of this host"),
        ("--address", "n" * 256, "not a host's name"),
    ],
)
def test_a_mistake_is_named_before_anything_starts(option, text, advice):
    result = CliRunner().invoke(worker, ["--config", "missing", option, text])
    assert result.exit_code == 2 and option in result.output and advice in result.output


def test_a_loopback_cluster_has_a_loopback_address():
    assert default_address(("localhost:1", "127.4.5.1:2", "[::1]:3")) == "127.0.0.1"
    assert own_addresses("127.4.5.1") == ["127.4.5.1"]


def test_elsewhere_it_is_the_one_that_leads_to_the_controllers_or_else_the_name():
    if os.getuid() or not (shutil.which("unshare") and shutil.which("ip")):
        pytest.skip("a network namespace needs root, `unshare` and `ip`")
    program = (
        "import socket; from xce.worker.network import default_address, own_addresses; "
        "socket.sethostname('node7'); "
        "print(default_address(('10.8.0.1:1', '10.9.0.1:1')), default_address(('10.8.0.1:1',)), "
        "own_addresses('10.9.0.7'), own_addresses('10.8.0.1'))"
    )
    setup = "ip link set lo up; ip address add 10.9.0.7/32 dev lo; ip route add 10.9.0.0/24 dev lo"
    command = ["unshare", "--net", "--uts", "sh", "-ec", f'{setup}; exec "$@"', "-"]
    printed = subprocess.check_output([*command, sys.executable, "-c", program], text=True)
    assert printed == "10.9.0.7 node7 ['10.9.0.7'] []\n"


def test_a_local_clusters_ranges_are_apart_from_each_other_and_from_all_else():
    own = set(islice(local_ports.ports_for_jobs(()), 2))
    ranges = [parse_ports(each) for each in (*own, *local_ports.ports_for_jobs(own))]
    assert len(ranges) >= 64
    ranges += [DEFAULT_PORTS, local_ports.DAEMON_PORTS, range(32_768, 65_536)]
    assert not any(overlap(one, other) for at, one in enumerate(ranges) for other in ranges[:at])


def test_ranges_that_are_offered_or_in_use_on_this_machine_come_last(monkeypatch):
    with ExitStack() as stack:
        claimed = [claim_ports() for _ in range(6)]
        texts = [text for text, claim in claimed if stack.enter_context(claim)]
        ranges = [parse_ports(text) for text in texts]
        monkeypatch.setattr(local_ports, "FIRST_JOB_PORTS", [each.start for each in ranges])
        monkeypatch.setattr(local_ports, "PORTS_PER_WORKER", len(ranges[0]))
        stack.enter_context(socket.create_server(("127.0.0.1", ranges[0][-1])))
        offering = ["sh", "-c", "echo; read _", "--ports", texts[1]]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        stack.enter_context(subprocess.Popen(offering, **pipes)).stdout.readline()
        for _ in range(3):  # The order is drawn at random.
            assert set(list(local_ports.ports_for_jobs(()))[-2:]) == set(texts[:2])
