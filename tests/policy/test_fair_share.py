from collections import Counter

import pytest
from msgspec.structs import astuple

from tests.policy.rig import MINUTE, Rig
from xce.policy.fair_share import Standings


def users_of(rig, jobs):
    return Counter(rig.job(job).user for job in jobs)


def test_what_comes_free_at_once_is_split_by_weight():
    rig = Rig("[fair_share]\ndefault_weight = 2\nweights = { ann = 3, cy = 1 }", a=12)
    for user in ("cy", "bob", "ann"):
        rig.submit(user, array="1-100")
    assert users_of(rig, rig.plan()) == {"ann": 6, "bob": 4, "cy": 2}


def test_shares_count_cpus_and_not_jobs():
    rig = Rig(a=8)
    rig.submit_many(4, "ann", cpus=2)
    rig.submit_many(8, "bob")
    assert users_of(rig, rig.plan()) == {"ann": 2, "bob": 4}


def test_a_group_has_one_share_which_its_members_split_evenly():
    site = """
    [user_groups]
    team = ["ann", "bob", "dee"]
    [fair_share]
    weights = { team = 2, dee = 1 }
    """
    rig = Rig(site, a=8)
    for user in ("ann", "bob", "cy", "dee"):
        rig.submit_many(8, user)
    assert users_of(rig, rig.plan()) == {"ann": 2, "bob": 2, "cy": 2, "dee": 2}


def test_projects_can_share_in_place_of_users():
    rig = Rig('[fair_share]\nby = "project"\nweights = { chip = 3 }', a=8)
    for project in ("board", "chip"):
        rig.submit_many(8, project=project)
    assert Counter(rig.job(job).spec.project for job in rig.plan()) == {"chip": 6, "board": 2}


def test_over_time_one_cpu_is_shared_by_weight():
    rig = Rig("[fair_share]\nweights = { ann = 3 }", a=1)
    for user in ("bob", "ann"):
        rig.submit(user, array="1-100")
    started = []
    for _ in range(40):
        started += rig.starts()
        rig.advance("1m")
        rig.finish(started[-1])
    assert users_of(rig, started) == {"ann": 30, "bob": 10}


@pytest.mark.parametrize(("pause", "first"), [("110m", "bob"), ("130m", "ann")])
def test_past_use_halves_with_each_half_life(pause, first):
    rig = Rig('[fair_share]\nhalf_life = "1h"', a=4)
    for user, cpus, then in (("ann", 4, pause), ("bob", 1, "0")):
        job = rig.run(user, cpus=cpus)
        rig.advance("1m")
        rig.finish(job)
        rig.advance(then)
    for user in ("ann", "bob"):
        rig.submit(user, cpus=4)
    assert users_of(rig, rig.plan()) == {first: 1}


def test_priorities_come_before_shares_and_shares_before_age():
    rig = Rig("[queues.normal]\n[queues.high]\npriority = 90", a=8)
    rig.run("ann", cpus=4)
    old, fair = rig.submit("ann"), rig.submit("bob")
    favoured, high = rig.submit("ann", priority=1), rig.submit("ann", queue="high")
    assert rig.starts() == [high, favoured, fair, old]


def test_the_standings_show_who_is_next():
    rig = Rig('[user_groups]\nteam = ["ann", "bob"]\n[fair_share.weights]\nteam = 4\ndee = 1', a=8)
    for user in ("ann", "bob", "cy"):
        rig.run(user)
    rig.advance("1m")
    views = [astuple(view) for view in Standings(rig.state, rig.now_ms).views()]
    assert views == [
        ("dee", 1, 0, 0, 1),
        ("team", 4, pytest.approx(2 * MINUTE, abs=10), 2000, 2),
        ("cy", 1, pytest.approx(MINUTE, abs=10), 1000, 3),
    ]
