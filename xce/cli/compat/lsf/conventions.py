"""How LSF's commands read their options, and how they fail."""

from collections.abc import Mapping
from functools import partial

from xce.cli.compat.options import Option, parse_words
from xce.cli.compat.running import Conventions
from xce.model.errors import InvalidInput
from xce.model.text import quoted
from xce.model.version import RELEASE

FAILED = 255
# Scripts look for the name and the number to choose their options.
PRODUCT = f"XCE {RELEASE}, with commands like those of LSF 10.1"


def _split(word: str, known: Mapping[str, Option]) -> list[tuple[str, str | None]]:
    """An option is a word with one dash. Single letters may be joined: `-aJ name` or `-n4`."""
    if word in known:
        return [(word, None)]
    found: list[tuple[str, str | None]] = []
    for place, letter in enumerate(word[1:], start=2):
        option, value = known.get(f"-{letter}"), word[place:]
        # `-jsdl` must not pass for a `-j` with a value: only a number or a name may be attached.
        is_word = value.isalpha() and value.islower() and letter not in "qu"
        if option is None or (option.value and is_word):
            raise InvalidInput(f"{quoted(word)} is not an option. See -h for those that there are.")
        found.append((f"-{letter}", (value or None) if option.value else None))
        if option.value:
            break
    return found


parse = partial(parse_words, _split)

CONVENTIONS = Conventions(
    parse,
    help=Option("-h -help --help", "", ""),
    version=Option("-V --version", "", ""),
    version_text=PRODUCT,
    error_prefix="",
    failure_code=FAILED,
)
