"""LSF's ways to write counts, sizes, times, names and paths."""

import os
import re
from datetime import datetime, timedelta
from pathlib import Path

from xce.cli.compat.call import Call
from xce.cli.compat.installing import LSF_FOLDER
from xce.client.values import parse_whole
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.text import quoted
from xce.model.units import parse_size
from xce.net.text_files import read_text

NO_PROJECT = "default"

_ARRAY = re.compile(r"(.*)(\[[0-9\s,:-]*\]\s*(?:%\s*[0-9]*)?)\s*", re.DOTALL)
_UNIT = re.compile(r"(?im)^\s*LSF_UNIT_FOR_LIMITS\s*=\s*\"?\s*([KMGTPE])")


def site_unit(call: Call) -> str | None:
    """Of bare sizes. None if there is an lsf.conf that names none."""
    folder = os.environ.get("LSF_ENVDIR") or (call.home and call.home / LSF_FOLDER)
    if not folder or not (path := Path(folder, "lsf.conf")).is_file():
        return "M"
    units = _UNIT.findall(read_text(path))
    return units[-1].upper() if units else None


def size(text: str, unit: str) -> int:
    text = text.strip()
    return parse_size(text + unit if text[-1:].isdigit() else text)


def memory_limit(text: str, unit: str | None) -> int:
    """A final `!` asks for a hard limit, which every one is."""
    return size(text.strip().removesuffix("!"), unit or "K")


def slot_range(text: str) -> tuple[int, int]:
    first, comma, last = text.partition(",")
    least = parse_whole(first, "The number of slots", 1, limits.TASKS)
    return least, parse_whole(last, "The most slots", least, limits.TASKS) if comma else least


def minutes(text: str) -> timedelta:
    """`[HOURS:]MINUTES`. A host's name may follow, by whose speed LSF would scale it."""
    match = re.fullmatch(r"\s*(?:([0-9]{1,6}):)?([0-9]{1,8})\s*(?:/\S+)?", text)
    if not match or not (total := int(match[1] or 0) * 60 + int(match[2])):
        raise InvalidInput(
            f"{quoted(text)} is not a time above zero. Write MINUTES or HOURS:MINUTES, as in 1:30."
        )
    return timedelta(minutes=total)


def moment(text: str, now: datetime | None = None) -> datetime:
    """The next `[[[YEAR:]MONTH:]DAY:]HOUR:MINUTE`, by the local clock."""
    now = (now or datetime.now()).replace(second=0, microsecond=0)
    if re.fullmatch(r"[0-9]{1,4}(:[0-9]{1,2}){1,4}", text := text.strip()):
        *day, hour, minute = map(int, text.split(":"))
        first = now.replace(hour=0, minute=0)
        if len(day) == 3:
            first = first.replace(year=min(max(1, day[0]), 9000), month=1, day=1)
        # Far enough for the next 29th of February.
        for ahead in range(366 if len(day) == 3 else 8 * 366):
            date = first + timedelta(days=ahead)
            if [date.year, date.month, date.day][3 - len(day) :] != day or hour > 23 or minute > 59:
                continue
            if (found := date.replace(hour=hour, minute=minute)) >= now or len(day) == 3:
                return found
    raise InvalidInput(f"{quoted(text)} is not a time. Write [[[YEAR:]MONTH:]DAY:]HOUR:MINUTE.")


def name_and_array(text: str) -> tuple[str, str | None]:
    match = _ARRAY.fullmatch(text)
    return (match[1], match[2]) if match else (text, None)


def name_pattern(text: str) -> str:
    """Only `*` is special in LSF's."""
    return re.sub(r"[\[?]", r"[\g<0>]", text)


def output_path(text: str, suffix: str, folder: str, directory: str) -> str:
    """`%J` and `%I` are the only codes. A directory gets a file that is named by the job."""
    if not text.strip():
        raise InvalidInput("The path is empty. Name a file.")
    path = os.path.join(folder, os.path.expanduser(text))
    if path.endswith("/") or os.path.isdir(os.path.join(directory, path)):
        path = os.path.join(path, f"%J.{suffix}")
    return re.sub(r"%(?![JI])", "%%", path)


def project(text: str) -> str:
    return "" if text == NO_PROJECT else text


def warning_signal(text: str) -> str:
    if ":" in text:
        raise InvalidInput(f"{quoted(text)} is not a signal. Give a name such as URG.")
    return text
