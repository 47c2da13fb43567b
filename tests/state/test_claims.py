"""What the ledger grants, whatever a policy proposes."""

import pytest

from tests.state.machine import GIB, OTHER_USER, Machine
from xce.model.attempts import AttemptId, Ending
from xce.model.claims import CPU, GPU, MEMORY, Share, shared_pool
from xce.model.commands import Eviction, LapseShares, PlaceJobs, Placement, Seat
from xce.model.jobs import JobAction, JobState
from xce.model.values import Amount

LICENCE = (Amount("licence", 1),)


def two_hosts(settings=""):
    machine = Machine(f"[resources.licence]\nshared = 2\n{settings}")
    for name in ("w1", "w2"):
        machine.join(name, cpus=4, memory_bytes=4 * GIB, gpus=3)
    return machine


def test_gpus_are_given_by_index_and_the_first_free_ones_are_reused():
    machine = two_hosts()
    ids = [machine.submit(gpus=count) for count in (1, 1, 2)]
    assert [machine.start(each) for each in ids] == [True, True, False]
    machine.finish(1)
    assert machine.start(3)
    assert [machine.job(each).attempts[-1].hosts[0].gpus for each in ids] == [(0,), (1,), (0, 2)]


def test_a_job_on_several_hosts_gets_all_or_nothing_and_one_licence():
    machine = two_hosts()
    job_id = machine.submit(minimum_tasks=4, maximum_tasks=6, memory_bytes=GIB, resources=LICENCE)
    for tasks in ({"w1": 2, "w2": 1}, {"w1": 4, "w2": 3}, {"w1": 1, "w2": 5}, {"w1": 4, "w2": 0}):
        assert not machine.start(job_id, **tasks)
    assert machine.start(job_id, w2=3, w1=2)
    ledger, attempt = machine.state.ledger, machine.job(job_id).attempts[-1]
    assert (attempt.worker, attempt.millicpus, attempt.memory_bytes) == ("w2", 5000, 5 * GIB)
    assert (ledger.used("w1", CPU), ledger.used("w2", MEMORY)) == (2000, 3 * GIB)
    assert ledger.used(shared_pool("licence", ""), "licence") == 1


def test_licences_are_shared_by_hosts_and_claims_outlast_a_smaller_supply():
    machine = two_hosts()
    first, second, third = (machine.submit(resources=LICENCE) for _ in range(3))
    assert machine.start(first) and machine.start(second, w2=1) and not machine.start(third)
    assert machine.configure("[resources.licence]\nshared = 1").changed
    machine.finish(first)
    assert not machine.start(third)
    machine.finish(second)
    assert machine.start(third)


def test_a_scripts_resource_has_the_capacity_that_the_proposal_measured():
    machine = two_hosts('[resources.spice]\nshared = true\nscript = "free-licences"')
    job_id, pool = machine.submit(resources=(Amount("spice", 2),)), shared_pool("spice", "")
    assert not machine.start(job_id)
    assert not machine.start(job_id, measured=(Share(pool, "spice", 1),))
    assert machine.start(job_id, measured=(Share(pool, "spice", 2),))


@pytest.mark.parametrize(
    ("limit", "started"),
    [
        ("jobs = 3", "yyynn"),
        ("slots = 0", "nnnnn"),
        ('cpus = "25%"', "yynnn"),
        ('mem = "2G"\nper = ["user"]', "yynyy"),
        ('jobs = 1\nper = ["host"]', "ynynn"),
        ('jobs = 1\nper = ["user", "host"]', "ynyyy"),
        ('gpus = 1\nusers = ["other"]', "yyyyn"),
        ('cpus = 1\nhosts = ["w1"]', "ynyny"),
        ('jobs = 1\nprojects = ["chip"]', "ynyyy"),
        ('cpus = "25%"\nper = ["host"]', "ynynn"),
    ],
)
def test_a_limit_counts_the_jobs_that_it_names(limit, started):
    machine, found = two_hosts(f"[limits.only]\n{limit}"), ""
    for host, fields in [
        ("w1", {"project": "chip"}),
        ("w1", {"project": "chip"}),
        ("w2", {}),
        ("w1", {"author": OTHER_USER}),
        ("w2", {"author": OTHER_USER}),
    ]:
        job_id = machine.submit(memory_bytes=GIB, gpus=1, **fields)
        found += "y" if machine.start(job_id, **{host: 1}) else "n"
    assert found == started


def test_a_reservation_lapses_on_time_but_never_one_of_a_gpu():
    machine = two_hosts()
    reserved = (Share("w1", MEMORY, GIB, 5000), Share("w1", GPU, 1, 5000))
    machine.start(machine.submit(memory_bytes=GIB), reserved=reserved)
    ledger = machine.state.ledger
    for machine.time_ms, memory_bytes in ((4999, 2 * GIB), (5000, GIB)):
        machine.do(LapseShares((("job", 1),)))
        assert (ledger.used("w1", MEMORY), ledger.used("w1", GPU)) == (memory_bytes, 1)
    assert not ledger.lapses


