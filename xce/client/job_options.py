"""The options of a job, which a keyword, the command line or an `#XCE` line can each give."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from xce.client import inheritance
from xce.client.values import Word, check_text, parse_choice, parse_cpus, parse_whole, to_bytes
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.jobs import JobSpec, OnPartition
from xce.model.text import quoted
from xce.model.units import parse_duration, parse_size
from xce.model.validation import check_spec


class Option(NamedTuple):
    field: str  # Of `JobSpec`.
    parse: Callable[[Any], object]


# By keyword. `env` and `clean_env` are apart, since they make one field together.
def _parse_hold(value: object) -> bool:
    if not isinstance(value, bool):
        raise InvalidInput(f"`hold` must be True or False, not {type(value).__name__}.")
    return value


OPTIONS = {
    "name": Option("name", partial(check_text, what="The name")),
    "queue": Option("queue", partial(check_text, what="The queue")),
    "project": Option("project", partial(check_text, what="The project")),
    "priority": Option(
        "priority",
        partial(parse_whole, what="The priority", lowest=-limits.PRIORITY, highest=limits.PRIORITY),
    ),
    "cpus": Option("millicpus", parse_cpus),
    "mem": Option("memory_bytes", parse_size),
    "time": Option("time_limit_ms", parse_duration),
    "retries": Option(
        "retries", partial(parse_whole, what="Retries", lowest=0, highest=limits.RETRIES)
    ),
    "hold": Option("hold", _parse_hold),
    "cwd": Option("directory", lambda path: inheritance.directory(to_bytes(path, "cwd"))),
    "output": Option("output", partial(to_bytes, what="output")),
    "error": Option("error", partial(to_bytes, what="error")),
    "key": Option("key", partial(check_text, what="The key")),
    "on_partition": Option(
        "on_partition", partial(parse_choice, choices=OnPartition, what="a partition policy")
    ),
}


def check_option(keyword: str, value: object) -> None:
    """Refuse a value by itself, while it is still known where it was written."""
    field, parse = OPTIONS[keyword]
    fields: dict[str, Any] = {field: parse(value)}
    check_spec(JobSpec(arguments=(b"true",), **fields))


def split_variable(text: str) -> tuple[str, str]:
    """Read `NAME=VALUE`, or a bare `NAME` to pass on the submitter's own value."""
    name, equals, value = text.partition("=")
    if not name:
        raise InvalidInput(f"{quoted(text)} names no variable. Write NAME=VALUE.")
    if not equals and name not in os.environ:
        raise InvalidInput(f"{quoted(name)} is not set here. Write NAME=VALUE to give it a value.")
    return name, value if equals else os.environ[name]


def parse_variables(env: Mapping[str, Word] | Mapping[bytes, Word]) -> dict[bytes, bytes]:
    if not isinstance(env, Mapping):
        raise InvalidInput("env must be a mapping, such as {'DEBUG': '1'}.")
    variables = {}
    for written, value in env.items():
        name = to_bytes(written, "A variable's name")
        if not name or b"=" in name or b"\0" in name:
            raise InvalidInput(f"{quoted(name)} can't name a variable. Use a word without '='.")
        variables[name] = to_bytes(value, f"The value of {quoted(name)}")
        if b"\0" in variables[name]:
            raise InvalidInput(f"The value of {quoted(name)} holds a NUL byte. Remove it.")
    return variables
