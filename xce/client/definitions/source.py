"""Where a definition comes from: a file, its text, or a mapping. Only a file leads to others."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, NamedTuple

from xce.client import inheritance
from xce.client.service_values import Definition
from xce.client.values import check_text
from xce.model import limits
from xce.model.config_values import DURATION
from xce.model.errors import InvalidInput
from xce.model.text import quoted
from xce.model.toml_text import KeyPath, Table, decode_text, parse_toml
from xce.model.units import format_size, parse_duration
from xce.net.text_files import blaming_file

FILE_BYTES = limits.CONFIG_BYTES

# By key: the field that it gives, and how its value is read.
Keys = Mapping[str, tuple[str, Callable[[Any], Any]]]


class Source(NamedTuple):
    table: Table
    directory: bytes | None = None  # Of the file.

    def resolve(self, path: bytes) -> bytes:
        refuse_home(path)
        if path.startswith(b"/"):
            return path
        if self.directory is None:
            raise InvalidInput(
                f"{quoted(path)} is relative, and this definition is in no file. "
                "Give an absolute path."
            )
        rest = path.removeprefix(b"./")
        return self.directory if rest in (b"", b".") else os.path.join(self.directory, rest)


class MappingTable(Table):
    """It has no lines to name. A key whose value is None counts as absent."""

    def __init__(self, values: Mapping[Any, Any], path: KeyPath = ()) -> None:
        plain = {
            str(key): dict(value) if isinstance(value, Mapping) else value
            for key, value in values.items()
            if value is not None
        }
        super().__init__(plain, path, "")

    def table(self, key: str) -> Table:
        return MappingTable(super().table(key).values, (*self._path, key))

    def error(self, key: str, message: str) -> InvalidInput:
        return InvalidInput(f"[{'.'.join(self._path)}] {message}" if self._path else message)


@contextmanager
def opened(definition: Definition | None, text: str | bytes | None) -> Iterator[Source]:
    """Errors that are raised inside get the file's name."""
    if (definition is None) == (text is None):
        raise InvalidInput("Give one definition: a file's path, a mapping, or text=.")
    if isinstance(definition, Mapping):
        yield Source(MappingTable(definition))
    elif definition is None:
        data = text if isinstance(text, bytes) else check_text(text, "text=", FILE_BYTES).encode()
        yield Source(_parse(data))
    else:
        path = _path_of(definition)
        with blaming_file(os.fsdecode(path)):
            yield Source(_parse(read_file(path)), os.path.realpath(os.path.dirname(path) or b"."))


def _path_of(definition: object) -> bytes:
    # A server that acts for others must not read its own files for them.
    if inheritance.is_withheld() or not isinstance(definition, str | os.PathLike):
        raise InvalidInput("The definition must be a mapping with the keys of its file.")
    path = os.fsencode(definition)
    if b"\n" in path or b"\0" in path:
        raise InvalidInput("The definition is not a file's path. Pass a file's contents as text=.")
    return path


def read_file(path: bytes) -> bytes:
    """At most a byte more than `FILE_BYTES`."""
    try:
        with open(path, "rb") as file:
            return file.read(FILE_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"{error.strerror}. Give a file that you can read.") from None


def _parse(data: bytes) -> Table:
    if len(data) > FILE_BYTES:
        raise InvalidInput(f"it is over {format_size(FILE_BYTES)}. Keep its data in other files.")
    return parse_toml(decode_text(data))


def refuse_home(path: bytes) -> bytes:
    if path == b"~" or path.startswith(b"~/"):
        raise InvalidInput(
            f"{quoted(path)} would depend on who applies it. Give an absolute path. Without "
            "`cwd`, a job runs in its owner's home."
        )
    return path


def read_duration(value: object) -> int:
    """Unlike a keyword's, a bare number has no evident unit."""
    return parse_duration(value) if isinstance(value, timedelta) else int(DURATION.read(value))


def read_keys(table: Table, present: Mapping[str, str], keys: Keys) -> dict[str, Any]:
    """The fields that these keys give. `present` is from `Table.known_keys`."""
    fields = {}
    for key, (field, read) in keys.items():
        if key in present:
            with table.blaming(present[key]):
                fields[field] = read(table.values[present[key]])
    return fields


def read_table(table: Table, keys: Keys, homes: Mapping[str, str] | None = None) -> dict[str, Any]:
    return read_keys(table, table.known_keys(keys, homes), keys)
