"""Each mistake in setting up gets one clear message, and changes nothing."""

import re
import socket

import pytest

from tests.processes.cluster import wait_for
from tests.processes.sandbox import Sandbox, contents, one_message
from xce.cli.local_cluster import free_ports


@pytest.fixture
def box(tmp_path):
    with Sandbox(tmp_path) as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """A running cluster in `lab`, and the files of another in `other`."""
    with Sandbox(tmp_path_factory.mktemp("live")) as sandbox:
        sandbox.init("lab")
        sandbox.init("other")
        sandbox.start_controller("lab")
        yield sandbox


def controller(box, files, data_dir, *more, name="c1"):
    config = f"{files}/controller.toml"
    return box.attempt(
        "controller", "--config", config, "--name", name, "--data-dir", data_dir, *more
    )


def edited(box, source, pattern, replacement):
    text = (box.root / source).read_text()
    (box.root / "edited.toml").write_text(re.sub(pattern, replacement, text))
    return "edited.toml"


def test_init_checks_its_arguments_and_overwrites_nothing(box):
    twice = box.attempt("init", "lab", "--controller", "a=n1:7301", "--controller", "b=n1:7301")
    assert "a and b are both at n1:7301" in one_message(twice, 2)
    assert not (box.root / "lab").exists()

    even = box.run("init", "lab", "--controller", "a=n1:7301", "--controller", "b=n2:7301")
    assert "An odd number is better" in even.stderr
    before = contents(box.root)
    assert "already holds" in one_message(box.attempt("init", "lab", "--controller", "a=n1:1"))
    assert contents(box.root) == before


def test_a_wrong_config(live):
    wrong = live.attempt("worker", "--config", "lab/client.toml", "--data-dir", "unmade")
    assert "this is a client.toml, but a worker.toml is needed" in one_message(wrong)
    assert "no such file" in one_message(controller(live, "missing", "unmade"))
    message = one_message(controller(live, "other", "unmade", name="c9"))
    assert "c9" in message and "c1" in message
    assert "xce up" in one_message(live.attempt("jobs"))
    assert not (live.root / "unmade").exists()


def test_a_taken_port(box):
    port = box.init("lab")
    before = contents(box.root)
    with socket.create_server(("127.0.0.1", port)):
        message = one_message(controller(box, "lab", "data"))
    assert f"127.0.0.1:{port}" in message and "use" in message
    assert contents(box.root) == before


def test_a_locked_data_directory(live):
    listen = f"127.0.0.1:{free_ports(1)[0]}"
    message = one_message(controller(live, "lab", "lab/c1", "--listen", listen))
    assert "lab/c1" in message and re.search("in use|locked", message)
    live.run("status", "--config", "lab/client.toml")

    worker = ("worker", "--config", "lab/worker.toml", "--name", "w1")
    live.start(*worker, log="w1.log")
    wait_for(lambda: live.json("workers", "--config", "lab/client.toml"))
    message = one_message(live.attempt(*worker))
    assert ".local/state/xce/workers/" in message and re.search("in use|locked", message)
    assert live.run("run", "--config", "lab/client.toml", "echo", "fine").stdout == "fine\n"


def test_a_foreign_data_directory(box):
    box.init("lab")
    box.init("other")
    first = box.start_controller("lab")
    first.terminate()
    assert first.wait() == 0
    (box.root / "photos").mkdir()
    (box.root / "photos/cat.jpg").write_text("a cat")
    before = contents(box.root)

    message = one_message(controller(box, "other", "lab/c1"))
    assert "lab/c1" in message and "cluster" in message
    assert "photos" in one_message(controller(box, "lab", "photos"))
    worker = box.attempt("worker", "--config", "lab/worker.toml", "--data-dir", "lab/c1")
    assert "lab/c1" in one_message(worker)
    assert contents(box.root) == before


def test_a_wrong_token(live):
    config = edited(live, "lab/client.toml", 'token = ".*"', 'token = "not-the-secret"')
    for command in (["status"], ["submit", "--name", "intruder", "true"]):
        message = one_message(live.attempt("--config", config, *command))
        assert "token" in message and "not-the-secret" not in message
    message = one_message(live.attempt("worker", "--config", config, "--name", "intruder"))
    assert "token" in message and "not-the-secret" not in message
    for listing in (["jobs", "--all"], ["workers"]):
        assert "intruder" not in live.run(*listing, "--config", "lab/client.toml").stdout


def test_another_clusters_file(live):
    ours = re.search("controllers = .*", (live.root / "lab/client.toml").read_text())[0]
    config = edited(live, "other/client.toml", "controllers = .*", ours)
    assert "cluster" in one_message(live.attempt("queues", "--config", config))


def test_an_unreachable_cluster(box):
    port = box.init("lab")
    box.environment |= {"XCE_CONFIG": "lab/client.toml", "XCE_TIMEOUT": "200ms"}
    for command in (["workers"], ["config", "apply", "lab/cluster.toml"]):
        assert f"127.0.0.1:{port}" in one_message(box.attempt(*command), 3)
    with socket.create_server(("127.0.0.1", port)):  # It accepts, and never answers.
        status = box.attempt("status")
    assert status.returncode == 2
    assert re.search(rf"127.0.0.1:{port} +unreachable", status.stdout)
