"""The kinds of value in `cluster.toml`: how each is read, and how it is spelled in a diff."""

import json
import math
import posixpath
import re
import signal
from collections.abc import Callable, Iterable, Mapping
from datetime import time
from functools import lru_cache, partial
from typing import Any, NamedTuple

from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.groups import EVERYONE
from xce.model.launch_checks import PARAMETER_NAME
from xce.model.signals import parse_signal, signal_name
from xce.model.site import Members
from xce.model.text import check_name, printable, quoted
from xce.model.toml_text import nearest
from xce.model.units import format_duration, format_size, parse_duration, parse_size
from xce.model.windows import parse_window

LIST_ENTRIES = 10_000
ARGUMENTS = 256  # Of a launcher, in one key. Likewise its parameters and volumes.
POOLS = 64  # Of a queue or a host.

_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,100}(?:\.[0-9]{0,100})?|\.[0-9]{1,100})(?:e[-+]?[0-9]+)?")
_WORD = re.compile(r"(?:[!~]\s*+)?[^\s,]++|[!~]")
# As in node[01-16] or node[1,3], which a glob would read as a choice of one character.
_HOST_RANGE = re.compile(r"\[(?:[0-9]++-[0-9]{2,}+\]|[0-9-]++,)")

# Exact fractions are slow, and a large file repeats its values.
_size_of = lru_cache(256)(parse_size)
_duration_of = lru_cache(256)(parse_duration)


class Kind(NamedTuple):
    read: Callable[[Any], Any]
    write: Callable[[Any], str]  # It gives "" for a value that amounts to leaving the key out.


def read_integer(value: object) -> int:
    match = re.fullmatch(r"\s*([-+]?[0-9]{1,100})(\.0)?\s*", str(value))
    if match is None:
        raise InvalidInput("this must be a whole number, such as 5.")
    return int(match[1])


def read_number(value: object) -> float:
    text = str(value).strip().lower()
    if not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        raise InvalidInput("this must be a finite number, such as 4 or 0.5.")
    return float(text) + 0.0  # The sum turns -0.0 into 0.0.


def read_boolean(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise InvalidInput("this must be true or false.")
    return word in ("true", "yes", "on", "1")


def read_size(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InvalidInput('this must be a size, such as "64M".')
    return _size_of(value)


def read_text(value: object, longest: int, unit: str = "characters") -> str:
    if not isinstance(value, str):
        raise InvalidInput("this must be text. Put it in quotes.")
    if "\0" in value:
        raise InvalidInput("this holds a NUL byte. Remove it.")
    if len(value.encode() if unit == "bytes" else value) > longest:
        raise InvalidInput(f"this is longer than {longest} {unit}. Shorten it.")
    return value


def read_line(value: object) -> str:
    """A short text that tables show and expressions compare."""
    text = read_text(value, limits.HOST_NAME_CHARACTERS).strip()
    if printable(text) != text:
        raise InvalidInput(f"{quoted(text)} holds a control character. Remove it.")
    return text


def read_pattern(value: object) -> str:
    """The name of a user, host, queue, project or group, or a glob."""
    pattern = read_line(value)
    _refuse_host_range(pattern)
    if not pattern or pattern[0] in "!~":
        raise InvalidInput(f"{quoted(pattern)} is not a name. Give a name, a glob or a group.")
    return EVERYONE if pattern.lower() == EVERYONE else pattern


def plain_name(written: str, what: str) -> str:
    check_name(written, what)
    return written


def write_text(text: str | None) -> str:
    return printable(json.dumps(text, ensure_ascii=False)) if text else ""


def write_number(number: float) -> str:
    return repr(number).removesuffix(".0")


def write_list(items: Iterable[object]) -> str:
    return printable(json.dumps(list(items), ensure_ascii=False))


def choice(meanings: Mapping[str, Any]) -> Kind:
    def read(value: object) -> Any:
        word = str(value).strip().lower()
        if word not in meanings:
            raise InvalidInput(
                f"{quoted(word)} is not one of {', '.join(meanings)}. "
                f"The nearest is '{nearest(word, meanings)}'."
            )
        return meanings[word]

    return Kind(read, {meaning: word for word, meaning in meanings.items()}.__getitem__)


def read_words(value: object, most: int = LIST_ENTRIES, *, split_items: bool = True) -> list[str]:
    """A list, or one text with commas or blanks. A repeated word counts once."""
    words: list[str] = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, bool) or not isinstance(item, str | int):
            raise InvalidInput('this must be a list, such as ["a", "b"].')
        _refuse_host_range(text := str(item))
        if not text.strip() and item is not value:
            raise InvalidInput("one entry of this list is empty. Remove it.")
        words += _WORD.findall(text) if split_items or item is value else [text.strip()]
    if len(words) > most:
        raise InvalidInput(f"this has more than {most} entries. Remove some.")
    return list(dict.fromkeys(words))


def _refuse_host_range(text: str) -> None:
    if found := _HOST_RANGE.search(text):
        raise InvalidInput(
            f"{quoted(found[0])} looks like a range of numbers, but in a glob brackets stand for "
            'one character. List globs such as "node0[1-9]" and "node1[0-6]".'
        )


def _members(value: object, *, split_items: bool = True) -> Members:
    return tuple(
        "!" + read_pattern(word[1:]) if word[0] in "!~" else read_pattern(word)
        for word in read_words(value, split_items=split_items)
    )


def _preempted_queues(value: object) -> Members:
    word = str(value).strip().lower()
    return (
        {"true": (EVERYONE,), "false": ()}[word] if word in ("true", "false") else _members(value)
    )


def _owner(value: object) -> str:
    if isinstance(value, bool) or any(mark in str(value) for mark in "*?[,"):
        raise InvalidInput('this must be one user\'s name, such as "alice", or "" for nobody.')
    return read_line(value)


def _pools(value: object) -> tuple[str, ...]:
    return tuple(plain_name(word, "pool") for word in read_words(value, POOLS))


def _exit_codes(value: object) -> tuple[int, ...]:
    codes = sorted(set(map(read_integer, read_words(value))))
    for code in codes:
        if not 1 <= code <= 255:
            raise InvalidInput(f"{code} is not the exit code of a failure. Use 1 to 255.")
    return tuple(codes)


def _duration(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, str | int | float | time):
        raise InvalidInput('this must be a duration, such as "90s".')
    return _duration_of(str(value))  # As text: in a file, a bare number has no evident unit.


def _requirement(value: object) -> str:
    """It is parsed with its table's windows, within the file's allowance for both."""
    return read_text(value, limits.EXPRESSION_CHARACTERS).strip()


def _window_text(value: object) -> str:
    """Its periods are read once the table's zone is known."""
    parts: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(part, str) for part in parts):
        raise InvalidInput('this must be a window in quotes, such as "20:00-8:00".')
    return " ".join(read_text(" ".join(parts), limits.EXPRESSION_CHARACTERS).split())


