"""Points in time, as people write and read them."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from xce.model.errors import InvalidInput
from xce.model.text import quoted
from xce.model.units import parse_duration
from xce.model.windows import day_number

MOMENT_CHARACTERS = 100

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_LAST_MS = (datetime(9999, 12, 30, tzinfo=UTC) - _EPOCH) // _MILLISECOND
_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

_AHEAD = re.compile(r"(?:(?:now ?)?\+|in )(.+)")
_BACK = re.compile(r"(?:now ?)?-(.+)|(.+) ago")
_DURATION = re.compile(r"(?:[0-9.]+ ?(?![ap]\.?m)[a-z]+,? ?)+")
_COMPACT = re.compile(r"^([0-9]{4})([0-9]{2})([0-9]{2})t([0-9]{2})([0-9]{2})([0-9]{2})?")
_CLOCK = re.compile(
    r"(?:^|(?<=[0-9])[t_]|,? )(?:at )?(?P<hour>[0-9]{1,2})(?=:| ?[ap]\.?m\b)"
    r"(?::(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?(?: ?(?P<utc>z|utc|gmt))?"
    r"(?: ?(?P<sign>[-+])(?P<hours>[0-9]{1,2}):?(?P<minutes>[0-5][0-9])?)?(?= |$)"
)
_YEAR_FIRST = re.compile(r"([0-9]{4})([-/.])([0-9]{1,2})\2([0-9]{1,2})")
_DIGITS_ONLY = re.compile(r"([0-9]{4})()([0-9]{2})([0-9]{2})")
_YEAR_LAST = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4})")
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_WEEKDAY = r"(?:(?P<weekday>[a-z]+),? )?"
_DAY_THEN_MONTH = re.compile(rf"{_WEEKDAY}{_DAY}[ -]{_MONTH},?[ -](?P<year>[0-9]{{4}})")
_MONTH_THEN_DAY = re.compile(rf"{_WEEKDAY}{_MONTH} {_DAY},? (?P<year>[0-9]{{4}})")


class _Unreadable(Exception):
    """Its message follows the user's text."""


def parse_moment(
    moment: str | datetime | date | timedelta, now_ms: int, zone: tzinfo, *, future: bool
) -> int:
    """Return ms since 1970. `future` says which way `2h`, `18:00` and `friday` point."""
    if not isinstance(moment, str | date | timedelta):
        raise InvalidInput(
            f"A time is text, a datetime, a date or a timedelta, not {type(moment).__name__}."
        )
    try:
        if isinstance(moment, str):
            time_ms = _in_text(moment, now_ms, zone, future)
        elif isinstance(moment, timedelta):
            length_ms = parse_duration(abs(moment))
            time_ms = now_ms + (length_ms if future and moment > timedelta() else -length_ms)
        elif isinstance(moment, datetime):
            is_naive = moment.utcoffset() is None
            time_ms = _exactly(moment, zone) if is_naive else _ms(moment)
        else:
            time_ms = _ms(datetime.combine(moment, time(), zone))
    except _Unreadable as problem:
        raise InvalidInput(f"{quoted(str(moment))} {problem}") from None
    except OverflowError:
        time_ms = _LAST_MS + 1
    # The day before 1970 is let in, since its last hours are 1970-01-01 in eastern zones.
    if not -86_400_000 < time_ms <= _LAST_MS:
        raise InvalidInput(f"{quoted(str(moment))} is out of range. Use a year from 1970 to 9999.")
    return max(time_ms, 0)


def format_moment(time_ms: int) -> str:
    moment = _EPOCH + min(max(time_ms, 0), _LAST_MS) * _MILLISECOND
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def _in_text(text: str, now_ms: int, zone: tzinfo, future: bool) -> int:
    if len(text) > MOMENT_CHARACTERS:
        raise _Unreadable(f"is too long for a time: the limit is {MOMENT_CHARACTERS} characters.")
    plain = " ".join(text.replace("\ufeff", "").lower().split())
    if plain == "now":
        return now_ms
    if ahead := _AHEAD.fullmatch(plain):
        return now_ms + parse_duration(ahead[1])
    if back := _BACK.fullmatch(plain):
        return now_ms - parse_duration(back[1] or back[2])
    plain = _COMPACT.sub(lambda found: "{}-{}-{}t{}:{}:{}".format(*found.groups("00")), plain)
    if _DURATION.fullmatch(plain) and not any(month[:3] in plain for month in _MONTHS):
        return now_ms + parse_duration(plain) * (1 if future else -1)

    clock = None
    if found := _CLOCK.search(plain):
        clock, zone = _clock(found), _stated_zone(found) or zone
        plain = (plain[: found.start()] + plain[found.end() :]).strip()
    today = (_EPOCH + now_ms * _MILLISECOND).astimezone(zone).date()
    weekday = day_number(plain)
    if weekday is not None or (clock is not None and not plain):
        return _nearest(today, weekday, clock, zone, now_ms, future)
    day = today + timedelta(_DAYS_FROM_TODAY[plain]) if plain in _DAYS_FROM_TODAY else _date(plain)
    if clock is None:
        return _ms(datetime.combine(day, time(), zone))
    return _exactly(datetime.combine(day, clock), zone)


