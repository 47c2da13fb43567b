from tests.policy.rig import Rig
from xce.model.jobs import JobAction


def test_elements_start_by_index_and_before_younger_jobs():
    rig = Rig(a=8)
    rig.submit(array="20,1-7:3,4")
    rig.submit()
    assert rig.starts() == ["1.1", "1.4", "1.7", "1.20", 2]


def test_a_cap_bounds_the_elements_placed_and_keeps_nobody_else_waiting():
    rig = Rig(a=8)
    array, other = rig.submit(array="1-5%2", time="10m"), rig.submit()
    assert rig.starts() == ["1.1", "1.2", other]
    assert rig.reason(array) == "ARRAY_CAP: its array may run 2 at a time, and does"
    assert [rig.minutes_until_start(each) for each in ("1.3", "1.4", "1.5")] == [10, 10, 20]
    rig.act(JobAction.SUSPEND, "1.1")
    assert rig.starts() == []
    rig.finish("1.2")
    assert rig.starts() == ["1.3"]


def test_held_and_cancelled_elements_are_passed_over_and_retried_ones_go_first():
    rig = Rig(a=2)
    rig.submit(array="1-9", retries=1)
    rig.act(JobAction.HOLD, "1.2")
    rig.act(JobAction.CANCEL, "1.3")
    assert rig.starts() == ["1.1", "1.4"]
    rig.finish("1.4", code=1)
    rig.finish("1.1")
    rig.act(JobAction.RELEASE, "1.2")
    assert rig.starts() == ["1.2", "1.4"]


def test_a_cap_holds_for_retried_elements_too():
    rig = Rig(a=8)
    rig.submit(array="1-4%2", retries=1)
    rig.finish(*rig.starts(), code=1)
    assert rig.starts() == ["1.1", "1.2"]


def test_only_the_elements_that_start_cost_a_row():
    rig = Rig(a=2)
    rig.submit(array="1-1000000")
    assert (rig.starts(), len(rig.state.jobs.rows)) == (["1.1", "1.2"], 3)
    assert rig.reason("1.1000000").endswith("1 CPU wanted, at most 0 free")
