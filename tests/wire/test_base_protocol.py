"""What a program that knows only the base protocol sends, and what it gets back."""

import hashlib

import pytest

from tests.wire.raw import answer, body_of, fields_of
from xce.model.base_scheduler import GiveReasons, JoinAsScheduler, ReadTable, SchedulerTable
from xce.model.dispatching import GivenReason
from xce.model.errors import Refusal, Status
from xce.model.jobs import ActionOptions, IndexRange, JobAction, JobFilter, JobSpec
from xce.model.launch import Container
from xce.model.messages import (
    ApplyConfig,
    ConfigText,
    ControlJobs,
    Controlled,
    ControllerStatus,
    Credentials,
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
)
from xce.model.reasons import Cause
from xce.model.site_messages import ControlHosts, ControlQueue, QueueAction
from xce.model.text import printable
from xce.model.views import ControllerRole, MemberView
from xce.model.worker_messages import Contact, Heartbeat, Join
from xce.model.workers import Gate, HostFacts


def described(launch=(), **description):
    return {"description": {"launch": {"cmdline": "true", **dict(launch)}, **description}}


def reasons(**fields):
    return {"setPendingReasons": {"jobs": [{"jobId": 4, "reasons": fields}]}}


def given(cause, text):
    return GiveReasons((GivenReason(4, cause, text),))


def signalled(**signal):
    return {"jobControl": {"jobId": 4, "signal": signal}}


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
        (
            "get",
            {"get": {"table": 2, "match": {"worker": "w"}}},
            ListJobs(filter=JobFilter(worker="w")),
        ),
        ("get", {"get": {"table": 3, "match": {"all": None}}}, ListWorkers()),
        ("get", {"get": {"table": 3, "match": {"worker": "w"}}}, ListWorkers(name="w")),
        ("jobcontrol", signalled(number=10), ControlJobs(JobAction.SIGNAL, (4,), 10)),
        ("jobcontrol", signalled(number=9, force=1), ControlJobs(JobAction.FORCE_END, (4,))),
        ("jobcontrol", signalled(number=19), ControlJobs(JobAction.SUSPEND, (4,))),
        ("jobcontrol", signalled(number=18), ControlJobs(JobAction.RESUME, (4,))),
        (
            "jobcontrol",
            {"jobControl": {"jobId": 4, "checkpoint": {"kill": 2, "method": "m"}}},
            ControlJobs(JobAction.CHECKPOINT, (4,), options=ActionOptions(method="m", kill=True)),
        ),
        (
            "jobcontrol",
            {"jobControl": {"jobId": 4, "checkpoint": {}}},
            ControlJobs(JobAction.CHECKPOINT, (4,), options=ActionOptions()),
        ),
        ("hostcontrol", {"hostControl": {"gate": 1, "hosts": "w"}}, ControlHosts(Gate.CLOSED, "w")),
        (
            "queuecontrol",
            {"queueControl": {"action": 3, "queue": "q"}},
            ControlQueue(QueueAction.INACTIVATE, "q"),
        ),
        (
            "join",
            {"join": {"role": "worker", "facts": {"swapMebibytes": 1, "temporaryMebibytes": 2}}},
            Join(HostFacts(0, 0, swap_bytes=2**20, temporary_bytes=2**21)),
        ),
        ("join", {"join": {"role": "client"}}, Ping()),
        ("join", {"join": {"role": "scheduler"}}, JoinAsScheduler()),
        ("get", {"get": {"table": 0, "match": {"jobId": 7}}}, ReadTable(SchedulerTable.JOBS, 7)),
        (
            "get",
            {"get": {"table": 5, "match": {"resource": {"name": "mem", "host": "w"}}}},
            ReadTable(SchedulerTable.RESOURCE_VALUES, None, "w", "mem"),
        ),
        ("clrpreason", {"clearPendingReasons": {"jobIds": [4]}}, GiveReasons(cleared=(4,))),
        ("setpreason", reasons(cause=9), given(Cause.RESOURCES, "resources")),
        (
            "setpreason",
            reasons(
                hosts=[{"host": "w\x1b", "cause": 900}], resources=[{"resource": "x", "cause": 8}]
            ),
            given(Cause.SCHEDULER, printable("w\x1b") + ": reason 900; x: limit"),
        ),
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
    ("submit", "fields"),
    [
        (described() | {"arraySize": 3}, {"array": (IndexRange(1, 3),)}),
        (described(minimumTasks=2, maximumTasks=8), {"minimum_tasks": 2, "maximum_tasks": 8}),
        (described(minimumTasks=2), {"minimum_tasks": 2, "maximum_tasks": 2}),
        (described(maximumTasks=2), {"minimum_tasks": 1, "maximum_tasks": 2}),
        (described(comment="c"), {"description": "c"}),
        (described(requirement="mem>1"), {"require": "mem>1"}),
        (
            described({"preExec": "é", "postExec": "b"}),
            {"pre_exec": "é".encode(), "post_exec": b"b"},
        ),
    ],
)
def test_what_a_submit_asks_for_reaches_its_spec(submit, fields):
    assert body_of("jobsub", submit=submit) == Submit(
        JobSpec((b"/bin/sh", b"-c", b"true"), **fields)
    )


