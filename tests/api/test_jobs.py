"""Submitting, reading and controlling jobs over HTTP."""

import http.client
import json

import pytest

from tests.processes.cluster import wait_for


def state(admin, job_id):
    return admin.get(f"/v1/jobs/{job_id}")["state"]


def ids(items):
    return [item["id"] for item in items]


def test_a_submit_returns_what_show_prints(site, admin):
    options = {"name": "first", "cpus": 0.5, "mem": "100M", "labels": {"team": "a"}, "hold": True}
    reply = admin.send("POST", "/v1/jobs", {"command": ["echo", "a b"], **options})
    job = reply.json
    assert (reply.status, reply.headers["Location"]) == (201, f"/v1/jobs/{job['id']}")
    assert job == site.json("show", job["id"]) == admin.get(reply.headers["Location"])
    assert (job["command"], job["cpus"], job["mem"]) == (["echo", "a b"], 0.5, 100 * 2**20)
    assert admin.get(f"/v1/jobs/{job['id']}/why") == site.json("why", job["id"])


def test_a_script_and_a_line_of_shell_run(admin):
    script = '\ufeff#!/bin/sh\r\n#XCE --env WHO=script\r\necho "$WHO $1"\r\n'
    assert admin.run(script=script, command=["é"]) == "script é\n".encode()
    assert admin.run(shell="echo $A", env={"A": "1"}) == b"1\n"


def test_a_key_makes_a_submit_safe_to_repeat(admin):
    job = {"command": ["true"], "hold": True}
    first = admin.post("/v1/jobs", job, {"Idempotency-Key": "once"})
    again = admin.post("/v1/jobs", job, {"Idempotency-Key": '"once"'})
    assert first["id"] == again["id"] == admin.submit(**job, key="once") != admin.submit(**job)
    clash = admin.problem(400, "POST", "/v1/jobs", job | {"key": "a"}, {"Idempotency-Key": "b"})
    assert "differ" in clash["detail"]

    many = {"jobs": [job, job | {"name": "second"}]}
    made = admin.post("/v1/bulk/submit", many, {"Idempotency-Key": "many"})["ids"]
    assert len(set(made)) == 2
    assert admin.post("/v1/bulk/submit", many, {"Idempotency-Key": "many"})["ids"] == made


def test_a_warning_goes_to_its_caller_and_not_to_the_log(site, admin):
    for _ in range(2):
        reply = admin.send("POST", "/v1/jobs", {"command": ["true"], "cpus": 999})
        assert "999" in reply.headers["XCE-Warning"]
    assert "XCE-Warning" not in admin.send("POST", "/v1/jobs", {"command": ["true"]}).headers
    assert "UserWarning" not in site.log("api")


def test_bytes_that_are_not_utf8_go_both_ways(site, admin):
    assert admin.run(command=["printf", "%s", "a\udcffb"]) == b"a\xffb"
    job_id = site.client().submit([b"echo", b"\xfe"], hold=True)
    reply = admin.send("GET", f"/v1/jobs/{job_id}")
    assert reply.body.isascii() and reply.json["command"] == ["echo", "\udcfe"]


def test_jobs_are_paged_and_filtered(site, admin):
    jobs = [
        {"command": ["true"], "hold": True, "set": "paged", "name": f"n{number}"}
        | {"labels": {"odd": number % 2, "kind": "paged"}}
        for number in range(250)
    ]
    made = admin.post("/v1/bulk/submit", {"jobs": jobs})["ids"]
    assert [len(page) for page in admin.pages("/v1/jobs?set=paged")] == [100, 100, 50]
    pages = admin.pages("/v1/jobs?set=paged&limit=130&newest_first=true")
    assert [ids(page) for page in pages] == [made[::-1][:130], made[::-1][130:]]
    assert admin.items("/v1/jobs?set=paged&limit=5000") == site.json("jobs", "--set", "paged")
    assert ids(admin.items("/v1/jobs?label=odd=1&label=kind=paged")) == made[1::2]
    assert ids(admin.items("/v1/jobs?name=n24?&state=held,running&queue=&user=")) == made[240:]

    assert admin.post("/v1/bulk/kill", {"where": {"set": "paged"}}) == {"count": 250}
    assert admin.items("/v1/jobs?set=paged") == []
    assert ids(admin.items("/v1/jobs?set=paged&all&stale=true&limit=1000")) == made
    pages = admin.pages("/v1/history?set=paged&limit=120&since=1h")
    assert [len(page) for page in pages] == [120, 120, 10]
    assert [job for page in pages for job in page] == site.json(
        "history", "--set", "paged", "--limit", "0"
    )


def test_a_search_goes_on_through_the_controllers_empty_pages(site, admin):
    client = site.client()
    client.submit_many([["true"]] * 2600, hold=True, set="hay")
    needle = client.submit(["true"], hold=True, name="needle")
    assert ids(admin.get("/v1/jobs?name=needle")["items"]) == [needle]


