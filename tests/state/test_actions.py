import pytest

from tests.state.machine import ADMIN, OTHER_USER, Machine
from xce.model import limits
from xce.model.attempts import Ending
from xce.model.commands import ExpireWorkers, RegulateJobs, WorkerId
from xce.model.errors import Refusal, Status
from xce.model.job_ids import element_id
from xce.model.jobs import Event, JobAction, JobFilter, JobState, Suspension
from xce.model.values import Label
from xce.state import job_control


def machine_with(state):
    """Job 1 is in that state."""
    machine = Machine()
    worker = machine.join(cpus=8)
    machine.submit(hold=state == "held")
    if state not in ("pending", "held"):
        machine.start(1)
    if state == "suspended":
        machine.act(JobAction.SUSPEND, 1)
    elif state == "unknown":
        machine.do(ExpireWorkers((worker,)))
    elif state == "failed":
        machine.finish(1, 1)
    return machine


STATES = ["pending", "held", "running", "suspended", "unknown", "failed"]
# From each of those states, once any stop has been reported. A dash is a refusal.
RESULTS = {
    JobAction.CANCEL: "cancelled cancelled cancelled cancelled cancelled -",
    JobAction.SIGNAL: "- - running suspended unknown -",
    JobAction.HOLD: "held held - - - -",
    JobAction.RELEASE: "- pending - - - -",
    JobAction.FORCE_END: "cancelled cancelled cancelled cancelled cancelled -",
    JobAction.SUSPEND: "- - suspended suspended unknown -",
    JobAction.RESUME: "- - - running - -",
    JobAction.REQUEUE: "- - pending pending pending pending",
    JobAction.MODIFY: "pending held running suspended unknown -",
    JobAction.CHECKPOINT: "- - running - - -",
}


@pytest.mark.parametrize("where", [None, JobFilter(user="user")], ids=["by id", "by filter"])
@pytest.mark.parametrize("action", JobAction)
def test_each_action_on_each_state(action, where):
    found = []
    for state in STATES:
        machine, job_ids = machine_with(state), () if where else (1,)
        before = machine.job(1)
        if action is JobAction.MODIFY:
            outcome = machine.modify(*job_ids, where=where, author=ADMIN, name="new")
        else:
            outcome = machine.act(action, *job_ids, signal=10, where=where, author=ADMIN)
        if (job := machine.job(1)) == before:
            assert outcome.count == 0 if where else outcome.status is Status.CONFLICT
            found.append("-")
            continue
        assert (outcome.count, job.events[-1].user) == (1, "root")
        if job.orders and job.orders.stopping:
            job = machine.finish(1, 143, Ending.STOPPED)
        found.append(job.state.name.lower())
    assert found == RESULTS[action].split()


def test_a_kill_is_at_once_and_no_later_action_softens_it():
    machine = machine_with("running")
    machine.act(JobAction.CANCEL, 1)
    assert machine.job(1).orders.stopping.grace_ms == limits.KILL_GRACE_MS
    machine.act(JobAction.SIGNAL, 1, signal=9)
    machine.act(JobAction.CANCEL, 1)
    assert machine.job(1).orders.stopping.grace_ms == 0
    assert "being cancelled" in machine.act(JobAction.REQUEUE, 1).message


def test_signals_are_counted_and_only_the_latest_are_kept():
    machine = machine_with("running")
    for signal in range(10, 30):
        machine.act(JobAction.SIGNAL, 1, signal=signal)
    orders = machine.job(1).orders
    assert (orders.signal_count, orders.signals) == (20, tuple(range(14, 30)))
    assert machine.act(JobAction.SIGNAL, 1, signal=65).status is Status.INVALID


def test_a_job_runs_again_only_once_every_cause_of_its_suspension_is_gone():
    machine = machine_with("suspended")
    attempts = (machine.attempt(1),)
    machine.do(RegulateJobs(Suspension.LOAD, attempts, (), "r1m is 3"))
    assert machine.job(1).reason == "suspended by hand and for its host's load"
    machine.act(JobAction.RESUME, 1)
    machine.do(RegulateJobs(Suspension.WINDOW, (), attempts))
    assert machine.job(1).reason == "suspended for its host's load"
    machine.time_ms += 700
    machine.do(RegulateJobs(Suspension.LOAD, (), attempts, "r1m is 0"))
    job = machine.job(1)
    assert (job.state, job.attempts[-1].suspended_ms) == (JobState.RUNNING, 700)