@pytest.mark.parametrize(
    ("home", "directory", "expected"),
    [("", "", b""), ("/h", "", b"/h"), ("/h", "work", b"/h/work"), ("/h", "/srv", b"/srv")],
)
def test_a_directory_starts_from_the_home(home, directory, expected):
    submit = described({"home": home, "directory": directory})
    assert body_of("jobsub", submit=submit).spec.directory == expected


@pytest.mark.parametrize(
    ("launch", "expected"),
    [
        ({}, None),
        ({"launcher": "podman", "launcherData": "debian:12"}, Container("debian:12", "podman")),
        ({"launcherData": "/images/a.sif"}, Container("/images/a.sif")),
        ({"launcher": "sandbox"}, Container("", "sandbox")),
    ],
)
def test_a_launch_type_and_its_data_select_a_container(launch, expected):
    assert body_of("jobsub", submit=described(launch)).spec.container == expected


@pytest.mark.parametrize(
    ("submit", "words"),
    [
        ({"spec": {}, "arraySize": 2}, "array size"),
        (described() | {"jobId": 5}, "chosen job id"),
        (described() | {"spec": {}}, "both a spec and a description"),
        (described() | {"request": {"client": 1}}, "request id"),
        (described({"queuePreExec": "x"}, userGroup="g"), "a user group and a queue's pre-exec"),
        (described({"queuePreExec": "x"}), "queue's pre-exec"),
        (described({"queuePostExec": "x"}), "queue's post-exec"),
    ],
)
def test_what_a_submit_cannot_have_is_named(submit, words):
    assert words in body_of("jobsub", submit=submit).what


@pytest.mark.parametrize(
    ("opcode", "fields", "what"),
    [
        ("jobstatus", {}, "the opcode jobstatus"),
        (
            "jobdispatch",
            {"dispatch": {"placements": [{"sharedResources": [{"reservation": "r"}]}]}},
            "a placement with a reservation",
        ),
        ("hostcontrol", {"hostControl": {"gate": 3}}, "the Gate value 3"),
        ("queuecontrol", {"queueControl": {"action": 4}}, "the QueueAction value 4"),
        ("jobsub", {}, "the opcode jobsub with the body none"),
        ("nop", {"submit": {}}, "the opcode nop with the body submit"),
        ("notify", {"notice": {"jobResumed": 1}}, "the opcode notify with the body jobResumed"),
        ("get", {"get": {"table": 6}}, "a get of table 6"),
        (
            "get",
            {"get": {"table": 3, "match": {"jobId": 1}}},
            "a get of table 3 that matches by jobId",
        ),
        ("join", {"join": {"role": "controller"}}, "a join in role 3"),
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


def test_a_warning_leaves_the_job_id_where_it_was():
    assert answer(Submitted(12, "too large")).items() >= {"status": 0, "jobId": 12}.items()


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
