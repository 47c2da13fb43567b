"""The options of a job, which a keyword, the command line or an `#XCE` line can each give."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from xce.client import inheritance, launch_values, option_values
from xce.client.timeouts import Duration
from xce.client.values import (
    Word,
    check_text,
    parse_choice,
    parse_cpus,
    parse_flag,
    parse_whole,
    to_bytes,
)
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.jobs import Dialect, JobSpec, OnPartition, Overwrite, Remote
from xce.model.launch import Container
from xce.model.text import quoted
from xce.model.tiers import Tier
from xce.model.units import parse_duration, parse_size
from xce.model.validation import check_spec


class Option(NamedTuple):
    fields: str  # Of `JobSpec` or its parts, apart by spaces. For several, `parse` returns a tuple.
    parse: Callable[[Any], Any]


def _text(field: str, what: str) -> Option:
    return Option(field, partial(check_text, what=what))


def _whole(field: str, what: str, lowest: int, highest: int) -> Option:
    return Option(field, partial(parse_whole, what=what, lowest=lowest, highest=highest))


def _parse_partition_delay(delay: Duration) -> int:
    return max(1, parse_duration(delay))  # On the wire, zero stands for the site's default.


def _resolve(path: bytes) -> bytes:
    return inheritance.directory(inheritance.file_path(path))


# By keyword. `env` and `clean_env` are apart, since they make one field together.
OPTIONS = {
    "name": _text("name", "The name"),
    "description": _text("description", "The description"),
    "labels": Option("labels", option_values.parse_labels),
    "set": _text("job_set", "The job set"),
    "queue": _text("queue", "The queue"),
    "project": _text("project", "The project"),
    "priority": _whole("priority", "The priority", -limits.PRIORITY, limits.PRIORITY),
    "cpus": Option("millicpus", parse_cpus),
    "mem": Option("memory_bytes", parse_size),
    "gpus": _whole("gpus", "The number of GPUs", 0, limits.GPUS),
    "resources": Option("resources", option_values.parse_resources),
    "require": Option("require", option_values.parse_require),
    "tolerate": Option("tolerations", option_values.parse_tolerations),
    "constraints": Option("constraints", option_values.parse_constraints),
    "dedicated": Option("dedicated", partial(parse_flag, name="dedicated")),
    "tier": Option("tier", partial(parse_choice, choices=Tier, what="a tier")),
    "ports": Option("ports", option_values.parse_ports),
    "tasks": Option("minimum_tasks maximum_tasks", option_values.parse_tasks),
    "array": Option("array array_cap", option_values.parse_indexes),
    "after": Option("after", option_values.parse_after),
    "begin": Option("begin_ms", option_values.parse_begin),
    "hold": Option("hold", partial(parse_flag, name="hold")),
    "time": Option("time_limit_ms", parse_duration),
    "warn": Option("warning_signal warning_ms", option_values.parse_warning),
    "retries": _whole("retries", "Retries", 0, limits.RETRIES),
    "retry_mem": Option("retry_memory_percent", option_values.parse_growth),
    "checkpoint_method": _text("checkpoint_method", "The checkpoint method"),
    "pre_exec": Option("pre_exec", partial(to_bytes, what="pre_exec")),
    "post_exec": Option("post_exec", partial(to_bytes, what="post_exec")),
    "cwd": Option("directory", lambda path: inheritance.directory(to_bytes(path, "cwd"))),
    "output": Option("output", lambda path: inheritance.file_path(to_bytes(path, "output"))),
    "error": Option("error", lambda path: inheritance.file_path(to_bytes(path, "error"))),
    "overwrite": Option(
        "overwrite", partial(parse_choice, choices=Overwrite, what="a file to overwrite")
    ),
    "dialect": Option("dialect", partial(parse_choice, choices=Dialect, what="a dialect")),
    "key": _text("key", "The key"),
    "on_partition": Option(
        "on_partition", partial(parse_choice, choices=OnPartition, what="a partition policy")
    ),
    "partition_delay": Option("partition_delay_ms", _parse_partition_delay),
    "fetch": Option("fetch", launch_values.parse_fetch),
    "image": Option("image", partial(launch_values.parse_image, resolve=_resolve)),
    "launcher": Option("launcher", lambda name: check_text(name, "The launcher").strip()),
    "volumes": Option("volumes", partial(launch_values.parse_volumes, resolve=_resolve)),
    "launcher_options": Option("parameters", launch_values.parse_launcher_options),
    "reservation": Option("reservation", option_values.parse_reservation),
    "namespace": _text("namespace", "The namespace"),
    "annotations": Option("annotations", option_values.parse_labels),
    "expose": Option("expose", option_values.parse_exposed),
    "executor_spec": Option("spec", partial(to_bytes, what="The executor's spec")),
}
# Those that may be given several times, with the word of each one's flag.
REPEATABLE = {
    "labels": "label",
    "resources": "resource",
    "require": "require",
    "tolerate": "tolerate",
    "constraints": "constraint",
    "ports": "port",
    "fetch": "fetch",
    "volumes": "volume",
    "launcher_options": "launcher_option",
    "annotations": "annotation",
    "expose": "expose",
}
# What `modify` takes. The controller decides which of them suit a job's state.
MODIFIABLE = {
    keyword: OPTIONS[keyword]
    for keyword in (
        *("name", "description", "labels", "set", "queue", "project", "priority", "cpus", "mem"),
        *("gpus", "resources", "require", "tolerate", "tasks", "after", "begin", "time", "warn"),
        *("retries", "retry_mem"),
    )
} | {"array_cap": _whole("array_cap", "An array's cap", 0, limits.ARRAY_ELEMENTS)}
_KNOWN = OPTIONS | MODIFIABLE


def flag_of(keyword: str) -> str:
    if keyword == "reservation":  # In Python, `in` can't be a keyword.
        return "--in"
    return "--" + REPEATABLE.get(keyword, keyword).replace("_", "-")


def parse_options(
    options: Mapping[str, object], known: Mapping[str, Option] = _KNOWN
) -> dict[str, Any]:
    """The fields of `JobSpec` that these keywords give."""
    fields: dict[str, Any] = {}
    for keyword, value in options.items():
        names, parse = known[keyword]
        if " " in names:
            fields.update(zip(names.split(), parse(value), strict=True))
        else:
            fields[names] = parse(value)
    remote = {name: fields.pop(name) for name in Remote.__struct_fields__ if name in fields}
    if any(remote.values()):
        fields["remote"] = Remote(**remote)
    inner = {name: fields.pop(name) for name in Container.__struct_fields__ if name in fields}
    if inner.get("image"):
        fields["container"] = Container(**inner)
    elif any(inner.values()) and "image" not in inner:  # An empty image undoes a script's.
        raise InvalidInput(
            "A launcher, its options and volumes are for a container. Give an image."
        )
    return fields


def check_option(keyword: str, value: object, known: Mapping[str, Option] = _KNOWN) -> None:
    """Refuse a value by itself, while it is still known where it was written."""
    image = {"image": "/image.sif"} if known[keyword].fields in Container.__struct_fields__ else {}
    check_spec(JobSpec(arguments=(b"true",), **parse_options(image | {keyword: value}, known)))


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
