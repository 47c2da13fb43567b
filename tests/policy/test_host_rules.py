"""Ports, constraints, dedicated hosts and maintenance."""

import pytest

from tests.policy.rig import Rig
from xce.model.attempts import AttemptId
from xce.model.identity import Identity, Role
from xce.model.jobs import Constraint, JobSpec
from xce.model.reasons import Cause
from xce.policy.placement import Planner
from xce.state.submission import foreseen_job

ONE_A_HOST, ONE_A_RACK = (Constraint("host", limit=1),), (Constraint("rack", limit=1),)
QUEUES = """
[queues.normal]
when_preempted = "requeue"
[queues.urgent]
priority = 90
preempts = true
"""


def racked(config="", cpus=4):
    rig = Rig(config)
    for name in ("a1", "a2", "b1"):
        rig.join(name, cpus, labels={"rack": name[0]})
    return rig


def test_a_job_waits_for_ports_and_gets_numbers_of_its_own():
    rig = Rig(portless=8)
    rig.join("a", first_port=31000, port_count=3)
    first, second, third = (rig.submit(ports=names) for names in [("x", "y"), ("z",), ("w",)])
    assert rig.plan() == {first: "a", second: "a"}
    given = [port for job in (first, second) for port in rig.job(job).attempts[-1].hosts[0].ports]
    assert sorted(given) == [31000, 31001, 31002]
    assert rig.reason(third) == "RESOURCES: waiting for resources: 1 port wanted, at most 0 free"
    assert "4 ports wanted, at most 3 on one" in rig.warning(rig.submit(ports=tuple("abcd")))
    rig.finish(second)
    assert rig.starts() == [third]


@pytest.mark.parametrize(
    ("constraint", "hosts"),
    [
        (Constraint("rack", ("a", "c")), {"a1", "a2"}),
        (Constraint("rack", ("a",), negated=True), {"b1", "bare"}),
        (Constraint("host", ("bare", "a2")), {"a2", "bare"}),
    ],
)
def test_a_constraint_on_values_picks_the_hosts(constraint, hosts):
    rig = racked(cpus=1)
    rig.join("bare", 1)
    rig.submit_many(4, constraints=(constraint,))
    assert set(rig.plan().values()) == hosts


def test_a_constraint_that_no_host_meets_is_named():
    rig = racked()
    job = rig.submit(constraints=(Constraint("rack", ("c", "d")),))
    assert rig.warning(job) == "3 hosts: its constraint asks for rack c or d"
    assert rig.reason(job) == f"CONSTRAINT: no host can take it ({rig.warning(job)})"


def test_a_limit_counts_what_runs_and_what_the_same_pass_starts_for_each_service():
    rig = racked()
    rig.join("bare", 8)
    rig.join("tiny", 1, labels={"rack": "c"})
    first, second, third = rig.instances(3, cpus=2, constraints=ONE_A_RACK)
    (other,) = rig.instances(1, service=2, cpus=2, constraints=ONE_A_RACK)
    assert rig.plan() == {first: "a1", second: "b1", other: "a2"}
    assert rig.reason(third) == (
        "CONSTRAINT: no host can take it "
        "(3 hosts: its constraint allows 1 instance for each rack, which is reached)"
    )
    assert rig.warning(third) == ""
    rig.finish(second)
    assert rig.plan() == {third: "b1"}


def test_instances_preempt_only_where_their_limit_lets_them_start():
    rig = racked(QUEUES, cpus=1)
    on_a1, on_a2, on_b1 = (rig.run() for _ in range(3))
    first, second, third = rig.instances(3, queue="urgent", constraints=ONE_A_RACK)
    assert (rig.plan(), rig.stopping()) == ({}, [on_a2, on_b1])
    assert rig.why(third).cause is Cause.RESERVED
    rig.finish_stopping()
    assert (set(rig.plan()), rig.stopping()) == ({first, second}, [])
    assert (rig.states(on_a1), rig.why(third).cause) == ("running", Cause.CONSTRAINT)


def test_no_place_is_held_beside_another_instance_and_a_held_one_counts():
    rig = Rig(a=3, b=3)
    rig.instances(1, constraints=ONE_A_HOST, time="1m")
    assert list(rig.plan().values()) == ["a"]
    rig.run(cpus=2, time="1h")
    (large,) = rig.instances(1, cpus=3, constraints=ONE_A_HOST)
    (small,) = rig.instances(1, constraints=ONE_A_HOST, time="1m")
    other = rig.submit(cpus=2)
    assert rig.plan() == {other: "a"}
    assert (rig.why(small).cause, rig.why(small).blockers) == (Cause.RESERVED, (large,))


