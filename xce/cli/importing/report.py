"""The account of what became of each setting.

Every setting that is read is entered here, and stays open until it is carried over or has a note.
Those still open at the end get a note too, so a converter can't lose one by overlooking it.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from xce.model.errors import InvalidInput
from xce.model.text import printable

SETTINGS = 500_000

Kind = Literal["dropped", "changed", "worker"]
Advice = tuple[str, str]  # Why, and what to do instead.

BY_HAND = "Correct it and import again, or set it in cluster.toml by hand."


@dataclass(frozen=True, eq=False, slots=True)
class Setting:
    file: str
    line: int  # Zero stands for the whole file.
    key: str
    value: str = ""
    owner: str = ""  # Such as "queue night".

    @property
    def title(self) -> str:
        """It leaves out the value, which may be a password: every user can read cluster.toml."""
        return f"{self.owner[:80]}: {self.key[:80]}" if self.owner else self.key[:80]


Fields = dict[str, Setting]  # By upper-case key.


class Note(NamedTuple):
    file: str
    line: int
    setting: str
    kind: Kind
    why: str
    instead: str

    def lines(self) -> list[str]:
        place = f"{self.file}:{self.line}" if self.line else self.file
        heading = f"{place}: {self.setting} [{self.kind}]"
        return [printable(heading), printable(f"    {self.why} {self.instead}")]


class Report:
    def __init__(self) -> None:
        self._open: dict[Setting, None] = {}
        self._notes: dict[Note, None] = {}
        self._entered = 0

    def enter(self, setting: Setting) -> Setting:
        self._entered += 1
        if self._entered > SETTINGS:
            raise TooLarge(f"there are more than {SETTINGS:,} settings. Import fewer files.")
        self._open[setting] = None
        return setting

    def fields(self, settings: Iterable[Setting], owner: str = "") -> Fields:
        """Enter the settings of one record."""
        found: Fields = {}
        for each in settings:
            if earlier := found.get(each.key.upper()):
                self.drop(earlier, f"Line {each.line} sets it again.", "Check the later value.")
            found[each.key.upper()] = self.enter(replace(each, owner=owner))
        return found

    def settle(self, *settings: Setting | None) -> None:
        """The result does what these say."""
        for setting in filter(None, settings):
            self._open.pop(setting, None)

    def drop(self, setting: Setting, why: str, instead: str = BY_HAND) -> None:
        self.note(setting, "dropped", why, instead)

    def drop_record(self, fields: Fields, setting: Setting, why: str, instead: str) -> None:
        """One note stands for all of a record's settings."""
        self.settle(*fields.values())
        self.drop(setting, why, instead)

    def change(self, setting: Setting, why: str, instead: str) -> None:
        self.note(setting, "changed", why, instead)

    def note(self, setting: Setting, kind: Kind, why: str, instead: str) -> None:
        self.settle(setting)
        self._notes[Note(setting.file, setting.line, setting.title, kind, why, instead)] = None

    @contextmanager
    def reading(self, setting: Setting) -> Iterator[None]:
        """A value that can't be read costs that setting, and not the import."""
        try:
            yield
        except TooLarge:
            raise
        except InvalidInput as error:
            self.drop(setting, f"It can't be read: {error}")

    def close(self, advise: Callable[[Setting], Advice]) -> list[Note]:
        for setting in list(self._open):
            self.drop(setting, *advise(setting))
        return sorted(self._notes, key=lambda note: (note.file, note.line))


class TooLarge(InvalidInput):
    """The input as a whole is beyond a limit, so there is no result."""
