"""Elements, tasks, hooks, suspension, usage and checkpoints, on real processes."""

import os
import signal
import sys

import psutil

from tests.worker.rig import is_alive, pid_in, until
from xce.model.attempts import AttemptId, Checkpoint, Ending, HostSlice
from xce.model.job_ids import element_id
from xce.model.limits import MIB
from xce.model.messages import Stream
from xce.model.site import CheckpointMethod
from xce.model.worker_messages import (
    AdjustAttempt,
    CheckpointAttempt,
    ReportCheckpoint,
    ReportUsage,
)
from xce.worker import layout

IDLE = "while :; do sleep 0.01; done"
SAVES = f"trap 'echo saved; touch $XCE_CHECKPOINT_DIR/done; {{}}' USR1; echo $$ > pid; {IDLE}"
SIGNAL = CheckpointMethod("signal")


def python(worker, text, **fields):
    return worker.start(sys.executable, "-S", "-c", "import os, signal\n" + text, **fields)


def live(worker, attempt):
    reports = reversed(worker.primary.heard(ReportUsage))
    usages = (each for report in reports for each in report.usages)
    return next((each.usage for each in usages if each.attempt == attempt), None)


def checkpoint(worker, attempt, serial, method=SIGNAL):
    def reports():
        heard = worker.primary.heard(ReportCheckpoint)
        return [each for each in heard if (each.job_id, each.serial) == (attempt.job_id, serial)]

    known = len(reports())
    worker.primary.send(CheckpointAttempt(1, attempt.job_id, attempt.number, serial, method))
    return until(lambda: reports()[known:])[0]


def test_an_element_and_its_task_know_their_places(worker, tmp_path):
    job, task = AttemptId(element_id(9000, 3), 1), AttemptId(element_id(9000, 3), 1, 4)
    hosts = (HostSlice("w0", ""), HostSlice("w1", "", 2))
    text = (
        "echo $XCE_JOB_ID $XCE_ARRAY_ID $XCE_ARRAY_INDEX $XCE_JOB_NAME $XCE_QUEUE $XCE_JOB_SET "
        "$XCE_CPUS $XCE_TASKS $XCE_HOSTS $XCE_TASK_RANK $XCE_TASK_COUNT; cat $XCE_HOSTFILE"
    )
    fields = {"name": "é", "queue": "q", "job_set": "s", "millicpus": 1500}
    worker.shell(text, attempt=job, order={"hosts": hosts}, output=b"%j_%J_%A_%I_%a", **fields)
    worker.shell(text, attempt=task, order={"hosts": hosts, "rank": 0, "size": 2}, **fields)
    expected = "9000.3 9000 3 é q s 1.5 3 w0:1,w1:2{}\nw0 slots=1\nw1 slots=2\n"
    assert worker.output(job).decode() == expected.format("")
    assert worker.output(task).decode() == expected.format(" 0 2")
    assert (tmp_path / "9000.3_9000_9000_3_3").exists()
    assert worker.result(task).usage.pids[0] == live(worker, task).pids[0]
    assert not list((worker.data_dir / "tmp").glob("9000.*"))
    for attempt in (job, task, AttemptId(5, 6)):
        assert layout.attempt_named(layout.name_of(attempt) + ".out") == attempt


def test_a_job_cannot_spoil_the_next_ones_host_file(worker):
    worker.result(worker.shell("chmod u+w $XCE_HOSTFILE; echo more >> $XCE_HOSTFILE"))
    assert worker.output(worker.shell("cat $XCE_HOSTFILE")) == b"w1 slots=1\n"


