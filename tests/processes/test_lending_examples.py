"""The integrator's examples, on real processes, each losing its primary halfway."""

import contextlib
import re
import subprocess
import sys

import pytest

from tests.processes.cluster import Cluster, wait_for
from tests.processes.sandbox import CHECKOUT
from xce.model import limits

GUIDE = (CHECKOUT / "docs/integrating.md").read_text()
SETTINGS = """
[queues.normal]
[queues.packed]
scheduler = "packer"
[sessions]
scheduler_timeout = "2s"
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("lending"))) as running:
        yield running.start(workers=2, cpus=2, settings=SETTINGS)


@contextlib.contextmanager
def example(site, name, *arguments):
    command = [sys.executable, CHECKOUT / "examples" / name, *arguments]
    with subprocess.Popen(
        command, env=site.environment(), stdout=subprocess.PIPE, text=True
    ) as run:
        try:
            yield run
        finally:
            run.kill()


class Gate:
    """Its command notes that it has started, and ends once the gate is open."""

    def __init__(self, directory):
        self._starts, self._opened = directory / "starts", directory / "open"
        self._starts.touch()
        script = 'echo $XCE_JOB_ID >> "$0"; until [ -e "$1" ]; do sleep 0.02; done'
        self.command = ["sh", "-c", script, str(self._starts), str(self._opened)]

    @property
    def starts(self):
        return self._starts.read_text().split()

    def open_after_a_failover(self, site, starts):
        wait_for(lambda: len(self.starts) == starts, f"{starts} jobs to start")
        site.kill(old := site.primary())
        self._opened.touch()
        site.start_controller(old)
        site.wait_until_healthy()


def check_nothing_is_held(client):
    wait_for(lambda: not any(each.cpus_used for each in client.workers()), "all to be given back")
    assert not (client.sessions() or client.loans() or client.reservations())


def test_the_gang_client_keeps_its_reservation(site, tmp_path):
    client, gate = site.client(), Gate(tmp_path)
    blocker = client.submit(["sleep", "600"], cpus=2)
    with example(site, "gang.py", *gate.command) as run:
        wait_for(client.reservations, "the reservation")
        assert [each.state for each in client.reservations()[0].resources] == ["pending"] * 3
        client.kill(blocker)
        gate.open_after_a_failover(site, 3)
        lines = run.communicate(timeout=60)[0].splitlines()
    assert run.returncode == 0 and len(set(gate.starts)) == len(gate.starts) == 3
    assert {tuple(line.split()[:2]) for line in lines} == {
        (f"part.{n}", "allocated") for n in "123"
    }
    check_nothing_is_held(client)


def test_the_framework_runs_each_task_once(site, tmp_path):
    gate = Gate(tmp_path)
    with example(site, "framework.py", "7", *gate.command) as run:
        gate.open_after_a_failover(site, 4)
        output = run.communicate(timeout=60)[0]
    assert run.returncode == 0 and output.count("succeeded") == 7
    assert len(set(gate.starts)) == len(gate.starts) == 7
    check_nothing_is_held(site.client())


@pytest.mark.parametrize(
    ("name", "words"),
    [("scheduler.py", "no host has its CPUs free"), ("scheduler_base.py", "packer: resources")],
)
def test_a_scheduler_places_its_queue_until_it_is_killed(site, tmp_path, name, words):
    client, gate = site.client(), Gate(tmp_path)
    with example(site, name, "packer") as run:
        assert run.stdout.readline() == "scheduling packed\n"
        jobs = [client.submit(gate.command, queue="packed") for _ in range(6)]
        wait_for(lambda: words in client.why(jobs[-1]).reason, "its reason")
        gate.open_after_a_failover(site, 4)
        workers = [job.workers for job in client.wait_all(jobs)]
    # The built-in policy would have spread the first two.
    assert workers[0] == workers[1] != workers[2] and sorted(gate.starts) == sorted(jobs)
    assert client.wait(client.submit(["true"], queue="packed")).state == "succeeded"
    check_nothing_is_held(client)


def test_the_guides_code_prints_what_it_says(site):
    code = "".join(re.findall(r"(?s)```python\n(.*?)```", GUIDE))
    run = subprocess.run(
        [sys.executable, "-c", code],
        env=site.environment(),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert (run.stderr, run.stdout.splitlines()) == ("", re.findall(r"print\(.*  # (.*)", code))
    check_nothing_is_held(site.client())


def test_the_guide_states_the_limits():
    names = """SESSIONS SESSIONS_PER_USER FRAMEWORKS TASKS_PER_FRAMEWORK STEPS_PER_ANSWER ROLES
        VOLUMES_PER_HOST TASK_MESSAGE_BYTES NOTICE_BYTES RESERVATIONS RESOURCES_PER_ASK
        SIZES_PER_ASK RESOURCES_PER_RESERVATION GIVEN_REASONS"""
    stated = re.findall(r"(?m)\| ([\d,]+) \|$", GUIDE)
    assert stated == [f"{getattr(limits, name):,}" for name in names.split()]
