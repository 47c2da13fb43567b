"""Health checks on real sockets and processes."""

import asyncio
import os
import signal
import socket
from contextlib import suppress

import pytest
import uvloop

from tests.worker.rig import USER, is_alive, pid_in, until
from xce.model.attempts import AttemptId
from xce.model.health import CheckHealth, HealthCheck, ReportHealth
from xce.worker.health_request import check_by_request

PATIENCE_MS = 60_000
OK = b"HTTP/1.1 200 OK\r\n\r\n"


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


def order_check(rig, attempt, *words, **settings):
    settings = {"timeout_ms": PATIENCE_MS, "grace_ms": 0, "failures": 1} | settings
    check = HealthCheck(tuple(map(os.fsencode, words)), **settings)
    rig.primary.send(CheckHealth(1, attempt.job_id, 1, USER, check))


def problem_of(rig, *words, timeout_ms=PATIENCE_MS, **job):
    """The first verdict on a new job, whose next check is far off."""
    attempt = rig.start("sleep", "600", **job)
    order_check(rig, attempt, *words, timeout_ms=timeout_ms, interval_ms=10 * PATIENCE_MS)
    (verdict,) = until(
        lambda: [each for each in rig.primary.heard(ReportHealth) if each.job_id == attempt.job_id]
    )
    return verdict.problem.removeprefix("the check's command ")


def test_a_command_has_the_jobs_directory_and_environment_and_nothing_of_the_workers(rig):
    rig.start_agent(env=os.environ | {"SECRET": "1"})
    text = 'cat; echo "$1|$XCE_JOB_ID $XCE_ATTEMPT $XCE_PORT_HTTP|$SECRET" > seen; echo noise'
    assert problem_of(rig, "sh", "-c", text, "-", "a $b *", environment=b"XCE_PORT_HTTP=80\0") == ""
    assert (rig.root / "seen").read_text() == "a $b *|1 1 80|\n"
    rig.stop(attempt := AttemptId(1, 1))
    assert rig.output(attempt) == b""


def test_a_failed_command_says_why(rig):
    rig.start_agent()
    assert problem_of(rig, "sh", "-c", "seq 9000; echo 'no\tdisk' > /dev/stderr; exit 3") == (
        r"exited with code 3: 'no\tdisk'"
    )
    assert problem_of(rig, "yes") == "printed more than 1048576 bytes: 'y'"
    missing = problem_of(rig, "no-such-program")
    assert missing.startswith("could not start: ") and "no-such-program" in missing


def test_nothing_of_a_command_outlives_its_end_or_its_timeout(rig):
    rig.start_agent()
    text = "setsid sh -c 'echo $$ > left; exec sleep 600' & until [ -s left ]; do :; done"
    assert problem_of(rig, "sh", "-c", text) == ""
    assert not is_alive(pid_in(rig.root / "left"))

    def times_out():
        text = "setsid sleep 600 & echo $! > late; wait"
        assert problem_of(rig, "sh", "-c", text, timeout_ms=100) == "did not finish within 100ms"
        return (rig.root / "late").exists() and (rig.root / "late").read_text()

    pid = int(until(times_out))
    until(lambda: not is_alive(pid))


def test_an_agent_reports_a_verdict_and_its_checks_end_with_the_job_or_the_keeper(rig):
    def check(attempt, text):
        order_check(rig, attempt, "sh", "-c", text, interval_ms=50, grace_ms=60_000, failures=3)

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
    os.kill(rig.keeper_pid(), signal.SIGKILL)
    until(lambda: not is_alive(second))
    until(lambda: len(rig.primary.joins) > 1)
    assert problem_of(rig, "true") == ""


def test_a_new_agent_takes_over_the_check_that_is_running(rig):
    rig.start_agent()
    os.mkfifo(rig.root / "gate")
    words = ("sh", "-c", "echo $$ >> began; cat gate; exit 4")
    order_check(rig, attempt := rig.start("sleep", "600"), *words)
    pid = pid_in(rig.root / "began")
    rig.kill_agent()
    rig.start_agent()
    order_check(rig, attempt, *words)
    assert problem_of(rig, "true") == ""  # So the order before it has reached the keeper.
    assert pid_in(rig.root / "began") == pid
    (rig.root / "gate").write_text("through")
    problem = "the check's command exited with code 4: 'through'"
    until(
        lambda: ReportHealth(attempt.job_id, 1, False, problem) in rig.primary.heard(ReportHealth)
    )
