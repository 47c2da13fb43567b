"""Signals that are aimed at a job's first process or at its tasks, and files that are emptied."""

import sys

import pytest

from tests.processes.cluster import wait_for
from xce import InvalidInput
from xce.client.operations import tasks

# Each role notes the signals that it gets. Real-time ones come in the order of their numbers.
LISTENER = """
import signal, subprocess, sys
role = sys.argv[1]
wanted = set(range(40, 44))
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
if role == "first":
    subprocess.Popen([sys.executable, "-S", "listener.py", "child"])
with open(role, "w", buffering=1) as file:
    while True:
        print(int(signal.sigwait(wanted)), file=file)
"""


class Listeners:
    def __init__(self, client, directory, **options):
        self.client, self.directory = client, directory
        (directory / "listener.py").write_text(LISTENER)
        self.id = client.submit(self._command("first"), cwd=directory, **options)
        wait_for((directory / "child").exists)

    def _command(self, role):
        return [sys.executable, "-S", "listener.py", role]

    def launch(self, role):
        command, client = self._command(role), self.client
        client._run(tasks.start(client, command, job_id=self.id, cwd=self.directory))
        wait_for((self.directory / role).exists)

    def heard(self, *roles):
        """All that each has got, up to a last signal for all of them."""
        self.client.kill(self.id, signal=43)
        paths = [self.directory / role for role in roles]
        wait_for(lambda: all(path.read_text().endswith("43\n") for path in paths))
        self.client.kill(self.id, signal="KILL")
        return [path.read_text().split()[:-1] for path in paths]


def test_a_signal_reaches_those_it_is_aimed_at(cluster, tmp_path):
    job = Listeners(cluster.client(), tmp_path)
    job.launch("task")
    for text in ("40", "First:41", "tasks:42"):
        cluster.xce("kill", job.id, "--signal", text)
    assert job.heard("first", "child", "task") == [["40", "41"], ["40"], ["40", "42"]]
    assert "sent signal tasks:42" in [event.text for event in job.client.show(job.id).timeline]


def test_a_warning_reaches_the_tasks_that_ran_before_it(cluster, tmp_path):
    job = Listeners(cluster.client(), tmp_path, time="2h", warn="tasks:40@1h")
    job.launch("early")
    job.client.modify(job.id, time="1h0.001s")
    wait_for((tmp_path / "early").read_text)
    job.launch("late")
    assert job.heard("first", "early", "late") == [[], ["40"], []]
    shown = job.client.show(job.id)
    assert (shown.warn_signal, shown.warn_aim) == (40, "tasks")


def test_an_unknown_aim_is_refused(cluster):
    with pytest.raises(InvalidInput, match="whom a signal is for"):
        cluster.client().kill("1", signal="shell:USR1")


def test_each_attempt_empties_the_file_that_is_named(cluster, tmp_path):
    for name in ("out", "err"):
        (tmp_path / name).write_text("old\n")
    client = cluster.client()
    job_id = client.submit(
        shell="echo $XCE_ATTEMPT; echo $XCE_ATTEMPT >&2; false",
        pre_exec="echo before",
        cwd=tmp_path,
        output="out",
        error="err",
        overwrite="output",
        retries=1,
    )
    assert client.wait(job_id).overwrite == "output"
    assert [(tmp_path / name).read_text() for name in ("out", "err")] == [
        "before\n2\n",
        "old\n1\n2\n",
    ]
    assert client.logs(job_id) == b"before\n2\n"
