from collections import Counter
from itertools import count

import pytest

from tests.lending.rig import Rig, amounts, cpus, launch
from tests.state.machine import ADMIN, OTHER_USER, USER
from xce.model import limits
from xce.model.claims import CPU, IDLE_CPU, Share
from xce.model.commands import (
    CallOffMaintenance,
    ExpireSessions,
    Forget,
    ForgetVolumes,
    NewOffer,
    PlaceJobs,
    PlanMaintenance,
    SetGates,
    WorkerId,
)
from xce.model.errors import Status
from xce.model.jobs import JobState
from xce.model.offers import ActForRole, ChangeRole, FrameworkRole, LoanKind, OfferStep, StepKind
from xce.model.sessions import NoticeKind, SendMessage, SessionAction, SessionNotice
from xce.model.tiers import Tier
from xce.model.values import Amount
from xce.model.workers import Consent, Gate
from xce.state.lending.mail import task_box

FOR_EVER = 10**9
TIMEOUT = 10_000


def fill(rig, sizes):
    """Each framework launches one task of its size on each offer. Return how many each runs."""
    launched, numbers = Counter(), count()
    while offers := [(s, offer) for s in sizes for offer in rig.pass_time().offers(s)][:1]:
        ((session, offer),) = offers
        (result,) = rig.answer(session, offer, launch(f"t{next(numbers)}", *sizes[session])).results
        launched[session] += not result.problem
        if result.problem:
            rig.answer(session, rig.pass_time().offers(session)[0], filter_ms=FOR_EVER)
    return [launched[session] for session in sizes]


def two_frameworks(rig):
    return rig.register("framework"), rig.register("framework", author=OTHER_USER)


@pytest.mark.parametrize("order", [1, -1])
def test_the_example_of_the_drf_paper_ends_at_three_and_two(order):
    rig = Rig(hosts=1, cpus=9, gibibytes=18)
    first, second = two_frameworks(rig)[::order]
    assert fill(rig, {first: (1, 4), second: (3, 1)}) == [3, 2]


def test_a_weight_multiplies_a_roles_share():
    rig = Rig(hosts=1, cpus=12)
    rig.do(ChangeRole(FrameworkRole("user", 3.0)))
    assert fill(rig, dict.fromkeys(two_frameworks(rig), (1,))) == [9, 3]


def test_frameworks_of_one_role_split_its_share():
    rig = Rig(hosts=1, cpus=8)
    sessions = (*two_frameworks(rig), rig.register("framework", "two"))
    assert fill(rig, dict.fromkeys(sessions, (1,))) == [2, 4, 2]


def test_a_guarantee_goes_first_and_is_kept_free_from_other_roles():
    rig = Rig(hosts=1, cpus=8)
    rig.do(ChangeRole(FrameworkRole("user", guarantee=amounts(6))))
    guaranteed, other = two_frameworks(rig)
    rig.answer(guaranteed, rig.pass_time().offers(guaranteed)[0], filter_ms=1000)
    assert fill(rig, {other: (1,)}) == [2]
    rig.time_ms += 1000
    assert fill(rig, {guaranteed: (1,)}) == [6]


def test_a_guarantee_goes_ahead_of_waiting_jobs_and_no_further():
    rig = Rig("[queues.normal]\n[queues.low]\npriority = 1", hosts=1, cpus=8)
    rig.do(ChangeRole(FrameworkRole("user", guarantee=amounts(2))))
    framework = rig.register("framework", queue="low")
    rig.submit(OTHER_USER, array="1-20")
    assert fill(rig, {framework: (1,)}) == [2]
    assert rig.state.ledger.used("w1", CPU) == 8000


def test_a_job_takes_back_an_offer_that_nothing_had_wanted():
    rig = Rig(hosts=1)
    framework = rig.register("framework")
    (offer,) = rig.pass_time().offers(framework)
    assert rig.state_of(rig.submitted(author=OTHER_USER, millicpus=4000)) == "running"
    assert rig.kinds(framework) == ["offer", "rescinded"]
    assert rig.answer(framework, offer, launch("late")).status is Status.CONFLICT
    assert rig.answer(framework, offer).results == ()


