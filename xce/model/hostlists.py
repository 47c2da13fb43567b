"""Slurm's way to name many hosts at once, as in `node[01-16,20],login`."""

import itertools
import math
import re
from collections.abc import Iterable

from xce.model.errors import InvalidInput
from xce.model.text import quoted

HOSTS = 100_000

_ITEM = re.compile(r"(?:[^\s,\[\]]|\[[^\[\]]*\])+")
_RANGE = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")
_NUMBERED = re.compile(r"(.*[^0-9]|)([0-9]{1,18})", re.DOTALL)


def expand(text: str) -> list[str]:
    """The names in their order, with any repeats."""
    if _ITEM.sub("", text).replace(",", "").strip():
        raise InvalidInput(f"{quoted(text)} has a bracket without its partner. Close it.")
    names: list[str] = []
    for item in _ITEM.findall(text):
        # Plain text and the insides of brackets take turns.
        parts = re.split(r"\[(.*?)\]", item, flags=re.DOTALL)
        choices = [_numbers(part) if place % 2 else [part] for place, part in enumerate(parts)]
        _check_count(len(names) + math.prod(map(len, choices)))
        names += map("".join, itertools.product(*choices))
    return names


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for text in ranges.split(","):
        match = _RANGE.fullmatch(text.strip())
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise InvalidInput(f"{quoted(text)} is not a range of hosts. Write it as in [01-16].")
        first, last = int(match[1]), int(match[2] or match[1])
        _check_count(len(numbers) + last - first + 1)
        numbers += (str(number).zfill(len(match[1])) for number in range(first, last + 1))
    return numbers


def _check_count(count: int) -> None:
    if count > HOSTS:
        raise InvalidInput(f"A list names at most {HOSTS} hosts. Check its ranges.")


def compress(names: Iterable[str]) -> str:
    """It keeps their order, which is that of a job's ranks."""
    split = (
        found.groups() if (found := _NUMBERED.fullmatch(name)) else (name, "") for name in names
    )
    items: list[str] = []
    for (prefix, is_numbered), group in itertools.groupby(split, lambda p: (p[0], bool(p[1]))):
        numbers = [number for _, number in group]
        if is_numbered and len(numbers) > 1:
            items.append(f"{prefix}[{_ranges(numbers)}]")
        else:
            items += (prefix + number for number in numbers)
    return ",".join(items)


def _ranges(numbers: list[str]) -> str:
    runs: list[list[str]] = []
    for number in numbers:
        if runs and number == str(int(runs[-1][1]) + 1).zfill(len(runs[-1][0])):
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(first if first == last else f"{first}-{last}" for first, last in runs)
