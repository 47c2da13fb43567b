import random
from bisect import bisect_right

import pytest

from tests.model.expression_checks import check_refusal
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.index_ranges import Indexes, format_array, parse_array
from xce.model.jobs import IndexRange


@pytest.mark.parametrize(
    ("text", "tidy"),
    [
        ("1-100:2,200%10", "1-99:2,200%10"),
        ("\ufeff [ 1 - 100 : 2 ,\r\n 200 ] % 10 ", "1-99:2,200%10"),
        ("[1-5%2]", "1-5%2"),
        ("3,2,1,007,0,2", "0-3,7"),
        ("1-5:2,7-11:2,4-4:9", "1-11:2,4"),
        ("1-1000000,1-1000000,5-9", "1-1000000"),
    ],
)
def test_arrays_are_tidied(text, tidy):
    assert format_array(*parse_array(text)) == tidy


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("§", "expected an index, but found the end"),
        ("1,§,2", "expected an index"),
        ("§-1", "expected an index"),
        ("1,§9-3", "Write 3-9"),
        ("1-9:§0", "a step from 1"),
        ("1-9%§0", "a cap"),
        ("1-9%2§,4", "expected the end"),
        ("[1-9§", "']'"),
        ("1 §2", "expected ','"),
        ("1-§16777215", "from 0 to 16777214"),
        pytest.param("§" + "9" * 5000, "from 0 to 16777214", id="long"),
    ],
)
def test_bad_arrays(marked, words):
    check_refusal(parse_array, marked, words)


@pytest.mark.parametrize(
    ("ranges", "words"),
    [
        ([IndexRange(2, 1)], "not a range"),
        ([IndexRange(-1, 1)], "not a range"),
        ([IndexRange(1, 5, 0)], "not a range"),
        ([IndexRange(1, 2**70)], "not a range"),
        ([IndexRange(0, limits.ARRAY_ELEMENTS)], "1000001 elements"),
        ([IndexRange(1, 1)] * (limits.ARRAY_RANGES + 1), "10001 ranges"),
        ([IndexRange(0, limits.ARRAY_INDEX, step) for step in range(17, 5000)], "overlap less"),
    ],
)
def test_bad_ranges(ranges, words):
    with pytest.raises(InvalidInput, match=words):
        Indexes(ranges)


def test_a_million_elements():
    indexes = Indexes(parse_array("2-2000000:2")[0])
    assert (len(indexes), indexes[-1], indexes.position_of(1_000_000)) == (
        10**6,
        2 * 10**6,
        499_999,
    )


def test_long_ranges_that_interleave():
    indexes = Indexes(parse_array("5-30000:7,0-30000:11,3-16000000:4096")[0])
    plain = sorted({*range(5, 30001, 7), *range(0, 30001, 11), *range(3, 16_000_001, 4096)})
    assert list(indexes) == plain
    for position in range(0, len(plain), 13):
        assert indexes[position] == plain[position]
        assert indexes.position_of(plain[position]) == position


def test_indexes_agree_with_a_plain_list():
    rng = random.Random(1)
    for _ in range(300):
        firsts = [rng.randrange(50) for _ in range(rng.randint(1, 6))]
        ranges = [IndexRange(n, n + rng.randrange(14), rng.randint(1, 4)) for n in firsts]
        plain = sorted({n for one in ranges for n in range(one.first, one.last + 1, one.step)})
        indexes = Indexes(ranges)
        assert [indexes[position] for position in range(len(indexes))] == plain
        assert list(Indexes(parse_array(format_array(ranges))[0])) == plain
        for index in range(-1, 66):
            assert indexes.first_position_after(index) == bisect_right(plain, index)
            assert indexes.position_of(index) == (plain.index(index) if index in plain else None)
        with pytest.raises(IndexError):
            indexes[len(plain)]
