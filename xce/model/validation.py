"""What a job or a worker must look like. The client checks first, and `apply` checks again."""

import re

from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.jobs import JobSpec
from xce.model.workers import HostFacts

_HOST_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# Anchored on the NUL that ends the entry before, which keeps the search linear.
_NAMELESS_VARIABLE = re.compile(rb"\0(?:=|[^=\0]*+\0)")


def check_spec(spec: JobSpec) -> None:
    arguments = b"".join(spec.arguments)
    if not spec.script and not (spec.arguments and spec.arguments[0]):
        raise InvalidInput("the job has nothing to run: give a program, a shell line or a script")
    if b"\0" in arguments:
        raise InvalidInput("an argument holds a NUL byte, which no program can receive: remove it")
    advice = "put the data in a file"
    _check_size("the job", len(spec.arguments), limits.ARGUMENTS, "arguments", advice)
    _check_size("the command", len(arguments), limits.ARGUMENT_BYTES, "bytes", advice)
    _check_size("the script", len(spec.script), limits.SCRIPT_BYTES, "bytes", advice)
    environment = spec.environment
    advice = "unset what the job does not need, or use --clean-env"
    _check_size("the environment", len(environment), limits.ENVIRONMENT_BYTES, "bytes", advice)
    if environment and (environment[-1] or _NAMELESS_VARIABLE.search(b"\0" + environment)):
        raise InvalidInput("each environment variable must be NAME=value, ended by a NUL byte")

    for what, path in (
        ("directory", spec.directory),
        ("output", spec.output),
        ("error", spec.error),
    ):
        if len(path) > limits.PATH_BYTES or b"\0" in path:
            raise InvalidInput(
                f"the {what} path must have at most {limits.PATH_BYTES} bytes, and no NUL byte"
            )
    if spec.directory and not spec.directory.startswith(b"/"):
        raise InvalidInput("the job's directory must be an absolute path")

    _check_size("the job's name", len(spec.name), limits.JOB_NAME_CHARACTERS, "characters")
    _check_size("the queue's name", len(spec.queue), limits.NAME_CHARACTERS, "characters")
    _check_size("the project's name", len(spec.project), limits.NAME_CHARACTERS, "characters")
    _check_size("the key", len(spec.key), limits.KEY_CHARACTERS, "characters")
    if not 1 <= spec.millicpus <= limits.MILLICPUS:
        raise InvalidInput(f"the number of CPUs must be from 0.001 to {limits.MILLICPUS // 1000}")
    _check_range("the memory in bytes", spec.memory_bytes, 0, limits.MEMORY_BYTES)
    _check_range("the priority", spec.priority, -limits.PRIORITY, limits.PRIORITY)
    _check_range("the number of retries", spec.retries, 0, limits.RETRIES)
    _check_range("the time limit in milliseconds", spec.time_limit_ms, 0, limits.DURATION_MS)
    _check_range("the umask", spec.umask, 0, 0o777)


def check_worker(name: str, journal: str, facts: HostFacts) -> None:
    if len(name) > limits.HOST_NAME_CHARACTERS or not _HOST_NAME.fullmatch(name):
        raise InvalidInput(
            f"a worker's name has 1 to {limits.HOST_NAME_CHARACTERS} letters, digits, dots, "
            "dashes or underscores: choose another with --name"
        )
    _check_range("a worker's number of CPUs", facts.cpus, 0, limits.MILLICPUS // 1000)
    _check_range("a worker's memory in bytes", facts.memory_bytes, 0, limits.MEMORY_BYTES)
    for what, text in (("journal id", journal), ("type", facts.type), ("model", facts.model)):
        _check_size(f"the worker's {what}", len(text), limits.HOST_NAME_CHARACTERS, "characters")
        if _CONTROL_CHARACTER.search(text):
            raise InvalidInput(f"the worker's {what} holds a control character: remove it")


def _check_size(what: str, size: int, limit: int, unit: str, advice: str = "shorten it") -> None:
    if size > limit:
        raise InvalidInput(f"{what} has {size} {unit}, and the limit is {limit}: {advice}")


def _check_range(what: str, value: int, lowest: int, highest: int) -> None:
    if not lowest <= value <= highest:
        raise InvalidInput(f"{what} is {value}, and must be from {lowest} to {highest}")
