"""The examples and figures of docs/expressions.md."""

import random
import re
from datetime import UTC
from pathlib import Path

import pytest

from tests.model.expression_checks import mutations
from xce.model import conditions, index_ranges, limits, moments, values, windows
from xce.model.condition_text import parse_condition
from xce.model.errors import InvalidInput
from xce.model.requirement_text import parse_requirement
from xce.model.selection import holds
from xce.model.text import printable

PAGE = (Path(__file__).parents[2] / "docs" / "expressions.md").read_text()
BLOCKS = dict(re.findall(r"```(\w+)\n(.*?)\n```", PAGE, re.DOTALL))
HOST = {"mem": 4096.0, "maxmem": 0.0, "type": "linux-x86_64", "hname": "w1"}


def read_and_evaluate(text):
    requirement = parse_requirement(text)
    return requirement, [holds(one.expression, HOST.get, HOST.get) for one in requirement.select]


READERS = {
    "requirement": read_and_evaluate,
    "dependency": parse_condition,
    "array": index_ranges.parse_array,
    "window": lambda text: windows.parse_window(text, "UTC").periods,
    "time": lambda text: moments.parse_moment(text, 1_790_000_000_000, UTC, future=True),
}


@pytest.mark.parametrize("language", sorted(BLOCKS.keys() - {"text"}))
def test_each_example_parses_to_a_meaning_of_its_own(language):
    examples = BLOCKS[language].splitlines()
    assert len({repr(READERS[language](example)) for example in examples}) == len(examples) > 1


@pytest.mark.parametrize("language", READERS)
def test_a_slip_in_an_example_parses_or_is_refused_in_safe_words(language):
    pieces = ["", *"()[]'\"!&|=<-+*/:,.%09 \n\0\x1b\u0663\u017f\u212a\u0130\udc80", "9" * 30]
    refusals = []
    for text in mutations(random.Random(1), BLOCKS[language].splitlines(), pieces, 1000):
        try:
            READERS[language](text)
        except InvalidInput as error:
            refusals += str(error).split("\n")
    assert refusals
    assert [line for line in refusals if printable(line) != line] == []


def test_the_error_is_shown_as_it_is():
    with pytest.raises(InvalidInput) as caught:
        parse_requirement(BLOCKS["text"].splitlines()[1].strip())
    assert str(caught.value) == BLOCKS["text"]


def test_every_name_is_there():
    names = {*values.LOAD_INDICES, *values.STATIC_NAMES, *values.ALIASES}
    names |= {test.name.lower() for test in conditions.Test}
    assert names - set(re.findall(r"`(\w+)[`(]", PAGE)) == set()


def test_the_limits_are_the_real_ones():
    figures = re.findall(r"\| ([0-9,]+) \|", PAGE.partition("## Limits")[2])
    assert [int(figure.replace(",", "")) for figure in figures] == [
        limits.EXPRESSION_CHARACTERS,
        limits.EXPRESSION_DEPTH,
        limits.RUSAGE_ALTERNATIVES,
        limits.DEPENDENCY_CHARACTERS,
        limits.DEPENDENCY_TERMS,
        limits.ARRAY_ELEMENTS,
        limits.ARRAY_INDEX,
        limits.ARRAY_RANGES,
        index_ranges.ARRAY_CHARACTERS,
        index_ranges.INTERLEAVED_INDEXES,
        windows.WINDOW_RANGES,
        moments.MOMENT_CHARACTERS,
    ]
