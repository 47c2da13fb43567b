import msgspec
import pytest
from msgspec.structs import replace

from tests.state.machine import Machine
from xce.model.attempts import Ending
from xce.model.backups import RestoreStep
from xce.model.commands import StepRestore
from xce.model.job_ids import element_id
from xce.model.jobs import JobAction, JobState
from xce.state.image import BlobRows, JobRows

encode = msgspec.msgpack.encode


@pytest.fixture
def machine():
    machine = Machine("[queues.normal]\n[queues.night]")
    machine.join(cpus=8)
    return machine


def restore(machine):
    machine.stage(*machine.back_up())
    machine.commit()


def drop(machine, job_id):
    return machine.do(StepRestore(RestoreStep.DROP_JOBS, None, 0, b"", (job_id,), False, 1))


def test_each_restore_gives_attempts_numbers_of_its_own(machine):
    job_id = machine.submit()
    for _ in range(2):
        machine.start(job_id)
        restore(machine)
        assert machine.state.ledger.claims == {}
        machine.act(JobAction.RELEASE, job_id)
    attempts = [(each.number, each.ending) for each in machine.run(job_id).attempts]
    assert attempts == [(1, Ending.LOST), (1001, Ending.LOST), (2001, Ending.EXITED)]


def test_an_array_comes_back_with_what_was_unfinished_held(machine):
    machine.submit(array="1-1000000")
    machine.run(element_id(1, 1))
    machine.start(element_id(1, 2))
    restore(machine)
    array = machine.job(1)
    assert (array.state, array.array.count(JobState.SUCCEEDED)) == (JobState.HELD, 1)
    assert machine.act(JobAction.RELEASE, 1).count == 999_999
    assert len(machine.state.jobs.rows) == 3


def test_an_attempt_lost_to_a_restore_is_charged_only_for_what_the_backup_saw(machine):
    machine.start(machine.submit())
    machine.time_ms = 3000
    machine.act(JobAction.SUSPEND, 1)
    machine.time_ms = 3500
    machine.submit()
    backup = machine.back_up()
    for time_ms in (10, 10**9):  # The new cluster's clock may even be behind.
        successor = Machine()
        successor.time_ms = time_ms
        successor.stage(*backup)
        successor.commit(history=2, new_cluster=True)
        attempt = successor.job(1).attempts[-1]
        assert (attempt.started_ms, attempt.finished_ms, attempt.suspended_ms) == (1000, 3500, 500)


def test_a_job_whose_target_was_dropped_is_cancelled_with_that_reason(machine):
    machine.start(element_id(machine.submit(array="1-2"), 1))
    machine.submit(after="1")
    machine.stage(*machine.back_up())
    assert "has no job 1.1" in drop(machine, element_id(1, 1)).message
    assert drop(machine, 1).jobs == 1
    machine.commit()
    assert machine.settle(2).reason.endswith("job 1 is no longer kept")


@pytest.mark.parametrize("rows", [[(1, b"a"), (2, b"a")], [(1, b"a"), (1, b"b")], [(3, b"a")]])
def test_a_backup_with_unsound_scripts_is_not_staged(machine, rows):
    machine.submit(script=b"a", environment=b"A=1\0")
    info, (counters, *_) = machine.back_up()
    assert (
        "block 1 of the backup" in machine.stage(info, [counters, encode(BlobRows(rows))]).message
    )
    assert machine.state.staged is None


def test_a_backup_that_leaves_waiting_elements_in_no_queue_is_not_staged(machine):
    machine.start(element_id(machine.submit(array="1"), 1))
    info, (counters, *_) = machine.back_up()
    array = replace(machine.job(1), spec=replace(machine.job(1).spec, queue="gone"))
    assert (
        "block 2 of the backup" in machine.stage(info, [counters, encode(JobRows([array]))]).message
    )
