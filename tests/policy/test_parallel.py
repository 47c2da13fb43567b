import pytest

from tests.policy.rig import Rig
from xce.model import limits


@pytest.mark.parametrize(
    ("tasks", "require", "hosts"),
    [
        (3, "", "a*3"),
        (8, "", "a*4 b*3 c"),
        (10, "", None),
        ((2, 6), "", "a*4 b*2"),
        ((2, 100), "", "a*4 b*3 c*2"),
        ((10, 100), "", None),
        (4, "span[hosts=1]", "a*4"),
        (5, "span[hosts=1]", None),
        ((2, 6), "span[hosts=1] order[-ncpus]", "a*4"),
        (3, "span[ptile=1]", "a b c"),
        (5, "span[ptile=2]", "a*2 b*2 c"),
        (8, "span[ptile=3]", "a*3 b*3 c*2"),
        (8, "span[ptile=3] order[-ncpus]", "b*3 a*3 c*2"),
        ((3, 9), "span[ptile=3]", "a*3 b*3"),
        (7, "span[ptile=2]", None),
        (5, "same[rack]", "b*3 c*2"),
        ((1, 9), "same[rack]", "b*3 c*2"),
        (6, "same[rack]", None),
        (5, "same[rack:ncpus]", None),
    ],
)
def test_a_job_gets_the_most_tasks_that_its_span_allows_or_none(tasks, require, hosts):
    rig = Rig()
    for name, cpus, rack in (("c", 2, "y"), ("b", 3, "y"), ("a", 4, "x")):
        rig.join(name, cpus, labels={"rack": rack})
    job = rig.submit(tasks=tasks, require=require)
    assert bool(rig.warning(job)) == (hosts is None)
    assert rig.plan().get(job) == hosts


def test_each_task_has_its_own_cpus_and_memory():
    rig = Rig()
    rig.join("a", 8, "5G")
    rig.join("b", 5, "64G")
    assert rig.hosts_of(rig.run(tasks=(1, 9), cpus=1.5, mem="2G")) == "a*2 b*3"


def test_a_job_takes_nothing_until_all_its_tasks_fit():
    rig = Rig(a=2, b=2)
    running = rig.run(time="1h")
    job = rig.submit(tasks=4)
    assert (rig.plan(), rig.placed()) == ({}, [running])
    assert rig.reason(job) == "SPAN: waiting for resources: 4 tasks wanted, room for at most 3"
    assert rig.minutes_until_start(job) == 60
    rig.finish(running)
    assert rig.plan() == {job: "a*2 b*2"}


def test_a_job_can_cancel_its_queues_span():
    rig = Rig('[queues.normal]\nrequire = "span[hosts=1]"', a=2, b=2)
    rig.submit(tasks=3)
    spread = rig.submit(tasks=3, require="span[hosts=-1]")
    assert rig.plan() == {spread: "a*2 b"}


def test_a_job_that_all_hosts_together_could_not_hold_says_so_while_they_are_full():
    rig = Rig(a=2, b=2)
    rig.run(tasks=4)
    assert rig.reason(rig.submit(tasks=5)) == (
        "TOO_LARGE: the workers are too few or too small: "
        "5 tasks wanted, and its hosts hold at most 4"
    )


def test_a_job_spans_a_bounded_number_of_hosts(monkeypatch):
    monkeypatch.setattr(limits, "HOSTS_PER_JOB", 2)
    rig = Rig(a=1, b=1, c=1)
    too_wide, flexible = rig.submit(tasks=3), rig.submit(tasks=(1, 3))
    assert rig.warning(too_wide) == "3 tasks wanted, and a job may span 2 hosts at most"
    assert rig.plan() == {flexible: "a b"}


def test_the_warning_counts_on_the_largest_hosts(monkeypatch):
    monkeypatch.setattr(limits, "HOSTS_PER_JOB", 2)
    rig = Rig(a=1, b=1, c=4, d=4)
    assert rig.warning(rig.submit(tasks=8)) == ""
