"""What each method asks of the controller, and makes of its answers."""

import json
import os
import random
from datetime import timedelta

import pytest

from tests.client.stand_in import job_view
from xce import InvalidInput, Refused, WaitTimeout
from xce.model import limits
from xce.model.attempts import Attempt, Ending, HostSlice
from xce.model.errors import Refusal, Status
from xce.model.jobs import JobAction, JobSpec, JobState, OnPartition
from xce.model.messages import Controlled, JobPage, JobRefusal, Output, ReadOutput

W1, W2 = (HostSlice("w1", "j"),), (HostSlice("w2", "j"),)
UNREACHABLE = Refusal(Status.WORKER_UNREACHABLE, "w1 is out of reach")


def test_keywords_become_the_spec(server, connect, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    previous = os.umask(0o027)
    try:
        connect(server.config).submit(
            ["a", b"\xff", tmp_path],
            name="n",
            queue="q",
            project="p",
            priority=-3,
            cpus=0.25,
            mem=3,
            time=timedelta(minutes=1),
            retries=2,
            hold=True,
            key="k",
            env={"A": "b"},
            clean_env=True,
            cwd="sub",
            output="o",
            error=b"e",
            on_partition="stop",
        )
    finally:
        os.umask(previous)
    assert server.requests[0].spec == JobSpec(
        *((b"a", b"\xff", bytes(tmp_path)), b"", b"A=b\0", bytes(tmp_path / "sub"), 0o027),
        *(b"o", b"e", "n", "q", "p", -3, 250, 3 * 2**20, 60_000, 2, True, "k", OnPartition.STOP),
        origin=os.uname().nodename,
    )


def test_resources_may_be_given_under_the_options_own_name(server, client):
    client.submit(["true"], resource={"vcs": 2})
    assert [(each.name, each.amount) for each in server.requests[0].spec.resources] == [("vcs", 2)]
    with pytest.raises(InvalidInput, match="the same option"):
        client.submit(["true"], resource={"vcs": 2}, resources={"vcs": 1})


def test_each_submit_sees_the_environment_as_it_is_then(server, client, monkeypatch):
    monkeypatch.setenv("XCE_JOB_ID", "12")
    for value in ("one", "two"):
        monkeypatch.setenv("SAMPLE", value)
        client.submit(["true"])
        entries = server.requests[-1].spec.environment.split(b"\0")
        assert f"SAMPLE={value}".encode() in entries
        assert b"XCE_JOB_ID=12" not in entries


def test_keywords_win_over_a_scripts_lines(server, client):
    script = "#XCE --cpus 2 --mem 1G --hold --clean-env --env A=1 --env B=1\ntrue\n#XCE --name x\n"
    with pytest.warns(UserWarning, match="Line 3") as caught:
        client.submit(["x"], script=script, cpus=3, hold=False, env={"B": "2"})
    assert caught[0].filename == __file__
    spec = server.requests[0].spec
    assert (spec.millicpus, spec.memory_bytes, spec.hold) == (3000, 2**30, False)
    assert (spec.arguments, spec.environment) == ((b"x",), b"A=1\0B=2\0")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"command": None}, "nothing to run"),
        ({"command": "make all"}, "use shell="),
        ({"command": ["sleep", 1]}, "not int"),
        ({"command": ["a\0"]}, "NUL"),
        ({"shell": "true"}, "whole command"),
        ({"cpus": 0}, "not a number of CPUs"),
        ({"cpus": float("nan")}, "not a number of CPUs"),
        ({"cpus": True}, "not a number of CPUs"),
        ({"priority": 1.5}, "whole number"),
        ({"retries": 101}, "from 0 to 100"),
        ({"name": 5}, "must be text"),
        ({"name": "\udcff"}, "not UTF-8"),
        ({"env": {"A=B": "c"}}, "can't name a variable"),
        ({"env": {"A": "b\0C=d"}}, "NUL"),
        ({"env": ["A=b"]}, "mapping"),
        ({"on_partition": "go"}, "replace, stop, wait"),
    ],
)
def test_bad_arguments_send_nothing(server, client, arguments, message):
    with pytest.raises(InvalidInput, match=message):
        client.submit(**{"command": ["true"]} | arguments)
    assert server.requests == []


