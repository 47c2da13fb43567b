import pytest

from tests.state.machine import Machine
from xce.model.attempts import Checkpoint, Ending
from xce.model.commands import FinishCheckpoint
from xce.model.jobs import JobAction, JobState


@pytest.fixture
def machine():
    machine = Machine('[checkpoint_methods.solver]\ncheckpoint = "save"')
    machine.join()
    machine.start(machine.submit())
    return machine


def answer(machine, serial=1, problem="", journal="journal"):
    machine.do(FinishCheckpoint("w1", journal, machine.attempt(1), serial, b"/saved", problem))
    return machine.job(1)


def test_one_checkpoint_is_under_way_at_a_time_and_only_its_own_answer_counts(machine):
    assert "use one of signal, solver" in machine.act(JobAction.CHECKPOINT, 1, method="x").message
    machine.act(JobAction.CHECKPOINT, 1)
    assert "under way" in machine.act(JobAction.CHECKPOINT, 1).message
    assert answer(machine, serial=2).checkpoint is answer(machine, journal="x").checkpoint is None
    good = Checkpoint(1, "signal", "user", False, 1000, b"/saved")
    assert answer(machine).checkpoint == good
    assert answer(machine, problem="late").checkpoint_request == good


def test_a_failed_checkpoint_keeps_the_last_good_one_and_kills_nothing(machine):
    machine.act(JobAction.CHECKPOINT, 1)
    answer(machine)
    machine.act(JobAction.CHECKPOINT, 1, kill=True)
    job = answer(machine, 2, "no room")
    assert (job.checkpoint.serial, job.orders) == (1, None)
    assert job.events[-1].text == "the checkpoint failed: no room"


@pytest.mark.parametrize(("fresh", "kept"), [(False, True), (True, False)])
def test_a_kill_leaves_the_job_held_and_later_attempts_restart_from_it(machine, fresh, kept):
    machine.act(JobAction.CHECKPOINT, 1, kill=True)
    answer(machine)
    job = machine.finish(1, 143, Ending.STOPPED)
    assert (job.state, job.reason) == (JobState.HELD, "stopped and held after a checkpoint by user")
    machine.act(JobAction.RELEASE, 1)
    assert machine.run(1, 1).checkpoint.directory == b"/saved"
    machine.act(JobAction.REQUEUE, 1, fresh=fresh)
    assert bool(machine.job(1).checkpoint) is kept


def test_a_cancel_wins_over_the_hold_after_a_checkpoint(machine):
    machine.act(JobAction.CHECKPOINT, 1, kill=True)
    machine.act(JobAction.CANCEL, 1)
    answer(machine)
    assert machine.finish(1, 143, Ending.STOPPED).state is JobState.CANCELLED


def test_a_request_is_answered_when_its_attempt_ends(machine):
    machine.act(JobAction.CHECKPOINT, 1)
    assert machine.finish(1).checkpoint_request.problem == "the attempt ended first"


def test_a_request_is_answered_by_a_restore_and_its_serial_is_not_used_again(machine):
    machine.act(JobAction.CHECKPOINT, 1)
    machine.stage(*machine.back_up())
    machine.commit()
    assert machine.job(1).checkpoint_request.problem == "the attempt ended first"
    machine.act(JobAction.RELEASE, 1)
    machine.start(1)
    machine.act(JobAction.CHECKPOINT, 1)
    assert machine.job(1).checkpoint_request.serial == 2


def test_a_checkpoint_by_a_method_that_is_gone_can_only_be_dropped(machine):
    machine.act(JobAction.CHECKPOINT, 1, method="solver")
    answer(machine)
    assert "solver can't be removed" in machine.configure("").message
    machine.finish(1, 1)
    machine.configure("")
    assert "solver is gone, so add --fresh" in machine.act(JobAction.REQUEUE, 1).message
    assert machine.act(JobAction.REQUEUE, 1, fresh=True).count == 1
