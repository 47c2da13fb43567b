"""The files of cgroup v2, on a make-believe tree. A host has only one of the two versions."""

import os
from pathlib import Path

import pytest

from xce.model.attempts import AttemptId
from xce.worker.core.keeper_messages import Launch
from xce.worker.keeper import cgroups, hierarchies


@pytest.fixture
def own(tmp_path, monkeypatch):
    for module in (hierarchies, cgroups):
        monkeypatch.setattr(module, "write", lambda path, value: Path(path).write_text(str(value)))
    (own := tmp_path / "the mount" / "xce.service").mkdir(parents=True)
    (own / "cgroup.controllers").write_text("cpuset cpu io memory pids\n")
    (own / "cgroup.subtree_control").write_text("\n")
    (own / "cgroup.procs").write_text("7\n")
    (tmp_path / "cgroup").write_text("0::/box/xce.service\n")
    mount = str(own.parent).replace(" ", "\\040")
    (tmp_path / "mountinfo").write_text(f"3 2 0:4 /box {mount} rw shared:4 - cgroup2 cgroup2 rw\n")
    return own


def opened(own):
    return hierarchies.open_hierarchies("xce-a", {7, 8}, str(own.parents[1]))


def test_the_daemons_move_aside_and_each_job_gets_its_limits(own):
    found = opened(own)
    assert hierarchies.describe(found) == "cgroup v2"
    assert (own / "xce-daemons/cgroup.procs").read_text() == "7"
    assert (own / "cgroup.subtree_control").read_text() == "+memory +cpu +pids"
    groups, attempt = cgroups.Cgroups(found), AttemptId(5, 1)
    entry = groups.enter(attempt, Launch(memory_bytes=2**30, millicpus=1500, processes=9))
    assert entry == cgroups.Entry((f"{own}/xce-a/5-1/cgroup.procs",))
    assert {path.name: path.read_text() for path in (own / "xce-a/5-1").iterdir()} == {
        "cpu.max": "150000",
        "memory.max": str(2**30),
        "memory.swap.max": "0",
        "pids.max": "9",
    }
    for events, peak in (("oom 0\noom_kill 1\n", 0), ("oom 2\noom_kill 1\n", 2**30)):
        (own / "xce-a/5-1/memory.events").write_text(events)
        assert groups.peak_if_out_of_memory(attempt) == peak


def test_a_cgroup_that_has_others_processes_is_left_alone(own):
    (own / "cgroup.procs").write_text("7\n99\n")
    assert hierarchies.describe(opened(own)) == "polling" and len(os.listdir(own)) == 3


def test_the_description_names_the_controllers_if_some_are_missing(own):
    (own / "cgroup.controllers").write_text("memory pids\n")
    assert hierarchies.describe(opened(own)) == "cgroup v2 (memory, pids)"


@pytest.mark.parametrize(("controllers", "weights"), [("cpu pids", ["1"]), ("pids", [])])
def test_a_revocable_job_has_the_lowest_weight_or_else_is_nice(own, controllers, weights):
    (own / "cgroup.controllers").write_text(controllers)
    groups = cgroups.Cgroups(opened(own))
    assert not groups.enter(AttemptId(4, 1), Launch()).is_nice
    assert groups.enter(AttemptId(5, 1), Launch(is_revocable=True)).is_nice == (not weights)
    assert [path.read_text() for path in own.glob("xce-a/*/cpu.weight")] == weights
