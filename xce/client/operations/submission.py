"""Turns a caller's arguments into a job."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from xce.client import inheritance
from xce.client.base import BaseClient
from xce.client.job_options import OPTIONS, parse_variables
from xce.client.operations.steps import Operation, ask
from xce.client.timeouts import Duration
from xce.client.values import Word, to_bytes
from xce.model.errors import InvalidInput
from xce.model.jobs import JobSpec
from xce.model.messages import Submit, Submitted
from xce.model.validation import check_spec

_CALLER = 5  # Frames up from `_read_script`, through the client, to whoever called `submit`.


def submit(
    client: BaseClient,
    command: Sequence[Word] | None = None,
    *,
    shell: str | bytes | None = None,
    script: str | bytes | None = None,
    name: str | None = None,
    queue: str | None = None,
    project: str | None = None,
    priority: int | None = None,
    cpus: float | None = None,
    mem: str | float | None = None,
    time: Duration | None = None,
    retries: int | None = None,
    hold: bool | None = None,
    env: Mapping[str, Word] | Mapping[bytes, Word] | None = None,
    clean_env: bool | None = None,
    cwd: Word | None = None,
    output: Word | None = None,
    error: Word | None = None,
    key: str | None = None,
    on_partition: Literal["wait", "stop"] | None = None,
) -> Operation[str]:
    """Submit a job, and return its id once a majority of the controllers has it on disk.

    Give one of: `command`, a program and its arguments; `shell`, a line for /bin/sh; `script`, the
    text of a script, which gets `command` as its arguments. The keywords mirror the options of
    `xce submit`, and win over a script's `#XCE` lines. A number is MiB for `mem`, and seconds for
    `time`.
    """
    given = {
        "name": name,
        "queue": queue,
        "project": project,
        "priority": priority,
        "cpus": cpus,
        "mem": mem,
        "time": time,
        "retries": retries,
        "hold": hold,
        "clean_env": clean_env,
        "cwd": cwd,
        "output": output,
        "error": error,
        "key": key,
        "on_partition": on_partition,
    }
    arguments = _arguments(command, shell, script is not None)
    text, options = (b"", {}) if script is None else _read_script(script)
    options.update({keyword: value for keyword, value in given.items() if value is not None})
    variables = parse_variables(options.pop("env")) if "env" in options else {}
    if env is not None:
        variables |= parse_variables(env)
    fields: dict[str, Any] = {
        "environment": inheritance.environment(variables, bool(options.pop("clean_env", False)))
    }
    for keyword, value in options.items():
        fields[OPTIONS[keyword].field] = OPTIONS[keyword].parse(value)
    if "directory" not in fields:
        fields["directory"] = inheritance.directory(b"")
    spec = JobSpec(arguments, text, umask=inheritance.umask(), **fields)
    check_spec(spec)
    answer = yield from ask(Submit(spec), Submitted)
    return str(answer.job_id)


def _arguments(
    command: Sequence[Word] | None, shell: str | bytes | None, has_script: bool
) -> tuple[bytes, ...]:
    if isinstance(command, str | bytes) or not isinstance(command, Iterable | None):
        raise InvalidInput(
            "The command must be a list, such as ['make', '-j4']. For a line of shell, use shell=."
        )
    arguments = tuple([to_bytes(word, "An argument") for word in command or ()])
    if shell is None:
        if not arguments and not has_script:
            raise InvalidInput("There is nothing to run. Give a command, shell= or script=.")
        return arguments
    if arguments or has_script:
        raise InvalidInput("shell= is a whole command. Leave out the command list and script=.")
    line = to_bytes(shell, "shell")
    if not line.strip():
        raise InvalidInput("The shell command is empty. Give the text to run.")
    return (b"/bin/sh", b"-c", line)


def _read_script(source: str | bytes) -> tuple[bytes, dict[str, Any]]:
    from xce.client.scripts import read_script  # Most commands start quicker without it.

    if not isinstance(source, str | bytes):
        raise InvalidInput("script= takes the script's text. For a file, pass path.read_bytes().")
    script = read_script(to_bytes(source, "The script"))
    if script.warning:
        warnings.warn(script.warning, stacklevel=_CALLER)
    return script.text, script.options
