import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.benchmark.figures import MEASURES, Target, judge
from tests.benchmark.rounds import missing_requirement
from tests.benchmark.workloads import check_ran_once, check_stored


def bench(*arguments, **options):
    command = [sys.executable, "-m", "tests.benchmark", *map(str, arguments)]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


@pytest.fixture
def namespaces():
    if reason := missing_requirement():
        pytest.skip(reason)


def test_every_workload_runs_on_xce_and_is_reported(namespaces, tmp_path):
    saved, drawn = tmp_path / "results.json", tmp_path / "chart.svg"
    done = bench("--tiny", "--systems", "xce", "--json", saved)
    assert done.returncode == 0, done.stdout
    results = json.loads(saved.read_text())
    assert {each["measure"] for each in results["series"]} == set(MEASURES)
    judged = [each["measure"] for each in results["targets"] if each["verdict"] != "not measured"]
    assert judged == ["gap-killed", "gap-frozen", "idle-cpu"]

    assert bench("--load", saved, "--chart", drawn).stdout == done.stdout
    labels = {each.text for each in ElementTree.parse(drawn).iter()}
    assert labels >= {measure.title for measure in MEASURES.values()}


def test_a_missing_peer_is_named(namespaces, tmp_path):
    for program in ("ip", "unshare", "true"):
        (tmp_path / program).symlink_to(shutil.which(program))
    done = bench("--systems", "nomad", env=os.environ | {"PATH": str(tmp_path)})
    assert (done.returncode, "Skipped Nomad: found no nomad" in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--systems", "xce,lsf"), "'lsf' is not one of XCE, Nomad"),
        (("--json", "/nowhere/results.json"), "there is no directory /nowhere"),
        (("--load", "README.md"), "README.md is not a file that --json wrote"),
    ],
)
def test_bad_options_are_refused_before_anything_runs(arguments, message):
    done = bench(*arguments)
    assert (done.returncode != 0, message in done.stderr, done.stdout) == (True, True, "")


@pytest.mark.parametrize(
    ("measure", "relation", "ratio", "verdict"),
    [("submits-1", "at least", 0.5, "missed"), ("start", "at most", 2, "missed")],
)
def test_a_target_is_judged_against_the_peers_better_settings(measure, relation, ratio, verdict):
    rows = (("XCE", [1, 20, 900]), ("Nomad", [10]), ("Nomad", [40]))
    results = {"series": [{"measure": measure, "system": a, "samples": b} for a, b in rows]}
    judged = judge(results, Target(measure, relation, 1, "Nomad"))
    assert (judged["value"], judged["verdict"]) == (ratio, verdict)
    assert judge(results, Target(measure, relation, ratio, "Nomad"))["verdict"] == "met"


@pytest.mark.parametrize(
    ("check", "arguments", "message"),
    [
        (check_stored, (["2", "3"], ["1"], ["1", "2"]), "1 acknowledged jobs are missing"),
        (check_stored, (["2"], ["1"], ["1", "2", "3"]), "1 exist that were not acknowledged"),
        (check_stored, (["2", "2"], [], ["2", "2"]), "one id"),
        (check_ran_once, ([0, 1, 1], 3, False), "more than once"),
        (check_ran_once, ([0, 2], 3, True), "only 2 of 3"),
        (check_ran_once, ([0, 3], 2, True), "not submitted"),
    ],
)
def test_the_checks_catch_lost_and_repeated_jobs(check, arguments, message):
    with pytest.raises(AssertionError, match=message):
        check(*arguments)
