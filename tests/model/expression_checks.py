"""What the tests of the small languages share."""

import re

import pytest
from hypothesis import settings

from xce.model.errors import InvalidInput

quick = settings(derandomize=True, deadline=None, database=None, max_examples=40)


def check_refusal(parse, marked, words):
    """`marked` has a `§` where the caret belongs."""
    with pytest.raises(InvalidInput, match=re.escape(words)) as caught:
        parse(marked.replace("§", ""))
    message, shown, caret = str(caught.value).split("\n")
    before, after = marked.split("§")
    assert f"column {len(before) + 1}:" in message
    assert shown[caret.index("^") :].startswith(after[:10].rstrip())


def mutations(rng, examples, pieces, count):
    """Good texts with a few slips in each."""
    for _ in range(count):
        text = rng.choice(examples)
        for _ in range(rng.randint(1, 3)):
            position = rng.randint(0, len(text))
            text = text[:position] + rng.choice(pieces) + text[position + rng.randint(0, 2) :]
        yield text