def test_elements_are_paged_by_their_ids(admin):
    array = admin.submit(command=["true"], array="0-1199", hold=True)
    first = admin.get(f"/v1/jobs/{array}/elements?limit=1000")
    assert (len(first["items"]), first["next"]) == (1000, f"{array}.999")
    rest = admin.get(f"/v1/jobs/{array}/elements?cursor={array}.1197")
    assert (ids(rest["items"]), rest["next"]) == ([f"{array}.1198", f"{array}.1199"], None)
    assert admin.post("/v1/bulk/kill", {"ids": [f"{array}[3-5]"]}) == {"count": 3}
    cancelled = admin.items(f"/v1/jobs/{array}/elements?state=cancelled")
    assert [each["array_index"] for each in cancelled] == [3, 4, 5]
    admin.problem(400, "GET", f"/v1/jobs/{array}/elements?cursor={int(array) + 1}.3")


def test_a_job_is_controlled_from_start_to_end(admin):
    job_id = admin.submit(command=["sleep", "600"], begin="+1h")
    path = f"/v1/jobs/{job_id}"
    assert admin.post(f"{path}/hold") == {"count": 1}
    assert admin.call("PATCH", path, {"priority": 7, "begin": ""}) == {"count": 1}
    assert admin.get(path)["priority"] == 7
    assert admin.get(f"{path}?wait=10ms")["state"] == "held"
    admin.post(f"{path}/release", {})
    wait_for(lambda: state(admin, job_id) == "running")
    admin.post(f"{path}/suspend")
    assert state(admin, job_id) == "suspended"
    admin.post(f"{path}/resume")
    admin.post(f"{path}/kill", {"signal": "KILL"})
    assert admin.finished(job_id)["exit_code"] == 137
    admin.post(f"{path}/requeue", {"hold": True})
    assert state(admin, job_id) == "held"
    assert admin.problem(409, "POST", f"{path}/checkpoint")["code"] == "conflict"
    admin.post(f"{path}/kill")
    assert state(admin, job_id) == "cancelled"


def test_a_checkpoint_is_taken(admin, tmp_path):
    line = """trap 'touch "$XCE_CHECKPOINT_DIR/done"' USR1; echo; while :; do sleep 0.05; done"""
    job_id = admin.submit(shell=line, cwd=str(tmp_path))
    wait_for(lambda: admin.get(f"/v1/jobs/{job_id}/output"))
    assert admin.post(f"/v1/jobs/{job_id}/checkpoint") == {"count": 1}
    assert admin.get(f"/v1/jobs/{job_id}")["checkpoint"]["method"] == "signal"
    admin.post(f"/v1/jobs/{job_id}/kill")


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"ids": []},
        {"ids": [1.0]},
        {"where": {}},
        {"where": {"all": False}},
        {"where": {"all": True, "name": ""}},
        {"where": {"all": True, "state": []}},
        {"where": {"all": True, "labels": {}}},
        {"where": {"all": True, "nmae": "other"}},
        {"ids": ["1[1-900000]"] * 1000},
        {"ids": [], "where": {"all": True}},
    ],
)
def test_a_choice_that_came_out_wrong_kills_nothing(admin, body):
    job_id = admin.submit(command=["true"], hold=True)
    admin.problem(400, "POST", "/v1/bulk/kill", body)
    assert state(admin, job_id) == "held"


def test_what_would_be_misread_or_done_twice_is_refused(admin):
    job_id, key = admin.submit(command=["true"], hold=True, set="a//b/"), {"Idempotency-Key": "k"}
    assert admin.get("/v1/sets/a%2F%2Fb%2F")["counts"]["held"] == 1
    for path, body in (
        (f"/v1/jobs/{job_id}/requeue", {}),
        (f"/v1/jobs/{job_id}/kill", {"signal": "USR1"}),
        ("/v1/tokens", {"user": "ci"}),
    ):
        assert "Idempotency-Key" in str(admin.problem(400, "POST", path, body, headers=key))
    admin.problem(400, "GET", "/v1/jobs?user=a&user=b")
    admin.problem(400, "POST", "/v1/workers/w1/close", {"requeue": True})
    admin.problem(400, "POST", "/v1/jobs", {"command": ["true"], "output": "~/out"})
    assert admin.get("/v1/trend?span=3600")["items"]