def _clock(found: re.Match[str]) -> time:
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if hour > (12 if found["half"] else 23) or minute > 59 or second > 60:
        raise _Unreadable("has no such time of day. Use 00:00 to 23:59.")
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    microsecond = int((found["fraction"] or "").ljust(6, "0")[:6])
    return time(hour, minute, min(second, 59), microsecond)  # RFC 3339 allows a leap second.


def _stated_zone(found: re.Match[str]) -> tzinfo | None:
    if not found["sign"]:
        return UTC if found["utc"] else None
    if int(found["hours"]) > 23:
        raise _Unreadable("has no such offset from UTC. Write it like +02:00.")
    offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
    return timezone(offset if found["sign"] == "+" else -offset)


def _date(plain: str) -> date:
    if found := _YEAR_FIRST.fullmatch(plain) or _DIGITS_ONLY.fullmatch(plain):
        return _real_date(int(found[1]), int(found[3]), int(found[4]))
    if found := _YEAR_LAST.fullmatch(plain):
        year, (low, high) = int(found[4]), sorted((int(found[1]), int(found[3])))
        if 0 < low < high <= 12:
            raise _Unreadable(
                f"is ambiguous. Write {year}-{low:02}-{high:02} for {high} "
                f"{_MONTHS[low - 1].title()}, or {year}-{high:02}-{low:02} for {low} "
                f"{_MONTHS[high - 1].title()}."
            )
        return _real_date(year, low, high)
    if found := _DAY_THEN_MONTH.fullmatch(plain) or _MONTH_THEN_DAY.fullmatch(plain):
        for month, name in enumerate(_MONTHS, start=1):
            if name.startswith(found["month"]):
                day = _real_date(int(found["year"]), month, int(found["day"]))
                if found["weekday"] and day_number(found["weekday"]) != day.isoweekday() % 7:
                    raise _Unreadable(f"has the wrong day of the week. Write {day} if it is meant.")
                return day
    raise _Unreadable(
        "is not a time. Write it like 2026-03-01, 2026-03-01T18:00:00Z, 18:00, "
        "'tomorrow 9:00', now+1h or '2h ago'."
    )


def _real_date(year: int, month: int, day: int) -> date:
    try:
        return date(year, month, day)
    except ValueError:
        raise _Unreadable("is not in the calendar. Check it, and write YEAR-MONTH-DAY.") from None


def _nearest(
    today: date, weekday: int | None, clock: time | None, zone: tzinfo, now_ms: int, future: bool
) -> int:
    """The next or the latest time at which the clock shows this."""
    times: list[int] = []
    for distance in range(-14, 15):  # A week more, for when daylight saving skips the time.
        day = today + timedelta(distance)
        if weekday not in (None, day.isoweekday() % 7):
            continue
        if clock is None:
            times.append(_ms(datetime.combine(day, time(), zone)))
        else:
            times += map(_ms, _readings(datetime.combine(day, clock), zone))
    if future:
        return min(time_ms for time_ms in times if time_ms >= now_ms)
    return max(time_ms for time_ms in times if time_ms <= now_ms)


def _readings(naive: datetime, zone: tzinfo) -> list[datetime]:
    """None if daylight saving skips this time, and two if it repeats it."""
    both = {_ms(one): one for one in (naive.replace(tzinfo=zone, fold=fold) for fold in (0, 1))}
    return [
        one
        for one in both.values()
        if one.astimezone(UTC).astimezone(zone).replace(tzinfo=None) == naive
    ]


def _exactly(naive: datetime, zone: tzinfo) -> int:
    readings = _readings(naive, zone)
    if not readings:
        raise _Unreadable("never comes: the clocks go forward past it. Give another time.")
    if len(readings) > 1:
        first, second = (reading.isoformat() for reading in readings)
        raise _Unreadable(f"comes twice, as the clocks go back. Write {first} or {second}.")
    return _ms(readings[0])


def _ms(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND
