"""Reads what callers pass about services and cron entries: names, messages and instances."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from xce.client.values import check_text, shown
from xce.model import limits
from xce.model.errors import InvalidInput

# A file's path, or a mapping with the keys of such a file.
Definition = str | os.PathLike[str] | Mapping[str, Any]
# A number, text such as "0,2-4", or a list of those.
Instances = int | str | Iterable[int | str]

_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


def parse_name(name: str, what: str = "service") -> str:
    text = check_text(name, f"The {what}'s name", 4 * limits.KIB).strip()
    if not text:
        raise InvalidInput(f"The {what}'s name is empty. Give NAME or ENVIRONMENT/NAME.")
    return text


def parse_owner(owner: str | None) -> str:
    return check_text(owner, "The owner", 4 * limits.HOST_NAME_CHARACTERS).strip()


def parse_message(message: str | None) -> str:
    return check_text(message, "The message", limits.MESSAGE_BYTES).strip()


def parse_instances(instances: Instances) -> tuple[int, ...]:
    """At least one, since a shell variable that is not set must not come to mean all."""
    items = [instances] if isinstance(instances, str) else instances
    listed = islice(items, limits.INSTANCES + 1) if isinstance(items, Iterable) else [items]
    text = ",".join(map(str, listed))
    numbers: set[int] = set()
    words = re.sub(r"\s?-\s?", "-", " ".join(text.replace(",", " ").split())).split() or [""]
    for word in dict.fromkeys(words):
        match = _RANGE.fullmatch(word)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
        if not first <= last < limits.INSTANCES:
            raise InvalidInput(
                f"{shown(word)} names no instances. Give numbers from 0 to "
                f"{limits.INSTANCES - 1}, as in 0 or 0,2-4."
            )
        numbers.update(range(first, last + 1))
    return tuple(sorted(numbers))