def test_a_gang_takes_offers_back_too():
    rig = Rig()
    framework = rig.register("framework")
    assert len(rig.pass_time().offers(framework)) == 2
    assert sorted(rig.hosts(rig.reserve(cpus(4), cpus(4)))) == ["w1", "w2"]


def test_a_framework_takes_its_turn_by_fair_share_and_loses_it_by_being_idle():
    rig = Rig(hosts=1)
    running = rig.submitted(author=OTHER_USER, millicpus=4000)
    waiting = [rig.submitted(author=OTHER_USER, millicpus=4000) for _ in range(2)]
    framework = rig.register("framework")
    rig.pass_time(10**7).ended(running)
    assert "offered to framework one" in rig.why(waiting[0]).reason
    assert rig.pass_time(TIMEOUT).state_of(waiting[0]) == "running"
    assert rig.kinds(framework) == ["offer", "rescinded"]
    rig.pass_time(10 * TIMEOUT).ended(waiting[0])
    assert rig.state_of(waiting[1]) == "running" and not rig.offers(framework)


def test_what_is_kept_for_a_large_job_is_not_offered():
    rig = Rig(hosts=1)
    rig.submitted(), rig.submitted(millicpus=4000, priority=1)
    assert (
        not rig.pass_time().offers(rig.register("framework"))
        and not rig.pass_time().state.lending.loans.rows
    )


def test_a_filter_lasts_until_it_runs_out_or_offers_are_revived():
    rig = Rig(hosts=1)
    framework = rig.register("framework")
    rig.answer(framework, rig.pass_time().offers(framework)[0], filter_ms=1000)
    assert not rig.pass_time(999).offers(framework)
    rig.answer(framework, rig.pass_time(1).offers(framework)[0], filter_ms=FOR_EVER)
    rig.control(framework, SessionAction.REVIVE)
    assert rig.pass_time().offers(framework)
    rig.control(framework, SessionAction.SUPPRESS)
    assert not rig.pass_time(FOR_EVER).offers(framework)


def test_offers_keep_within_limits_queues_and_open_hosts():
    rig = Rig(
        '[queues.normal]\nhosts = ["w1", "w2"]\n[limits.each]\nper = ["user"]\ncpus = 5', hosts=3
    )
    framework = rig.register("framework")
    offered = [(each.host, each.amounts[0].amount) for each in rig.pass_time().offers(framework)]
    assert offered == [("w1", 4000), ("w2", 1000)]
    rig.do(SetGates(Gate.CLOSED, "w1", "", False))
    assert [each.host for each in rig.offers(framework)] == ["w2"]


def test_a_role_is_for_its_namesake_and_its_users():
    rig = Rig()
    assert rig.register("framework", role="other").status is Status.FORBIDDEN
    rig.do(ChangeRole(FrameworkRole("other", users=("us*",))))
    framework = rig.register("framework", role="other")
    assert rig.pass_time().offers(framework)


def running_task(rig, framework, name="task", **fields):
    offer = next(each for each in rig.pass_time().offers(framework) if not each.is_reserved)
    (result,) = rig.answer(framework, offer, launch(name, **fields)).results
    assert not result.problem
    return result.job_id


def statuses(rig, framework):
    told = (each for each in rig.notices(framework) if each.kind is NoticeKind.STATUS)
    return [(each.name, JobState(each.state).name if each.state else None) for each in told]


def test_each_step_takes_from_what_is_left_and_one_that_fails_stops_no_other():
    rig = Rig(hosts=1)
    framework = rig.register("framework")
    steps = launch("a", 3), launch("b", 2), launch("a"), launch("c")
    results = rig.answer(framework, rig.pass_time().offers(framework)[0], *steps).results
    assert [each.job_id for each in results] == [1, 0, 0, 2]
    assert "too little" in results[1].problem and "its own name" in results[2].problem


