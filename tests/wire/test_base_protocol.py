"""What a program that knows only the base protocol sends, and what it gets back."""

import hashlib

import pytest
from msgspec.structs import replace

from tests.wire.raw import body_of, fields_of
from xce.model import limits
from xce.model.attempts import Attempt
from xce.model.errors import Refusal, Status
from xce.model.jobs import JobAction, JobSpec, JobState, OnPartition
from xce.model.messages import (
    ApplyConfig,
    ConfigText,
    ControlJobs,
    Controlled,
    ControllerStatus,
    Credentials,
    JobPage,
    ListJobs,
    ListQueues,
    ListWorkers,
    Ping,
    Probe,
    Reply,
    Request,
    ShowConfig,
    Submit,
    Submitted,
    Unsupported,
    WorkerPage,
)
from xce.model.views import ControllerRole, JobView, MemberView, WorkerView
from xce.model.worker_messages import Contact, Heartbeat, Join
from xce.model.workers import HostFacts, WorkerState
from xce.wire.codec import encode
from xce.wire.job_rows import CMDLINE_BYTES

JOB = JobView(
    id=12, name="build", user="ada", queue="normal", project="chip", state=JobState.FAILED,
    reason="", arguments=(b"echo", b"a b", b"\xff"), has_script=False, directory=b"/", output=b"",
    error=b"", priority=0, millicpus=1000, memory_bytes=0, time_limit_ms=0, retries=1,
    on_partition=OnPartition.WAIT, key="", submitted_ms=1_000_900, finished_ms=1_030_000,
    attempts=(
        Attempt(1, "w1", "j", 1_001_000, 1_002_000), Attempt(2, "w2", "j", 1_010_000, 1_030_000)
    ),
)  # fmt: skip


def described(launch=(), **description):
    return {"description": {"launch": {"cmdline": "true", **dict(launch)}, **description}}


def signalled(**signal):
    return {"jobControl": {"jobId": 4, "signal": signal}}


def answer(body):
    return fields_of(Reply(1, body))["reply"]


def row(job):
    return answer(JobPage((job,)))["table"]["jobs"]["jobs"][0]


@pytest.mark.parametrize(
    ("opcode", "fields", "expected"),
    [
        ("nop", {}, Ping()),
        ("ctrlstatus", {}, Probe()),
        ("hello", {"greeting": "hi"}, Probe()),
        ("heartbeat", {}, Heartbeat()),
        ("heartbeat", {"heartbeat": {"term": 3}}, Heartbeat()),
        ("clusterconf", {}, ListQueues()),
        ("replConfig", {"showConfig": {"knownVersion": 2}}, ShowConfig()),
        ("upgradeConfig", {"applyConfig": {"text": b"a"}}, ApplyConfig("a")),
        (
            "upgradeConfig",
            {"applyConfig": {"text": b"a", "sha256": hashlib.sha256(b"a").digest()}},
            ApplyConfig("a"),
        ),
        ("get", {"get": {"table": 2}}, ListJobs()),
        ("get", {"get": {"table": 2, "match": {"jobId": 7}}}, ListJobs(job_ids=(7,))),
        ("get", {"get": {"table": 2, "match": {"worker": "w"}}}, ListJobs(worker="w")),
        ("get", {"get": {"table": 3, "match": {"all": None}}}, ListWorkers()),
        ("get", {"get": {"table": 3, "match": {"worker": "w"}}}, ListWorkers(name="w")),
        ("jobcontrol", signalled(number=10), ControlJobs(JobAction.SIGNAL, (4,), 10)),
        ("jobcontrol", signalled(number=9, force=1), ControlJobs(JobAction.FORCE_END, (4,))),
        ("join", {"join": {"role": "client"}}, Ping()),
        ("join", {"join": {"role": "worker"}}, Join(HostFacts(0, 0))),
        (
            "join",
            {"join": {"role": "worker", "facts": {"cpus": 4, "memoryMebibytes": 1.5, "type": "t"}}},
            Join(HostFacts(4, 1536 * 1024, "t")),
        ),
    ],
)
def test_request_is_translated(opcode, fields, expected):
    assert body_of(opcode, **fields) == expected


