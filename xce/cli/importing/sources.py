"""Finding a site's files, and reading them as lines without comments or continuations."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from xce.cli.importing.report import Report, Setting, TooLarge
from xce.model.errors import InvalidInput
from xce.model.limits import MIB
from xce.model.toml_text import decode_text
from xce.model.units import format_size
from xce.net.text_files import blaming_file

BYTES = 8 * MIB  # Of all files together, counting one again each time that it is included.
LINE_CHARACTERS = 200_000  # With its continuations.
INCLUDES = 1000
INCLUDE_DEPTH = 8
FOLDER_ENTRIES = 100_000

_QUOTED_OR_COMMENT = re.compile(r"""("[^"]*+"|(?<=[\s=])'[^']*+')|\\(\#)|\#.*""")


class Line(NamedTuple):
    file: str
    number: int
    text: str

    def setting(self, key: str, value: str = "") -> Setting:
        return Setting(self.file, self.number, key, value)


class Syntax(NamedTuple):
    include: re.Pattern[str]  # Its group is the path.
    directive: re.Pattern[str]  # Lines that mean something although they may look like comments.


def files_under(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise InvalidInput(f"{error.filename} can't be listed ({error.strerror}). Import a copy.")

    found: dict[str, Path] = {}  # By real path, since sites link their files to several places.
    visited: set[str] = set()
    count = 0
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        count += len(folders) + len(names)
        if count > FOLDER_ENTRIES:
            raise TooLarge(f"it has more than {FOLDER_ENTRIES:,} entries. Name the conf folder.")
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            found.setdefault(os.path.join(real, name), Path(parent, name))
    return list(found.values())


def only_one(paths: list[Path]) -> Path:
    if others := [each for each in paths if os.path.realpath(each) != os.path.realpath(paths[0])]:
        raise InvalidInput(
            f"it has both {paths[0]} and {others[0]}. "
            "Name a folder with the files of one cluster, or copy those to a new one."
        )
    return paths[0]


class Sources:
    def __init__(self, root: Path, report: Report) -> None:
        self._root = root
        self._report = report
        self._bytes = self._includes = 0
        self.read: dict[str, str] = {}  # The name of each file, by its real path.

    def name(self, path: Path) -> str:
        return str(path.relative_to(self._root) if path.is_relative_to(self._root) else path)

    def whole(self, path: Path) -> Setting:
        return Setting(self.name(path), 0, "the whole file")

    def text(self, path: Path) -> str:
        with blaming_file(self.name(path)):
            try:
                if path.exists() and not path.is_file():
                    raise InvalidInput("this is not a regular file. Save its text in one.")
                with path.open("rb") as file:
                    data = file.read(BYTES + 1)
            except OSError as error:
                raise InvalidInput(f"it can't be read ({error.strerror}). Check it.") from None
            try:
                text = decode_text(data)
            except InvalidInput:  # These files are often older than UTF-8.
                text = decode_text(data.decode("latin-1").encode())
                why = "It is not UTF-8, and was read as Latin-1."
                self._report.change(self.whole(path), why, "Check any text with accents.")
        if not text.strip():
            self._report.change(self.whole(path), "It is empty.", "Check that it was copied whole.")
        self._bytes += len(data)
        if self._bytes > BYTES:
            raise TooLarge(f"the files have more than {format_size(BYTES)}. Check the path.")
        self.read[os.path.realpath(path)] = self.name(path)
        return text

    def lines(self, path: Path, syntax: Syntax, trail: tuple[str, ...] = ()) -> Iterator[Line]:
        trail = (*trail, os.path.realpath(path))
        for line in _joined(self.name(path), self.text(path), syntax):
            if found := syntax.include.fullmatch(line.text):
                setting = line.setting("Include", found[1].strip("\"'"))
                with self._report.reading(setting):
                    for included in self._included(setting, path, trail):
                        yield from self.lines(included, syntax, trail)
            else:
                yield line

    def _included(self, setting: Setting, parent: Path, trail: tuple[str, ...]) -> list[Path]:
        if len(trail) > INCLUDE_DEPTH:
            raise InvalidInput(f"files are included more than {INCLUDE_DEPTH} deep.")
        named = parent.parent / setting.value
        paths = _matching(named)
        if not paths and (paths := _matching(parent.parent / named.name)):
            why = f"There is no {named}, so the file of that name beside this one was read."
            self._report.change(setting, why, "Check that it is the same.")
        self._includes += len(paths)
        if self._includes > INCLUDES:
            raise TooLarge(f"more than {INCLUDES} files are included. Join some of them.")
        if not paths:
            raise InvalidInput(f"there is no file {named}.")
        if any(os.path.realpath(path) in trail for path in paths):
            raise InvalidInput("the file includes itself.")
        return paths


def _matching(pattern: Path) -> list[Path]:
    """`*` is a wildcard, and so is Slurm's `%c`, which stands for the cluster's name."""
    parts = re.split(r"\*|%c", pattern.name)
    if len(parts) == 1:
        return [pattern] if os.path.isfile(pattern) else []
    name = "*".join(map(glob.escape, parts))
    paths = sorted(map(Path, glob.glob(os.path.join(glob.escape(str(pattern.parent)), name))))
    if "%c" in pattern.name and len(paths) > 1:
        raise InvalidInput("several files match %c. Write the cluster's name in its place.")
    return paths


def _joined(file: str, text: str, syntax: Syntax) -> Iterator[Line]:
    first, joined = 0, ""
    for number, written in enumerate([*text.replace("\xa0", " ").split("\n"), ""], 1):
        if len(joined) + len(written) > LINE_CHARACTERS:
            raise TooLarge(
                f"{file}:{number}: the line has more than {LINE_CHARACTERS:,} characters. Split it."
            )
        if not joined and (found := syntax.directive.match(written.strip())):
            yield Line(file, number, found[0])
            continue
        part = _QUOTED_OR_COMMENT.sub(lambda match: match[1] or match[2] or "", written).rstrip()
        if joined and not part and written.strip():
            continue  # A comment in the middle of a continued line.
        first = first if joined else number
        joined += part.removesuffix("\\")
        if not part.endswith("\\"):
            if joined.strip():
                yield Line(file, first, joined.strip())
            joined = ""
