"""TOML as editors save it, with errors that name the line.

No message repeats a line or a value, since the role files hold secrets.
"""

import codecs
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from typing import Any

from xce.model.errors import InvalidInput
from xce.model.text import printable, quoted

# `tomllib` recurses into brackets, and takes quadratic time over a dotted key.
DEPTH = 16
TOKENS = 100_000  # Words, strings and punctuation.

KeyPath = tuple[str, ...]

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # Before UTF-16's, with which it begins.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# A string that is never closed runs to the end, so that no text is scanned twice.
_TOKEN = re.compile(
    r'''
      """(?:[^"\\]++|\\.|"(?!""))*+"{0,5}
    | \'\'\'(?:[^']++|'(?!\'\'))*+'{0,5}
    | "(?:[^"\\\n]++|\\[^\n])*+"?
    | '[^'\n]*+'?
    | \#[^\n]*+
    | \n\s*+
    | [\[\]{}=.,]
    | [^\s\[\]{}=.,"'\#]++
    ''',
    re.VERBOSE | re.DOTALL,
)
_ODD_SPACE = re.compile(r"[\u00a0\u2000-\u200a\u202f\u3000]")  # As pasted from web pages.
_POSITION = re.compile(r"(.*) \(at (?:line (\d+), column (\d+)|end of document)\)", re.DOTALL)
_QUOTING_ADVICE = 'Text needs straight quotes, as in "10s"; true and false are in lower case.'


def decode_text(data: bytes) -> str:
    """Return a file's text, without a byte order mark and with Unix line ends."""
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if data.startswith(mark)), "utf-8")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InvalidInput(
            f"line {line}: this is not {encoding.upper()} text. Save the file as UTF-8."
        ) from None
    return _plain(text)


class Table:
    """A TOML table that knows the line of each key."""

    def __init__(self, values: dict[str, Any], path: KeyPath, text: str) -> None:
        self.values = values
        self._path = path
        self._text = text

    def known_keys(
        self, known: Collection[str], homes: Mapping[str, str] | None = None
    ) -> dict[str, str]:
        """Map each known key that is present to its spelling here, and refuse any other.

        `homes` says where a key belongs, for one that has strayed from there.
        """
        found: dict[str, str] = {}
        for written in self.values:
            key = _folded(written)
            if key not in known:
                raise self.error(written, self._unknown(written, known, (homes or {}).get(key)))
            if key in found:
                raise self.error(written, f"{key} is given twice. Keep one of them.")
            found[key] = written
        return found

    def table(self, key: str) -> "Table":
        """The table under a key, however that is spelled here. It is empty if there is none."""
        key = self._spelling(key)
        path = (*self._path, key)
        values = self.values.get(key, {})
        if not isinstance(values, dict):
            name = printable(".".join(path))
            raise self.error(key, f"{quoted(key)} must be a table. Write [{name}] above its keys.")
        return Table(values, path, self._text)

    def error(self, key: str, message: str) -> InvalidInput:
        line = _line_of(self._text, (*self._path, self._spelling(key)))
        return InvalidInput(f"line {line}: {message}")

    @contextmanager
    def blaming(self, *path: str) -> Iterator[None]:
        """Add a key and its line to the errors raised inside. Its tables may come before it."""
        try:
            yield
        except InvalidInput as error:
            table = reduce(Table.table, path[:-1], self)
            raise table.error(path[-1], f"{printable(path[-1][:80])}: {error}") from None

    def _spelling(self, key: str) -> str:
        if key in self.values:
            return key
        return next((written for written in self.values if _folded(written) == _folded(key)), key)

    def _unknown(self, written: str, known: Collection[str], home: str | None) -> str:
        key = _folded(written)
        keys_here = f"the keys here are {', '.join(known)}."
        if home:
            return f"{key} belongs {home}. Move it there; {keys_here}"
        place = f" in [{printable('.'.join(self._path))}]" if self._path else ""
        if len(self._path) > 1 and isinstance(self.values[written], dict):
            keys_here += ' A name with a dot needs quotes, as in [hosts."a.example"].'
        return (
            # Cut short, since it may be a secret that was pasted in the wrong place.
            f"unknown key {quoted(written, longest=28)}{place}. "
            f"The nearest known key is '{nearest(key, known)}'; {keys_here}"
        )


