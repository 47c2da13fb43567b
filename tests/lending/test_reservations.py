import pytest

from tests.lending.rig import Rig, cpus
from tests.state.machine import ADMIN, OTHER_USER, USER
from xce.model import limits
from xce.model.claims import CPU
from xce.model.commands import ExpireSessions, Forget, GiveUpAttempts, SetQuota
from xce.model.errors import Status
from xce.model.jobs import JobAction
from xce.model.reasons import Cause
from xce.model.reservations import EmptyCache, ReleaseReservations, RenewReservation, Reserve
from xce.model.sessions import NoticeKind, SessionAction
from xce.model.tiers import Quota, Tier

HOUR = 3_600_000
QUEUES = """
[queues.normal]
default = true
cache = "10s"
[queues.urgent]
priority = 90
preempts = ["normal"]
max_time = "2h"
"""


def test_each_resource_has_the_host_that_it_must_have_or_prefers():
    rig = Rig(hosts=3)
    wanted = cpus(1), cpus(4, "w3", must=True), cpus(2, "w2"), cpus(3, "w3"), cpus(1, "nowhere")
    assert rig.hosts(rig.reserve(*wanted)) == ["w2", "w3", "w2", "w1", "w1"]


def test_a_gang_holds_nothing_until_all_of_it_fits_and_says_so():
    rig = Rig()
    busy = rig.submitted(millicpus=2000)
    gang = rig.reserve(cpus(4), cpus(3))
    assert rig.hosts(gang) == ["pending", "pending"]
    assert rig.why(rig.resources(gang)[0].job_id).cause is Cause.GANG
    assert len(rig.state.ledger.claims) == 1
    rig.ended(busy)
    assert sorted(rig.hosts(gang)) == ["w1", "w2"]


def test_without_a_gang_each_is_granted_as_it_fits():
    rig = Rig()
    assert rig.hosts(rig.reserve(*[cpus(3)] * 3, is_gang=False)) == ["w1", "w2", "pending"]


def test_two_gangs_that_each_need_the_others_host_go_one_after_the_other():
    rig = Rig()
    busy = [rig.submitted(millicpus=4000) for _ in range(2)]
    both = cpus(4, "w1", must=True), cpus(4, "w2", must=True)
    first, second = rig.reserve(*both), rig.reserve(*both[::-1], author=OTHER_USER)
    rig.ended(busy[0])
    assert rig.hosts(first) == rig.hosts(second) == ["pending"] * 2
    rig.ended(busy[1])
    granted, other = sorted((first, second), key=lambda each: "pending" in rig.hosts(each))
    assert "pending" not in rig.hosts(granted) and rig.hosts(other) == ["pending"] * 2
    rig.do(ReleaseReservations(granted))
    assert "pending" not in rig.pass_time().hosts(other)


