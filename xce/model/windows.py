"""Weekly time windows. One is open whenever the local clock shows a time inside a period."""

import re
from bisect import bisect_right
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache

from xce.model import limits
from xce.model.scanner import Scanner
from xce.model.site import Period, Window
from xce.model.time_zones import zone_name, zone_named

WINDOW_RANGES = 100  # In one window's text.
DAY_NAMES = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")

_DAY = 24 * 60
_WEEK = 7 * _DAY
_MINUTE_MS = 60_000
_DAY_MS = _DAY * _MINUTE_MS
_WEEK_MS = _WEEK * _MINUTE_MS
_EPOCH_IN_WEEK_MS = 4 * _DAY_MS  # 1970 began on a Thursday.
_LAST_SECOND = 253_402_000_000  # Days before the end of 9999, past which there is no datetime.

_DAY_NAME = re.compile(r"([A-Za-z]+)\s*:?")
_NUMBERED_DAY = re.compile(r"([0-9]+)\s*:(?=\s*[0-9]+\s*:)")
_DASH = re.compile(r"[-\u2013]")
_CLOCK = r"[0-9]++(?:\s*+:\s*+[0-9]++)?+"
# Not `fri 18-1:8:00`, whose end has a day.
_DAYS_AND_HOURS = re.compile(
    rf"[A-Za-z]++\s*+(?:{_DASH.pattern}\s*+[A-Za-z]++\s*+)?:?\s*+"
    rf"{_CLOCK}\s*+{_DASH.pattern}\s*+{_CLOCK}(?!\s*+:)"
)
_BOTH_ENDS = "give a day at both ends, as in fri:18:30-mon:8:30, or at neither"


def parse_window(text: str, time_zone: str) -> Window:
    scanner = Scanner(text, "time window", limits.EXPRESSION_CHARACTERS)
    start = scanner.position
    periods: list[Period] = []
    ranges, follows_days = 0, False
    while not ranges or scanner.accept(",") or not scanner.at_end:
        ranges += 1
        if ranges > WINDOW_RANGES:
            scanner.fail(f"it has more than {WINDOW_RANGES} ranges. Join some of them")
        if scanner.peek(_DAYS_AND_HOURS):
            periods += _read_days_and_hours(scanner)
            follows_days = True
        else:
            periods += _read_range(scanner, follows_days=follows_days)
    shown = " ".join(text[start : scanner.token_end].split())
    return Window(shown, zone_name(time_zone), tuple(dict.fromkeys(periods)))


def is_open(window: Window, time_ms: int) -> bool:
    """A window stays closed if this host does not know its zone, as from another's backup."""
    if (zone := _zone(window.time_zone)) is None:
        return False
    open_at_start, edges = _edges(window.periods)
    in_week_ms = _in_week_ms(time_ms, _offset_ms(zone, time_ms))
    return open_at_start != bool(bisect_right(edges, in_week_ms) % 2)


def next_change(window: Window, time_ms: int) -> int | None:
    """The first later time at which `is_open` differs, or `None` if it never does."""
    _, edges = _edges(window.periods)
    if not edges or (zone := _zone(window.time_zone)) is None:
        return None
    was_open = is_open(window, time_ms)
    while is_open(window, time_ms) == was_open:
        offset_ms = _offset_ms(zone, time_ms)
        in_week_ms = _in_week_ms(time_ms, offset_ms)
        following = bisect_right(edges, in_week_ms)
        edge_ms = edges[following] if following < len(edges) else edges[0] + _WEEK_MS
        # A day at most, so that a step can't pass over two changes of offset that cancel out.
        later_ms = time_ms + min(edge_ms - in_week_ms, _DAY_MS)
        if _offset_ms(zone, later_ms) != offset_ms:
            later_ms = _offset_change_ms(zone, time_ms, later_ms)
        time_ms = later_ms
    return time_ms


def day_number(name: str) -> int | None:
    """Sunday is 0. Three letters are enough."""
    days = (day for day, whole in enumerate(DAY_NAMES) if whole.startswith(name.lower()))
    return next(days, None) if len(name) >= 3 else None


