"""How Slurm's commands read their options, and how they fail."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import partial

from xce.cli.compat.options import Given, Option, Options, by_spelling, parse_words
from xce.cli.compat.running import Conventions
from xce.model.errors import InvalidInput
from xce.model.text import quoted

VERSION = "22.05.8"  # Of the Slurm that these commands are compared with.


def _split(word: str, known: Mapping[str, Option]) -> Iterator[tuple[str, str | None]]:
    """As `getopt_long` does, which Python's `getopt` can't for values that may be left out."""
    return _long(word, known) if word[1] == "-" else _short(word, known)


parse = partial(parse_words, _split)


def _long(word: str, known: Mapping[str, Option]) -> Iterator[tuple[str, str | None]]:
    start, equals, value = word.partition("=")
    matches = [start] if start in known else [each for each in known if each.startswith(start)]
    if not matches:
        near = get_close_matches(start.lower(), known, n=1, cutoff=0.8)
        advice = f"Did you mean {near[0]}?" if near else "See --help for those that there are."
        raise InvalidInput(f"{quoted(start)} is not an option. {advice}")
    if len({known[each] for each in matches}) > 1:
        raise InvalidInput(f"{quoted(start)} is ambiguous. Write one of: {', '.join(matches)}.")
    if equals and not known[matches[0]].value:
        raise InvalidInput(f"{matches[0]} takes no value. Write it alone.")
    yield matches[0], value if equals else None


def _short(word: str, known: Mapping[str, Option]) -> Iterator[tuple[str, str | None]]:
    for place, letter in enumerate(word[1:], start=2):
        if (option := known.get(f"-{letter}")) is None:
            raise InvalidInput(
                f"{quoted('-' + letter)} is not an option. See --help for those that there are."
            )
        yield f"-{letter}", (word[place:] or None) if option.value else None
        if option.value:
            return


def from_environment(table: Sequence[Option], variables: Mapping[str, str]) -> list[Given]:
    """`variables` has the option that each one stands for."""
    known = by_spelling(table)
    found = []
    for name, spelling in variables.items():
        option, value = known[spelling], os.environ.get(name, "").strip()
        if value and (option.needs_value or value.lower() not in ("0", "no")):
            found.append(Given(option, spelling, value if option.needs_value else "", f"${name}"))
    return found


def with_environment(
    typed: Options,
    table: Sequence[Option],
    variables: Mapping[str, str],
    warn: Callable[[str], None],
) -> Options:
    """A typed option replaces its variable, also where several of it would add up."""
    replaced = {each.option.name for each in typed.given}
    if "--me" in replaced:
        replaced.add("--user")
    found = from_environment(table, variables)
    defaults = Options(each for each in found if each.option.name not in replaced)
    defaults.judge(warn)
    return Options([*defaults.given, *typed.given])


def expect_no_operands(operands: Sequence[str]) -> None:
    if operands:
        raise InvalidInput(f"{quoted(operands[0])} is not an option. See --help.")


CONVENTIONS = Conventions(
    parse,
    help=Option("--help -h --usage", "", ""),
    version=Option("--version -V", "", ""),
    version_text=f"slurm-xce {VERSION}",  # Programs read its second word, or its first number.
    error_prefix="error: ",
    failure_code=1,
)
