"""What becomes of a job, and of its host, when an attempt goes wrong."""

import pytest

from tests.state.machine import GIB, Machine
from xce.model import limits
from xce.model.attempts import Ending
from xce.model.commands import SetGates
from xce.model.jobs import JobAction, JobState
from xce.model.workers import Gate

SITE = "[queues.normal]\nrequeue_exit_codes = [30, 137]\nrequeue_elsewhere_exit_codes = [20]"


@pytest.fixture
def machine():
    machine = Machine(SITE)
    machine.join(memory_bytes=100 * GIB)
    return machine


def memories_tried(machine, **fields):
    job = machine.job(machine.submit(**fields))
    while job.state is JobState.PENDING:
        job = machine.run(job.id, 137, Ending.MEMORY_LIMIT)
    assert job.state is JobState.FAILED and job.reason.startswith("went over its memory limit")
    return [attempt.memory_bytes / GIB for attempt in job.attempts]


@pytest.mark.parametrize(
    ("gib", "percent", "retries", "tried"),
    [
        (1, 0, 0, [1]),
        (1, 0, 1, [1, 1]),
        (1, 200, 0, [1, 2, 4, 8]),
        (1, 200, 5, [1, 2, 4, 8, 16, 32]),
        (40, 200, 0, [40, 80, 100]),
        (100, 150, 0, [100]),
    ],
)
def test_a_memory_kill_is_retried_with_more_up_to_the_largest_host(
    machine, gib, percent, retries, tried
):
    fields = {"memory_bytes": gib * GIB, "retry_memory_percent": percent, "retries": retries}
    assert memories_tried(machine, **fields) == tried


def test_another_failure_gets_neither_more_memory_nor_a_retry(machine):
    job = machine.run(machine.submit(memory_bytes=GIB, retry_memory_percent=200), 1)
    assert (job.state, job.spec.memory_bytes) == (JobState.FAILED, GIB)


@pytest.mark.parametrize(
    ("code", "ending", "signal", "state", "avoids"),
    [
        (30, Ending.EXITED, 0, JobState.PENDING, ()),
        (20, Ending.EXITED, 0, JobState.PENDING, ("w1",)),
        (31, Ending.EXITED, 0, JobState.FAILED, ()),
        (137, Ending.EXITED, 9, JobState.FAILED, ()),
        (30, Ending.TIME_LIMIT, 0, JobState.FAILED, ()),
        (20, Ending.PRE_EXEC_FAILED, 0, JobState.PENDING, ()),
        (-1, Ending.HOST_FAULT, 0, JobState.PENDING, ()),
        (127, Ending.NOT_STARTED, 0, JobState.FAILED, ()),
    ],
)
def test_what_requeues_a_job_that_has_no_retries(machine, code, ending, signal, state, avoids):
    job = machine.run(machine.submit(), code, ending, signal=signal)
    assert (job.state, job.avoids, job.retries_used) == (state, avoids, 0)


def test_a_pre_exec_code_of_99_fails_the_job_despite_its_retries(machine):
    job = machine.run(machine.submit(retries=3), 99, Ending.PRE_EXEC_FAILED)
    assert (job.state, job.reason) == (JobState.FAILED, "a pre-exec command exited with code 99")


def test_setbacks_pause_ever_longer_and_end_after_fifty(machine):
    job_id, pauses = machine.submit(), []
    while (job := machine.run(job_id, 1, Ending.PRE_EXEC_FAILED)).state is JobState.PENDING:
        pauses.append(job.not_before_ms - machine.time_ms)
        assert not machine.start(job_id)
        machine.time_ms = job.not_before_ms
        machine.settle(job_id)
    assert pauses == [500 * 2**power for power in range(11)] + [600_000] * 39
    assert job.reason.endswith("code 1, and it has been requeued 50 times already")


def test_a_job_has_a_thousand_attempts_at_most_and_keeps_the_latest(machine):
    job_id = machine.submit()
    for _ in range(limits.ATTEMPTS):
        machine.run(job_id)
        outcome = machine.act(JobAction.REQUEUE, job_id)
    assert "it has had 1000 attempts" in outcome.message
    job = machine.job(job_id)
    assert [each.number for each in job.attempts] == list(range(900, 1001))
    assert len(job.events) == limits.EVENTS_KEPT


def gate_after(machine, *endings):
    for ending in endings:
        machine.run(machine.submit(), 1, ending, detail="the spool is full")
    return machine.state.workers["w1"].gate


def test_three_host_faults_in_a_row_close_the_host_until_it_is_opened(machine):
    fault = Ending.HOST_FAULT
    assert gate_after(machine, fault, fault, Ending.EXITED, fault, fault) is Gate.OPEN
    assert gate_after(machine, fault) is Gate.CLOSED
    machine.join()
    reason = machine.state.workers["w1"].gate_reason
    assert reason == "closed after 3 failed launches: the spool is full"
    assert not machine.start(machine.submit())
    machine.do(SetGates(Gate.OPEN, "w1", "", False))
    assert gate_after(machine, fault, fault) is Gate.OPEN


@pytest.mark.parametrize("ending", sorted(set(Ending) - {Ending.NONE, Ending.HOST_FAULT}))
def test_no_other_ending_closes_a_host(machine, ending):
    assert gate_after(machine, *[ending] * 5) is Gate.OPEN


def test_a_count_of_zero_closes_no_host(machine):
    machine.configure("[workers]\nlaunch_failure_count = 0")
    assert gate_after(machine, *[Ending.HOST_FAULT] * 5) is Gate.OPEN