def test_a_deleted_directory_is_explained(client, tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    with pytest.raises(InvalidInput, match="current directory can't be found"):
        client.submit(["true"])
    assert client.submit(["true"], cwd="/") == "1"


def test_a_job_as_json(server, client):
    failed = Attempt(1, W1, 1_700_000_001_000, 1_700_000_002_000, Ending.EXITED, 137, 9)
    views = [
        job_view(
            5, JobState.FAILED, {"arguments": (b"\xff",), "millicpus": 500}, attempts=(failed,)
        ),
        job_view(5, JobState.PENDING, attempts=(failed,)),
    ]
    server.answer = lambda body: JobPage((views.pop(0),))
    job = client.show(5)
    shown = json.loads(json.dumps(job.to_json()))
    assert shown.items() >= {"id": "5", "state": "failed", "exit_code": 137, "cpus": 0.5}.items()
    assert (shown["submitted_at"], shown["workers"]) == ("2023-11-14T22:13:20.123Z", ["w1"])
    assert os.fsencode(shown["command"][0]) == b"\xff"
    with pytest.raises(AttributeError):
        job.state = "succeeded"
    retrying = client.show(job)
    assert (retrying.exit_code, retrying.attempt, retrying.finished) == (None, 1, False)


def test_listing_goes_on_past_an_empty_page(server, connect):
    pages = {0: JobPage((job_view(1),), 1), 1: JobPage((), 9), 9: JobPage((job_view(10),))}
    server.answer = lambda body: pages[body.after]
    client = connect(server.config)
    assert [job.id for job in client.jobs(state=["Failed, canceled"])] == ["1", "10"]
    assert {body.filter.states for body in server.requests} == {
        (JobState.FAILED, JobState.CANCELLED)
    }


@pytest.mark.parametrize("order", ["forward", "backward", "shuffled"])
def test_waiting_for_thousands_sends_ids_in_proportion(server, client, order):
    ids = list(range(1, 2001))
    upcoming = ids[::-1] if order == "forward" else ids.copy()
    if order == "shuffled":
        random.Random(1).shuffle(upcoming)
    finished = set()

    def finish_until_one_is_wanted(body):
        assert len(body.job_ids) <= limits.IDS_PER_REQUEST
        while body.wait_ms and finished.isdisjoint(body.job_ids):
            finished.add(upcoming.pop())
        return JobPage(tuple(job_view(each) for each in body.job_ids if each in finished))

    server.answer = finish_until_one_is_wanted
    assert [job.id for job in client.wait_all([*ids, 1])] == [*map(str, ids), "1"]
    assert sum(len(body.job_ids) for body in server.requests) <= 70 * len(ids)


def test_a_wait_with_no_time_still_collects_every_finished_job(server, client):
    server.answer = lambda body: JobPage(
        tuple(job_view(each) for each in body.job_ids[:1] if each < 4)
    )
    assert len(client.wait_all([1, 2, 3], timeout=0)) == 3
    with pytest.raises(WaitTimeout, match="Job 4 and 1 other have not finished after 20ms"):
        client.wait_all([1, 4, 5], timeout=0.02)


def test_a_bulk_kill_does_all_it_can_and_then_raises(server, client):
    gone = Refusal(Status.NOT_FOUND, "no job 1")
    server.answer = lambda body: Controlled((JobRefusal(1, gone),) if 1 in body.job_ids else ())
    with pytest.raises(Refused, match=r"no job 1\nRefused for 1 of 2500 jobs\. The others"):
        client.kill(*range(1, 2501), signal="sigusr1")
    assert [len(body.job_ids) for body in server.requests] == [1000, 1000, 500]
    assert {(body.action, body.signal) for body in server.requests} == {(JobAction.SIGNAL, 10)}


def test_following_rides_out_an_absent_worker_and_skips_a_lost_attempt(server, connect):
    running, second = Attempt(1, W1, 1), Attempt(2, W2, 2)
    lost = Attempt(1, W1, 1, 2, Ending.LOST)
    outputs = [
        *(Output(1, b"a", False), UNREACHABLE, Output(1, b"b", False), UNREACHABLE),
        *(Output(2, b"", False), Output(2, b"c", True), Output(0, b"", True)),
    ]

    def answer(body):
        if isinstance(body, ReadOutput):
            return outputs.pop(0)
        attempts = (running,) if len(outputs) > 3 else (lost, second)
        state = JobState.RUNNING if outputs else JobState.SUCCEEDED
        return JobPage((job_view(1, state, attempts=attempts),))

    server.answer = answer
    assert list(connect(server.config).follow(1)) == [b"a", b"b", b"c"]
    reads = [
        (body.attempt, body.offset) for body in server.requests if isinstance(body, ReadOutput)
    ]
    assert reads == [(0, 0), (1, 1), (1, 1), (1, 2), (2, 0), (2, 0), (3, 0)]


def test_logs_give_up_on_a_worker_that_stays_away(server, connect):
    server.answer = lambda body: UNREACHABLE
    with pytest.raises(Refused, match="w1 is out of reach"):
        connect(server.config, timeout=0.5).logs(1)
    assert len(server.requests) > 1
