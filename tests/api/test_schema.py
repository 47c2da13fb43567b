"""Schemathesis makes up requests from /openapi.json, and checks the answers against it.

The cluster has no worker, so no command that it makes up can run.
"""

import contextlib
import json
import os
import subprocess
import sys

import pytest

from tests.processes.cluster import Cluster

pytest.importorskip("schemathesis")

EXAMPLES = os.environ.get("XCE_SCHEMA_EXAMPLES", "4")
SEED = os.environ.get("XCE_SCHEMA_SEED", "1")
CONFORMING = ("status_code", "content_type", "response_schema")
CHECKS = ",".join(["not_a_server_error", *(f"{each}_conformance" for each in CONFORMING)])
# As an admin's, these could make a controller dial any address, or lock the admin out.
AS_USER = ("add_controller", "remove_controller", "revoke_token", "apply_config", "commit_backup")
# These would wait for jobs that never run.
LEFT_OUT = ("follow_events", "wait_for_jobs")
WAITING = ("wait", "follow")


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
