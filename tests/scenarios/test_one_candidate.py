"""Two candidates in one term are what can split a vote, so after a crash there must be one."""

import pytest

from tests.scenarios.staging import Tap, in_the_middle_of_a_write
from xce.raft.messages import Vote


@pytest.mark.parametrize("controllers", [3, 5])
def test_only_one_survivor_of_a_crash_stands_for_election(controllers):
    for seed in range(60):
        cluster = in_the_middle_of_a_write(controllers, seed)
        tap = Tap(cluster)
        cluster.primary.crash()
        new = cluster.elect()
        assert {each.source for each in tap.sent(Vote)} == {new.name}, seed
