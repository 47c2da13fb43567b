"""What only a primary does for sessions: their timers, their leases and their dispatches."""

import pytest

from tests.scenarios.staging import fail_over, started
from xce.model import leases, providers
from xce.model.claims import CPU, IDLE_CPU
from xce.model.dispatching import Dispatch, DispatchJobs, GivenReason, SetReasons
from xce.model.errors import Status
from xce.model.jobs import ActionOptions, JobAction, JobSpec, JobState, Remote
from xce.model.messages import ControlJobs, Done, ExplainJob, ReadOutput, Stream, Submit
from xce.model.reasons import Cause
from xce.model.reservations import RenewReservation, Reserve, Wanted
from xce.model.sessions import (
    ControlSession,
    OpenSession,
    PollSession,
    SessionAction,
    SessionKind,
    Terms,
)
from xce.model.site_messages import ScheduleMaintenance
from xce.model.values import Amount, Label

SITE = """
[workers]
heartbeat_interval = "200ms"
[queues.normal]
[queues.far]
pools = ["remote"]
[queues.ceded]
scheduler = "one"
[limits.small]
projects = ["small"]
cpus = 1
[sessions]
rates = { guest = 5 }
"""
LEASE_MS = 2000
NODES = tuple(
    leases.Node(name, (Amount(CPU, 2000),), labels=(Label("zone", name),)) for name in "ab"
)


@pytest.fixture
def cluster():
    return started(workers=1, settings=SITE)


def register(cluster, kind, failover_ms=LEASE_MS, **terms):
    return cluster.client.call(OpenSession(Terms(kind, "one", failover_ms, **terms)))


def executor(cluster, nodes=NODES, **site):
    session = register(cluster, SessionKind.EXECUTOR)
    cluster.client.call(leases.DescribeSite(session, "remote", nodes, **site))
    return session


def lease(cluster, session, *held):
    return cluster.client.call(leases.LeaseJobs(session, held, 5000)).leases


def why(cluster, job_id):
    return cluster.client.call(ExplainJob(job_id))


def test_a_session_outlives_an_outage_and_ends_after_its_own_silence(cluster):
    session, rows = (
        register(cluster, SessionKind.HOLDER),
        cluster.checker.state.lending.sessions.rows,
    )
    for _ in range(9):
        assert cluster.client.call(PollSession(session, wait_ms=60_000)).notices == ()
    for controller in cluster.controllers.values():
        controller.crash()
    cluster.world.run_for(10 * LEASE_MS)
    for controller in cluster.controllers.values():
        controller.start()
    cluster.elect()
    cluster.world.run_for(LEASE_MS - 100)
    assert session.id in rows
    cluster.until(lambda: not rows, 200)
    assert cluster.client.call(PollSession(session)).status is Status.NOT_FOUND


@pytest.mark.parametrize(
    "kind", [SessionKind.EXECUTOR, SessionKind.SCHEDULER, SessionKind.PROVIDER]
)
def test_a_user_may_not_act_for_the_site(cluster, kind):
    user = cluster.new_client(token="user")
    assert user.call(OpenSession(Terms(kind, "one", LEASE_MS))).status is Status.FORBIDDEN
    session = register(cluster, kind)
    for request in (PollSession(session), ControlSession(session, SessionAction.CLOSE)):
        assert user.call(request).status is Status.FORBIDDEN


def test_each_user_has_a_rate_which_slows_nobody_else(cluster):
    def time_of_calls(client):
        session = client.call(OpenSession(Terms(SessionKind.FRAMEWORK, "one", 60_000)))
        began = cluster.world.now
        for _ in range(39):
            client.call(ControlSession(session, SessionAction.SUPPRESS))
        return cluster.world.now - began

    assert time_of_calls(cluster.new_client(token="guest")) >= 3900  # After a burst of 20.
    assert time_of_calls(cluster.new_client(token="user")) < 1000


def test_idle_cpus_are_offered_only_to_a_framework_that_asks(cluster):
    cluster.submit(10**6, millicpus=2000)
    cluster.new_client(token="user").call(OpenSession(Terms(SessionKind.FRAMEWORK, "one", 60_000)))
    session, loans = (
        register(cluster, SessionKind.FRAMEWORK, 60_000, revocable=True),
        cluster.checker.state.lending.loans.rows,
    )
    cluster.until(lambda: loans, 5000)
    assert [(each.session, each.amounts[0].name) for each in loans.values()] == [
        (session.id, IDLE_CPU)
    ]


