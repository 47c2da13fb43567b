import pytest

from tests.policy.rig import Rig
from xce.model.jobs import JobAction
from xce.policy.settling import JOBS_PER_ENTRY, Settling


@pytest.mark.parametrize(
    ("after", "states"),
    [
        ("done(1)", "pending running running"),
        ("done(2)", "pending pending cancelled"),
        ("1 && ended(2)", "pending pending running"),
        ("1 || 2", "pending running running"),
        ("exit(1)", "pending cancelled cancelled"),
        ("exit(2, 3)", "pending pending running"),
        ("exit(2, > 3)", "pending pending cancelled"),
        ("started(2)", "running running running"),
        ("!started(2)", "cancelled cancelled cancelled"),
        ("done(step-a)", "pending running running"),
        ("ended(step*)", "pending pending running"),
        ("done(step*)", "pending pending cancelled"),
    ],
)
def test_a_job_starts_once_its_condition_holds_and_is_cancelled_once_it_never_can(after, states):
    """Its state while two jobs run, after the first succeeds, and after the second exits with 3."""
    rig = Rig(a=8)
    rig.run(name="step-a")
    rig.run(name="step-b")
    job, seen = rig.submit(after=after, name="step-c"), []
    for ended, code in (((), 0), ((1,), 0), ((2,), 3)):
        rig.finish(*ended, code=code)
        rig.plan()
        seen.append(rig.states(job))
    assert " ".join(seen) == states


def test_the_reason_names_the_jobs_waited_for_and_a_cancellation_runs_down_a_chain():
    rig = Rig(a=8)
    rig.run()
    rig.submit(after="1")
    last = rig.submit(after="1 && 2")
    assert rig.reason(last) == (
        "DEPENDENCY: waiting for its dependency '1 && 2': job 1 is running, and 1 more"
    )
    assert rig.why(last).blockers == (1, 2)
    chained = rig.submit(after="3")
    rig.finish(1, code=7)
    assert rig.plan() == {}
    assert [rig.job(job).reason for job in (2, chained)] == [
        "its dependency '1' can never hold: job 1 failed with exit code 7",
        "its dependency '3' can never hold: job 3 was cancelled",
    ]


def test_a_failure_that_will_be_retried_decides_nothing():
    rig = Rig(a=8)
    first = rig.run(retries=1)
    second = rig.submit(after="done(1)")
    rig.finish(first, code=1)
    assert rig.starts() == [first]
    rig.finish(first)
    assert rig.starts() == [second]


def test_a_job_can_wait_for_one_element_a_count_or_the_whole_array():
    rig = Rig(a=8)
    rig.submit(array="1-3")
    one, two, whole = (rig.submit(after=each) for each in ("1.3", "numdone(1, >= 2)", "1"))
    assert rig.starts() == ["1.1", "1.2", "1.3"]
    for element, job in (("1.3", one), ("1.1", two), ("1.2", whole)):
        rig.finish(element)
        assert rig.starts() == [job]


def test_paired_elements_wait_only_for_their_counterparts():
    rig = Rig(a=8)
    rig.submit(array="1-3")
    rig.submit(array="10-30:10", after="done(1[*])")
    rig.submit(array="1-3", after="done(2[*])")
    assert rig.starts() == ["1.1", "1.2", "1.3"]
    rig.finish("1.2")
    assert rig.starts() == ["2.20"]
    rig.finish("1.1", code=1)
    rig.finish("2.20")
    assert rig.starts() == ["3.2"]
    assert rig.states("2.10", "3.1", "2.30", "3.3") == "cancelled cancelled pending pending"
    assert rig.reason("2.30").endswith("'done(1[*])': job 1.3 is running")


def test_paired_elements_that_also_wait_for_a_job_start_when_that_ends():
    rig = Rig(a=8)
    rig.submit(array="1-3")
    rig.submit()
    rig.submit(array="1-3", after="done(1[*]) && done(2)")
    rig.plan()
    rig.finish("1.1", "1.3")
    assert rig.starts() == []
    rig.finish(2)
    assert rig.starts() == ["3.1", "3.3"]


def test_cancelling_elements_that_never_started_reaches_those_that_wait_for_them():
    rig = Rig(a=1)
    rig.submit(array="1-3")
    single, _ = rig.submit(after="1.3"), rig.submit(array="1-3", after="done(1[*])")
    rig.finish(*rig.starts())
    rig.act(JobAction.CANCEL, 1)
    assert rig.starts() == ["3.1"]
    assert rig.states(single, "3.2", "3.3") == "cancelled cancelled cancelled"


def test_a_new_primary_finds_what_was_decided_before_it_a_slice_at_a_time():
    rig = Rig(a=1)
    first = rig.run()
    rig.submit_many(JOBS_PER_ENTRY + 5, after="1")
    rig.finish(first)
    assert rig.reason(2).endswith("'1', which has just been decided")
    settling = Settling(rig.state)
    assert [len(settling.decide(rig.now_ms).job_ids) for _ in range(2)] == [JOBS_PER_ENTRY, 5]
    assert (settling.decide(rig.now_ms), settling.deadline_ms) == (None, None)