def test_a_command_line_runs_through_the_shell_whoever_it_names_as_user():
    launch = {"cmdline": "echo é | wc", "directory": "/srv", "user": "root"}
    submit = described(launch, queue="q", name="n", project="p", user="root", maximumTasks=1)
    assert body_of("jobsub", submit=submit | {"arraySize": 1}) == Submit(
        JobSpec(
            (b"/bin/sh", b"-c", "echo é | wc".encode()),
            directory=b"/srv",
            name="n",
            queue="q",
            project="p",
        )
    )


@pytest.mark.parametrize(
    ("home", "directory", "expected"),
    [("", "", b""), ("/h", "", b"/h"), ("/h", "work", b"/h/work"), ("/h", "/srv", b"/srv")],
)
def test_a_directory_starts_from_the_home(home, directory, expected):
    submit = described({"home": home, "directory": directory})
    assert body_of("jobsub", submit=submit).spec.directory == expected


@pytest.mark.parametrize(
    ("submit", "words"),
    [
        (described() | {"arraySize": 2}, "array size"),
        ({"spec": {}, "arraySize": 2}, "array size"),
        (described() | {"jobId": 5}, "chosen job id"),
        (described() | {"spec": {}}, "both a spec and a description"),
        (described() | {"request": {"client": 1}}, "request id"),
        (described(minimumTasks=2), "several tasks"),
        (described(maximumTasks=2), "several tasks"),
        (described(requirement="mem>1", userGroup="g"), "user group and a resource requirement"),
        (described(comment="c"), "a description"),
        (described({"launcherData": "x"}), "launcher data"),
        (described({"launcher": "x"}), "launch type"),
        (described({"preExec": "x"}), "a pre-exec"),
        (described({"postExec": "x"}), "a post-exec"),
        (described({"queuePreExec": "x"}), "queue's pre-exec"),
        (described({"queuePostExec": "x"}), "queue's post-exec"),
    ],
)
def test_what_a_submit_cannot_have_is_named(submit, words):
    assert words in body_of("jobsub", submit=submit).what


@pytest.mark.parametrize(
    ("opcode", "fields", "what"),
    [
        ("runtasks", {}, "the opcode runtasks"),
        ("jobsub", {}, "the opcode jobsub with the body none"),
        ("nop", {"submit": {}}, "the opcode nop with the body submit"),
        ("notify", {"notice": {"jobResumed": 1}}, "the opcode notify with the body jobResumed"),
        ("get", {"get": {"table": 4}}, "a get of table 4"),
        (
            "get",
            {"get": {"table": 3, "match": {"jobId": 1}}},
            "a get of table 3 that matches by jobId",
        ),
        ("join", {"join": {"role": "scheduler"}}, "a join in role 2"),
        (
            "join",
            {"join": {"role": "worker", "journal": "j"}},
            "a join with a journal but no host facts",
        ),
        (
            "join",
            {"join": {"role": "worker", "facts": {"memoryMebibytes": float("nan")}}},
            "a host with nan MiB of memory",
        ),
        ("jobcontrol", signalled(number=10, force=1), "a forced jobcontrol with signal 10"),
        ("upgradeConfig", {"applyConfig": {"text": b"\xff"}}, "a configuration that is not UTF-8"),
        (
            "upgradeConfig",
            {"applyConfig": {"text": b"a", "sha256": b"b"}},
            "a configuration that does not match its SHA-256",
        ),
    ],
)
def test_what_is_not_served_is_named(opcode, fields, what):
    assert body_of(opcode, **fields) == Unsupported(what)


