"""An attempt starts at most once, and a job has one accepted result."""

import pytest

from tests.scenarios.staging import (
    QUICK_EXPIRY,
    Line,
    Tap,
    cut_from_peers,
    drop,
    started,
    until_running,
)
from tests.simulator.disk import PowerLoss
from xce.model.attempts import AttemptId, AttemptResult, Ending
from xce.model.jobs import JobAction, JobState, OnPartition
from xce.model.messages import ControlJobs, Done
from xce.model.worker_messages import Join, Report, StartAttempt, StopAttempt
from xce.model.workers import HostFacts
from xce.raft.messages import Append


def test_no_start_is_sent_until_its_placement_is_committed():
    cluster = started(workers=1)
    tap, log, job_id = Tap(cluster), cluster.primary.raft.log, cluster.submit(hold=True)
    release_lsn = log.last_lsn + 1
    drop(cluster, Append, lambda append: any(each.lsn > release_lsn for each in append.entries))
    cluster.client.call(ControlJobs(JobAction.RELEASE, (job_id,)))
    cluster.world.run_for(500)
    assert log.synced_lsn > log.commit_lsn and tap.sent(StartAttempt) == []
    cluster.network.heal()
    assert cluster.finish(job_id).state is JobState.SUCCEEDED


@pytest.mark.parametrize("is_lost", [True, False], ids=["lost", "delivered"])
def test_a_start_that_the_primary_sent_as_it_died_runs_once_and_no_replay_sends_it(is_lost):
    cluster = started(workers=1)
    old, tap = cluster.primary, Tap(cluster)
    drop(cluster, StartAttempt, lambda _: is_lost)
    job_id = cluster.submit(500)
    cluster.until(lambda: tap.sent(StartAttempt))
    old.crash()
    cluster.network.heal()
    assert cluster.finish(job_id).state is JobState.SUCCEEDED
    assert len(tap.sent(StartAttempt)) == 1 + is_lost

    for node in cluster.controllers.values():
        node.crash()
        node.start()
    assert cluster.elect().state.jobs.rows[job_id].state is JobState.SUCCEEDED
    cluster.until(lambda: cluster.primary.core.replica.primary.fleet.reachable)
    cluster.world.run_for(100)
    assert len(tap.sent(StartAttempt)) == 1 + is_lost
    assert cluster.checker.starts == {AttemptId(job_id, 1): 1}


@pytest.mark.parametrize("delay_ms", [0, 100, 1000], ids=["syncing", "running", "forgotten"])
def test_a_start_that_comes_again_starts_nothing(delay_ms):
    cluster = started(workers=1)
    tap, job_id = Tap(cluster), cluster.submit(500)
    cluster.until(lambda: tap.sent(StartAttempt))
    cluster.world.run_for(delay_ms)
    session = cluster.primary.core.replica.primary.fleet.reachable["w1"]
    cluster.primary.handle(session._send, tap.sent(StartAttempt)[0].body)
    cluster.world.run_for(2000)
    assert len(tap.sent(StartAttempt)) == 2 and cluster.job(job_id).state is JobState.SUCCEEDED
    assert cluster.checker.starts == {AttemptId(job_id, 1): 1}


def test_a_job_whose_start_record_cannot_be_synced_is_not_spawned_and_later_runs_once():
    cluster = started(workers=1)
    worker = cluster.workers["w1"]
    cluster.world.run_for(2000)
    worker.keeper.files.steps_until_power_loss = 0
    with pytest.raises(PowerLoss):
        cluster.finish(cluster.submit())
    assert not cluster.checker.starts
    worker.crash(power=True)
    worker.start()
    assert cluster.finish(1).state is JobState.SUCCEEDED


@pytest.mark.parametrize(
    ("how", "fate"),
    [({}, JobState.SUCCEEDED), ({"keeper": True}, JobState.LOST), ({"power": True}, JobState.LOST)],
    ids=["agent", "keeper", "power"],
)
def test_a_restarted_worker_reruns_nothing_and_adopts_or_kills_what_ran(how, fate):
    cluster = started(workers=1)
    worker, tap = cluster.workers["w1"], Tap(cluster)
    drop(cluster, Report)
    finished, running = cluster.submit(10, 3), until_running(cluster, cluster.submit(3000))
    cluster.until(lambda: tap.sent(Report))
    worker.crash(**how)
    cluster.network.heal()
    worker.start()
    assert cluster.finish(finished).attempts[0].exit_code == 3
    assert cluster.finish(running).state is fate
    assert list(cluster.checker.starts.values()) == [1, 1] and not cluster.checker.running


