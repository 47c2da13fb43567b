"""Services, cron, quotas, maintenance and discovery over HTTP."""

from urllib.parse import quote

import pytest

from tests.processes.cluster import wait_for
from xce.client.definitions import cron_file, service_file
from xce.client.job_options import OPTIONS

SLEEPER = {"command": ["sleep", 600], "cpus": 0.01, "update": {"watch": "0s"}}
YEARLY = {"schedule": "@yearly", "command": ["true"]}


@pytest.fixture(scope="module")
def owner(admin):
    """A user whom every host knows, since a worker that is root runs jobs as their owners."""
    return admin.as_user("nobody")


def settled(caller, name):
    service = caller.get(f"/v1/services/{name}?wait=60s")
    assert service["update"]["finished_at"], service
    return service


def jobs_of(service):
    return [each["job_id"] for each in service["instances"]]


def states_of(service):
    return [each["state"] for each in service["instances"]]


def test_the_bodies_take_every_key_but_the_one_that_reads_a_file(admin):
    schemas = admin.get("/openapi.json")["components"]["schemas"]

    def keys(name):
        return set(schemas[name]["properties"])

    assert keys("NewJob") >= set(OPTIONS)
    assert keys("ServiceDefinition") == set(service_file.KEYS) - {"script_file"}
    assert keys("CronDefinition") == set(cron_file.KEYS) - {"script_file"}
    for table, known in service_file.TABLES.items():
        assert keys(f"{table.title()}Table") == set(known)


def test_a_submit_takes_what_a_job_runs_in(admin):
    options = {"tier": "revocable", "on_partition": "replace", "constraints": ["rack!=r9"]}
    fetch = [{"url": "file:///data/a.tgz", "extract": True}, "file:///data/b to=c"]
    body = {"command": ["true"], "hold": True, "ports": ["http"], "fetch": fetch}
    job = admin.post("/v1/jobs", body | options | {"partition_delay": "90s"})
    assert {key: job[key] for key in options} == options
    assert (job["ports"], job["partition_delay_ms"]) == ({"http": None}, 90_000)
    assert [(each["extract"], each["to"]) for each in job["fetch"]] == [(True, None), (False, "c")]
    for relative in ({"image": "./a.sif"}, {"image": "/a.sif", "volumes": ["data:/data"]}):
        assert "absolute" in admin.problem(400, "POST", "/v1/jobs", body | relative)["detail"]


def test_a_service_from_start_to_end(site, admin, owner):
    web, path = SLEEPER | {"name": "web", "instances": 2}, "/v1/services/web"
    assert owner.post("/v1/service-diff", web)["added"] == [0, 1]
    change = owner.post("/v1/services", web)
    assert change == {"full_name": "nobody/prod/web", "update": 1, "changed": True}
    first = settled(owner, "web")
    assert states_of(first) == ["running"] * 2
    assert (
        first
        == site.json("service", "show", "web")
        == owner.get("/v1/services/nobody%2Fprod%2fweb")
    )
    assert "%2F" in owner.problem(404, "GET", "/v1/services/nobody/prod/web")["detail"]
    admin.as_user("bob").problem(403, "POST", "/v1/services/nobody%2Fprod%2Fweb/stop")

    canary = web | {"env": {"DEBUG": 1}, "update": {"watch": "0s", "only": [1]}}
    assert owner.post("/v1/service-diff", canary)["keys"] == [
        {"key": "env.DEBUG", "old": None, "new": '"1"'}
    ]
    owner.post("/v1/services?message=a+canary", canary)
    update = owner.get(f"{path}/updates/2?wait=60s")
    assert (update["state"], update["events"][0]["message"]) == ("rolled_forward", "a canary")
    assert update == site.json("service", "updates", "web", 2)
    assert [each["number"] for each in owner.items(f"{path}/updates?limit=1")] == [1, 2]
    (own,) = owner.items(f"{path}/updates?instance=0")
    assert own == owner.get(f"{path}/updates/1?instance=0")
    assert {each["instance"] for each in own["steps"] + own["events"]} == {0}
    owner.post(f"{path}/rollback")
    before = settled(owner, "web")
    assert before["update"]["state"] == "rolled_back"
    assert [each["version"] for each in before["instances"]] == [1, 1]

    owner.post(f"{path}/restart")
    assert not set(jobs_of(settled(owner, "web"))) & set(jobs_of(before))
    owner.post(f"{path}/scale", {"count": 3})
    owner.post(f"{path}/stop", {"instances": "0,2"})
    assert states_of(settled(owner, "web")) == ["stopped", "running", "stopped"]
    for nothing in ([], ""):
        owner.problem(400, "POST", f"{path}/stop", {"instances": nothing})
    owner.problem(400, "POST", f"{path}/scale")
    owner.call("DELETE", f"{path}?message=retired")
    owner.problem(404, "GET", f"{path}?wait=60s")
    assert "removed service nobody/prod/web: retired" in str(admin.items("/v1/audit"))