def test_hooks_share_the_jobs_directory_environment_and_output(worker, tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    attempt = worker.shell(
        "cat $TMPDIR/note; exit 3",
        environment=b"PATH=/usr/bin:/bin\0A=b\0XCE_EXIT_CODE=9\0",
        output=b"log",
        pre_exec=b"echo pre $A $XCE_EXIT_CODE; echo job > $TMPDIR/note",
        post_exec=b"echo post $XCE_EXIT_CODE; exit 5",
        order={"queue_pre_exec": b"ls log", "queue_post_exec": b"ls $TMPDIR; exit 6"},
    )
    result = worker.result(attempt)
    assert (result.ending, result.exit_code, result.post_exit_code) == (Ending.EXITED, 3, 5)
    assert worker.output(attempt) == b"log\npre b\njob\npost 3\nnote\n"

    failed = worker.shell("echo job", pre_exec=b"echo no >&2; exit 7", post_exec=b"echo post")
    assert (worker.result(failed).ending, worker.result(failed).exit_code) == (
        Ending.PRE_EXEC_FAILED,
        7,
    )
    assert (worker.output(failed), worker.output(failed, Stream.STDERR)) == (b"", b"no\n")
    astray = worker.shell("true", pre_exec=b"true", directory=b"/missing")
    assert worker.result(astray).ending is Ending.NOT_STARTED


def test_suspension_reaches_every_process_and_a_stop_still_lets_them_clean_up(worker, tmp_path):
    attempt = worker.shell(
        "(setsid sh -c 'echo $$ > daemon; exec sleep 600' &); sleep 600 & echo $! > child; "
        "trap 'echo cleaned; exit' TERM; echo $$ > first; wait"
    )
    processes = [psutil.Process(pid_in(tmp_path / name)) for name in ("daemon", "child", "first")]
    for suspended in (True, False, True):
        worker.primary.send(AdjustAttempt(1, attempt.job_id, 1, suspended, 0))
        wanted = {psutil.STATUS_STOPPED if suspended else psutil.STATUS_SLEEPING}
        until(lambda wanted=wanted: {each.status() for each in processes} == wanted)
    worker.stop(attempt, grace_ms=600_000)
    assert (worker.output(attempt), worker.result(attempt).ending) == (b"cleaned\n", Ending.STOPPED)


def test_a_short_jobs_usage_is_its_own(worker):
    tiny = worker.result(worker.start("true")).usage
    assert tiny.peak_memory_bytes < 8 * MIB and len(tiny.pids) == 1
    attempt = python(
        worker,
        "import time; data = b'x' * (64 << 20); print(os.getpid())\n"
        "while time.process_time() < 0.06: pass",
    )
    usage = worker.result(attempt).usage
    assert usage.pids == (int(worker.output(attempt)),) and usage.memory_bytes == 0
    assert usage.cpu_ms >= 60 and 64 * MIB < usage.peak_memory_bytes < 96 * MIB


def test_memory_is_counted_once_and_limited_over_the_job_and_its_tasks(worker):
    fields = {"memory_bytes": 40 * MIB, "order": {"hosts": (HostSlice("w1", "", 2),)}}
    holder = "data = b'x' * (44 << 20)\n{}signal.pause()"
    job = python(worker, holder.format("os.fork(); os.fork()\n"), **fields)
    until(lambda: (usage := live(worker, job)) and len(usage.pids) == 4 and usage.cpu_ms)
    until(lambda: 44 * MIB < live(worker, job).memory_bytes < 80 * MIB)
    assert job not in worker.primary.results

    task = python(worker, holder.format(""), attempt=AttemptId(job.job_id, 1, 1), **fields)
    for result in map(worker.result, (job, task)):
        assert (result.ending, result.signal) == (Ending.MEMORY_LIMIT, signal.SIGKILL)
        assert "where it may use 80M" in result.detail
    assert worker.result(job).usage.peak_memory_bytes > 44 * MIB


def test_a_mapped_file_does_not_count_against_a_polled_limit(rig):
    (worker := rig).start_agent(env=os.environ | {"XCE_CGROUPS": "off"})
    attempt = python(
        worker,
        # /var/tmp is on a disk, where /tmp may be memory, whose pages do count.
        "import mmap; file = os.open('/var/tmp', os.O_TMPFILE | os.O_RDWR)\n"
        "os.truncate(file, 48 << 20); pages = mmap.mmap(file, 0); pages[::4096]; signal.pause()",
        memory_bytes=32 * MIB,
    )
    until(lambda: (usage := live(worker, attempt)) and usage.memory_bytes > 48 * MIB)
    worker.stop(attempt)
    assert worker.result(attempt).ending is Ending.STOPPED


def test_a_signalled_job_is_checkpointed_even_if_it_exits_and_restarts_from_there(worker, tmp_path):
    attempt = worker.shell(SAVES.format("exit"))
    pid_in(tmp_path / "pid")
    report = checkpoint(worker, attempt, 1)
    directory = os.fsencode(tmp_path / f".xce-checkpoints/{attempt.job_id}")
    assert (report.directory, report.problem) == (directory, "")
    assert worker.output(attempt) == b"saved\n"

    order = {
        "restart": Checkpoint(1, "own", "u", directory=directory),
        "method": CheckpointMethod("own", restart="echo $XCE_RESTART; ls $XCE_CHECKPOINT_DIR"),
    }
    again = worker.shell("echo afresh", attempt=AttemptId(attempt.job_id, 2), order=order)
    assert worker.output(again) == b"1\ndone\n"


def test_a_signalled_checkpoint_that_fails_says_why_and_spares_the_job(worker, tmp_path):
    attempt = worker.shell(f"trap : USR2; echo $$ > pid; {IDLE}")
    pid = pid_in(tmp_path / "pid")
    assert "does not handle SIGUSR1" in checkpoint(worker, attempt, 1).problem
    assert not (tmp_path / ".xce-checkpoints").exists()
    stale = tmp_path / f".xce-checkpoints/{attempt.job_id}/done"
    stale.parent.mkdir(parents=True)
    stale.touch()
    hasty = CheckpointMethod("hasty", signal=int(signal.SIGUSR2), timeout_ms=60)
    assert "60ms has passed, and there is no" in checkpoint(worker, attempt, 2, hasty).problem
    assert is_alive(pid)
    worker.stop(attempt)


def test_a_checkpoint_command_runs_beside_the_job(worker, tmp_path):
    attempt = worker.shell("sleep 600 & echo $! > child; echo $$ > pid; wait")
    pid, child = pid_in(tmp_path / "pid"), pid_in(tmp_path / "child")

    def run(serial, text, **fields):
        method = CheckpointMethod("site", text, directory="saved", **fields)
        return checkpoint(worker, attempt, serial, method)

    assert "exited with code 4" in run(1, "exit 4").problem
    assert "was killed" in run(2, "exec sleep 600", timeout_ms=20).problem
    assert is_alive(pid) and is_alive(child)
    report = run(
        3,
        "kill -KILL $XCE_JOB_PIDS; while kill -0 $XCE_JOB_PID; do sleep 0.01; done; "
        "echo $XCE_JOB_PIDS > $XCE_CHECKPOINT_DIR/image",
    )
    assert (report.directory, report.problem) == (
        os.fsencode(tmp_path / f"saved/{attempt.job_id}"),
        "",
    )
    assert (tmp_path / f"saved/{attempt.job_id}/image").read_text() == f"{pid} {child}\n"
    assert worker.result(attempt).signal == signal.SIGKILL


def test_a_worker_that_lacks_its_own_directories_is_at_fault(worker):
    for place in ("tmp", "spool"):
        (worker.data_dir / place).rename(worker.data_dir / "aside")
        try:
            result = worker.result(worker.start("true"))
        finally:
            (worker.data_dir / "aside").rename(worker.data_dir / place)
        assert result.ending is Ending.HOST_FAULT and "could not prepare" in result.detail
