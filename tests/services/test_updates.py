"""Rolling updates. The rig takes each step from a snapshot, as a new primary would."""

import pytest

from tests.services.rig import CHECKED, WATCH_MS, Rig, definition
from tests.state.machine import USER
from xce.model import limits
from xce.model.errors import Status
from xce.model.service_messages import ServiceAction as Action
from xce.state.service_applying import diff_service


def test_a_diff_says_what_would_become_of_each_instance():
    rig = Rig().running(instances=4)
    rig.apply(b"two", instances=4, only=(1,))
    rig.pass_time(WATCH_MS)

    def diff(*arguments, **fields):
        found = diff_service(rig.state, definition(*arguments, **fields), USER)
        return found.added, found.removed, found.changed, found.unchanged

    assert diff(b"two", 3) == ((), (3,), (0, 2), (1,))
    assert diff(b"one", 6) == ((4, 5), (), (1,), (0, 2, 3))
    assert diff(b"three", 4, only=(0,)) == ((), (), (0,), (1, 2, 3))
    assert diff(name="new") == ((0, 1, 2), (), (), ())


def test_applying_the_same_file_or_only_new_rules_restarts_nothing():
    rig = Rig().running()
    assert not rig.apply().changed
    outcome = rig.apply(rules={"contact": "the web team"})
    assert outcome.changed and not outcome.update and len(rig.state.jobs.rows) == 3
    assert rig.show().rules.contact == "the web team"


def test_each_instance_is_watched_before_the_next_and_only_one_update_runs():
    rig = Rig().running()
    assert rig.apply(b"two").update == 2
    assert rig.apply(b"three").status is Status.CONFLICT
    for done in (1, 2, 3):
        rig.pass_time(WATCH_MS - 1)
        assert rig.words == ["two"] * done + ["one"] * (3 - done)
        assert rig.update_state == "rolling_forward"
        rig.pass_time(1)
    assert rig.update_state == "rolled_forward"


@pytest.mark.parametrize(("strict", "third"), [(True, "one"), (False, "two")])
def test_a_window_slides_and_a_batch_waits_for_its_slowest(strict, third):
    rig = Rig().running(job=CHECKED)
    rig.apply(b"two", job=CHECKED, group_size=2, strict=strict)
    rig.report_health(0)
    rig.pass_time(WATCH_MS)
    assert rig.words == ["two", "two", third]


def test_the_minimum_narrows_a_group():
    rig = Rig().running(job=CHECKED)
    rig.apply(b"two", job=CHECKED, group_size=3, rules={"minimum": 2})
    for at in range(3):
        assert rig.states == ["starting" if each == at else "running" for each in range(3)]
        assert ("minimum" in rig.service.updates[-1].reason) == (at < 2)
        rig.pass_checks()


def test_without_a_health_check_an_instance_counts_once_it_has_stayed_up():
    rig = Rig().running()
    rig.apply(b"two", group_size=3, rules={"minimum": 2})
    assert rig.words == ["two", "one", "one"]
    rig.pass_time(WATCH_MS)
    assert rig.words == ["two", "two", "one"]


def test_what_is_down_is_replaced_first_whatever_the_minimum():
    rig = Rig().running(rules={"minimum": 2})
    rig.crash(2)
    rig.apply(b"two", rules={"minimum": 2})
    assert rig.words == ["one", "one", "two"]


def test_a_bad_version_rolls_back_by_itself_with_its_size_and_rules():
    rig = Rig().running()
    rig.apply(b"bad", instances=4, rules={"contact": "new"})
    rig.pass_time(WATCH_MS)
    assert rig.words == ["bad", "one", "one", "bad"]
    rig.crash(0, exit_code=7)
    assert rig.update_state == "rolling_back"
    rig.pass_time(WATCH_MS)
    update = rig.service.updates[-1]
    assert rig.words == ["one"] * 3 and rig.update_state == "rolled_back"
    assert update.reason == "instance 0 failed: exited with code 7"
    assert [each.text for each in update.events if each.instance == 0] == [
        "going to version 2",
        "failed: exited with code 7",
        "going to version 1",
        "up on version 1",
    ]
    assert rig.show().rules.contact == "" and len(rig.service.versions) == 1


def test_failures_are_allowed_for_each_instance_and_in_total():
    rig = Rig().running()
    rig.apply(b"two", instance_failures=1, total_failures=1, rollback=False)
    for number in (0, 0, 1):
        rig.crash(number)
        rig.pass_time(2000)
        assert rig.update_state == "rolling_forward"
    rig.crash(1)
    rig.pass_time(2000)
    assert rig.update_state == "failed" and rig.words == ["two", "two", "one"]


