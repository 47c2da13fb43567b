"""What a program that knows only the base protocol finds in listed jobs, workers and queues."""

import pytest
from msgspec.structs import replace

from tests.wire.raw import answer
from xce.model import limits
from xce.model.attempts import Attempt, HostSlice, Usage
from xce.model.jobs import JobSpec, JobState
from xce.model.messages import JobPage, QueueList, Reply, WorkerPage
from xce.model.reasons import Cause
from xce.model.values import Reading
from xce.model.views import JobView, QueueView, ResourceView, WorkerView
from xce.model.workers import HostFacts, WorkerState
from xce.wire.codec import encode
from xce.wire.job_rows import CMDLINE_BYTES

SPEC = JobSpec(
    (b"echo", b"a b", b"\xff"), name="build", queue="normal", project="chip", minimum_tasks=2,
    maximum_tasks=4, description="nightly", require="mem>1",
)  # fmt: skip
FIRST = Attempt(1, (HostSlice("w1", "j"),), 1_001_000, 1_002_000, millicpus=1000)
LATEST = Attempt(
    2, (HostSlice("w2", "j", 3, (0, 2, 5)), HostSlice("w3", "j", 1, (1,))), 1_010_000, 1_030_000,
    millicpus=2000, memory_bytes=400 * limits.MIB, usage=Usage(pids=(71, 70)),
)  # fmt: skip
JOB = JobView(12, "ada", SPEC, False, JobState.FAILED, "", 1_000_900, 1_030_000, (FIRST, LATEST))
WORKER = WorkerView("w", WorkerState.OK, 5000, HostFacts(4, 2**31), 0, 0, 0, False)


def row(job):
    return answer(JobPage((job,)))["table"]["jobs"]["jobs"][0]


def worker_row(**changes):
    return answer(WorkerPage((replace(WORKER, **changes),)))["table"]["workers"]["workers"][0]


def allocation(job):
    return [
        (host["host"], {each["name"]: each["amount"] for each in host["resources"]})
        for host in row(job)["placement"]["hosts"]
    ]


def running(*arguments):
    return replace(JOB, spec=replace(SPEC, arguments=arguments))


def test_a_listed_job_fills_the_base_fields():
    found = row(JOB)
    assert found["description"] == {
        "name": "build",
        "user": "ada",
        "queue": "normal",
        "project": "chip",
        "minimumTasks": 2,
        "maximumTasks": 4,
        "comment": "nightly",
        "requirement": "mem>1",
        "launch": {"cmdline": "echo 'a b' '\ufffd'"},
    }
    times = [found[f"{name}Seconds"] for name in ("submitted", "started", "finished", "run")]
    assert times == [1000, 1010, 1030, 20]
    assert found["placement"]["jobId"] == 12
    assert found["processes"] == {"jobId": 12, "pids": [71, 70]}
    assert "pendingReasons" not in found


def test_the_latest_allocation_is_shared_out_by_tasks():
    assert allocation(JOB) == [
        ("w2", {"slots": 3, "cpus": 1.5, "mem": 300, "gpus": 3}),
        ("w3", {"slots": 1, "cpus": 0.5, "mem": 100, "gpus": 1}),
    ]
    assert allocation(replace(JOB, attempts=(FIRST,))) == [("w1", {"slots": 1, "cpus": 1})]


def test_a_waiting_job_has_its_cause_as_the_main_reason():
    found = row(replace(JOB, state=JobState.PENDING, attempts=(), cause=Cause.DEPENDENCY))
    assert found["pendingReasons"] == {"cause": 3}
    assert not found.keys() & {"placement", "processes"}


def test_a_command_line_is_listed_as_it_was_submitted():
    job = running(b"/bin/sh", b"-c", b"echo 'a' | wc")
    assert row(job)["description"]["launch"]["cmdline"] == "echo 'a' | wc"


def test_quoting_cannot_push_a_full_page_past_a_frame():
    job = running(b"'" * (limits.PAGE_BYTES // limits.JOBS_PER_PAGE))
    assert len(row(job)["description"]["launch"]["cmdline"]) == CMDLINE_BYTES
    assert len(encode(Reply(1, JobPage((job,) * limits.JOBS_PER_PAGE)))) < limits.FRAME_BYTES


@pytest.mark.parametrize("state", WorkerState)
def test_a_listed_worker_has_its_state(state):
    found, since = worker_row(state=state), 5 if state == WorkerState.UNAVAILABLE else 0
    assert (found["state"], found["unavailableSinceSeconds"]) == (state, since)


def test_a_listed_worker_has_its_sizes_in_mebibytes():
    facts = HostFacts(4, 2**31, swap_bytes=2**30, temporary_bytes=2**19)
    wanted = {"memoryMebibytes": 2048, "swapMebibytes": 1024, "temporaryMebibytes": 0.5}
    found = worker_row(facts=facts, cpu_factor=2.5)["facts"]
    assert found.items() >= (wanted | {"cpuFactor": 2.5}).items()


def test_a_listed_worker_has_each_value_once_and_resources_less_their_claims():
    found = worker_row(
        load=(Reading.of("r1m", 0.25), Reading.of("scratch", 10)),
        values=(Reading.of("rack", "r7"),),
        resources=(ResourceView("scratch", 10, 4), ResourceView("shrunk", 1, 3)),
    )
    assert [(each["name"], each["value"]) for each in found["resourceValues"]] == [
        ("r1m", {"real": 0.25}),
        ("scratch", {"real": 6}),
        ("rack", {"text": "r7"}),
        ("shrunk", {"real": 0}),
    ]


@pytest.mark.parametrize(
    ("is_open", "is_active", "state"),
    [(False, False, 0), (True, False, 1), (False, True, 2), (True, True, 3)],
)
def test_a_listed_queue_has_its_state_as_bits(is_open, is_active, state):
    queue = QueueView("q", 30, True, 0, 0, 0, is_open, is_active)
    assert answer(QueueList("lab", (queue,)))["queueList"]["queues"][0]["state"] == state
