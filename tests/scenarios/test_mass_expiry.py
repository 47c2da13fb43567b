"""Many workers that fall silent at once more likely mean a fault near the primary."""

from tests.scenarios.staging import QUICK_EXPIRY, Line, started
from xce.model.worker_messages import Join
from xce.model.workers import HostFacts, WorkerState


def test_at_most_twenty_workers_become_unavailable_in_any_one_second():
    cluster = started(settings=QUICK_EXPIRY)
    workers = cluster.checker.state.workers.values()
    for number in range(50):
        Line(cluster, cluster.primary, "worker", f"w{number}").send(Join(HostFacts(1, 1), "j"))
    cluster.until(lambda: len(workers) == 50)
    cluster.primary.crash()
    cluster.until(lambda: all(each.state is WorkerState.UNAVAILABLE for each in workers))
    times = [each.since_ms for each in workers]
    assert max(sum(first <= at < first + 1000 for at in times) for first in times) == 20