def test_a_lease_has_all_that_the_job_carries_and_its_result_is_the_jobs(cluster):
    remote = Remote("physics", (Label("note", "x"),), (80,), b"\xff{}")
    job_id = cluster.submit(queue="far", remote=remote, environment=b"A=1\0", job_set="run")
    session = executor(cluster)
    (got,) = lease(cluster, session)
    assert (got.spec.remote, got.spec.environment, got.spec.job_set) == (remote, b"A=1\0", "run")
    fail_over(cluster)
    assert lease(cluster, session, got.attempt) == () and lease(cluster, session) == (got,)
    assert "executor one" in cluster.client.call(ReadOutput(job_id, 0, Stream.STDOUT)).message
    cluster.checker._exit_codes[got.attempt] = 3
    end = leases.EndLeases(session, (leases.LeaseEnd(got.attempt, exit_code=3),))
    assert [cluster.client.call(end).fenced for _ in range(2)] == [(), (got.attempt,)]
    assert (cluster.job(job_id).state, cluster.job(job_id).attempts[0].exit_code) == (
        JobState.FAILED,
        3,
    )


def test_only_jobs_that_fit_what_is_available_are_leased(cluster):
    node = leases.Node("a", (Amount(CPU, 4000),), (Amount(CPU, 2000),), taints=(Label("spot"),))
    session = executor(cluster, (node,), smallest=(Amount(CPU, 1000),))
    spot = {"queue": "far", "tolerations": (Label("spot"),)}
    stuck = {
        cluster.submit(queue="far"): "taint spot",
        cluster.submit(millicpus=500, **spot): "smallest job",
        cluster.submit(minimum_tasks=2, maximum_tasks=2, **spot): "one task",
        cluster.submit(millicpus=3000, **spot): "at most 1 free",
    }
    fitting = cluster.submit(millicpus=1000, **spot)
    assert [each.attempt.job_id for each in lease(cluster, session)] == [fitting]
    assert [text for job_id, text in stuck.items() if text not in why(cluster, job_id).reason] == []


def test_a_job_with_only_a_spec_never_goes_to_a_worker(cluster):
    submitted = cluster.client.call(Submit(JobSpec(remote=Remote(spec=b"{}"))))
    assert "only a spec for an executor" in submitted.warning


