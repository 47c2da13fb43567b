"""The scheduler's options give the same job as keywords, as `#XCE` lines and as flags."""

import shlex
from datetime import UTC, datetime

import pytest
from msgspec.structs import asdict

from xce import InvalidInput
from xce.cli.main import main
from xce.client.job_options import parse_options
from xce.client.values import parse_job_id, parse_job_ids
from xce.model.job_ids import element_id
from xce.model.jobs import Constraint, IndexRange, Input, OnPartition
from xce.model.launch import Container, Fetch, Volume
from xce.model.messages import Submitted
from xce.model.tiers import Tier
from xce.model.values import Amount, Label

FLAGS = """
--description 'a note' --label Team=Vision --label urgent --set nightly --gpus 2 --mem 1G
--resource VCS=3 --resource ' scratch = 10' --require 'mem>1' --require 'swp>2 span[hosts=1]'
--tolerate GPU=only --tolerate spot --tasks 2-8 --array 1-9:2%3 --after '12 && 13.1'
--begin 2031-07-01T18:00 --time 1h --warn sigusr1@5m --retries 1 --retry-mem 1.5
--checkpoint-method solver --pre-exec 'mkdir x' --post-exec 'rmdir x'
"""
KEYWORDS = {
    "description": "a note",
    "labels": {"Team": "Vision", "urgent": ""},
    "set": "nightly",
    "gpus": 2,
    "mem": "1G",
    "resources": {"VCS": 3, "scratch": 10},
    "tasks": (2, 8),
    "require": ["mem>1", "swp>2 span[hosts=1]"],
    "tolerate": ["GPU=only", "spot"],
    "array": "1-9:2%3",
    "after": [12, "13.1"],
    "begin": datetime(2031, 7, 1, 18),
    "time": "1h",
    "warn": "USR1@5m",
    "retries": 1,
    "retry_mem": 1.5,
    "checkpoint_method": "solver",
    "pre_exec": "mkdir x",
    "post_exec": b"rmdir x",
}
FIELDS = {
    "description": "a note",
    "labels": (Label("team", "Vision"), Label("urgent")),
    "job_set": "nightly",
    "gpus": 2,
    "resources": (Amount("scratch", 10), Amount("vcs", 3)),
    "require": "select[mem>1] select[swp>2] span[hosts=1]",
    "tolerations": (Label("gpu", "only"), Label("spot")),
    "minimum_tasks": 2,
    "maximum_tasks": 8,
    "array": (IndexRange(1, 9, 2),),
    "array_cap": 3,
    "after": "12 && 13.1",
    "begin_ms": int(datetime(2031, 7, 1, 16, tzinfo=UTC).timestamp()) * 1000,  # Summer time.
    "warning_signal": 10,
    "warning_ms": 300_000,
    "retry_memory_percent": 150,
    "checkpoint_method": "solver",
    "pre_exec": b"mkdir x",
    "post_exec": b"rmdir x",
}


@pytest.mark.parametrize("way", ["keywords", "script", "flags"])
def test_every_way_gives_the_same_fields(server, client, monkeypatch, way):
    monkeypatch.setenv("TZ", "Europe/Berlin")
    monkeypatch.setenv("LC_CTYPE", "C")
    if way == "keywords":
        client.submit(["true"], **KEYWORDS)
    elif way == "script":
        client.submit(script=FLAGS.replace("\n-", "\r\n#XCE -") + "true\r\n")
    else:
        with pytest.raises(SystemExit, match="0"):
            main(["submit", "--config", str(server.config), *shlex.split(FLAGS), "true"])
    assert asdict(server.requests[0].spec).items() >= FIELDS.items()


