"""A scheduler that knows only the base protocol, on one connection to the simulated primary."""

import random

import pytest

from tests.scenarios.staging import Line, fail_over, started
from xce.controller.core.lending import base_front, base_job_feed, base_pages
from xce.model import base_scheduler as base
from xce.model.dispatching import GivenReason
from xce.model.errors import Status
from xce.model.job_ids import element_id
from xce.model.jobs import FINAL_STATES, IndexRange, JobAction, JobState
from xce.model.messages import (
    ApplyConfig,
    ControlJobs,
    Done,
    ExplainJob,
    ListJobs,
    Ping,
    Reply,
)
from xce.model.site_messages import ControlHosts, ControlQueue, QueueAction
from xce.model.worker_messages import Heartbeat
from xce.model.workers import Gate, WorkerState
from xce.wire.codec import decode, encode

SITE = """
[queues.normal]
[queues.ceded]
scheduler = "one"
[limits.small]
projects = ["small"]
cpus = 1
[sessions]
scheduler_timeout = "{timeout}"
"""


class Mirror(Line):
    """Keeps the tables as docs/protocol.md says to."""

    def __init__(self, cluster, token="admin"):
        self.jobs, self.workers, self.queues, self.values = {}, {}, {}, {}
        self.has_jobs, self.answers_nops = False, True
        super().__init__(cluster, cluster.primary, token, "one")
        self.joined = self.ask(base.JoinAsScheduler())

    def on_frame(self, number, frame):
        super().on_frame(number, frame := decode(encode(frame)))
        match None if isinstance(frame, Reply) else frame.body:
            case base.SchedulerConfig(queues=queues):
                self.queues = {each.name: each for each in queues}
            case base.SchedulerQueue() as queue:
                self.queues[queue.name] = queue
            case base.SchedulerWorkerPage(workers=workers):
                self.workers |= {each.name: each for each in workers}
                for worker in workers:
                    self.values |= {(worker.name, e.name): e.value for e in worker.resource_values}
            case base.ValuesChanged(values=values):
                self.values |= {(each.host, each.name): each.value for each in values}
            case base.NewSchedulerJobs(jobs=jobs):
                self.jobs |= {each.id: each for each in jobs}
            case base.SchedulerJobPage() as page:
                self.jobs = (self.jobs if page.position else {}) | {e.id: e for e in page.jobs}
                self.has_jobs = page.position + len(page.jobs) == page.total
            case base.SchedulerJob() as job:
                self.jobs[job.id] = job
            case Ping() if self.answers_nops:
                self.ends[1].send(Reply(frame.seq, Done()))

    def told(self, kind):
        return [each for each in self.orders if type(each) is kind]

    def place(self, *placements):
        return self.ask(base.PlaceJobs(tuple(placements)))


def on(job_id, host="w1", **amounts):
    given = tuple(base.PlacedAmount(*each) for each in amounts.items())
    return base.JobPlacement(job_id, (base.HostPlacement(host, given),))


def site(timeout="1m", seed=0):
    return started(seed=seed, workers=1, settings=SITE.format(timeout=timeout))


def test_it_is_pushed_the_site_and_then_its_changes():
    cluster = site()
    early = cluster.submit(hold=True)
    line = Mirror(cluster)
    cluster.until(lambda: line.has_jobs)
    kinds = [base.SchedulerConfig, base.SchedulerWorkerPage, base.SchedulerJobPage]
    assert (line.joined, [type(each) for each in line.orders]) == (Done(), kinds)
    assert {name: each.flags for name, each in line.queues.items()} == {"normal": 1, "ceded": 2}
    assert line.orders[0].limits[0].cap == base.LimitCap("cpus", False, 1)
    assert (line.jobs[early].state, line.values["w1", "cpus"]) == (JobState.HELD, 2)

    late = cluster.submit(queue="ceded", millicpus=1500)
    cluster.client.call(ControlQueue(QueueAction.CLOSE, "normal"))
    cluster.client.call(ControlHosts(Gate.CLOSED, "w1"))
    cluster.until(lambda: line.workers["w1"].state is WorkerState.CLOSED)
    assert [[job.id for job in each.jobs] for each in line.told(base.NewSchedulerJobs)] == [[late]]
    assert line.jobs[late].placement == on(late, "", slots=1, cpus=1.5)
    assert line.queues["normal"].state == 2
    cluster.client.call(ApplyConfig(SITE.format(timeout="1m") + "[queues.added]\n"))
    cluster.until(lambda: "added" in line.queues)


