from datetime import datetime

import pytest

from xce import InvalidInput
from xce.cli.compat.lsf import values
from xce.cli.compat.lsf.conventions import parse
from xce.cli.compat.lsf.submit_options import TABLE

NOW = datetime(2030, 3, 15, 12, 30, 40)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12:30", "2030-03-15 12:30"),
        ("8:05", "2030-03-16 08:05"),
        ("31:0:0", "2030-03-31 00:00"),
        ("1:9:00", "2030-04-01 09:00"),
        ("2:29:6:00", "2032-02-29 06:00"),
        ("2029:12:31:23:59", "2029-12-31 23:59"),
    ],
)
def test_a_time_is_the_next_one(text, expected):
    assert values.moment(text, NOW) == datetime.fromisoformat(expected)


@pytest.mark.parametrize("text", ["", "12", "24:00", "2:30:1:00", "0:1:1:1:1", "9999:13:1:1:1"])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(InvalidInput):
        values.moment(text, NOW)


def test_a_limit_is_hours_and_minutes():
    limits = [values.minutes(text).total_seconds() / 60 for text in ("90", "1:30", "00:90/hostA")]
    assert limits == [90, 90, 90]


def test_options_end_at_the_command():
    given, words = parse(["-Kn4", "-qshort", "-sp", "-5", "make", "-n", "2"], TABLE, True)
    assert [each[1:3] for each in given] == [
        ("-K", ""),
        ("-n", "4"),
        ("-q", "short"),
        ("-sp", "-5"),
    ]
    assert words == ["make", "-n", "2"]
