"""Each kind of other scheduler, with nothing but HTTP."""

import contextlib

import pytest

from tests.api.caller import Caller
from tests.processes.cluster import Cluster, wait_for

SETTINGS = """
[queues.normal]
default = true
cache = "10m"
pools = ["default", "remote"]
[queues.outside]
scheduler = "mine"
[sessions]
offer_timeout = "1h"
rates = { hasty = 1 }
"""
NOTHING_HELD = dict.fromkeys(
    ("batch", "services", "reservations", "frameworks", "offers", "roles", "cache"), 0
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("site"), controllers=1)) as cluster:
        cluster.start_api(wait=False)
        cluster.start_api("impatient", "--timeout", "200ms", wait=False)
        cluster.start(settings=SETTINGS).wait_for_api("api")
        yield cluster


class Session:
    def __init__(self, caller, kind, name, **terms):
        self.caller, self.unread, self.number = caller, [], 0
        body = {"kind": kind, "name": name, "failover_timeout": "10m", **terms}
        self.id = caller.post("/v1/sessions", body)["id"]
        self.path = f"/v1/sessions/{self.id}"

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.caller.call("DELETE", self.path)

    def post(self, verb, headers=None, /, **body):
        return self.caller.post(f"{self.path}/{verb}", body or None, headers)

    def told(self, kind, **fields):
        """The first such notice that has not been taken."""
        wanted = {"kind": kind, **fields}.items()
        while not (found := [each for each in self.unread if wanted <= each.items()]):
            notices = wait_for(
                lambda: self.post("poll?wait=60s", acknowledge=self.number)["items"], str(wanted)
            )
            self.unread += notices
            self.number = notices[-1]["number"]
        self.unread.remove(found[0])
        return found[0]


def held(caller):
    return {kind: cpus for kind, cpus in caller.get("/v1/claims")["held"].items() if cpus}


def test_a_holder_reserves_runs_a_job_inside_and_releases(admin):
    with (
        Session(admin, "watcher", "eye", host="w1") as watcher,
        Session(admin, "holder", "engine") as holder,
    ):
        assert watcher.told("capacity")["free"]["cpus"] == 4
        assert [len(page) for page in admin.pages("/v1/sessions?limit=1")] == [1, 1]
        body = {"resources": [{"name": "a", "count": 2, "on": "w1"}], "session": holder.id}
        key = {"Idempotency-Key": "query-1"}
        made = admin.send("POST", "/v1/reservations", body, key)
        path, name = made.headers["Location"], made.json["id"]
        assert (made.status, admin.post("/v1/reservations", body, key)["id"]) == (201, name)
        admin.problem(409, "POST", "/v1/reservations", body | {"resources": {"cpus": 2}}, key)
        assert admin.get(f"{path}?wait=60s")["state"] == "allocated"
        assert holder.told("allocated", name="a.2")["host"] == "w1"
        assert watcher.told("capacity")["free"]["cpus"] == 2

        inside = admin.submit(command=["sleep", "600"], **{"in": name})
        wait_for(lambda: admin.get(path)["running"] == 1)
        assert admin.get(f"/v1/jobs/{inside}")["reservation"] == name
        assert held(admin) == {"reservations": 2}
        both = {"command": ["true"], "in": name, "reservation": name}
        assert "Give only one" in admin.problem(400, "POST", "/v1/jobs", both)["detail"]

        more = {"resources": {"name": "big", "cpus": 3}, "session": holder.id}
        for _ in range(2):
            grown = admin.post(f"{path}/expand", more, {"Idempotency-Key": "more"})
            assert [each["name"] for each in grown["resources"]] == ["a.1", "a.2", "big"]
        assert admin.get(f"{path}?wait=50ms")["state"] == "pending"
        assert admin.post(f"{path}/renew", {"ttl": "2h"})["ttl_ms"] == 7_200_000
        admin.as_user("stranger").problem(403, "POST", f"{path}/release")
        some = {"resources": ["big", "a.1"], "session": holder.id}
        assert admin.post(f"{path}/release", some) == {"count": 2}
        holder.told("released", name="a.1")
        assert held(admin) == {"reservations": 1, "cache": 1}
        assert [each["kind"] for each in admin.items("/v1/loans?host=w1")] == ["cached"]
        assert admin.items("/v1/loans?host=w2") == []
        assert admin.call("DELETE", "/v1/cache?queue=normal") == {"count": 1}

        assert admin.post("/v1/bulk/unreserve", {"queue": "normal", "cache": False})["count"] == 1
        holder.told("revoked", name="a.2")
        assert admin.finished(inside)["state"] == "cancelled"
        assert admin.items("/v1/reservations") == []
        assert [each["id"] for each in admin.items("/v1/reservations?all")] == [name]
    assert admin.get("/v1/claims") == {"held": NOTHING_HELD, "free": 4, "leased": 0, "leasable": 0}


