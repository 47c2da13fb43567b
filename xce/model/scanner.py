"""The tokenizer that the small languages share, and their errors, which point at a column.

The parsers descend by hand: importing lark costs over 100 ms, which neither the CLI nor the
controller's loop can afford. A parser asks for the token that it expects next, because the same
characters split in different ways: `a-1` is a sum after `mem >`, and a word after `hname ==`.
"""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.text import printable, quoted

COMPARISON = re.compile(r"==?|!=|<=?|>=?")

_BLANKS = re.compile(r"[\s\ufeff]*")
_DIGITS = re.compile(r"[0-9]+")
_WORD_OR_CHARACTER = re.compile(r"\w+|.", re.DOTALL)
# Word processors and chat programs curl the quotes of what is pasted from them.
_CLOSING_QUOTES = {"'": "'", '"': '"', "\u2018": "\u2019", "\u201c": "\u201d"}
_CONTEXT_CHARACTERS = 36  # Shown on each side of the caret.


class Scanner:
    """`position` is always at the start of a token, or at the end of the text."""

    def __init__(self, text: str, what: str, longest: int) -> None:
        if not isinstance(text, str):
            raise InvalidInput(f"The {what} must be text, not {type(text).__name__}.")
        if len(text) > longest:
            raise InvalidInput(
                f"The {what} is too long: it has {len(text)} characters, and the limit is "
                f"{longest}. Shorten it."
            )
        self.text = text
        self.position = 0
        self.token_end = 0  # Of the latest token that was taken.
        self._what = what
        self._nesting = 0
        self.advance_to(0)

    @property
    def at_end(self) -> bool:
        return self.position == len(self.text)

    def advance_to(self, end: int) -> None:
        blanks = _BLANKS.match(self.text, end)
        assert blanks is not None
        self.token_end, self.position = end, blanks.end()

    def peek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.position)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.position):
            self.advance_to(match.end())
        return match

    def accept(self, symbol: str) -> bool:
        if found := self.text.startswith(symbol, self.position):
            self.advance_to(self.position + len(symbol))
        return found

    def expect(self, symbol: str, expected: str = "") -> None:
        if not self.accept(symbol):
            self.expected(expected or f"'{symbol}'")

    def comparison(self) -> str:
        """Take one of == != < <= > >=, if it is next."""
        match = self.take(COMPARISON)
        return "" if match is None else "==" if match[0] == "=" else match[0]

    def quoted_text(self) -> str | None:
        start = self.position
        closing = _CLOSING_QUOTES.get(self.text[start : start + 1])
        if closing is None:
            return None
        end = self.text.find(closing, start + 1)
        if end < 0:
            self.fail(f"this quote is never closed. Add {closing} after the text")
        self.advance_to(end + 1)
        return self.text[start + 1 : end]

    def whole_number(self, what: str, lowest: int, highest: int) -> int:
        match = self.take(_DIGITS) or self.expected(what)
        return self.in_range(match, 0, what, lowest, highest)

    def in_range(
        self, match: re.Match[str], group: int | str, what: str, lowest: int, highest: int
    ) -> int:
        """The number that a group of digits spells."""
        digits = match[group].lstrip("0") or "0"
        if len(digits) > len(str(highest)) or not lowest <= int(digits) <= highest:
            self.fail(
                f"expected {what} from {lowest} to {highest}, but found {quoted(digits, 30)}",
                match.start(group),
            )
        return int(digits)

    @contextmanager
    def nested(self) -> Iterator[None]:
        """Wrap each recursion of a parser in this, just after the token that starts it."""
        self._nesting += 1
        self.check_depth(self._nesting, self.token_end - 1)
        yield
        self._nesting -= 1

    def check_depth(self, depth: int, position: int) -> None:
        if depth > limits.EXPRESSION_DEPTH:
            self.fail(
                f"it is nested more than {limits.EXPRESSION_DEPTH} deep. Simplify it", position
            )

    def expected(self, what: str) -> NoReturn:
        found = self.peek(_WORD_OR_CHARACTER)
        self.fail(f"expected {what}, but found {quoted(found[0], 30) if found else 'the end'}")

    def fail(self, problem: str, position: int | None = None) -> NoReturn:
        if position is None:
            position = self.token_end if self.at_end else self.position
        text = self.text
        line_start = text.rfind("\n", 0, position) + 1
        place = f"column {position - line_start + 1}"
        if "\n" in text.rstrip():
            line = text.count("\n", 0, position) + 1
            place = f"line {line}, {place}"
        before = text[line_start:position]
        after = text[position:].partition("\n")[0].rstrip()
        if len(before) > _CONTEXT_CHARACTERS:
            before = "..." + before[-_CONTEXT_CHARACTERS:]
        if len(after) > _CONTEXT_CHARACTERS:
            after = after[:_CONTEXT_CHARACTERS] + "..."
        before, after = (printable(part.replace("\t", " ")) for part in (before, after))
        raise InvalidInput(
            f"The {self._what} is wrong at {place}: {problem}.\n"
            f"  {before}{after}\n  {' ' * _width(before)}^"
        )


def _width(text: str) -> int:
    """How many cells of a terminal it fills."""
    return sum(
        2 if unicodedata.east_asian_width(character) in ("W", "F") else 1
        for character in text
        if not unicodedata.combining(character)
    )