def test_keywords_win_over_a_script_name_by_name(server, client):
    script = "#XCE --label a=1 --label b=1 --resource x=1 --resource y=1 --require 'mem>1'\ntrue"
    client.submit(
        script=script,
        labels={"B": "2"},
        resources={"x": 0},
        require="swp>1",
        array=range(9, 0, -4),
        input="terminal",
    )
    spec = server.requests[0].spec
    assert (spec.labels, spec.resources) == ((Label("a", "1"), Label("b", "2")), (Amount("y", 1),))
    assert (spec.require, spec.array) == ("swp>1", (IndexRange(1, 9, 4),))
    assert spec.input == Input.TERMINAL


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": ["span[hosts=1]", "select[mem>]"]}, r"column 12.*\n  select\[mem>\]\n {13}\^"),
        ({"after": "done(12"}, "column 8"),
        ({"after": 12.10}, "must be text"),
        ({"array": "5-1"}, "column"),
        ({"array": 10}, "takes indexes"),
        ({"array": []}, "index"),
        ({"tasks": "8-2"}, "not a number of tasks"),
        ({"tasks": True}, "not a number of tasks"),
        ({"resources": ["vcs"]}, "has no amount"),
        ({"resources": {"vcs": -1}}, "from 0 to"),
        ({"labels": ["=x"]}, "has no name"),
        ({"labels": 5}, "must be text"),
        ({"warn": "USR1"}, "USR1@5m"),
        ({"retry_mem": 0.5}, "from 1 to 10"),
        ({"begin": "01/02/2031"}, "ambiguous"),
        ({"begin": 1_700_000_000}, "takes text"),
        ({"command": None, "script": "#XCE --after 12 && 13\ntrue"}, "Line 1: '&&'.*Quote"),
    ],
)
def test_bad_options_send_nothing(server, client, options, message):
    with pytest.raises(InvalidInput, match=message):
        client.submit(**{"command": ["true"]} | options)
    assert server.requests == []


def test_a_parents_gpus_stay_behind_but_a_users_own_choice_does_not(server, client, monkeypatch):
    monkeypatch.delenv("XCE_JOB_ID", raising=False)
    for name in ("CUDA_VISIBLE_DEVICES", "XCE_HOSTFILE", "XCE_RESTART", "XCE_TIMEOUT"):
        monkeypatch.setenv(name, "1")
    client.submit(["true"])
    monkeypatch.setenv("XCE_JOB_ID", "12.3")
    client.submit(["true"])
    outside, inside = (set(body.spec.environment.split(b"\0")) for body in server.requests)
    assert outside - inside == {b"CUDA_VISIBLE_DEVICES=1"}
    assert b"XCE_TIMEOUT=1" in inside
    assert inside.isdisjoint({b"XCE_HOSTFILE=1", b"XCE_RESTART=1", b"XCE_JOB_ID=12.3"})


def test_the_clusters_warning_reaches_the_caller(server, client):
    server.answer = lambda body: Submitted(7, "job 7 will wait")
    with pytest.warns(UserWarning, match="^the job will wait$") as caught:
        assert client.submit(["true"], gpus=1) == "7"
    assert caught[0].filename == __file__


def test_ids_of_elements():
    assert {parse_job_id(text) for text in ("12.10", "12[10]", " 12 [ 10 ] ")} == {
        element_id(12, 10)
    }
    assert parse_job_ids([3, "12[0-4:2]"]) == [3, *(element_id(12, index) for index in (0, 2, 4))]
    for wrong in (12.10, "12.", "0.1", "12.16777215", element_id(12, 1), "12[1-2]", "12.1.1"):
        with pytest.raises(InvalidInput, match="not a job id"):
            parse_job_id(wrong)


SERVING_FLAGS = """
--tier Preferred --dedicated --constraint 'Rack = b, a' --constraint host!=w1 --port HTTP
--port admin --on-partition replace --partition-delay 90s --image ./x.sif --launcher podman
--fetch 'https://example.org/a,b.tgz checksum=SHA256:HASH to="my data" extract cache'
--volume data:/input --volume /tmp:/scratch:RW --launcher-option network=host
""".replace("HASH", "AB" * 32)
SERVING_KEYWORDS = {
    "tier": "preferred",
    "dedicated": True,
    "constraints": ["rack=a,b", "host!=w1"],
    "ports": ["http", "admin"],
    "partition_delay": 90,
    "image": "x.sif",
    "launcher": "podman",
    "fetch": {
        "url": "https://example.org/a,b.tgz",
        "checksum": "sha256:" + "ab" * 32,
        "to": "my data",
        "extract": True,
        "cache": True,
    },
    "volumes": ["./data:/input:ro", "/tmp:/scratch:rw"],
    "launcher_options": {"network": "host"},
}


