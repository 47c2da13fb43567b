"""Jobs that read from a pipe or a terminal."""

import os

import psutil

from tests.worker.rig import pid_in, until
from tests.worker.test_batch_jobs import SAVES, checkpoint
from xce.model import limits
from xce.model.attempts import Ending
from xce.model.errors import Status
from xce.model.jobs import Input
from xce.model.messages import Stream
from xce.model.task_messages import WriteInput
from xce.model.worker_messages import AdjustAttempt


def write(worker, attempt, *arguments, **fields):
    request = WriteInput(attempt.job_id, attempt.number, *arguments, **fields)
    return worker.primary.answer_to(worker.primary.send(request))


class Terminal:
    def __init__(self, worker, attempt):
        self.worker, self.attempt, self.offset, self.screen = worker, attempt, 0, b""

    def type(self, keys, expected=b"", **fields):
        self.offset = write(self.worker, self.attempt, self.offset, keys, **fields).offset
        seen = len(self.screen)
        while expected not in self.screen[seen:]:
            data = self.worker.read(self.attempt, offset=len(self.screen)).data
            assert data, self.screen
            self.screen += data


def test_a_pipe_holds_back_a_sender_and_passes_every_byte_once(worker, tmp_path):
    os.mkfifo(tmp_path / "gate")
    attempt = worker.shell("cat gate; cat", input=Input.PIPE)
    data, offset, is_open = os.urandom(600_000), 0, False
    while offset < len(data):
        start = max(0, offset - 10)
        end = start + limits.INPUT_CHUNK_BYTES
        offset = write(worker, attempt, start, data[start:end], end >= len(data)).offset
        if offset < min(end, len(data)) and not is_open:
            (tmp_path / "gate").write_bytes(b"")
            is_open = True
    assert is_open and worker.output(attempt) == data


def test_input_that_nothing_reads_is_dropped_or_refused(worker, tmp_path):
    deaf = worker.shell("exec <&-; echo $$ > pid; exec sleep 600", input=Input.PIPE)
    plain = worker.start("sleep", "600")
    pid_in(tmp_path / "pid")
    for offset in range(0, 600_000, 60_000):
        assert write(worker, deaf, offset, bytes(60_000)).offset == offset + 60_000
    assert write(worker, plain, 0, b"x").status is Status.INVALID
    for attempt in (deaf, plain):
        worker.stop(attempt)
        assert worker.result(attempt).ending is Ending.STOPPED


def test_a_terminal_job_is_started_like_any_other(worker, tmp_path):
    fields = {"input": Input.TERMINAL, "umask": 0o027}
    attempt = worker.shell("pwd; umask >&2; ls -1 /proc/$$/fd; seq 20000", **fields)
    lines = [str(tmp_path), "0027", *map(str, range(3)), *map(str, range(1, 20_001))]
    assert worker.output(attempt).decode().split("\r\n") == [*lines, ""]
    assert worker.output(attempt, Stream.STDERR) == b""
    missing = worker.start("./missing", **fields)
    assert (worker.result(missing).ending, worker.result(missing).exit_code) == (
        Ending.NOT_STARTED,
        127,
    )
    assert b"no such file" in worker.output(missing)


def test_a_shell_has_job_control_and_it_and_checkpoints_outlive_the_agent(rig, tmp_path):
    rig.start_agent()
    attempt = rig.start(
        "bash",
        "--norc",
        "-i",
        input=Input.TERMINAL,
        environment=b"PS1=<ready>\0PATH=/usr/bin:/bin\0HISTFILE=\0",
    )
    terminal = Terminal(rig, attempt)
    terminal.type(b"", b"<ready>")
    terminal.type(b"stty size\n", b"31 97", rows=31, columns=97)
    terminal.type(b"sh -c 'echo $$ > sleeper; exec sleep 600'\n")
    sleeper = psutil.Process(pid_in(tmp_path / "sleeper"))
    saver = rig.shell(SAVES.format(":"))
    pid_in(tmp_path / "pid")
    report = checkpoint(rig, saver, 1)

    rig.kill_agent()
    rig.start_agent()
    assert checkpoint(rig, saver, 1) == report
    rig.stop(saver)
    assert rig.output(saver) == b"saved\n"
    for suspended in (True, False):
        rig.primary.send(AdjustAttempt(1, attempt.job_id, 1, suspended, 0))
        until(lambda wanted=suspended: (sleeper.status() == psutil.STATUS_STOPPED) == wanted)
    terminal.type(b"\x1a", b"<ready>")
    assert terminal.screen.count(b"Stopped") == 1
    terminal.type(b"fg\n")
    until(lambda: sleeper.status() != psutil.STATUS_STOPPED)
    terminal.type(b"\x03", b"<ready>")
    terminal.type(b"echo code $?\n", b"code 130")
    terminal.type(b"", is_end=True)
    assert rig.result(attempt).ending is Ending.EXITED
