"""API servers in front of three controllers that come and go."""

import contextlib
import http.client
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.caller import Caller, read_events
from tests.api.test_page import PAGE
from tests.processes.cluster import Cluster, free_address, wait_for

HAPROXY = shutil.which("haproxy") or shutil.which("haproxy", path="/usr/sbin")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("site"))) as cluster:
        cluster.start_api("api", "--timeout", "60s", wait=False)
        cluster.start_api("second", "--timeout", "60s", wait=False)
        cluster.start()
        for name in cluster.apis:
            cluster.wait_for_api(name)
        yield cluster


class Subscriber(threading.Thread):
    """What a program that mirrors the jobs would do: reconnect with the last id that it saw."""

    def __init__(self, caller):
        super().__init__(daemon=True)
        self._caller, self._cursor = caller, None
        self.events, self.connections = [], 0

    def run(self):
        wait_for(self._listen, "the last job", seconds=180)

    def _listen(self):
        headers = {"Last-Event-ID": self._cursor} if self._cursor else {}
        try:
            with self._caller.open("GET", "/v1/events", headers=headers) as response:
                self.connections += 1
                for event in read_events(response):
                    self.events.append(event)
                    self._cursor = event.cursor or self._cursor
                    if event.kind == "job" and event.data["job"]["name"] == "last":
                        return True
        except (ConnectionError, http.client.HTTPException):
            return False


def test_a_stream_and_keyed_submits_go_through_three_failovers_and_a_restart(site, admin):
    def submit(key, server=admin):
        return server.post("/v1/jobs", {"command": ["true"]}, {"Idempotency-Key": key})["id"]

    second = Caller(f"http://{site.apis['second']}", site.token)
    made = {"early": submit("early")}
    admin.finished(made["early"])
    subscriber = Subscriber(admin)
    subscriber.start()
    wait_for(lambda: any(event.kind == "ready" for event in subscriber.events))
    for failover in range(3):
        keys = [f"{failover}-{number}" for number in range(12)]
        primary = site.primary()
        with ThreadPoolExecutor(4) as pool:
            answers = pool.map(submit, keys)
            first = next(answers)
            site.kill(primary)  # With submits in flight.
            made |= dict(zip(keys, [first, *answers], strict=True))
        site.start_controller(primary)
        if failover == 1:
            site.kill("api")
            made["meanwhile"] = submit("meanwhile", second)
            site.start_api("api", "--timeout", "60s")
        site.wait_until_healthy()
    assert {key: submit(key) for key in made} == made
    assert admin.post("/v1/bulk/wait", {"ids": list(made.values()), "wait": "60s"})["finished"]
    admin.submit(command=["true"], name="last", hold=True)
    subscriber.join(60)

    told = [event.data for event in subscriber.events if event.kind == "job"]
    listed = site.json("jobs", "--all")
    assert len(listed) == len(made) + 1
    mirrored = {event["id"]: event["job"] for event in told}
    assert [mirrored[job["id"]] for job in listed[:-1]] == listed[:-1]
    assert list(mirrored) == [job["id"] for job in listed]
    for job in listed[1:-1]:
        states = [event["state"] for event in told if event["id"] == job["id"]]
        assert states == ["pending", "running", "succeeded"]
    assert all(event.cursor == event.data["cursor"] for event in subscriber.events)
    assert [event.kind for event in subscriber.events].count("snapshot") == 1
    assert subscriber.connections == 2


def test_a_session_and_its_unread_notices_move_to_another_server_and_primary(site, admin):
    second = Caller(f"http://{site.apis['second']}", site.token)
    session = admin.post("/v1/sessions", {"kind": "holder", "name": "engine"})["id"]
    body, key = {"resources": {"cpus": 1}, "session": session}, {"Idempotency-Key": "query"}
    reservation = admin.post("/v1/reservations", body, key)["id"]
    poll = f"/v1/sessions/{session}/poll?wait=60s"
    (told,) = wait_for(lambda: admin.post(poll)["items"])
    site.kill(primary := site.primary())
    assert second.post("/v1/reservations", body, key)["id"] == reservation
    assert (told["kind"], second.post(poll)["items"][0]) == ("allocated", told)
    second.call("DELETE", f"/v1/sessions/{session}")
    site.start_controller(primary)
    site.wait_until_healthy()


