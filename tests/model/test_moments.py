from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from xce.model.errors import InvalidInput
from xce.model.moments import format_moment, parse_moment

PARIS = ZoneInfo("Europe/Paris")
SATURDAY_NOON = "2026-03-28T11:00:00Z"  # The clocks go forward that night.


def read(moment, future=True, now=SATURDAY_NOON):
    now_ms = int(datetime.fromisoformat(now).timestamp() * 1000)
    return format_moment(parse_moment(moment, now_ms, PARIS, future=future))


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        (
            "2026-03-29T16:00:00Z",
            [
                *("2026-03-29T16:00:00Z", "\ufeff2026-03-29t16:00z\r\n", "2026-03-29 18:00"),
                *("2026-03-29T11:00:00.25-05:00", "2026-03-29 21:30 +0530", "20260329T160000Z"),
                *("2026/3/29 6 PM", "29.03.2026 18:00", "03/29/2026 6:00pm", "Tomorrow at 18:00"),
                *("Sun, 29 Mar 2026 16:00:00 GMT", "Sun Mar 29 16:00:00 UTC 2026"),
                *("March 29th, 2026, 18:00", "29 March 2026 at 6pm"),
                *(datetime(2026, 3, 29, 18), datetime(2026, 3, 29, 16, tzinfo=UTC)),
            ],
        ),
        ("2026-03-27T23:00:00Z", ["today", "2026-03-28", "20260328", date(2026, 3, 28)]),
        ("2026-03-27T11:00:00Z", ["yesterday 12pm", "1 day ago", "now - 24h", timedelta(-1)]),
        ("2026-03-28T12:30:00Z", ["now+90m", "+1h30m", "in 1.5 hours"]),
        ("1970-01-01T00:00:00Z", ["1970-01-01", "01/01/1970"]),
        (SATURDAY_NOON, ["NOW", "12:00"]),
    ],
)
@pytest.mark.parametrize("future", [True, False])
def test_spellings(expected, spellings, future):
    assert [read(spelling, future) for spelling in spellings] == [expected] * len(spellings)


@pytest.mark.parametrize(
    ("moment", "ahead", "back"),
    [
        ("2h", "03-28T13:00", "03-28T09:00"),
        (timedelta(hours=2), "03-28T13:00", "03-28T09:00"),
        ("18:00", "03-28T17:00", "03-27T17:00"),
        ("9am", "03-29T07:00", "03-28T08:00"),
        ("2:30", "03-30T00:30", "03-28T01:30"),
        ("monday", "03-29T22:00", "03-22T23:00"),
        ("sun 2:30", "04-05T00:30", "03-22T01:30"),
    ],
)
def test_direction(moment, ahead, back):
    assert (read(moment), read(moment, False)) == (f"2026-{ahead}:00Z", f"2026-{back}:00Z")


def test_a_repeated_time_of_day_is_the_nearer_one():
    now = "2026-10-25T01:00:00Z"
    assert read("2:30", True, now) == "2026-10-25T01:30:00Z"
    assert read("2:30", False, now) == "2026-10-25T00:30:00Z"


def test_milliseconds_are_kept():
    assert parse_moment("1970-01-01T00:00:01.2345Z", 0, UTC, future=True) == 1234


@pytest.mark.parametrize(
    ("moment", "words"),
    [
        ("01/02/2026", "2026-01-02 for 2 January, or 2026-02-01 for 1 February"),
        ("2026-10-25 02:30", r"02:30:00\+02:00 or 2026-10-25T02:30:00\+01:00"),
        ("2026-03-29 02:30", "never comes"),
        ("2026-02-30", "not in the calendar"),
        ("Mon 29 Mar 2026", "wrong day"),
        ("25:00", "no such time"),
        ("13pm", "no such time"),
        ("12:00+25:00", "no such offset"),
        ("now+5", "no unit"),
        ("1969-06-01", "out of range"),
        ("0001-01-01 00:00", "out of range"),
        (datetime.max, "out of range"),
        (timedelta.max, "too long"),
        pytest.param("1" * 101, "too long", id="long"),
        (5, "not int"),
        *((text, "is not a time") for text in ("", "soon", "5", "25 Dec", "1/2/26")),
    ],
)
def test_bad_moments(moment, words):
    with pytest.raises(InvalidInput, match=words):
        read(moment)
