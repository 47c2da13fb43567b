"""The formats of `squeue` and `sinfo`: `%.10i` for -o, and `JobID:.10` for -O."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from xce.cli.compat.options import Given
from xce.cli.compat.slurm import values
from xce.model.errors import InvalidInput
from xce.model.text import printable, quoted

Row = TypeVar("Row")

WIDEST = 9999
_LONG_WIDTH = 20


class Field(NamedTuple, Generic[Row]):
    letter: str  # For -o. It may have none.
    name: str  # For -O.
    title: str
    read: Callable[[Row], object]
    key: Callable[[Row], Any] | None = None  # To sort by, if not by what it reads.


class Column(NamedTuple, Generic[Row]):
    field: Field[Row]
    width: int  # Zero is as wide as the value.
    is_right: bool
    suffix: str


class Format(NamedTuple, Generic[Row]):
    prefix: str
    columns: list[Column[Row]]

    def line(self, cells: Iterable[object]) -> str:
        has_bars = any("|" in column.suffix for column in self.columns)
        parts = [self.prefix]
        for (_, width, is_right, suffix), value in zip(self.columns, cells, strict=True):
            text = cell(value, "|" if has_bars else "")[: width or None]
            parts += (text.rjust(width) if is_right else text.ljust(width), suffix)
        return "".join(parts)

    def print(self, rows: Iterable[Row], *, has_header: bool) -> None:
        header = [self.line(each.field.title for each in self.columns)] if has_header else []
        lines = (self.line(each.field.read(row) for each in self.columns) for row in rows)
        print_lines([*header, *lines])


def cell(value: object, delimiter: str = "") -> str:
    """Users' text can neither steer a terminal nor add a column."""
    text = printable(str(value))
    if not delimiter or delimiter not in text:
        return text
    return text.replace(delimiter, "".join(f"\\x{byte:02x}" for byte in delimiter.encode()))


def print_lines(lines: Sequence[str]) -> None:
    """All at once, so that a failure on the way prints no part of a list."""
    encoding = sys.stdout.encoding or "utf-8"
    text = "".join(f"{line}\n" for line in lines)
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))


def _find(fields: Sequence[Field[Row]], word: str, *, by_letter: bool) -> Field[Row]:
    for field in fields:
        if word and (field.letter == word if by_letter else field.name.lower() == word.lower()):
            return field
    names = (f"%{each.letter}" if by_letter else each.name for each in fields)
    known = " ".join(name for name in names if name != "%")
    raise InvalidInput(f"{quoted('%' * by_letter + word)} is not a field here. Use: {known}")


def _width(digits: str) -> int:
    if len(digits) > len(str(WIDEST)):
        raise InvalidInput(f"A column is at most {WIDEST} wide. Leave out the width to get all.")
    return int(digits or 0)


def short_format(fields: Sequence[Field[Row]], text: str) -> Format[Row]:
    if text.lower() == "%all":
        text = "|".join(f"%{each.letter}" for each in fields if each.letter)
    prefix, *parts = re.split(r"%(\.?)-?([0-9]*)(.?)", text)
    columns = [
        Column(_find(fields, letter, by_letter=True), _width(width), bool(dot), suffix)
        for dot, width, letter, suffix in zip(*[iter(parts)] * 4, strict=True)
    ]
    return Format(prefix, columns)


def _long_format(fields: Sequence[Field[Row]], text: str) -> Format[Row]:
    columns = []
    for item in filter(str.strip, text.split(",")):
        name, colon, rest = item.partition(":")
        _, dot, width, suffix = re.split(r"^(\.?)([0-9]*)", rest, maxsplit=1)
        field = _find(fields, name.strip(), by_letter=False)
        columns.append(Column(field, _width(width) if colon else _LONG_WIDTH, bool(dot), suffix))
    return Format("", columns)


def given_format(fields: Sequence[Field[Row]], given: Given) -> Format[Row]:
    """That of --format or --Format."""
    read = short_format if given.option.name == "--format" else _long_format
    with given.blamed():
        if not values.items(given.value):  # Blank rows would pass for an empty list.
            raise InvalidInput("It is empty. Name some fields, or leave it out.")
        return read(fields, given.value)


def sort(fields: Sequence[Field[Row]], rows: list[Row], order: str) -> None:
    """`order` has letters or names, each with a minus if the highest comes first."""
    for item in reversed(values.items(order)):
        word = item.lstrip("+-#")
        field = _find(fields, word, by_letter=len(word) == 1)
        rows.sort(key=field.key or field.read, reverse=item[0] == "-")  # type: ignore[arg-type]
