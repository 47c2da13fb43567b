import os
import re
import signal
import sys

import pytest

from tests.processes.sandbox import Sandbox
from xce.cli.demo_checks import Evidence, judge

GOOD = Evidence(
    old_primary="c1",
    old_term=1,
    new_primary="c2",
    new_term=2,
    acknowledged={"a": "1", "b": "2"},
    long_jobs={"1": "running"},
    outcomes={"1": "succeeded", "2": "succeeded"},
    starts=[("b", "2"), ("a", "1")],
)


@pytest.fixture
def box(tmp_path):
    with Sandbox(tmp_path) as sandbox:
        yield sandbox
        assert sandbox.processes() == []
        assert [*sandbox.temporary.iterdir(), *sandbox.home.iterdir()] == []


def test_the_demo_fails_over_and_leaves_nothing(box):
    output = box.run("demo").stdout
    old = re.search(r"Killed the primary, (c\d)", output)[1]
    assert re.search(r"The new primary is (c\d)", output)[1] != old
    assert re.search(r"longest gap between acknowledgements was \d+ ms", output)
    assert int(re.search(r"ok  all (\d+) acknowledged jobs succeeded", output)[1]) > 200
    assert "ok  every job ran exactly once" in output


@pytest.mark.parametrize(
    ("moment", "stop"), [("Starting", signal.SIGTERM), ("Killed the primary", signal.SIGINT)]
)
def test_an_interrupted_demo_leaves_nothing(box, moment, stop):
    demo = box.start("demo")
    assert any(line.startswith(moment) for line in demo.stdout)
    os.killpg(demo.pid, stop)
    assert "Traceback" not in demo.communicate()[0]
    assert demo.returncode == 130


def test_the_demo_exits_1_when_jobs_leave_two_marks(box):
    program = (
        "from xce.cli import demo_run, main\n"
        "demo_run._MARK += '; ' + demo_run._MARK\n"
        "demo_run.SUBMITS_EACH_SIDE = 5\n"
        "main.main(['demo'])"
    )
    result = box.execute(sys.executable, "-c", program)
    assert result.returncode == 1
    assert re.search(r"FAILED  every job ran exactly once.*started 2 times", result.stdout)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({}, None),
        ({"new_primary": None}, "no other controller is the primary"),
        ({"new_primary": "c1"}, "no other controller is the primary"),
        ({"new_term": 1}, "the term is 1"),
        ({"long_jobs": {"1": "unknown"}}, "job 1 was unknown"),
        ({"outcomes": {"1": "succeeded"}}, "job 2 is missing"),
        ({"outcomes": GOOD.outcomes | {"2": "lost"}}, "job 2 is lost"),
        ({"outcomes": GOOD.outcomes | {"3": "succeeded"}}, "job 3 was never acknowledged"),
        ({"starts": [("a", "1")]}, "job 2 started 0 times"),
        ({"starts": [*GOOD.starts, ("b", "3")]}, "job 2 started 2 times"),
        ({"starts": [("a", "1"), ("b", "3")]}, "job 2 ran as job 3"),
        ({"starts": [*GOOD.starts, ("c", "3")]}, "job 3 ran, but was never acknowledged"),
    ],
)
def test_each_check_can_fail(change, fault):
    faults = [verdict.fault for verdict in judge(GOOD._replace(**change)) if verdict.fault]
    assert faults == ([fault] if fault else [])