def test_an_instance_is_planned_behind_the_success_of_the_one_in_its_way():
    rig = Rig(a=4)
    first, second = rig.instances(2, constraints=ONE_A_HOST)
    assert rig.starts() == [first]
    planner = Planner(rig.state, rig.outlook)
    planner.count_as_ended([AttemptId(first, 1)])
    planner.run()
    rig.do(planner.command())
    assert rig.states(second) == "pending", "void while the success is not applied"
    rig.finish(first)
    rig.do(planner.command())
    assert rig.states(second) == "running"


def test_a_dedicated_host_and_its_owners_dedicated_jobs_have_only_each_other():
    rig = Rig('[hosts.own]\ndedicated = "ann"', own=8, shared=1)
    plain, dedicated, waiting = rig.submit(), rig.submit(dedicated=True), rig.submit()
    foreign = rig.submit("bob", dedicated=True)
    assert rig.plan() == {plain: "shared", dedicated: "own"}
    assert rig.why(waiting).hosts[1].text == "dedicated to ann, and only for jobs with --dedicated"
    assert rig.why(foreign).cause is Cause.DEDICATED
    assert rig.warning(foreign) == "own: dedicated to ann; shared: not dedicated to bob"


def test_only_a_job_that_ends_in_time_starts_before_maintenance():
    rig = Rig(a=4)
    rig.maintain("a", "1h", reason="disks")
    endless, long, short = rig.submit(), rig.submit(time="61m"), rig.submit(time="1h")
    assert rig.starts() == [short]
    lead = "MAINTENANCE: no host can take it (a: maintenance (disks) begins at 2027-01-04"
    assert rig.reason(endless).startswith(lead) and "give it a --time" in rig.reason(endless)
    assert rig.reason(long).startswith(lead) and "before its time limit" in rig.reason(long)
    assert rig.warning(endless) == ""


def test_the_pauses_of_a_run_window_count_towards_maintenance():
    rig = Rig('[queues.normal]\nrun_window = "12:00-12:30 14:00-20:00"', a=4)
    rig.maintain("a", "1h")
    _, short = rig.submit(time="40m"), rig.submit(time="30m")
    assert rig.starts() == [short]


def test_an_instance_takes_a_host_with_maintenance_last_and_never_once_it_has_begun():
    rig = Rig(soon=4, later=3, begun=9, sound=1)
    rig.maintain("soon", "1h")
    rig.maintain("later", "2h")
    rig.maintain("begun", "0", has_begun=True)
    *_, last = rig.instances(4, constraints=ONE_A_HOST)
    assert list(rig.plan().values()) == ["sound", "later", "soon"]
    assert rig.reason(last) == "MAINTENANCE: no host can take it (begun: in maintenance)"


def test_no_place_is_held_that_comes_free_too_late_for_maintenance():
    rig = Rig(a=2, b=2)
    assert [rig.hosts_of(rig.run(time=time)) for time in ("30m", "2h")] == ["a", "b"]
    rig.maintain("a", "1h")
    large, small = rig.submit(cpus=2, time="45m"), rig.submit(time="50m", require="hname==a")
    assert rig.plan() == {small: "a"}
    assert rig.minutes_until_start(large) == 120


def test_a_job_that_is_placed_ahead_of_its_submit_keeps_the_rules():
    rig = Rig('[hosts.own]\ndedicated = "bob"', own=9, soon=8, unwanted=7, portless=6)
    rig.join("right", 1, first_port=31000, port_count=1)
    rig.maintain("soon", "1h")
    constraints = (Constraint("host", ("unwanted",), negated=True),)
    for ports, host in [(("http",), "right"), ((), "portless")]:
        spec = JobSpec((b"true",), ports=ports, constraints=constraints)
        planner = Planner(rig.state, rig.outlook)
        planner.place_foreseen(foreseen_job(rig.state, spec, Identity("ann", Role.USER)))
        job = rig.submit(ports=ports, constraints=constraints)
        rig.do(planner.command())
        assert rig.hosts_of(job) == host
