import pytest

from tests.state.machine import ADMIN, OTHER_USER, USER, Machine
from xce.model.commands import SwitchQueue
from xce.model.errors import Refusal, Status
from xce.model.jobs import JobState
from xce.model.site_messages import QueueAction

SITE = """
[user_groups]
staff = ["user", "other"]
design = ["staff", "!other"]

[queues.normal]
[queues.design]
users = ["design"]
[queues.shut]
open = false
[queues.short]
default_time = "10m"
max_time = "1h"
max_priority = 5
[queues.capped]
max_time = "1h"
[queues.slow]
schedule_delay = "3s"
"""
MINUTE_MS = 60_000


@pytest.fixture
def machine():
    return Machine(SITE)


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"queue": "shut"}, Status.CONFLICT, "queue shut is closed"),
        ({"queue": "design", "author": OTHER_USER}, Status.FORBIDDEN, "other may not use queue"),
        ({"queue": "short", "time_limit_ms": 61 * MINUTE_MS}, Status.INVALID, "1h at most"),
        ({"queue": "short", "priority": 6}, Status.INVALID, "a priority of 5 at most"),
        ({"warning_signal": 10, "warning_ms": 5}, Status.INVALID, "give a --time"),
        ({"retry_memory_percent": 200}, Status.INVALID, "give --mem too"),
        ({"array_cap": 2}, Status.INVALID, "only a whole array"),
        ({"checkpoint_method": "x"}, Status.INVALID, "use one of signal"),
        ({"minimum_tasks": 3, "maximum_tasks": 2}, Status.INVALID, "the most tasks is 2"),
        ({"after": "7"}, Status.NOT_FOUND, "there is no job 7"),
    ],
)
def test_a_refused_job_leaves_neither_an_id_nor_a_script(machine, fields, status, words):
    refusal = machine.offer(script=b"echo", **fields)
    assert refusal.status is status and words in refusal.message
    assert (machine.state.jobs.last_id, machine.state.blobs.last_id) == (0, 0)


def test_what_a_queue_allows_is_taken(machine):
    assert machine.submit(USER, queue="design") == 1
    assert machine.submit(queue="short", priority=5, time_limit_ms=60 * MINUTE_MS) == 2
    assert machine.submit(ADMIN, queue="short", priority=6) == 3


@pytest.mark.parametrize(("queue", "minutes"), [("", 0), ("short", 10), ("capped", 60)])
def test_a_job_gets_its_queues_default_time_or_else_the_maximum(machine, queue, minutes):
    stored = machine.job(machine.submit(queue=queue)).spec
    assert (stored.queue, stored.time_limit_ms) == (queue or "normal", minutes * MINUTE_MS)


@pytest.mark.parametrize(
    ("fields", "start_ms"),
    [
        ({"begin_ms": 2000}, 2000),
        ({"queue": "slow", "begin_ms": 2000}, 4000),
        ({"queue": "slow", "begin_ms": 9000}, 9000),
    ],
)
def test_a_job_starts_only_after_its_begin_time_and_its_queues_delay(machine, fields, start_ms):
    machine.join()
    job_id = machine.submit(**fields)
    machine.time_ms = start_ms - 1
    assert machine.settle(job_id).not_before_ms == start_ms
    assert not machine.start(job_id)
    machine.time_ms = start_ms
    assert machine.settle(job_id).state is JobState.PENDING
    assert machine.start(job_id)


def test_a_key_is_judged_against_what_was_submitted_whatever_changed_since(machine):
    first = machine.submit(key="k", queue="short", priority=1)
    assert machine.modify(first, queue="capped", priority=2).count == 1
    machine.do(SwitchQueue(QueueAction.CLOSE, "short", ""))
    assert machine.submit(key="k", queue="short", priority=1) == first
    for queue in ("capped", ""):
        refusal = machine.offer(key="k", queue=queue, priority=1)
        assert isinstance(refusal, Refusal) and "belongs to job 1" in refusal.message
