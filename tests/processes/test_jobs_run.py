"""`xce run` behaves like the command that it runs."""

import signal
import subprocess

import pytest

from tests.processes.cluster import XCE


@pytest.fixture
def start(cluster):
    started = []

    def start_run(*arguments):
        # A test run in the background inherits an ignored SIGINT, which `xce run` would respect.
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(
            subprocess.Popen([*XCE, "run", *arguments], env=cluster.environment(), **pipes)
        )
        signal.signal(signal.SIGINT, previous)
        return started[-1]

    yield start_run
    for process in started:
        process.kill()
        with process:
            pass


def last_job(cluster):
    client = cluster.client()
    return client.wait(client.jobs(all=True)[-1])


def test_streams_and_exit_code_are_the_jobs_own(cluster):
    line = r"printf 'out\377'; printf err >&2; exit 42"
    done = cluster.xce("run", "--shell", line, code=42, text=False)
    assert (done.stdout, done.stderr) == (b"out\xff", b"err")


def test_closed_streams_do_no_harm(cluster):
    command = [*XCE, "run", "--shell", "echo out; echo err >&2; exit 42"]
    closing = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"]
    assert subprocess.call([*closing, *command], env=cluster.environment()) == 42


def test_every_attempts_output_is_shown(cluster):
    line = "echo $XCE_ATTEMPT; [ $XCE_ATTEMPT = 3 ]"
    assert cluster.xce("run", "--retries", 2, "--shell", line).stdout == "1\n2\n3\n"


def test_an_ending_that_the_program_cannot_report_is_explained(cluster):
    assert "command not found" in cluster.xce("run", "no-such-program", code=127).stderr
    assert "time limit" in cluster.xce("run", "--time", "50ms", "sleep", 600, code=143).stderr


def test_ctrl_c_reaches_the_job(start):
    process = start("--shell", "trap 'echo caught; exit 7' INT; echo ready; sleep 600 & wait")
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(signal.SIGINT)
    assert (process.stdout.read(), process.stderr.read(), process.wait()) == (b"caught\n", b"", 7)


def test_a_second_ctrl_c_cancels_a_job_that_outlives_the_first(cluster, start):
    process = start("--shell", "trap 'echo no' INT; echo ready; while :; do sleep 600 & wait; done")
    for line in (b"ready\n", b"no\n"):
        assert process.stdout.readline() == line
        process.send_signal(signal.SIGINT)
    assert process.wait() == 143
    assert last_job(cluster).state == "cancelled"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_waiting_job_says_why_and_is_cancelled_by_a_signal(cluster, start, number):
    process = start("--cpus", "64", "true")
    notice = process.stderr.readline()
    assert b"is pending: " in notice
    assert b"CPU" in notice
    process.send_signal(number)
    assert process.wait() == 128 + number
    job = last_job(cluster)
    assert (job.state, job.attempt) == ("cancelled", 0)


def test_a_closed_pipe_cancels_the_job(cluster, start):
    process = start("--shell", "while :; do echo y; sleep 0.01; done")
    assert process.stdout.readline() == b"y\n"
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (141, b"")
    assert last_job(cluster).state == "cancelled"
