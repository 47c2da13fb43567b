"""Tokens and certificates from the command line and Python, on real processes."""

import asyncio
import re
import signal
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.processes.cluster import wait_for
from tests.security.department import file_for
from xce import AsyncClient, Refused, Status
from xce.net.settings import load_controller_settings, load_worker_settings


def test_a_tokens_life_and_that_no_secret_is_stored_or_shown(cluster):
    secret = cluster.xce("token", "create", "--user", "alice", "--ttl", "30d").stdout.strip()
    path = cluster.directory / "alice.toml"
    path.write_text(re.sub(r"xce-client-\w+", secret, cluster.config.read_text()))
    alice, admin = cluster.client(config=path), cluster.client()
    job_id = alice.submit(["true"], hold=True, env={"PASSWORD": "hunter2"})
    assert alice.show(job_id).user == "alice"
    assert "needs admin" in cluster.xce("token", "list", "--config", path, code=1).stderr
    (listed,) = [each for each in cluster.json("token", "list") if each["user"] == "alice"]
    assert (listed["role"], listed["created_by"]) == ("user", admin.audit()[0].user)

    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(alice.wait, job_id)
        cluster.xce("token", "revoke", "-", input=secret)
        assert "has been revoked" in str(waiting.exception(60))
    assert "alice" not in {each.user for each in admin.tokens()}
    assert [each["text"] for each in cluster.json("audit", "--limit", 2)] == [
        f"{verb} token {listed['id']} for alice (user)" for verb in ("revoked", "created")
    ]

    admin.snapshot()
    admin.create_backup()
    admin.wait(admin.submit(shell="env"))
    worker = load_worker_settings(cluster.config.with_name("worker.toml"))
    shown = [cluster.xce("wal", "dump", cluster.data("c1")).stdout, str(admin.jobs(all=True))]
    shown += [cluster.xce("token", "list", "--all").stdout, *map(cluster.log, cluster.processes)]
    shown += [str(each.args) for each in cluster.processes.values()]
    files = (path for name in cluster.processes for path in cluster.data(name).rglob("*"))
    stored = b"".join(path.read_bytes() for path in files if path.is_file())
    for each in (secret, worker.token, worker.host_token, admin._credentials.token):
        assert each[-40:] not in "".join(shown) and each[-40:].encode() not in stored
    assert "hunter2" not in "".join(shown)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("create", "--user", " "), 2, "can't be a user's name"),
        (("create", "--user", "a", "--ttl", "0"), 2, "give another --ttl"),
        (("create", "--user", "a", "--only", "b*"), 2, "--only is for a worker's"),
        (("create", "--user", "a", "--output", "config/client.toml"), 1, "already exists"),
        (("revoke", "0123456789ab"), 1, "no token with that id"),
        (("revoke", "alice"), 2, "neither a token nor its id"),
        (("list", "--config", "xce-client-" + "a" * 64), 1, "xce-client-...: this is a token"),
        (("create", "--user", "a", "--output", "no/such"), 1, "The new token was revoked"),
        (("revoke", "--user", "nobody"), 1, "has no valid token"),
    ],
)
def test_a_mistake_is_explained(cluster, arguments, code, message):
    assert message in cluster.xce("token", *arguments, code=code).stderr


def test_an_admin_can_revoke_their_own_token_among_others(cluster):
    (own, path), (other, _) = (file_for(cluster, "leaving", "admin") for _ in range(2))
    revoked = cluster.json("token", "revoke", own.id, other.id, "--config", path)
    assert [each["id"] for each in revoked] == [other.id, own.id]


def test_a_token_expires_under_an_open_connection(cluster):
    async def wait_in_vain():
        job_id = cluster.client().submit(["true"], hold=True)
        async with AsyncClient(config=file_for(cluster, "bob", ttl="1s")[1], timeout=60) as bob:
            await bob.wait(job_id)

    with pytest.raises(Refused, match="this token expired") as caught:
        asyncio.run(wait_in_vain())
    assert caught.value.status is Status.UNAUTHENTICATED


def test_the_certificate_and_the_join_token_are_replaced_under_a_running_job(new_cluster):
    cluster = new_cluster(controllers=1).start()
    folder, gate = cluster.config.parent, cluster.directory / "gate"
    old = load_controller_settings(folder / "controller.toml")
    job_id = cluster.client().submit(shell=f"until [ -e {gate} ]; do sleep 0.1; done")
    wait_for(lambda: cluster.client().show(job_id).state == "running")

    def restart_controller():
        """Clients that are as the last step left them must go on working."""
        before = cluster.client()
        cluster.kill("c1", signal.SIGTERM)
        cluster.start_controller("c1")
        return before.queues()

    assert (
        "run `xce certificate add` first"
        in cluster.xce("certificate", "use", folder, code=1).stderr
    )
    (stale := cluster.directory / "stale.toml").write_text(cluster.config.read_text())
    cluster.xce("certificate", "add", folder, "--ttl", "30d")
    assert "still in use" in cluster.xce("certificate", "retire", folder, code=1).stderr
    (folder / "worker.toml").unlink()
    arguments = ("--user", "rack1", "--role", "worker", "--only", "w*", "--ttl", "7d")
    made = cluster.json("token", "create", *arguments, "--output", folder / "worker.toml")
    assert "token" not in made and stat.S_IMODE((folder / "worker.toml").stat().st_mode) == 0o600
    cluster.kill("w1", signal.SIGTERM)
    cluster.start_worker("w1")
    cluster.xce("token", "revoke", "--user", "worker")
    cluster.xce("certificate", "use", folder)
    assert restart_controller()
    assert "another cluster" in cluster.xce("jobs", "--config", stale, code=1).stderr
    warnings = cluster.xce("ctrlstatus").stderr
    assert "the cluster's certificate expires at" in warnings and made["id"] in warnings
    cluster.xce("certificate", "retire", folder)
    new = load_controller_settings(folder / "controller.toml")
    assert old.ca not in new.ca + cluster.config.read_text() and old.ca_key not in new.ca_key
    gate.touch()
    job = cluster.client().wait(job_id)
    assert (job.state, job.attempt) == ("succeeded", 1)