def test_an_update_is_steered_and_a_wait_ends_as_it_stands(owner):
    path = "/v1/services/devel%2Fgated"
    gated = SLEEPER | {"name": "gated", "environment": "devel"}
    owner.post("/v1/services", gated | {"update": {"pulse": "1h", "watch": "1h"}})
    assert owner.get(f"{path}/updates/1?wait=10ms")["state"] == "awaiting_pulse"
    owner.problem(409, "POST", "/v1/services", gated)
    for action, state in (
        ("pulse", "rolling_forward"),
        ("pause", "paused"),
        ("resume", "rolling_forward"),
        ("abort", "aborted"),
    ):
        assert owner.post(f"{path}/{action}", {"message": action})["update"] == 1
        assert owner.get(f"{path}?wait=10ms")["update"]["state"] == state
    events = owner.get(f"{path}/updates/1")["events"]
    said = [(each["user"], each["message"]) for each in events if each["message"]]
    assert said == [("nobody", action) for action in ("pulse", "pause", "resume", "abort")]
    owner.problem(404, "GET", f"{path}/updates/2?wait=60s")
    owner.call("DELETE", path)


@pytest.mark.parametrize("collection", ["services", "cron"])
def test_a_definition_never_reads_the_servers_files(site, owner, collection):
    path = f"/v1/{collection}"
    base = {"name": "reader"} | ({"schedule": "@daily"} if collection == "cron" else {})
    for body, cause in (
        (f'"{site.config}"'.encode(), "Expected `object`"),
        (base | {"script_file": str(site.config)}, "script_file"),
        (base | {"script": str(site.config)}, "a script's text"),
        (base | {"shell": "true", "cwd": "."}, "absolute"),
        (base | {"shell": "true", "image": "./a.sif"}, "absolute"),
        (base | {"shell": "true", "output": "~/log"}, "absolute"),
    ):
        assert cause in owner.problem(400, "POST", path, body)["detail"]
    owner.problem(404, "GET", f"{path}/reader")


def test_a_key_makes_a_change_act_once_from_any_connection(admin, owner):
    def key(text):
        return {"Idempotency-Key": text}

    owner.post("/v1/cron", YEARLY | {"name": "once", "on_collision": "kill"})
    first = owner.post("/v1/cron/once/run", None, key("a"))
    assert owner.post("/v1/cron/once/run", None, key('"a"')) == first
    others = [
        admin.post("/v1/cron/nobody%2Fprod%2Fonce/run", None, key("a")),
        owner.post("/v1/cron/once/run"),
    ]
    runs = owner.get("/v1/cron/once")["runs"]
    assert [each["job_id"] for each in runs] == [each["job_id"] for each in (first, *others)]
    assert (
        "another request" in owner.problem(409, "DELETE", "/v1/cron/once", None, key("a"))["detail"]
    )
    for _ in range(2):
        assert owner.call("DELETE", "/v1/cron/once", None, key("b"))["changed"]

    busy = SLEEPER | {"name": "busy", "update": {"pulse": "1h"}}
    assert [owner.post("/v1/services", busy, key("c"))["update"] for _ in range(2)] == [1, 1]
    owner.call("DELETE", "/v1/services/busy")


