"""A command's table of options, and those that one call of it was given."""

import re
import textwrap
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from typing import NamedTuple, TypeVar

from xce.model.errors import InvalidInput

Value = TypeVar("Value")

_HELP_WIDTH = 100
_HELP_INDENT = 32


class Fate(Enum):
    HONOURED = auto()
    IGNORED = auto()  # With a warning.
    REFUSED = auto()


class Option(NamedTuple):
    spellings: str  # Apart by spaces. Code asks for it by the first.
    value: str  # What it takes, such as `FILE`. In brackets if it may be left out.
    meaning: str  # Or why it is ignored or refused.
    fate: Fate = Fate.HONOURED

    @property
    def name(self) -> str:
        return self.spellings.partition(" ")[0]

    @property
    def needs_value(self) -> bool:
        return bool(self.value) and not re.fullmatch(r"\[[^\[\]]*\]", self.value)


def ignored(why: str, *options: str) -> list[Option]:
    """Each is its spellings, and then what it takes, as in `-u --mail-user ADDRESS`."""
    return [_briefly(each, why, Fate.IGNORED) for each in options]


def refused(why: str, *options: str) -> list[Option]:
    return [_briefly(each, why, Fate.REFUSED) for each in options]


def _briefly(text: str, why: str, fate: Fate) -> Option:
    spellings, _, last = text.rpartition(" ")
    return Option(text, "", why, fate) if last[0] == "-" else Option(spellings, last, why, fate)


def by_spelling(table: Iterable[Option]) -> dict[str, Option]:
    return {spelling: option for option in table for spelling in option.spellings.split()}


class Given(NamedTuple):
    option: Option
    written: str
    value: str = ""
    where: str = ""  # Such as `line 3`. Empty for the command line.

    @property
    def label(self) -> str:
        return f"{self.written} ({self.where})" if self.where else self.written

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except InvalidInput as error:
            raise InvalidInput(f"{self.label}: {error}") from None


def parse_words(
    split: Callable[[str, Mapping[str, Option]], Iterable[tuple[str, str | None]]],
    words: Sequence[str],
    table: Sequence[Option],
    ends_at_operand: bool,
) -> tuple[list[Given], list[str]]:
    """The options and the operands. `split` finds a word's options, each with any value in it."""
    known, rest = by_spelling(table), deque(words)
    given: list[Given] = []
    operands: list[str] = []
    while rest and not (ends_at_operand and operands):
        word = rest.popleft()
        if word == "--":
            break
        if not word.startswith("-") or word == "-":
            operands.append(word)
            continue
        for written, value in split(word, known):
            option = known[written]
            takes_next = value is None and option.needs_value
            if takes_next and not rest:
                raise InvalidInput(f"{written} needs a value. Write {written} {option.value}.")
            given.append(Given(option, written, rest.popleft() if takes_next else value or ""))
    return given, [*operands, *rest]


class Options:
    """In the order in which they were given, so that the last one wins."""

    def __init__(self, given: Iterable[Given]) -> None:
        self.given = list(given)

    def __contains__(self, name: str) -> bool:
        return self.last(name) is not None

    def all(self, *names: str) -> list[Given]:
        return [each for each in self.given if each.option.name in names]

    def last(self, *names: str) -> Given | None:
        return found[-1] if (found := self.all(*names)) else None

    def text(self, *names: str) -> str | None:
        return given.value if (given := self.last(*names)) else None

    def read(self, name: str, parse: Callable[[str], Value]) -> Value | None:
        """An error of `parse` is told with the option's name and line."""
        if (given := self.last(name)) is None:
            return None
        with given.blamed():
            return parse(given.value)

    def judge(self, warn: Callable[[str], None]) -> None:
        """Raise for those that are refused, or else warn of those that are ignored."""
        if refusals := self._told(Fate.REFUSED, "is not supported"):
            raise InvalidInput("\n".join(refusals))
        for warning in self._told(Fate.IGNORED, "is ignored"):
            warn(warning)

    def _told(self, fate: Fate, verdict: str) -> list[str]:
        return [
            f"{each.label} {verdict}: {each.option.meaning}."
            for each in self.given
            if each.option.fate is fate
        ]


def help_text(usage: str, summary: str, table: Iterable[Option]) -> str:
    lines = [f"Usage: {usage}", "", summary, ""]
    others: dict[tuple[Fate, str], list[str]] = {}
    for option in table:
        if option.fate is Fate.HONOURED:
            lines += _row(f"{option.spellings.replace(' ', ', ')} {option.value}", option.meaning)
        else:
            others.setdefault((option.fate, option.meaning), []).append(option.name)
    for fate, title in ((Fate.IGNORED, "Ignored, with a warning:"), (Fate.REFUSED, "Refused:")):
        rows = [(" ".join(names), why) for (its, why), names in others.items() if its is fate]
        lines += ["", title] if rows else []
        for names, why in rows:
            lines += _row(names, f"{why[0].upper()}{why[1:]}.")
    return "\n".join(lines).rstrip()


def _row(term: str, text: str) -> list[str]:
    def wrapped(words: str, indent: int) -> list[str]:
        margin = " " * indent
        return textwrap.wrap(
            words,
            _HELP_WIDTH,
            initial_indent=margin,
            subsequent_indent=margin,
            break_on_hyphens=False,
        )

    terms, texts = wrapped(term, 2), wrapped(text, _HELP_INDENT)
    if len(terms[-1]) < _HELP_INDENT - 1:
        texts[0] = terms.pop().ljust(_HELP_INDENT) + texts[0].lstrip()
    return terms + texts
