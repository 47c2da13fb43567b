"""Events, `whoami` and log levels, on real processes."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.processes.cluster import XCE, wait_for
from xce import EventsMissed, InvalidInput, Refused

PAGE = Path(__file__).parents[2] / "docs" / "events.md"


def test_a_stream_that_is_held_through_three_failovers_ends_with_the_listed_jobs(new_cluster):
    cluster = new_cluster().start()
    client = cluster.client()
    client.wait_all(client.submit_many([["true"]] * 120))  # More than a page.
    output = cluster.directory / "events.jsonl"
    with output.open("wb") as file:
        stream = subprocess.Popen(
            [*XCE, "events", "--json"], stdout=file, env=cluster.environment()
        )

    def printed():
        return [json.loads(line) for line in output.read_text().split("\n")[:-1]]

    try:
        wait_for(lambda: any(event["kind"] == "ready" for event in printed()))
        job_ids = []
        for _ in range(3):
            job_ids += client.submit_many([["true"], ["false"], ["sleep", "0.1"]] * 4)
            job_ids.append(client.submit(["true"], array="1-5"))
            cluster.kill(old := cluster.primary())
            cluster.start_controller(old)
            cluster.wait_until_healthy()
        client.wait_all(job_ids)
        last = client.submit(["true"], hold=True)
        client.kill(last)
        wait_for(lambda: any((e["id"], e["state"]) == (last, "cancelled") for e in printed()))
    finally:
        stream.send_signal(signal.SIGINT)
        assert stream.wait(60) == 130
    events = printed()
    jobs = [event for event in events if event["kind"] == "job"]
    assert list({event["id"]: event["job"] for event in jobs}.values()) == cluster.json(
        "jobs", "--all"
    )
    assert [event["kind"] for event in events].count("snapshot") == 1
    for job_id in job_ids[:12]:
        states = [event["state"] for event in jobs if event["id"] == job_id]
        assert states in (["pending", "running", end] for end in ("succeeded", "failed"))

    changes = [event for event in events if event["cursor"] and event["state"]]
    resumed = cluster.client().events(after=changes[-20]["cursor"])
    next(resumed)
    assert [next(resumed).to_json() for _ in range(19)] == changes[-19:]


def test_a_cursor_that_is_wrong_or_gone_is_an_error_that_says_what_to_do(cluster):
    with pytest.raises(InvalidInput, match="not a cursor"):
        next(cluster.client().events(after="12"))
    with pytest.raises(EventsMissed, match="Start again"):
        next(cluster.client().events(after="abc-1-0"))
    assert "Start again" in cluster.xce("events", "--after", "abc-1-0", code=1).stderr
    assert "not a cursor" in cluster.xce("events", "--after", "x", code=2).stderr


def test_a_name_stays_text_on_the_terminal(cluster):
    cluster.client().submit(["true"], name="two\nlines\x1b[2J", set="odd", hold=True)
    command = [*XCE, "events", "--set", "odd"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=cluster.environment()) as stream:
        line = stream.stdout.readline()
        stream.kill()
    assert b"held" in line and b"lines" in line and b"\x1b" not in line


def test_the_pages_example_prints_what_it_says(cluster):
    (program,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    printed = subprocess.check_output(
        [sys.executable, "-c", program], env=cluster.environment(), text=True
    )
    assert printed.splitlines() == re.findall(r"(?m)^ *# (.*)", program) != []


def test_an_admin_sets_the_log_level_of_one_controller_or_of_workers(cluster):
    client, (chosen, other) = cluster.client(), cluster.standbys()
    assert cluster.json("log-level", "DEBUG", "--controller", chosen) == {"count": 1}
    client.snapshot()
    wait_for(lambda: "saved a snapshot" in cluster.log(chosen))
    wait_for(lambda: cluster.status_of(other).snapshot_lsn)
    assert "saved a snapshot" not in cluster.log(other)
    assert client.set_log_level("info") == 3
    assert f"set the log level of {chosen} to debug" in [each.text for each in client.audit()]

    joins = cluster.log("w1").count("joined the primary")
    assert client.set_log_level("error", workers="w*") == 1
    wait_for(lambda: "set the log level to error" in cluster.log("w1"))
    client.reconcile()
    client.wait(client.submit(["true"]))
    assert cluster.log("w1").count("joined the primary") == joins

    assert "no controller" in cluster.xce("log-level", "info", "--controller", "x", code=1).stderr
    assert "no connected" in cluster.xce("log-level", "info", "--workers", "x", code=1).stderr


def test_a_user_is_told_who_they_are_and_may_set_no_level(cluster, tmp_path):
    cluster.xce("token", "create", "--user", "layout", "--output", config := tmp_path / "a.toml")
    shown = cluster.json("whoami", "--config", config)
    assert (shown["user"], shown["role"], shown["operates"]) == ("layout", "user", [])
    assert cluster.client().whoami().operates == ("normal",)
    with pytest.raises(Refused, match="needs admin"):
        cluster.client(config=config).set_log_level("debug")
