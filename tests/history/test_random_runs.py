"""After the simulator's random faults, every controller has the same, true history."""

import pytest

from tests.history.scene import ask, gaps, members
from tests.simulator.random_run import run
from xce.model.history_messages import SummariseUsage
from xce.model.jobs import FINAL_STATES


@pytest.mark.parametrize("seed", range(3))
def test_the_history_is_whole_and_the_same_everywhere(seed):
    cluster, _ = run(seed)
    cluster.settle()
    cluster.until(lambda: not any(map(gaps, members(cluster))))
    finished = [job for job in cluster.checker.jobs.values() if job.state in FINAL_STATES]
    reports = set()
    for node in members(cluster):
        found = ask(cluster, node, "find", [job.id for job in finished])
        assert [view.id for view in found] == [job.id for job in finished]
        if not cluster.checker.state.lineage.restores:  # Which may put an earlier finish back.
            assert [view.attempts for view in found] == [job.attempts for job in finished]
        reports.add(ask(cluster, node, "ask", SummariseUsage(by_user=True)))
    assert len(reports) == 1
