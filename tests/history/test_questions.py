"""What the store answers: lists, look-ups and sums."""

from datetime import datetime

import pytest
from msgspec.structs import replace

from tests.history.records import attempt, cancelled_array, job
from xce.client.operations import history as operations
from xce.history import database, listing, lookup, usage
from xce.history.tasks import FindJobs, RecallJobs
from xce.model import limits
from xce.model.attempts import Usage
from xce.model.errors import Status
from xce.model.history_messages import ListHistory, SummariseUsage, UsagePeriod, UsageRow
from xce.model.job_ids import element_id, index_of
from xce.model.jobs import JobFilter, JobState
from xce.model.values import Label

SUCCEEDED, FAILED, CANCELLED = JobState.SUCCEEDED, JobState.FAILED, JobState.CANCELLED


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({}, [3, 2, 1]),
        ({"user": "*"}, [3, 2, 1]),
        ({"user": "bob"}, [2]),
        ({"user": "' OR 1 --"}, []),
        ({"states": (FAILED, CANCELLED)}, [3]),
        ({"queue": "night", "project": "apollo"}, [2]),
        ({"name": "build-*"}, [3, 1]),
        ({"job_set": "nightly"}, [1]),
        ({"labels": (Label("team", ""),)}, [3]),
        ({"worker": "w2"}, [2]),
    ],
)
def test_lists_and_sums_go_by_the_same_filters(store, wanted, expected):
    elsewhere = (attempt(2000, worker="w2"),)
    store.log(
        job(1, 1000, name="build-a", job_set="nightly"),
        job(2, 2000, user="bob", queue="night", project="apollo", attempts=elsewhere),
        job(3, 3000, FAILED, name="build-b", labels=(Label("team", "red"),)),
    )
    assert store.ids(filter=JobFilter(**wanted)) == expected
    sums = [(row.jobs, row.run_ms) for row in store.usage(filter=JobFilter(**wanted))]
    assert sums == ([(len(expected), 100 * len(expected))] if expected else [])


def test_since_is_included_and_until_is_not(store):
    store.log(*(job(number, number * 1000) for number in range(1, 5)))
    assert store.ids(since_ms=2000, until_ms=4000) == [3, 2]
    assert store.usage(since_ms=2000, until_ms=4000)[0].jobs == 2