def test_a_suspension_outlasts_the_silence_of_its_worker():
    machine = machine_with("suspended")
    machine.do(ExpireWorkers((WorkerId("w1", 1),)))
    assert machine.job(1).state is JobState.UNKNOWN
    machine.join()
    assert machine.job(1).state is JobState.SUSPENDED


def test_a_requeue_gives_back_the_retries_and_may_leave_the_job_held():
    machine = machine_with("pending")
    machine.modify(1, retries=1)
    machine.run(1, 1)
    assert machine.run(1, 1).state is JobState.FAILED
    machine.act(JobAction.REQUEUE, 1, hold=True)
    job = machine.job(1)
    assert (job.state, job.reason) == (JobState.HELD, "requeued and held by user")
    machine.act(JobAction.RELEASE, 1)
    assert machine.run(1, 1).state is JobState.PENDING


@pytest.mark.parametrize("job_id", [0, 2, 1 - 2**40, element_id(1, 0)])
def test_an_id_that_names_no_job_is_not_found(job_id):
    assert machine_with("pending").act(JobAction.HOLD, job_id).status is Status.NOT_FOUND


@pytest.mark.parametrize(
    ("fields", "picked"),
    [
        ({}, [1, 2, 3]),
        ({"queue": "night"}, [2]),
        ({"name": "sim-?"}, [1, 2]),
        ({"project": "chip"}, [3]),
        ({"job_set": "release"}, [1, 3]),
        ({"labels": (Label("sweep"),)}, [1, 2]),
        ({"labels": (Label("sweep", "7"),)}, [1]),
        ({"states": (JobState.HELD,)}, [3]),
        ({"worker": "w1"}, [1]),
        ({"name": "sim-*", "job_set": "release"}, [1]),
    ],
)
def test_a_filter_picks_among_the_users_own_jobs(fields, picked):
    machine = Machine("[queues.normal]\n[queues.night]")
    machine.join()
    machine.start(machine.submit(name="sim-1", job_set="release", labels=(Label("sweep", "7"),)))
    machine.submit(name="sim-2", queue="night", labels=(Label("sweep", "8"),))
    machine.submit(project="chip", job_set="release", hold=True)
    machine.submit(OTHER_USER, name="sim-1", job_set="release")
    assert machine.act(JobAction.CANCEL, where=JobFilter(**fields)).count == len(picked)
    assert [job.id for job in machine.state.changed_jobs] == picked


def test_only_an_operator_may_filter_among_everyones_jobs():
    machine, everyone = machine_with("pending"), JobFilter(user="*")
    assert machine.act(JobAction.HOLD, where=everyone).status is Status.FORBIDDEN
    assert machine.act(JobAction.HOLD, where=JobFilter(), author=ADMIN).count == 0
    assert machine.act(JobAction.HOLD, where=everyone, author=ADMIN).count == 1


@pytest.mark.parametrize("size", [5, 12, 15, 35])
@pytest.mark.parametrize("where", [None, JobFilter()], ids=["by id", "by filter"])
def test_slices_reach_each_job_and_element_once(monkeypatch, where, size):
    monkeypatch.setattr(job_control, "SLICE", size)
    machine = machine_with("pending")
    machine.submit(array="1-9"), machine.submit(), machine.submit(array="1-2"), machine.submit()
    assert all(machine.start(element_id(2, index)) for index in range(2, 8))
    job_ids = () if where else (5, 4, 3, 2, 1, element_id(2, 3))
    after, counts = 0, []
    while after or not counts:
        outcome = machine.act(JobAction.CANCEL, *job_ids, where=where, after=after)
        assert not isinstance(outcome, Refusal) and outcome.refused == ()
        assert len({job.id for job in machine.state.changed_jobs}) <= size // job_control.CHANGE + 2
        after, counts = outcome.next, [*counts, outcome.count]
    assert sum(counts) == 14 and len(counts) > 1
    events = {job.events for job in machine.state.jobs.rows.values()}
    assert events == {(Event(1000, "user", "cancelled"),)}