@pytest.mark.parametrize("way", ["keywords", "script", "flags"])
def test_every_way_gives_the_same_ports_and_container(server, client, monkeypatch, tmp_path, way):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LC_CTYPE", "C")
    if way == "keywords":
        client.submit(["true"], **SERVING_KEYWORDS)
    elif way == "script":
        client.submit(script=SERVING_FLAGS.replace("\n-", "\n#XCE -") + "true\n")
    else:
        with pytest.raises(SystemExit, match="0"):
            main(["submit", "--config", str(server.config), *shlex.split(SERVING_FLAGS), "true"])
    spec = server.requests[0].spec
    assert (spec.tier, spec.dedicated, spec.ports) == (Tier.PREFERRED, True, ("http", "admin"))
    assert spec.constraints == (Constraint("host", ("w1",), True), Constraint("rack", ("a", "b")))
    assert (spec.on_partition, spec.partition_delay_ms) == (OnPartition.REPLACE, 90_000)
    assert spec.fetch == (Fetch(**SERVING_KEYWORDS["fetch"]),)
    assert spec.container == Container(
        f"{tmp_path}/x.sif",
        "podman",
        (Volume(bytes(tmp_path / "data"), b"/input"), Volume(b"/tmp", b"/scratch", True)),
        (Label("network", "host"),),
    )


def test_a_registrys_image_stays_as_it_is_and_an_empty_one_undoes_a_scripts(server, client):
    client.submit(["true"], image="library/debian:12")
    client.submit(script="#XCE --image a.sif --volume /data\ntrue", image="")
    for unset in ({"command": ["true"]}, {"script": "true", "volumes": "/data"}):
        with pytest.raises(InvalidInput, match="The image is empty"):
            client.submit(image="", **unset)
    containers = [request.spec.container for request in server.requests]
    assert containers == [Container("library/debian:12"), None]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tier": "gold"}, "preemptible, preferred, revocable"),
        ({"constraints": "rack"}, "as in rack=a,b"),
        ({"constraints": "rack=a,"}, "not a constraint"),
        ({"ports": 8080}, "The cluster chooses the numbers"),
        ({"on_partition": "wait", "partition_delay": "1m"}, "for the policy `replace`"),
        ({"fetch": "https://example.org/a b"}, "%20"),
        ({"fetch": "https://example.org/a to"}, "to=VALUE"),
        ({"fetch": {"to": "x"}}, "has no URL"),
        ({"volumes": "/a:/b"}, "Give an image"),
        ({"image": "x", "volumes": "/a:b"}, "not a volume"),
        ({"image": "x", "volumes": "/a:/b:wr"}, "ro or rw"),
    ],
)
def test_bad_ports_and_containers_send_nothing(server, client, options, message):
    with pytest.raises(InvalidInput, match=message):
        client.submit(["true"], **options)
    assert server.requests == []


def test_an_instance_does_not_pass_its_ports_on(server, client, monkeypatch):
    for name in ("XCE_PORT_HTTP", "XCE_SERVICE", "XCE_PORTAL"):
        monkeypatch.setenv(name, "1")
    client.submit(["true"])
    variables = set(server.requests[0].spec.environment.split(b"\0"))
    assert variables & {b"XCE_PORT_HTTP=1", b"XCE_SERVICE=1", b"XCE_PORTAL=1"} == {b"XCE_PORTAL=1"}


def test_no_partition_delay_at_all_is_not_the_default_one():
    assert parse_options({"partition_delay": "0s"}) == {"partition_delay_ms": 1}
