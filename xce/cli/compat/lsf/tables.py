"""LSF's tables: fixed columns, those that -o chooses, and -json."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from xce.cli.compat.options import Option, Options
from xce.cli.render import print_json, print_line
from xce.model.errors import InvalidInput
from xce.model.text import printable, quoted

Item = TypeVar("Item")
# By name, in upper case. Each gives a cell, and None or empty text if there is nothing to say.
Fields = Mapping[str, Callable[[Item], object]]

FORMAT_OPTIONS = (
    Option("-w", "", "Cut no column short."),
    Option("-o", "'FIELD[:[-]WIDTH]... [delimiter=\"C\"]'", "Choose the columns."),
    Option("-json", "", "Print those of -o as JSON."),
    Option("-noheader", "", "Leave out the header."),
)
_DELIMITER = re.compile(r"""(?i)\bdelimiter\s*=\s*(?:'([^']*)'|"([^"]*)"|(\S+))""")
_CHOSEN = re.compile(r"(\w+)(?::(-?)([0-9]{0,4})(?::\w*)?)?")


class Column(NamedTuple):
    field: str
    width: int = 0  # Below zero, the text keeps to the right.
    header: str = ""  # If it is not the field's name.
    cuts: str = ""  # What a longer text loses: its `start`, its `end`, or else nothing.


class Table(Generic[Item]):
    def __init__(
        self,
        options: Options,
        fields: Fields[Item],
        usual: Sequence[Column],
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        self._fields, self._options, self._aliases = fields, options, aliases or {}
        self._delimiter = " "
        self.is_json = "-json" in options
        if self.is_json and "-o" not in options:
            raise InvalidInput("-json needs fields. Give them with -o.")
        if (long := options.last("-l", "-UF")) and (self.is_json or "-o" in options):
            raise InvalidInput(f"{long.written} has a form of its own. Leave out -o and -json.")
        if "-w" in options:
            usual = [column._replace(cuts="") for column in usual]
        self._columns = options.read("-o", self._chosen) or usual

    def _chosen(self, text: str) -> list[Column]:
        if found := _DELIMITER.search(text):
            self._delimiter = found[found.lastindex or 0]
        columns = []
        for word in _DELIMITER.sub(" ", text).split() or [""]:
            match = _CHOSEN.fullmatch(word.upper())
            name = self._aliases.get(match[1], match[1]) if match else ""
            if not match or name not in self._fields:
                known = ", ".join(self._fields).lower()
                raise InvalidInput(f"{quoted(word)} is not a field. Use some of: {known}.")
            width = int(match[3] or 0) * (-1 if match[2] else 1)
            columns.append(Column(name, width, cuts="end" if width else ""))
        return columns

    def record(self, item: Item) -> dict[str, str]:
        cells = ((column.field, self._fields[column.field](item)) for column in self._columns)
        return {name: "" if value is None else str(value) for name, value in cells}

    def print_header(self) -> None:
        if "-noheader" not in self._options:
            self._print([column.header or column.field for column in self._columns])

    def print_row(self, item: Item) -> None:
        record = self.record(item)
        self._print([record[column.field] or "-" for column in self._columns])

    def print_all(self, command: str, noun: str, items: Iterable[Item]) -> None:
        if self.is_json:
            print_records(command, noun, list(map(self.record, items)))
            return
        self.print_header()
        for item in items:
            self.print_row(item)

    def _print(self, cells: Sequence[str]) -> None:
        fitted = map(_fitted, map(printable, cells), self._columns)
        if self._delimiter == "\t":  # The one control character that may pass.
            print("\t".join(fitted))
        else:
            print_line(self._delimiter.join(fitted).rstrip(" "))


def print_records(command: str, noun: str, records: Sequence[Mapping[str, str]]) -> None:
    print_json({"COMMAND": command, noun: len(records), "RECORDS": records})


def _fitted(text: str, column: Column) -> str:
    width = abs(column.width)
    if column.cuts and len(text) > width:
        text = text[:width] if column.cuts == "end" else "*" + text[len(text) - width + 1 :]
    return text.rjust(width) if column.width < 0 else text.ljust(width)
