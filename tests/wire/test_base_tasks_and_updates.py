"""Tasks, load and usage, for a program that knows only the base protocol."""

import pytest

from tests.wire.raw import body_of, fields_of
from xce.model.attempts import AttemptId, AttemptResult, Ending, Usage
from xce.model.messages import Request, Unsupported
from xce.model.task_messages import RunTasks, TaskGroup, TaskNotice
from xce.model.values import Reading
from xce.model.views import TaskView
from xce.model.worker_messages import LiveUsage, ReportLoad, ReportUsage
from xce.wire.codec import decode, encode


def run_tasks(*groups):
    return body_of("runtasks", runTasks={"clientIndex": -2, "jobId": 12, "groups": list(groups)})


def values(*items):
    return {"resourceValues": {"values": list(items)}}


def amounts(**named):
    return {"jobUsage": {"amounts": [{"name": name, "amount": named[name]} for name in named]}}


def test_each_group_of_tasks_has_its_command_line_and_notices_are_wanted():
    first = {"worker": "w1", "count": 2, "cmdline": "a | b", "home": "/h", "textDirectory": "d"}
    second = {"worker": "w2", "count": 1, "cmdline": "c", "user": "root"}
    groups = (
        TaskGroup("w1", 2, (b"/bin/sh", b"-c", b"a | b"), b"/h/d"),
        TaskGroup("w2", 1, (b"/bin/sh", b"-c", b"c")),
    )
    assert run_tasks(first, second) == RunTasks(12, 0, groups, notify=True, client_index=-2)


@pytest.mark.parametrize(
    ("group", "what"),
    [
        ({"launcher": "x", "launcherData": "y"}, "launcher data and a launch type"),
        ({"cmdline": "a", "arguments": [b"b"]}, "both a command line and arguments"),
        ({"home": "/a", "directory": b"/b"}, "a directory as both text and bytes"),
    ],
)
def test_what_tasks_cannot_have_is_named(group, what):
    assert run_tasks(group) == Unsupported(f"a runtasks with {what}")


@pytest.mark.parametrize(
    ("ending", "exit_code", "member", "wanted"),
    [
        (None, 0, "taskProcesses", {"pids": [70], "unsignedClientIndex": 2**32 - 2}),
        (Ending.EXITED, 0, "taskFinished", {"exitCode": 0}),
        (Ending.STOPPED, 143, "taskFinished", {"exitCode": 143}),
        (Ending.STOPPED, -1, "taskFailed", {"exitCode": -1}),
        (Ending.NOT_STARTED, 127, "taskFailed", {"exitCode": 127, "detail": "why"}),
        (Ending.HOST_FAULT, 1, "taskFailed", {"exitCode": 1, "detail": "why"}),
        (Ending.LOST, -1, "taskFailed", {"exitCode": -1, "detail": "why"}),
    ],
)
def test_a_notice_tells_of_a_pid_a_failure_or_an_exit(ending, exit_code, member, wanted):
    result = ending and AttemptResult(12, 1, ending, exit_code, detail="why", task=9)
    frame = Request(0, TaskNotice(12, -2, TaskView(9, "w2", 3, 70, result)))
    root = fields_of(frame)
    assert (root["opcode"], list(root["notice"])) == ("notify", [member])
    common = {"jobId": 12, "host": "w2", "rank": 3, "clientIndex": -2}
    assert root["notice"][member].items() >= (common | wanted).items()
    assert decode(encode(frame)).body == frame.body


@pytest.mark.parametrize(
    ("value", "reading"),
    [
        ({"signed32": -1}, Reading("x", -1)),
        ({"unsigned32": 2}, Reading("x", 2)),
        ({"signed64": -(2**40)}, Reading("x", -(2**40))),
        ({"unsigned64": 2**63}, Reading("x", 2**63)),
        ({"real": 0.5}, Reading("x", 0.5)),
        ({"boolean": True}, Reading("x", 1)),
        ({"text": "7"}, Reading("x", text="7", is_text=True)),
    ],
)
def test_a_value_of_any_type_is_a_reading(value, reading):
    update = values({"name": "x", "host": "w1", "value": value}, {"name": "y"})
    assert body_of("update", update=update) == ReportLoad((reading, Reading("y")))


@pytest.mark.parametrize("opcode", ["update", "jobrusage"])
def test_a_jobs_usage_is_that_of_its_current_attempt(opcode):
    update = amounts(cpu_time=1.5, mem=2, maxmem=3)
    update["jobUsage"] |= {"jobId": 12, "pids": [70, 71], "groups": [70]}
    usage = Usage(cpu_ms=1500, peak_memory_bytes=3 * 2**20, memory_bytes=2**21, pids=(70, 71))
    assert body_of(opcode, update=update) == ReportUsage((LiveUsage(AttemptId(12, 0), usage),))


@pytest.mark.parametrize(
    ("update", "what"),
    [
        ({}, "the opcode update with the body none"),
        (values({"host": "a"}, {"host": "b"}), "an update with the values of several hosts"),
        ({"jobUsage": {"pids": [7, -1]}}, "an update with the pid -1"),
        (amounts(swap=1), "an update with the usage 'swap'"),
        (amounts(**{"\x1b" + "x" * 99: 1}), f"an update with the usage '\\x1b{'x' * 63}'"),
        (amounts(mem=-1), "an update with a mem of -1.0"),
        (amounts(cpu_time=float("nan")), "an update with a cpu_time of nan"),
        (amounts(maxmem=float("inf")), "an update with a maxmem of inf"),
    ],
)
def test_what_an_update_cannot_have_is_named(update, what):
    assert body_of("update", update=update) == Unsupported(what)
