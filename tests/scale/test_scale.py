"""The measurements work. No timing is judged here."""

import asyncio
import json
import subprocess
import sys

import pytest

from tests.scale.hollow_worker import HollowWorker, Tally
from tests.scale.report import Report, growth
from tests.scale.site import ROOT
from tests.scale.soak import judge
from xce.model.jobs import JobSpec
from xce.model.messages import Credentials, Reply, Request
from xce.model.worker_messages import Contact, StartAttempt
from xce.model.workers import HostFacts


def run(directory, module, *arguments):
    output = directory / "figures.json"
    command = [sys.executable, "-m", module, *arguments, "--json", output]
    subprocess.run(command, cwd=ROOT, check=True)
    return json.loads(output.read_text())


@pytest.mark.parametrize(
    ("scenario", "figure"),
    [
        ("backlog", "array: cancel"),
        ("shapes-free-cpus", "cancel them all"),
        ("fleet", "all workers have returned"),
        ("slow", "64 in flight, syncs per submit"),
        ("flood", "pings: submit"),
    ],
)
def test_a_scenario_runs_and_checks_its_own_result(tmp_path, scenario, figure):
    (report,) = run(tmp_path, "tests.scale", scenario, "--size", "0.0001")
    assert report["figures"][figure]["value"] > 0


def test_the_soak_samples_every_process(tmp_path):
    result = run(tmp_path, "tests.scale.soak", "--tiny")
    assert {each["process"] for each in result["use"]} == {"c1", "c2", "c3", "w1", "w1 keeper"}
    assert all(value > 0 for each in result["use"] for _, value in each["series"])


@pytest.mark.parametrize(
    ("measure", "value_at", "is_level"),
    [
        ("memory MiB", lambda second: 60 + min(second, 1000) / 100, True),
        ("memory MiB", lambda second: 60 + second / 600, False),
        ("descriptors", lambda second: 20 + second % 3, True),
        ("descriptors", lambda second: 20 + second // 600, False),
        ("disk MiB", lambda second: 5 + second % 60 / 10, True),
        ("disk MiB", lambda second: 5 + second / 1000, False),
    ],
)
def test_the_soak_tells_growth_from_warming_up_and_from_cycles(measure, value_at, is_level):
    samples = [(second, value_at(second)) for second in range(3600)]
    assert judge(measure, samples, 3600)["level"] is is_level


def test_growth_faster_than_the_work_is_a_miss():
    small, large = Report("backlog", 0.1), Report("backlog", 1)
    for name, later in (("linear", 19), ("quadratic", 200)):
        small.add(name, 2, grows=True)
        large.add(name, later, grows=True)
    figures = growth(small, large).figures
    assert (figures["linear"]["met"], figures["quadratic"]["met"]) == (True, False)


@pytest.mark.parametrize("second_attempt", [1, 2])
def test_a_hollow_worker_counts_a_second_start(second_attempt):
    async def starts_seen():
        tally = Tally()
        worker = HollowWorker(Credentials("w", "token"), HostFacts(1, 1), ("",), None, tally)
        worker._dialling.cancel()  # The frames come from this test.
        worker._carry_out(worker._core.on_connected(1, 0))
        worker._on_frame(1, Reply(1, Contact(1, 2000, 10_000, 0)))
        for number in (1, second_attempt):
            start = StartAttempt(1, "journal-w", 7, number, "u0", JobSpec(arguments=(b"true",)))
            worker._on_frame(1, Request(0, start))
        return tally.started, tally.started_twice

    assert asyncio.run(starts_seen()) == ({7}, 1)