def test_a_framework_launches_a_task_and_talks_with_it(admin):
    role, user = "/v1/roles/etl", admin.get("/v1/whoami")["user"]
    admin.call("PUT", role, {"weight": 2, "cpus": 1, "users": [user]})
    kept = {"host": "w1", "cpus": 1}
    for _ in range(2):
        admin.post(f"{role}/reserve", kept | {"user": user}, {"Idempotency-Key": "keep"})
    with Session(admin, "framework", "spark", role="etl") as framework:
        offer = framework.told("offer", reserved=False)
        framework.told("offer", reserved=True)
        assert held(admin) == {"offers": offer["amounts"]["cpus"], "roles": 1}
        steps = [
            {"launch": "t1", "command": ["sleep", "600"], "cpus": 0.5},
            {"reserve": {"cpus": 0.25}},
            {"launch": "t2", "command": ["true"], "cpus": 64},
        ]
        answer = {"offers": [offer["offer"]], "steps": steps, "filter": "1h"}
        key = {"Idempotency-Key": "answer-1"}
        task, reserved, refused = results = framework.post("accept", key, **answer)["items"]
        assert framework.post("accept", key, **answer)["items"] == results
        assert task["job_id"] and not reserved["problem"] and refused["problem"]
        framework.told("status", name="t1", state="running")
        framework.post("suppress")
        assert held(admin) == {"frameworks": 0.5, "roles": 1.25}
        (listed,) = admin.items("/v1/roles")
        assert (listed["weight"], listed["guarantee"]["cpus"], listed["share"]) == (2, 1, 1.75 / 4)

        job = f"/v1/jobs/{task['job_id']}"
        framework.post("message", task="t1", data="ping \udcff")
        (message,) = admin.post(f"{job}/poll?wait=60s")["items"]
        assert message["data"] == "ping \udcff"
        assert admin.post(f"{job}/poll", {"acknowledge": message["number"]})["items"] == []
        admin.post(f"{job}/message", {"data": "pong"})
        assert framework.told("message", name="t1")["data"] == "pong"

        admin.call("PUT", "/v1/workers/w1/maintenance", {"start": "30d"})
        framework.told("inverse_offer", host="w1")
        framework.post("maintenance", hosts="w1", accept=False)
        assert admin.items("/v1/maintenance")[0]["inverse_offers"][0]["answer"] == "declined"
        admin.call("DELETE", "/v1/workers/w1/maintenance")

        framework.post("reconcile", tasks=["t9"])
        framework.told("status", name="t9", state="not_found")
        framework.post("kill", tasks="t1")
        framework.told("status", name="t1", state="cancelled")
        framework.post("revive")
        again = framework.told("offer", reserved=False)["offer"]
        framework.post("decline", offers=again, filter="1h")
        assert again not in [each["id"] for each in admin.items("/v1/loans")]

    volume = {"host": "w1", "name": "data"}
    admin.post(f"{role}/create-volume", volume | {"user": user})
    assert "data" in [each["name"] for each in admin.items("/v1/loans")]
    admin.post(f"{role}/destroy-volume", volume)
    assert all(each["deleting"] for each in admin.items("/v1/loans") if each["name"])
    admin.post(f"{role}/unreserve", kept | {"cpus": 1.25})
    admin.call("DELETE", role)
    assert (held(admin), admin.items("/v1/roles")) == ({}, [])


def test_an_executor_leases_returns_and_finishes_a_job(admin):
    options = {"namespace": "lab", "annotations": {"a": "b"}, "expose": [80], "executor_spec": "{}"}
    with Session(admin, "executor", "far") as executor:
        node = {"name": "n1", "allocatable": {"cpus": 16}, "labels": {"zone": "z"}}
        report = {"pool": "remote", "nodes": [node], "held": {"normal": {"cpus": 2}}}
        admin.call("PUT", f"{executor.path}/site", report)
        assert admin.items("/v1/sessions")[0]["reported"]["normal"]["cpus"] == 2
        job_id = admin.submit(cpus=8, **options)
        (first,) = wait_for(lambda: executor.post("lease?wait=60s")["items"])
        assert {key: first[key] for key in options} == options
        assert executor.post("lease", held=[first["id"]])["items"] == []
        assert executor.post("renew", held=[first["id"]])["stop"] == []
        claims = {"held": NOTHING_HELD, "free": 4, "leased": 8, "leasable": 8}
        assert admin.get("/v1/claims") == claims
        executor.post("return", lease=first["id"], detail="no room")
        (second,) = wait_for(lambda: executor.post("lease?wait=60s")["items"])
        assert executor.post("finish", lease=first["id"], exit_code=0) == {"taken": False}
        assert executor.post("finish", lease=second["id"], exit_code=3) == {"taken": True}
        job = admin.finished(job_id)
        assert (job["exit_code"], job["workers"]) == (3, ["n1@far"])