def test_a_result_waits_on_the_worker_for_a_primary_and_may_be_reported_twice():
    cluster = started(workers=1)
    worker, job_id = cluster.workers["w1"], until_running(cluster, cluster.submit(500, 3))
    for node in cluster.controllers.values():
        node.crash()
    cluster.world.run_for(1000)
    assert not cluster.checker.running
    worker.crash(power=True)
    worker.start()
    tap = Tap(cluster)
    drop(cluster, Done)
    for node in cluster.controllers.values():
        node.start()
    job = cluster.finish(job_id)
    assert (job.state, job.attempts[0].exit_code) == (JobState.FAILED, 3)
    cluster.until(lambda: tap.sent(Done))
    cluster.primary.crash()
    cluster.network.heal()
    cluster.until(lambda: not worker.core.holds(AttemptId(job_id, 1)))
    assert len(tap.sent(Report)) >= 2 and cluster.primary.state.jobs.rows[job_id] == job


@pytest.mark.parametrize("is_cancel_first", [True, False])
def test_of_a_cancel_and_a_result_the_first_to_commit_decides(is_cancel_first):
    cluster = started(workers=1)
    job_id = until_running(cluster, cluster.submit(100))
    worker, tap = cluster.workers["w1"], Tap(cluster)
    drop(cluster, Report, lambda _: is_cancel_first)
    cluster.world.run_for(200)
    assert tap.sent(Report)[0].body.results[0].exit_code == 0
    cluster.client.call(ControlJobs(JobAction.CANCEL, (job_id,)))
    cluster.network.heal()
    worker.crash()
    worker.start()
    cluster.world.run_for(1000)
    expected = JobState.CANCELLED if is_cancel_first else JobState.SUCCEEDED
    assert cluster.job(job_id).state is expected


def cut_off_with_a_job(duration_ms=10**7, **fields):
    cluster = started(workers=1, settings=QUICK_EXPIRY)
    job_id = until_running(cluster, cluster.submit(duration_ms, **fields))
    cluster.new_worker().start()
    cut_from_peers(cluster, cluster.workers["w1"])
    return cluster, job_id


def test_by_default_a_cut_off_workers_job_keeps_running_and_is_not_retried():
    cluster, job_id = cut_off_with_a_job()
    assert cluster.finish(job_id).state is JobState.LOST
    cluster.world.run_for(3000)
    assert cluster.checker.running == set(cluster.checker.starts) == {AttemptId(job_id, 1)}


def test_a_superseded_attempt_is_killed_when_its_worker_returns_and_its_result_is_refused():
    cluster, job_id = cut_off_with_a_job(retries=1)
    stale, current = AttemptId(job_id, 1), AttemptId(job_id, 2)
    cluster.until(lambda: cluster.checker.running == {stale, current})
    before, tap = cluster.job(job_id), Tap(cluster)
    cluster.network.heal()
    cluster.until(lambda: not cluster.workers["w1"].core.holds(stale))
    assert [each.body.number for each in tap.sent(StopAttempt)] == [1] and tap.sent(Report)
    assert cluster.checker.running == {current} and cluster.job(job_id) == before


def test_an_earlier_attempts_result_does_not_end_a_retry_on_the_same_worker():
    cluster = started()
    line = Line(cluster, cluster.primary, "worker")
    line.ask(Join(HostFacts(1, 1), "journal"))
    job_id = cluster.submit(retries=1)
    report = Report((AttemptResult(job_id, 1, Ending.LOST),))
    for number in (1, 2):
        cluster.until(lambda number=number: len(line.orders) == number)
        assert line.orders[-1].number == number and line.ask(report) == Done()
    assert cluster.job(job_id).state is JobState.RUNNING


@pytest.mark.parametrize("with_primary", [False, True], ids=["alone", "with the old primary"])
def test_a_job_that_asks_for_it_is_stopped_before_the_cluster_gives_it_up(with_primary):
    cluster, job_id = cut_off_with_a_job(retries=1, on_partition=OnPartition.STOP)
    if with_primary:
        # Heartbeats that reach a primary without a majority must not lengthen the lease.
        old = cluster.primary
        cut_from_peers(cluster, old)
        cluster.network.cuts -= {("w1", old.name), (old.name, "w1")}
        keeper, tap = cluster.workers["w1"].keeper, Tap(cluster)
        cluster.world.run_for(10)
        lease = keeper.core._lease
        cluster.until(lambda: not old.is_primary)
        assert tap.sent(object, cluster.workers["w1"], old) and keeper.core._lease == lease
    cluster.until(lambda: not cluster.checker.running)
    assert cluster.job(job_id).attempts[-1].ending is Ending.NONE
    cluster.until(lambda: cluster.checker.running == {AttemptId(job_id, 2)})
