"""The small tables of `cluster.toml`: labels, taints, thresholds, caps and weights."""

import math
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from xce.model import claims, limits
from xce.model.config_values import (
    SIZE,
    Kind,
    read_integer,
    read_line,
    read_number,
    read_pattern,
    read_size,
    write_number,
    write_text,
)
from xce.model.errors import InvalidInput
from xce.model.site import Cap, Threshold, Weight
from xce.model.text import check_name, quoted
from xce.model.toml_text import Table, nearest
from xce.model.validation import RESOURCE_NAME
from xce.model.values import ALIASES, RESERVED_NAMES, SIZE_NAMES, Label, Reading

WEIGHTS = 5000
LOWEST_WEIGHT, HIGHEST_WEIGHT = 0.001, 1_000_000_000

_LEVELS = ("schedule", "stop")
BUILT_IN_CAPS = (claims.CPU, claims.MEMORY, claims.GPU, claims.SLOTS, claims.JOBS)


class Entries(NamedTuple):
    """A table whose keys are names of the site's choosing."""

    read_name: Callable[[str], str]
    read_entry: Callable[[str, Any], Any]
    write_entry: Callable[[Any], tuple[str, str] | None]
    most: int = limits.LABELS
    keeps_order: bool = False

    def read_table(self, table: Table) -> tuple[Any, ...]:
        entries: dict[str, Any] = {}
        for written, value in table.values.items():
            with table.blaming(written):
                if len(entries) == self.most:
                    raise InvalidInput(f"there are more than {self.most} of these. Remove some.")
                name = self.read_name(written)
                if name in entries:
                    raise InvalidInput(f"{name} is given twice. Keep one of them.")
                entries[name] = self.read_entry(name, value)
        return tuple(entries[name] for name in (entries if self.keeps_order else sorted(entries)))

    def write(self, entries: tuple[Any, ...]) -> str:
        pairs = filter(None, map(self.write_entry, entries))
        text = ", ".join(f"{write_key(name)} = {value}" for name, value in pairs)
        return f"{{ {text} }}" if text else ""


def write_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else write_text(name)


def site_name(written: str) -> str:
    """The name of a resource or a label, which expressions must be able to use."""
    name = written.strip().lower()
    if len(name) > limits.NAME_CHARACTERS or not RESOURCE_NAME.fullmatch(name):
        raise InvalidInput(
            f"{quoted(written)} can't be used in an expression. Use 1 to {limits.NAME_CHARACTERS} "
            "of a-z, 0-9 and '_', and don't start with a digit."
        )
    if name in RESERVED_NAMES:
        raise InvalidInput(f"XCE itself gives '{name}' a meaning. Choose another name.")
    return name


def write_reading(reading: Reading) -> str:
    return (write_text(reading.text) or '""') if reading.is_text else write_number(reading.number)


def cap_of(resource: str) -> Kind:
    """The kind of a limit's key, such as `cpus`. It stands for one of the limit's caps."""
    return Kind(
        lambda value: (_cap(resource, value),),
        lambda caps: "".join(_write_cap(cap) for cap in caps if cap.resource == resource),
    )


def _taint_name(written: str) -> str:
    check_name(name := written.strip().lower(), "taint")
    return name


def _label(name: str, value: object) -> Label:
    if isinstance(value, int):  # Such as a rack's number, or true.
        value = str(value).lower()
    return Label(name, read_line(value))


def _write_label(label: Label) -> tuple[str, str]:
    return label.name, write_text(label.value) or '""'


def _threshold_name(written: str) -> str:
    name = written.strip().lower()
    return ALIASES.get(name, name)


def _threshold(name: str, value: object) -> Threshold:
    given: dict[str, object] = {}
    if isinstance(value, dict):
        for written, level in value.items():
            if (key := written.strip().lower()) not in _LEVELS:
                raise InvalidInput(
                    f"unknown key {quoted(written)}. The nearest known key is "
                    f"'{nearest(key, _LEVELS)}'; the keys here are schedule, stop."
                )
            if key in given:
                raise InvalidInput(f"{key} is given twice. Keep one of them.")
            given[key] = level
    elif isinstance(value, str):
        parts = zip(_LEVELS, value.split("/", 1), strict=False)
        given = {key: part for key, part in parts if part.strip() not in ("", "-")}
    elif isinstance(value, int | float):
        given = {"schedule": value}
    if not given:
        raise InvalidInput('give a level, such as { schedule = 0.7, stop = 2 } or "0.7/2".')
    return Threshold(name, **{key: _level(name, level) for key, level in given.items()})


