"""Sizes and durations, as people write and read them."""

import math
import re
from datetime import timedelta
from fractions import Fraction

from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.text import quoted

_LONGEST_TEXT = 100
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"

_SIZE_LETTERS = "BKMGTPE"
_SIZE = re.compile(rf"({_NUMBER})\s*([a-z]*)")
_BYTES_PER_UNIT = {"": limits.MIB, "b": 1, "byte": 1, "bytes": 1} | {
    prefix[0] + ending: 1024**power
    for power, prefix in enumerate(("kilo", "mega", "giga", "tera", "peta", "exa"), start=1)
    for ending in ("", "b", "i", "ib", f"{prefix[1:]}byte", f"{prefix[1:]}bytes")
}

_SECOND, _MINUTE, _HOUR, _DAY = 1000, 60_000, 3_600_000, 86_400_000
_MS_PER_UNIT = {
    spelling: unit_ms
    for unit_ms, spellings in (
        (1, "ms msec msecs millisecond milliseconds"),
        (_SECOND, "s sec secs second seconds"),
        (_MINUTE, "m min mins minute minutes"),
        (_HOUR, "h hr hrs hour hours"),
        (_DAY, "d day days"),
        (7 * _DAY, "w week weeks"),
    )
    for spelling in spellings.split()
}
_DURATION_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)(?:,?\s+)?")
_CLOCK = re.compile(r"(?:([0-9]+)-)?([0-9]+):([0-5]?[0-9]):([0-5]?[0-9](?:\.[0-9]+)?)")
_HALF_CLOCK = re.compile(r"([0-9]+):([0-9]+)")


def parse_size(size: str | int | float) -> int:
    """Return bytes, rounded up. Units are powers of 1024, and a bare number is MiB."""
    amount = _size_in_text(size) if isinstance(size, str) else _exact(size, "size") * limits.MIB
    if amount > limits.MEMORY_BYTES:
        raise InvalidInput(
            f"That size is too large: the limit is {format_size(limits.MEMORY_BYTES)}. "
            "A number without a unit counts MiB."
        )
    return math.ceil(amount)


def parse_duration(duration: str | int | float | timedelta) -> int:
    """Return milliseconds, rounded up. A Python number is seconds; text needs its unit."""
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    if isinstance(duration, str):
        amount = _duration_in_text(duration)
    else:
        amount = _exact(duration, "duration") * _SECOND
    if amount > limits.DURATION_MS:
        raise InvalidInput(
            f"That duration is too long: the limit is {format_duration(limits.DURATION_MS)}."
        )
    return math.ceil(amount)


def format_size(size_bytes: int, *, exact: bool = False) -> str:
    """Write `512M` or `15.6G`. With `exact`, use a unit small enough to need no rounding."""
    power = 0
    while power + 1 < len(_SIZE_LETTERS) and size_bytes >= 1024 ** (power + 1):
        if exact and size_bytes % 1024 ** (power + 1):
            break
        power += 1
    if size_bytes % 1024**power == 0:
        return f"{size_bytes // 1024**power}{_SIZE_LETTERS[power]}"
    return f"{size_bytes / 1024**power:.1f}".removesuffix(".0") + _SIZE_LETTERS[power]


def format_duration(duration_ms: int) -> str:
    """Write `250ms`, `1.5s` or `1h30m`, without rounding."""
    if duration_ms < 0:
        return "-" + format_duration(-duration_ms)
    if 0 < duration_ms < _SECOND:
        return f"{duration_ms}ms"
    text = ""
    for letter, unit_ms in (("d", _DAY), ("h", _HOUR), ("m", _MINUTE)):
        count, duration_ms = divmod(duration_ms, unit_ms)
        if count:
            text += f"{count}{letter}"
    if duration_ms or not text:
        text += f"{duration_ms / _SECOND:g}s"
    return text


def _exact(number: object, what: str) -> Fraction:
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise InvalidInput(f"A {what} is text or a number, not {type(number).__name__}.")
    if not 0 <= number < math.inf:
        raise InvalidInput(f"A {what} must be a finite number, zero or more.")
    # By way of its text, since the float nearest to 0.1 would round up to 101 ms.
    return Fraction(str(number) if isinstance(number, float) else number)


def _size_in_text(text: str) -> Fraction:
    match = _SIZE.fullmatch(text.strip().lower()) if len(text) <= _LONGEST_TEXT else None
    if match is None or match[2] not in _BYTES_PER_UNIT:
        raise InvalidInput(f"{quoted(text)} is not a size. Write it like 512M, 2G or 1.5GiB.")
    return Fraction(match[1]) * _BYTES_PER_UNIT[match[2]]


def _duration_in_text(text: str) -> Fraction:
    plain = text.strip().lower() if len(text) <= _LONGEST_TEXT else ""
    if re.fullmatch(_NUMBER, plain):
        if Fraction(plain) == 0:
            return Fraction(0)
        raise InvalidInput(
            f"{quoted(text)} has no unit. Write {plain}s for seconds, {plain}m for minutes "
            f"or {plain}h for hours."
        )
    if half := _HALF_CLOCK.fullmatch(plain):
        first, second = int(half[1]), int(half[2])
        raise InvalidInput(
            f"{quoted(text)} is ambiguous. Write {first}h{second}m for hours and minutes, "
            f"or {first}m{second}s for minutes and seconds."
        )
    if clock := _CLOCK.fullmatch(plain):
        days, hours, minutes, seconds = (Fraction(part or 0) for part in clock.groups())
        return days * _DAY + hours * _HOUR + minutes * _MINUTE + seconds * _SECOND

    parts = _DURATION_PART.findall(plain)
    units = [_MS_PER_UNIT.get(unit, 0) for _, unit in parts]
    # A repeated unit, as in `1m30m`, is a slip of the finger more often than a sum.
    if not parts or _DURATION_PART.sub("", plain) or 0 in units or len(set(units)) < len(units):
        raise InvalidInput(
            f"{quoted(text)} is not a duration. Write it like 250ms, 90s, 1h30m, 2d or 01:30:00."
        )
    return sum((Fraction(number) * _MS_PER_UNIT[unit] for number, unit in parts), Fraction(0))
