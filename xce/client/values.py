"""Reads the values that callers pass: job ids, states, amounts and text."""

import os
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from enum import Enum
from math import ceil
from typing import Any, TypeVar

from xce.client.results import Job
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.job_ids import LAST_JOB_ID, element_id
from xce.model.jobs import JobState
from xce.model.text import quoted

JobId = str | int | Job
Word = str | bytes | os.PathLike[str] | os.PathLike[bytes]
# Names with values: a mapping, or text such as "team=vision", alone or in a list.
Pairs = Mapping[str, str | int] | Iterable[str] | str
Choice = TypeVar("Choice", bound=Enum)

_JOB_ID = re.compile(r"([0-9]{1,19})(?:\.([0-9]{1,19})|\s*\[\s*([0-9]{1,19})\s*\])?")
_ELEMENTS = re.compile(r"([0-9]{1,19})\s*\[([^%]*)\]")


def shown(value: object) -> str:
    return quoted(value if isinstance(value, str | bytes) else repr(value))


def several(value: object) -> list[Any]:
    """What is given once, or in a list."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(value)
    return [value]


def parse_flag(value: object, name: str) -> bool:
    word = value.strip().lower() if isinstance(value, str) else None
    if not isinstance(value, bool) and word not in ("true", "false"):
        raise InvalidInput(f"`{name}` must be True or False, not {shown(value)}.")
    return value is True or word == "true"


def parse_job_id(value: JobId) -> int:
    """A job such as `12`, or an array's element such as `12.3` or `12[3]`."""
    text = value.id if isinstance(value, Job) else str(value).strip()
    # As a float, element 10 of array 12 could not be told from element 1.
    match = None if isinstance(value, float) else _JOB_ID.fullmatch(text)
    index = match and (match[2] or match[3])
    if not match and re.fullmatch(r"[rR][0-9]{1,18}", text):
        raise InvalidInput(f"{text} is a reservation, not a job. Use `xce reservation`.")
    if not match or not 1 <= int(match[1]) <= LAST_JOB_ID or int(index or 0) > limits.ARRAY_INDEX:
        raise InvalidInput(
            f"{shown(value)} is not a job id. Give the number that `xce submit` printed, or "
            "an array's element as in '12.3'; `xce jobs --all` lists them."
        )
    return element_id(int(match[1]), int(index)) if index else int(match[1])


def parse_job_ids(values: Iterable[JobId]) -> list[int]:
    """Each may also be some of an array's elements, such as `12[1-5,9]`."""
    ids: list[int] = []
    for value in values:
        match = _ELEMENTS.fullmatch(value.strip()) if isinstance(value, str) else None
        if match is None:
            ids.append(parse_job_id(value))
            continue
        from xce.model.index_ranges import Indexes, parse_array

        array_id, indexes = parse_job_id(match[1]), Indexes(parse_array(match[2])[0])
        ids.extend(element_id(array_id, indexes[position]) for position in range(len(indexes)))
    return ids


def parse_choice(value: str, choices: type[Choice], what: str) -> Choice:
    found = choices.__members__.get(value.strip().upper()) if isinstance(value, str) else None
    if found is None:
        names = ", ".join(choices.__members__).lower()
        raise InvalidInput(f"{shown(value)} is not {what}. Use one of: {names}.")
    return found


def parse_states(value: str | Iterable[str]) -> tuple[JobState, ...]:
    """One state or several, which may be joined by commas."""
    texts = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    names = [name for text in texts for name in str(text).split(",")]
    spelled = (re.sub(r"(?i)canceled", "cancelled", name) for name in names)
    return tuple(sorted({parse_choice(name, JobState, "a job state") for name in spelled}))


def parse_cpus(value: str | int | float) -> int:
    """Thousandths of a CPU, rounded up."""
    if type(value) is int:
        millicpus = value * 1000
    elif re.fullmatch(r"[0-9]{1,20}(\.[0-9]{0,20})?|\.[0-9]{1,20}", str(value).strip()):
        millicpus = ceil(Decimal(str(value)) * 1000)
    else:
        millicpus = 0
    if not 0 < millicpus <= limits.MILLICPUS:
        raise InvalidInput(
            f"{shown(value)} is not a number of CPUs. Give one from 0.001 to "
            f"{limits.MILLICPUS // 1000}, such as 4 or 0.5."
        )
    return millicpus


def parse_whole(value: int | str, what: str, lowest: int, highest: int) -> int:
    if isinstance(value, str) and re.fullmatch(r"\s*[+-]?[0-9]{1,20}\s*", value):
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int) or not lowest <= value <= highest:
        raise InvalidInput(
            f"{what} must be a whole number from {lowest} to {highest}, not {shown(value)}."
        )
    return value


def check_text(value: object, what: str, most_bytes: int = 128 * limits.KIB) -> str:
    """Text that can be sent. None gives empty text."""
    if value is None:
        return ""
    if not isinstance(value, str):
        raise InvalidInput(f"{what} must be text, not {type(value).__name__}.")
    try:
        # In an ASCII locale, Python hands over UTF-8 arguments and files as escaped bytes.
        data = value.encode(errors="surrogateescape")
        text, size = data.decode(), len(data)
    except UnicodeError:
        raise InvalidInput(f"{what} {quoted(value)} is not UTF-8. Respell it.") from None
    if size > most_bytes:
        raise InvalidInput(f"{what} has {size} bytes. Shorten it to at most {most_bytes}.")
    return text


def parse_pairs(pairs: Pairs, what: str) -> list[tuple[str, str]]:
    """Names fold to lower case. Empty text gives no pair, and a bare name an empty value."""
    if isinstance(pairs, Mapping):
        written = list(pairs.items())
    else:
        texts = pairs if isinstance(pairs, Iterable) and not isinstance(pairs, str) else [pairs]
        checked = (check_text(text, f"A {what}").partition("=") for text in texts if text != "")
        written = [(name, value) for name, _, value in checked]
    found = []
    for name, value in written:
        folded = check_text(name, f"A {what}'s name").strip().lower()
        if not folded:
            raise InvalidInput(f"A {what} has no name. Write NAME=VALUE.")
        text = str(value) if type(value) is int else value
        found.append((folded, check_text(text, f"The value of {quoted(folded)}").strip()))
    return found


def to_bytes(word: Word, what: str) -> bytes:
    try:
        return os.fsencode(word)
    except TypeError:
        raise InvalidInput(
            f"{what} must be text, bytes or a path, not {type(word).__name__}."
        ) from None
    except UnicodeEncodeError:
        raise InvalidInput(f"{what} can't be encoded in this locale. Pass it as bytes.") from None