@pytest.mark.parametrize("wanted", [JobFilter(), JobFilter(user="bob"), JobFilter(name="*7")])
def test_pages_give_each_job_once_whichever_bound_ends_them(store, monkeypatch, wanted):
    monkeypatch.setattr(listing, "SCANNED_PER_PAGE", 9)
    monkeypatch.setattr(listing, "DECODED_PER_PAGE", 6)
    rare = [number for number in range(100, 0, -1) if number % 10 == 7]
    for number in range(1, 101):  # Several finish in each millisecond.
        user = "bob" if number in rare else "ann"
        store.log(job(number, 1000 + number // 4, user=user, name=str(number)))
    expected = list(range(100, 0, -1)) if wanted == JobFilter() else rare
    assert store.ids(filter=wanted, limit=4) == expected
    assert len(store.pages(filter=wanted, limit=4)) >= 10


def test_a_page_of_large_jobs_ends_early_and_a_look_up_of_too_many_is_refused(store, monkeypatch):
    store.log(*(job(number, arguments=(b"a" * 800_000,)) for number in range(1, 5)))
    assert [len(page.jobs) for page in store.pages()] == [2, 2, 0]
    monkeypatch.setattr(lookup, "FOUND_BYTES", 2 * limits.MIB)
    assert "ask for fewer" in store.ask(FindJobs((1, 2, 3))).message


def test_odd_requests_are_refused_or_empty_and_harm_nothing(store):
    store.log(job(1))
    for cursor in (b"junk", b"\x93\xcf" + b"\xff" * 8 + b"\0\0", b"\x93\xa1\xff\0\0"):
        assert store.ask(ListHistory(cursor=cursor)).status is Status.INVALID
    refusal = store.ask(SummariseUsage(period=UsagePeriod.DAY, time_zone="../Mars"))
    assert "is not a time zone" in refusal.message
    assert store.ids(array=2**64 - 1) == store.ids(array=1) == store.ids(until_ms=-(2**63)) == []
    assert store.ask(FindJobs((2**64 - 1, 0, element_id(1, 0)))) == []
    assert store.ids() == [1]


def test_a_million_cancelled_elements_take_one_row_and_each_can_be_found(store):
    store.log(*cancelled_array(5, 1_000_000, [SUCCEEDED, FAILED]))
    assert store.ids() == [5]
    assert store.path.with_name("history.sqlite-wal").stat().st_size < 200_000
    asked = [element_id(5, index) for index in (0, 1, 2, 3, 1_000_000, 1_000_001)]
    found = [(index_of(view.id), view.state) for view in store.ask(FindJobs(tuple(asked)))]
    assert found == [(1, SUCCEEDED), (2, FAILED), (3, CANCELLED), (1_000_000, CANCELLED)]
    assert [(row.jobs, row.succeeded) for row in store.usage()] == [(1_000_000, 1)]
    assert store.usage(filter=JobFilter((CANCELLED,)))[0].jobs == 999_998
    assert store.usage(filter=JobFilter((FAILED,)))[0].jobs == 1
    (page,) = store.pages(array=5, filter=JobFilter((FAILED,)))
    assert [view.id for view in page.jobs] == [element_id(5, 2)]

    (past,) = store.ask(RecallJobs((), (5,), "ann", (), ()))
    assert past.usual.state is CANCELLED
    assert [(index, each.state) for index, each in past.unusual] == [(1, SUCCEEDED), (2, FAILED)]


def test_an_element_of_the_rest_that_ran_after_all_counts_once(store):
    store.log(*cancelled_array(5, 5, [FAILED]))
    store.log(job(element_id(5, 4), 3000))
    views = [view for page in store.pages(array=5, limit=2) for view in page.jobs]
    assert [index_of(view.id) for view in views] == [1, 2, 3, 4, 5]
    assert [view.state for view in views] == [FAILED, CANCELLED, CANCELLED, SUCCEEDED, CANCELLED]
    assert store.usage()[0].jobs == 5


def test_pairing_names_a_small_rest_and_refuses_too_many_exceptions(store, monkeypatch):
    store.log(*cancelled_array(5, 5, [SUCCEEDED, FAILED, SUCCEEDED, SUCCEEDED]))
    (past,) = store.ask(RecallJobs((), (5,), "ann", (), ()))
    assert past.usual.state is SUCCEEDED
    assert [(index, each.state) for index, each in past.unusual] == [(2, FAILED), (5, CANCELLED)]
    assert store.ask(RecallJobs((5,), (), "ann", (), ()))[0].usual is None
    monkeypatch.setattr(limits, "UNUSUAL_ELEMENTS", 1)
    assert "too many to pair" in store.ask(RecallJobs((), (5,), "ann", (), ())).message


def test_a_name_recalls_its_owners_latest_job(store):
    names = ["fit", "fit", "fit-\U0001f600", "fi", "fiu", "f%t"]
    store.log(*(job(number, name=name) for number, name in enumerate(names, 1)))
    store.log(job(7, name="fit", user="bob"))
    for name, expected in {"fit": [2], "fit*": [2, 3], "f%*": [6], "Fit": []}.items():
        assert [past.id for past in store.ask(RecallJobs((), (), "ann", (name,), ()))] == expected


def test_usage_takes_its_time_from_each_attempt_once(store):
    first = attempt(5000, 4000, gpus=(0, 1), millicpus=2500, suspended_ms=1000, usage=Usage(70, 9))
    second = attempt(9000, 1000, number=2, usage=Usage(30, 5))
    store.log(replace(job(1, attempts=(first,)), state=JobState.PENDING, finished_ms=0))
    assert (store.ids(), store.usage()[0].run_ms) == ([], 3000)
    store.log(job(1, 5000, FAILED, attempts=(first,)))
    store.log(job(1, 9000, attempts=(first, second), project="moved"))
    assert store.usage(by_user=True, by_project=True) == (
        UsageRow("", "ann", "", "", 0, 0, 3000, 1000, 7500, 70, 6000, 9),
        UsageRow("", "ann", "moved", "", 1, 1, 1000, 0, 1000, 30, 0, 5),
    )


def test_the_client_adds_up_a_long_history_from_slices(store, monkeypatch):
    for number in range(1, 21):
        used = attempt(1000 + number // 3, gpus=(0,), usage=Usage(number, number * 7 % 20))
        store.log(job(number, used.finished_ms, user="ab"[number % 2], attempts=(used,)))

    def summed():
        operation, answer, requests = operations.usage(None), None, 0
        while True:
            try:
                answer, requests = store.ask(operation.send(answer)), requests + 1
            except StopIteration as end:
                return requests, end.value

    requests, whole = summed()
    monkeypatch.setattr(usage, "SUMMED_PER_REQUEST", 4)
    assert (requests, summed()) == (1, (4, whole))
    assert [(row.used_cpu_ms, row.peak_mem) for row in whole.rows] == [(110, 18), (100, 19)]


def test_a_workers_wild_figures_overflow_nothing(store):
    wild = (attempt(1000, usage=Usage(2**64 - 1, 2**64 - 1)),)
    assert not store.log(job(1, attempts=wild), job(2, attempts=wild)).problem
    assert store.usage()[0].used_cpu_ms == 2**63 - 1


@pytest.mark.parametrize(
    ("zone", "period", "boundary", "before", "after"),
    [
        ("Europe/Paris", "DAY", "2026-03-29T22:00Z", "2026-03-29", "2026-03-30"),  # 23 hours.
        ("Europe/Paris", "DAY", "2026-10-25T23:00Z", "2026-10-25", "2026-10-26"),  # 25 hours.
        ("america/havana", "DAY", "2026-03-08T05:00Z", "2026-03-07", "2026-03-08"),  # No midnight.
        ("America/Havana", "DAY", "2026-11-01T04:00Z", "2026-10-31", "2026-11-01"),  # Two.
        ("America/New_York", "WEEK", "2026-03-09T04:00Z", "2026-03-02", "2026-03-09"),
        ("Asia/Kathmandu", "MONTH", "2028-02-29T18:15Z", "2028-02-01", "2028-03-01"),
        ("UTC", "YEAR", "2029-01-01T00:00Z", "2028-01-01", "2029-01-01"),
    ],
)
def test_periods_end_at_the_zones_midnight(store, zone, period, boundary, before, after):
    at_ms = int(datetime.fromisoformat(boundary).timestamp()) * 1000
    store.log(job(1, at_ms - 23 * 3_600_000), job(2, at_ms - 1), job(3, at_ms))
    rows = store.usage(period=UsagePeriod[period], time_zone=zone)
    assert [(row.period, row.jobs, row.run_ms) for row in rows] == [
        (before, 2, 200),
        (after, 1, 100),
    ]


def test_a_report_that_is_too_long_or_too_slow_is_refused_with_advice(store, monkeypatch):
    store.log(*(job(number, user=f"user{number}") for number in range(1, 5)))
    monkeypatch.setattr(usage, "ROWS", 3)
    assert "group by less" in store.ask(SummariseUsage(by_user=True)).message
    with monkeypatch.context() as patch:
        patch.setattr(database, "QUERY_SECONDS", -1)
        patch.setattr(database, "_STEPS_BETWEEN_CHECKS", 20)
        assert "--since" in store.ask(SummariseUsage()).message
    assert store.usage()[0].jobs == 4