def test_updates_repeat_until_acknowledged_and_reconciling_sends_them_anew():
    rig = Rig()
    framework = rig.register("framework")
    done, _ = running_task(rig, framework, "done"), running_task(rig, framework, "live")
    rig.finish(done, 3)
    unread = rig.state.lending.mail.unread(framework.id)
    rig.reload()
    assert rig.state.lending.mail.unread(framework.id) == unread and unread[-1].exit_code == 3
    assert statuses(rig, framework) == [
        ("done", "RUNNING"),
        ("live", "RUNNING"),
        ("done", "FAILED"),
    ]
    assert rig.notices(framework) == []
    rig.control(framework, SessionAction.RECONCILE)
    rig.control(framework, SessionAction.RECONCILE, "done", "never")
    assert statuses(rig, framework) == [("live", "RUNNING"), ("done", "FAILED"), ("never", None)]
    rig.control(framework, SessionAction.KILL, "live", "never")
    assert statuses(rig.pass_time(), framework) == [("never", None), ("live", "CANCELLED")]


def test_a_full_box_drops_the_oldest_and_says_so():
    rig = Rig()
    framework, mail = rig.register("framework"), rig.state.lending.mail
    for _ in range(limits.NOTICES + 2):
        mail.post(framework.id, SessionNotice(NoticeKind.STATUS), 0)
    assert not rig.pass_time().offers(framework)
    assert [(e.kind.name, e.number) for e in rig.notices(framework)[:2]] == [
        ("MISSED", 2),
        ("STATUS", 3),
    ]
    assert rig.notices(framework)[0].kind is NoticeKind.STATUS


def test_a_preempted_task_is_lost_and_never_runs_again():
    rig = Rig(
        '[queues.normal]\nwhen_preempted = "requeue"\n'
        '[queues.up]\npriority = 90\npreempts = ["normal"]',
        hosts=1,
    )
    framework = rig.register("framework")
    task = running_task(rig, framework, cpus=4)
    rig.ended(rig.submitted(queue="up"))
    assert (rig.state_of(task), rig.job(task).reason) == ("lost", "preempted for job 2")


def test_a_newer_instance_keeps_the_tasks_and_displaces_the_older():
    rig = Rig()
    older = rig.register("framework")
    task = running_task(rig, older)
    newer = rig.register("framework")
    rig.do(ExpireSessions((older,)))
    assert (newer.id, rig.pass_time().state_of(task)) == (older.id, "running")
    assert rig.control(older, SessionAction.KILL, "task").status is Status.CONFLICT
    assert ("task", "RUNNING") in statuses(rig, newer)
    rig.do(ExpireSessions((newer,)))
    assert rig.pass_time().state_of(task) == "cancelled" and not rig.state.ledger.claims
    assert rig.control(newer, SessionAction.REVIVE).status is Status.NOT_FOUND


def test_messages_go_to_a_task_and_back_and_only_for_its_owner():
    rig = Rig()
    framework = rig.register("framework")
    task = running_task(rig, framework)
    rig.call(SendMessage(b"\xffping", framework, "task"))
    assert [each.data for each in rig.state.lending.mail.unread(task_box(task))] == [b"\xffping"]
    for author in (OTHER_USER, ADMIN):
        assert rig.do(SendMessage(b"x", job_id=task), author).status is Status.FORBIDDEN
        assert rig.do(SendMessage(b"x", framework, "task"), author).status is Status.FORBIDDEN
    rig.do(SendMessage(b"pong", job_id=task), USER)
    assert (rig.notices(framework)[-1].data, rig.finish(task).state) == (
        b"pong",
        JobState.SUCCEEDED,
    )
    assert list(rig.state.lending.mail.boxes) == [framework.id]