def test_the_ledger_checks_each_dispatch():
    cluster = site()
    line = Mirror(cluster)
    good, limited, large, misquoted = (
        cluster.submit(300, 3, queue="ceded", **fields)
        for fields in ({}, {"project": "small", "millicpus": 1001}, {"millicpus": 2000}, {})
    )
    other = cluster.submit(hold=True)
    asked = on(good, slots=1, cpus=1), on(limited), on(large), on(misquoted, cpus=0.1), on(other)
    assert line.place(*asked) == Done()
    problems = {each.job_id: each.problem for each in line.told(base.DispatchFailed)}
    words = {limited: "limit small", large: "at most 1 free", misquoted: "asks for 1 of", other: ""}
    assert problems.keys() == words.keys()
    assert all(words[job_id] in problem for job_id, problem in problems.items()), problems

    cluster.until(lambda: line.values["w1", "cpus"] == 1 and line.told(base.JobStarted))
    assert line.jobs[good].placement == on(good, slots=1, cpus=1)
    cluster.client.call(ControlJobs(JobAction.CANCEL, (large,)))
    cluster.until(lambda: line.told(base.JobExited) and line.values["w1", "cpus"] == 2)
    assert line.told(base.JobStarted) == [base.JobStarted(good)]
    assert line.told(base.JobExited) == [base.JobExited(good)]
    assert line.told(base.JobFailed) == [base.JobFailed(large)]
    assert len(cluster.checker.starts) == 1


def test_its_reasons_are_shown_until_it_clears_them():
    cluster = site()
    line, job_id = Mirror(cluster), cluster.submit(queue="ceded")

    def why():
        return cluster.client.call(ExplainJob(job_id)).reason

    assert line.ask(base.GiveReasons((GivenReason(job_id, text="not yet"),))) == Done()
    assert why() == "waiting for scheduler one: not yet"
    assert line.ask(base.GiveReasons(cleared=(job_id,))) == Done()
    assert why() == "waiting for scheduler one"
    assert "job 99" in line.ask(base.GiveReasons((GivenReason(99, text="?"),))).message


def test_heartbeats_keep_its_queue_and_silence_gives_it_back():
    cluster = site("1s")
    line, job_id = Mirror(cluster), cluster.submit(queue="ceded")
    for _ in range(10):
        cluster.world.run_for(300)
        assert line.ask(Heartbeat()) == Done()
    assert cluster.job(job_id).state is JobState.PENDING
    assert cluster.finish(job_id, 1500).state is JobState.SUCCEEDED
    assert not line.is_open and line.answers[0].status is Status.NOT_FOUND


def test_it_keeps_its_queue_through_a_failover_and_a_newer_one_displaces_it():
    cluster = site()
    Mirror(cluster)
    job_id = cluster.submit(queue="ceded")
    fail_over(cluster)
    older, newer = Mirror(cluster), Mirror(cluster)
    cluster.until(lambda: newer.has_jobs and not older.is_open)
    assert older.answers[0].status is Status.CONFLICT
    cluster.world.run_for(3000)
    assert newer.jobs[job_id].state is JobState.PENDING
    newer.place(on(job_id))
    assert cluster.finish(job_id).state is JobState.SUCCEEDED