def _time_zone(value: object) -> str:
    return parse_window("0:00-1:00", read_line(value)).time_zone


def _directory(value: object) -> str:
    path = read_text(value, limits.PATH_BYTES, "bytes").strip()
    if not path:
        raise InvalidInput('this is empty. Give a path, or "." for the job\'s own directory.')
    return path


def _arguments(value: object) -> tuple[str, ...]:
    """A list, or one text that is split as a shell would."""
    import shlex  # Few files need it.

    try:
        words = shlex.split(value) if isinstance(value, str) else value
    except ValueError:
        raise InvalidInput("a quote is left open. Close it.") from None
    if not isinstance(words, list):
        raise InvalidInput('this must be a list, such as ["a", "b"].')
    if len(words) > ARGUMENTS:
        raise InvalidInput(f"this has more than {ARGUMENTS} entries. Remove some.")
    return tuple(read_text(word, limits.HOOK_BYTES, "bytes") for word in words)


def _allowed_parameters(value: object) -> tuple[str, ...]:
    words = value if isinstance(value, list) else read_words(value)
    entries = tuple(word.strip().lstrip("-") for word in _arguments(words))
    for entry in entries:
        if not PARAMETER_NAME.fullmatch(entry.partition("=")[0]):
            raise InvalidInput(f"{quoted(entry)} is not a parameter. Write NAME or NAME=GLOB.")
    return entries


def _host_directories(value: object) -> tuple[str, ...]:
    paths = _arguments(value if isinstance(value, list) else read_words(value))
    for path in paths:
        if not path.startswith("/") or "*" in path:
            raise InvalidInput(f"{quoted(path)} is no directory's absolute path. Write it out.")
    return tuple("/" + posixpath.normpath(path).strip("/") for path in paths)


def _signal(value: object) -> int:
    number = parse_signal(value)
    if number in (signal.SIGKILL, signal.SIGSTOP):
        raise InvalidInput(
            f'{quoted(str(value))} is not a signal that a job can catch. Give one such as "USR1".'
        )
    return number


def _signal_word(number: int) -> str:
    return (signal_name(number) or str(number)).removeprefix("SIG")


def _listed(items: tuple[object, ...]) -> str:
    return write_list(items) if items else ""


DURATION = Kind(_duration, format_duration)
SIZE = Kind(read_size, partial(format_size, exact=True))
INTEGER = Kind(read_integer, str)
NUMBER = Kind(read_number, write_number)
BOOLEAN = Kind(read_boolean, lambda value: "true" if value else "false")
LINE = Kind(read_line, lambda text: write_text(text) or '""')
OWNER = Kind(_owner, LINE.write)
DESCRIPTION = Kind(partial(read_text, longest=limits.DESCRIPTION_CHARACTERS), write_text)
COMMAND = Kind(lambda value: read_text(value, limits.HOOK_BYTES, "bytes"), write_text)
DIRECTORY = Kind(_directory, write_text)
REQUIREMENT = Kind(_requirement, write_text)
WINDOW = Kind(_window_text, lambda window: write_text(window.text))
TIME_ZONE = Kind(_time_zone, write_text)
SIGNAL = Kind(_signal, _signal_word)
MEMBERS = Kind(_members, _listed)
PROJECTS = Kind(partial(_members, split_items=False), _listed)  # Their names may have blanks.
PREEMPTED_QUEUES = Kind(_preempted_queues, _listed)
POOL_NAMES = Kind(_pools, write_list)
EXIT_CODES = Kind(_exit_codes, _listed)
PROGRAM = Kind(lambda value: read_text(value, limits.PATH_BYTES, "bytes").strip(), write_text)
WORDS = Kind(_arguments, _listed)
ALLOWED_PARAMETERS = Kind(_allowed_parameters, _listed)
HOST_DIRECTORIES = Kind(_host_directories, _listed)