def test_what_a_role_reserves_outlives_its_framework_and_goes_to_nobody_else():
    rig = Rig(hosts=1)
    rig.do(ChangeRole(FrameworkRole("user")))
    framework = rig.register("framework")
    steps = OfferStep(StepKind.RESERVE, amounts=amounts(3)), launch("a", 2, is_reserved=True)
    assert not any(
        e.problem
        for e in rig.answer(framework, rig.pass_time().offers(framework)[0], *steps).results
    )
    assert (
        "unused"
        in rig.do(
            ActForRole("user", "w1", OfferStep(StepKind.UNRESERVE, amounts=amounts(2)))
        ).message
    )
    rig.control(framework, SessionAction.CLOSE)
    job = rig.submitted(millicpus=2000)
    assert "reserved for role user" in rig.why(job).reason
    other, again = rig.register("framework", author=OTHER_USER), rig.register("framework")
    (offer,) = (each for each in rig.pass_time().offers(again) if each.is_reserved)
    assert offer.amounts == amounts(3) and not any(e.is_reserved for e in rig.offers(other))
    rig.answer(again, offer, OfferStep(StepKind.UNRESERVE, amounts=amounts(3)), filter_ms=FOR_EVER)
    rig.control(other, SessionAction.CLOSE)
    assert rig.pass_time().state_of(job) == "running"


def test_an_operators_reservation_rescinds_offers_only_if_it_succeeds():
    rig = Rig(hosts=1)
    framework = rig.register("framework")
    offers = rig.pass_time().offers(framework)
    assert (
        rig.do(ActForRole("db", "w1", OfferStep(StepKind.RESERVE, amounts=amounts(5)))).status
        is Status.CONFLICT
    )
    assert rig.offers(framework) == offers
    rig.do(ActForRole("db", "w1", OfferStep(StepKind.RESERVE, amounts=amounts(3))))
    assert rig.pass_time().offers(framework)[0].amounts[0] == Amount(CPU, 1000)


def test_a_volume_has_one_task_at_a_time_and_keeps_its_space_until_it_is_deleted():
    rig = Rig(hosts=1, resources=(Amount("disk", 100),))
    rig.do(ChangeRole(FrameworkRole("user")))
    framework = rig.register("framework")
    create, destroy = (
        OfferStep(StepKind.CREATE_VOLUME, "db", (Amount("disk", 60),)),
        OfferStep(StepKind.DESTROY_VOLUME, "db"),
    )
    steps = create, create, launch("a", volumes=("db",)), launch("b", volumes=("db",)), destroy
    results = rig.answer(framework, rig.pass_time().offers(framework)[0], *steps).results
    assert [bool(each.problem) for each in results] == [False, True, False, True, True]
    rig.finish(results[2].job_id)
    (offer,) = rig.pass_time().offers(framework)
    assert rig.notices(framework)[-1].volumes == ("db",) and Amount("disk", 40) in offer.amounts
    rig.answer(framework, offer, destroy)
    (volume,) = rig.state.lending.loans.all(LoanKind.VOLUME)
    rig.do(ForgetVolumes("w2", (volume.id,)))
    assert rig.state.ledger.used("w1", "disk") == 60
    rig.do(ForgetVolumes("w1", (volume.id,)))
    assert not rig.state.ledger.claims


def test_a_backup_brings_back_roles_their_reservations_and_volumes_but_no_session():
    rig = Rig(hosts=1)
    rig.do(ChangeRole(FrameworkRole("user", 2.0)))
    rig.do(ActForRole("user", "w1", OfferStep(StepKind.RESERVE, amounts=amounts(1))))
    rig.do(ActForRole("user", "w1", OfferStep(StepKind.CREATE_VOLUME, "old")))
    task, _ = running_task(rig, rig.register("framework")), rig.reserve(cpus(1))
    backup = rig.back_up()
    rig.do(ChangeRole(FrameworkRole("user"), remove=True))
    rig.do(ActForRole("user", "w1", OfferStep(StepKind.CREATE_VOLUME, "new")))
    rig.stage(*backup), rig.commit()
    lending = rig.state.lending
    assert sorted((e.kind.name, e.name) for e in lending.loans.rows.values()) == [
        ("RESERVED", ""),
        ("VOLUME", "new"),
        ("VOLUME", "old"),
    ]
    assert (lending.role("user").weight, rig.state_of(task)) == (2.0, "cancelled")
    assert not lending.sessions.rows and not lending.reservations.rows


