from collections import Counter

from tests.simulator.services.random_run import run

# What the runs must reach, or their checks would say little.
FEATURES = """
held at the minimum, throttled, stop: moved, stop: removed, stop: replaced, stop: stopped,
tick: fired, tick: skipped:, update: ABORTED, update: AWAITING_PULSE, update: FAILED,
update: PAUSED, update: ROLLED_BACK, update: ROLLED_FORWARD
"""


def test_services_updates_and_cron_keep_every_promise():
    checkers = [run(seed)[0].checker for seed in range(16)]
    seen = sum((checker.seen for checker in checkers), Counter())
    assert [each for each in map(str.strip, FEATURES.split(",")) if not seen[each]] == []
    assert sum(len(checker.leaders) for checker in checkers) > 18, "too few failovers to mean much"
