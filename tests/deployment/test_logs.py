import json
import logging
import subprocess
import sys
from datetime import datetime

from xce.cli.daemon_logs import TEXT_CHARACTERS, JsonFormatter, PlainFormatter

FORGED = '\n2030-01-01T00:00:00.000+00:00 ERROR   forged\r\u2028\x1b[2J"}\n{"level": "error'


def record_of(text):
    try:
        raise ValueError(text)
    except ValueError:
        return logging.LogRecord("xce", logging.WARNING, "", 0, "job %s", (text,), sys.exc_info())


def test_a_json_record_is_one_line_that_holds_its_exception():
    [line] = JsonFormatter().format(record_of(FORGED)).splitlines()
    fields = json.loads(line)
    assert line.isascii() and list(fields) == ["time", "level", "message", "exception"]
    assert datetime.fromisoformat(fields["time"]).tzinfo
    assert (fields["level"], fields["message"]) == ("warning", f"job {FORGED}")
    assert fields["exception"].startswith("Traceback") and fields["exception"].endswith(FORGED)


def test_only_a_plain_records_first_line_starts_at_the_margin():
    first, *rest = PlainFormatter().format(record_of(FORGED)).splitlines()
    assert r" WARNING job \n2030" in first
    assert rest and all(line.startswith("    ") and line.isprintable() for line in rest)


def test_text_is_bounded_valid_and_without_tokens():
    text = f"\udcff xce-client-{'ab' * 32} {'x' * 100_000} end"
    fields = json.loads(JsonFormatter().format(record_of(text)))
    for text in (fields["message"], fields["exception"]):
        assert len(text.encode()) < TEXT_CHARACTERS + 20
        assert "abab" not in text and text.endswith("end")


def test_warnings_and_crashes_are_records_too():
    program = """
import threading, warnings
from xce.cli.daemon_logs import log_to_stderr
log_to_stderr("info", "json")
warnings.warn("old")
(thread := threading.Thread(target=lambda: [][0])).start()
thread.join()
1 / 0
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    warned, thread, main = map(json.loads, done.stderr.splitlines())
    assert "old" in warned["message"] and "IndexError" in thread["exception"]
    assert "ZeroDivisionError" in main["exception"] and done.returncode == 1


def test_why_a_daemon_cannot_start_is_json_too(new_cluster):
    done = new_cluster(1).xce("worker", "--config", "missing", "--log-format", "json", code=1)
    record = json.loads(done.stderr)
    assert record["level"] == "error" and "no such file" in record["message"]
