"""A subscriber gets every change once and in order, or is told that it can't."""

import pytest
from msgspec.structs import replace

from tests.scenarios.staging import (
    SMALL_LOG,
    Line,
    cut_from_peers,
    fill_log,
    leave_behind,
    started,
    usurp,
)
from tests.simulator.admin import find_backup, perform, stage
from tests.simulator.subscriber import Subscriber, with_small_pages
from xce.model import limits
from xce.model.admin_messages import CreateBackup, PruneJobs, Restore, TransferPrimary
from xce.model.backups import RestoreStep
from xce.model.errors import Status
from xce.model.event_messages import ReadNews, ReadPresent, Subject
from xce.model.jobs import IndexRange, JobAction, JobFilter, JobSpec, Variant
from xce.model.messages import ApplyConfig, ControlJobs, Done, Submit, SubmitMany
from xce.model.site_messages import ControlHosts, ControlQueue, QueueAction
from xce.model.workers import Gate

HELD = JobSpec((b"run", b"10", b"0"), hold=True)


def now(cluster):
    return cluster.client.call(ReadNews()).place


def told(page):
    return [(each.topic.name or each.topic.job_id, each.state) for each in page.news]


def submit_many(cluster, count):
    return cluster.client.call(SubmitMany((HELD,), (Variant(0, HELD.arguments),) * count)).job_ids


def test_every_kind_of_change_is_told_in_the_order_of_the_log():
    cluster = started(workers=1, settings="[queues.normal]\ndefault = true\n[queues.old]\n")
    place, call = now(cluster), cluster.client.call
    cluster.finish(job_id := cluster.submit())
    for reason in ("fans", "fans", "disk"):
        call(ControlHosts(Gate.CLOSED, "w1", reason))
    call(ControlQueue(QueueAction.INACTIVATE, "normal"))
    version = call(ApplyConfig("[queues.normal]\ndefault = true\n[queues.new]\n")).version
    call(PruneJobs(0))
    cluster.world.run_for(2000)
    call(PruneJobs(0))
    assert told(call(ReadNews(place))) == [
        *((job_id, state) for state in ("pending", "running", "succeeded")),
        *[("w1", "closed")] * 2,
        ("normal", "inactive"),
        (0, str(version)),
        ("new", "open"),
        ("old", "removed"),
        (job_id, "removed"),
    ]


def test_a_held_read_is_answered_by_the_next_change_or_else_when_its_time_is_up():
    cluster = started()
    cluster.submit(millicpus=10**6)  # So that the next one is no news to place.
    line, place = Line(cluster, cluster.primary), now(cluster)
    began = cluster.world.now
    assert line.ask(ReadNews(place, wait_ms=3000)).news == ()
    assert cluster.world.now - began >= 3000
    seq = line.send(ReadNews(place, wait_ms=30_000))
    cluster.world.run_for(500)
    job_id = cluster.submit(millicpus=10**6)
    cluster.until(lambda: seq in line.answers, within_ms=10)
    assert told(line.answer(seq)) == [(job_id, "pending")]


@with_small_pages
def test_a_stream_goes_on_from_the_middle_of_an_entry_with_another_primary():
    cluster = started()
    place, job_ids = now(cluster), submit_many(cluster, 10)
    first = cluster.client.call(ReadNews(place))
    assert (first.has_more, first.place.skip) == (True, 4)
    cluster.primary.crash()
    second = cluster.client.call(ReadNews(first.news[1].place))
    assert [job_id for job_id, _ in told(second)] == list(job_ids[2:6])


@with_small_pages
@pytest.mark.parametrize("seed", range(4))
def test_a_snapshot_that_is_read_while_jobs_change_and_primaries_die_comes_out_exact(seed):
    cluster = started(seed=seed, workers=2)
    job_ids, random = submit_many(cluster, 40), cluster.world.random
    subscriber = Subscriber(cluster, pause_ms=(20, 40))
    for turn, job_id in enumerate(random.sample(job_ids, 30)):
        cluster.client.call(ControlJobs(JobAction.RELEASE, (job_id,)))
        cluster.world.run_for(15)
        if turn % 10 == 5:
            (old := cluster.primary).crash()
            cluster.elect(besides=old)
            old.start()
            cluster.settle()
    cluster.finish(cluster.submit(array=(IndexRange(1, 6),)))
    subscriber.check_at_the_end()
    counts = subscriber.counts
    assert counts["change during a snapshot"] and counts["change"]
    assert (counts["snapshot"], counts["missed"]) == (1, 0)


