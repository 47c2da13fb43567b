"""Ordinary use at its largest must not cost an election, a worker or a promise."""

import pytest

from tests.simulator.cluster import TOO_LARGE, SimulatedCluster
from xce.controller.core.effects import Send
from xce.model import limits
from xce.model.attempts import AttemptResult, Ending
from xce.model.jobs import JobAction, JobState, OnPartition
from xce.model.messages import ApplyConfig, ControlJobs, JobPage, ListJobs, Request
from xce.model.worker_messages import Report, StartAttempt
from xce.model.workers import WorkerState


@pytest.fixture
def cluster():
    return SimulatedCluster().start(workers=1)


def watch_turns(controller, weigh):
    """Collect how much each turn of the controller's loop sends."""
    turns, flush = [], controller.core.flush

    def watched(*times):
        effects = flush(*times)
        turns.append(sum(weigh(each.frame.body) for each in effects if isinstance(each, Send)))
        return effects

    controller.core.flush = watched
    return turns


def test_large_starts_go_out_a_few_at_a_time(cluster):
    ids = tuple(
        cluster.submit(script=b"#" * limits.MIB, millicpus=10, hold=True) for _ in range(12)
    )
    turns = watch_turns(cluster.primary, lambda body: isinstance(body, StartAttempt))
    cluster.client.call(ControlJobs(JobAction.RELEASE, ids))
    assert {cluster.finish(job_id).state for job_id in ids} == {JobState.SUCCEEDED}
    assert (sum(turns), max(turns)) == (12, 4)


@pytest.mark.parametrize("stale", [False, True])
def test_a_burst_of_listings_is_answered_one_in_each_turn(cluster, stale):
    cluster.submit(millicpus=TOO_LARGE)
    turns = watch_turns(cluster.primary, lambda body: isinstance(body, JobPage))
    listings = [cluster.client.begin(ListJobs(stale=stale)) for _ in range(100)]
    cluster.until(lambda: all(each.is_done for each in listings))
    assert (sum(turns), max(turns)) == (100, 1)


def test_a_huge_result_is_cut_before_it_enters_the_log(cluster):
    job_id = cluster.submit(duration_ms=10**7)
    cluster.until(lambda: cluster.checker.running)
    result = AttemptResult(job_id, 1, Ending.LOST, detail="x" * (limits.FRAME_BYTES - 1000))
    (end,) = cluster.workers["w1"].ends.values()
    end.send(Request(10**6, Report((result,))))
    assert cluster.finish(job_id).reason == "x" * limits.REASON_CHARACTERS
    assert max(len(entry.payload) for entry in cluster.checker.committed) < 5000


def test_a_restarting_agent_keeps_its_name_against_a_second_worker(cluster):
    real, job_id = cluster.workers["w1"], cluster.submit(duration_ms=20_000)
    cluster.until(lambda: cluster.checker.running)
    cluster.new_worker(name="w1").start()
    real.crash()
    cluster.world.run_for(3000)
    real.start()
    assert cluster.finish(job_id).state is JobState.SUCCEEDED


def test_short_stalls_of_the_primary_only_delay_a_dead_workers_expiry(cluster):
    primary = cluster.primary
    cluster.workers["w1"].crash(power=True)
    for _ in range(4):
        primary.freeze()
        cluster.world.run_for(280)
        primary.thaw()
        cluster.world.run_for(3000)
    assert cluster.primary is primary and primary.status.longest_stall_ms > 150
    assert cluster.checker.state.workers["w1"].state is WorkerState.UNAVAILABLE


def test_shortening_the_timeout_does_not_cut_a_lease_that_a_worker_holds(cluster):
    fenced = cluster.submit(duration_ms=10**7, retries=1, on_partition=OnPartition.STOP)
    plain = cluster.submit(duration_ms=10**7)
    cluster.until(lambda: len(cluster.checker.running) == 2)
    cluster.isolate(cluster.workers["w1"])
    cluster.new_worker().start()
    cluster.client.call(ApplyConfig('[persist]\ntransient_job_timeout = "5s"'))
    assert cluster.finish(plain, within_ms=20_000).state is JobState.LOST
    # The checker fails if the second attempt starts while the first still runs.
    cluster.until(lambda: len(cluster.checker.starts) == 3, within_ms=400_000)
    assert len(cluster.job(fenced).attempts) == 2


def test_a_client_that_was_idle_for_hours_can_write_through_a_dead_connection(cluster):
    cluster.submit()
    cluster.client.clock_origin += 2 * limits.CLIENT_IDLE_MS
    clients = cluster.checker.state.clients.known
    before = set(clients)
    cluster.primary.crash(power=True)
    cluster.submit()
    assert len(set(clients) - before) == 1, "it should go on under a new id"


def test_a_jump_of_the_wall_clock_does_not_make_the_cluster_forget_a_client(cluster):
    cluster.finish(cluster.submit())
    primary = cluster.primary
    primary.wall_offset_ms = 3 * limits.CLIENT_IDLE_MS
    cluster.world.run_for(3000)
    assert not cluster.checker.state.jobs.rows, "retention must have seen the jump"
    primary.crash(power=True)  # The next write goes into a dead connection, and is in doubt.
    assert cluster.submit() == 2
