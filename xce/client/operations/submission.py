"""Turns a caller's arguments into a job."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from xce.client import inheritance
from xce.client.base import BaseClient
from xce.client.job_options import OPTIONS, parse_options, parse_variables
from xce.client.launch_values import Fetched
from xce.client.operations.steps import Operation, ask
from xce.client.option_values import Moment
from xce.client.timeouts import Duration
from xce.client.values import JobId, Pairs, Word, parse_choice, parse_pairs, to_bytes
from xce.model.errors import InvalidInput
from xce.model.jobs import Input, JobSpec
from xce.model.messages import Submit, Submitted
from xce.model.validation import check_spec

CALLER = 4  # Frames up from `submit`, through the client, to whoever called it.

_OF_CONTAINER = ("launcher", "volumes", "launcher_options")
_NAMED = {
    "labels": "label",
    "annotations": "annotation",
    "resources": "resource",
    "tolerate": "taint",
}


def submit(
    client: BaseClient,
    command: Sequence[Word] | None = None,
    *,
    shell: str | bytes | None = None,
    script: str | bytes | None = None,
    name: str | None = None,
    description: str | None = None,
    labels: Pairs | None = None,
    set: str | None = None,
    queue: str | None = None,
    project: str | None = None,
    priority: int | None = None,
    cpus: float | None = None,
    mem: str | float | None = None,
    gpus: int | None = None,
    resources: Pairs | None = None,
    resource: Pairs | None = None,
    require: str | Iterable[str] | None = None,
    tolerate: Pairs | None = None,
    constraints: str | Iterable[str] | None = None,
    dedicated: bool | None = None,
    tier: Literal["preferred", "preemptible", "revocable"] | None = None,
    ports: str | Iterable[str] | None = None,
    tasks: int | str | tuple[int, int] | None = None,
    array: str | Iterable[int] | None = None,
    after: JobId | Iterable[JobId] | None = None,
    begin: Moment | None = None,
    hold: bool | None = None,
    time: Duration | None = None,
    warn: str | None = None,
    retries: int | None = None,
    retry_mem: float | str | None = None,
    checkpoint_method: str | None = None,
    pre_exec: str | bytes | None = None,
    post_exec: str | bytes | None = None,
    env: Mapping[str, Word] | Mapping[bytes, Word] | None = None,
    clean_env: bool | None = None,
    cwd: Word | None = None,
    output: Word | None = None,
    error: Word | None = None,
    overwrite: Literal["none", "output", "error", "both"] | None = None,
    dialect: Literal["none", "lsf", "slurm"] | None = None,
    key: str | None = None,
    on_partition: Literal["replace", "stop", "wait"] | None = None,
    partition_delay: Duration | None = None,
    fetch: Fetched | Iterable[Fetched] | None = None,
    image: Word | None = None,
    launcher: str | None = None,
    volumes: Word | Iterable[Word] | None = None,
    launcher_options: Pairs | None = None,
    input: Literal["pipe", "terminal"] | None = None,
    reservation: str | None = None,
    namespace: str | None = None,
    annotations: Pairs | None = None,
    expose: int | Iterable[int] | None = None,
    executor_spec: str | bytes | None = None,
) -> Operation[str]:
    """Submit a job, and return its id once a majority of the controllers has it on disk.

    Give one of: `command`, a program and its arguments; `shell`, a line for /bin/sh; `script`, the
    text of a script, which gets `command` as its arguments. The keywords mirror the options of
    `xce submit`, and win over a script's `#XCE` lines. A number is MiB for `mem`, and seconds for
    `time`. A job that no known host could ever run is submitted, with a `UserWarning`.
    """
    given = {keyword: value for keyword, value in locals().items() if value is not None}
    answer = yield from ask(Submit(spec_for(given)), Submitted)
    if answer.warning:
        # Without the id, Python shows it once for a loop of submits and not for each.
        warning = "the job " + answer.warning.split(" ", 2)[-1]
        warnings.warn(warning, stacklevel=CALLER)
    return str(answer.job_id)


def spec_for(given: dict[str, Any]) -> JobSpec:
    """From those of `submit`'s arguments that are not `None`."""
    if "resource" in given:  # The option's own name.
        if "resources" in given:
            raise InvalidInput("resource= and resources= are the same option. Give only one.")
        given = given | {"resources": given["resource"]}
    script, env, input = given.get("script"), given.get("env"), given.get("input")
    command, shell = given.get("command"), given.get("shell")
    # An empty one undoes a script's. Anywhere else it is a variable that was not set.
    if given.get("image") in ("", b"") and (script is None or any(map(given.get, _OF_CONTAINER))):
        raise InvalidInput("The image is empty. Name one, or leave out the container's options.")
    is_opaque = given.get("executor_spec") and not command and shell is None
    arguments = () if is_opaque else arguments_of(command, shell, script is not None)
    text, options = (b"", {}) if script is None else _read_script(script, "dialect" in given)
    variables = parse_variables(options.pop("env")) if "env" in options else {}
    if env is not None:
        variables |= parse_variables(env)
    is_clean = bool(given.get("clean_env", options.pop("clean_env", False)))
    fields = parse_options(_merge(options, given))
    if "directory" not in fields:
        fields["directory"] = inheritance.directory(b"")
    spec = JobSpec(
        arguments,
        text,
        inheritance.environment(variables, is_clean),
        umask=inheritance.umask(),
        input=Input.NONE if input is None else parse_choice(input, Input, "a kind of input"),
        origin=inheritance.origin(),
        **fields,
    )
    check_spec(spec)
    return spec


def _merge(scripted: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """What the caller gives wins: name by name for the options that have names, else whole."""
    options = scripted | {keyword: given[keyword] for keyword in given if keyword in OPTIONS}
    for keyword, what in _NAMED.items():
        if keyword in scripted and keyword in given:
            pairs = parse_pairs(given[keyword], what)
            options[keyword] = [*scripted[keyword], *map("=".join, pairs)]
    return options


def arguments_of(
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


def _read_script(source: str | bytes, has_dialect: bool) -> tuple[bytes, dict[str, Any]]:
    from xce.client.scripts import read_script  # Most commands start quicker without it.

    if not isinstance(source, str | bytes):
        raise InvalidInput("script= takes the script's text. For a file, pass path.read_bytes().")
    script = read_script(to_bytes(source, "The script"), minds_foreign=not has_dialect)
    if script.warning:
        warnings.warn(script.warning, stacklevel=CALLER + 2)
    return script.text, script.options
