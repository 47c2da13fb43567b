"""Gates, switches, and configurations that take something away."""

import pytest

from tests.state.machine import Machine
from xce.model.attempts import Ending
from xce.model.commands import SetGates, SwitchQueue
from xce.model.errors import Status
from xce.model.jobs import JobAction, JobState
from xce.model.site_messages import QueueAction
from xce.model.values import Amount
from xce.model.workers import Gate

PARTS = {
    "night": "[queues.night]",
    "licence": "[resources.licence]\nshared = 2",
    "solver": '[checkpoint_methods.solver]\ncheckpoint = "save"',
}


def site(without=""):
    parts = [text for name, text in PARTS.items() if name != without]
    return "\n".join(['[host_groups]\npair = ["w1", "w2"]\n[queues.normal]', *parts])


@pytest.fixture
def machine():
    machine = Machine(site())
    for name in ("w1", "w2", "x3"):
        machine.join(name)
    return machine


@pytest.mark.parametrize(("hosts", "count"), [("w1", 1), ("pair", 2), ("w?", 2), ("all", 3)])
def test_closed_hosts_keep_their_jobs_and_take_no_more(machine, hosts, count):
    machine.start(machine.submit())
    assert machine.do(SetGates(Gate.CLOSED, hosts, "new disks", True)).count == count
    reasons = [worker.gate_reason for worker in machine.state.workers.values()]
    assert reasons == ["closed by root: new disks"] * count + [""] * (3 - count)
    assert machine.job(1).orders is None and not machine.start(machine.submit())


def test_an_unknown_host_or_queue_is_not_found(machine):
    assert machine.do(SetGates(Gate.CLOSED, "w9", "", False)).status is Status.NOT_FOUND
    assert machine.do(SwitchQueue(QueueAction.CLOSE, "day", "")).status is Status.NOT_FOUND


def test_a_drain_requeues_only_if_asked_and_never_undoes_a_cancel(machine):
    machine.start(wide := machine.submit(maximum_tasks=2), w2=1, w1=1)
    machine.start(cancelled := machine.submit())
    machine.act(JobAction.CANCEL, cancelled)
    machine.do(SetGates(Gate.DRAINING, "w1", "", False))
    assert machine.job(wide).orders is None
    machine.do(SetGates(Gate.DRAINING, "w1", "", True))
    assert machine.job(wide).reason == "being requeued to drain w1"
    assert machine.finish(cancelled, 143, Ending.STOPPED).state is JobState.CANCELLED
    assert machine.finish(wide, 143, Ending.STOPPED).state is JobState.PENDING
    assert not machine.start(wide) and machine.start(wide, w2=1)


def test_a_closed_queue_starts_jobs_and_an_inactive_one_accepts_them(machine):
    earlier = machine.submit()
    machine.do(SwitchQueue(QueueAction.CLOSE, "normal", "upkeep"))
    assert machine.offer().message.startswith("queue normal is closed (set by root: upkeep)")
    assert machine.start(earlier)
    machine.do(SwitchQueue(QueueAction.OPEN, "normal", ""))
    machine.do(SwitchQueue(QueueAction.INACTIVATE, "normal", ""))
    assert not machine.start(later := machine.submit())
    machine.do(SwitchQueue(QueueAction.ACTIVATE, "normal", ""))
    assert machine.start(later)


def test_a_switch_stands_until_the_file_changes_that_key(machine):
    for action in (QueueAction.CLOSE, QueueAction.INACTIVATE):
        machine.do(SwitchQueue(action, "normal", ""))
    found = []
    for keys in ("priority = 5", "open = false", "open = true"):
        machine.configure(f"[queues.normal]\n{keys}")
        machine.reload()
        queue = machine.state.site.queues["normal"]
        found.append((machine.state.is_open(queue), machine.state.is_active(queue)))
    assert found == [(False, False), (False, False), (True, False)]


@pytest.mark.parametrize(
    ("name", "fields", "words"),
    [
        ("night", {"queue": "night"}, "unfinished jobs (2, such as 2, 3)"),
        ("night", {"queue": "night", "array": "1-50"}, "unfinished jobs (100, such as 2, 3)"),
        ("licence", {"resources": (Amount("licence", 1),)}, "jobs use it (such as 2, 3)"),
        ("licence", {"require": "rusage[LICENCE=1]"}, "jobs use it (such as 2, 3)"),
        ("solver", {"checkpoint_method": "solver"}, "jobs use it (such as 2, 3)"),
    ],
)
def test_what_is_in_use_cannot_be_removed_until_its_users_are_gone(machine, name, fields, words):
    machine.submit(), machine.submit(**fields), machine.submit(hold=True, **fields)
    before = machine.state.config
    refusal = machine.configure(site(without=name))
    assert f"{name} can't be removed" in refusal.message and words in refusal.message
    assert refusal.status is Status.CONFLICT and machine.state.config is before
    machine.act(JobAction.CANCEL, 2, 3)
    assert machine.configure(site(without=name)).version == 2


@pytest.mark.parametrize(
    ("name", "fields"), [("night", {"queue": "night"}), ("solver", {"checkpoint_method": "solver"})]
)
def test_a_job_whose_queue_or_method_is_gone_cannot_be_requeued(machine, name, fields):
    machine.run(machine.submit(**fields))
    machine.configure(site(without=name))
    assert f"{name} is gone" in machine.act(JobAction.REQUEUE, 1).message


def test_a_resource_that_is_held_cannot_move_to_other_pools(machine):
    machine.start(machine.submit(resources=(Amount("licence", 2),)))
    moved = site(without="licence") + "\n[resources.licence.instances.east]\nvalue = 2"
    assert "while jobs hold it (such as 1)" in machine.configure(moved).message
    machine.finish(1)
    assert machine.configure(moved).changed