def test_idle_cpus_are_for_revocable_tasks_alone():
    rig = Rig(hosts=1)
    rig.submitted(millicpus=4000)
    framework = rig.register("framework", revocable=True)
    worker = WorkerId("w1", rig.state.workers["w1"].incarnation)
    offer = NewOffer(framework, worker, (Amount(IDLE_CPU, 2000),))
    rig.do(PlaceJobs((), measured=(Share("w1", IDLE_CPU, 2000),), offers=(offer,)))
    steps = launch("firm"), *(launch(name, tier=Tier.REVOCABLE) for name in "abc")
    results = rig.answer(framework, rig.offers(framework)[0], *steps).results
    assert [bool(each.job_id) for each in results] == [False, True, True, False]


def test_maintenance_asks_those_who_are_there_and_keeps_their_answers():
    rig = Rig(hosts=1)
    there, later = two_frameworks(rig)
    running_task(rig, there)
    rig.do(PlanMaintenance("w1", rig.time_ms + 10**6, reason="disk"))
    asked = rig.notices(there)[-1]
    assert (asked.kind, asked.text, asked.start_ms) == (
        NoticeKind.INVERSE_OFFER,
        "disk",
        rig.time_ms + 10**6,
    )
    assert rig.control(later, SessionAction.ACCEPT_MAINTENANCE, "w1").status is Status.NOT_FOUND
    running_task(rig, later)
    rig.control(there, SessionAction.DECLINE_MAINTENANCE, "w1")
    answers = [each.consent for each in rig.state.workers["w1"].maintenance.inverse_offers]
    assert answers == [Consent.DECLINED, Consent.UNANSWERED]
    rig.do(CallOffMaintenance("w1"))
    assert rig.kinds(there) == ["inverse_rescinded"]


@pytest.mark.parametrize("returns_anew", [False, True])
def test_a_framework_that_keeps_handing_its_offer_back_starves_no_job(returns_anew):
    rig = Rig(hosts=1)
    running, first, second = (rig.submitted(author=OTHER_USER, millicpus=4000) for _ in range(3))
    framework = rig.register("framework")
    rig.pass_time(10**7).ended(running)
    (offer,) = rig.pass_time(100).offers(framework)
    framework = rig.register("framework") if returns_anew else framework
    rig.answer(framework, offer)
    assert rig.pass_time().state_of(first) == "running"
    rig.pass_time(2000).ended(first)
    assert rig.offers(framework) and rig.state_of(second) == "pending"


def test_only_a_role_that_an_operator_has_set_keeps_anything():
    rig = Rig(hosts=1)
    framework = rig.register("framework")
    steps = OfferStep(StepKind.RESERVE, "", amounts(1)), OfferStep(StepKind.CREATE_VOLUME, "data")
    refused = rig.answer(framework, rig.pass_time().offers(framework)[0], *steps).results
    assert all("xce role set user" in each.problem for each in refused)
    rig.do(ChangeRole(FrameworkRole("user")))
    taken = rig.answer(framework, rig.pass_time().offers(framework)[0], *steps).results
    assert not any(each.problem for each in taken)


def test_an_offer_is_of_no_use_once_the_role_is_lost():
    rig = Rig(hosts=1)
    rig.do(ChangeRole(FrameworkRole("team", users=("user",))))
    framework = rig.register("framework", role="team")
    (offer,) = rig.pass_time().offers(framework)
    rig.do(ChangeRole(FrameworkRole("team")))
    assert "no longer" in rig.answer(framework, offer, launch("late")).results[0].problem


def test_what_is_reserved_on_a_forgotten_worker_goes_with_it():
    rig = Rig(hosts=1)
    rig.do(ActForRole("user", "w1", OfferStep(StepKind.RESERVE, "", amounts(4))))
    rig.do(ActForRole("user", "w1", OfferStep(StepKind.CREATE_VOLUME, "data")))
    rig.do(Forget(workers=(rig.silence("w1"),)))
    assert [each.kind for each in rig.state.lending.loans.rows.values()] == [LoanKind.VOLUME]
