import pytest

from tests.state.machine import ADMIN, GIB, OTHER_USER, USER, Machine, spec
from xce.model import limits
from xce.model.attempts import AttemptId, Ending
from xce.model.claims import CPU, Account, Claim, Share
from xce.model.commands import (
    ExpireWorkers,
    Forget,
    GiveUpAttempts,
    PlaceJobs,
    Placement,
    Seat,
    SubmitJob,
)
from xce.model.errors import Status
from xce.model.jobs import JobAction, JobState


def running(**fields):
    machine = Machine()
    worker, job_id = machine.join(), machine.submit(**fields)
    machine.place()
    return machine, worker, job_id


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"arguments": ()}, "nothing to run"),
        ({"arguments": (b"a\0b",)}, "NUL"),
        ({"arguments": (b"x" * (limits.ARGUMENT_BYTES + 1),)}, "the limit is"),
        ({"environment": b"A=1\0B\0"}, "NAME=value"),
        ({"environment": b"=1\0"}, "NAME=value"),
        ({"environment": b"A=1"}, "NAME=value"),
        ({"directory": b"relative"}, "absolute"),
        ({"millicpus": 0}, "CPUs"),
        ({"memory_bytes": -1}, "memory"),
        ({"retries": 101}, "retries"),
        ({"queue": "nowhere"}, "use one of normal"),
    ],
)
def test_a_wrong_job_is_refused_and_takes_no_id(fields, words):
    machine = Machine()
    assert words in machine.do(SubmitJob(spec(**fields))).message
    assert machine.submit() == 1


def test_a_key_is_per_user_ignores_the_environment_and_lasts_as_long_as_its_job():
    machine = Machine()
    first = machine.submit(key="k", environment=b"A=1\0")
    assert machine.submit(key="k", environment=b"A=2\0", umask=0) == first
    assert machine.submit(OTHER_USER, key="k") != first
    assert machine.do(SubmitJob(spec(key="k", priority=1)), USER).status is Status.CONFLICT
    machine.act(JobAction.CANCEL, first)
    assert machine.submit(key="k") == first
    machine.do(Forget((first,)))
    assert machine.submit(key="k") == 3


def test_equal_scripts_and_environments_are_stored_once_and_leave_with_their_last_job():
    machine = Machine()
    ids = [machine.submit(script=b"echo", environment=b"A=1\0") for _ in range(2)]
    machine.act(JobAction.CANCEL, *ids)
    for job_id in ids:
        assert sorted(machine.state.blobs.contents.values()) == [b"A=1\0", b"echo"]
        machine.do(Forget((job_id,)))
    assert machine.state.blobs.contents == {}


def test_the_ledger_refuses_a_placement_that_does_not_fit_whatever_proposed_it():
    machine = Machine()
    worker = machine.join(cpus=2, memory_bytes=GIB)
    wants = [(1000, GIB), (500, 1), (1000, 0), (1, 0)]
    ids = [machine.submit(millicpus=cpus, memory_bytes=memory) for cpus, memory in wants]
    seats = (Seat(worker),)
    machine.do(PlaceJobs(tuple(Placement(AttemptId(each, 1), seats) for each in ids * 2)))
    assert [len(machine.job(each).attempts) for each in ids] == [1, 0, 1, 0]


def test_a_claim_is_granted_whole_or_not_at_all():
    machine = Machine()
    machine.join("a", cpus=1)
    ledger = machine.state.ledger

    def grant(job_id, *amounts):
        shares = tuple(Share("a", CPU, amount) for amount in amounts)
        return ledger.grant(Claim(("job", job_id), Account("user", "normal", ""), shares), 0, {})

    assert not grant(1, 600, 600)
    assert not grant(1, -1)
    assert grant(1, 400)
    assert not grant(2, 601)
    assert ledger.used("a", CPU) == 400


def test_a_failure_is_retried_only_as_often_as_the_job_allows():
    machine, _, job_id = running(retries=1)
    assert machine.finish(job_id, 3).state is JobState.PENDING
    machine.place()
    assert machine.finish(job_id, 0, number=1).state is JobState.RUNNING, "a superseded result"
    job = machine.finish(job_id, 4, number=2)
    assert (job.state, job.reason) == (JobState.FAILED, "exited with code 4")
    assert [attempt.exit_code for attempt in job.attempts] == [3, 4]
    assert machine.state.ledger.claims == {}


def test_a_result_from_another_journal_is_ignored_and_the_first_result_stands():
    machine, _, job_id = running()
    assert machine.finish(job_id, journal="another").state is JobState.RUNNING
    assert machine.finish(job_id, 1).state is JobState.FAILED
    assert machine.finish(job_id, 0).state is JobState.FAILED


def test_a_job_that_meets_its_time_limit_fails_even_if_it_then_exits_cleanly():
    machine, _, job_id = running()
    job = machine.finish(job_id, 0, Ending.TIME_LIMIT)
    assert (job.state, job.reason) == (JobState.FAILED, "reached its time limit")


def test_a_cancelled_job_keeps_its_resources_until_it_is_gone_and_is_not_retried():
    machine, _, job_id = running(retries=3)
    machine.act(JobAction.CANCEL, job_id)
    assert machine.state.ledger.used("w1", CPU) == 1000
    job = machine.finish(job_id, 143, Ending.STOPPED)
    assert (job.state, job.reason) == (JobState.CANCELLED, "cancelled by user")
    assert machine.state.ledger.used("w1", CPU) == 0


def test_only_the_owner_or_an_operator_controls_a_job_and_each_refusal_names_its_job():
    machine = Machine()
    mine, theirs = machine.submit(), machine.submit(OTHER_USER)
    outcome = machine.act(JobAction.HOLD, mine, theirs, 99)
    refusals = [(each.job_id, each.refusal.status) for each in outcome.refused]
    assert refusals == [(theirs, Status.FORBIDDEN), (99, Status.NOT_FOUND)]
    assert machine.act(JobAction.FORCE_END, mine).status is Status.FORBIDDEN
    machine.act(JobAction.HOLD, theirs, author=ADMIN)
    assert [machine.job(each).reason for each in (mine, theirs)] == ["held by user", "held by root"]


def test_a_silent_workers_job_is_unknown_and_runs_on_when_the_worker_returns():
    machine, worker, job_id = running()
    machine.do(ExpireWorkers((worker,)))
    assert machine.job(job_id).state is JobState.UNKNOWN
    machine.join()
    machine.do(ExpireWorkers((worker,)))
    machine.do(GiveUpAttempts(worker, (job_id,)))
    assert machine.job(job_id).state is JobState.RUNNING, "both were about its earlier life"


def test_a_worker_with_a_new_journal_loses_its_attempts():
    machine, _, job_id = running()
    machine.join(journal="new")
    assert machine.job(job_id).state is JobState.LOST


def test_a_queue_in_use_cannot_be_removed_and_the_same_text_keeps_its_version():
    text = "[queues.normal]\n[queues.night]\n"
    machine = Machine(text)
    job_id = machine.submit(queue="night")
    assert machine.configure(text).changed is False
    assert "night" in machine.configure("").message
    assert machine.state.config.text == text
    machine.act(JobAction.CANCEL, job_id)
    assert machine.configure("").version == 2


def test_recorded_times_never_go_back():
    machine = Machine()
    machine.submit()
    machine.time_ms = 5
    assert machine.job(machine.submit()).submitted_ms == 1000