def test_small_jobs_do_not_starve_a_gang_but_fill_the_gap():
    rig = Rig(hosts=1)
    busy = rig.submitted(millicpus=2000, time_limit_ms=HOUR)
    gang = rig.reserve(cpus(2), cpus(2))
    endless, short = rig.submitted(), rig.submitted(time_limit_ms=HOUR // 2)
    assert (rig.why(endless).cause, rig.state_of(short)) == (Cause.RESERVED, "running")
    rig.ended(busy, short)
    assert rig.hosts(gang) == ["w1", "w1"]


def test_a_key_makes_a_repeat_harmless_and_is_refused_for_other_resources():
    rig = Rig()
    first = rig.reserve(cpus(1), key="a")
    for _ in range(2):
        assert rig.reserve(cpus(1), key="a") == first
        assert rig.reserve(cpus(2), reservation=first, key="more") == first
    assert len(rig.resources(first)) == 2
    assert rig.do(Reserve((cpus(3),), key="a"), USER).status is Status.CONFLICT
    assert rig.reserve(cpus(1), key="a", author=OTHER_USER) != first


@pytest.mark.parametrize(
    ("bad", "why"),
    [(cpus(1, "w9", must=True), "there is no host 'w9'"), (cpus(5, "w1", must=True), "too small")],
)
def test_a_host_that_could_never_do_rejects_the_whole_gang(bad, why):
    rig = Rig()
    holder = rig.register("holder")
    gang = rig.reserve(cpus(1), bad, session=holder)
    told = rig.notices(holder)
    assert [each.kind for each in told] == [NoticeKind.REJECTED] * 2
    assert all(why in each.text and each.id == gang for each in told)


def test_what_waits_beyond_its_patience_is_rejected():
    rig = Rig()
    reservation = rig.reserve(cpus(5), patience_ms=1000)
    assert rig.pass_time(999).hosts(reservation) == ["pending"]
    assert rig.pass_time(1).hosts(reservation) == ["rejected"]


def test_the_holder_is_told_of_each_way_in_which_a_resource_ends():
    rig = Rig(QUEUES, hosts=5)
    holder = rig.register("holder")
    held = [rig.reserve(cpus(4, f"w{n}", must=True), session=holder) for n in range(1, 5)]
    rig.reserve(cpus(4, "w5", must=True), session=holder, ttl_ms=1000)
    assert rig.kinds(holder) == ["allocated"] * 5
    rig.call(ReleaseReservations(held[0], session=holder))
    rig.do(ReleaseReservations(held[1]), ADMIN)
    assert [(e.kind.name, e.text) for e in rig.notices(holder)] == [
        ("RELEASED", "released by user"),
        ("REVOKED", "released by root"),
    ]
    rig.do(GiveUpAttempts(rig.silence("w3"), (rig.resources(held[2])[0].job_id,)))
    assert rig.kinds(holder) == ["unreachable", "lost"]
    rig.reserve(cpus(1, "w4", must=True), queue="urgent", author=OTHER_USER)
    assert rig.kinds(holder) == ["preempted"]
    assert rig.pass_time(1000).kinds(holder) == ["expired"]


def test_a_watcher_is_told_the_capacity_and_what_was_preempted():
    rig = Rig(QUEUES, hosts=1)
    watcher = rig.register("watcher", host="w1")
    reservation = rig.reserve(cpus(3))
    (told,) = rig.notices(watcher)
    assert (told.amounts[0].amount, told.free[0].amount) == (4000, 1000)
    rig.submitted(queue="urgent", millicpus=2000)
    preempted, capacity = rig.notices(watcher)
    assert (preempted.kind, preempted.id) == (NoticeKind.PREEMPTED, reservation)
    assert capacity.free[0].amount == 2000


@pytest.mark.parametrize("how", ["close", "silence"])
def test_a_session_takes_its_reservations_with_it(how):
    rig = Rig(QUEUES)
    holder = rig.register("holder")
    rig.reserve(cpus(4), session=holder), rig.reserve(cpus(9), cpus(1), session=holder)
    if how == "close":
        rig.control(holder, SessionAction.CLOSE)
    else:
        rig.do(ExpireSessions((holder,)))
    assert not rig.state.ledger.claims and not rig.state.jobs.pending.lines


def test_the_cache_serves_the_queues_next_reservation_at_once_and_then_runs_out():
    rig = Rig(QUEUES, hosts=1)
    first = rig.reserve(cpus(4))
    job = rig.submitted()
    rig.do(ReleaseReservations(first), USER)
    assert "cached for queue normal" in rig.pass_time().why(job).reason
    second = rig.do(Reserve((cpus(4),)), OTHER_USER).id
    assert rig.hosts(second) == ["w1"]
    rig.do(ReleaseReservations(second))
    assert rig.pass_time(9999).state_of(job) == "pending"
    assert rig.pass_time(1).state_of(job) == "running"


def test_an_operator_releases_by_queue_or_session_and_empties_the_cache():
    rig = Rig(QUEUES)
    holder = rig.register("holder")
    rig.reserve(cpus(1), cpus(1), session=holder), rig.reserve(cpus(1), author=OTHER_USER)
    for request in (
        ReleaseReservations(queue="normal"),
        ReleaseReservations(holder=holder.id),
        EmptyCache(),
    ):
        assert rig.do(request, OTHER_USER).status is Status.FORBIDDEN
    assert rig.do(ReleaseReservations(holder=holder.id, caches=False)).count == 2
    assert rig.do(ReleaseReservations(queue="normal")).count == 1
    assert len(rig.state.ledger.claims) == rig.do(EmptyCache()).count == 1
    assert not rig.state.ledger.claims


def test_jobs_inside_share_the_reservation_and_nothing_else():
    rig = Rig(gpus=2)
    outsider = rig.submitted(gpus=1)
    reservation = rig.reserve(cpus(1, "w1", must=True, gpus=1), cpus(1, "w1", must=True))
    inside = rig.submitted(reservation=reservation, millicpus=2000, gpus=1)
    waiting = rig.submitted(reservation=reservation)
    assert [rig.job(each).attempts[0].hosts[0].gpus for each in (outsider, inside)] == [(0,), (1,)]
    assert (rig.why(waiting).cause, rig.why(waiting).blockers) == (Cause.RESERVATION, (inside,))
    assert rig.state.ledger.used("w1", CPU) == 3000
    rig.ended(inside)
    assert rig.state_of(waiting) == "running"
    assert rig.offer(OTHER_USER, reservation=reservation).status is Status.FORBIDDEN


def test_released_resources_are_not_free_until_the_jobs_on_them_have_gone():
    rig = Rig(hosts=1)
    reservation = rig.reserve(cpus(2), cpus(2))
    older = rig.submitted(reservation=reservation, millicpus=2000)
    newer = rig.pass_time(1).submitted(reservation=reservation, millicpus=2000)
    outsider, rig.obeys = rig.submitted(), False
    rig.do(ReleaseReservations(reservation, ("1",)), USER)
    assert rig.pass_time().state_of(outsider) == "pending"
    rig.obeys = True
    rig.pass_time()
    assert [*map(rig.state_of, (older, newer, outsider))] == ["running", "pending", "running"]
    rig.do(ReleaseReservations(reservation), USER)
    rig.pass_time()
    assert [*map(rig.state_of, (older, newer))] == ["cancelled"] * 2
    assert rig.offer(reservation=reservation).status is Status.CONFLICT


def test_limits_quotas_and_fair_share_count_a_reservation_once():
    rig = Rig('[limits.each]\nper = ["user"]\ncpus = 4')
    reservation = rig.reserve(cpus(4))
    assert rig.state_of(rig.submitted(reservation=reservation, millicpus=4000)) == "running"
    assert rig.why(rig.submitted()).cause is Cause.LIMIT
    assert rig.hosts(rig.reserve(cpus(3), cpus(2), author=OTHER_USER)) == ["pending"] * 2
    assert rig.state.ledger.past.running == {"user": 4000}
    preferred = Reserve((cpus(1), cpus(1)), tier=Tier.PREFERRED)
    rig.do(SetQuota(Quota("root", 1000)))
    assert rig.do(preferred).status is Status.FORBIDDEN


def test_an_operators_booking_is_kept_free_and_a_users_only_waits():
    rig = Rig(hosts=1)
    begin_ms = rig.time_ms + HOUR
    wish = rig.reserve(cpus(4), begin_ms=begin_ms)
    rig.ended(rig.submitted())
    booked = rig.reserve(cpus(2), cpus(1), begin_ms=begin_ms, user="other", author=ADMIN)
    spare, endless, short = rig.submitted(), rig.submitted(), rig.submitted(time_limit_ms=HOUR)
    assert [*map(rig.state_of, (spare, endless, short))] == ["running", "pending", "running"]
    rig.finish(short)
    rig.pass_time(HOUR)
    assert (rig.hosts(booked), rig.hosts(wish)) == (["w1", "w1"], ["pending"])


def test_a_later_booking_does_not_take_an_earlier_ones_place():
    rig = Rig(hosts=1)
    first = rig.reserve(cpus(4), begin_ms=rig.time_ms + 2 * HOUR, author=ADMIN)
    second = rig.reserve(cpus(4), begin_ms=rig.time_ms + HOUR, ttl_ms=2 * HOUR, author=ADMIN)
    assert rig.pass_time(HOUR).hosts(second) == ["pending"]
    assert rig.pass_time(HOUR).hosts(first) == ["w1"]


def test_a_renewal_counts_from_now_and_within_the_queues_longest_time():
    rig = Rig(QUEUES)
    reservation = rig.reserve(cpus(1), queue="urgent")
    rig.pass_time(HOUR - 1).do(RenewReservation(reservation), USER)
    assert rig.pass_time(HOUR - 1).hosts(reservation) == ["w1"]
    assert rig.do(RenewReservation(reservation), USER).status is Status.FORBIDDEN
    assert rig.pass_time(1).hosts(reservation) == ["expired"]


def test_only_a_kill_acts_on_a_placeholder_and_it_is_forgotten_with_its_reservation():
    rig = Rig()
    reservation = rig.reserve(cpus(1))
    job_id = rig.resources(reservation)[0].job_id
    for action in (JobAction.SUSPEND, JobAction.REQUEUE, JobAction.CHECKPOINT):
        assert "placeholder" in rig.act(action, job_id).message
    assert rig.finish(job_id).state.name == "RUNNING"
    rig.act(JobAction.CANCEL, job_id)
    assert rig.hosts(reservation) == ["revoked"] and not rig.state.ledger.claims
    rig.do(Forget((job_id,)))
    assert not rig.state.lending.reservations.rows


def test_only_an_operator_reserves_for_another_user_and_nobody_else_touches_it():
    rig = Rig()
    assert rig.do(Reserve((cpus(1),), user="other"), USER).status is Status.FORBIDDEN
    reservation = rig.reserve(cpus(1), user="other", author=ADMIN)
    assert rig.job(rig.resources(reservation)[0].job_id).user == "other"
    for request in (
        ReleaseReservations(reservation),
        RenewReservation(reservation),
        Reserve((cpus(1),), reservation=reservation),
    ):
        assert rig.do(request, USER).status is Status.FORBIDDEN


def test_only_reservations_that_have_not_ended_count_against_their_limit(monkeypatch):
    monkeypatch.setattr(limits, "SESSIONS_PER_USER", 2)
    rig = Rig()
    first, _ = (rig.reserve(cpus(1)) for _ in range(2))
    assert "2 reservations at once" in rig.do(Reserve((cpus(1),)), USER).message
    assert rig.hosts(rig.reserve(cpus(1), author=ADMIN)) != ["pending"]
    rig.do(ReleaseReservations(first), USER)
    rig.pass_time()
    assert rig.hosts(rig.reserve(cpus(1))) != ["pending"]


def test_a_gang_gives_up_its_preferences_and_is_packed_to_fit():
    rig = Rig()
    hosts = rig.hosts(rig.reserve(cpus(2, "w1"), cpus(2, "w2"), cpus(4)))
    assert hosts[0] == hosts[1] != hosts[2] and "pending" not in hosts
    rig = Rig(hosts=1)
    rig.join("small", 3)
    assert rig.hosts(rig.reserve(cpus(3), cpus(2), cpus(2))) == ["small", "w1", "w1"]


def test_the_cache_runs_into_no_booking_and_opens_no_window():
    rig = Rig(QUEUES, hosts=1)
    booked = rig.reserve(cpus(4), author=ADMIN, begin_ms=rig.time_ms + HOUR, ttl_ms=HOUR)
    rig.do(ReleaseReservations(rig.reserve(cpus(4), ttl_ms=1000)), USER)
    assert rig.hosts(rig.reserve(cpus(4), ttl_ms=2 * HOUR)) == ["pending"]
    assert rig.pass_time(HOUR).hosts(booked) == ["w1"]

    rig = Rig('[queues.normal]\ncache = "5m"\ndispatch_window = "0:00-0:02"\n', hosts=1)
    rig.do(ReleaseReservations(rig.reserve(cpus(4))), USER)
    assert rig.pass_time(180_000).state.lending.loans.rows
    assert rig.hosts(rig.reserve(cpus(4))) == ["pending"]


def test_a_key_of_an_ended_session_is_refused_to_the_next():
    rig = Rig()
    rig.reserve(cpus(1), session=(first := rig.register("holder")), key="query")
    rig.do(ExpireSessions((first,)))
    again = Reserve((cpus(1),), rig.register("holder"), key="query")
    assert rig.call(again).status is Status.CONFLICT
