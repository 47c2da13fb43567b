"""What a job is given, and what is said of one that can't start."""

import os
import pwd
import sys
from pathlib import Path

import pytest

from tests.worker.rig import until
from xce.model.attempts import Ending
from xce.model.messages import Stream


def program(path, text, mode=0o755):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text)
    path.chmod(mode)


def variables(worker, **fields):
    listing = worker.output(worker.start("/usr/bin/env", "-0", **fields))
    return dict(entry.split(b"=", 1) for entry in listing.split(b"\0")[:-1])


def test_arguments_and_directory_arrive_byte_for_byte(worker, tmp_path):
    directory = os.fsencode(tmp_path) + b"/odd \xff\n"
    os.mkdir(directory)
    arguments = [b"", b"two words", b"\xff\xfe", b"a\nb", b"$HOME*", b"-n"]
    assert worker.output(worker.start("printf", "[%s]", *arguments)) == b"".join(
        b"[%s]" % each for each in arguments
    )
    assert worker.output(worker.start("pwd", directory=directory)) == directory + b"\n"


def test_the_environment_is_the_jobs_own(worker):
    given = b"A=\xff\n=x\0EMPTY=\0XCE_JOB_ID=0\0XCE_ARRAY_INDEX=7\0XCE_MARKER=old\0TMPDIR=/x\0"
    given += b"XCE_TASK_RANK=3\0XCE_RESTART=1\0XCE_JOB_SET=old\0CUDA_VISIBLE_DEVICES=0\0"
    found = variables(worker, environment=given + b"XCE_CONFIG=kept\0PATH=/bin:/usr/bin\0")
    assert found.pop(b"XCE_MARKER") != b"old"
    assert int(found.pop(b"XCE_JOB_ID")) > 0
    assert found.pop(b"TMPDIR").startswith(os.fsencode(worker.data_dir))
    assert found.pop(b"CUDA_VISIBLE_DEVICES", b"") == b""  # It is set only on a host with GPUs.
    assert Path(os.fsdecode(found.pop(b"XCE_HOSTFILE"))).read_text() == "w1 slots=1\n"
    assert not os.path.exists(os.path.dirname(found.pop(b"XCE_CHECKPOINT_DIR")))
    assert found == {
        b"A": b"\xff\n=x",
        b"EMPTY": b"",
        b"PATH": b"/bin:/usr/bin",
        b"XCE_CONFIG": b"kept",
        b"XCE_ATTEMPT": b"1",
        b"XCE_WORKER": b"w1",
        b"XCE_CPUS": b"1",
        b"XCE_TASKS": b"1",
        b"XCE_HOSTS": b"w1:1",
    }


@pytest.mark.parametrize("given", [b"", b"A=1\0"])
def test_an_environment_with_no_path_gets_the_basics_and_no_directory_means_home(worker, given):
    found, account = variables(worker, environment=given), pwd.getpwuid(os.getuid())
    assert b"/usr/bin" in found[b"PATH"].split(b":")
    assert found[b"USER"] == found[b"LOGNAME"] == account.pw_name.encode()
    home = os.fsencode(account.pw_dir if os.path.isdir(account.pw_dir) else "/")
    assert found[b"HOME"] == home
    assert worker.output(worker.start("pwd", directory=b"")) == os.path.realpath(home) + b"\n"


