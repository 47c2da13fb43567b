"""Health checks on real sockets and processes."""

import asyncio
import os
import pwd
import socket
import threading
from contextlib import suppress

import pytest
import uvloop

from tests.worker.rig import USER, is_alive, pid_in, until
from xce.model.health import CheckHealth, HealthCheck, ReportHealth
from xce.worker.health_command import check_by_command
from xce.worker.health_request import check_by_request

PATIENCE_MS = 60_000
OK = b"HTTP/1.1 200 OK\r\n\r\n"
needs_root = pytest.mark.skipif(bool(os.getuid()), reason="switching users needs root")


def ask(port, path="/health", timeout_ms=PATIENCE_MS, hosts=("127.0.0.1",)):
    check = HealthCheck(port="http", path=path, timeout_ms=timeout_ms)
    return check_by_request(CheckHealth(1, 1, 1, USER, check, port), hosts)


def answered_by(answer, repeats=b"", **options):
    """Return the problem, and the requests that the server got."""
    requests = []

    async def serve(reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError):
            requests.append(await reader.readuntil(b"\r\n\r\n"))
            await reader.read() if answer is None else writer.write(answer)
            while repeats and not writer.is_closing():
                writer.write(repeats * 1000)
                await writer.drain()
                await asyncio.sleep(0)
        writer.close()

    async def run():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            port = server.sockets[0].getsockname()[1]
            return (await ask(port, **options)).replace(str(port), "N")

    return uvloop.run(run()), requests