def test_a_slow_subscriber_costs_no_memory_and_is_told_to_start_again(monkeypatch):
    monkeypatch.setattr(limits, "EVENT_BYTES", 5000)
    cluster = started()
    place = now(cluster)
    for _ in range(40):
        recent = now(cluster)
        job_id = cluster.submit(hold=True)
    assert cluster.client.call(ReadNews(place, wait_ms=60_000)).status is Status.EVENTS_MISSED
    assert told(cluster.client.call(ReadNews(recent))) == [(job_id, "held")]


def test_changes_are_kept_no_longer_than_finished_jobs():
    cluster = started(settings='persist.finished_retain = "2m"')
    place = now(cluster)
    for is_kept in (True, True, False):
        cluster.submit(hold=True)
        assert hasattr(cluster.client.call(ReadNews(place)), "news") == is_kept
        cluster.world.run_for(70_000)


def test_a_primary_that_has_skipped_entries_by_a_snapshot_does_not_hide_the_gap():
    cluster = started(settings=SMALL_LOG)
    place = now(cluster)
    behind = leave_behind(cluster, chunks=1)
    behind.start()
    cluster.settle()
    recent, job_ids = now(cluster), fill_log(cluster, 2)
    assert cluster.client.call(TransferPrimary(behind.name)) == Done()
    assert cluster.client.call(ReadNews(place)).status is Status.EVENTS_MISSED
    assert [job_id for job_id, _ in told(cluster.client.call(ReadNews(recent)))] == job_ids


def test_a_restore_ends_every_stream():
    cluster = started()
    backup = cluster.client.call(CreateBackup()).backups[0].info
    cluster.submit(hold=True)
    held = cluster.new_client().begin(ReadNews(place := now(cluster), wait_ms=60_000))
    cluster.settle()
    staged = []
    perform(cluster.client, stage(backup, find_backup(cluster, backup)), staged.append)
    cluster.until(staged.__len__)
    cluster.client.call(Restore(RestoreStep.COMMIT))
    cluster.until(lambda: held.is_done, within_ms=1000)
    assert held.result.status is Status.EVENTS_MISSED
    assert cluster.client.call(ReadNews(place)).status is Status.EVENTS_MISSED


def test_a_cursor_of_another_founding_or_from_the_future_is_refused():
    cluster = started()
    place = now(cluster)
    for wrong in (replace(place, history=place.history ^ 1), replace(place, lsn=place.lsn + 1)):
        assert cluster.client.call(ReadNews(wrong)).status is Status.EVENTS_MISSED


def test_a_primary_that_has_been_replaced_gives_no_heartbeat():
    cluster = started()
    old = cluster.primary
    line, place = Line(cluster, old), now(cluster)
    cut_from_peers(cluster, old)
    Line(cluster, usurp(cluster, old)).ask(Submit(cluster.spec()))
    assert line.ask(ReadNews(place)).status in (Status.NOT_PRIMARY, Status.FENCED)


def test_a_filter_leaves_only_its_jobs_and_no_event_holds_a_secret():
    cluster = started(workers=1)
    wanted, place = JobFilter(job_set="mine"), now(cluster)
    cluster.submit(hold=True)
    job_id = cluster.submit(hold=True, job_set="mine", environment=b"KEY=hunter2\0")
    cluster.client.call(ControlHosts(Gate.CLOSED, "w1"))
    for page in map(cluster.client.call, (ReadPresent(None, wanted), ReadNews(place, wanted))):
        assert told(page) == [(job_id, "held")]
        assert "hunter2" not in repr(page)
    subjects = [each.topic.subject for each in cluster.client.call(ReadPresent()).news]
    assert subjects == [*Subject, Subject.JOB]
