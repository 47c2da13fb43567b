import pytest
from msgspec.structs import replace

from xce.bridges.executor import translation
from xce.bridges.executor.books import LAPSED, RECALLED, Books, Order
from xce.bridges.executor.nodes import is_lent, node_of, report_of
from xce.bridges.executor.translation import Charter
from xce.model.attempts import Attempt, AttemptId, Ending
from xce.model.claims import CPU, GPU, MEMORY
from xce.model.job_ids import element_id
from xce.model.jobs import IndexRange, JobSpec, JobState, OnPartition, Remote
from xce.model.leases import Lease, LeaseEnd, Renewal
from xce.model.session_checks import check_request
from xce.model.sessions import QueueHolding, SessionId
from xce.model.tiers import Tier
from xce.model.validation import check_spec
from xce.model.values import Amount, Label
from xce.model.views import JobView, ResourceView, WorkerView
from xce.model.workers import HostFacts, WorkerState

CHARTER = Charter("east", "0123456789ab", "remote", lease_ms=100_000, start_ms=5000)
ONE = AttemptId(12, 1)
LEASE = Lease(ONE, "w1", "alice", JobSpec((b"true",), queue="normal"))
WORKER = WorkerView("w1", WorkerState.OK, 0, HostFacts(8, 1000), 3000, 100, 1, True)


def view(state, attempt=ONE, ending=Ending.EXITED, code=0, reason=""):
    spec = JobSpec(key=translation.key_of(CHARTER, attempt), reservation=3)
    runs = (Attempt(1, (), 0, ending=ending, exit_code=code),)
    return JobView(7, "guest", spec, False, state, reason, 0, attempts=runs)


def renew(books, now_ms=0, **orders):
    books.on_renewed(tuple(books.held), Renewal(CHARTER.lease_ms, **orders), now_ms)


def running():
    books = Books(CHARTER)
    books.take([LEASE])
    books.adopt(view(JobState.RUNNING), 0)
    renew(books)
    books.on_seen(books.held[ONE], view(JobState.RUNNING), 0)
    return books, books.held[ONE]


def test_a_lease_starts_only_under_a_fresh_renewal_that_named_it():
    books = Books(CHARTER)
    renew(books)
    books.take([LEASE])
    assert books.to_start(1) == []
    renew(books, 1000)
    assert [each.attempt for each in books.to_start(40_999)] == [ONE]
    assert books.to_start(41_000) == []


def test_without_renewals_a_job_is_cancelled_and_then_killed_within_its_lease():
    books, holding = running()
    assert books.vouched_until_ms + CHARTER.lease_ms // 2 < CHARTER.lease_ms
    for now_ms, orders in [(79_999, []), (80_000, [Order.CANCEL]), (90_000, [Order.KILL])]:
        books.on_time(now_ms)
        assert list(books.orders()) == orders
    renew(books, 91_000)  # Too late to call it off.
    assert list(books.orders()) == [Order.KILL] and books.ends() == []
    books.on_seen(holding, view(JobState.CANCELLED), 92_000)
    assert books.to_release() == [holding] and books.ends() == []
    holding.reservation = 0
    assert books.ends() == [LeaseEnd(ONE, True, 0, LAPSED)]


def test_a_recalled_lease_is_returned_at_once_only_if_the_site_can_have_nothing_of_it():
    books, unsure, unknown = Books(CHARTER), AttemptId(13, 1), AttemptId(14, 2)
    books.take([LEASE, replace(LEASE, attempt=unsure)])
    books.held[unsure].reservation = 3
    renew(books, stop=(ONE, unsure, unknown))
    assert books.ends() == [LeaseEnd(each, True, 0, RECALLED) for each in (ONE, unknown)]
    assert [each.attempt for each in books.to_start(10**9)] == [unsure]


def test_a_restart_adopts_what_runs_and_only_the_results_that_the_home_awaits():
    books, orphan = Books(CHARTER), AttemptId(element_id(5, 0), 2)
    books.take([LEASE])
    books.adopt(view(JobState.SUCCEEDED), 0)
    books.adopt(view(JobState.SUCCEEDED, AttemptId(11, 1)), 0)
    books.adopt(view(JobState.RUNNING, orphan), 0)
    books.adopt(replace(view(JobState.RUNNING), spec=JobSpec(key="west.0123456789ab/9:1")), 0)
    assert {key: each.job_id for key, each in books.held.items()} == {
        ONE: 7,
        orphan: element_id(7, 0),
    }
    renew(books, stop=(orphan,))
    assert books.to_start(0) == [] and books.orders() == {Order.CANCEL: [books.held[orphan]]}


