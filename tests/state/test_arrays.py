import pytest

from tests.state.machine import Machine
from xce.model.attempts import Ending
from xce.model.commands import Forget
from xce.model.errors import Status
from xce.model.job_ids import element_id
from xce.model.jobs import JobAction, JobState
from xce.state.image import Image


@pytest.fixture
def machine():
    machine = Machine()
    machine.join(cpus=8)
    return machine


def counts(machine, array_id=1):
    pairs = zip(JobState, machine.job(array_id).array.counts, strict=True)
    return {state.name.lower(): count for state, count in pairs if count}


def elements(*indexes):
    return [element_id(1, index) for index in indexes]


def test_a_million_elements_are_one_row_through_every_bulk_action(machine):
    machine.submit(array="1-1000000")
    for action, state in [
        (JobAction.HOLD, "held"),
        (JobAction.RELEASE, "pending"),
        (JobAction.CANCEL, "cancelled"),
        (JobAction.REQUEUE, "pending"),
    ]:
        assert machine.act(action, 1).count == 1_000_000
        assert counts(machine) == {state: 1_000_000}
        assert machine.state.jobs.counts["normal", JobState[state.upper()]] == 1_000_000
    assert list(machine.state.jobs.rows) == [1]
    assert sum(map(len, Image.of(machine.state).blocks())) < 1000


def test_an_element_gets_a_row_only_once_it_differs(machine):
    machine.submit(array="0-8:4,5", key="k")
    assert [index for index in range(10) if machine.job(element_id(1, index))] == [0, 4, 5, 8]
    assert machine.start(element_id(1, 5))
    assert list(machine.state.jobs.rows) == [1, 6 << 40 | 1]
    assert counts(machine) == {"pending": 3, "running": 1}
    assert not machine.start(1), "the array itself never runs"
    refusal = machine.act(JobAction.HOLD, element_id(1, 3))
    assert refusal.message == "job 1 has no element 3: see `xce show 1`"


@pytest.mark.parametrize(
    ("codes", "state", "reason"),
    [
        ((0, 0, 0), JobState.SUCCEEDED, ""),
        ((1, 0, 2), JobState.FAILED, "2 of its 3 elements failed"),
    ],
)
def test_an_array_finishes_with_its_last_element(machine, codes, state, reason):
    machine.submit(array="1-3")
    for element, code in zip(elements(1, 2, 3), codes, strict=True):
        assert (machine.job(1).state, machine.job(1).finished_ms) == (JobState.PENDING, 0)
        machine.time_ms += 100
        machine.run(element, code)
    array = machine.job(1)
    assert (array.state, array.reason, array.finished_ms) == (state, reason, 1300)


def test_the_cap_counts_suspended_elements_and_can_be_changed(machine):
    machine.submit(array="1-5%2")
    first, second, third, fourth, fifth = elements(1, 2, 3, 4, 5)
    assert [machine.start(each) for each in (first, second, third)] == [True, True, False]
    machine.act(JobAction.SUSPEND, first)
    assert not machine.start(third)
    machine.finish(second)
    assert [machine.start(each) for each in (third, fourth)] == [True, False]
    machine.modify(1, array_cap=3)
    assert [machine.start(each) for each in (fourth, fifth)] == [True, False]
    assert machine.modify(fifth, array_cap=9).message == "only a whole array has a running cap"


def test_cancelling_an_array_stops_what_runs_and_spares_what_has_finished(machine):
    machine.submit(array="1-4")
    done, running = elements(1, 2)
    machine.run(done)
    machine.start(running)
    assert machine.act(JobAction.CANCEL, 1, running).count == 3
    assert counts(machine) == {"running": 1, "succeeded": 1, "cancelled": 2}
    machine.finish(running, 143, Ending.STOPPED)
    assert (machine.job(1).state, counts(machine)["cancelled"]) == (JobState.CANCELLED, 3)
    assert machine.job(element_id(1, 4)).reason == "cancelled by user"


def test_only_failed_elements_are_rerun_and_they_keep_their_earlier_attempts(machine):
    machine.submit(array="1-4")
    good, bad, lost = elements(1, 2, 3)
    machine.run(good)
    machine.run(bad, 1)
    machine.run(lost, -1, Ending.LOST)
    machine.act(JobAction.CANCEL, 1)
    assert machine.act(JobAction.REQUEUE, 1, only_failed=True).count == 2
    assert counts(machine) == {"pending": 2, "succeeded": 1, "cancelled": 1}
    assert not list(machine.state.jobs.finished_by(2**62))
    assert [(a.number, a.exit_code) for a in machine.run(bad).attempts] == [(1, 1), (2, 0)]
    machine.run(lost)
    assert "nothing of it has failed" in machine.act(JobAction.REQUEUE, 1, only_failed=True).message


def test_an_array_is_forgotten_only_once_finished_and_after_its_elements(machine):
    machine.submit(array="1-2", script=b"echo")
    first, second = elements(1, 2)
    machine.run(first)
    machine.do(Forget((first, 1)))
    machine.run(second)
    machine.do(Forget((1,)))
    assert len(machine.state.jobs.rows) == 3
    machine.do(Forget((first,)))
    assert machine.act(JobAction.REQUEUE, 1).status is Status.NOT_FOUND
    machine.do(Forget((second, 1)))
    assert machine.state.jobs.rows == machine.state.blobs.contents == {}
