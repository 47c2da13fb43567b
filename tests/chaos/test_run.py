"""scripts/chaos itself: a short run, a run that fails, and runs that are cut short."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.chaos.faults import FAULTS
from tests.chaos.isolation import INTERRUPTED, ROOT, missing_requirement
from tests.processes.cluster import wait_for


@pytest.fixture(autouse=True)
def needs_namespaces():
    if problem := missing_requirement():
        pytest.skip(problem)


@contextmanager
def chaos(temporary, *arguments):
    with subprocess.Popen(
        [sys.executable, "-m", "tests.chaos", "--seed=1", *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | {"TMPDIR": str(temporary)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def descendants_once_under_load(process):
    assert any("well after" in line for line in process.stdout)
    return psutil.Process(process.pid).children(recursive=True)


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_every_promise_holds_under_each_kind_of_fault(tmp_path):
    with chaos(tmp_path, "--once", "--keep", tmp_path / "kept") as process:
        output = process.stdout.read()
        assert process.wait() == 0, output
    summary = json.loads((tmp_path / "kept" / "summary.json").read_text())
    assert {summary[f"fault: {kind}"] for kind in FAULTS} == {1}
    # These show that the faults were felt, and that the logs are understood.
    assert summary["elections won"] >= 3
    assert summary["repairs from peers"] >= 2
    assert summary["snapshots installed"] >= 1
    assert summary["full disks noticed"] >= 1
    assert summary["jobs failed"] and summary["jobs succeeded"]


def test_a_failure_leaves_a_message_the_logs_and_the_schedule(tmp_path):
    with chaos(tmp_path) as process:
        descendants_once_under_load(process)
        (directory,) = tmp_path.iterdir()
        with (directory / "w1.log").open("a") as log:
            log.write("Traceback (most recent call last):\n")
        output = process.stdout.read()
        assert process.wait() == 1
    assert "FAILED with seed 1: there is a traceback in the log of w1" in output
    assert str(directory) in output
    for name in ("schedule.txt", "history.txt", "c1.log", "data/c1/identity"):
        assert (directory / name).stat().st_size


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, INTERRUPTED), (signal.SIGKILL, -signal.SIGKILL)]
)
def test_a_run_that_is_cut_short_leaves_nothing(tmp_path, number, code):
    with chaos(tmp_path) as process:
        descendants = descendants_once_under_load(process)
        assert len(descendants) >= 7
        assert str(tmp_path) not in Path("/proc/self/mounts").read_text()
        assert "switch" not in psutil.net_if_addrs()
        process.send_signal(number)
        assert process.wait() == code
    wait_for(lambda: all(map(is_gone, descendants)), "every process to end")
    assert not list(tmp_path.iterdir())