def test_lists_are_paged_whatever_an_owner_is_called(site, admin):
    owner = "é/a&b %41"
    caller, written = admin.as_user(owner), quote(owner, safe="")
    names = [f"n{number:02}" for number in range(27)]  # Beyond one page of the controller's.
    for name in names:
        caller.post("/v1/cron", YEARLY | {"name": name, "time_zone": "Asia/Tokyo"})
    pages = caller.pages(f"/v1/cron?owner={written}&limit=26")
    assert [[each["name"] for each in page] for page in pages] == [names[:26], names[26:]]
    assert caller.get(f"/v1/cron/{written}%2Fprod%2Fn26") == pages[1][0]
    assert pages[1][0]["next_run"].partition("-")[2].startswith("12-31T15:00:00")

    for name in ("a", "b", "diff"):
        caller.post("/v1/services", SLEEPER | {"name": name, "instances": 0, "environment": "x"})
    pages = caller.pages("/v1/services?environment=x&limit=2&instances")
    assert [len(page) for page in pages] == [2, 1]
    assert pages[0] + pages[1] == site.json("service", "list", "--owner", owner)
    assert caller.get("/v1/services/diff")["owner"] == owner
    shown = caller.get(f"/v1/quotas/{written}")
    assert (shown["services"], shown["cron_entries"]) == (3, 27)
    assert shown in caller.items("/v1/quotas?limit=1")
    for collection in ("services", "cron", "quotas", "maintenance"):
        caller.problem(400, "GET", f"/v1/{collection}?cursor=ff")


def test_quotas_and_maintenance_are_an_operators(site, admin, owner):
    owner.problem(403, "PUT", "/v1/quotas/nobody", {"cpus": 99})
    made = admin.call("PUT", "/v1/quotas/nobody", {"cpus": 1.5, "mem": "1G"})
    assert made["quota"] == {"cpus": 1.5, "mem": 2**30, "gpus": None}
    assert admin.call("DELETE", "/v1/quotas/nobody")["quota"] is None
    owner.problem(400, "GET", "/v1/quotas/%20")

    path, window = "/v1/workers/w*/maintenance", {"start": "2040-01-02T03:00", "duration": "2h"}
    owner.problem(403, "PUT", path, window)
    assert admin.call("PUT", path, window | {"reason": "disks"}) == {"count": 1}
    (listed,) = owner.items("/v1/maintenance")
    assert [listed] == site.json("maintenance", "status")
    assert (listed["state"], listed["end"][:16]) == ("scheduled", "2040-01-02T05:00")
    assert admin.call("DELETE", path) == {"count": 1}
    assert owner.items("/v1/maintenance") == []


def test_discovery_gives_each_port_of_each_running_instance(owner):
    metadata = {"team.name": 'a "b"', "scrape": True}
    found = SLEEPER | {"name": "found", "instances": 2, "ports": ["http", "admin"]}
    owner.post("/v1/services", found | {"metadata": metadata})
    owner.post("/v1/services", found | {"name": "unwell", "health": {"command": ["false"]}})
    settled(owner, "found")
    owner.post("/v1/services/found/stop", {"instances": [0]})
    instance = settled(owner, "found")["instances"][1]
    wait_for(lambda: states_of(owner.get("/v1/services/unwell")) == ["starting"] * 2)

    def targets(query):
        return [each["targets"] for each in owner.get(f"/v1/discovery/prometheus?{query}")]

    http, other = ([f"127.0.0.1:{instance['ports'][name]}"] for name in ("http", "admin"))
    assert targets("") == targets("metadata=scrape=true&metadata=team.name") == [http, other]
    (group,) = owner.get("/v1/discovery/prometheus?owner=nobody&environment=prod&port=admin")
    labels = {"owner": "nobody", "environment": "prod", "service": "found", "instance": "1"}
    labels |= {"port": "admin", "version": "1", "worker": "w1", "job_id": instance["job_id"]}
    labels |= {"metadata_scrape": "true", "metadata_team_name": 'a "b"'}
    assert group == {"targets": other, "labels": {f"__meta_xce_{k}": v for k, v in labels.items()}}
    for query in ("owner=bob", "environment=x", "service=unwell", "port=x", "metadata=scrape=no"):
        assert targets(query) == []
