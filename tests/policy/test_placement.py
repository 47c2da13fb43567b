"""The order of jobs, and of hosts."""

from tests.policy.rig import Rig
from xce.model.attempts import Ending
from xce.model.jobs import JobAction
from xce.policy.placement import SEATS_PER_ENTRY


def test_jobs_start_by_queue_priority_then_job_priority_then_age():
    rig = Rig("[queues.normal]\n[queues.urgent]\npriority = 90", a=8)
    older, small = rig.submit(), rig.submit(cpus=0.5)
    newer, favoured = rig.submit(), rig.submit(priority=5)
    urgent = rig.submit(queue="urgent", priority=-5)
    assert rig.starts() == [urgent, favoured, older, small, newer]


def test_a_released_job_keeps_its_place_in_the_line():
    rig = Rig(a=1)
    first, _ = rig.submit(hold=True), rig.submit()
    rig.act(JobAction.RELEASE, first)
    assert rig.starts() == [first]


def test_jobs_go_to_the_emptiest_host_that_has_both_the_cpus_and_the_memory():
    rig = Rig()
    rig.join("wide", 3, "1G")
    rig.join("deep", 2, "8G")
    rig.submit(mem="2G")
    rig.submit(cpus=4)
    rig.submit_many(5)
    assert rig.plan() == {1: "deep", 3: "wide", 4: "wide", 5: "deep", 6: "wide"}


def test_fractions_of_a_cpu_add_up_exactly():
    rig = Rig(a=1)
    jobs = rig.submit_many(11, cpus=0.1)
    assert rig.starts() == jobs[:10]


def test_no_job_goes_to_a_worker_that_is_unreachable_unavailable_or_without_a_journal():
    rig = Rig(silent=4, away=4)
    rig.join("plain", journal="")
    rig.expire("silent")
    rig.unreachable.add("away")
    job = rig.submit()
    assert rig.plan() == {}
    rig.unreachable.clear()
    assert rig.plan() == {job: "away"}


def test_a_host_that_failed_to_launch_a_job_is_tried_last():
    rig = Rig(a=4, b=1)
    job = rig.run()
    rig.finish(job, ending=Ending.HOST_FAULT)
    rig.advance("499ms")
    assert rig.plan() == {}
    rig.advance("1ms")
    assert rig.plan() == {job: "b"}
    rig.finish(job, ending=Ending.HOST_FAULT)
    rig.run(cpus=4)
    rig.advance("1s")
    assert rig.plan() == {job: "b"}


def test_one_entry_takes_a_bounded_number_of_starts():
    rig = Rig(a=1000)
    rig.submit(array=f"1-{SEATS_PER_ENTRY + 20}")
    assert [len(rig.plan_once().placements) for _ in range(2)] == [SEATS_PER_ENTRY, 20]