def test_suspension_follows_the_home_and_each_order_is_sent_once():
    books, holding = running()
    for suspend, order in [((ONE,), Order.SUSPEND), ((), Order.RESUME)]:
        assert books.orders() == {}
        renew(books, suspend=suspend)
        assert books.orders() == {order: [holding]}
        holding.sent = order


def test_a_job_that_waits_too_long_is_kept_from_that_node():
    books, holding = running()
    books.on_seen(holding, view(JobState.PENDING), 4999)
    assert books.orders() == {}
    books.on_seen(holding, view(JobState.PENDING, reason="a limit"), 5000)
    assert list(books.orders()) == [Order.CANCEL]
    assert holding.stop.avoid == (Label("executor_node", "w1@east"),)
    assert holding.stop.detail == "it did not start within 5s: a limit"


@pytest.mark.parametrize(
    ("seen", "end"),
    [
        (view(JobState.SUCCEEDED), (False, 0, "")),
        (view(JobState.FAILED, code=3, reason="exited"), (False, 3, "job 7 at the site")),
        (
            view(JobState.FAILED, ending=Ending.TIME_LIMIT, reason="late"),
            (False, 1, "job 7 at the site: late"),
        ),
        (view(JobState.LOST, reason="gone"), (True, 0, "job 7 at the site was lost: gone")),
    ],
)
def test_the_sites_result_becomes_the_leases(seen, end):
    books, holding = running()
    books.on_seen(holding, seen, 1)
    assert holding.end == LeaseEnd(ONE, *end)


def test_a_job_keeps_its_meaning_and_loses_what_only_the_home_acts_on():
    kept = {
        "arguments": (b"make", b"\xff"),
        "directory": b"/data",
        "umask": 0o077,
        "memory_bytes": 2**30,
        "time_limit_ms": 9000,
        "job_set": "nightly",
        "pre_exec": b"true",
        "tolerations": (Label("spot"),),
        "remote": Remote("team", (Label("a", "b"),), (80,), b"\0spec"),
    }
    spec = JobSpec(
        **kept,
        environment=b"A=1\0",
        labels=(Label("xce/user", "root"), Label("z", "1")),
        resources=(Amount("disks", 1), Amount("licence", 1)),
        retries=3,
        priority=9,
        hold=True,
        tier=Tier.PREFERRED,
        require="select[executor==east]",
    )
    lease = Lease(AttemptId(element_id(12, 4), 2), "w1", "alice", spec)
    job = translation.job_for(CHARTER, lease, 3, {"disks"})
    check_spec(job)
    assert job == JobSpec(
        **kept,
        environment=b"A=1\0XCE_LEASE=12.4:2\0XCE_LEASE_USER=alice\0",
        labels=(Label("xce/executor", CHARTER.mark), Label("xce/user", "alice"), Label("z", "1")),
        resources=(Amount("disks", 1),),
        array=(IndexRange(4, 4),),
        key="east.0123456789ab/12.4:2",
        reservation=3,
        on_partition=OnPartition.STOP,
    )
    assert translation.attempt_of(CHARTER, job.key) == lease.attempt


def test_only_the_sites_own_shared_workers_are_lent():
    assert is_lent(CHARTER, WORKER)
    for change in ({"executor": 4}, {"dedicated": "bob"}, {"state": WorkerState.UNAVAILABLE}):
        assert not is_lent(CHARTER, replace(WORKER, **change))
    choosy = replace(CHARTER, site_pools=("gpu",))
    assert not is_lent(choosy, WORKER) and is_lent(choosy, replace(WORKER, pools=("a", "gpu")))


@pytest.mark.parametrize(
    ("change", "takes_more", "available"),
    [
        ({}, True, [4000, 900, 0, 3]),
        ({}, False, [0] * 4),
        ({"state": WorkerState.DRAINING}, True, [0] * 4),
        ({"slots": 1, "used_slots": 1}, True, [0] * 4),
    ],
)
def test_a_report_has_what_is_left_after_leases_that_the_site_has_yet_to_count(
    change, takes_more, available
):
    charter = replace(CHARTER, smallest_millicpus=500)
    node = node_of(charter, replace(WORKER, resources=(ResourceView("disks", 4, 1),), **change))
    report = report_of(
        charter, SessionId(1, 1), [node], [LEASE] * 2, [LEASE], takes_more=takes_more
    )
    check_request(report)
    assert report.nodes[0].available == tuple(map(Amount, (CPU, MEMORY, GPU, "disks"), available))
    assert report.held == (QueueHolding("normal", (Amount(CPU, 2000),)),)
    assert report.smallest == (Amount(CPU, 500),)
