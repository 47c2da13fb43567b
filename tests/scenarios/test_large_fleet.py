"""A few simulated workers, which are treated as many."""

import pytest

from tests.scenarios.staging import QUICK_EXPIRY, SILENCE_MS, Tap, commands, hand_over, started
from xce.model.commands import ExpireWorkers
from xce.model.worker_messages import Heartbeat, Join, ReportLoad
from xce.policy import liveness

WORKERS, SPREAD_MS = 12, 6000


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr(liveness, "FEW_WORKERS", 0)
    monkeypatch.setattr(liveness, "SPREAD_MS_PER_WORKER", SPREAD_MS // WORKERS)
    cluster = started(workers=WORKERS, settings=QUICK_EXPIRY.replace('"2s"', '"60s"'))
    cluster.world.run_for(2000)
    return cluster


@pytest.mark.parametrize("how", ["crash", "handover", "freeze"])
def test_they_return_over_the_spread_and_none_is_marked_unavailable(cluster, how):
    old, tap = cluster.primary, Tap(cluster)
    {
        "crash": old.crash,
        "handover": lambda: hand_over(old, cluster.standbys[0]),
        "freeze": old.freeze,
    }[how]()
    new = cluster.elect(besides=old)
    cluster.until(lambda: len(new.core.replica.primary.fleet.reachable) == WORKERS)
    joins = [each.at for each in tap.sent(Join, target=new)]
    assert max(joins) - min(joins) > SPREAD_MS / 2 > SILENCE_MS
    assert commands(cluster, ExpireWorkers) == []


def test_one_that_never_returns_is_marked_in_the_end(cluster):
    cluster.workers["w1"].crash()
    cluster.primary.crash()
    cluster.until(lambda: commands(cluster, ExpireWorkers), 2 * SPREAD_MS + 2 * SILENCE_MS)


def test_a_connection_that_merely_breaks_is_made_again_at_once(cluster):
    worker, tap = cluster.workers["w1"], Tap(cluster)
    for end in list(worker.ends.values()):
        cluster.network.reset(end)
    cluster.until(lambda: tap.sent(Join), within_ms=100)


def test_one_late_answer_makes_no_worker_unavailable(cluster):
    for worker in cluster.workers.values():
        cluster.network.cut(cluster.primary.name, worker.name, one_way=True)
    cluster.world.run_for(3500)
    cluster.network.heal()
    cluster.world.run_for(3 * SPREAD_MS)
    assert commands(cluster, ExpireWorkers) == []


def test_load_is_reported_once_in_a_spread(cluster):
    worker, tap = cluster.workers["w1"], Tap(cluster)
    worker.load = {"r1m": 1}
    cluster.world.run_for(3 * SPREAD_MS)
    assert len(tap.sent(ReportLoad, worker)) in (2, 3) and len(tap.sent(Heartbeat, worker)) >= 9
