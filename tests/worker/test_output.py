"""Spooled and diverted output, and reading it through the agent."""

import os
import stat

import pytest
from msgspec.structs import replace

from tests.worker.rig import until
from xce.model import limits
from xce.model.attempts import AttemptId
from xce.model.errors import Refusal, Status
from xce.model.messages import Output, ReadOutput, Stream

BOTH = "echo out $XCE_ATTEMPT; echo err $XCE_ATTEMPT >&2"


def streams(worker, attempt):
    return worker.output(attempt), worker.output(attempt, Stream.STDERR)


def test_output_arrives_byte_for_byte_in_bounded_chunks(worker, tmp_path):
    data = os.urandom(2 * limits.OUTPUT_CHUNK_BYTES + 5)
    (tmp_path / "data").write_bytes(data)
    attempt = worker.start("cat", "data")
    worker.result(attempt)
    assert worker.read(attempt) == Output(1, data[: limits.OUTPUT_CHUNK_BYTES], False)
    assert streams(worker, attempt) == (data, b"")
    assert worker.read(attempt, offset=2**62) == Output(1, b"", True)


def test_a_read_is_held_until_bytes_the_end_or_its_time(worker, tmp_path):
    os.mkfifo(tmp_path / "gate")
    attempt = worker.shell("exec < gate; read line; echo $line; read line")
    assert worker.read(attempt, wait_ms=30) == Output(1, b"", False)
    held = worker.primary.send(ReadOutput(attempt.job_id, 1, Stream.STDOUT, 0, 60_000))
    with open(tmp_path / "gate", "wb", buffering=0) as gate:
        gate.write(b"one\n")
        assert worker.primary.answer_to(held) == Output(1, b"one\n", False)
        held = worker.primary.send(ReadOutput(attempt.job_id, 1, Stream.STDOUT, 4, 60_000))
    assert worker.primary.answer_to(held) == Output(1, b"", True)


def test_a_retry_appends_to_the_file_and_each_attempt_reads_its_own_part(worker, tmp_path):
    fields = {"output": b"new/dir/%j-%J-%%j-%x.out", "umask": 0o027}
    first = worker.shell(BOTH, **fields)
    worker.result(first)
    second = worker.shell(BOTH, attempt=AttemptId(first.job_id, 2), **fields)
    assert streams(worker, second) == (b"out 2\n", b"err 2\n")
    assert streams(worker, first) == (b"out 1\n", b"err 1\n")
    path = tmp_path / f"new/dir/{first.job_id}-{first.job_id}-%j-%x.out"
    assert path.read_text() == "out 1\nout 2\n"
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o640, 0o750]

    path.unlink()
    assert worker.read(first).status is Status.NOT_FOUND


@pytest.mark.parametrize(
    ("output", "error", "expected"),
    [
        (b"log", b"./log", (b"out 1\nerr 1\n", b"")),
        (b"log", b"other", (b"out 1\n", b"err 1\n")),
        (b"", b"/dev/stdout", (b"out 1\nerr 1\n", b"")),
        (b"/dev/stdout", b"/dev/stderr", (b"out 1\n", b"err 1\n")),
        (b"/dev/stderr", b"/dev/stdout", (b"out 1\nerr 1\n", b"")),
        (b"/dev/null", b"", (b"", b"err 1\n")),
    ],
)
def test_every_byte_is_read_back_once(worker, output, error, expected):
    assert streams(worker, worker.shell(BOTH, output=output, error=error)) == expected


def test_an_attempt_that_never_started_has_empty_output(worker):
    attempt = AttemptId(10**9, 1)
    worker.stop(attempt)
    worker.result(attempt)
    assert streams(worker, attempt) == (b"", b"")


def test_output_outlives_a_restart_and_goes_when_its_time_is_up(rig):
    rig.start_agent()
    kept = rig.shell(BOTH)
    rig.result(kept)
    until(lambda: not os.listdir(rig.data_dir / "spool"))
    rig.stop_agent()
    (rig.data_dir / "spool/99-1.out").write_text("left by a power loss")

    rig.primary.contact = replace(rig.primary.contact, output_retain_ms=1)
    assert rig.start_agent().attempts == ()
    brief = rig.shell(BOTH)
    rig.result(brief)
    until(lambda: isinstance(rig.read(brief, wait_ms=0), Refusal))
    refusal = rig.read(brief, wait_ms=0)
    assert refusal.status is Status.NOT_FOUND and "no longer has the output" in refusal.message
    until(
        lambda: (
            sorted(each.name for each in rig.data_dir.glob("*/**/*-1.*")) == ["1-1.err", "1-1.out"]
        )
    )
    assert streams(rig, kept) == (b"out 1\n", b"err 1\n")