@pytest.mark.parametrize(
    ("answer", "repeats", "problem"),
    [
        (OK, b"", ""),
        (OK, b"an endless body", ""),
        (b"HTTP/1.0 204\n\n", b"", ""),
        (b"HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\n\r\n", b"", ""),
        (b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK, b"", ""),
        (b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 400 Bad\r\n\r\n", b"", "gave status 400"),
        (b"HTTP/1.1 503 Busy\r\n\r\n", b"", "gave status 503"),
        (b"", b"", "was closed without an answer"),
        (b"SSH-2.0\x1b[2J\r\n", b"", r"gave 'SSH-2.0\x1b[2J', which is not HTTP"),
        (b"", b"no line ends", "gave more than 65536 bytes without a status"),
        (b"", b"HTTP/1.1 100 Continue\r\n\r\n", "gave more than 65536 bytes without a status"),
    ],
)
def test_an_http_check_goes_by_the_status_of_one_request(answer, repeats, problem):
    found, (request,) = answered_by(answer, repeats)
    assert found == (problem and f"GET '/health' on port N {problem}")
    assert request.startswith(b"GET /health HTTP/1.1\r\nHost: 127.0.0.1:")


def test_a_silent_server_passes_a_tcp_check_and_fails_an_http_check():
    assert answered_by(None, path="") == ("", [])
    problem, _ = answered_by(None, timeout_ms=50)
    assert problem == "GET '/health' on port N got no answer within 50ms"


def test_any_of_the_hosts_addresses_will_do():
    with socket.create_server(("127.0.0.2", 0)) as server, socket.socket() as refusing:
        port = server.getsockname()[1]
        refusing.bind(("127.0.0.3", port))
        assert uvloop.run(ask(port, "", hosts=("127.0.0.3", "127.0.0.2"))) == ""
        problem = uvloop.run(ask(port, "", hosts=("127.0.0.3",)))
        assert problem == f"connecting to port {port} failed: Connection refused"


def run(*words, timeout_ms=PATIENCE_MS, user=USER, may_be_root=True, directory="/", **fields):
    check = HealthCheck(tuple(map(os.fsencode, words)), timeout_ms=timeout_ms)
    fields |= {"may_be_root": may_be_root, "directory": os.fsencode(directory)}
    problem = check_by_command(CheckHealth(1, 7, 2, user, check, **fields), "w1", threading.Event())
    return problem.removeprefix("the check's command ")


def test_a_command_has_the_jobs_directory_and_environment_and_nothing_of_the_workers(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("SECRET", "1")
    text = 'cat; echo "$1|$XCE_JOB_ID $XCE_ATTEMPT $XCE_PORT_HTTP|$SECRET$XCE_MARKER" > seen'
    environment = b"XCE_PORT_HTTP=8000\0XCE_MARKER=another\0"
    assert run("sh", "-c", text, "-", "a $b *", directory=tmp_path, environment=environment) == ""
    assert (tmp_path / "seen").read_text() == "a $b *|7 2 8000|\n"


def test_a_failed_command_says_why(tmp_path):
    assert run("sh", "-c", "seq 9000; echo 'no\tdisk' >&2; exit 3") == (
        r"exited with code 3: 'no\tdisk'"
    )
    assert run("yes") == "printed more than 1048576 bytes"
    missing = run("no-such-program")
    assert missing.startswith("exited with code 127") and "no-such-program" in missing
    assert "/gone" in run("true", directory=tmp_path / "gone")


def test_nothing_of_a_command_outlives_its_end_or_its_timeout(tmp_path):
    assert run("sh", "-c", "sleep 600 & echo $! > left", directory=tmp_path) == ""
    until(lambda: not is_alive(pid_in(tmp_path / "left")))

    def times_out():
        text = "sleep 600 & echo $! > late; wait"
        problem = run("sh", "-c", text, directory=tmp_path, timeout_ms=100)
        assert problem == "did not finish within 100ms"
        return (tmp_path / "late").exists() and (tmp_path / "late").read_text()

    pid = int(until(times_out))
    until(lambda: not is_alive(pid))


@needs_root
def test_a_command_has_only_its_owners_rights(tmp_path):
    nobody = pwd.getpwnam("nobody")
    said = run("sh", "-c", "echo $(id -ru) $(id -u) $(id -G); exit 1", user="nobody")
    assert said == f"exited with code 1: '{nobody.pw_uid} {nobody.pw_uid} {nobody.pw_gid}'"
    tmp_path.chmod(0o700)
    (tmp_path / "open").mkdir(0o755)
    assert run("true", directory=tmp_path / "open") == ""
    assert "/open" in run("true", user="nobody", directory=tmp_path / "open")
    assert run("true", may_be_root=False) == "can't run as root on this worker"
    assert run("true", user="no-such-user") == "can't run as no-such-user on this worker"


def test_an_agent_reports_a_verdict_and_its_checks_end_with_the_job_or_with_itself(rig):
    def check(attempt, text):
        settings = HealthCheck((b"sh", b"-c", text), timeout_ms=PATIENCE_MS, interval_ms=50)
        directory = os.fsencode(rig.root)
        rig.primary.send(CheckHealth(1, attempt.job_id, 1, USER, settings, 0, b"", directory, True))

    facts = rig.start_agent().facts
    assert (facts.address, facts.first_port, facts.port_count) == ("127.0.0.1", 20_000, 5000)
    ailing = rig.start("sleep", "600", pre_exec=b"sleep 0.2; touch prepared")
    stopped, orphaned = (rig.start("sleep", "600") for _ in range(2))
    check(ailing, b"test -e prepared || touch early; mkdir once 2>/dev/null")
    check(stopped, b"echo $$ > stopped; exec sleep 600")
    check(orphaned, b"echo $$ > orphaned; exec sleep 600")
    until(lambda: len(rig.primary.heard(ReportHealth)) == 2)
    problem = "the check's command exited with code 1"
    assert rig.primary.heard(ReportHealth) == [
        ReportHealth(ailing.job_id, 1, True),
        ReportHealth(ailing.job_id, 1, False, problem),
    ]
    assert not (rig.root / "early").exists()
    first, second = pid_in(rig.root / "stopped"), pid_in(rig.root / "orphaned")
    rig.stop(stopped)
    until(lambda: not is_alive(first))
    assert is_alive(second)
    rig.kill_agent()
    until(lambda: not is_alive(second))
