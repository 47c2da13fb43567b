"""Reads and writes Slurm's ids, counts, sizes, durations and times."""

import math
import re
from collections.abc import Mapping
from datetime import datetime, time, timedelta
from fractions import Fraction

from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.index_ranges import Indexes, parse_array
from xce.model.job_ids import element_id, format_job_id
from xce.model.text import quoted

IDS = 100_000  # That one range of elements may name.

_UNITS = "KMGTP"
_ID = re.compile(r"([0-9]{1,20})(?:_(?:(\*)|([0-9]{1,8})|\[(.+)\]))?")
_DURATION = re.compile(r"(?:([0-9]{1,9})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})")
_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_HOURS = {"midnight": 0, "elevenses": 11, "noon": 12, "fika": 15, "teatime": 16}
_DATES = ("%Y-%m-%d", "%m/%d/%y", "%m/%d/%Y", "%m.%d.%y", "%m%d%y")
_MOMENT = re.compile(
    r"(?P<date>[0-9][0-9/.-]*?)??(?:(?:^|[t -])(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2}))? ?(?P<half>[ap]m)?)?"
)


def items(text: str | None) -> list[str]:
    """Those of a list with commas, which may also be inside brackets."""
    found = (each.strip() for each in re.findall(r"(?:\[[^\]]*\]|[^,])+", text or ""))
    return [each for each in found if each]


def job_ids(text: str) -> list[str]:
    """XCE's ids, from such as `7`, `7_3`, `7_[1-3]` and an element's raw id."""
    words = [word for item in items(text) for word in item.split()]
    if not words:
        raise InvalidInput("The job id is empty. Give one such as 7 or 7_3.")
    return [each for word in words for each in _job_ids(word)]


def _job_ids(word: str) -> list[str]:
    match = _ID.fullmatch(word)
    if not match or not 0 < int(match[1]) < 2**64:
        raise InvalidInput(f"Invalid job id {quoted(word)}. Give one such as 7, 7_3 or 7_[1-3].")
    if not (match[3] or match[4]):
        return [format_job_id(int(match[1]))]
    named = indexes(match[3] or match[4])
    if len(named) > IDS:
        raise InvalidInput(f"A range names at most {IDS} elements. Give the array's id alone.")
    return [f"{int(match[1])}.{index}" for index in named]


def indexes(array: str) -> Indexes:
    return Indexes(parse_array(array)[0])


def raw_id(job_id: str) -> int:
    array, dot, index = job_id.partition(".")
    return element_id(int(array), int(index)) if dot else int(array)


def count(text: str, least: int = 1) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,9}", text.strip()) or int(text) < least:
        raise InvalidInput(f"{quoted(text)} will not do. Give a whole number from {least} up.")
    return int(text)


def count_range(text: str) -> tuple[int, int]:
    fewest, dash, most = text.partition("-")
    return count(fewest), count(most, count(fewest)) if dash else count(fewest)


def mebibytes(text: str) -> int:
    match = re.fullmatch(
        r"(?i)([0-9]{1,15}(?:\.[0-9]{1,15})?) ?(?:([KMGTP])(?:i?B)?)?", text.strip()
    )
    if not match:
        raise InvalidInput(f"{quoted(text)} is not a size. Write it as in 500M or 4G.")
    kibibytes = 1 << 10 * _UNITS.index((match[2] or "M").upper())
    return math.ceil(Fraction(match[1]) * kibibytes / 1024)


def format_size(size: int, unit: str = "", *, converts: bool = True) -> str:
    """In `unit`, or else in the largest that leaves a whole number."""
    if not size:
        return "0"
    if unit:
        amount = size / 1024 ** (_UNITS.index(unit) + 1)
        return f"{amount:.0f}{unit}" if amount.is_integer() else f"{amount:.2f}{unit}"
    number, place = -(-size // limits.MIB), 1
    while converts and number % 1024 == 0 and place + 1 < len(_UNITS):
        number, place = number // 1024, place + 1
    return f"{number}{_UNITS[place]}"


def format_resources(amounts: Mapping[str, object]) -> str:
    """As in `cpu=2,mem=1G`, without those of which there is none."""
    return ",".join(
        f"{name}={amount}" for name, amount in amounts.items() if amount not in (0, "0")
    )


def minutes(text: str) -> int:
    """Of a time limit, rounded up as Slurm does. Zero is none."""
    if text.strip().lower() in ("infinite", "unlimited", "-1"):
        return 0
    if not (match := _DURATION.fullmatch(text.strip())):
        raise InvalidInput(
            f"{quoted(text)} is not a time limit. Give minutes, MM:SS, HH:MM:SS or D-HH[:MM[:SS]]."
        )
    parts = list(map(int, match[2].split(":")))
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    seconds = sum(part * unit for part, unit in zip(parts, units, strict=False))
    return int(match[1] or 0) * 1440 + -(-seconds // 60)


def format_duration(seconds: int) -> str:
    """As in `00:05:00` and `1-00:00:00`."""
    days, rest = divmod(seconds, 86_400)
    return f"{days}-" * bool(days) + f"{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"


def format_brief_duration(seconds: int) -> str:
    """As in `5:00` and `1:00:00`."""
    text = format_duration(seconds).removeprefix("00:")
    return text.removeprefix("0")


def moment(text: str, now: datetime, *, future: bool) -> datetime:
    """Both are local. Only with `future` is a time of day that has passed tomorrow's."""
    plain, today = text.strip().lower(), datetime.combine(now, time())
    try:
        if relative := re.fullmatch(r"now(?:([+-][0-9]{1,9}) ?([a-z]*))?", plain):
            unit = next(
                size for name, size in _SECONDS.items() if name.startswith(relative[2] or "")
            )
            return now + timedelta(seconds=int(relative[1] or 0) * unit)
        if plain in ("today", "tomorrow"):
            return today + timedelta(days=plain == "tomorrow")
        match = _MOMENT.fullmatch(f"{_HOURS[plain]}:00" if plain in _HOURS else plain)
        if not match or not plain:
            raise ValueError(text)
        hour = int(match["hour"] or 0)
        hour = hour % 12 + 12 * (match["half"] == "pm") if match["half"] else hour
        clock = time(hour, int(match["minute"] or 0), int(match["second"] or 0))
        found = datetime.combine(_date(match["date"], now.year) if match["date"] else today, clock)
        return found + timedelta(days=future and not match["date"] and found < now)
    except (ValueError, OverflowError, StopIteration):
        raise InvalidInput(
            f"{quoted(text)} is not a time. Write it as in 2030-01-31T18:00, 18:00 or now+1hour."
        ) from None


def _date(text: str, year: int) -> datetime:
    if short := re.fullmatch(r"([0-9]{2})[/.]?([0-9]{2})", text):
        return datetime(year, int(short[1]), int(short[2]))
    for form in _DATES:
        try:
            found = datetime.strptime(text, form)
        except ValueError:
            continue
        if 1970 <= found.year < 9999:
            return found
    raise ValueError(text)


def format_moment(at: datetime | None, otherwise: str = "Unknown") -> str:
    return at.astimezone().strftime("%Y-%m-%dT%H:%M:%S") if at else otherwise
