"""Hosts, queues, configuration, tokens and upkeep over HTTP, and who may do what."""

import ast
import re
from pathlib import Path

import pytest

import xce.api.routes
from tests.processes.cluster import wait_for
from xce import AsyncClient

ROUTE_OF_METHOD = {
    "submit": "POST /v1/jobs",
    "submit_many": "POST /v1/bulk/submit",
    "show": "GET /v1/jobs/{job_id}",
    "wait": "GET /v1/jobs/{job_id}",
    "wait_all": "POST /v1/bulk/wait",
    "why": "GET /v1/jobs/{job_id}/why",
    "modify": "PATCH /v1/jobs/{job_id}",
    "logs": "GET /v1/jobs/{job_id}/output",
    "follow": "GET /v1/jobs/{job_id}/output",
    "files": "GET /v1/jobs/{job_id}/files",
    "read_file": "GET /v1/jobs/{job_id}/file",
    "launch": "POST /v1/jobs/{job_id}/tasks",
    "show_set": "GET /v1/sets/{name}",
    "wait_set": "GET /v1/sets/{name}",
    "watch_set": "GET /v1/events",
    "apply_config": "PUT /v1/config",
    "set_log_level": "PUT /v1/log-level",
    "create_token": "POST /v1/tokens",
    "revoke_token": "DELETE /v1/tokens/{token_id}",
    "add_controller": "POST /v1/controllers",
    "remove_controller": "DELETE /v1/controllers/{name}",
    "transfer_primary": "POST /v1/controllers/{name}/transfer",
    "create_backup": "POST /v1/backups",
    "stage_backup": "PUT /v1/restore",
    "drop_staged": "POST /v1/restore/drop",
    "commit_backup": "POST /v1/restore/commit",
    "abort_backup": "POST /v1/restore/abort",
    "apply_service": "POST /v1/services",
    "diff_service": "POST /v1/service-diff",
    "service": "GET /v1/services/{name}",
    "service_updates": "GET /v1/services/{name}/updates",
    "service_update": "GET /v1/services/{name}/updates/{number}",
    "wait_update": "GET /v1/services/{name}/updates/{number}",
    "roll_back_update": "POST /v1/services/{name}/rollback",
    "remove_service": "DELETE /v1/services/{name}",
    "apply_cron": "POST /v1/cron",
    "cron_entries": "GET /v1/cron",
    "cron_entry": "GET /v1/cron/{name}",
    "run_cron": "POST /v1/cron/{name}/run",
    "remove_cron": "DELETE /v1/cron/{name}",
    "set_quota": "PUT /v1/quotas/{name}",
    "remove_quota": "DELETE /v1/quotas/{name}",
    "schedule_maintenance": "PUT /v1/workers/{name}/maintenance",
    "end_maintenance": "DELETE /v1/workers/{name}/maintenance",
    "register": "POST /v1/sessions",
    "unregister": "DELETE /v1/sessions/{session_id}",
    "reserve": "POST /v1/reservations",
    "reservation": "GET /v1/reservations/{reservation_id}",
    "wait_reservation": "GET /v1/reservations/{reservation_id}",
    "expand_reservation": "POST /v1/reservations/{reservation_id}/expand",
    "renew_reservation": "POST /v1/reservations/{reservation_id}/renew",
    "release_reservation": "POST /v1/reservations/{reservation_id}/release",
    "release_reservations": "POST /v1/bulk/unreserve",
    "empty_cache": "DELETE /v1/cache",
    "send_to_framework": "POST /v1/jobs/{job_id}/message",
    "task_messages": "POST /v1/jobs/{job_id}/poll",
    "set_role": "PUT /v1/roles/{name}",
    "remove_role": "DELETE /v1/roles/{name}",
    "reserve_for_role": "POST /v1/roles/{name}/reserve",
    "unreserve_for_role": "POST /v1/roles/{name}/unreserve",
    "create_volume": "POST /v1/roles/{name}/create-volume",
    "destroy_volume": "POST /v1/roles/{name}/destroy-volume",
    "report_site": "PUT /v1/sessions/{session_id}/site",
    "describe_supply": "PUT /v1/sessions/{session_id}/supply",
    "poll": "POST /v1/sessions/{session_id}/poll",
    "notices": "POST /v1/sessions/{session_id}/poll",
    "answer_maintenance": "POST /v1/sessions/{session_id}/maintenance",
    "accept_offers": "POST /v1/sessions/{session_id}/accept",
    "decline_offers": "POST /v1/sessions/{session_id}/decline",
    "suppress_offers": "POST /v1/sessions/{session_id}/suppress",
    "revive_offers": "POST /v1/sessions/{session_id}/revive",
    "reconcile_tasks": "POST /v1/sessions/{session_id}/reconcile",
    "kill_tasks": "POST /v1/sessions/{session_id}/kill",
    "send_to_task": "POST /v1/sessions/{session_id}/message",
    "lease_jobs": "POST /v1/sessions/{session_id}/lease",
    "renew_leases": "POST /v1/sessions/{session_id}/renew",
    "finish_lease": "POST /v1/sessions/{session_id}/finish",
    "return_lease": "POST /v1/sessions/{session_id}/return",
    "dispatch": "POST /v1/sessions/{session_id}/dispatch",
    "set_pending_reasons": "POST /v1/sessions/{session_id}/reasons",
    "report_host": "POST /v1/sessions/{session_id}/host",
}
COLLECTION_OF_NOUN = {
    "host": "workers",
    "queue": "queues",
    "service": "services",
    "update": "services",
}


