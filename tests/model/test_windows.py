import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.model.expression_checks import check_refusal
from xce.model.errors import InvalidInput
from xce.model.site import Period
from xce.model.windows import is_open, next_change, parse_window

MINUTE, DAY = 60_000, 1440


def at(text):
    return int(datetime.fromisoformat(text).timestamp() * 1000)


@pytest.mark.parametrize(
    "text", ["5:18:30-1:8:00", "fri:18:30-mon:8", "\ufeffFriday 18:30 \u2013 MON : 08:00\r\n"]
)
def test_spellings(text):
    assert parse_window(text, "UTC").periods == (Period(5 * DAY + 1110, DAY + 480),)


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("mon-wed 9-17", "mon:9-mon:17 tue:9-tue:17 wed:9-wed:17"),
        ("Monday \u2013 TUE: 09:30 - 17:00", "mon:9:30-mon:17 tue:9:30-tue:17"),
        ("sat-sun 22-6", "sat:22-sun:6 sun:22-mon:6"),
        ("sat-sun 0-24, wed 9-12", "sat:0-sun:0 sun:0-mon:0 wed:9-wed:12"),
        ("12-13 sat 9-10 fri 18-1:8:00", "sun-sat 12-13 sat:9-sat:10 fri:18-mon:8"),
    ],
)
def test_days_and_then_hours_open_on_each_of_those_days(short, long):
    assert parse_window(short, "UTC").periods == parse_window(long, "UTC").periods


def test_a_daily_range_is_seven_periods():
    periods = parse_window("20:00-8:00", "UTC").periods
    assert (len(periods), periods[0], periods[6]) == (7, Period(1200, 1920), Period(9840, 480))


@pytest.mark.parametrize("text", ["0-24", "8:00-8:00", "sun:0-sat:24", "8-20, 20-8", "wed:3-wed:3"])
def test_a_window_that_never_closes(text):
    window = parse_window(text, "Europe/London")
    assert all(is_open(window, hour * 60 * MINUTE) for hour in range(168))
    assert next_change(window, 0) is None


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("§", "expected an hour"),
        ("20:00§", "a closing time"),
        ("§25:00-8:00", "an hour from 0 to 24"),
        ("8:§60-9", "a minute from 0 to 59"),
        ("8-24:§30", "a minute"),
        ("§8:1:00-1:1:00", "a day from 0 to 7"),
        ("§fry:1-mon:1", "a day such as mon"),
        ("fri:18-§8:00", "both ends"),
        ("mon§-fri", "a time after the day"),
        ("mon§-fri 9", "a time after the day"),
        ("mon-§fry 9-17", "a day such as mon"),
        ("mon-fri 9-§25", "an hour from 0 to 24"),
        ("mon-fri 9-12 §13-17", "the days before them or for every day"),
        pytest.param("1-2 " * 100 + "§1-2", "more than 100", id="many"),
    ],
)
def test_bad_windows(marked, words):
    check_refusal(lambda text: parse_window(text, "UTC"), marked, words)


def test_zones():
    assert parse_window("1-2", " america/new_york").time_zone == "America/New_York"
    for zone in ("Mars/Olympus", "Europe", "../UTC", "localtime", "\0"):
        with pytest.raises(InvalidInput, match="not a time zone"):
            parse_window("1-2", zone)


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("20-8", ["03-07T20:00-05", "03-08T08:00-04", "03-08T20:00-04"]),
        ("2:30-4", ["03-07T04:00-05", "03-08T03:00-04", "03-08T04:00-04"]),
        ("sun:2:10-sun:2:50", ["03-01T02:50-05", "03-15T02:10-04"]),
        ("1:10-1:50", ["11-01T01:10-04", "11-01T01:50-04", "11-01T01:10-05", "11-01T01:50-05"]),
        ("0-1:30", ["11-01T01:30-04", "11-01T01:00-05", "11-01T01:30-05", "11-02T00:00-05"]),
    ],
)
def test_daylight_saving(text, changes):
    window = parse_window(text, "America/New_York")
    times = [at(f"2026-{change}:00") for change in changes]
    assert [next_change(window, time_ms) for time_ms in times[:-1]] == times[1:]


@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("America/New_York", "2026-03-08T07:00Z"),
        ("America/New_York", "2026-11-01T06:00Z"),
        ("Australia/Lord_Howe", "2026-04-04T15:00Z"),  # By half an hour.
        ("America/Santiago", "2026-04-05T03:00Z"),  # Back over the week's end.
        ("America/Santiago", "2026-09-06T04:00Z"),
        ("Pacific/Apia", "2011-12-30T10:00Z"),  # A whole day was skipped.
    ],
)
def test_changes_agree_with_the_clock_minute_by_minute(zone, change):
    rng = random.Random(zone + change)
    times = range(at(change) - 600 * MINUTE, at(change) + 1500 * MINUTE, MINUTE)
    clocks = [datetime.fromtimestamp(time_ms // 1000, ZoneInfo(zone)) for time_ms in times]
    assert clocks[599].utcoffset() != clocks[600].utcoffset()
    minutes = [one.isoweekday() % 7 * DAY + one.hour * 60 + one.minute for one in clocks]
    for _ in range(10):
        cycle = rng.choice([DAY, 7 * DAY])
        ends = [(minutes[600] + step) % cycle for step in rng.sample(range(-120, 120, 10), 4)]
        spelled = [(f"{n // DAY}:" * (cycle > DAY)) + f"{n % DAY // 60}:{n % 60}" for n in ends]
        window = parse_window("{}-{} {}-{}".format(*spelled), zone)
        expected = [
            any((minute - a) % cycle < (b - a) % cycle for a, b in (ends[:2], ends[2:]))
            for minute in minutes
        ]
        assert [is_open(window, time_ms) for time_ms in times] == expected
        flips = [times[n] for n in range(1, len(times)) if expected[n] != expected[n - 1]]
        starts = [rng.randrange(times[400], times[800]) for _ in range(10)]
        for start in starts + flips + [flip - 1 for flip in flips]:
            found = next_change(window, start)
            later = [flip for flip in flips if flip > start]
            assert found == later[0] if later else (found is None or found > times[-1])
