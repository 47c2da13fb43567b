"""The keeper's decisions about fetches and containers, and the command lines that it builds."""

import os

import pytest

from tests.worker.test_keeper_core import A, Host
from xce.model.attempts import Ending
from xce.model.launch import Container, Fetch, FetchLimits, Launcher, Volume
from xce.model.messages import Stream
from xce.model.tiers import Tier
from xce.model.values import Label
from xce.worker.core.keeper_effects import Deliver, Kill, Spawn, SpawnCleanUp, SpawnFetch, SpawnHook
from xce.worker.core.keeper_messages import Contacted, EndAll, Launch, Signal, Start, Stop
from xce.worker.core.run import CLEAN_UP_MS
from xce.worker.keeper import containers

BOXED = Launch(container=Container("image"), launcher=Launcher("podman", runtime="podman"))
FILES = (Fetch("file:/a"), Fetch("file:/b"))


def begun(*messages):
    host = Host()
    for message in messages:
        host.core.on_message(message, 0)
    return host, host.sync()


def test_the_steps_come_in_order_and_signals_wait_for_the_jobs_own():
    start = Start(A, BOXED, pre_exec=(b"pre",), post_exec=(b"post",), fetch=FILES)
    host, effects = begun(start)
    assert host.core.on_message(Signal(A, 1, 10), 0) == []
    for exit_code in (0, 0, 0, 7, 125):
        effects += host.core.on_exited(A, exit_code, 0, 0)
    assert effects == [
        *(SpawnFetch(A, BOXED, each, FetchLimits()) for each in FILES),
        SpawnHook(A, BOXED, b"pre"),
        Spawn(A, BOXED),
        Deliver(A, 10),
        SpawnCleanUp(A, BOXED),
        SpawnHook(A, BOXED, b"post", 7),
    ]
    result = host.end(A)
    assert (result.ending, result.exit_code, result.post_exit_code) == (Ending.EXITED, 7, 0)


def test_a_fetcher_that_dies_without_a_word_fails_the_job_and_not_the_host():
    host, _ = begun(Start(A, BOXED, fetch=FILES))
    host.core.on_exited(A, 0, 0, 0)
    host.core.on_exited(A, 137, 9, 0)
    (result,) = host.sync()[0].message.results
    assert (result.ending, result.exit_code) == (Ending.NOT_STARTED, 1)
    assert result.detail == "can't fetch file:/b: the process that fetched it ended with code 137"


def test_only_its_own_time_limit_cuts_the_removal_of_a_container_short():
    start = Start(A, BOXED, needs_lease=True, post_exec=(b"post",))
    host, _ = begun(Contacted(1, 0, 1000), start)
    assert host.core.on_exited(A, 3, 0, 0) == [SpawnCleanUp(A, BOXED)]
    assert host.core.on_message(Stop(A, 0), 0) == host.core.on_timer(1000) == []
    assert host.core.on_message(EndAll(), 1000) == []
    assert host.core.next_deadline() == CLEAN_UP_MS
    host.core.on_timer(CLEAN_UP_MS)
    assert host.core.on_timer(2 * CLEAN_UP_MS) == [Kill(A)]
    result = host.end(A)
    assert (result.ending, result.exit_code) == (Ending.EXITED, 3)


@pytest.mark.parametrize(
    ("runtime", "gpus"), [("apptainer", b"--nv"), ("podman", b"--device=nvidia.com/gpu=all")]
)
def test_gpus_are_passed_only_to_a_job_that_has_some_and_no_value_is_on_show(runtime, gpus):
    launcher = Launcher("any", runtime=runtime, program="true")
    for has_gpus in (False, True):
        environment = {b"TOKEN": b"secret"}
        box = containers.Box(launcher, Container("i"), b"n", b"/", environment, 0, False, has_gpus)
        words, variables = containers.run_command(box, [b"job"], ())
        assert (gpus in words) == has_gpus and words[-3:] == [b"--", b"i", b"job"]
        assert b"secret" not in b" ".join(words) and variables[b"TOKEN"] == b"secret"


def test_a_sites_own_launcher_gets_users_text_as_it_is(worker, tmp_path):
    launcher = Launcher(
        "own",
        command=("printf", "%s|", "i={image}", "{parameters}", "{volumes}", "{command}"),
        mount=("ro", "{target}"),
        mount_writable=("rw", "{target}"),
        clean_up=("sh", "-c", 'echo "$0" >&2; echo hidden', "{name}"),
    )
    volumes = (Volume(b"/dev/null", b"/a {source}"),)
    container = Container("{name} $(id)", "own", volumes, (Label("a", "b c"), Label("flag")))
    job = worker.start("{image}", "x y", container=container, order={"launcher": launcher})
    output = worker.output(job).decode()
    assert output.startswith("i={name} $(id)|--a=b c|--flag|ro|/a {source}|")
    assert f"|rw|{tmp_path}|" in output and output.endswith("|{image}|x y|")
    assert worker.output(job, Stream.STDERR).startswith(b"xce-%d-1-" % job.job_id)


@pytest.mark.parametrize(
    ("launcher", "source", "words"),
    [
        (None, b"/", "cluster.toml has dropped the job's launcher"),
        (Launcher("a", runtime="podman", program="/no/such"), b"/", "needs '/no/such', which"),
        (Launcher("a", runtime="podman"), b"/no/such", "can't use '/no/such' as a volume"),
    ],
)
def test_a_container_that_cannot_start_is_no_host_fault(worker, tmp_path, launcher, source, words):
    container = Container("image", volumes=(Volume(source, b"/a"),))
    job = worker.shell("touch ran", container=container, order={"launcher": launcher})
    result = worker.result(job)
    assert result.ending is Ending.NOT_STARTED and words in result.detail
    assert not os.listdir(tmp_path)


def test_a_services_variables_reach_its_instance(worker):
    environment = b"XCE_SERVICE=web\0XCE_INSTANCE=2\0XCE_HOST=h\0XCE_PORT_HTTP=80\0"
    text = "echo $XCE_SERVICE $XCE_INSTANCE $XCE_HOST $XCE_PORT_HTTP"
    job = worker.shell(text, environment=environment, tier=Tier.REVOCABLE)
    assert worker.output(job) == b"web 2 h 80\n"