def test_many_jobs_and_a_set_are_waited_for(site, admin):
    job = {"command": ["true"], "hold": True, "set": "night/1"}
    made = admin.post("/v1/bulk/submit", {"jobs": [job, job]})["ids"][::-1]
    early = admin.post("/v1/bulk/wait", {"ids": made, "wait": "10ms"})
    assert (ids(early["items"]), early["finished"]) == (made, False)
    assert admin.get("/v1/sets/night/1?wait=10ms")["state"] == "held"
    changed = admin.post("/v1/bulk/modify", {"where": {"set": "night/1"}, "project": "p"})
    assert changed == admin.post("/v1/bulk/release", {"ids": made}) == {"count": 2}
    assert admin.post("/v1/bulk/wait", {"ids": made})["finished"]
    shown = site.json("set", "show", "night/1")
    assert len(shown.pop("jobs")) == 2 and admin.get("/v1/sets/night%2F1?wait=60s") == shown
    assert "night/1" in [each["name"] for each in admin.items("/v1/sets?limit=2")]
    usage = admin.get("/v1/usage?by=project&project=p")
    assert [(row["project"], row["succeeded"]) for row in usage["items"]] == [("p", 2)]


def test_output_is_raw_bytes_that_no_browser_renders(admin):
    job_id = admin.submit(shell="printf '<html>'; head -c 600000 /dev/zero; echo oops >&2")
    admin.finished(job_id)
    path = f"/v1/jobs/{job_id}/output"
    reply = admin.send("GET", path)
    assert reply.body == b"<html>" + bytes(600_000)
    assert reply.headers["Content-Type"] == "application/octet-stream"
    assert (reply.headers["X-Content-Type-Options"], reply.headers["XCE-Attempt"]) == (
        "nosniff",
        "1",
    )
    assert admin.get(f"{path}?offset=4") == reply.body[4:]
    assert admin.get(f"{path}?stream=stderr&attempt=1") == b"oops\n"
    admin.problem(404, "GET", f"{path}?attempt=2")


def test_output_is_followed_while_input_is_fed(admin):
    job_id = admin.submit(command=["cat"], input="pipe", hold=True)
    path = f"/v1/jobs/{job_id}"
    with admin.open("GET", f"{path}/output?follow=true") as output:
        admin.post(f"{path}/release")
        wait_for(lambda: admin.send("PUT", f"{path}/input?attempt=1", b"one\n").json.get("offset"))
        assert output.readline() == b"one\n"
        assert admin.call("PUT", f"{path}/input?attempt=1&offset=4&end", b"two") == {"offset": 7}
        assert output.read() == b"two"


def test_following_one_attempt_ends_with_it(admin):
    job_id = admin.submit(shell='echo "$XCE_ATTEMPT"; false', retries=1, hold=True)
    path = f"/v1/jobs/{job_id}/output?follow=true"
    with admin.open("GET", path) as whole, admin.open("GET", f"{path}&attempt=1") as first:
        admin.post(f"/v1/jobs/{job_id}/release")
        assert (whole.read(), first.read()) == (b"1\n2\n", b"1\n")


def test_output_that_is_cut_short_does_not_look_whole(admin):
    job_id = admin.submit(command=["true"], hold=True)
    made = admin.post("/v1/tokens", {"user": "olga", "role": "operator"})
    path = f"/v1/jobs/{job_id}/output?follow=true"
    with admin.with_token(made["token"]).open("GET", path) as output:
        admin.call("DELETE", f"/v1/tokens/{made['id']}")
        with pytest.raises(http.client.IncompleteRead):
            output.read()


def test_tasks_run_in_their_jobs_directory_and_environment(admin, tmp_path):
    job_id = admin.submit(command=["sleep", "600"], tasks=2, env={"A": "a"}, cwd=str(tmp_path))
    wait_for(lambda: state(admin, job_id) == "running")
    body = json.dumps({"command": ["sh", "-c", "echo $XCE_TASK_RANK $A $(pwd)"]}).encode()
    tasks = admin.post(f"/v1/jobs/{job_id}/tasks", body)["items"]
    assert [task["stdout"] for task in tasks] == [f"{rank} a {tmp_path}\n" for rank in (0, 1)]
    admin.post(f"/v1/jobs/{job_id}/kill")


def test_a_jobs_files_are_listed_and_read_by_its_owner_alone(site, admin, tmp_path):
    (tmp_path / "below").mkdir()
    (tmp_path / "below" / "a+\udcff.html").write_bytes(content := b"<p>" * 300_000)
    (tmp_path / "empty").touch()
    job_id = admin.finished(admin.submit(command=["true"], cwd=str(tmp_path)))["id"]
    path = f"/v1/jobs/{job_id}"
    assert admin.pages(f"{path}/files?limit=1") == [[each] for each in site.json("files", job_id)]
    assert [each["name"] for each in admin.items(f"{path}/files?path=below")] == ["a+\udcff.html"]
    reply = admin.send("GET", f"{path}/file?path=below/a%2B%FF.html&offset=1")
    assert (reply.headers["Content-Type"], reply.body) == ("application/octet-stream", content[1:])
    assert admin.get(f"{path}/file?path=empty") == b""
    admin.problem(404, "GET", f"{path}/file?path=missing")
    admin.problem(400, "GET", f"{path}/file?path=../other")
    admin.as_user("bob").problem(403, "GET", f"{path}/file?path=empty")
