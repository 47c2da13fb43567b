"""Trends, vitals, files and listings from the newest job."""

from itertools import groupby
from random import Random

import pytest

from tests.scenarios.staging import Line, cut_from_peers, started, until_running
from xce.controller.core import job_queries
from xce.model.errors import Status
from xce.model.file_messages import BrowseFiles
from xce.model.jobs import IndexRange, JobFilter, JobState
from xce.model.messages import ListJobs, Submit
from xce.model.monitor_messages import JobCount, ReadTrend, ReadVitals, ShowCaller
from xce.state import numbers


def test_a_trend_shows_use_depth_and_waiting_and_outlasts_a_failover():
    cluster = started(workers=1)
    cluster.world.run_for(20_000)
    job_ids = [cluster.submit(30_000, millicpus=2000) for _ in range(2)]
    cluster.finish(job_ids[1], 100_000)
    cluster.world.run_for(10_000)
    cluster.primary.crash()
    samples = cluster.client.call(ReadTrend(120_000)).samples
    phases = [(each.pending, each.running, each.used_millicpus) for each in samples]
    changes = [phase for phase, _ in groupby(phases)]
    assert changes == [(0, 0, 0), (1, 1, 2000), (0, 1, 2000), (0, 0, 0)]
    assert samples[-1].millicpus == 2000
    waits = [round(each.waited_ms / 1000) for each in samples if each.started]
    assert waits == [0, 30]
    recent = cluster.client.call(ReadTrend(5000)).samples
    assert len(recent) <= 2 and not any(each.started for each in recent)


def test_a_controller_without_a_quorum_still_tells_its_vitals_and_who_asks():
    cluster = started(workers=1)
    until_running(cluster, cluster.submit(60_000))
    (old := cluster.primary).crash()
    node = cluster.elect(besides=old)
    cut_from_peers(cluster, node)
    cluster.until(lambda: node.status.fenced)
    line = Line(cluster, node, "user")
    vitals = line.ask(ReadVitals())
    assert (vitals.elections, sum(vitals.job_wait.counts)) == (2, 1)
    assert vitals.jobs == (JobCount("normal", JobState.RUNNING, 1),)
    assert (line.ask(ShowCaller()).user, line.ask(ShowCaller()).queues) == ("user", ())


@pytest.mark.parametrize("wanted", [JobFilter(), JobFilter(worker="w1")])
def test_newest_first_is_the_same_listing_in_reverse(monkeypatch, wanted):
    monkeypatch.setattr(job_queries, "JOBS_SCANNED_PER_PAGE", 3)
    cluster = started(workers=2)
    for array in ((), (IndexRange(0, 6),), (), (), (IndexRange(1, 5),), ()):
        cluster.finish(cluster.submit(array=array))

    def listed(limit, **options):
        found, after = [], 0
        while True:
            query = ListJobs(filter=wanted, after=after, limit=limit, **options)
            page = cluster.client.call(query)
            found += [job.id for job in page.jobs]
            if not (after := page.next):
                return found

    assert len(listed(2)) >= 6
    assert listed(1, newest_first=True) == listed(3, newest_first=True) == listed(2)[::-1]
    assert cluster.client.call(ListJobs(array=2, newest_first=True)).status is Status.INVALID


def test_numbers_go_backwards_from_any_place(monkeypatch):
    monkeypatch.setattr(numbers, "_CHUNK", 4)
    monkeypatch.setattr(numbers, "_AT_ONCE", 3)
    held, chosen = numbers.Numbers(), Random(1).sample(range(100), 50)
    assert not list(held.backwards(5))
    for number in chosen:
        held.add(number)
    for below in range(102):
        assert list(held.backwards(below)) == sorted((n for n in chosen if n < below), reverse=True)


def test_a_jobs_files_come_from_its_latest_worker_under_its_owners_name_through_a_failover():
    cluster = started(workers=2)
    user = cluster.new_client(token="user")
    job_id = until_running(cluster, user.call(Submit(cluster.spec(60_000))).job_id)
    (old := cluster.primary).crash()
    primary = cluster.elect(besides=old)
    cluster.until(lambda: len(primary.core.replica.primary.fleet.reachable) == 2)
    answer = user.call(BrowseFiles(job_id, b"x", read=True, user="root"))
    assert (answer.data.decode(), answer.attempt) == (
        f"user on {cluster.job(job_id).attempts[0].worker}",
        1,
    )
