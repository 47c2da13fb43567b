import codecs
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xce.model import limits
from xce.model.config import PersistSettings, Settings, WorkerSettings
from xce.model.config_text import DEFAULT_TEXT, differences, parse_settings
from xce.model.errors import InvalidInput
from xce.model.site import Queue
from xce.model.toml_text import decode_text

TEXT = """\
[workers]
heartbeat_interval = "100ms"
inactive_heartbeat_count = 3
[persist]
wal_sync = "1ms"
sync_timeout = "2ms"
snapshot_interval = "3m"
snapshot_wal_size = "16K"
snapshots_kept = 4
finished_retain = "1s"
worker_retain = "5h"
transient_job_timeout = "6s"
[queues.night]
priority = -7
[queues.day]
default = true
"""
EXPECTED = Settings(
    WorkerSettings(100, 3),
    PersistSettings(1, 2, 180_000, 16_384, 4, 1000, 18_000_000, 6000),
    (Queue("night", -7), Queue("day", 30, True)),
)


def refusal(text):
    with pytest.raises(InvalidInput) as caught:
        parse_settings(text)
    return str(caught.value)


@pytest.mark.parametrize("text", [DEFAULT_TEXT, "", "# nothing\n", "[workers]\n[queues]\n"])
def test_defaults(text):
    assert parse_settings(text) == Settings()


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        codecs.BOM_UTF8 + TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        TEXT.encode("utf-32"),
        TEXT.upper().replace("NIGHT", "night").replace("DAY", "day").replace("TRUE", "1").encode(),
        TEXT.replace("_", "-").replace(" = ", "\t=\t").replace("\n", "  \n\n  ").encode(),
        TEXT.replace("= 3", '= "3"').replace("true", '"Yes"').rstrip().encode(),
        TEXT.replace('"5h"', "05:00:00").encode(),
        TEXT.replace(" ", "\u00a0").replace("\n", "\n\u00a0").encode(),
    ],
    ids=range(11),
)
def test_ordinary_files_read_alike(data):
    assert parse_settings(decode_text(data)) == EXPECTED


@pytest.mark.parametrize("data", [b"\n# caf\xe9", b"\n\0[\0w"])
def test_other_encodings_are_refused_by_line(data):
    with pytest.raises(InvalidInput, match=r"line 2: .*UTF-8"):
        decode_text(data)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("[workers]\n\nheartbeat_intervall = '1s'", 3, "nearest known key is 'heartbeat_interval'"),
        ("\n[worker]", 2, "nearest known key is 'workers'"),
        ("\n[queue.a]\npriority = 1", 2, "nearest known key is 'queues'"),
        ("\nwal_sync = '1s'", 2, "belongs under [persist]"),
        ("[queues.a]\nsnapshots_kept = 1", 2, "belongs under [persist]"),
        ("[queues.a]\npriority = 1\n[queues.b]\n# priority\npriority = 'x'", 5, "whole number"),
        ("queues.a.priority = 1\n'queues' . \"b\".prio = 1", 2, "'prio' in [queues.b]"),
        ("\nworkers = { nope = 1 }", 2, "unknown key 'nope'"),
        ("[persist]\nwal_sync = '''\n1s'''\nx = [\n[1],\n]", 4, "unknown key 'x'"),
        ("[persist]\nwal_sync = 5", 2, "5s for seconds"),
        ("[persist]\nwal_sync = 5s", 2, "quotes"),
        ("[persist]\nwal_sync = '2h'", 2, "2h is out of range. Use a value from 0s to 1m"),
        ("[persist]\nwal_sync = ['1s']", 2, "must be a duration"),
        ("[persist]\nsnapshots_kept = 0", 2, "from 1 to 100"),
        ("[persist]\nsnapshots_kept = true", 2, "whole number"),
        ("[persist]\nsnapshots_kept = 1.5", 2, "whole number"),
        ("[persist]\nsnapshots_kept = 1\nSnapshots_Kept = 2", 3, "given twice"),
        ("[persist]\n[workers]\n[persist]", 3, "once"),
        ("\nworkers = 3", 2, "must be a table"),
        ("\n[[queues]]\nname = 'a'", 2, "must be a table"),
        ("[queues]\npriority = 3", 2, "such as [queues.normal]"),
        ("\n[queues.'a b']", 2, "can't be a queue name"),
        ('\n[queues."\\u001b[2J"]', 2, r"'\x1b[2J'"),
        ("[queues.a]\n[queues.A]", 2, "differs only in case"),
        ("[queues.a]\n[queues.b]", 1, "no queue is the default"),
        ("[queues.a]\ndefault = true\n[queues.b]\ndefault = true", 3, "both the default"),
        ("```toml\n[workers]\n```", 1, "Markdown"),
        ("\n\n[workers", 3, "not valid TOML"),
        ("\n# \ud800", 2, "not UTF-8"),
    ],
    ids=ascii,
)
def test_errors_name_the_line_and_the_cause(text, line, message):
    assert re.match(rf"line {line}\b", refusal(text))
    assert message in refusal(text)


def test_the_default_queue_is_normal_or_the_only_one():
    assert parse_settings("[queues.gpu]").queues == (Queue("gpu", default=True),)
    both = parse_settings("[queues.gpu]\n[queues.normal]").queues
    assert both == (Queue("gpu"), Queue("normal", default=True))


def test_limits():
    most = "[queues.normal]\n" + "".join(f"[queues.q{n}]\n" for n in range(limits.QUEUES - 1))
    assert len(parse_settings(most).queues) == limits.QUEUES
    assert refusal(most + "[queues.last]").startswith("line 1001: there are more than 1000 queues")
    assert "larger than 256K" in refusal("#" + "é" * (limits.CONFIG_BYTES // 2))
    assert "levels deep" in refusal("a = " + "[" * 100_000)
    assert "levels deep" in refusal("a = " + "{a=" * 80_000)
    assert "levels deep" in refusal("a." * 100_000 + "a = 1")
    assert "levels deep" in refusal("a = ['''x'''', " + "[" * 100_000)
    assert "longer than 256" in refusal("a = " + "9" * 5000)
    assert "words and marks" in refusal("a = [" + "1," * 100_000 + "]")
    assert parse_settings("# " + "[." * 1000) == Settings()


PIECES = ["[", "]", "{", "}", "=", ".", ",", "\n", '"', "'", "'''", '"""', "\\", "#", " ", "1"]
PIECES += ["workers", "queues", "a", "priority", "true", "[queues.a]\n", "a = 1\n", "1e999"]


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gives_settings_or_a_line(text):
    try:
        assert sum(queue.default for queue in parse_settings(text).queues) == 1
    except InvalidInput as error:
        assert str(error).startswith("line ")


def test_differences_are_by_value():
    new = parse_settings(
        "persist.snapshot_interval = '1m'\npersist.snapshot_wal_size = '65537K'\n[queues.gpu]"
    )
    assert differences(Settings(), new) == [
        ("persist.snapshot_wal_size", "64M", "65537K"),
        ("queues.normal.default", "true", None),
        ("queues.normal.priority", "30", None),
        ("queues.gpu.default", None, "true"),
        ("queues.gpu.priority", None, "30"),
    ]