def routes_of(admin):
    paths = admin.get("/openapi.json")["paths"]
    return {f"{method.upper()} {path}" for path in paths for method in paths[path]}


def test_every_method_of_the_client_has_a_route(admin):
    routes = routes_of(admin)

    def candidates(method):
        verb, _, noun = method.partition("_")
        yield ROUTE_OF_METHOD.get(method)
        yield from (f"GET /v1/{method}", f"POST /v1/cluster/{method}", f"POST /v1/bulk/{method}")
        if collection := COLLECTION_OF_NOUN.get(noun):
            yield f"POST /v1/{collection}/{{name}}/{verb}"

    methods = {name for name in dir(AsyncClient) if name[0] != "_"} - {"close", "timeout"}
    assert len(methods) > 50
    assert [name for name in sorted(methods) if routes.isdisjoint(candidates(name))] == []


def test_every_handler_is_served(admin):
    paths = admin.get("/openapi.json")["paths"]
    served = {operation["operationId"] for each in paths.values() for operation in each.values()}
    written = {
        node.name
        for path in Path(xce.api.routes.__file__).parent.glob("*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.AsyncFunctionDef) and node.decorator_list
    }
    assert written - served == {"send_file"}


def test_every_route_but_the_probes_needs_a_good_token(admin):
    for route in sorted(routes_of(admin)):
        method, path = re.sub(r"{\w+}", "1", route).split()
        reply = admin.with_token(None).send(method, path)
        assert reply.status == (200 if path.startswith("/health") else 401), route
        assert admin.with_token("xce-client-0").send(method, path).status == reply.status, route
    assert reply.headers["WWW-Authenticate"].startswith("Bearer")


@pytest.mark.parametrize("name", ["workers", "queues", "resources", "limits", "shares"])
def test_a_list_holds_what_the_command_prints(site, admin, name):
    settings = """
        [queues.normal]
        default = true
        [queues.other]
        [resources.vcs]
        shared = 2
        [limits.all]
        cpus = 3
        jobs = 3
    """
    admin.call("PUT", "/v1/config", settings.encode())
    if name == "shares":
        admin.run(command=["true"])
    items, printed = admin.items(f"/v1/{name}?limit=1"), site.json(name)
    assert items == printed and (items or name == "shares")


def test_the_clusters_own_facts(site, admin):
    assert admin.get("/v1/whoami") == site.json("whoami")
    status = admin.get("/v1/status")
    assert (status["primary"], status.keys()) == ("c1", site.json("status").keys())
    assert admin.get("/v1/trend?span=10m")["items"][-1]["cpus"] == 4
    assert [each["name"] for each in admin.items("/v1/load")] == ["w1"]
    assert b"xce_scrape_complete 1" in admin.get("/metrics")


def test_hosts_and_queues_are_closed_and_opened(admin):
    def worker():
        (only,) = admin.items("/v1/workers")
        return only["state"], only["reason"]

    def queue():
        found = next(each for each in admin.items("/v1/queues") if each["name"] == "normal")
        return found["open"], found["active"]

    assert admin.post("/v1/workers/w*/close", {"reason": "fan"}) == {"count": 1}
    assert worker() == ("closed", "closed by root: fan")
    admin.post("/v1/workers/w1/open")
    job_id = admin.submit(command=["sleep", "600"])
    wait_for(lambda: admin.get(f"/v1/jobs/{job_id}")["state"] == "running")
    admin.post("/v1/workers/w1/drain?wait=10ms")
    assert worker()[0] == "draining"
    admin.post("/v1/workers/w1/drain?wait=60s", {"requeue": True})
    assert (worker()[0], admin.get(f"/v1/jobs/{job_id}")["state"]) == ("drained", "pending")
    admin.post(f"/v1/jobs/{job_id}/kill")
    admin.post("/v1/workers/all/open", {})
    admin.problem(404, "POST", "/v1/workers/nowhere/close")

    steps = {"close": (0, 1), "inactivate": (0, 0), "open": (1, 0), "activate": (1, 1)}
    for action, expected in steps.items():
        admin.post(f"/v1/queues/normal/{action}", {"reason": "test"})
        assert queue() == expected


def test_a_configuration_is_checked_compared_and_applied(site, admin, tmp_path):
    file = tmp_path / "cluster.toml"
    file.write_bytes(text := b"\xef\xbb\xbf[queues.normal]\r\ndefault = true\r\npriority = 9\r\n")
    assert admin.post("/v1/config/check", text) == site.json("config", "check", file)
    assert admin.post("/v1/config/diff", text) == site.json("config", "diff", file)
    assert admin.call("PUT", "/v1/config", text)["changed"]
    assert admin.post("/v1/config/diff", text)["changes"] == []
    assert "line 2" in admin.problem(400, "PUT", "/v1/config", b"[workers]\nx = 1")["detail"]
    assert "empty" in admin.problem(400, "PUT", "/v1/config", b"")["detail"]
    secrets = admin.problem(400, "PUT", "/v1/config", site.config.read_bytes())
    assert "client.toml" in secrets["detail"]
    assert admin.get("/v1/config") == site.json("config", "show")


def test_each_request_has_its_callers_rights(admin):
    alice, bob = admin.as_user("alice"), admin.as_user("bob")
    olga = admin.as_user("olga", "operator")
    job_id = alice.submit(command=["true"], hold=True)
    assert bob.get(f"/v1/jobs/{job_id}")["user"] == "alice"
    for method, path, body in [
        ("POST", f"/v1/jobs/{job_id}/kill", None),
        ("GET", f"/v1/jobs/{job_id}/output", None),
        ("POST", "/v1/workers/w1/close", None),
        ("GET", "/v1/audit", None),
    ]:
        assert bob.problem(403, method, path, body)["code"] == "forbidden"
    assert bob.post("/v1/bulk/kill", {"where": {"all": True}}) == {"count": 0}
    assert olga.post(f"/v1/jobs/{job_id}/kill") == {"count": 1}
    for method, path, body in [
        ("POST", "/v1/tokens", {"user": "olga", "role": "admin"}),
        ("PUT", "/v1/config", b"# The defaults."),
        ("PUT", "/v1/log-level", {"level": "debug"}),
        ("PUT", "/v1/log-level/api", {"level": "debug"}),
        ("PUT", "/v1/restore", b"x"),
        ("GET", "/v1/backups/any", None),
    ]:
        olga.problem(403, method, path, body)
    for role in ("api", "worker"):
        admin.as_user("daemon", role).problem(403, "GET", "/v1/status")


@pytest.mark.parametrize("path", ["/v1/jobs", "/v1/status", "/openapi.json", "/metrics"])
def test_a_revoked_token_stops_working(admin, path):
    made = admin.post("/v1/tokens", {"user": "leaver", "ttl": "1h"})
    leaver = admin.with_token(made["token"])
    leaver.get(path)
    admin.problem(400, "DELETE", f"/v1/tokens/{made['token']}")
    assert admin.call("DELETE", f"/v1/tokens/{made['id']}")["state"] == "revoked"
    wait_for(lambda: leaver.send("GET", path).status == 401)
    assert "revoked" in leaver.problem(401, "GET", "/v1/whoami")["detail"]


def test_tokens_and_changes_are_paged(site, admin):
    for suffix, arguments in (("", []), ("&all=true", ["--all"])):
        listed = [each["id"] for each in admin.items(f"/v1/tokens?limit=2{suffix}")]
        assert listed == sorted(each["id"] for each in site.json("token", "list", *arguments))
    admin.as_user("one"), admin.as_user("two"), admin.as_user("three")
    assert admin.items("/v1/audit?limit=2") == site.json("audit", "--limit", "1000")


def test_log_levels_change_and_no_token_is_logged(site, admin):
    assert admin.call("PUT", "/v1/log-level", {"level": "info"}) == {"count": 1}
    assert admin.call("PUT", "/v1/log-level", {"level": "info", "workers": "all"}) == {"count": 1}
    admin.get("/v1/queues")
    assert "/v1/queues" not in site.log("api")
    admin.call("PUT", "/v1/log-level/api", {"level": "DEBUG"})
    admin.get("/v1/queues")
    secret = admin.token.rpartition("-")[2]
    for path in (f"/v1/jobs/{secret}", f"/{admin.token}", f"/v1/jobs?token={secret}"):
        admin.send("GET", path)
    assert secret not in admin.problem(400, "GET", f"/v1/jobs/{admin.token}")["detail"]
    admin.call("PUT", "/v1/log-level/api", {"level": "info"})
    assert "GET /v1/queues: 200" in site.log("api")
    assert secret not in site.log("api")


def test_upkeep(admin):
    admin.run(command=["true"])
    assert admin.post("/v1/cluster/snapshot")["size"] > 0
    assert admin.post("/v1/cluster/verify")["ok"]
    assert admin.post("/v1/cluster/reconcile", {"worker": "w1"}) == {"workers": 1}
    assert admin.post("/v1/cluster/prune", {"older_than": "1h"}) == {"pruned": 0}
    assert admin.post("/v1/cluster/prune")["pruned"] > 0


def test_a_backup_travels_as_a_body_and_never_as_a_path(site, admin, tmp_path):
    kept, dropped = (admin.submit(command=["true"], hold=True) for _ in range(2))
    made = admin.post("/v1/backups")
    assert admin.items("/v1/backups") == [made]
    content = admin.get(f"/v1/backups/{made['id']}")
    assert len(content) == made["size"]

    (tmp_path / "backup").write_bytes(content)
    named = str(tmp_path / "backup").replace("/", "%2F")
    admin.problem(404, "POST", f"/v1/backups/{named}/stage")
    admin.problem(404, "POST", "/v1/backups/pyproject.toml/stage")  # In the server's directory.
    damaged = admin.problem(400, "PUT", "/v1/restore", content[:-9])["detail"]
    assert damaged.startswith("The body is not a backup") and "xce-backup" not in damaged

    assert admin.post(f"/v1/backups/{made['id']}/stage")["backup"] == made["id"]
    admin.post("/v1/restore/abort")
    admin.call("PUT", "/v1/restore", iter([content[:100], content[100:]]))
    assert admin.post("/v1/restore/drop", {"ids": [dropped]})["dropped"] == 1
    assert [job["id"] for job in admin.items("/v1/jobs?staged=true")] == [kept]
    admin.post("/v1/restore/commit", {"backup_id": made["id"]})
    assert [job["id"] for job in admin.items("/v1/jobs")] == [kept]
