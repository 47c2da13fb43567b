"""How the core finds the primary, and what it says when it can't."""

import pytest

from tests.client.scripted import HOLD, SUBMIT, World, status_of
from xce.model.errors import NoPrimary, Refusal, Refused, Status
from xce.model.messages import JobPage, ListJobs, Submitted, WaitJobs


@pytest.mark.parametrize("condition", ["dead", "frozen", "foreign"])
def test_a_bad_first_address_costs_nothing(condition):
    world = World()
    world["c1"].condition = condition
    world.elect("c3", 2)
    assert world.call(SUBMIT) == Submitted(1)
    assert world.now - 1000 == 6  # A handshake, a probe and the request.


def test_one_standbys_address_is_enough():
    world = World(["c2:1"])
    assert world.call(SUBMIT) == Submitted(1)
    assert world.core.addresses == ["c2:1", "c1:1", "c3:1"]


def test_a_redirect_teaches_an_address():
    world = World(["c1:1"])
    world["c1"].status = status_of("c1", "c1", members=())
    world["c1"].script = [Refusal(Status.NOT_PRIMARY, "no", "c3:1")]
    world["c3"].status = status_of("c3", "c3", 2)
    world.later(5, lambda: setattr(world["c1"], "status", status_of("c1", "c3", 2, members=())))
    assert world.call(SUBMIT) == Submitted(1)
    assert len(world["c3"].requests) == 1


def test_a_busy_primary_that_answers_is_not_probed_or_redialled():
    world = World()
    for _ in range(2000):
        world.call(SUBMIT)
    assert [(each.dials, each.probes) for each in world.controllers.values()] == [(1, 1)] * 3
    assert world.core.next_deadline_ms() is None


@pytest.mark.parametrize("seed", range(10))
def test_a_killed_primary_costs_little_more_than_the_election(seed):
    world = World(seed=seed)
    world.call(SUBMIT)
    killed = world.now
    world.kill("c1")
    world.later(10, lambda: world.elect("c2", 2))
    assert world.call(SUBMIT) == Submitted(2)
    assert world.now - killed <= 10 + 8


@pytest.mark.parametrize("seed", range(10))
def test_a_frozen_primary_is_left_for_one_of_a_newer_term(seed):
    world = World(seed=seed)
    world.call(SUBMIT)
    frozen = world.now
    world["c1"].condition = "frozen"
    world.later(800, lambda: world.elect("c2", 2))
    assert world.call(SUBMIT) == Submitted(2)
    assert world.now - frozen <= 800 + 80


def test_a_primary_of_an_older_term_is_not_returned_to():
    world = World()
    world["c1"].script = [HOLD]
    world["c2"].status = status_of("c2", "c2", 2)
    world["c2"].script = [HOLD]
    world.begin(SUBMIT)
    world.run(3000)
    assert world["c1"].probes > 5
    assert len(world["c1"].requests) <= 1
    assert len(world["c2"].requests) == 1


def test_a_long_outage_is_probed_ever_less_and_its_end_is_still_seen_soon():
    world = World(timeout_ms=120_000)
    world.elect("", 2)
    call = world.begin(SUBMIT)
    world.run(50_000)
    before = world["c2"].probes
    world.run(10_000)
    assert 10 <= world["c2"].probes - before <= 30
    world.elect("c2", 3)
    elected = world.now
    assert world.finish(call) == Submitted(1)
    assert world.now - elected <= 610


def test_a_controller_that_claims_the_role_and_refuses_is_not_hammered():
    world = World()
    world["c1"].script = [Refusal(Status.FENCED, "no quorum")] * 10_000
    error = world.call(SUBMIT)
    assert not error.may_have_taken_effect
    assert len(world["c1"].requests) < 150


def test_connections_that_died_silently_are_replaced():
    world = World()
    world.call(SUBMIT)
    world.run(3_600_000)
    world.links.clear()
    assert world.call(SUBMIT) == Submitted(2)


def test_the_timeout_says_what_each_address_did():
    world = World(timeout_ms=3000)
    world["c1"].condition = "dead"
    world["c2"].condition = "frozen"
    world["c3"].status = status_of("c3", "", fenced=True, fenced_reason="no quorum")
    error = world.call(SUBMIT)
    assert world.now == 4000
    assert isinstance(error, NoPrimary)
    assert str(error).splitlines() == [
        "No primary answered within 3s:",
        "  c1:1: connection refused",
        "  c2:1: no answer",
        "  c3:1: c3 is fenced: no quorum",
        "The request did not take effect. Check the controllers with `xce ctrlstatus`.",
    ]


def test_a_wrong_token_fails_at_once_every_time():
    world = World()
    world["c1"].condition = "frozen"
    for name in ("c2", "c3"):
        world[name].probe_answer = Refusal(Status.UNAUTHENTICATED, "unknown token")
    for _ in range(3):
        started = world.now
        error = world.call(SUBMIT)
        assert (error.status, str(error)) == (Status.UNAUTHENTICATED, "unknown token")
        assert world.now - started < 10


def test_another_cluster_at_every_address_fails_at_once_and_gets_no_request():
    world = World()
    world["c1"].status = status_of("c1", "c1", cluster_id="def", cluster_name="other")
    world["c2"].condition = "foreign"
    world["c3"].probe_answer = Refusal(Status.WRONG_CLUSTER, "wrong id")
    error = world.call(SUBMIT)
    assert isinstance(error, Refused)
    assert error.status == Status.WRONG_CLUSTER
    assert "c1:1: it belongs to another cluster, named 'other'" in str(error)
    assert world.now < 1010
    assert world["c1"].requests == []


def test_a_stale_read_needs_no_primary_and_leaves_a_frozen_one():
    world = World()
    world.call(SUBMIT)
    world["c1"].condition = "frozen"
    started = world.now
    assert world.call(ListJobs(stale=True)) == JobPage(())
    assert world.now - started < 200
    world.kill("c1")
    assert world.call(ListJobs(stale=True)) == JobPage(())
    assert isinstance(world.call(ListJobs()), NoPrimary)


@pytest.mark.parametrize("timeout_ms", [300, 10_000])
def test_a_long_poll_outlasts_the_timeout_and_probes_once_a_second(timeout_ms):
    world = World(timeout_ms=timeout_ms)
    call = world.begin(WaitJobs((1,), 60_000))
    world.run(50_000)
    assert call not in world.results
    assert 45 <= world["c2"].probes <= 51


def test_a_long_poll_moves_to_a_new_primary_with_the_time_that_is_left():
    world = World()
    world.begin(WaitJobs((1,), 60_000))
    world.run(20_000)
    world["c1"].condition = "frozen"
    world.elect("c2", 2)
    world.run(1100)
    (request,) = world["c2"].requests
    assert 38_900 <= request.wait_ms <= 40_000


def test_a_long_poll_fails_a_timeout_after_the_primary_is_lost():
    world = World(timeout_ms=2000)
    call = world.begin(WaitJobs((1,), 60_000))
    world.run(20_500)
    world.kill("c1")
    assert isinstance(world.finish(call), NoPrimary)
    assert world.now == 1000 + 20_500 + 1 + 2000


def test_a_long_poll_that_is_never_answered_fails():
    world = World(timeout_ms=2000)
    assert isinstance(world.call(WaitJobs((1,), 5000)), NoPrimary)
    assert world.now == 1000 + 5000 + 2000
