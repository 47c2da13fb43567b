"""Numbers and host names, as both LSF and Slurm write them."""

import re
from collections import defaultdict
from collections.abc import Iterable

from xce.model.errors import InvalidInput
from xce.model.text import quoted

_DIGITS = "0123456789"


def whole_number(text: str) -> int:
    if not re.fullmatch(r"\+?[0-9]{1,15}", text.strip()):
        raise InvalidInput(f"{quoted(text)} is not a whole number.")
    return int(text)


def number(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,15}(\.[0-9]{0,15})?|\.[0-9]{1,15}", text.strip()):
        raise InvalidInput(f"{quoted(text)} is not a number.")
    return int(value) if (value := float(text)).is_integer() else value


def is_yes(text: str) -> bool:
    if text.upper() not in ("Y", "YES", "TRUE", "1", "N", "NO", "FALSE", "0"):
        raise InvalidInput(f"{quoted(text)} is neither yes nor no.")
    return text.upper() in ("Y", "YES", "TRUE", "1")


def globs(names: Iterable[str]) -> list[str]:
    """Few globs that match exactly these names, so that a large site fits in cluster.toml."""
    found = list(dict.fromkeys(names))
    # Each round joins the names that differ only in their last digit outside brackets.
    while True:
        digits: dict[tuple[str, str], list[str]] = defaultdict(list)
        for name in found:
            place = _last_free_digit(name)
            if place < 0:
                digits[name, ""].append("")
            else:
                digits[name[:place], name[place + 1 :]].append(name[place])
        joined: list[str] = []
        for (before, after), each in digits.items():
            if len(each) < 3 or "" in each:
                joined += (before + digit + after for digit in each)
            else:
                run = "".join(sorted(each))
                joined.append(
                    f"{before}[{f'{run[0]}-{run[-1]}' if run in _DIGITS else run}]{after}"
                )
        if len(joined) == len(found):
            return found
        found = joined


def _last_free_digit(name: str) -> int:
    return max(map(name.partition("[")[0].rfind, _DIGITS))
