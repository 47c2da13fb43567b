"""`xce run` behaves like the command that it runs."""

import hashlib
import os
import random
import signal
import subprocess
import termios

import psutil
import pytest

from tests.processes.cluster import XCE, wait_for
from tests.processes.terminal import RUN, Terminal
from xce.cli.feeder import REPLAY_BYTES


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


def test_every_attempt_gets_the_whole_input_and_its_output_is_shown(cluster):
    data = random.Random(1).randbytes(700_000)
    line = "echo $XCE_ATTEMPT $(sha256sum); [ $XCE_ATTEMPT = 2 ]"
    done = cluster.xce("run", "--retries", 1, "--shell", line, input=data, text=False)
    digest = hashlib.sha256(data).hexdigest()
    assert done.stdout.decode() == f"1 {digest} -\n2 {digest} -\n"


def test_a_retry_never_runs_on_part_of_the_input(cluster):
    data = bytes(REPLAY_BYTES + 1)
    done = cluster.xce(
        "run", "--retries=1", "--shell", "wc -c; false", input=data, text=False, code=1
    )
    assert done.stdout.split() == [b"%d" % len(data)]
    assert b"can't be sent twice" in done.stderr
    assert last_job(cluster).state == "cancelled"


def test_endless_input_ends_with_a_job_that_stops_reading(cluster):
    with open("/dev/zero", "rb") as zeros:
        assert cluster.xce("run", "head", "-c", 3, stdin=zeros).stdout == "\0\0\0"


def test_the_end_of_piped_input_reaches_a_terminal(cluster):
    assert (
        "words: 2"
        in cluster.xce("run", "--pty", "--shell", "echo words: $(wc -w)", input="a b").stdout
    )


def test_an_array_is_refused_with_a_hint(cluster):
    done = cluster.xce("run", "--script", "-", input="#XCE --array 1-3\ntrue\n", code=2)
    assert "xce submit --array" in done.stderr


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
    assert b"no known host could ever run it" in process.stderr.readline()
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


@pytest.fixture
def terminal(cluster, tmp_path):
    opened = Terminal(cluster, tmp_path)
    yield opened
    opened.close()


def test_a_shell_gets_sizes_and_every_key_once_through_a_failover(cluster, terminal, tmp_path):
    terminal.open_remote_shell("--retries 1")
    assert not terminal.is_as_it_was()
    terminal.type("stty size\r")
    terminal.expect("31 101")
    terminal.type(
        """sh -c 'trap "stty size" WINCH; echo $((6 * 7)); while :; do sleep 0.02; done'\r"""
    )
    terminal.expect("42\r\n")
    termios.tcsetwinsize(terminal.window, (40, 120))
    terminal.expect("40 120")
    terminal.type("\x03")
    terminal.expect("job1> ")

    terminal.type("cat > typed\r")
    primary = cluster.primary()
    for number in range(300):
        terminal.type(f"{number}\r")
        if number == 100:
            terminal.expect("\n50\r\n")
        if number == 200:
            cluster.kill(primary)
    terminal.type("\x04")
    terminal.expect("job1> ")
    cluster.start_controller(primary)
    assert (tmp_path / "typed").read_text().split() == [str(number) for number in range(300)]

    terminal.type("exit 3\r")
    terminal.expect("job2> ")
    terminal.type("stty size; exit 9\r")
    terminal.expect("40 120")
    terminal.expect("code 9.")
    assert terminal.is_as_it_was()


@pytest.mark.parametrize("cause", ["hangup", "sigterm"])
def test_the_job_ends_with_its_user(cluster, terminal, cause):
    terminal.open_remote_shell()
    client = cluster.client()
    job = client.jobs()[-1]
    if cause == "hangup":
        terminal.hang_up()
    else:
        psutil.Process(terminal.shell.pid).children()[0].send_signal(signal.SIGTERM)
        terminal.expect("local> ")
        assert terminal.is_as_it_was()
    job = client.wait(job, timeout=60)
    assert job.state == "cancelled"
    assert job.signal != signal.SIGKILL  # Which a shell that got only SIGTERM would have needed.


def test_in_the_background_it_leaves_what_is_typed_alone(terminal, tmp_path):
    terminal.type(f"{RUN} --shell 'echo up$XCE_ATTEMPT; read word; echo got $word' &\n")
    terminal.expect("up1")
    # The second line lies unread, where a reader in the background would find it.
    terminal.type("while [ ! -e go ]; do sleep 0.01; done; read word; echo kept $word\nthis\n")
    terminal.expect("this")
    (tmp_path / "go").touch()
    terminal.expect("kept this")
    terminal.type("jobs; fg\n")
    terminal.expect("Running")
    wait_for(lambda: os.tcgetpgrp(terminal.window) != terminal.shell.pid)
    terminal.type("that\n")
    terminal.expect("got that")