def _level(name: str, value: object) -> float:
    if name in SIZE_NAMES:
        return read_size(value) / limits.MIB
    if name != "ut":
        return read_number(value)
    if (percent := _percent(value)) is not None:
        return percent / 100
    if not 0 <= (level := read_number(value)) <= 1:
        raise InvalidInput('CPU use goes from 0 to 1. Write it like 0.8 or "80%".')
    return level


def _write_threshold(threshold: Threshold) -> tuple[str, str]:
    levels = (threshold.schedule, threshold.stop)
    text = "/".join("" if level is None else write_number(level) for level in levels)
    return threshold.name, f'"{text}"'


def _percent(value: object) -> float | None:
    if not isinstance(value, str) or not value.rstrip().endswith("%"):
        return None
    percent = read_number(value.rstrip()[:-1])
    if not 0 <= percent <= 100:
        raise InvalidInput(f"{quoted(value)} is out of range. Use 0% to 100%.")
    return percent


def _cap(resource: str, value: object) -> Cap:
    if (percent := _percent(value)) is not None:
        if resource == claims.JOBS:
            raise InvalidInput("jobs have no total to take a percentage of. Give a number.")
        return Cap(resource, percent=percent)
    if resource == claims.MEMORY:
        return Cap(resource, read_size(value))
    is_cpu = resource == claims.CPU
    amount = read_number(value) if is_cpu else read_integer(value)
    highest = limits.MILLICPUS // 1000 if is_cpu else limits.AMOUNT
    if not 0 <= amount <= highest:
        raise InvalidInput(f"this is out of range. Use 0 to {highest}, or a percentage.")
    return Cap(resource, math.ceil(Fraction(str(amount)) * (1000 if is_cpu else 1)))


def _write_cap(cap: Cap) -> str:
    if cap.percent:
        return f"{write_number(cap.percent)}%"
    if cap.resource == claims.MEMORY:
        return SIZE.write(cap.amount)
    return write_number(cap.amount / 1000) if cap.resource == claims.CPU else str(cap.amount)


def _capped_name(written: str) -> str:
    if written.strip().lower() in (*BUILT_IN_CAPS, "cpus", "gpus"):
        raise InvalidInput("cpus, mem, gpus, slots and jobs are keys of the limit. Move it there.")
    return site_name(written)


def _write_site_cap(cap: Cap) -> tuple[str, str] | None:
    return None if cap.resource in BUILT_IN_CAPS else (cap.resource, _write_cap(cap))


def _weight(name: str, value: object) -> Weight:
    if isinstance(value, dict):
        raise InvalidInput('a name with a dot needs quotes, as in "a.b" = 2.')
    if not LOWEST_WEIGHT <= (weight := read_number(value)) <= HIGHEST_WEIGHT:
        raise InvalidInput(f"this is out of range. Use {LOWEST_WEIGHT} to {HIGHEST_WEIGHT}.")
    return Weight(name, weight)


LABELS = Entries(site_name, _label, _write_label)
TAINTS = Entries(_taint_name, _label, _write_label)
THRESHOLDS = Entries(_threshold_name, _threshold, _write_threshold)
SITE_CAPS = Entries(_capped_name, _cap, _write_site_cap)
# As pairs, which become readings once the kind of each resource is known.
HOST_VALUES = Entries(
    site_name, lambda *pair: pair, lambda reading: (reading.name, write_reading(reading))
)
NAMED_WEIGHTS = Entries(
    read_pattern,
    _weight,
    lambda weight: (weight.name, write_number(weight.weight)),
    WEIGHTS,
    keeps_order=True,  # A user counts under the first group that has them.
)
