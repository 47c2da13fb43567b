"""A forked command must pass for one that has an interpreter of its own."""

import os
import signal
import subprocess

import pytest

from tests.processes.cluster import wait_for
from tests.processes.forked_daemon import ForkedDaemon
from tests.processes.forking import run_bash
from tests.processes.sandbox import XCE, Sandbox


@pytest.fixture
def box(tmp_path):
    with Sandbox(tmp_path) as sandbox:
        yield sandbox


def is_forked(result):
    return tuple(result.args[: len(XCE)]) != XCE


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--version"], 0),
        (["config", "check", "-"], 1),
        (["config", "check", "é.toml"], 1),
        (["jobs"], 1),
        ([b"\xff"], 2),
    ],
)
def test_both_ways_give_the_same_result(box, arguments, code):
    (box.root / "é.toml").write_text("[wrong_in_the_file]")
    box.environment["XCE_CONFIG"] = "named-by-the-variable.toml"
    forked = box.attempt(*arguments, input="[wrong_in_the_pipe]")
    fresh = box.execute(*XCE, *arguments, input="[wrong_in_the_pipe]")
    assert is_forked(forked) and forked.returncode == fresh.returncode == code
    assert (forked.stdout, forked.stderr) == (fresh.stdout, fresh.stderr)


def test_what_a_fork_cannot_show_gets_a_new_interpreter(box):
    assert not is_forked(box.run("controller", "--help"))
    assert not is_forked(box.run("--version", stdin=subprocess.DEVNULL))
    assert not is_forked(box.run("--version", env=box.environment | {"LC_PAPER": "POSIX"}))


@pytest.mark.parametrize(
    ("line", "is_forked"),
    [
        ("xce config check pipe", True),
        ("env xce config check pipe", False),
        ("LC_PAPER=POSIX xce config check pipe", False),
        ("xce controller --name c1 --data-dir c1 --config pipe", False),
    ],
)
def test_a_script_forks_only_its_own_plain_commands(box, line, is_forked):
    # The pipe opens once the command has begun to read it.
    script = f"mkfifo pipe; {line} & exec 3> pipe; cat /proc/$!/cmdline; kill -9 $!"
    done = run_bash(script, box.environment, cwd=box.root, timeout=120)
    assert (done.returncode, "fork_proxy.py" in done.stdout) == (0, is_forked), done.stderr


def test_a_command_that_takes_too_long_is_ended(box):
    os.mkfifo(box.root / "never")
    box.run("--version")  # So that the server's start is not what takes too long.
    with pytest.raises(subprocess.TimeoutExpired):
        box.attempt("config", "check", "never", timeout=0.5)
    wait_for(lambda: not box.processes(), "the command to end")


def test_a_daemon_is_forked_unless_something_must_run_before_it(new_cluster):
    cluster = new_cluster(2)
    cluster.start_controller("c1")
    cluster.start_controller("c2", prefix=["env"])
    cluster.wait_until_healthy()
    forked, fresh = cluster.processes.values()
    assert isinstance(forked, ForkedDaemon) and isinstance(fresh, subprocess.Popen)
    assert forked.poll() is None and cluster.kill("c1", signal.SIGTERM) == 0
    cluster.start_controller("c1")
    assert cluster.kill("c1") == cluster.kill("c2") == -signal.SIGKILL
