import pytest

from tests.state.machine import OTHER_USER, USER, Machine
from xce.model.attempts import AttemptResult, Ending, Usage
from xce.model.claims import CPU
from xce.model.commands import ExpireWorkers, FinishAttempts, GiveUpAttempts, StartTasks, WorkerId
from xce.model.jobs import JobAction, JobState
from xce.model.task_messages import TaskGroup, TasksStarted

ON_W2 = (TaskGroup("w2", 1),)


@pytest.fixture
def machine():
    """Job 1 runs on w1 and w2."""
    machine = Machine()
    for name in ("w1", "w2", "w3"):
        machine.join(name)
    job_id = machine.submit(maximum_tasks=2, environment=b"JOB=1\0", directory=b"/job")
    machine.start(job_id, w1=1, w2=1)
    return machine


def start(machine, groups=ON_W2, job_id=1, attempt=0, author=USER, environment=b""):
    return machine.do(StartTasks(job_id, attempt, groups, (b"task",), environment, b""), author)


def report(machine, worker, task, **fields):
    result = AttemptResult(1, 1, Ending.EXITED, 0, task=task, **fields)
    machine.do(FinishAttempts(worker, "journal", (result,)))


def test_tasks_are_numbered_over_the_attempt_and_ranked_within_a_request(machine):
    assert start(machine, environment=b"TASK=1\0") == TasksStarted(1, 1, 1)
    groups = (TaskGroup("w1", 1, (b"own",), b"/own"), TaskGroup("w2", 2))
    assert start(machine, groups) == TasksStarted(1, 2, 3)
    blob = machine.state.blobs.get
    assert [
        (t.number, t.worker, t.rank, t.size, t.arguments, t.directory, blob(t.environment))
        for t in machine.state.tasks
    ] == [
        (1, "w2", 0, 1, (b"task",), b"/job", b"TASK=1\0"),
        (2, "w1", 0, 3, (b"own",), b"/own", b"JOB=1\0"),
        (3, "w2", 1, 3, (b"task",), b"/job", b"JOB=1\0"),
        (4, "w2", 2, 3, (b"task",), b"/job", b"JOB=1\0"),
    ]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"groups": (*ON_W2, TaskGroup("w3", 1))}, "'w3' is not one of job 1's hosts: use w1, w2"),
        ({"groups": ()}, "start 1 to 1000 tasks"),
        ({"groups": (TaskGroup("w1", 1001),)}, "start 1 to 1000 tasks"),
        ({"groups": (TaskGroup("w1", 1, (b"x" * 70_000,)),)}, "at most 65536 bytes"),
        ({"environment": b"NAMELESS\0"}, "NAME=value"),
        ({"author": OTHER_USER}, "job 1 is user's"),
        ({"job_id": 2}, "job 2 has not started"),
        ({"job_id": 3}, "job 3 is an array"),
    ],
)
def test_a_wrong_request_starts_no_task(machine, fields, words):
    machine.submit(), machine.submit(array="1-2")
    assert words in start(machine, **fields).message
    assert list(machine.state.tasks) == []


def test_a_job_holds_its_hosts_until_its_tasks_are_gone_and_is_charged_for_them(machine):
    start(machine, environment=b"TASK=1\0")
    job = machine.finish(1, 3, usage=Usage(10, 500))
    assert (job.state, job.reason) == (JobState.RUNNING, "its tasks are being stopped")
    assert "is ending" in start(machine).message
    report(machine, "w1", task=1)
    report(machine, "w2", task=0)
    assert machine.state.ledger.used("w2", CPU) == 1000, "neither came from the right worker"
    report(machine, "w2", task=1, usage=Usage(32, 700))
    job = machine.job(1)
    assert (job.reason, job.attempts[-1].usage) == ("exited with code 3", Usage(42, 700))
    assert machine.state.ledger.claims == {} and list(machine.state.tasks) == []
    assert list(machine.state.blobs.contents.values()) == [b"JOB=1\0"]


@pytest.mark.parametrize(("has_exited", "state"), [(False, "LOST"), (True, "SUCCEEDED")])
def test_the_loss_of_any_host_ends_the_attempt_but_spares_a_known_result(
    machine, has_exited, state
):
    start(machine)
    if has_exited:
        machine.finish(1)
    machine.do(ExpireWorkers((WorkerId("w2", 2),)))
    assert machine.job(1).reason == "worker w2 is silent"
    machine.do(GiveUpAttempts(WorkerId("w2", 2), (1,)))
    assert machine.job(1).state.name == state and list(machine.state.tasks) == []


def test_a_launcher_of_an_earlier_attempt_starts_nothing_in_a_later_one(machine):
    machine.act(JobAction.REQUEUE, 1)
    machine.finish(1, 143, Ending.STOPPED)
    machine.start(1, w2=2)
    assert "attempt 1 of job 1 has ended" in start(machine, attempt=1).message
    assert start(machine, attempt=2) == TasksStarted(2, 1, 1)