def test_an_expired_lease_is_fenced_and_only_then_requeued(cluster):
    session, job_id = executor(cluster), cluster.submit(queue="far")
    (got,) = lease(cluster, session)

    def stay(duration_ms, *held):
        for _ in range(duration_ms // 250):
            renewal = cluster.client.call(leases.RenewLeases(session, held))
            cluster.world.run_for(250)
        return renewal

    assert stay(2 * LEASE_MS, got.attempt).stop == ()
    assert stay(LEASE_MS + 500).stop == (got.attempt,)
    assert (len(cluster.job(job_id).attempts), cluster.job(job_id).reason) == (
        1,
        "being requeued, since its lease expired",
    )
    stay(LEASE_MS)
    assert [each.ending.name for each in cluster.job(job_id).attempts] == ["LOST", "NONE"]
    late = leases.EndLeases(session, (leases.LeaseEnd(got.attempt),))
    assert cluster.client.call(late).fenced == (got.attempt,)
    assert cluster.job(job_id).state is JobState.RUNNING


def test_a_returned_job_keeps_off_those_labels_unless_nothing_else_is_left(cluster):
    cluster.checker._check_change = lambda before, job: None  # It knows no returns.
    session, _ = executor(cluster), cluster.submit(queue="far")
    nodes = []
    for _ in range(3):
        while not (found := lease(cluster, session)):
            pass
        nodes.append(found[0].node)
        end = leases.LeaseEnd(found[0].attempt, True, avoid=(Label("zone", nodes[-1]),))
        cluster.client.call(leases.EndLeases(session, (end,)))
    assert nodes == ["a", "b", "b"]


def test_a_renewal_passes_on_a_suspension_and_a_kill(cluster):
    session, job_id = executor(cluster), cluster.submit(queue="far")
    held = (lease(cluster, session)[0].attempt,)
    cluster.client.call(ControlJobs(JobAction.SUSPEND, (job_id,)))
    assert cluster.client.call(leases.RenewLeases(session, held)).suspend == held
    cluster.client.call(ControlJobs(JobAction.CANCEL, (job_id,)))
    assert cluster.client.call(leases.RenewLeases(session, held)).stop == held
    cluster.client.call(leases.EndLeases(session, (leases.LeaseEnd(held[0], True),)))
    assert cluster.job(job_id).state is JobState.CANCELLED


def test_each_dispatch_is_checked_and_the_queue_comes_back_after_silence(cluster):
    session, ceded = register(cluster, SessionKind.SCHEDULER), {"queue": "ceded"}
    first, limited, large, left = (
        cluster.submit(10**6, project="small", **ceded),
        cluster.submit(10**6, project="small", **ceded),
        cluster.submit(10**6, millicpus=2000, **ceded),
        cluster.submit(**ceded),
    )
    other = cluster.submit(queue="far")
    targets = [
        (first, "w1"),
        (limited, "w1"),
        (large, "w1"),
        (left, "w9"),
        (other, "w1"),
        (99, "w1"),
    ]
    request = DispatchJobs(
        tuple(Dispatch(job, (Amount(host, 1),)) for job, host in targets), session
    )
    for _ in range(2):
        started_it, *problems = cluster.client.call(request).problems
        words = ["limit small", "at most 1 free", "no host", "not this scheduler's", "no job"]
        assert not started_it and all(map(str.__contains__, problems, words)), problems
    cluster.client.call(SetReasons((GivenReason(left, text="not today"),), (), session))
    assert (why(cluster, left).cause, why(cluster, left).reason) == (
        Cause.SCHEDULER,
        "waiting for scheduler one: not today",
    )
    cluster.client.call(SetReasons((), (left,), session))
    assert why(cluster, left).reason == "waiting for scheduler one"
    cluster.client.call(ControlJobs(JobAction.CANCEL, (large,)))
    assert cluster.finish(left, LEASE_MS + 500).state is JobState.SUCCEEDED


def test_a_new_primary_asks_for_no_host_while_its_workers_are_on_their_way(cluster):
    session = register(cluster, SessionKind.PROVIDER, 60_000)
    supply = providers.Supply((providers.Template("any", 2),), maximum=3)
    cluster.client.call(providers.DescribeSupply(session, supply))
    cluster.workers["w1"].freeze()
    fail_over(cluster)
    cluster.client.call(PollSession(session))
    job_id = cluster.submit()
    cluster.world.run_for(600)
    cluster.workers["w1"].thaw()
    cluster.finish(job_id)
    assert not cluster.checker.state.lending.provided


def test_the_nodes_of_an_executor_that_has_gone_are_forgotten(cluster):
    session, workers = executor(cluster), cluster.checker.state.workers
    assert sorted(workers) == ["a@one", "b@one", "w1"]
    cluster.client.call(ControlSession(session, SessionAction.CLOSE))
    cluster.until(lambda: list(workers) == ["w1"], 120_000)


@pytest.mark.parametrize("rival", ["booking", "job", "maintenance"])
def test_a_user_renews_only_up_to_what_has_been_promised_the_room(cluster, rival):
    user, call = cluster.new_client(token="user"), cluster.client.call
    later_ms, whole = cluster.client.wall_ms + 60_000, (Wanted(2000),)
    if rival == "booking":
        call(Reserve(whole, begin_ms=later_ms))
    elif rival == "job":
        cluster.submit(10**6, time_limit_ms=60_000)
        cluster.submit(millicpus=2000)
    else:
        call(ScheduleMaintenance("w1", later_ms))
    held = user.call(Reserve((Wanted(1000 if rival == "job" else 2000),), ttl_ms=10_000)).id
    cluster.until(lambda: cluster.checker.state.ledger.lenders)
    assert user.call(RenewReservation(held, 30_000)) == Done()
    assert "is kept for" in str(user.call(RenewReservation(held, 90_000)))
    assert call(RenewReservation(held, 90_000)) == Done()


def test_a_leased_jobs_time_limit_is_not_changed_in_vain(cluster):
    session, job_id = executor(cluster), cluster.submit(queue="far")
    assert lease(cluster, session)
    options = ActionOptions(changes=JobSpec(time_limit_ms=1000), changed=("time_limit_ms",))
    refused = cluster.client.call(ControlJobs(JobAction.MODIFY, (job_id,), options=options))
    assert "requeue it first" in str(refused)
