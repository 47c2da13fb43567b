from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.units import format_duration, format_size, parse_duration, parse_size

MIB, GIB = 2**20, 2**30
quick = settings(derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        (2 * GIB, ["2G", "2GB", "2GiB", "2gi", " 2 gb ", "2\u00a0GB", "2 Gigabytes", "2048", 2048]),
        (1536 * MIB, ["1.5g", "1536M", "1536.0", 1536.0]),
        (512 * 1024, [".5M", "512k", 0.5]),
        (100, ["100B", "100 bytes"]),
        (1, ["0.1b"]),
        (0, ["0", "0G", 0]),
        (limits.MEMORY_BYTES, ["1E", "1024P"]),
    ],
)
def test_sizes(expected, spellings):
    assert [parse_size(spelling) for spelling in spellings] == [expected] * len(spellings)


@pytest.mark.parametrize(
    "size",
    ["", "G", "-1G", "1,5G", "1,024", "2X", "1G1M", "1e3", "nan", "2E", "9" * 5000, "\u0663G"],
    ids=lambda size: size[:10],
)
def test_bad_sizes_are_refused(size):
    with pytest.raises(InvalidInput, match="size"):
        parse_size(size)


@pytest.mark.parametrize("parse", [parse_size, parse_duration])
@pytest.mark.parametrize("value", [-1, -0.5, float("nan"), float("inf"), 1e300, True, None, b"1"])
def test_bad_python_values_are_refused(parse, value):
    with pytest.raises(InvalidInput):
        parse(value)


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        (5_400_000, ["1h30m", "1H 30M", "90 min", "1.5h", "01:30:00", "1 hour, 30 minutes", 5400]),
        (250, ["250ms", "0.25s", 0.25, timedelta(milliseconds=250), "0:00:00.25"]),
        (100, [0.1, "0.1s"]),
        (2 * 86_400_000, ["2d", "48:00:00", "2-00:00:00", timedelta(days=2)]),
        (1, ["0.1ms", 1e-9]),
        (0, ["0", "0.0", "0s", 0]),
    ],
)
def test_durations(expected, spellings):
    assert [parse_duration(spelling) for spelling in spellings] == [expected] * len(spellings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("90", "90s for seconds, 90m for minutes"),
        ("1:30", "1h30m for hours and minutes, or 1m30s for minutes and seconds"),
        ("1h30", "not a duration"),
        ("1m30m", "not a duration"),
        ("1,5h", "not a duration"),
        ("1:61:00", "not a duration"),
        ("-5s", "not a duration"),
        ("3 months", "not a duration"),
        ("", "not a duration"),
        ("9999d", "the limit is 3660d"),
        ("\x1b[2J", r"'\x1b[2J'"),
    ],
)
def test_bad_durations_say_why(text, message):
    with pytest.raises(InvalidInput) as caught:
        parse_duration(text)
    assert message in str(caught.value)


def test_formats():
    sizes = [0, 1023, 1024, 64 * MIB, 1536 * MIB, 16_750_000_000, GIB + 1]
    assert list(map(format_size, sizes)) == ["0B", "1023B", "1K", "64M", "1.5G", "15.6G", "1G"]
    assert format_size(1536 * MIB, exact=True) == "1536M"
    durations = [0, 250, 1500, 5_400_000, 86_401_000, -20]
    assert list(map(format_duration, durations)) == [
        "0s",
        "250ms",
        "1.5s",
        "1h30m",
        "1d1s",
        "-20ms",
    ]


@quick
@given(st.integers(0, limits.MEMORY_BYTES), st.integers(0, limits.DURATION_MS))
def test_what_is_written_reads_back(size, duration_ms):
    assert parse_size(format_size(size, exact=True)) == size
    assert parse_duration(format_duration(duration_ms)) == duration_ms


@quick
@given(
    st.text("0123456789.:- ,hmsdgkGB\n", max_size=12), st.sampled_from([parse_size, parse_duration])
)
def test_any_text_gives_an_amount_or_a_message(text, parse):
    try:
        assert parse(text) >= 0
    except InvalidInput as error:
        assert str(error).isprintable()
