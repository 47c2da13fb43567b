from tests.state.machine import USER, Machine, spec
from xce.model.commands import ExpireWorkers, Forget, SubmitJob
from xce.model.identity import RequestId
from xce.model.jobs import JobAction
from xce.model.limits import CLIENT_IDLE_MS
from xce.policy import retention
from xce.policy.retention import IdleLine, forgettable


def test_a_job_is_kept_for_finished_retain_after_it_ends():
    machine = Machine('[persist]\nfinished_retain = "10s"')
    machine.submit()
    ended = machine.submit()
    machine.time_ms = 5000
    machine.act(JobAction.CANCEL, ended)
    assert forgettable(machine.state, 14_999) is None
    assert forgettable(machine.state, 15_000) == Forget((ended,))


def test_an_unavailable_worker_is_kept_for_worker_retain_and_while_it_has_jobs():
    machine = Machine('[persist]\nworker_retain = "10s"')
    busy = machine.join("busy")
    machine.submit()
    machine.place()
    idle = machine.join("idle")
    machine.join("live")
    machine.do(ExpireWorkers((busy, idle)))
    assert forgettable(machine.state, 10_999) is None
    assert forgettable(machine.state, 11_000) == Forget(workers=(idle,))


def test_clients_go_when_idle_or_when_there_are_too_many_longest_idle_first(monkeypatch):
    machine = Machine()
    for sequence, client in enumerate([1, 2, 3, 1], 1):
        machine.do(SubmitJob(spec()), USER, RequestId(client, sequence, 0, 1))
    assert forgettable(machine.state, 10**15) is None, "the wall clock has no say"
    assert forgettable(machine.state, 1000, idle_lsn=3).clients == (2, 3)
    monkeypatch.setattr(retention, "REMEMBERED_CLIENTS", 2)
    assert forgettable(machine.state, 1000).clients == (2,)


def test_writes_count_as_idle_once_this_primary_has_watched_them_age():
    line = IdleLine()
    assert line.advance(10, now=0) == 0
    assert line.advance(20, now=CLIENT_IDLE_MS - 1) == 0
    assert line.advance(30, now=CLIENT_IDLE_MS) == 10
    assert line.advance(40, now=3 * CLIENT_IDLE_MS) == 20