def nearest(word: str, known: Collection[str]) -> str:
    import difflib  # Slow to import, and every command reads a file.

    by_lower_case = {name.lower(): name for name in known}
    return by_lower_case[difflib.get_close_matches(word[:80].lower(), by_lower_case, 1, 0)[0]]


def parse_toml(text: str) -> Table:
    text = _plain(text)
    _check_bounds(text)
    if _ODD_SPACE.search(text):
        text = _with_plain_spaces(text)
    try:
        return Table(tomllib.loads(text), (), text)
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(_explain(str(error), text)) from None


def _folded(key: str) -> str:
    return key.strip().lower().replace("-", "_").replace(" ", "_")


def _plain(text: str) -> str:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = _line_at(text, text.index("\0"))
        raise InvalidInput(f"line {line}: this holds a NUL byte. Save the file as UTF-8 text.")
    return text


def _with_plain_spaces(text: str) -> str:
    """Replace odd spaces everywhere but in strings."""
    parts, end = [], 0
    for match in _TOKEN.finditer(text):
        if match[0][0] in "\"'":
            parts += [_ODD_SPACE.sub(" ", text[end : match.start()]), match[0]]
            end = match.end()
    return "".join(parts) + _ODD_SPACE.sub(" ", text[end:])


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _check_bounds(text: str) -> None:
    depth = dots = 0
    for count, match in enumerate(_TOKEN.finditer(text)):
        first = match[0][0]
        depth = max(0, depth + (first in "[{") - (first in "]}"))
        dots = 0 if first in "\n=," else dots + (first == ".")
        if depth > DEPTH or dots > DEPTH:
            problem = f"this nests more than {DEPTH} levels deep. Flatten it."
        elif count >= TOKENS:
            problem = f"the file has more than {TOKENS:,} words and marks. Shorten it."
        elif first not in "\"'#\n" and len(match[0]) > 256:  # Python refuses huge integers.
            problem = "a key or a number is longer than 256 characters. Text needs quotes."
        else:
            continue
        raise InvalidInput(f"line {_line_at(text, match.start())}: {problem}")


def _explain(message: str, text: str) -> str:
    match = _POSITION.fullmatch(message)
    cause = printable((match[1] if match else message)[:200])
    if match and match[2]:
        place = f"line {match[2]}, column {match[3]}"
    else:
        place = f"line {_line_at(text, len(text.rstrip()))}"
    if cause == "Invalid statement" and "```" in text:
        advice = "Remove the ``` lines, which are Markdown."
    elif cause.startswith(("Cannot overwrite", "Cannot declare", "Duplicate")):
        advice = "Give each key and each table once."
    elif cause.startswith(("Invalid value", "Expected newline")):
        advice = _QUOTING_ADVICE
    else:
        advice = "A line is `key = value`, `[table]` or a `# comment`, with its quotes closed."
    return f"{place}: not valid TOML ({cause[:1].lower()}{cause[1:]}). {advice}"


def _line_of(text: str, path: KeyPath) -> int:
    """Find the first statement of a valid document that names most of `path`."""
    best_length = best_offset = 0
    for offset, named in _statements(text):
        length = min(len(named), len(path))
        if length > best_length and named[:length] == path[:length]:
            best_length, best_offset = length, offset
    return _line_at(text, best_offset)


def _statements(text: str) -> Iterator[tuple[int, KeyPath]]:
    """Yield where each header and assignment is, and its full key. `tomllib` does not tell."""
    table: KeyPath = ()
    words: list[str] = []
    depth = 0
    in_key = True
    for match in _TOKEN.finditer(text):
        token = match[0]
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token[0] == "\n" and depth == 0:
            words, in_key = [], True
        elif not in_key or token[0] in "[.#":
            continue
        elif token == "]":
            table, in_key = tuple(words), False
            yield match.start(), table
        elif token == "=":
            in_key = False
            yield match.start(), (*table, *words)
        else:
            words.append(tomllib.loads(f"key = {token}")["key"] if token[0] in "\"'" else token)