def test_preemption_by_suspending_frees_cpus_and_slots_and_nothing_else():
    machine = two_hosts("[hosts.w1]\nslots = 1")
    victim = machine.submit(millicpus=4000, memory_bytes=3 * GIB, gpus=3, resources=LICENCE)
    machine.start(victim)
    for needs in ({"memory_bytes": 2 * GIB}, {"gpus": 1}, {"resources": (Amount("licence", 2),)}):
        assert not machine.start(machine.submit(**needs), victims=[victim])
        assert machine.job(victim).state is JobState.RUNNING
    urgent = machine.submit(memory_bytes=GIB)
    assert machine.start(urgent, victims=[victim])
    assert machine.job(victim).events[-1].text == f"suspended for job {urgent}"
    assert "suspended by hand" in machine.act(JobAction.RESUME, victim).message

    resume = PlaceJobs((Placement(machine.attempt(victim), ()),))
    machine.do(resume)
    assert machine.job(victim).state is JobState.SUSPENDED
    machine.finish(urgent)
    machine.do(resume)
    assert machine.job(victim).state is JobState.RUNNING
    assert machine.state.ledger.used("w1", CPU) == 4000


def test_a_victim_that_is_named_twice_yields_once():
    machine = Machine()
    seats = (Seat(machine.join(cpus=2)),)
    assert machine.start(machine.submit()) and machine.start(machine.submit())
    wide, victims = machine.submit(millicpus=2000), (AttemptId(1, 1), AttemptId(1, 1, task=1))
    machine.do(PlaceJobs((Placement(AttemptId(wide, 1), seats, (), victims),)))
    assert machine.job(wide).state is JobState.PENDING


@pytest.mark.parametrize(
    ("ending", "state"), [(Ending.STOPPED, JobState.PENDING), (Ending.EXITED, JobState.SUCCEEDED)]
)
def test_an_evicted_job_holds_its_claim_and_is_requeued_unless_it_was_done(ending, state):
    machine = two_hosts()
    victim, urgent = machine.submit(millicpus=4000), machine.submit()
    machine.start(victim)
    machine.do(PlaceJobs((), (Eviction(machine.attempt(victim), urgent),)))
    assert machine.job(victim).reason == "being requeued for job 2"
    assert not machine.start(urgent)
    job = machine.finish(victim, 0, ending)
    assert (job.state, job.retries_used) == (state, 0) and machine.start(urgent)


def test_past_use_accrues_while_a_job_runs_and_then_halves_with_each_half_life():
    machine = two_hosts('[fair_share]\nhalf_life = "1d"')
    machine.start(machine.submit(millicpus=2000))
    machine.time_ms += 1000
    machine.finish(1)
    past = machine.state.ledger.past
    assert past.amount("user", 2000) == pytest.approx(2000, rel=1e-4)
    assert past.amount("user", 2000 + 2 * 86_400_000) == pytest.approx(500, rel=1e-4)


def test_the_last_start_on_a_host_outlasts_its_job_and_a_snapshot():
    machine = two_hosts()
    machine.run(machine.submit())
    machine.reload()
    assert machine.state.jobs.last_start_ms == {("normal", "w1"): 1000}
    machine.configure("[queues.other]")
    assert machine.state.jobs.last_start_ms == {}


def test_a_plan_is_void_once_its_job_or_the_configuration_has_changed():
    machine = Machine()
    seats = (Seat(machine.join()),)
    machine.modify(machine.submit(), require="type==other")
    machine.configure("[queues.normal]")
    states = []
    for revision, version in ((0, 1), (1, 0), (1, 1)):
        placement = Placement(AttemptId(1, 1), seats, revision=revision)
        machine.do(PlaceJobs((placement,), config_version=version))
        states.append(machine.job(1).state)
    assert states == [JobState.PENDING, JobState.PENDING, JobState.RUNNING]


def test_a_new_half_life_does_not_reprice_the_past():
    machine = two_hosts('[fair_share]\nhalf_life = "1s"')
    machine.start(machine.submit())
    machine.time_ms += 1_000_000
    machine.configure('[resources.licence]\nshared = 2\n[fair_share]\nhalf_life = "7d"')
    state = machine.state
    assert state.ledger.past.amount("user", state.now_ms) == pytest.approx(1443, abs=1)


def test_a_row_keeps_only_so_many_hosts_of_its_earlier_attempts(monkeypatch):
    monkeypatch.setattr("xce.model.limits.EARLIER_HOSTS_SHOWN", 3)
    machine = two_hosts()
    job_id = machine.submit(minimum_tasks=2, maximum_tasks=2, retries=2)
    for _ in range(3):
        machine.start(job_id, w1=1, w2=1)
        machine.finish(job_id, 1)
    assert [len(attempt.hosts) for attempt in machine.job(job_id).attempts] == [1, 2, 2]
