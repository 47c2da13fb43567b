"""Signals, stops, and the end of a job's whole process tree."""

import os
import signal

import pytest

from tests.worker.rig import is_alive, pid_in, until
from xce.model.attempts import Ending
from xce.model.worker_messages import SignalAttempt

SLEEPER = "/bin/sh -c 'echo $$ > {0}; exec sleep 600'"
AWAIT = "until test -s {0}; do sleep 0.01; done"


def leaving(prefix, name="pid"):
    """Shell text that orphans a process, and goes on once that has written its pid."""
    return f"({prefix} {SLEEPER.format(name)} &); {AWAIT.format(name)}"


@pytest.mark.parametrize("prefix", ["", "setsid", "env -i", "env -i setsid"])
def test_what_a_job_leaves_is_gone_before_its_result(worker, tmp_path, prefix):
    result = worker.result(worker.shell(leaving(prefix)))
    assert (result.ending, result.exit_code) == (Ending.EXITED, 0)
    assert not is_alive(pid_in(tmp_path / "pid"))


def test_a_daemon_that_is_caught_in_its_exec_is_still_found(worker, tmp_path):
    bystander = worker.start("sleep", "600")
    # Each daemon spends its life in execs, which a large environment makes slow.
    environment = b"PATH=/usr/bin:/bin\0" + b"".join(b"V%d=\0" % at for at in range(5000))
    daemon = "setsid sh -c 'echo $$ > {0}; exec " + "env " * 500 + "sleep 600' & " + AWAIT
    attempts = [worker.shell(daemon.format(at), environment=environment) for at in range(12)]
    for number, attempt in enumerate(attempts):
        worker.result(attempt)
        assert not is_alive(pid_in(tmp_path / str(number)))
    worker.stop(bystander)
    assert worker.result(bystander).ending is Ending.STOPPED


@pytest.mark.parametrize("prefix", ["setsid", "env -i", "env -i setsid"])
def test_one_jobs_end_spares_anothers_daemon(worker, tmp_path, prefix):
    other = worker.shell("echo $$ > other; exec sleep 600")
    pid_in(tmp_path / "other")
    owner = worker.shell(leaving(prefix) + "; echo $$ > ready; exec sleep 600")
    pid_in(tmp_path / "ready")
    worker.stop(other)
    worker.result(other)
    worker.result(worker.shell(leaving("setsid", "third")))
    assert is_alive(pid_in(tmp_path / "pid"))
    worker.stop(owner)
    worker.result(owner)
    assert not is_alive(pid_in(tmp_path / "pid"))


def test_an_unmarked_orphan_goes_with_the_last_job_that_could_own_it(worker, tmp_path):
    earlier = worker.shell("echo $$ > earlier; exec sleep 600")
    pid_in(tmp_path / "earlier")
    worker.result(worker.shell(leaving("env -i setsid")))
    later = worker.start("sleep", "600")
    worker.stop(earlier)
    worker.result(earlier)
    assert not is_alive(pid_in(tmp_path / "pid"))
    worker.stop(later)
    assert worker.result(later).signal in (0, signal.SIGKILL)


def test_a_stop_lets_the_whole_tree_clean_up(worker, tmp_path):
    os.mkfifo(tmp_path / "gate")
    child = "trap 'cat gate; exit' TERM; echo $$ > pid; while :; do sleep 0.01; done"
    attempt = worker.start("sh", "-c", 'setsid sh -c "$0" & echo $$ > first; wait', child)
    pid_in(tmp_path / "pid")
    first = pid_in(tmp_path / "first")
    worker.stop(attempt, grace_ms=600_000)
    until(lambda: not is_alive(first))
    worker.result(worker.shell(leaving("", "other")))  # Longer than any leftovers may linger.
    assert attempt not in worker.primary.results
    (tmp_path / "gate").write_text("cleaned\n")
    result = worker.result(attempt)
    assert (result.ending, result.exit_code) == (Ending.STOPPED, 143)
    assert worker.output(attempt) == b"cleaned\n"


def test_a_job_that_ignores_the_stop_is_killed(worker, tmp_path):
    attempt = worker.shell("trap '' TERM; env -i setsid " + SLEEPER.format("pid") + " & wait")
    pid = pid_in(tmp_path / "pid")
    worker.stop(attempt, grace_ms=50)
    result = worker.result(attempt)
    assert (result.ending, result.exit_code, result.signal) == (Ending.STOPPED, 137, 9)
    assert not is_alive(pid)


def test_a_time_limit_ends_even_a_suspended_job(worker):
    result = worker.result(worker.shell("kill -STOP $$; sleep 600", time_limit_ms=150))
    assert (result.ending, result.signal) == (Ending.TIME_LIMIT, signal.SIGTERM)
    assert result.run_ms >= 150


def test_a_repeated_signal_is_delivered_once(worker, tmp_path):
    attempt = worker.shell(
        "trap '' USR1 USR2; sleep 600 & trap 'echo got' USR1; trap 'exit 5' USR2; "
        "echo $$ > pid; while :; do wait; done; "
    )
    pid_in(tmp_path / "pid")
    worker.primary.send(SignalAttempt(1, attempt.job_id, 1, 1, signal.SIGUSR1))
    assert worker.read(attempt).data == b"got\n"
    worker.primary.send(SignalAttempt(1, attempt.job_id, 1, 1, signal.SIGUSR1))
    worker.primary.send(SignalAttempt(1, attempt.job_id, 1, 2, signal.SIGUSR2))
    result = worker.result(attempt)
    assert (result.ending, result.exit_code, worker.output(attempt)) == (Ending.EXITED, 5, b"got\n")