def test_a_stream_that_would_have_a_gap_is_told_to_restart(admin):
    backup = admin.post("/v1/backups")["id"]
    admin.post(f"/v1/backups/{backup}/stage")
    with admin.open("GET", "/v1/events?snapshot=false&name=none") as response:
        events = read_events(response)
        ready = next(events)
        admin.post("/v1/restore/commit")
        last = list(events)[-1]
    assert (ready.kind, last.kind, last.cursor, last.data["status"]) == (
        "ready",
        "restart",
        "",
        410,
    )
    assert admin.problem(410, "GET", f"/v1/events?after={ready.cursor}")["code"] == "events_missed"


def test_the_probe_follows_a_primary_that_hands_over(site, admin):
    wait_for(lambda: admin.send("GET", "/health/primary").status == 200)
    successor, leaver = site.standbys()
    admin.post(f"/v1/controllers/{successor}/transfer")
    wait_for(lambda: admin.get("/v1/status")["primary"] == successor)

    admin.call("DELETE", f"/v1/controllers/{leaver}")
    wait_for(lambda: len(admin.get("/v1/status")["controllers"]) == 2)
    admin.post("/v1/controllers", {"name": leaver, "address": site.addresses[leaver]})
    wait_for(lambda: len(admin.get("/v1/status")["controllers"]) == 3)
    site.wait_until_healthy()
    wait_for(lambda: admin.send("GET", "/health/primary").status == 200)


def test_without_a_quorum_a_request_is_told_what_became_of_it(site):
    caller = Caller(site.start_api("impatient", "--timeout", "1s"), site.token)
    wait_for(lambda: caller.send("GET", "/v1/queues").status == 200)
    client = site.client()
    job_id = client.submit(["sleep", "600"])
    wait_for(lambda: client.show(job_id).state == "running")
    gone, pool = site.standbys(), ThreadPoolExecutor()
    draining = pool.submit(caller.send, "POST", "/v1/workers/w1/drain?wait=60s")
    wait_for(lambda: client.workers()[0].state == "draining")
    for name in gone:
        site.kill(name)
    try:
        half_done = draining.result(60)
        assert (half_done.status, half_done.json["may_have_taken_effect"]) == (503, True)
        wait_for(lambda: caller.get("/v1/status")["primary"] is None)
        reply = caller.send("POST", "/v1/jobs", {"command": ["true"], "name": "refused"})
        assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
        assert (reply.json["code"], reply.json["may_have_taken_effect"]) == ("no_primary", False)
        wait_for(lambda: caller.send("GET", "/health/primary").status == 503)
        assert caller.get("/health") == {"ok": True}
    finally:
        pool.shutdown()
        for name in gone:
            site.start_controller(name)
        site.wait_until_healthy()
    wait_for(lambda: caller.send("GET", "/health/primary").status == 200)
    assert site.json("jobs", "--all", "--name", "refused") == []


@pytest.mark.skipif(not HAPROXY, reason="needs the package haproxy")
def test_haproxy_sends_requests_to_the_servers_that_can_serve_them(site, tmp_path):
    address = free_address()
    text = re.search(r"```haproxy\n(.*?)```", PAGE, re.DOTALL)[1]
    for old, new in {
        "127.0.0.1:7380": f"{address}\n    http-after-response set-header Served-By %b/%s",
        "127.0.0.1:7381": site.apis["api"],
        "127.0.0.1:7382": site.apis["second"],
        "inter 2s": "inter 100ms rise 1 fall 1",
    }.items():
        text = text.replace(old, new)
    (tmp_path / "haproxy.cfg").write_text(text)
    front = Caller(f"http://{address}", site.token)

    def served_by():
        with contextlib.suppress(ConnectionError):
            found = set()
            for _ in range(4):
                with front.open("GET", "/v1/status") as response:
                    found.add(response.headers["Served-By"] if response.status == 200 else None)
            return found

    with subprocess.Popen([HAPROXY, "-db", "-f", tmp_path / "haproxy.cfg"]) as balancer:
        try:
            wait_for(lambda: served_by() == {"led/one", "led/two"})
            with front.open("GET", "/v1/events?snapshot=false&name=balanced") as response:
                job_id = front.submit(command=["true"], name="balanced")
                events = (each for each in read_events(response) if each.kind == "job")
                assert next(events).data["id"] == job_id
            site.kill("second")
            wait_for(lambda: served_by() == {"led/one"})
            gone = site.standbys()
            for name in gone:
                site.kill(name)
            wait_for(lambda: served_by() == {"alive/one"})
            site.start_controller(gone[0])
            wait_for(lambda: served_by() == {"led/one"})
        finally:
            balancer.kill()
