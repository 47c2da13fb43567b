"""Tables for people and JSON for scripts. Users' text never reaches a terminal unescaped."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from xce.model.text import printable

if TYPE_CHECKING:
    from xce.client.result_base import Result

GAP = "  "

Item = TypeVar("Item", bound="Result")
Row = dict[str, object]  # By header.


def _write(text: str) -> None:
    # A job's name may hold characters that this locale lacks.
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))


def _cell(value: object) -> str:
    if value is None or value == "":
        return "-"
    return printable(value if isinstance(value, str | bytes) else str(value))


def _width(text: str) -> int:
    """How many columns of a terminal the text takes."""
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(
        0 if combining(character) else 2 if east_asian_width(character) in "WF" else 1
        for character in text
    )


def _print_columns(rows: Iterable[Sequence[object]]) -> None:
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            text + " " * (size - _width(text)) for text, size in zip(row, widths, strict=True)
        )
        _write(GAP.join(padded).rstrip() + "\n")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, one line a row. None and empty text show as `-`."""
    _print_columns([headers, *rows])


def print_rows(rows: Sequence[Row]) -> None:
    """A column that is empty in every row is left out."""
    headers = [name for name in rows[0] if any(each[name] not in (None, "") for each in rows)]
    print_table(headers, ([each[name] for name in headers] for each in rows))


def print_results(
    found: Sequence[Item], as_json: bool, row: Callable[[Item], Row], none: str
) -> None:
    if as_json:
        print_json([each.to_json() for each in found])
    elif found:
        print_rows(list(map(row, found)))
    else:
        print_notice(none)


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    """Print one label and value a line, leaving out those with no value."""
    _print_columns((f"{label}:", value) for label, value in fields if value not in (None, ""))


def print_line(text: str) -> None:
    """Print one line at once, even into a pipe."""
    _write(printable(text) + "\n")
    sys.stdout.flush()


def pairs_text(pairs: Mapping[str, object]) -> str:
    return ",".join(name if value == "" else f"{name}={value}" for name, value in pairs.items())


def change_line(key: str, old: str | None, new: str | None) -> str:
    if old is None:
        return f"+ {key} = {new}"
    if new is None:
        return f"- {key} = {old}"
    return f"~ {key} = {old} -> {new}"


def print_json_line(value: object) -> None:
    """Print one item of a stream."""
    import json

    print(json.dumps(value), flush=True)


def print_json(value: object) -> None:
    """Print ASCII-only JSON, which is safe on a terminal and in any locale."""
    import json

    sys.stdout.write(json.dumps(value, indent=2) + "\n")


def print_notice(message: str) -> None:
    """Print progress, a warning or an error on stderr."""
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)