def test_our_requests_set_the_base_fields():
    root = fields_of(Request(1, ListWorkers(), Credentials("name", "token", "id")))
    assert root["from"] == {"host": "name", "key": "token", "clusterId": "id"}
    assert (root["opcode"], root["get"]["table"]) == ("get", 3)
    assert fields_of(Request(1, ListJobs()))["get"]["table"] == 2


def test_an_answer_repeats_the_sequence_and_the_opcode():
    root = fields_of(Reply(5, Submitted(12), opcode=11))
    assert (root["opcode"], root["seq"]) == ("reply", 5)
    assert root["reply"].items() >= {"seq": 5, "opcode": "jobsub", "status": 0, "jobId": 12}.items()


def test_a_redirect_is_a_host_and_a_port():
    reply = answer(Refusal(Status.NOT_PRIMARY, "ask c2", "[::1]:7302"))
    wanted = {"status": 1, "message": "ask c2", "redirectHost": "::1", "redirectPort": 7302}
    assert reply.items() >= wanted.items()


@pytest.mark.parametrize("body", [Controlled(), Contact(1, 2, 3, 4)])
def test_a_new_kind_of_answer_reads_as_a_plain_success(body):
    assert answer(body).items() >= {"status": 0, "none": None}.items()


def test_status_fills_the_base_fields():
    members = (MemberView("c1", "[::1]:7301", True),)
    status = ControllerStatus(
        "lab", "id", "c1", ControllerRole.PRIMARY, "c1", 4, 9, 9, False, "", 3, "ab", members,
        1, "0.1.0", 1, 0, 0,
    )  # fmt: skip
    found = answer(status)["controllerStatus"]
    wanted = {"responderRole": 2, "committedConfigVersion": 3, "memberCount": 1}
    assert found.items() >= wanted.items()
    assert found["members"] == [{"name": "c1", "host": "::1", "port": 7301, "voter": True}]


def test_a_configuration_comes_with_its_digest_as_bytes():
    found = answer(ConfigText(1, "00ff", "é"))["configText"]
    assert (found["sha256"], found["text"]) == (b"\x00\xff", "é".encode())


def test_a_listed_job_fills_the_base_fields():
    found = row(JOB)
    description = found["description"]
    assert description.items() >= {"name": "build", "user": "ada", "project": "chip"}.items()
    assert description["launch"]["cmdline"] == "echo 'a b' '\ufffd'"
    times = [found[f"{name}Seconds"] for name in ("submitted", "started", "finished", "run")]
    assert times == [1000, 1010, 1030, 20]
    assert found["placement"] == {"jobId": 12, "hosts": [{"host": "w2"}]}


def test_a_command_line_is_listed_as_it_was_submitted():
    job = replace(JOB, arguments=(b"/bin/sh", b"-c", b"echo 'a' | wc"))
    assert row(job)["description"]["launch"]["cmdline"] == "echo 'a' | wc"


def test_quoting_cannot_push_a_full_page_past_a_frame():
    quotes = b"'" * (limits.PAGE_BYTES // limits.JOBS_PER_PAGE)
    job = replace(JOB, arguments=(quotes,))
    assert len(row(job)["description"]["launch"]["cmdline"]) == CMDLINE_BYTES
    assert len(encode(Reply(1, JobPage((job,) * limits.JOBS_PER_PAGE)))) < limits.FRAME_BYTES


@pytest.mark.parametrize(("state", "since"), [(WorkerState.OK, 0), (WorkerState.UNAVAILABLE, 5)])
def test_a_listed_worker_fills_the_base_fields(state, since):
    worker = WorkerView("w", state, 5000, HostFacts(4, 2**31), 0, 0, 0, False)
    (found,) = answer(WorkerPage((worker,), total=1))["table"]["workers"]["workers"]
    assert (found["state"], found["unavailableSinceSeconds"]) == (state, since)
    assert found["facts"]["memoryMebibytes"] == 2048
