import pytest

from tests.services.rig import CHECKED, Rig
from xce.model.commands import CallOffMaintenance, PlanMaintenance, SetGates
from xce.model.errors import Status
from xce.model.jobs import JobState
from xce.model.workers import Gate


def on_one_host(**fields):
    rig = Rig(hosts=1).running(job=CHECKED, **fields)
    rig.join("w2", 4, first_port=5000, port_count=10)
    return rig


@pytest.mark.parametrize(
    "drain", [PlanMaintenance("w1", requeue=True), SetGates(Gate.DRAINING, "w1", "", True)]
)
@pytest.mark.parametrize(("rules", "at_once"), [({}, 1), ({"minimum": 2}, 1), ({"minimum": 1}, 2)])
def test_a_drain_moves_only_as_many_as_can_be_spared(drain, rules, at_once):
    rig = on_one_host(rules=rules)
    rig.do(drain)
    rig.pass_time(10**6)
    assert rig.states.count("starting") == rig.hosts.count("w2") == at_once
    assert "draining" in rig.show().instances[2].reason
    for _ in range(3):
        rig.pass_checks()
    assert rig.hosts == ["w2"] * 3 and rig.states == ["running"] * 3


def test_a_window_begins_and_ends_by_itself_and_the_host_goes_back_to_how_it_was():
    rig = Rig(hosts=1)
    batch = rig.submit()
    rig.place()
    rig.do(SetGates(Gate.CLOSED, "w1", "fan", False))
    rig.do(PlanMaintenance("w*", rig.time_ms + 1000, duration_ms=500, reason="disk", requeue=True))
    rig.pass_time(999)
    assert rig.job(batch).state is JobState.RUNNING
    rig.pass_time(1)
    rig.join("w1")
    assert rig.state.workers["w1"].gate_reason == "in maintenance by root: disk"
    assert rig.job(batch).state is JobState.PENDING
    assert "xce maintenance end" in rig.do(SetGates(Gate.OPEN, "w1", "", False)).message
    rig.pass_time(500)
    worker = rig.state.workers["w1"]
    assert (worker.gate_reason, worker.maintenance) == ("closed by root: fan", None)


def test_apply_refuses_a_start_that_would_run_into_a_window():
    rig = Rig(hosts=1)
    rig.do(PlanMaintenance("w1", rig.time_ms + 1000))
    jobs = [rig.submit(time_limit_ms=each) for each in (0, 1001, 1000)]
    assert [rig.start(job_id) for job_id in jobs] == [False, False, True]
    rig.do(CallOffMaintenance("all"))
    assert rig.start(jobs[0])
    assert rig.do(CallOffMaintenance("all")).status is Status.NOT_FOUND


def test_a_window_that_makes_no_sense_is_refused():
    rig = Rig(hosts=1)
    assert "over before it starts" in rig.do(PlanMaintenance("w1", 5000, 4000)).message
    assert "not both" in rig.do(PlanMaintenance("w1", 0, 9000, 10)).message
    assert rig.do(PlanMaintenance("w9")).status is Status.NOT_FOUND
    assert not rig.state.in_maintenance


def test_a_drain_does_not_take_instances_for_down_because_their_worker_is_silent():
    rig = Rig(hosts=1).running(job=CHECKED, rules={"minimum": 2})
    rig.do(PlanMaintenance("w1"))
    rig.pass_time(0)
    rig.silence("w1")
    rig.join("w1", 4, first_port=5000, port_count=10)
    rig.pass_time(0)
    assert rig.states == ["pending", "running", "running"]


def test_a_later_window_does_not_end_the_one_under_way():
    rig = Rig(hosts=1)
    rig.do(PlanMaintenance("w1"))
    assert "in maintenance now" in rig.do(PlanMaintenance("w1", rig.time_ms + 5000)).message
    rig.do(PlanMaintenance("w1", duration_ms=1000))
    assert rig.state.workers["w1"].gate is Gate.DRAINING
    rig.pass_time(1000)
    assert rig.state.workers["w1"].gate is Gate.OPEN
    assert "over before it starts" in rig.do(PlanMaintenance("w1", 1, duration_ms=10)).message
