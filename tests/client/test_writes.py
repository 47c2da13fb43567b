"""A write takes effect once, and a client that gives up tells the truth about it."""

import random

import pytest

from tests.client.scripted import HOLD, NAMES, SUBMIT, World, status_of
from xce.client.core.finder import LONGEST_PATIENCE_MS
from xce.model import limits
from xce.model.errors import NoPrimary, Refusal, Status
from xce.model.jobs import JobSpec
from xce.model.messages import JobPage, ListJobs, Submit, Submitted, WaitJobs

FORGOTTEN = Refusal(Status.CLIENT_FORGOTTEN, "forgotten")
UNKNOWN = Refusal(Status.OUTCOME_UNKNOWN, "lost the role")


@pytest.mark.parametrize(
    "status", [Status.NOT_PRIMARY, Status.OUTCOME_UNKNOWN, Status.FENCED, Status.OVERLOADED]
)
def test_a_setback_is_followed_by_the_same_request(status):
    world = World()
    world["c1"].script = [Refusal(status, "later")] * 3
    assert world.call(SUBMIT) == Submitted(1)
    assert world["c1"].requests == [world["c1"].requests[0]] * 4


def test_a_lost_answer_makes_one_job():
    world = World()
    call = world.begin(SUBMIT)
    world.run(100, until=lambda: world.jobs)
    world.kill("c1")
    world.elect("c2", 2)
    assert world.finish(call) == Submitted(1)
    assert world["c2"].requests == world["c1"].requests
    assert len(world.jobs) == 1


def test_a_plain_refusal_is_final():
    world = World()
    world["c1"].script = [Refusal(Status.NOT_FOUND, "no such queue")]
    error = world.call(SUBMIT)
    assert (error.status, str(error)) == (Status.NOT_FOUND, "no such queue")
    assert len(world["c1"].requests) == 1


def test_ids_name_the_primarys_lsn_and_the_oldest_open_write():
    world = World()
    world["c1"].status = status_of("c1", "c1", applied_lsn=42)
    world["c1"].script = [Submitted(1), HOLD]
    world.call(SUBMIT)
    stuck = world.begin(SUBMIT)
    world.call(SUBMIT)
    world.core.cancel(stuck)
    world.call(SUBMIT)
    ids = [request.request for request in world["c1"].requests]
    assert [(each.sequence, each.oldest_open) for each in ids] == [(1, 1), (2, 2), (3, 2), (4, 4)]
    assert {(each.client, each.began_lsn) for each in ids} == {(ids[0].client, 42)}


def test_a_forgotten_client_begins_anew_if_nothing_is_in_doubt():
    world = World()
    world.call(SUBMIT)
    world["c1"].status = status_of("c1", "c1", applied_lsn=900)
    world["c1"].script = [Refusal(Status.NOT_PRIMARY, "no"), FORGOTTEN, FORGOTTEN]
    calls = [world.begin(SUBMIT), world.begin(SUBMIT)]
    assert {world.finish(call) for call in calls} == {Submitted(2), Submitted(3)}
    first, last = world["c1"].requests[0].request, world["c1"].requests[-1].request
    assert last.client != first.client
    assert (last.sequence, last.began_lsn) == (2, 900)


@pytest.mark.parametrize("lost_by", ["refusal", "connection", "silence"])
def test_a_forgotten_client_does_not_repeat_a_write_in_doubt(lost_by):
    world = World()
    world["c1"].script = [UNKNOWN if lost_by == "refusal" else HOLD]
    world["c2"].script = [FORGOTTEN]
    call = world.begin(SUBMIT)
    world.run(100, until=lambda: world["c1"].requests)
    world.elect("c2", 2)
    if lost_by == "connection":
        world.cut("c1")
    error = world.finish(call)
    assert error.may_have_taken_effect
    assert "outcome is unknown" in str(error)
    assert world.jobs == {}
    assert world.call(SUBMIT) == Submitted(1)


