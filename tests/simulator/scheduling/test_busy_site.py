from collections import Counter

from tests.simulator.scheduling.random_run import run

# What the runs must reach, or their checks would say little.
FEATURES = """
LapseShares, RegulateJobs, SetGates, SwitchQueue, SettleJobs, FinishCheckpoint, tasks,
on several hosts, from a checkpoint, evicted, resumed after preemption, after a dependency,
cancelled for its dependency, suspended: USER, suspended: WINDOW, suspended: LOAD,
suspended: PREEMPTION, ending: TIME_LIMIT, ending: MEMORY_LIMIT, ending: PRE_EXEC_FAILED,
ending: HOST_FAULT, waits: HELD, waits: DEPENDENCY, waits: BEGIN_TIME, waits: QUEUE_INACTIVE,
waits: WINDOW, waits: ARRAY_CAP, waits: LIMIT, waits: RESOURCES, waits: RESERVED, waits: TOO_LARGE,
waits: HOST_CLOSED, waits: SELECT, waits: LOAD, waits: ACCEPT_INTERVAL, waits: SPAN,
waits: CONSTRAINT, waits: DEDICATED, waits: MAINTENANCE, started before maintenance, dedicated,
an instance, on claimed CPUs, evicted from CPUs that were idle, PREFERRED preempts PREEMPTIBLE,
PREEMPTIBLE preempts PREEMPTIBLE, PREEMPTIBLE preempts REVOCABLE
"""


def test_a_site_that_uses_every_feature_keeps_every_promise():
    checkers = [run(seed)[0].checker for seed in range(24)]
    seen = sum((checker.seen for checker in checkers), Counter())
    assert [each for each in map(str.strip, FEATURES.split(",")) if not seen[each]] == []
    assert sum(len(checker.leaders) for checker in checkers) > 30, "too few failovers to mean much"
    assert seen["refused as invalid"] < seen["answered"] / 20
