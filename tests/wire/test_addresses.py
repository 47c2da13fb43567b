"""Addresses, as settings and redirects carry them."""

import pytest

from xce.model.addresses import join_address, split_address
from xce.model.errors import InvalidInput


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("node1:7301", ("node1", 7301)),
        (" 10.0.0.1:1\r\n", ("10.0.0.1", 1)),
        ("[fe80::1%eth0]:65535", ("fe80::1%eth0", 65535)),
    ],
)
def test_an_address_splits_and_joins(text, parts):
    assert split_address(text) == parts
    assert join_address(*parts) == text.strip()


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        *(
            (text, "Write HOST:PORT")
            for text in ("", "node", ":1", "a b:1", "a\0:1", "a:²", "[::1]")
        ),
        ("tcp://node:1", "Write HOST:PORT"),
        ("::1:7301", "in brackets"),
        ("node:0", "from 1 to 65535"),
        ("node:65536", "from 1 to 65535"),
        pytest.param("node:" + "9" * 5000, "from 1 to 65535", id="long port"),
        pytest.param("n" * 256 + ":1", "at most 255", id="long host"),
    ],
)
def test_a_wrong_address_gets_advice(text, advice):
    with pytest.raises(InvalidInput, match=advice):
        split_address(text)
