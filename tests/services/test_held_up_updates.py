"""Updates that meet silent workers, closed queues, late crashes and rules that no longer fit."""

import pytest

from tests.services.rig import WATCH_MS, Rig
from xce.model.commands import SwitchQueue
from xce.model.jobs import JobAction
from xce.model.service_messages import ServiceAction as Action
from xce.model.site_messages import QueueAction


def reason(rig):
    return rig.service.updates[-1].reason


def test_an_instance_counts_for_nothing_until_its_worker_is_heard():
    rig = Rig().running(rules={"minimum": 2}, job={"millicpus": 4000})
    rig.unheard = {rig.hosts[1]}
    rig.apply(b"two", rules={"minimum": 2})
    assert rig.words == ["one"] * 3 and "minimum" in reason(rig)
    rig.unheard = set()
    rig.pass_time(100)
    rig.unheard = {rig.hosts[0]}
    rig.pass_time(2 * WATCH_MS)
    assert rig.words == ["two", "one", "one"]
    rig.crash(0)
    assert rig.update_state == "rolling_back"


@pytest.mark.parametrize(("allowed", "state"), [(0, "rolling_back"), (1, "rolling_forward")])
def test_a_crash_after_the_watch_counts_while_the_update_lasts(allowed, state):
    rig = Rig().running()
    rig.apply(b"two", instance_failures=allowed)
    rig.pass_time(WATCH_MS)
    rig.crash(0)
    assert rig.update_state == state


def test_an_aborted_version_does_not_spread_and_its_rules_do_not_hold():
    rig = Rig().running()
    rig.apply(b"bad", instances=10, rules={"minimum": 8}, pulse_ms=5000)
    rig.control(Action.ABORT)
    rig.control(Action.SCALE, count=4)
    assert rig.words == ["one"] * 4


@pytest.mark.parametrize("mishap", ["silent", "suspended"])
def test_what_befalls_an_instance_that_was_up_is_no_failure_to_start(mishap):
    rig = Rig().running(instances=1)
    rig.apply(b"two", instances=1, start_timeout_ms=1000)
    rig.pass_time(2000)
    if mishap == "silent":
        rig.silence(*rig.hosts)
    else:
        rig.act(JobAction.SUSPEND, rig.job_of(0).id)
    rig.pass_time(WATCH_MS)
    assert rig.update_state == "rolling_forward" and reason(rig).endswith(f"is {mishap}")


def test_an_instance_on_a_silent_worker_is_left_for_last():
    rig = Rig().running(job={"millicpus": 4000})
    rig.silence(rig.hosts[0])
    rig.apply(b"two")
    rig.pass_time(WATCH_MS)
    assert rig.words == ["one", "two", "two"]


def test_nothing_is_stopped_while_no_job_can_be_made():
    rig = Rig().running()
    rig.apply(b"two", pulse_ms=60_000)
    rig.do(SwitchQueue(QueueAction.CLOSE, "normal", "audit"))
    rig.control(Action.PULSE)
    assert rig.states == ["running"] * 3 and "queue normal is closed" in reason(rig)
    rig.do(SwitchQueue(QueueAction.OPEN, "normal", ""))
    rig.pass_time(0)
    assert rig.words == ["two", "one", "one"] and not reason(rig)


def test_a_minimum_that_the_size_cannot_exceed_holds_nothing_up_for_ever():
    rig = Rig().running(instances=4, rules={"minimum": 2})
    shrinking = rig.apply(instances=2, rules={"minimum": 1}, only=(2, 3))
    assert "more instances than the minimum" in shrinking.message
    rig.apply(instances=0, rules={"minimum": 2})
    assert rig.update_state == "rolled_forward" and not rig.states


def test_a_long_watch_is_only_for_the_new_version():
    rig = Rig().running(rules={"minimum": 2})
    rig.apply(b"two", only=(0,), watch_ms=3_600_000)
    assert rig.words == ["two", "one", "one"]
