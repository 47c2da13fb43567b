"""What the scheduler does to real keepers' processes, and across failovers."""

import pytest

from tests.scenarios.staging import commands, fail_over, started, until_running
from xce.model.attempts import AttemptId
from xce.model.commands import PlaceJobs
from xce.model.jobs import ActionOptions, JobAction, JobSpec, JobState
from xce.model.messages import ApplyConfig, ControlJobs, ExplainJob, Submit
from xce.model.reasons import Cause
from xce.policy import placement

QUEUES = """
[queues.normal]
default = true
[queues.urgent]
priority = 50
preempts = ["normal"]
[queues.elsewhere]
hosts = ["w9"]
"""


def process_of(cluster, job_id):
    return cluster.workers["w1"].keeper.processes[AttemptId(job_id, 1)]


@pytest.mark.parametrize("change", ["modify", "config"])
def test_a_plan_that_a_change_has_overtaken_starts_nothing(change):
    cluster = started(workers=1, settings=QUEUES)
    job_id = cluster.submit(hold=True)
    options = ActionOptions(changes=JobSpec(queue="elsewhere"), changed=("queue",))
    request = {
        "modify": ControlJobs(JobAction.MODIFY, (job_id,), options=options),
        "config": ApplyConfig(QUEUES.replace("default = true", 'default = true\nhosts = ["w9"]')),
    }[change]
    for node in cluster.controllers.values():
        node.sync_ms = (30, 30)
    cluster.client.begin(ControlJobs(JobAction.RELEASE, (job_id,)))
    cluster.world.run_for(15)
    cluster.client.call(request)
    cluster.until(lambda: commands(cluster, PlaceJobs))
    assert cluster.client.call(ExplainJob(job_id)).cause is Cause.HOST_NOT_ALLOWED
    assert not cluster.job(job_id).attempts


def test_a_victim_stands_still_through_a_failover_and_its_time_limit_with_it():
    cluster = started(workers=1, settings=QUEUES)
    victim = until_running(cluster, cluster.submit(900, millicpus=2000, time_limit_ms=1000))
    urgent = until_running(cluster, cluster.submit(5000, queue="urgent"))
    fail_over(cluster)
    cluster.world.run_for(2000)
    assert process_of(cluster, victim).resumed_at is None
    assert cluster.finish(victim).state is JobState.SUCCEEDED
    assert cluster.job(victim).finished_ms > cluster.job(urgent).finished_ms > 0


def test_a_victim_whose_host_has_shrunk_says_so_and_keeps_nobody_out():
    cluster = started(workers=1, settings=QUEUES)
    victim = until_running(cluster, cluster.submit(10**6, minimum_tasks=2, maximum_tasks=2))
    urgent = until_running(cluster, cluster.submit(1000, queue="urgent"))
    cluster.client.call(ApplyConfig(QUEUES + "[hosts.w1]\nslots = 1"))
    cluster.finish(urgent)
    assert cluster.finish(cluster.submit()).state is JobState.SUCCEEDED
    reason = cluster.client.call(ExplainJob(victim)).reason
    assert "can never resume (2 slots wanted, at most 1 on one)" in reason


def test_a_stream_of_small_jobs_does_not_starve_a_wide_one_across_a_failover():
    cluster = started(workers=1)
    small = [cluster.submit(300), cluster.submit(450)]
    wide = cluster.submit(millicpus=2000)
    small += [cluster.submit(300) for _ in range(6)]
    fail_over(cluster)
    began_ms = cluster.finish(wide).attempts[0].started_ms
    assert [cluster.finish(each).attempts[0].started_ms < began_ms for each in small] == (
        [True] * 2 + [False] * 6
    )


def test_the_warning_comes_once_and_before_the_time_limit_though_the_primary_changes():
    cluster = started(workers=1)
    job_id = cluster.submit(10**6, time_limit_ms=3000, warning_signal=12, warning_ms=1000)
    until_running(cluster, job_id)
    began, signals = cluster.world.now, cluster.workers["w1"].keeper.signals
    cluster.until(lambda: signals)
    assert cluster.world.now - began == pytest.approx(2000, abs=2)
    fail_over(cluster)
    assert cluster.finish(job_id).reason == "reached its time limit"
    assert signals == [(AttemptId(job_id, 1), 12)]


def test_a_place_stays_held_while_the_workers_return_one_by_one():
    cluster = started(workers=2)
    until_running(cluster, cluster.submit(10**6, minimum_tasks=3, maximum_tasks=3))
    wide = cluster.submit(minimum_tasks=4, maximum_tasks=4)
    small = cluster.submit()
    assert cluster.client.call(ExplainJob(small)).blockers == (wide,)
    for late in cluster.workers.values():
        late.freeze()
        fail_over(cluster)
        cluster.world.run_for(1000)
        late.thaw()
        cluster.settle()
    assert not cluster.job(small).attempts


def test_on_an_idle_cluster_a_placement_shares_the_sync_of_its_submit_or_of_a_result():
    cluster = started(workers=1)
    for node in cluster.controllers.values():
        node.sync_ms = (40, 40)
    cluster.world.run_for(500)
    first = cluster.submit(500, millicpus=2000)
    assert cluster.job(first).state is JobState.RUNNING
    second = cluster.submit(millicpus=2000)
    cluster.finish(first)
    assert cluster.job(second).state is JobState.RUNNING


def test_a_placement_for_a_submit_that_makes_no_job_starts_nothing():
    cluster = started(workers=1)
    spec = cluster.spec(key="once")
    job_id = cluster.client.call(Submit(spec)).job_id
    cluster.finish(job_id)
    cluster.settle()
    again = cluster.client.begin(Submit(spec))
    other = cluster.client.begin(Submit(cluster.spec(require="select[hname==w9]")))
    cluster.until(lambda: again.is_done and other.is_done)
    assert len(commands(cluster, PlaceJobs)) == 2 and again.result.job_id == job_id
    assert not cluster.job(other.result.job_id).attempts


@pytest.mark.parametrize("differ_in", ["time_limit_ms", "priority"])
def test_a_job_far_behind_many_that_do_not_fit_starts_and_no_pass_sees_them_all(
    monkeypatch, differ_in
):
    monkeypatch.setattr(placement, "PLACES_SOUGHT", 4)
    monkeypatch.setattr(placement, "ONWARD_STEPS", 40)
    cluster, seen, run = started(1, workers=1), [], placement.Planner.run
    for number in range(60):
        cluster.submit(millicpus=9000, **{differ_in: number + 1})

    def counting(planner, bookmark=None):
        result = run(planner, bookmark)
        seen.append(planner.books.steps)
        return result

    monkeypatch.setattr(placement.Planner, "run", counting)
    last, before = cluster.submit(hold=True), cluster.submit(millicpus=9000)
    assert cluster.client.call(ExplainJob(before)).cause is Cause.TOO_LARGE
    cluster.client.call(ControlJobs(JobAction.RELEASE, (last,)))
    assert cluster.finish(last, within_ms=1000).state is JobState.SUCCEEDED
    assert max(seen) < 100
    cluster.world.run_for(1000)
    passes = len(seen)
    cluster.world.run_for(1000)
    assert len(seen) == passes, "the search never came to rest"
