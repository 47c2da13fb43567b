import pytest

from tests.state.machine import ADMIN, Machine
from xce.model.errors import Status
from xce.model.job_ids import element_id
from xce.model.jobs import JobAction, JobFilter, JobState

HOUR_MS = 3_600_000


@pytest.fixture
def machine():
    machine = Machine(
        '[queues.normal]\n[queues.short]\nmax_time = "1h"\n[queues.shut]\nopen = false'
    )
    machine.join(cpus=4)
    return machine


def test_a_waiting_job_is_placed_by_its_new_needs(machine):
    job_id = machine.submit(millicpus=9000)
    assert not machine.start(job_id)
    machine.modify(job_id, millicpus=500, queue="short")
    job = machine.job(job_id)
    assert (job.spec.time_limit_ms, job.events[-1].text) == (HOUR_MS, "modified cpus, queue")
    assert machine.place() == [(job_id, "w1")]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "nothing to change"),
        ({"directory": b"/"}, "'directory' can't be changed"),
        ({"name": "new", "millicpus": 0}, "CPUs"),
        ({"queue": "shut"}, "queue shut is closed"),
        ({"queue": "short"}, "1h at most"),
    ],
)
def test_a_change_is_checked_like_a_submit_and_made_whole_or_not_at_all(machine, changes, words):
    before = machine.job(machine.submit(time_limit_ms=2 * HOUR_MS))
    assert words in machine.modify(1, **changes).message
    assert machine.job(1) == before


@pytest.mark.parametrize("array", ["", "1-2"], ids=["job", "array"])
def test_what_runs_keeps_its_claim_and_gets_more_time_only_from_an_operator(machine, array):
    machine.submit(time_limit_ms=HOUR_MS, array=array or ())
    running = [element_id(1, 1), element_id(1, 2)] if array else [1]
    assert all(map(machine.start, running))
    before = dict(machine.state.jobs.rows)
    assert "its cpus can change only while it waits" in machine.modify(1, millicpus=1).message
    for time_ms in (2 * HOUR_MS, 0):
        assert machine.modify(1, time_limit_ms=time_ms).status is Status.FORBIDDEN
    assert machine.state.jobs.rows == before
    assert machine.modify(1, time_limit_ms=5000).count == len(running)
    assert machine.modify(1, time_limit_ms=2 * HOUR_MS, author=ADMIN).count == len(running)
    assert {job.spec.time_limit_ms for job in machine.state.jobs.rows.values()} == {2 * HOUR_MS}


def test_a_change_to_an_array_reaches_the_elements_that_it_suits(machine):
    machine.submit(array="1-5")
    ids = [element_id(1, index) for index in range(1, 6)]
    machine.run(ids[0])
    machine.start(ids[1])
    machine.act(JobAction.HOLD, ids[2])
    assert machine.modify(1, queue="short").count == 3
    assert [machine.job(each).spec.queue for each in ids] == ["normal"] * 2 + ["short"] * 3
    assert machine.modify(ids[4], priority=4).count == 1
    assert [machine.job(each).spec.priority for each in ids] == [0, 0, 0, 0, 4]


def test_an_array_whose_elements_all_run_is_not_pending_but_its_cap_can_change(machine):
    machine.start(element_id(machine.submit(array="1"), 1))
    assert machine.modify(where=JobFilter((JobState.PENDING,)), name="new").count == 0
    assert machine.job(1).spec.name == ""
    assert machine.modify(1, array_cap=4).count == 1
    assert machine.job(1).spec.array_cap == 4


def test_a_renamed_job_answers_to_its_new_name_alone(machine):
    machine.modify(machine.submit(name="old"), name="new")
    assert machine.offer(after="old").status is Status.NOT_FOUND
    assert machine.state.jobs.pins == {} and machine.submit(after="new") == 2
