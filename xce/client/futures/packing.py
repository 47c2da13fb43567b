"""Turns a function, its arguments and a job's options into a job."""

import binascii
import functools
import inspect
import io
import os
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import cloudpickle
from msgspec.structs import replace

from xce.client.futures import runner
from xce.client.job_options import OPTIONS
from xce.client.operations.submission import spec_for
from xce.client.values import Word
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.jobs import Dialect, JobSpec, Overwrite
from xce.model.text import printable, quoted

CALL_BYTES = 3_000_000  # In base64 and with the runner, this fits the limit on a script.

_NOT_FOR_CALLS = {"array", "command", "executor_spec", "input", "key", "script", "shell"}
_KEYWORDS = {*OPTIONS, "env", "clean_env", "resource"} - _NOT_FOR_CALLS
# Both a shell script and Python. A `#!` line could not take every path, nor search the PATH.
_LAUNCHER = b'#!/bin/sh\n"exec" "$@" "$0"\n'


def checked_options(python: Word, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return them in a form that any number of jobs can use."""
    for keyword in options.keys() - _KEYWORDS:
        if keyword in _NOT_FOR_CALLS:
            raise InvalidInput(f"A function's job can't take {keyword}=. Leave it out.")
        raise InvalidInput(f"{quoted(keyword)} is no option of a job. Correct it.")
    if not python:
        raise InvalidInput("python= is empty. Give the path of the workers' interpreter.")
    kept = {
        keyword: list(value) if isinstance(value, Iterator) else value
        for keyword, value in options.items()
        if value is not None
    }
    spec = spec_for(kept | {"command": [python]})
    if spec.dialect is Dialect.SLURM and b"%" in spec.error:
        raise InvalidInput("A function's error= takes no codes of Slurm's. Leave out dialect=.")
    return kept


def pack(
    python: Word,
    options: dict[str, Any],
    function: Callable[..., object],
    arguments: tuple[object, ...],
    keywords: dict[str, object],
) -> tuple[JobSpec, list[type]]:
    """Return the job, and the classes that went by value, to which its outcome may refer."""
    if not callable(function):
        raise InvalidInput(f"A {type(function).__name__} can't be called. Submit a function.")
    name, file = name_of(function), io.BytesIO()
    pickler = _Pickler(file)
    try:
        pickler.dump((function, arguments, keywords, pickler.classes))  # The list is full by then.
    except Exception as error:
        raise InvalidInput(
            f"The call of {name} can't be pickled: {error}. Check its arguments and the "
            "variables that it uses, and make that object inside the function."
        ) from error
    if file.tell() > CALL_BYTES:
        raise InvalidInput(
            f"The call of {name} is {file.tell():,} bytes when pickled, and the limit is "
            f"{CALL_BYTES:,}. Put its data in a file, and pass the path or use fetch=."
        )
    spec = spec_for({"name": name} | options | {"command": [python]})
    call = binascii.b2a_base64(file.getvalue(), newline=False)
    empties = bool(spec.overwrite & Overwrite.ERROR)
    given = (runner.python_version(), spec.error, empties, _import_paths(), call)
    script = b'%b\nif __name__ == "__main__":\n    main%a\n' % (_program(), given)
    return replace(spec, script=script, error=b""), pickler.classes


def name_of(function: object) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    name = getattr(function, "__name__", type(function).__name__)
    return printable(str(name))[: limits.NAME_CHARACTERS]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.classes: list[type] = []

    def reducer_override(self, item: object) -> object:
        reduced = super().reducer_override(item)
        if isinstance(item, type) and reduced is not NotImplemented:
            self.classes.append(item)
        return reduced


@functools.cache
def _program() -> bytes:
    return _LAUNCHER + inspect.getsource(runner).encode()


@functools.cache
def _installed_paths() -> tuple[str, ...]:
    library = sysconfig.get_path("stdlib")
    archive = os.path.join(os.path.dirname(library), "python{}{}.zip".format(*sys.version_info))
    paths = (library, archive, *site.getsitepackages(), site.getusersitepackages())
    return tuple(os.path.join(path, "") for path in paths)


def _import_paths() -> bytes:
    """Without this interpreter's own libraries, since the job's may be another installation."""
    absolute = (os.path.abspath(path) for path in sys.path if isinstance(path, str))
    own = (path for path in absolute if not (path + "/").startswith(_installed_paths()))
    return b"\0".join(map(os.fsencode, own))
