import pytest

from tests.policy.rig import Rig
from xce.model.attempts import Ending
from xce.model.workers import Gate


def test_a_slot_limit_counts_tasks_whatever_their_size():
    rig = Rig("[hosts.all]\nslots = 3\n[hosts.b]\nslots = 0", a=8, b=8)
    rig.submit(tasks=2, cpus=0.1)
    rig.submit_many(2, cpus=0.1)
    assert rig.plan() == {1: "a*2", 2: "a"}
    assert rig.reason(3) == "RESOURCES: waiting for resources: 1 slot wanted, at most 0 free"


@pytest.mark.parametrize(
    ("tolerate", "starts"),
    [
        ({}, False),
        ({"spot": "yes"}, False),
        ({"spot": "no", "old": ""}, False),
        ({"spot": "yes", "old": "2019"}, True),
        ({"spot": "", "old": ""}, True),
    ],
)
def test_a_job_must_tolerate_every_taint(tolerate, starts):
    rig = Rig('[hosts.a]\ntaints = { spot = "yes", old = "2019" }', a=1)
    job = rig.submit(tolerate=tolerate)
    assert rig.starts() == [job] * starts


@pytest.mark.parametrize(("gate", "verb"), [(Gate.CLOSED, "closed"), (Gate.DRAINING, "drained")])
def test_a_closed_or_draining_host_keeps_its_jobs_and_gets_no_more(gate, verb):
    rig = Rig(a=4)
    running = rig.run()
    rig.gate(gate, "a", "new disk")
    waiting = rig.submit()
    assert (rig.plan(), rig.states(running), rig.stopping()) == ({}, "running", [])
    assert rig.reason(waiting) == f"HOST_CLOSED: no host can take it (a: {verb} by root: new disk)"
    rig.gate(Gate.OPEN, "a")
    assert rig.starts() == [waiting]


def test_draining_can_move_jobs_elsewhere():
    rig = Rig(a=4, b=1)
    job = rig.run()
    rig.gate(Gate.DRAINING, "a", requeue=True)
    rig.finish_stopping()
    assert rig.plan() == {job: "b"}


@pytest.mark.parametrize(
    ("ending", "host"),
    [(Ending.HOST_FAULT, "b"), (Ending.NOT_STARTED, "a"), (Ending.PRE_EXEC_FAILED, "a")],
)
def test_only_a_hosts_own_faults_close_it(ending, host):
    rig = Rig(a=8, b=1)
    rig.submit_many(3)
    rig.finish(*rig.starts(), code=1, ending=ending)
    job = rig.submit()
    assert rig.plan() == {job: host}


def test_a_host_that_has_shrunk_takes_nothing_until_its_jobs_fit():
    rig = Rig(a=4)
    first, second, _ = rig.run(), rig.run(), rig.run()
    rig.join("a", 2)
    waiting = rig.submit()
    rig.finish(first)
    assert rig.plan() == {}
    rig.finish(second)
    assert rig.starts() == [waiting]
