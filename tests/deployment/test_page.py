import re
from pathlib import Path

from tests.processes.cluster import wait_for
from tests.processes.sandbox import Sandbox
from xce.cli.doctor_checks.examination import CHECKS
from xce.cli.local_cluster import free_ports

PAGE = (Path(__file__).parents[2] / "docs/deployment.md").read_text()


def test_the_pages_examples_run(tmp_path):
    """But for those that need systemd, which `guest.py` runs."""
    [port] = free_ports(1)
    first, *rest = re.findall(r"(?s)```sh\n(.*?)```", PAGE.replace(":7301", f":{port}"))
    with Sandbox(tmp_path) as sandbox:
        sandbox.follow([first])
        sandbox.start_controller("lab")
        worker = sandbox.start("worker", "--config", "lab/worker.toml", log="worker.log")
        wait_for(lambda: sandbox.json("workers", "--config", "lab/client.toml"), "the worker")
        sandbox.follow(rest, "export XCE_CONFIG=lab/client.toml\n")
        worker.terminate()
        assert worker.wait(60) == 0
    assert "set the log level of c1 to debug" in (tmp_path / "lab.log").read_text()


def test_every_check_is_documented():
    table = PAGE.partition("| Check |")[2]
    assert tuple(dict.fromkeys(re.findall(r"(?m)^\| `(\w+)`", table))) == CHECKS