def test_an_instance_that_never_comes_up_fails():
    rig = Rig().running()
    rig.apply(b"huge", job={"millicpus": 99_000}, start_timeout_ms=5000)
    assert "no worker is large enough" in rig.show().instances[0].reason
    rig.pass_time(5000)
    rig.pass_time(WATCH_MS)
    assert rig.words == ["one"] * 3 and "not up within 5s" in rig.service.updates[-1].reason


def test_a_first_version_that_fails_has_nothing_to_go_back_to_and_is_kept():
    rig = Rig()
    rig.apply()
    rig.crash(0)
    assert rig.update_state == "failed" and rig.states == ["throttled", "running", "running"]
    assert "nothing to roll back to" in rig.control(Action.ROLL_BACK).message


def test_a_rollback_that_fails_goes_on_and_then_says_so():
    rig = Rig().running()
    rig.apply(b"two", group_size=2)
    rig.crash(0)
    rig.crash(0)
    assert rig.update_state == "rolling_back"
    rig.pass_time(WATCH_MS)
    assert rig.update_state == "failed" and rig.words == ["one"] * 3


def test_a_canary_changes_nothing_else_and_is_not_restarted_by_the_rest():
    rig = Rig().running()
    rig.apply(b"two", only=(1,))
    rig.pass_time(WATCH_MS)
    rig.control(Action.SCALE, count=4)
    assert rig.words == ["one", "two", "one", "one"]
    canary = rig.job_of(1).id
    rig.apply(b"two", instances=4, group_size=4)
    assert rig.words == ["two"] * 4 and rig.job_of(1).id == canary


def test_pausing_resuming_aborting_and_rolling_back_are_recorded():
    rig = Rig().running()
    rig.apply(b"two")
    rig.control(Action.PAUSE, message="lunch")
    rig.pass_time(10 * WATCH_MS)
    assert rig.update_state == "paused" and rig.words == ["two", "one", "one"]
    rig.control(Action.RESUME)
    rig.control(Action.ABORT, message="no")
    rig.pass_time(10 * WATCH_MS)
    assert rig.update_state == "aborted" and rig.words == ["two", "two", "one"]
    assert rig.control(Action.RESUME).status is Status.CONFLICT
    rig.control(Action.ROLL_BACK, message="back")
    rig.pass_time(WATCH_MS)
    rig.pass_time(WATCH_MS)
    assert rig.update_state == "rolled_back" and rig.words == ["one"] * 3
    assert [(n.text, n.message) for n in rig.service.updates[-1].events if n.user == "user"] == [
        ("began", ""),
        ("paused", "lunch"),
        ("resumed", ""),
        ("aborted", "no"),
        ("rolling back", "back"),
    ]


def test_an_update_moves_only_within_a_pulse_and_a_rollback_needs_none():
    rig = Rig().running()
    rig.apply(b"two", pulse_ms=WATCH_MS + 5000)
    assert rig.update_state == "awaiting_pulse" and rig.words == ["one"] * 3
    rig.control(Action.PULSE)
    rig.pass_time(WATCH_MS)
    rig.pass_time(5000)
    assert rig.update_state == "awaiting_pulse" and rig.words == ["two", "two", "one"]
    rig.crash(1)
    rig.pass_time(WATCH_MS)
    rig.pass_time(WATCH_MS)
    assert rig.update_state == "rolled_back"


def test_a_removal_is_rolled_back_too():
    rig = Rig().running()
    rig.apply(instances=1)
    assert rig.update_state == "rolled_forward" and rig.words == ["one"]
    rig.control(Action.ROLL_BACK)
    rig.pass_time(WATCH_MS)
    assert rig.words == ["one"] * 3


def test_history_and_versions_are_bounded(monkeypatch):
    monkeypatch.setattr(limits, "UPDATES_KEPT", 3)
    monkeypatch.setattr(limits, "UPDATE_EVENTS_KEPT", 6)
    rig = Rig().running(instances=1)
    for number in range(5):
        rig.apply(b"%d" % number, instances=1, watch_ms=0)
    assert [(n.number, len(n.events)) for n in rig.service.updates] == [(4, 0), (5, 2), (6, 4)]
    assert [each.number for each in rig.service.versions] == [5, 6]