def test_a_scheduler_says_why_and_dispatches(admin):
    with Session(admin, "scheduler", "mine") as scheduler:
        job_id = admin.submit(command=["true"], queue="outside")
        scheduler.post("reasons", reasons={job_id: "not its turn"})
        assert "not its turn" in admin.get(f"/v1/jobs/{job_id}/why")["reason"]
        assert list(scheduler.post("dispatch", jobs={job_id: "w9"})["refused"]) == [job_id]
        assert scheduler.post("dispatch", jobs={job_id: {"w1": 1}}) == {"refused": {}}
        assert admin.finished(job_id)["state"] == "succeeded"


def test_a_provider_is_asked_for_a_host_and_reports_a_failure(admin):
    with Session(admin, "provider", "cloud") as provider:
        supply = {"templates": [{"name": "small", "cpus": 2}], "minimum": 1, "maximum": 1}
        admin.call("PUT", f"{provider.path}/supply", supply)
        host = provider.told("host_wanted", name="small")["host"]
        assert [each["name"] for each in admin.items("/v1/providers")[0]["hosts"]] == [host]
        provider.post("host", host=host, problem="out of stock")
        (listed,) = admin.items("/v1/providers?name=cloud")
        problem = f"{host} could not be had: out of stock"
        assert (listed["failures"], listed["problem"]) == (1, problem)
        assert admin.items("/v1/providers?name=other") == []


def test_a_newer_instance_displaces_the_older_unless_it_is_a_repeat(admin):
    body, key = {"kind": "holder", "name": "twice"}, {"Idempotency-Key": "start-1"}
    older = admin.post("/v1/sessions", body, key)["id"]
    assert admin.post("/v1/sessions", body, key)["id"] == older
    with Session(admin, "holder", "twice") as newer:
        assert newer.post("poll?wait=50ms") == {"items": []}
        assert "newer" in admin.problem(409, "POST", f"/v1/sessions/{older}/poll")["detail"]
    admin.problem(404, "POST", f"{newer.path}/poll")
    assert "not a session" in admin.problem(400, "POST", "/v1/sessions/x/poll")["detail"]


def test_a_user_borrows_only_in_their_own_name_and_sees_everyones(admin):
    user = admin.as_user("ana")
    for kind in ("executor", "scheduler", "provider"):
        user.problem(403, "POST", "/v1/sessions", {"kind": kind, "name": "mine"})
    on_host = {"host": "w1", "cpus": 1}
    for method, path, body in [
        ("POST", "/v1/sessions", {"kind": "framework", "name": "mine", "role": "etl"}),
        ("POST", "/v1/reservations", {"resources": {"cpus": 1}, "user": "ben"}),
        ("POST", "/v1/bulk/unreserve", {"queue": "normal"}),
        ("DELETE", "/v1/cache", None),
        ("PUT", "/v1/roles/ana", {"weight": 9}),
        ("DELETE", "/v1/roles/ana", None),
        ("POST", "/v1/roles/ana/reserve", on_host),
        ("POST", "/v1/roles/ana/unreserve", on_host),
        ("POST", "/v1/roles/ana/create-volume", {"host": "w1", "name": "data"}),
        ("POST", "/v1/roles/ana/destroy-volume", {"host": "w1", "name": "data"}),
    ]:
        user.problem(403, method, path, body)
    with Session(admin, "holder", "theirs") as theirs, Session(user, "holder", "mine") as mine:
        user.problem(403, "POST", f"{theirs.path}/poll")
        user.problem(403, "DELETE", theirs.path)
        admin.problem(403, "POST", f"{mine.path}/poll")
        assert [each["name"] for each in user.items("/v1/sessions")] == ["theirs", "mine"]


def test_too_many_resources_or_calls_are_refused(site, admin):
    for resources in ([{}] * 201, {"count": 201}):
        refusal = admin.problem(400, "POST", "/v1/reservations", {"resources": resources})
        assert "200" in refusal["detail"]

    site.wait_for_api("impatient")
    patient = admin.as_user("hasty")
    hasty = Caller(f"http://{site.apis['impatient']}", patient.token)
    framework = Session(patient, "framework", "eager")

    def refusal():
        reply = hasty.send("POST", f"{framework.path}/suppress")
        return reply.status == 429 and reply

    reply = wait_for(refusal, "the user's rate to be used up")
    assert reply.headers["Retry-After"] and "calls_per_second" in reply.json["detail"]
    assert hasty.send("GET", "/v1/sessions").status != 429
    admin.call("DELETE", framework.path.partition(".")[0])