def test_pwd_is_corrected_only_if_it_is_wrong(worker, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    link = os.fsencode(tmp_path / "link")
    assert variables(worker, environment=b"PWD=" + link + b"\0")[b"PWD"] == link
    assert variables(worker, environment=b"PWD=/usr\0")[b"PWD"] == os.fsencode(tmp_path)


def test_a_job_inherits_nothing_of_the_worker(worker):
    status = worker.output(worker.start("cat", "/proc/self/status", umask=0o027)).decode()
    fields = dict(line.split(":\t", 1) for line in status.splitlines() if ":\t" in line)
    standard_signals = 2**31 - 1  # The C library keeps two of the others for itself.
    assert int(fields["SigIgn"], 16) & standard_signals == int(fields["SigBlk"], 16) == 0
    assert (fields["Umask"], fields["NSsid"]) == ("0027", fields["NSpid"])
    listing = worker.shell("ls /proc/$$/fd; readlink /proc/$$/fd/0")
    assert worker.output(listing) == b"0\n1\n2\n/dev/null\n"


def test_the_program_is_found_in_the_jobs_path(worker, tmp_path):
    program(tmp_path / "first/tool", b"#!/bin/sh\necho first", mode=0o644)
    program(tmp_path / "second/tool", b'echo "no first line: $1"')
    attempt = worker.start("tool", "a b", environment=b"PATH=/missing:first:second\0")
    assert worker.output(attempt) == b"no first line: a b\n"


@pytest.mark.parametrize(
    "script",
    [
        b'echo "$1"',
        b'#!/bin/sh\necho "$1"',
        b'\xef\xbb\xbf#! /bin/sh -e \r\necho "$1"\n',
        b'#!/usr/bin/env sh\r\necho "$1"',
        b"#!%s -S\nimport sys; print(sys.argv[1])" % os.fsencode(sys.executable),
    ],
)
def test_scripts_run_by_their_first_line(worker, script):
    attempt = worker.start("a b", script=script)
    assert (worker.output(attempt), worker.output(attempt, Stream.STDERR)) == (b"a b\n", b"")
    assert not list((worker.data_dir / "tmp").glob(f"{attempt.job_id}-*"))


@pytest.mark.parametrize(
    ("text", "exit_code", "signal"), [("true", 0, 0), ("exit 139", 139, 0), ("kill $$", 143, 15)]
)
def test_exit_codes_and_signals_are_reported(worker, text, exit_code, signal):
    result = worker.result(worker.shell(text))
    assert (result.ending, result.exit_code, result.signal) == (Ending.EXITED, exit_code, signal)


@pytest.mark.parametrize(
    ("argument", "fields", "exit_code", "words"),
    [
        ("no-such-\x1b[2J", {}, 127, r"'no-such-\x1b[2J': command not found"),
        ("", {}, 127, "command not found"),
        ("./missing", {}, 127, "no such file"),
        ("./orphan", {}, 127, "its interpreter was not found"),
        ("x", {"script": b"#!/missing/python\n"}, 127, "'/missing/python': no such file"),
        ("./plain", {}, 126, "Permission denied"),
        ("plain", {"environment": b"PATH=.\0"}, 126, "is not executable"),
        ("./binary", {}, 126, "Exec format error"),
        ("/usr", {}, 126, "Is a directory"),
        ("true", {"environment": b"A=%s\0" % (b"a" * 500_000)}, 126, "Argument list too long"),
        ("tr\0ue", {}, 1, "embedded null"),
        ("true", {"directory": b"/missing/place"}, 1, "can't enter the directory"),
        ("true", {"output": b"plain/out"}, 1, "can't write stdout"),
        ("true", {"error": b"fifo"}, 1, "nothing reads from it"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isprintable() else "",
)
def test_a_job_that_cannot_start_says_why(worker, tmp_path, argument, fields, exit_code, words):
    program(tmp_path / "plain", b"true", mode=0o644)
    program(tmp_path / "orphan", b"#!/missing/interpreter\n")
    program(tmp_path / "binary", b"\0\1\2\3")
    os.mkfifo(tmp_path / "fifo")
    attempt = worker.start(argument, **fields)
    result = worker.result(attempt)
    assert (result.ending, result.exit_code) == (Ending.NOT_STARTED, exit_code)
    assert words in result.detail
    assert worker.output(attempt, Stream.STDERR).decode() == f"xce: {result.detail}\n"


def test_the_temporary_directory_goes_whatever_it_holds(worker, tmp_path):
    (tmp_path / "precious").write_text("kept")
    fill = (
        "import os, sys; print(os.environ['TMPDIR']); os.chdir(os.environ['TMPDIR']); "
        "os.symlink(sys.argv[1], 'link')\n"
        "for _ in range(1200): os.mkdir('deep'); os.chdir('deep'); os.chmod('..', 0o500)"
    )
    temporary = Path(
        worker.output(worker.start(sys.executable, "-c", fill, tmp_path)).decode()[:-1]
    )
    assert temporary.parent.is_dir() and not temporary.exists()
    until(lambda: all(name.startswith("spare") for name in os.listdir(worker.data_dir / "trash")))
    assert (tmp_path / "precious").read_text() == "kept"


@pytest.mark.parametrize(
    "use", ["true", "touch .hidden", "chmod 777 .", 'rmdir "$TMPDIR"; ln -s /usr "$TMPDIR"']
)
def test_each_job_gets_a_clean_temporary_directory(worker, use):
    assert worker.result(worker.shell(f'cd "$TMPDIR" && {use}')).exit_code == 0
    assert worker.output(worker.shell('stat -c %A "$TMPDIR"; ls -A "$TMPDIR"')) == b"drwx------\n"


def test_a_burst_of_repeated_starts_runs_each_job_once(worker, tmp_path):
    attempts = [worker.shell("echo $XCE_JOB_ID >> ran") for _ in range(100)]
    for attempt in attempts:
        worker.shell("echo $XCE_JOB_ID >> ran", attempt=attempt)
    assert {worker.result(each).exit_code for each in (*attempts, worker.start("true"))} == {0}
    ran = sorted(map(int, (tmp_path / "ran").read_text().split()))
    assert ran == [attempt.job_id for attempt in attempts]
