import pytest

from tests.state.machine import ADMIN, Machine
from xce.client.timeline import timeline_of
from xce.model.attempts import Ending
from xce.model.commands import ExpireWorkers, WorkerId
from xce.model.jobs import JobAction
from xce.state.describing import view_of


@pytest.fixture
def machine():
    """Job 1 was placed at 1000."""
    machine = Machine()
    machine.join()
    machine.start(machine.submit())
    return machine


def timeline(machine):
    return [(each.at_ms, each.user, each.text) for each in timeline_of(view_of(machine.job(1)))]


def test_a_timeline_tells_who_did_what(machine):
    for step in (
        lambda: machine.act(JobAction.SUSPEND, 1, author=ADMIN),
        lambda: machine.act(JobAction.RESUME, 1),
        lambda: machine.act(JobAction.REQUEUE, 1, hold=True),
        lambda: machine.finish(1, 143, Ending.STOPPED),
        lambda: machine.modify(1, priority=3),
        lambda: machine.act(JobAction.RELEASE, 1),
        lambda: machine.start(1),
        lambda: machine.finish(1, run_ms=40),
    ):
        machine.time_ms += 100
        step()
    assert timeline(machine) == [
        (1000, "user", "submitted"),
        (1000, "", "attempt 1 started on w1"),
        (1100, "root", "suspended"),
        (1200, "user", "resumed"),
        (1300, "user", "requeued"),
        (1400, "", "attempt 1 ended: stopped"),
        (1500, "user", "modified priority"),
        (1600, "user", "released"),
        (1700, "", "attempt 2 started on w1"),
        (1740, "", "attempt 2 ended: exit code 0"),
        (1800, "", "finished as succeeded"),
    ]


@pytest.mark.parametrize(
    ("action", "ending", "text"),
    [
        (JobAction.CANCEL, Ending.STOPPED, "cancelled"),
        (JobAction.REQUEUE, Ending.STOPPED, "requeued"),
        (JobAction.SIGNAL, Ending.EXITED, "sent signal 15"),
    ],
)
def test_an_attempt_never_ends_before_what_ended_it(machine, action, ending, text):
    """The run time leaves out how long the start took to reach the worker."""
    machine.time_ms = 2000
    machine.act(action, 1, signal=15)
    machine.time_ms = 2010
    machine.finish(1, 143, ending, signal=15, run_ms=900)
    cause, end = timeline(machine)[2:4]
    assert cause == (2000, "user", text)
    assert end[0] == 2000 and end[2].startswith("attempt 1 ended")


def test_an_attempt_that_ended_unheard_is_not_charged_up_to_a_later_event(machine):
    machine.do(ExpireWorkers((WorkerId("w1", 1),)))
    machine.time_ms = 60_000
    machine.modify(1, name="new")
    machine.time_ms = 90_000
    machine.join()
    assert machine.finish(1, run_ms=900).attempts[-1].finished_ms == 1900
