"""Schemathesis makes up requests from /openapi.json, and checks the answers against it.

The cluster has no worker, so no command that it makes up can run.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
from urllib.parse import quote

import pytest

from tests.processes.cluster import Cluster

pytest.importorskip("schemathesis")

EXAMPLES = os.environ.get("XCE_SCHEMA_EXAMPLES", "3")
SEED = os.environ.get("XCE_SCHEMA_SEED", "1")
CONFORMING = ("status_code", "content_type", "response_schema")
CHECKS = ",".join(["not_a_server_error", *(f"{each}_conformance" for each in CONFORMING)])
# As an admin's, these could make a controller dial any address, or lock the admin out.
AS_USER = ("add_controller", "remove_controller", "revoke_token", "apply_config", "commit_backup")
# These would wait for jobs that never run.
LEFT_OUT = ("follow_events", "wait_for_jobs")
WAITING = ("wait", "follow")

ODD_TEXTS = ["", "\0", "\udcff", "[²", "-1", "9" * 20, "é" * 1500, "9999-12-31T23:59"]
ODD_VALUES = {
    "string": ODD_TEXTS,
    "integer": [-1, 2**31, 10**30],
    "number": [-1, 1e-320, 1e308],
    "array": [[], [""], [-1], ["\udcff"], [10**30]],
    "object": [{"": ""}, {"\udcff": "\0"}, {"a": 10**30}],
}
# With a body that is right but for the odd value.
SWEPT = {
    "submit_job": {"command": ["true"]},
    "create_token": {"user": "odd"},
    "set_log_level": {"level": "info"},
    "diff_service": {"name": "odd", "command": ["true"]},
    "apply_cron": {"name": "odd", "command": ["true"], "schedule": "@yearly"},
    "scale_service": {"count": 1},
    "hold_jobs": {"where": {"set": "odd"}},
    **{
        name: {}
        for name in (
            *("modify_job", "kill_job", "list_history", "sum_usage", "show_set", "show_trend"),
            *("list_jobs", "list_workers", "list_tokens", "list_changes", "prune_jobs"),
            *("restart_service", "list_updates", "discover_targets", "list_services", "list_cron"),
            *("set_quota", "schedule_maintenance"),
        )
    },
}
SCHEDULED_FROM_OUTSIDE = b'[queues.normal]\ndefault = true\n[queues.outside]\nscheduler = "odd"'
# As `SWEPT`, by the kind of session that each takes. An object in a list is swept too.
SWEPT_OF_SESSIONS = {
    "holder": {
        "register": {"kind": "holder", "name": "other"},
        "poll_session": {},
        "reserve": {"resources": [{}]},
        "renew_reservation": {},
        "release_reservation": {"resources": "none"},
        "set_role": {},
        "create_volume": {"host": "w1", "name": "odd"},
    },
    "framework": {
        "decline_offers": {"offers": "o1"},
        "reconcile_tasks": {},
        "send_to_task": {"task": "odd", "data": "odd"},
    },
    "executor": {
        "report_site": {"pool": "odd", "nodes": [{"name": "n1", "allocatable": {"cpus": 1}}]},
        "renew_leases": {},
        "finish_lease": {"lease": "1:1", "exit_code": 0},
        "return_lease": {"lease": "1:1"},
    },
    "scheduler": {"dispatch_jobs": {"jobs": {}}, "set_pending_reasons": {"reasons": {}}},
    "provider": {
        "describe_supply": {"templates": [{"name": "odd", "cpus": 1}], "maximum": 0},
        "report_host": {"host": "odd"},
    },
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("site"), controllers=1)) as cluster:
        cluster.start_api(wait=False)
        cluster.start(workers=0).wait_for_api("api")
        yield cluster


def test_the_document_names_nothing_private(admin):
    document = admin.get("/openapi.json")
    assert "JobPage" in document["components"]["schemas"]
    assert "xce." not in json.dumps(document)


def odd_bodies(schemas, reference, base):
    for name in set(re.findall(r"schemas/(\w+)", json.dumps(reference))):
        for key, field in schemas[name]["properties"].items():
            kinds = [kind for kind in ODD_VALUES if f'"{kind}"' in json.dumps(field)]
            yield from (base | {key: value} for kind in kinds for value in ODD_VALUES[kind])
            for item in base[key] if isinstance(base.get(key), list) else ():
                yield from (base | {key: [odd]} for odd in odd_bodies(schemas, field, item))


def sweep(admin, swept, **names):
    """Return how many requests it took."""
    document = admin.get("/openapi.json")
    operations = {
        operation["operationId"]: (method.upper(), template, operation)
        for template, path in document["paths"].items()
        for method, operation in path.items()
    }
    sent = 0
    for operation_id, base in swept.items():
        method, template, operation = operations[operation_id]
        target = template.format(name="odd", **names)
        queries = {
            each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"
        }
        requests = [
            (f"{target}?{name}={quote(text, errors='surrogateescape')}", None)
            for name in queries - set(WAITING)
            for text in ODD_TEXTS
        ]
        bodies = odd_bodies(document["components"]["schemas"], operation.get("requestBody"), base)
        requests += [(target, body) for body in bodies]
        for address, body in requests:
            assert admin.send(method, address, body).status < 500, (address, body)
        sent += len(requests)
    return sent


def test_no_odd_value_of_any_field_or_parameter_is_a_server_error(admin):
    """Schemathesis seldom names a job that exists, or gets all the other fields right."""
    job_id = admin.submit(command=["true"], set="odd", input="pipe")
    admin.post("/v1/services", SWEPT["diff_service"] | {"instances": 0})
    assert sweep(admin, SWEPT, job_id=job_id) > 1000


@pytest.mark.parametrize("kind", SWEPT_OF_SESSIONS)
def test_no_odd_value_from_another_scheduler_is_a_server_error(admin, kind):
    admin.call("PUT", "/v1/config", SCHEDULED_FROM_OUTSIDE)
    terms = {"kind": kind, "name": "odd", "failover_timeout": "1m"}
    session = admin.post("/v1/sessions", terms)["id"]
    reservation = admin.post("/v1/reservations", {"resources": {}, "begin": "1d"})["id"]
    assert sweep(admin, SWEPT_OF_SESSIONS[kind], session_id=session, reservation_id=reservation)
    admin.call("DELETE", f"/v1/sessions/{session}")


@pytest.mark.parametrize("role", ["admin", "user"])
def test_made_up_requests_get_answers_that_fit_the_document(site, admin, tmp_path, role):
    caller = admin.as_user("fuzzer", role)
    caller.submit(command=["true"], array="0-3", set="1", labels={"a": "b"})
    caller.post(f"/v1/jobs/{caller.submit(shell='true')}/kill")
    document = admin.get("/openapi.json")
    paths = document["paths"].values()
    assert {*AS_USER, *LEFT_OUT} < {each["operationId"] for path in paths for each in path.values()}
    for path in paths:
        for method, operation in list(path.items()):
            name = operation["operationId"]
            if name in LEFT_OUT or (name in AS_USER) != (role == "user"):
                del path[method]
            parameters = operation.get("parameters", [])
            operation["parameters"] = [each for each in parameters if each["name"] not in WAITING]
    (tmp_path / "openapi.json").write_text(json.dumps(document))

    options = f"--seed {SEED} --max-examples {EXAMPLES} --checks {CHECKS} --phases fuzzing"
    options += " --generation-database none --suppress-health-check all --no-color --warnings off"
    target = ["openapi.json", "--url", admin.url, "-H", f"Authorization: Bearer {caller.token}"]
    program = [sys.executable, "-m", "schemathesis.cli", "run", *target, *options.split()]
    done = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True, check=False)
    print(done.stdout)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Tested: {sum(map(len, paths))}\n" in done.stdout
    assert caller.get("/v1/status")["health"] == 0