@pytest.mark.parametrize(
    ("body", "answer", "in_doubt"),
    [
        (SUBMIT, Refusal(Status.NOT_PRIMARY, "no"), False),
        (SUBMIT, Refusal(Status.FENCED, "no"), False),
        (SUBMIT, UNKNOWN, True),
        (SUBMIT, HOLD, True),
        (ListJobs(), HOLD, False),
    ],
)
def test_a_timeout_says_whether_the_request_may_have_taken_effect(body, answer, in_doubt):
    world = World()
    world["c1"].script = [answer]
    call = world.begin(body)
    world.run(100, until=lambda: world["c1"].requests)
    world.elect("", 2)
    error = world.finish(call)
    assert error.may_have_taken_effect == in_doubt
    assert ("may have taken effect" in str(error)) == in_doubt


def test_a_stuck_write_holds_the_window_but_not_reads():
    world = World()
    world["c1"].script = [HOLD]
    calls = [world.begin(SUBMIT) for _ in range(limits.WRITE_WINDOW + 10)]
    world.run(50)
    assert len(world["c1"].requests) == limits.WRITE_WINDOW
    assert world.call(ListJobs()) == JobPage(())
    world.answer(*world.held[0], Submitted(0))
    assert all(isinstance(world.finish(call), Submitted) for call in calls)


def test_long_polls_leave_room_for_other_calls():
    world = World()
    for job_id in range(limits.OPEN_REQUESTS_PER_CONNECTION + 10):
        world.begin(WaitJobs((job_id,), 60_000))
    world.run(50)
    assert world.call(SUBMIT) == Submitted(1)
    assert len(world.held) < limits.OPEN_REQUESTS_PER_CONNECTION


def test_large_writes_never_overrun_the_connections_buffer():
    world = World()
    world["c1"].script = [HOLD] * 20
    large = Submit(JobSpec(script=b"#" * limits.SCRIPT_BYTES))
    for _ in range(20):
        world.begin(large)
    world.run(50)
    assert 0 < len(world.held) * limits.SCRIPT_BYTES < limits.UNSENT_BYTES_PER_CONNECTION


def test_time_spent_behind_served_calls_is_no_timeout():
    world = World(timeout_ms=8)
    calls = [world.begin(SUBMIT) for _ in range(5 * limits.WRITE_WINDOW)]
    world.finish(calls[-1])
    assert world.now > 1000 + 8
    assert len(world.jobs) == len(calls)
    assert all(isinstance(world.results[call], Submitted) for call in calls)


@pytest.mark.parametrize("seed", range(60))
def test_random_faults_never_repeat_a_write_or_deny_one_that_happened(seed):
    chance = random.Random(seed)
    world = World(timeout_ms=chance.choice([50, 500, 5000]), seed=seed)
    names = {}
    for term in range(2, 120):
        name = chance.choice(NAMES)
        match chance.randrange(8):
            case 0:
                world.kill(name)
            case 1:
                world[name].condition = "frozen"
            case 2:
                world.elect(chance.choice([*NAMES, ""]), term)
            case 3:
                status = chance.choice([Status.OVERLOADED, Status.FENCED, Status.CLIENT_FORGOTTEN])
                world[name].script.append(Refusal(status, "no"))
            case _:
                world[name].condition = "up"
        for index in range(chance.randrange(4)):
            job = f"{term}.{index}"
            names[world.begin(Submit(JobSpec((b"true",), name=job)))] = job
        world.run(chance.choice([1, 2, 3, 30, 300]))
    results = {job: world.finish(call) for call, job in names.items()}

    made = {job: set() for job in results}
    for controller in world.controllers.values():
        for body in controller.requests:
            if job_id := world.jobs.get((body.request.client, body.request.sequence)):
                made[body.spec.name].add(job_id)
    for job, result in results.items():
        if isinstance(result, NoPrimary):
            assert len(made[job]) <= result.may_have_taken_effect
        else:
            assert made[job] == {result.job_id}

    for controller in world.controllers.values():
        controller.condition, controller.script = "up", []
        world.cut(controller.name)
    world.elect("c1", 1000)
    world.run(LONGEST_PATIENCE_MS)  # A dial that was lost is given up only after that.
    assert isinstance(world.call(SUBMIT), Submitted)