def _read_days_and_hours(scanner: Scanner) -> list[Period]:
    """Such as `mon-fri 9-17`, which opens on each of those days."""
    first_day = last_day = _read_day(scanner)
    if is_span := scanner.take(_DASH):
        last_day = _read_day(scanner)
    opens = _read_minute(scanner)
    scanner.take(_DASH)
    position = scanner.position
    closes = _read_minute(scanner)
    if closes <= opens and not is_span:  # `fri 18-8` may as well be meant to last until Monday.
        scanner.fail(_BOTH_ENDS, position)
    days = range(first_day, first_day + (last_day - first_day) % 7 + 1)
    return _on_days(days, opens, closes)


def _read_range(scanner: Scanner, *, follows_days: bool) -> list[Period]:
    start = scanner.position
    first_day, opens = _read_time(scanner)
    if not scanner.take(_DASH):
        scanner.expected("'-' and a closing time, as in 20:00-8:00")
    position = scanner.position
    last_day, closes = _read_time(scanner)
    if first_day is not None and last_day is not None:
        return [Period((first_day * _DAY + opens) % _WEEK, (last_day * _DAY + closes) % _WEEK)]
    if first_day is not None or last_day is not None:
        scanner.fail(_BOTH_ENDS, position)
    if follows_days:
        scanner.fail(
            "these hours could be for the days before them or for every day. Give their days, as "
            "in mon-fri 13-17 or sun-sat 13-17",
            start,
        )
    return _on_days(range(7), opens, closes)


def _on_days(days: range, opens: int, closes: int) -> list[Period]:
    length = (closes - opens) % _DAY or _DAY
    starts = (day * _DAY + opens for day in days)
    return [Period(start % _WEEK, (start + length) % _WEEK) for start in starts]


def _read_time(scanner: Scanner) -> tuple[int | None, int]:
    """Return the day, if one is given, and the minute of that day."""
    day = None
    if scanner.peek(_DAY_NAME):
        day = _read_day(scanner)
        if scanner.at_end or scanner.peek(_DASH):
            scanner.expected("a time after the day, as in sat:0:00-mon:0:00 or mon-fri 9-17")
    elif number := scanner.take(_NUMBERED_DAY):
        day = scanner.in_range(number, 1, "a day", 0, 7) % 7
    return day, _read_minute(scanner)


def _read_day(scanner: Scanner) -> int:
    name = scanner.peek(_DAY_NAME)
    if name is None or (day := day_number(name[1])) is None:
        scanner.expected("a day such as mon, or an hour of the 24-hour clock")
    scanner.advance_to(name.end())
    return day


def _read_minute(scanner: Scanner) -> int:
    hour = scanner.whole_number("an hour", 0, 24)
    minute = 0
    if scanner.accept(":"):
        minute = scanner.whole_number("a minute", 0, 59 if hour < 24 else 0)
    return hour * 60 + minute


@lru_cache(maxsize=1024)
def _zone(name: str) -> tzinfo | None:
    try:
        return zone_named(name)
    except (KeyError, ValueError, OSError, ImportError, TypeError):
        return None


@lru_cache(maxsize=1024)
def _edges(periods: tuple[Period, ...]) -> tuple[bool, tuple[int, ...]]:
    """Whether it is open just before the week starts, and when in the week that flips, in ms."""
    steps: dict[int, int] = {}
    open_periods = 0
    for period in periods:
        opens, closes = period.opens % _WEEK, period.closes % _WEEK
        open_periods += closes <= opens
        steps[opens] = steps.get(opens, 0) + 1
        steps[closes] = steps.get(closes, 0) - 1
    open_at_start = open_periods > 0
    edges = []
    for minute, step in sorted(steps.items()):
        if (open_periods > 0) != (open_periods + step > 0):
            edges.append(minute * _MINUTE_MS)
        open_periods += step
    return open_at_start, tuple(edges)


def _in_week_ms(time_ms: int, offset_ms: int) -> int:
    return (time_ms + offset_ms + _EPOCH_IN_WEEK_MS) % _WEEK_MS


def _offset_ms(zone: tzinfo, time_ms: int) -> int:
    offset = datetime.fromtimestamp(min(max(time_ms // 1000, 0), _LAST_SECOND), zone).utcoffset()
    return (offset or timedelta()) // timedelta(milliseconds=1)


def _offset_change_ms(zone: tzinfo, before_ms: int, after_ms: int) -> int:
    offset_ms = _offset_ms(zone, before_ms)
    while after_ms - before_ms > 1:
        middle_ms = (before_ms + after_ms) // 2
        if _offset_ms(zone, middle_ms) == offset_ms:
            before_ms = middle_ms
        else:
            after_ms = middle_ms
    return after_ms
