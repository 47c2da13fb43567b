from itertools import islice
from random import Random

import pytest

from xce.state import numbers


@pytest.mark.parametrize("seed", range(5))
def test_numbers_behave_as_a_sorted_set(monkeypatch, seed):
    monkeypatch.setattr(numbers, "_CHUNK", 3)
    random, ours, theirs = Random(seed), numbers.Numbers(), set()
    for _ in range(2000):
        number = random.choice([random.randrange(150), 2**64 - 1 - random.randrange(3)])
        for each in (ours, theirs):
            (each.remove if number in theirs else each.add)(number)
        lowest, in_order = random.randrange(160), sorted(theirs)
        assert list(ours.onwards(lowest)) == [each for each in in_order if each >= lowest]
        assert (len(ours), [ours.first] if ours else []) == (len(theirs), in_order[:1])


def test_removing_what_was_passed_does_not_disturb_a_walk():
    ours = numbers.Numbers()
    for number in range(5000):
        ours.add(number)
    for expected, number in enumerate(islice(ours, 4000)):
        assert number == expected
        ours.remove(number)
    assert (ours.first, len(ours)) == (4000, 1000)
