"""The largest messages that the limits allow get through, and plain ones stay small."""

import pytest
from msgspec.structs import replace

from tests.wire.raw import body_of, fields_of
from xce.model import limits
from xce.model.attempts import (
    Attempt,
    AttemptId,
    AttemptResult,
    Checkpoint,
    Ending,
    HostSlice,
    Usage,
)
from xce.model.jobs import (
    ActionOptions,
    ArrayProgress,
    Event,
    IndexRange,
    JobAction,
    JobFilter,
    JobSpec,
    JobState,
)
from xce.model.messages import (
    ControlJobs,
    JobPage,
    ListJobs,
    Reply,
    Request,
    Submit,
    Unsupported,
    WorkerPage,
)
from xce.model.page_sizes import job_bytes, worker_bytes
from xce.model.task_messages import RunTasks, TaskGroup, TaskList
from xce.model.values import Amount, Label, Reading
from xce.model.views import JobView, ResourceView, TaskView, WorkerView
from xce.model.worker_messages import (
    Join,
    LiveUsage,
    Report,
    ReportLoad,
    ReportUsage,
)
from xce.model.workers import HostFacts, WorkerState
from xce.wire.bounds import VALUES_PER_JOIN, VALUES_PER_REQUEST
from xce.wire.codec import decode, encode