def test_only_an_operator_joins_and_only_who_has_joined_dispatches():
    cluster = site()
    assert Mirror(cluster, "user").joined.status is Status.FORBIDDEN
    stranger = Line(cluster, cluster.primary)
    assert stranger.ask(base.PlaceJobs((on(1),))).status is Status.CONFLICT


def test_one_that_does_not_read_is_sent_no_more_and_then_dropped(monkeypatch):
    monkeypatch.setattr(base_front, "UNREAD_WEIGHT", 1)
    cluster = site()
    line = Mirror(cluster)
    cluster.until(lambda: line.has_jobs)
    line.answers_nops = False
    first = cluster.submit(hold=True)
    cluster.until(lambda: first in line.jobs)
    second = cluster.submit(hold=True)
    cluster.world.run_for(base_front.UNREAD_MS)
    assert second not in line.jobs
    assert line.ask(Heartbeat()).status is Status.OVERLOADED
    cluster.until(lambda: not line.is_open)


def test_get_reads_the_same_tables():
    cluster = site()
    line, tables = Mirror(cluster), base.SchedulerTable
    cluster.finish(cluster.submit())
    array = cluster.submit(queue="ceded", array=(IndexRange(1, 2),))
    elements = [element_id(array, index) for index in (1, 2)]
    assert [each.id for each in line.ask(base.ReadTable(tables.JOBS)).jobs] == elements
    assert line.ask(base.ReadTable(tables.JOBS, elements[1])).jobs == (line.jobs[elements[1]],)
    assert line.ask(base.ReadTable(tables.JOBS, array)).status is Status.INVALID
    assert [each.name for each in line.ask(base.ReadTable(tables.WORKERS)).workers] == ["w1"]
    (cpus,) = line.ask(base.ReadTable(tables.RESOURCES, resource="cpus")).resources
    assert cpus.name == "cpus"
    found = line.ask(base.ReadTable(tables.RESOURCE_VALUES, worker="w1", resource="cpus"))
    assert found.values == (base.ResourceValue("cpus", "w1", 2),)


def every_job(cluster):
    rows = cluster.client.call(ListJobs()).jobs
    for job in (cluster.job(row.id) for row in rows):
        indexes = cluster.checker.state.jobs.indexes(job.id) if job.array else ()
        ids = [element_id(job.id, indexes[at]) for at in range(len(indexes))] or [job.id]
        yield from map(cluster.checker.state.jobs.find, ids)


@pytest.mark.parametrize("seed", range(6))
def test_its_table_comes_to_match_the_state(seed, monkeypatch):
    monkeypatch.setattr(base_pages, "PAGE_WEIGHT", 1)  # Changes then fall between pages.
    monkeypatch.setattr(base_front, "UNREAD_WEIGHT", 1)
    monkeypatch.setattr(base_job_feed, "UNTOLD_JOBS", 3 if seed % 2 else 1000)
    cluster, draw, submitted = site(seed=seed), random.Random(seed), []
    actions = (JobAction.HOLD, JobAction.RELEASE, JobAction.CANCEL, JobAction.REQUEUE)
    for step in range(60):
        if step == 20:
            line = Mirror(cluster)
        if draw.random() < 0.5 or not submitted:
            array = (IndexRange(1, 5),) * (draw.random() < 0.4)
            queue, duration = draw.choice(["normal", "ceded"]), draw.choice([5, 40, 10**6])
            submitted.append(job_id := cluster.submit(duration, queue=queue, array=array))
            submitted += [element_id(job_id, 2)] * len(array)
        else:
            cluster.client.call(ControlJobs(draw.choice(actions), (draw.choice(submitted),)))
    cluster.world.run_for(5000)
    expected = {e.id: e.state for e in every_job(cluster) if e.state not in FINAL_STATES}
    mirrored = {e.id: e.state for e in line.jobs.values() if e.state not in FINAL_STATES}
    assert line.has_jobs and len(expected) > 10 and mirrored == expected
