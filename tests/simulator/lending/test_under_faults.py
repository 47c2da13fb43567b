from collections import Counter

from tests.simulator.lending.random_run import run

# What the runs must reach, or their checks would say little.
FEATURES = """
booked, dispatched, from the cache, gang, host: RETURNED, inside, lease ended, lease expired,
notice: INVERSE_OFFER, notice: MESSAGE, notice: PREEMPTED, notice: REJECTED, notice: RESCINDED,
reserved task, session expired, taken back, task with a volume, update: ROLLED_FORWARD,
volume deleted
"""


def test_nothing_is_promised_twice():
    checkers = [run(seed)[0].checker for seed in (4, 6, 10, 11, 23)]
    seen = sum((checker.seen for checker in checkers), Counter())
    assert [each for each in map(str.strip, FEATURES.split(",")) if not seen[each]] == []
    assert sum(len(checker.leaders) for checker in checkers) > 10, "too few failovers to mean much"
