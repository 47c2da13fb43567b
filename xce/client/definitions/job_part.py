"""The keys that describe the job, which service files and cron files share.

Nothing is taken from whoever applies the file, so the same file always gives the same job.
"""

import os
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from xce.client.definitions.source import (
    FILE_BYTES,
    Source,
    read_duration,
    read_file,
    read_keys,
    refuse_home,
)
from xce.client.job_options import OPTIONS, Option, check_option, parse_options, parse_variables
from xce.client.launch_values import parse_image, parse_volumes
from xce.client.scripts import read_script
from xce.client.values import check_text, to_bytes
from xce.model.config_values import read_boolean
from xce.model.errors import InvalidInput
from xce.model.jobs import JobSpec
from xce.model.text import check_name, quoted
from xce.model.units import format_size

RUN_KEYS = ("command", "shell", "script", "script_file", "env")
# They tie a job to one moment, and a definition makes jobs again and again.
ONE_TIME_OPTIONS = ("after", "begin", "hold", "key", "reservation")
OPTION_KEYS = tuple(key for key in OPTIONS if key not in ("name", *ONE_TIME_OPTIONS))


def read_name(value: object, what: str) -> str:
    name = check_text(str(value) if type(value) is int else value, f"The {what}").strip()
    check_name(name, what)
    return name


def read_environment_name(value: object) -> str:
    if isinstance(value, dict | list):
        raise InvalidInput('this is a name, such as "prod" or "devel". Variables go in `env`.')
    return read_name(value, "deployment environment")


def read_scalar(value: object) -> str:
    """Text, for which a number or a boolean may stand."""
    if isinstance(value, bool | int | float):
        return str(value).lower()
    if not isinstance(value, str | os.PathLike):
        raise InvalidInput("this must be text. Put it in quotes.")
    return check_text(os.fspath(value), "It")


def read_command(value: object) -> tuple[bytes, ...]:
    if not isinstance(value, list | tuple):
        raise InvalidInput(
            'this must be a list, such as ["make", "-j4"]. For a line of shell, use `shell`.'
        )
    return tuple(word if isinstance(word, bytes) else read_scalar(word).encode() for word in value)


def read_shell(value: object) -> tuple[bytes, ...]:
    if not isinstance(value, str) or not value.strip():
        raise InvalidInput("this must be a line of shell, in quotes. For a list, use `command`.")
    return (b"/bin/sh", b"-c", read_scalar(value).encode())


def _script_of(source: bytes) -> bytes:
    script = read_script(source)
    if script.options:
        raise InvalidInput("its #XCE lines don't count here. Give those options as keys instead.")
    return script.text


def _read_script(value: object) -> bytes:
    text = read_scalar(value)
    if len(text.split()) == 1 and "\n" not in text:
        raise InvalidInput("this takes a script's text. To copy a file, use `script_file`.")
    return _script_of(text.encode())


def _read_script_file(source: Source, value: object) -> bytes:
    if source.directory is None:
        raise InvalidInput("this definition is in no file, so it reads none. Use `script`.")
    path = read_scalar(value).encode()
    if b"\0" in path:
        raise InvalidInput("this holds a NUL byte. Remove it.")
    data = read_file(source.resolve(path))
    if len(data) > FILE_BYTES:
        raise InvalidInput(f"it is over {format_size(FILE_BYTES)}. Run it by its path instead.")
    return _script_of(data)


def _read_variables(value: object) -> bytes:
    if not isinstance(value, dict):
        raise InvalidInput(
            'this must be a table of variables, as in env = {DEBUG = "1"}. '
            "For prod or devel, use `environment`."
        )
    texts = {}
    for name, item in value.items():
        try:
            texts[read_scalar(name).encode()] = read_scalar(item).encode()
        except InvalidInput as error:
            raise InvalidInput(f"{quoted(str(name))}: {error}") from None
    # Sorted, so that moving a line restarts nothing.
    return b"".join(b"%b=%b\0" % pair for pair in sorted(parse_variables(texts).items()))


def _options_in(source: Source) -> dict[str, Option]:
    """Submit's options, with paths that start at the file and durations that need a unit."""

    def with_scalars(keyword: str) -> Callable[[Any], Any]:
        return lambda value: OPTIONS[keyword].parse(
            {name: read_scalar(item) for name, item in value.items()}
            if isinstance(value, dict)
            else value
        )

    readers: dict[str, Callable[[Any], Any]] = {
        "cwd": lambda path: source.resolve(to_bytes(path, "It")),
        "output": lambda path: refuse_home(to_bytes(path, "It")),
        "error": lambda path: refuse_home(to_bytes(path, "It")),
        "image": partial(parse_image, resolve=source.resolve),
        "volumes": partial(parse_volumes, resolve=source.resolve),
        "time": read_duration,
        "partition_delay": lambda value: max(1, read_duration(value)),  # Zero is the default.
        "dedicated": read_boolean,
        "labels": with_scalars("labels"),
        "annotations": with_scalars("annotations"),
        "launcher_options": with_scalars("launcher_options"),
    }
    return OPTIONS | {key: Option(OPTIONS[key].fields, read) for key, read in readers.items()}


def refuse_options(source: Source, options: Collection[str], what: str) -> None:
    """Those that `xce submit` has get a better answer than that they are unknown."""
    for written in source.table.values:
        if written.strip().lower().replace("-", "_") in options:
            raise source.table.error(written, f"{what} can't have {quoted(written)}. Remove it.")


def read_job(source: Source, present: Mapping[str, str]) -> JobSpec:
    table = source.table
    given = [key for key in ("shell", "script", "script_file") if key in present]
    if given[:1] == ["shell"] and "command" in present:
        given.insert(0, "command")
    if len(given) > 1:
        raise table.error(present[given[1]], f"give {given[0]} or {given[1]}, not both.")
    fields = read_keys(
        table,
        present,
        {
            "command": ("arguments", read_command),
            "shell": ("arguments", read_shell),
            "script": ("script", _read_script),
            "script_file": ("script", partial(_read_script_file, source)),
            "env": ("environment", _read_variables),
        },
    )
    if not fields.get("arguments") and not fields.get("script"):
        raise InvalidInput("there is nothing to run. Give `command`, `shell` or `script`.")
    known = _options_in(source)
    options = {key: table.values[present[key]] for key in OPTION_KEYS if key in present}
    for key, value in options.items():
        with table.blaming(present[key]):
            check_option(key, value, known)
    return JobSpec(**fields, **parse_options(options, known))
