"""How LSF's commands read their options, and how they fail."""

from collections import deque
from collections.abc import Mapping, Sequence

from xce.cli.compat.options import Given, Option, by_spelling
from xce.cli.compat.running import Conventions
from xce.model.errors import InvalidInput
from xce.model.text import quoted
from xce.model.version import RELEASE

FAILED = 255
# Scripts look for the name and the number to choose their options.
PRODUCT = f"XCE {RELEASE}, with commands like those of LSF 10.1"


def parse(
    words: Sequence[str], table: Sequence[Option], ends_at_operand: bool
) -> tuple[list[Given], list[str]]:
    """An option is a word with one dash. Single letters may be joined: `-aJ name` or `-n4`."""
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
        for written, attached in _split(word, known):
            option = known[written]
            if option.needs_value and not attached and not rest:
                raise InvalidInput(f"{written} needs a value. Write {written} {option.value}.")
            value = attached or (rest.popleft() if option.needs_value else "")
            given.append(Given(option, written, value))
    return given, [*operands, *rest]


def _split(word: str, known: Mapping[str, Option]) -> list[tuple[str, str]]:
    """Each option in the word, with any value that is attached to it."""
    if word in known:
        return [(word, "")]
    found: list[tuple[str, str]] = []
    for place, letter in enumerate(word[1:], start=2):
        option, value = known.get(f"-{letter}"), word[place:]
        # `-jsdl` must not pass for a `-j` with a value: only a number or a name may be attached.
        is_word = value.isalpha() and value.islower() and letter not in "qu"
        if option is None or (option.value and is_word):
            raise InvalidInput(f"{quoted(word)} is not an option. See -h for those that there are.")
        found.append((f"-{letter}", value if option.value else ""))
        if option.value:
            break
    return found


CONVENTIONS = Conventions(
    parse,
    help=Option("-h -help --help", "", ""),
    version=Option("-V --version", "", ""),
    version_text=PRODUCT,
    error_prefix="",
    failure_code=FAILED,
)