WIDE = "𝄞"  # Four bytes in UTF-8.
HOST, NAME = "h" * limits.HOST_NAME_CHARACTERS, "n" * limits.NAME_CHARACTERS
REASON = WIDE * limits.REASON_CHARACTERS
LABELS = (Label(NAME, WIDE * limits.LABEL_CHARACTERS),) * limits.LABELS
AMOUNTS = (Amount(NAME, limits.AMOUNT),) * limits.LABELS
USAGE = Usage(1, 2, 3, (2**22,) * limits.PIDS_KEPT)
RESULT = AttemptResult(1, 1, Ending.LOST, detail=REASON, usage=USAGE)
RANGES = (IndexRange(0, limits.ARRAY_INDEX, 99),) * limits.ARRAY_RANGES
# Each has seven bytes of padding.
ARGUMENTS = (b"a" * 9, *[b"a" * 17] * 7) * (limits.ARGUMENTS // 8)
LARGEST_SPEC = JobSpec(
    arguments=ARGUMENTS,
    script=b"s" * limits.SCRIPT_BYTES,
    environment=b"e" * limits.ENVIRONMENT_BYTES,
    resources=AMOUNTS,
    require=WIDE * limits.EXPRESSION_CHARACTERS,
    tolerations=LABELS,
    array=RANGES,
    after=WIDE * limits.DEPENDENCY_CHARACTERS,
    description=WIDE * limits.DESCRIPTION_CHARACTERS,
    labels=LABELS,
    pre_exec=b"p" * limits.HOOK_BYTES,
    post_exec=b"p" * limits.HOOK_BYTES,
)
IDS = (2**63,) * limits.IDS_PER_REQUEST


def test_the_arguments_are_at_both_their_limits():
    assert (len(ARGUMENTS), sum(map(len, ARGUMENTS))) == (limits.ARGUMENTS, limits.ARGUMENT_BYTES)


@pytest.mark.parametrize(
    "body",
    [
        Submit(LARGEST_SPEC),
        ControlJobs(
            JobAction.MODIFY,
            IDS,
            filter=JobFilter(labels=LABELS),
            options=ActionOptions(changes=replace(LARGEST_SPEC, arguments=(), array=())),
        ),
        ListJobs(IDS, JobFilter(tuple(JobState) * 1000)),
        Join(
            HostFacts(1, 1, labels=LABELS, taints=LABELS, resources=AMOUNTS),
            attempts=(AttemptId(0, 0),) * (limits.TASKS + 1),
        ),
        Report((RESULT,) * limits.RESULTS_PER_REPORT),
        ReportUsage((LiveUsage(AttemptId(1, 1), USAGE),) * limits.USAGES_PER_REPORT),
        ReportLoad(
            (Reading.of(NAME, REASON),) * limits.READINGS, (Label(NAME, REASON),) * limits.READINGS
        ),
        RunTasks(
            1,
            1,
            (TaskGroup(HOST, 1, (b"a",) * 64),) * limits.TASKS_PER_REQUEST,
            environment=LARGEST_SPEC.environment,
        ),
    ],
    ids=lambda body: type(body).__name__,
)
def test_the_largest_request_gets_through(body):
    is_intact = decode(encode(Request(1, body))).body == body  # A diff would take minutes.
    assert is_intact


def test_the_largest_list_of_tasks_gets_through():
    body = TaskList((TaskView(1, HOST, 1, 1, RESULT),) * limits.TASKS_PER_REQUEST, 1)
    is_intact = decode(encode(Reply(1, body))).body == body
    assert is_intact


def test_the_larger_allowance_has_its_end_too():
    attempts = [{"jobId": 1}] * (VALUES_PER_JOIN // 3 + 1)
    join = {"role": "worker", "facts": {"cpus": 1}, "attempts": attempts}
    assert body_of("join", join=join) == Unsupported(
        "a request with more than 524288 values in its lists"
    )


@pytest.mark.parametrize(
    "update",
    [
        {"jobUsage": {"pids": [1] * (VALUES_PER_REQUEST + 1)}},
        {"jobUsage": {"amounts": [{}] * (VALUES_PER_REQUEST // 2 + 1)}},
        {"resourceValues": {"values": [{}] * (VALUES_PER_REQUEST // 3 + 1)}},
    ],
    ids=["pids", "amounts", "values"],
)
def test_the_lists_of_a_base_update_are_bounded(update):
    assert "more than 131072 values" in body_of("update", update=update).what


def test_extras_are_sent_only_by_a_job_that_has_some():
    def sent(**fields):
        return fields_of(Request(1, Submit(JobSpec((b"a",), **fields))))["submit"]["spec"]

    assert "extras" not in sent(name="n", queue="q", millicpus=1, origin="login1")
    assert sent(gpus=2)["extras"]["gpus"] == 2


# Text of one byte has the most padding for its size.
JOB = JobView(1, "u", JobSpec((b"'" * 500,)), False, JobState.RUNNING, "", 1)
MANY = 500
SHORT_LABELS, SHORT_AMOUNTS = (Label("a", "b"),) * MANY, (Amount("a", 1),) * MANY
ATTEMPT = Attempt(1, (HostSlice("w", "j", 1, (0,)),), 1, reason="r", memory_bytes=1, usage=Usage(1))
CHECKPOINT = Checkpoint(1, "m", "u", directory=b"d", problem="p")
WORKER = WorkerView("w", WorkerState.OK, 0, HostFacts(1, 1, "t", "m"), 0, 0, 0, True, "r")


def with_spec(**fields):
    return replace(JOB, spec=replace(JOB.spec, **fields))


def growth(page, row):
    """What a second row adds. Both pages fill several segments, so the far pointers count."""
    return len(encode(Reply(1, page((row, row))))) - len(encode(Reply(1, page((row,)))))


@pytest.mark.parametrize(
    "job",
    [
        with_spec(arguments=(b"a",) * 10 * MANY),
        with_spec(description=REASON * 4, require=REASON * 4, name=REASON),
        with_spec(labels=SHORT_LABELS),
        with_spec(tolerations=SHORT_LABELS),
        with_spec(resources=SHORT_AMOUNTS),
        with_spec(array=(IndexRange(1, 2),) * MANY),
        replace(JOB, events=(Event(1, "u", "t"),) * MANY),
        replace(JOB, attempts=(ATTEMPT,) * MANY),
        replace(JOB, attempts=(replace(ATTEMPT, hosts=ATTEMPT.hosts * MANY),)),
        replace(JOB, attempts=(replace(ATTEMPT, usage=Usage(pids=(1,) * MANY)),)),
        replace(JOB, attempts=(replace(ATTEMPT, hosts=(HostSlice("w", "", 1, (1,) * MANY),)),)),
        replace(
            with_spec(gpus=1),
            array=ArrayProgress(1, (0,) * len(JobState), JobState.HELD, 1),
            checkpoint_request=CHECKPOINT,
            checkpoint=CHECKPOINT,
        ),
    ],
)
def test_a_job_takes_no_more_of_a_page_than_is_counted(job):
    assert growth(JobPage, job) <= job_bytes(job) <= 3 * growth(JobPage, job)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"facts": HostFacts(1, 1, labels=SHORT_LABELS, taints=SHORT_LABELS)},
        {"facts": HostFacts(1, 1, resources=SHORT_AMOUNTS), "pools": ("p",) * MANY},
        {"load": tuple(Reading.of(f"{index}", "t") for index in range(MANY))},
        {"values": tuple(Reading.of(f"{index}", REASON) for index in range(MANY))},
        {"resources": tuple(ResourceView(f"{index}", 1, 0, "i") for index in range(MANY))},
        {"problems": SHORT_LABELS},
    ],
)
def test_a_worker_takes_no_more_of_a_page_than_is_counted(changes):
    worker = replace(WORKER, **changes)
    assert growth(WorkerPage, worker) <= worker_bytes(worker) <= 4 * growth(WorkerPage, worker)
