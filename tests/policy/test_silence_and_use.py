"""Policies that follow what the primary hears, and when: on a whole simulated cluster."""

import pytest

from tests.scenarios.staging import QUICK_EXPIRY, started, until_running
from tests.simulator.scheduling.busy_worker import BusyWorker, is_busy
from xce.model.jobs import JobAction, JobState, OnPartition
from xce.model.messages import ControlJobs
from xce.model.tiers import Tier

FOR_EVER_MS = 10**9


def silenced(*options, controllers=1):
    cluster = started(controllers, settings=QUICK_EXPIRY)
    worker = cluster.new_worker(cpus=8)
    worker.start()
    jobs = [until_running(cluster, cluster.submit(FOR_EVER_MS, **each)) for each in options]
    worker.freeze()
    cluster.until(lambda: cluster.job(jobs[0]).state is JobState.UNKNOWN)
    return cluster, worker, jobs


def ms_until_lost(cluster, job_id, since_ms):
    assert cluster.finish(job_id).state is JobState.LOST
    return cluster.world.now - since_ms


def test_each_job_is_given_up_when_its_partition_policy_says():
    cluster, worker, (*others, waiting) = silenced(
        {"partition_delay_ms": 500},
        {},
        {"on_partition": OnPartition.STOP},
        {"partition_delay_ms": 5000},
        {"on_partition": OnPartition.WAIT},
    )
    since_ms = cluster.world.now
    times = [ms_until_lost(cluster, job_id, since_ms) for job_id in others]
    assert times == pytest.approx([500, 2000, 2000, 5000], abs=50)
    cluster.world.run_for(20_000)
    assert cluster.job(waiting).state is JobState.UNKNOWN
    worker.thaw()
    cluster.until(lambda: cluster.job(waiting).state is JobState.RUNNING)
    assert len(cluster.job(waiting).attempts) == 1


def test_a_delay_starts_afresh_after_the_workers_return_and_with_a_new_primary():
    cluster, worker, (job_id,) = silenced({"partition_delay_ms": 4000}, controllers=3)
    worker.thaw()
    cluster.until(lambda: cluster.job(job_id).state is JobState.RUNNING)
    worker.freeze()
    cluster.until(lambda: cluster.job(job_id).state is JobState.UNKNOWN)
    cluster.world.run_for(3500)
    cluster.primary.crash()
    cluster.elect()
    assert ms_until_lost(cluster, job_id, cluster.world.now) == pytest.approx(4000, abs=50)


def test_a_revocable_job_outlasts_a_failover_and_gives_way_to_a_busy_job():
    cluster = started(settings=QUICK_EXPIRY)
    BusyWorker.join(cluster, 2).start()
    busy = cluster.submit(FOR_EVER_MS, hold=True)
    idle = until_running(cluster, cluster.submit(FOR_EVER_MS))
    assert is_busy(busy) and not is_busy(idle)
    revocable = cluster.submit(FOR_EVER_MS, millicpus=2000, tier=Tier.REVOCABLE)
    cluster.until(lambda: cluster.job(revocable).state is JobState.RUNNING, within_ms=1000)
    cluster.primary.crash()
    cluster.world.run_for(3000)
    assert (cluster.job(revocable).state, cluster.job(revocable).events) == (JobState.RUNNING, ())
    cluster.client.call(ControlJobs(JobAction.RELEASE, (busy,)))
    cluster.until(lambda: cluster.job(revocable).events, within_ms=1500)
    assert "firmer jobs need the CPUs" in cluster.job(revocable).events[0].text
    cluster.until(lambda: cluster.job(revocable).state is JobState.PENDING)
    cluster.world.run_for(3000)
    assert len(cluster.job(revocable).attempts) == 1
    cluster.client.call(ControlJobs(JobAction.CANCEL, (busy,)))
    cluster.until(lambda: cluster.job(revocable).state is JobState.RUNNING)
