"""Reads the job options that have a syntax of their own.

The model's parsers are imported where they are used, so that a plain submit starts without them.
"""

import re
from collections.abc import Iterable
from datetime import date, timedelta
from decimal import Decimal
from itertools import islice
from math import ceil

from xce.client.local_time import parse_local_moment
from xce.client.results import Job
from xce.client.values import (
    JobId,
    Pairs,
    check_text,
    parse_pairs,
    parse_whole,
    several,
    shown,
)
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.jobs import Constraint, IndexRange
from xce.model.signals import parse_aimed_signal
from xce.model.text import quoted
from xce.model.units import parse_duration
from xce.model.values import Amount, Label

Moment = str | date | timedelta  # A `datetime` is a `date`.

# What comes before a requirement's first section, which is a `select` without the word.
_BARE_SELECT = r"""(?is)(?:"[^"]*"|'[^']*'|(?!\b(?:select|order|rusage|span|same)\s*\[).)*"""


def parse_labels(labels: Pairs) -> tuple[Label, ...]:
    return tuple(sorted(Label(*pair) for pair in dict(parse_pairs(labels, "label")).items()))


def parse_tolerations(taints: Pairs) -> tuple[Label, ...]:
    return tuple(sorted({Label(*pair) for pair in parse_pairs(taints, "taint")}))


def parse_resources(resources: Pairs) -> tuple[Amount, ...]:
    """An amount of zero is left out, so that it undoes a script's."""
    amounts = []
    for name, text in sorted(dict(parse_pairs(resources, "resource")).items()):
        if not text:
            raise InvalidInput(f"The resource {quoted(name)} has no amount. Write NAME=N.")
        if amount := parse_whole(text, f"The amount of {quoted(name)}", 0, limits.AMOUNT):
            amounts.append(Amount(name, amount))
    return tuple(amounts)


def parse_constraints(constraints: str | Iterable[str]) -> tuple[Constraint, ...]:
    texts = [check_text(text, "A constraint") for text in several(constraints)]
    return tuple(sorted({_constraint_of(text) for text in texts if text}))


def _constraint_of(text: str) -> Constraint:
    match = re.fullmatch(r"\s*([^\s!=<>]+)\s*(!=|==?)(.*)", text)
    values = {value.strip() for value in match[3].split(",")} if match else {""}
    if not match or "" in values:
        raise InvalidInput(
            f"{quoted(text)} is not a constraint. Write a label and the values that it may have, "
            "as in rack=a,b, or may not have, as in rack!=a,b."
        )
    return Constraint(match[1].lower(), tuple(sorted(values)), negated=match[2] == "!=")


def parse_ports(ports: str | Iterable[str]) -> tuple[str, ...]:
    texts = [str(name) if type(name) is int else name for name in several(ports)]
    names = " ".join(check_text(text, "A port's name") for text in texts).replace(",", " ")
    return tuple(dict.fromkeys(names.lower().split()))


def parse_require(require: str | Iterable[str]) -> str:
    from xce.model.requirement_text import parse_requirement

    parts = [check_text(part, "A requirement") for part in several(require)]
    for part in parts:
        parse_requirement(part)
    if len(parts) > 1:
        parts = [re.sub(_BARE_SELECT, _name_select, part, count=1) for part in parts]
    whole = " ".join(part.strip() for part in parts).strip()
    parse_requirement(whole)
    return whole


def _name_select(bare: re.Match[str]) -> str:
    return f"select[{bare[0].strip()}] " if bare[0].strip() else ""


def parse_tasks(tasks: int | str | tuple[int, int]) -> tuple[int, int]:
    bounds = tasks.split("-") if isinstance(tasks, str) else several(tasks)
    texts = [str(bound).strip() for bound in bounds]
    numbers = [int(text) if re.fullmatch(r"[0-9]{1,9}", text) else 0 for text in texts]
    if len(numbers) not in (1, 2) or not 1 <= numbers[0] <= numbers[-1] <= limits.TASKS:
        raise InvalidInput(
            f"{shown(tasks)} is not a number of tasks. Give one from 1 to {limits.TASKS}, "
            "or the fewest and the most as in 4-16."
        )
    return numbers[0], numbers[-1]


def parse_indexes(array: str | Iterable[int]) -> tuple[tuple[IndexRange, ...], int]:
    from xce.model.index_ranges import parse_array

    if isinstance(array, range) and array:
        first, last = sorted((array[0], array[-1]))
        return parse_array(f"{first}-{last}:{abs(array.step)}")
    if isinstance(array, str):
        return parse_array(check_text(array, "The array"))
    if not isinstance(array, Iterable):
        raise InvalidInput("array= takes indexes: text such as '1-100', a range or a list.")
    return parse_array(",".join(map(str, islice(array, limits.ARRAY_RANGES + 1))))


def parse_after(after: JobId | Iterable[JobId]) -> str:
    """A dependency expression, a job that must succeed, or a list of those that must all hold."""
    from xce.model.condition_text import parse_condition

    parts = [
        part.id if isinstance(part, Job) else str(part) if type(part) is int else part
        for part in several(after)
    ]
    texts = [check_text(part, "A dependency", 4 * limits.DEPENDENCY_CHARACTERS) for part in parts]
    if len(texts) > 1:
        texts = [text if re.fullmatch(r"[0-9.]+", text) else f"({text})" for text in texts]
    whole = " && ".join(texts).strip()
    if whole:
        parse_condition(whole)
    return whole


def parse_begin(begin: Moment) -> int:
    if not isinstance(begin, Moment):
        raise InvalidInput("begin= takes text such as '18:00', a datetime or a timedelta.")
    return 0 if begin == "" else parse_local_moment(begin, future=True)


def parse_warning(warn: str) -> tuple[int, int]:
    if not check_text(warn, "The warning").strip():
        return 0, 0
    signal, at, lead = warn.partition("@")
    if not at:
        raise InvalidInput(
            f"{quoted(warn)} is not a warning. Write a signal and how long before the time limit "
            "to send it, as in USR1@5m."
        )
    return parse_aimed_signal(signal), parse_duration(lead)


def parse_growth(factor: float | str) -> int:
    """Percent, from a factor such as `1.5` or `2x`. A factor of 1 asks for nothing."""
    match = re.fullmatch(r"(?i)([0-9]{1,9}(?:\.[0-9]{0,20})?)\s*x?", str(factor).strip())
    percent = ceil(Decimal(match[1]) * 100) if match else 0
    if not 100 <= percent <= limits.RETRY_MEMORY_PERCENT:
        raise InvalidInput(
            f"{shown(factor)} is not a factor for the memory. Give one from 1 to "
            f"{limits.RETRY_MEMORY_PERCENT // 100}, such as 1.5 or 2."
        )
    return 0 if percent == 100 else percent


def parse_reservation(reservation: str) -> int:
    """Empty text gives zero."""
    match = re.fullmatch(r"(?i)(?:r?0*([1-9][0-9]{0,17}))?", str(reservation).strip())
    if not match:
        raise InvalidInput(
            f"{shown(reservation)} is not a reservation. Give the id that `xce reserve` printed, "
            "such as r12: `xce reservation list` lists them."
        )
    return int(match[1] or 0)


def parse_exposed(ports: int | str | Iterable[int | str]) -> tuple[int, ...]:
    texts = (text for each in several(ports) for text in str(each).replace(",", " ").split())
    return tuple(sorted({parse_whole(text, "A port to expose", 1, 65_535) for text in texts}))
