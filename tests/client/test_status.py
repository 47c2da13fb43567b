"""The survey of all controllers, and the health that is read from it."""

import pytest

from tests.client.scripted import CREDENTIALS, MEMBERS, World, status_of
from xce.client.core.survey import SURVEY_MS, Survey
from xce.client.health import summarise
from xce.model.errors import Refusal, Status
from xce.model.views import ControllerRole, MemberView


def surveyed(addresses=("c1:1", "c2:1", "c3:1"), **changes):
    """Each keyword gives a controller a condition or a status."""
    world = World(core=Survey(addresses, CREDENTIALS, SURVEY_MS))
    for name, change in changes.items():
        setattr(world[name], "condition" if isinstance(change, str) else "probe_answer", change)
    result = world.call(None)
    assert world.links == {}
    return (summarise(result, 0) if isinstance(result, list) else result), world.now - 1000


def test_it_finds_the_members_from_one_address_and_ends_once_all_have_answered():
    status, took_ms = surveyed(["c2:1"])
    assert (status.cluster, status.primary, status.health, took_ms) == ("lab", "c1", 0, 8)
    assert [(each.name, each.role) for each in status.controllers] == [
        ("c1", "primary"),
        ("c2", "standby"),
        ("c3", "standby"),
    ]


def test_a_hung_controller_is_reported_in_time():
    status, took_ms = surveyed(c3="frozen")
    assert took_ms < 1200
    third = status.to_json()["controllers"][2]
    assert (third["name"], third["reachable"], third["error"]) == ("c3", False, "no answer")


@pytest.mark.parametrize(
    ("changes", "primary", "health"),
    [
        ({"c2": "dead"}, "c1", 1),
        ({"c2": "foreign"}, "c1", 1),
        ({"c2": status_of("c2", "c1", fenced=True)}, "c1", 1),
        ({"c2": status_of("c2", "c1", role=ControllerRole.LEARNER)}, "c1", 1),
        ({"c2": status_of("c2", "")}, "c1", 1),
        ({"c2": status_of("c2", "c2", 2), "c3": status_of("c3", "c2", 2)}, "c2", 1),
        ({"c2": "dead", "c3": status_of("c3", "c2", 2)}, None, 2),
        ({"c1": status_of("c1", "c1", fenced=True)}, None, 2),
        ({"c1": "dead"}, None, 2),
        ({"c1": "dead", "c2": "dead", "c3": "frozen"}, None, 2),
    ],
)
def test_health(changes, primary, health):
    status, _ = surveyed(**changes)
    assert (status.primary, status.health) == (primary, health)
    assert [each.address for each in status.controllers] == ["c1:1", "c2:1", "c3:1"]


def test_a_member_that_has_no_vote_yet_degrades_the_cluster():
    members = (*MEMBERS[:2], MemberView("c3", "c3:1", False))
    assert surveyed(c1=status_of("c1", "c1", members=members))[0].health == 1


@pytest.mark.parametrize("removed", ["dead", status_of("c3", "", 9)])
def test_a_removed_controller_is_left_out(removed):
    status, _ = surveyed(c1=status_of("c1", "c1", members=MEMBERS[:2]), c3=removed)
    assert ([each.name for each in status.controllers], status.health) == (["c1", "c2"], 0)


def test_a_controller_with_two_addresses_is_listed_once():
    status, _ = surveyed(["c1:99"])
    assert [each.address for each in status.controllers] == ["c1:1", "c2:1", "c3:1"]


def test_skew_is_measured_from_the_middle_of_the_round_trip():
    status, _ = surveyed(c2=status_of("c2", "c1", time_ms=1003 + 250))
    assert status.controllers[1].clock_skew_ms == 250


def test_wrong_credentials_are_an_error_and_not_an_outage():
    error, took_ms = surveyed(c1="frozen", c2=Refusal(Status.UNAUTHENTICATED, "unknown token"))
    assert (error.status, took_ms) == (Status.UNAUTHENTICATED, 4)
    assert surveyed(c1="foreign", c2="foreign", c3="foreign")[0].status == Status.WRONG_CLUSTER
