import sys
import unicodedata

import pytest

from xce.model.errors import InvalidInput
from xce.model.text import check_name, printable, quoted


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\nb\r\tc", r"a\nb\r\tc"),
        ("\x1b[31m\x00\x7f", r"\x1b[31m\x00\x7f"),
        ("\x9b2J", r"\u009b2J"),
        ("gpj\u202e.exe", r"gpj\u202e.exe"),
        (b"caf\xe9", r"caf\xe9"),
        ("caf\udce9 \ud800", r"caf\xe9 \ud800"),
        ("café 日本語 👩\u200d🔬 C:\\x".encode(), "café 日本語 👩\u200d🔬 C:\\x"),
    ],
    ids=ascii,
)
def test_printable(text, shown):
    assert printable(text) == shown
    assert printable(shown) == shown


def test_no_character_that_steers_a_terminal_gets_through():
    shown = printable("".join(map(chr, range(sys.maxunicode + 1))))
    assert not {"Cc", "Cs", "Zl", "Zp"} & set(map(unicodedata.category, shown))
    overrides = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
    assert not overrides & set(map(unicodedata.bidirectional, shown))


def test_quoted_text_is_cut_short():
    assert quoted("x" * 1000) == f"'{'x' * 80}...'"


@pytest.mark.parametrize("name", ["", "-x", "..", "a b", "a/b", "a\n", "é", "x" * 65])
def test_bad_names_are_refused(name):
    check_name("Night-1.a_b", "queue")
    with pytest.raises(InvalidInput, match="can't be a queue name"):
        check_name(name, "queue")
