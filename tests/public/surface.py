"""Lists what programs may rely on: Python names, commands and flags, and the HTTP API.

`python -m tests.public.surface` adds what is new to surface.txt. It never drops a word, and never
records a new demand on the callers of something that is already there.

A line is `OWNER: WORDS`. `0=name` is a parameter that may be given in that position, and `name!`
is one that must be given.
"""

import enum
import inspect
import json
import re
from importlib import import_module
from pathlib import Path
from typing import get_args, get_type_hints, is_typeddict
from unittest import mock

import click

import wal
import xce
from xce.api import app, schema
from xce.cli import main
from xce.cli.compat.catalogue import COMMANDS
from xce.cli.compat.options import Fate, by_spelling

PINNED = Path(__file__).with_name("surface.txt")
PROTOCOLS = ("__init__", "__enter__", "__aenter__")
MADE_BY_US = ("wal.Log", "xce.JobFuture")  # Their constructors take private things.


def parameters_of(function):
    parameters = [
        each for each in inspect.signature(function).parameters.values() if each.name != "self"
    ]
    for position, each in enumerate(parameters):
        if each.kind is each.VAR_POSITIONAL:
            yield "*"
        elif each.kind is each.VAR_KEYWORD:
            keys = next(filter(is_typeddict, get_args(each.annotation)), None)
            yield from get_type_hints(keys) if keys else ["**"]
        else:
            yield each.name if each.kind is each.KEYWORD_ONLY else f"{position}={each.name}"
            if each.default is each.empty:
                yield f"{each.name}!"


def is_ours(kind):
    return kind.__module__.partition(".")[0] in ("xce", "wal")


def describe_class(owner, kind, exported):
    if issubclass(kind, enum.Enum):
        yield owner, {f"{member.name}={member.value}" for member in kind}
        return
    ours = list(filter(is_ours, kind.__mro__))
    names = {name for each in ours for name in (*vars(each), *inspect.get_annotations(each))}
    members = {name for name in names if not name.startswith("_") or name in PROTOCOLS}
    for error in ours if issubclass(kind, Exception) else ():
        members.update(re.findall(r"self\.([a-z]\w*)", inspect.getsource(error)))
    if owner in MADE_BY_US:
        members.discard("__init__")
    bases = {
        f"({base.__name__})"
        for base in kind.__mro__[1:]
        if base in exported or base.__module__.startswith(("builtins", "concurrent"))
    }
    yield owner, members | bases - {"(object)"}
    for name in members:
        if inspect.isroutine(member := getattr(kind, name, None)):
            yield f"{owner}.{name}", set(parameters_of(member))


def describe_package(package):
    exported = {name: getattr(package, name) for name in package.__all__}
    yield package.__name__, set(exported)
    for name, value in exported.items():
        owner = f"{package.__name__}.{name}"
        # A test holds that it has the methods of `Client`.
        if value is xce.AsyncClient:
            yield owner, set(PROTOCOLS) & set(vars(value))
        elif isinstance(value, type):
            yield from describe_class(owner, value, list(exported.values()))
        elif inspect.isfunction(value):
            yield owner, set(parameters_of(value))


def describe_command(owner, command):
    options = [each for each in command.params if isinstance(each, click.Option)]
    flags = {flag for each in options for flag in (*each.opts, *each.secondary_opts)}
    yield owner, flags | {f"{each.opts[0]}!" for each in options if each.required}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            if not (inner := command.get_command(context, name)).hidden:
                yield from describe_command(f"{owner} {name}", inner)


def describe_compat():
    """An option that is refused today promises nothing."""
    for name, module in COMMANDS.items():
        table = getattr(import_module(f"xce.cli.compat.{module}"), name.upper()).table
        taken = (each for each in table if each.fate is not Fate.REFUSED)
        yield f"$ {name}", set(by_spelling(taken))


def describe_http():
    gate = mock.Mock(middleware=lambda app: app)
    with mock.patch.object(app, "_with_headers", lambda inner: inner):
        document = schema.describe(app.create_app(gate, mock.Mock()))
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            given = [each for each in operation.get("parameters", ()) if each["in"] != "path"]
            words = {each["name"] for each in given}
            words |= {f"{each['name']}!" for each in given if each.get("required")}
            shapes = re.findall(r"schemas/(\w+)", json.dumps(operation))
            yield f"{method.upper()} {path}", words | {f"({name})" for name in shapes}
    for name, shape in document["components"]["schemas"].items():
        yield f"JSON {name}", set(shape.get("properties", ()))


def current():
    # Loading a command freezes the garbage collector, which suits only a short-lived process.
    with mock.patch.object(main, "gc"):
        commands = dict([*describe_command("$ xce", main.xce), *describe_compat()])
    return dict([*describe_package(xce), *describe_package(wal), *describe_http()]) | commands


def pinned():
    lines = (line.partition(":") for line in PINNED.read_text().splitlines())
    return {owner: set(words.split()) for owner, _, words in lines}


def offers(words):
    return {word for word in words if not word.endswith("!")}


def broken_promises(before, now):
    """What a program that was written against `before` would trip over."""
    for owner, words in before.items():
        if owner not in now:
            yield f"{owner} is gone"
            continue
        yield from (f"{owner} has lost {word}" for word in sorted(offers(words) - now[owner]))
        demands = now[owner] - offers(now[owner]) - words
        yield from (f"{owner} now needs {word[:-1]}" for word in sorted(demands))


def extended(before, now):
    added = {
        owner: before[owner] | offers(words) if owner in before else words
        for owner, words in now.items()
    }
    return before | added


if __name__ == "__main__":
    surface = sorted(extended(pinned(), current()).items())
    PINNED.write_text(
        "".join(" ".join([f"{owner}:", *sorted(words)]) + "\n" for owner, words in surface)
    )
