"""Passes that are cut short must still get to every job."""

import pytest

from tests.policy.rig import Rig
from xce.policy import placement


@pytest.fixture(autouse=True)
def short_passes(monkeypatch):
    for name, value in (("PLACES_SOUGHT", 3), ("FRONT_STEPS", 30), ("ONWARD_STEPS", 20)):
        monkeypatch.setattr(placement, name, value)


def sweep(rig, passes=200):
    bookmark = None
    for _ in range(passes):
        planner = placement.Planner(rig.state, rig.outlook)
        planner.run(bookmark)
        if command := planner.command():
            rig.do(command)
        elif planner.bookmark is None:
            return
        bookmark = planner.bookmark
    raise AssertionError("the passes never came to the end of the line")


@pytest.mark.parametrize("ahead", range(20, 34))
@pytest.mark.parametrize("last", [{}, {"array": "1-2"}], ids=["job", "array"])
def test_wherever_a_pass_ends_the_next_one_skips_nothing(ahead, last):
    rig = Rig(a=2)
    for number in range(ahead):
        rig.submit(cpus=9 + number)
    rig.submit(**last)
    sweep(rig)
    assert len(rig.placed()) == (2 if last else 1)


@pytest.mark.parametrize("cpus", [1, 900])
def test_more_users_than_a_pass_has_steps_do_not_stop_it(cpus):
    rig = Rig(a=200)
    for number in range(100):
        rig.submit(user=f"user{number}", cpus=cpus)
    rig.submit(user="last")
    sweep(rig)
    assert len(rig.placed()) == (101 if cpus == 1 else 1)
