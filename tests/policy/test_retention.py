from tests.policy.rig import START, Rig
from xce.model.commands import ExpireWorkers, Forget, SubmitJob
from xce.model.identity import RequestId
from xce.model.jobs import JobAction, JobSpec
from xce.model.workers import Gate
from xce.policy import retention
from xce.policy.retention import IdleLine, forgettable


def test_a_job_is_kept_for_finished_retain_after_it_ends():
    rig = Rig('[persist]\nfinished_retain = "10s"')
    rig.submit()
    ended = rig.submit()
    rig.advance("5s")
    rig.act(JobAction.CANCEL, ended)
    assert forgettable(rig.state, START + 14_999) is None
    assert forgettable(rig.state, START + 15_000) == Forget((ended,))


def test_an_unavailable_worker_is_kept_for_worker_retain_and_while_it_has_jobs():
    rig = Rig('[persist]\nworker_retain = "10s"')
    busy = rig.join("busy")
    rig.submit()
    rig.plan()
    idle = rig.join("idle")
    rig.join("live")
    rig.do(ExpireWorkers((busy, idle)))
    assert forgettable(rig.state, START + 9_999) is None
    assert forgettable(rig.state, START + 10_000) == Forget(workers=(idle,))


def test_a_closed_worker_is_kept_so_that_it_comes_back_closed():
    rig = Rig('[persist]\nworker_retain = "10s"', a=1)
    rig.gate(Gate.CLOSED, "a")
    rig.expire("a")
    assert forgettable(rig.state, START + 10**9) is None


def test_a_job_is_kept_while_another_depends_on_it():
    rig = Rig('[persist]\nfinished_retain = "10s"', a=4)
    first, second = rig.run(), rig.run()
    waiting = rig.submit(after=f"{first} && {second}")
    rig.finish(first)
    assert forgettable(rig.state, START + 10_000) is None
    rig.finish(second)
    assert rig.starts() == [waiting]
    assert forgettable(rig.state, START + 10_000) == Forget((first, second))


def test_clients_go_when_idle_or_when_there_are_too_many_longest_idle_first(monkeypatch):
    rig = Rig()
    for sequence, client in enumerate([1, 2, 3, 1], 1):
        rig.do(SubmitJob(JobSpec((b"true",))), request=RequestId(client, sequence, 0, 1))
    assert forgettable(rig.state, 10**15) is None, "the wall clock has no say"
    assert forgettable(rig.state, START, idle_lsn=4).clients == (2, 3)
    monkeypatch.setattr(retention, "REMEMBERED_CLIENTS", 2)
    assert forgettable(rig.state, START).clients == (2,)


def test_writes_count_as_idle_once_this_primary_has_watched_them_age():
    line = IdleLine()
    assert line.advance(10, now=0, retain_ms=6000) == 0
    assert line.advance(20, now=5999, retain_ms=6000) == 0
    assert line.advance(30, now=6000, retain_ms=6000) == 10
    assert line.advance(40, now=18_000, retain_ms=6000) == 20
    assert line.advance(50, now=19_000, retain_ms=1000) == 40, "a shorter time holds at once"
