"""Users with no token, on a host that runs a worker or only submits."""

import json
import os
import signal
import socket
from contextlib import ExitStack

import pytest

from tests.processes.cluster import wait_for
from tests.security.department import UIDS, file_for
from xce import Client, InvalidInput, Refused, XceError
from xce.client import login_renewal
from xce.net import login
from xce.net.settings import load_worker_settings
from xce.worker.accounts import Account, acting_as
from xce.worker.login_service import serving_logins


def test_a_logged_in_user_needs_no_token_and_a_silent_caller_holds_nobody_up(department):
    with socket.socket(socket.AF_UNIX) as silent:
        silent.connect(str(min(department.run_directory.glob("*.sock"))))
        done = department.logged_in(
            UIDS["alice"], "run", "--pty", "--", "sh", "-c", "id -un >$(tty)"
        )
    assert (done.returncode, done.stdout.strip()) == (0, "alice"), done.stderr


def test_root_is_not_an_admin_by_this_route(department, monkeypatch):
    monkeypatch.setenv("XCE_RUN_DIR", str(department.run_directory))
    monkeypatch.delenv("XCE_CONFIG", raising=False)
    with Client(timeout=60) as root:
        with pytest.raises(Refused, match="root has the role user here"):
            root.create_token("root", role="admin")
        job = root.wait(root.submit(["id"], clean_env=True))
    assert job.user == "root" and "only an admin's job may run as root" in job.reason


def test_a_user_whom_the_host_has_no_name_for_is_told_so(department):
    done = department.logged_in(61099, "jobs")
    assert done.returncode == 1 and "no name for user 61099" in done.stderr


def test_a_submit_host_vouches_only_as_far_and_as_long_as_its_token(department, monkeypatch):
    made, path = file_for(department, "login1", "host", only="ro*")
    run = department.public / "submit-run"
    monkeypatch.setenv("XCE_RUN_DIR", str(run))
    monkeypatch.delenv("XCE_CONFIG", raising=False)
    monkeypatch.setattr(login_renewal, "FRESH_SECONDS", -1)
    arguments = ("submit-host", "--config", path)
    department.spawn("login1", *arguments, prefix=department.with_users, env=dict(os.environ))
    wait_for(login.socket_paths)
    assert "login1" not in {each.name for each in department.admin.workers()}
    assert (
        "may not vouch for bob"
        in department.logged_in(UIDS["bob"], "jobs", run_directory=run).stderr
    )

    tokenless = department.directory / "tokenless.toml"
    lines = department.config.read_text().splitlines()
    tokenless.write_text("\n".join(line for line in lines if not line.startswith("token")))
    with Client(config=tokenless, timeout=60) as root:
        first = root._credentials.token
        assert root.show(root.submit(["true"], hold=True)).user == "root"
        assert root._renew() != first
        department.admin.revoke_token(made.id)
        with pytest.raises(Refused, match="`host_token` has been revoked"):
            root.jobs()
    assert department.kill("login1", signal.SIGTERM) == 0 and login.socket_paths() == []
    with pytest.raises(InvalidInput, match="no worker of this cluster runs on this host"):
        Client(config=tokenless)


def test_a_socket_or_a_directory_of_another_users_is_not_trusted(department, monkeypatch):
    settings = load_worker_settings(department.config.with_name("worker.toml"))
    (run := department.home("bob") / "run").mkdir()
    os.chown(run, UIDS["bob"], UIDS["bob"])
    monkeypatch.setenv("XCE_RUN_DIR", str(run))
    with pytest.raises(XceError, match="other users can change it"), serving_logins(settings):
        pass
    with ExitStack() as stack:
        with acting_as(Account("bob", b"/", UIDS["bob"], UIDS["bob"])):
            stack.enter_context(serving_logins(settings))
            with pytest.raises(InvalidInput, match="no name for user"):  # Bob heeds his own.
                login.log_in()
        assert login.socket_paths() and login.log_in() is None


def test_the_greeting_holds_no_lasting_secret(department):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(min(department.run_directory.glob("*.sock"))))
        text = connection.makefile().read()
    assert json.loads(text)["ticket"].startswith("xce-ticket-")
    assert "xce-host-" not in text and "xce-worker-" not in text
