"""Instances are kept running, scaled, restarted and stopped."""

import pytest

from tests.services.rig import CHECKED, WATCH_MS, Rig, definition
from tests.state.machine import ADMIN, OTHER_USER, USER
from xce.controller.core.starts import start_of
from xce.model.commands import (
    Forget,
    PutService,
    SetQuota,
    SwitchQueue,
)
from xce.model.errors import Status
from xce.model.identity import Identity, Role
from xce.model.jobs import JobAction, JobState, OnPartition
from xce.model.service_messages import ServiceAction as Action
from xce.model.site_messages import QueueAction
from xce.model.tiers import Quota, Tier
from xce.model.values import Label

OPERATOR = Identity("operator", Role.OPERATOR)


def test_each_instance_is_a_job_that_knows_its_number_and_ports():
    links = (Label("page", "http://{host}:{port.http}/{instance}"),)
    job = {"ports": ("http", "admin"), "environment": b"URL={host}:{port.admin} ${host}\0"}
    rig = Rig(hosts=1).running(b"-p{port.http}-{instance}-{other}", job=job, rules={"links": links})
    shown = rig.show().instances
    assert len({port.amount for each in shown for port in each.ports}) == 6
    http, admin = (port.amount for port in shown[2].ports)
    assert shown[2].links == (Label("page", f"http://w1:{http}/2"),)
    spec = start_of(rig.state, rig.job_of(2), None, 1, "journal").spec
    assert (spec.name, spec.arguments) == ("web.2", (b"-p%d-2-{other}" % http,))
    assert set(spec.environment.decode().split("\0")) >= {
        f"URL=w1:{admin} ${{host}}",
        f"XCE_PORT_HTTP={http}",
        "XCE_SERVICE=user/prod/web",
        "XCE_INSTANCE=2",
    }


def test_a_flapping_instance_waits_longer_each_time_until_it_has_been_stable():
    rig = Rig().running(rules={"longest_delay_ms": 4000})
    for delay_ms in (1000, 2000, 4000, 4000):
        rig.crash(1, exit_code=3)
        rig.pass_time(delay_ms - 1)
        assert rig.states == ["running", "throttled", "running"]
        assert "exited with code 3" in rig.show().instances[1].reason
        rig.pass_time(1)
        assert rig.states == ["running"] * 3
    rig.pass_time(60_000)
    rig.crash(1, exit_code=0)
    assert rig.states == ["running"] * 3 and rig.show().instances[1].restarts == 5
    rig.crash(1)
    assert rig.show().instances[1].since_ms == rig.time_ms + 1000


def test_an_unhealthy_instance_is_replaced():
    rig = Rig().running(job=CHECKED)
    old = rig.job_of(0).id
    rig.report_health(0, healthy=False, problem="connection refused")
    assert rig.job(old).state is JobState.FAILED and "connection refused" in rig.job(old).reason
    rig.pass_time(1000)
    assert rig.states == ["starting", "running", "running"]


def test_scaling_adds_and_removes_the_highest_numbers():
    rig = Rig().running(rules={"minimum": 1})
    first = rig.job_of(0).id
    rig.control(Action.SCALE, count=5)
    assert rig.states == ["running"] * 5
    rig.control(Action.SCALE, count=2)
    assert len(rig.states) == len(rig.state.ledger.claims) == 2 and rig.job_of(0).id == first
    assert "minimum of 1" in rig.control(Action.SCALE, count=1).message


def test_an_instance_that_is_wanted_again_starts_only_once_its_old_job_has_gone():
    rig = Rig().running()
    rig.obeys = False
    rig.control(Action.SCALE, count=2)
    rig.control(Action.SCALE, count=3)
    assert rig.states[2] == "stopping" and len(rig.state.jobs.rows) == 3
    rig.obeys = True
    rig.pass_time(0)
    assert rig.states == ["running"] * 3


def test_a_restart_takes_one_at_a_time_and_a_stop_lasts():
    rig = Rig().running(job=CHECKED)
    rig.control(Action.RESTART)
    for at in range(3):
        assert rig.states == ["starting" if each == at else "running" for each in range(3)]
        rig.pass_checks()
    rig.control(Action.STOP, 0, 2)
    rig.pass_time(10**6)
    assert rig.states == ["stopped", "running", "stopped"]
    rig.control(Action.RESTART, 2)
    assert rig.states == ["stopped", "running", "starting"]
    assert rig.control(Action.STOP, 7).status is Status.NOT_FOUND
    rig.control(Action.REMOVE)
    assert not rig.state.services.rows and not rig.state.ledger.claims


def test_a_closed_queue_is_the_reason_and_holds_only_for_as_long_as_it_is_closed():
    rig = Rig().running()
    rig.do(SwitchQueue(QueueAction.CLOSE, "normal", "audit"))
    rig.crash(0)
    rig.pass_time(1000)
    assert "queue normal is closed" in rig.show().instances[0].reason
    rig.do(SwitchQueue(QueueAction.OPEN, "normal", ""))
    rig.pass_time(0)
    assert rig.states == ["running"] * 3


def test_a_queue_gives_no_default_time_and_stays_while_a_service_names_it():
    rig = Rig(settings='[queues.normal]\ndefault = true\n[queues.web]\ndefault_time = "1h"')
    rig.running(job={"queue": "web"})
    assert rig.job_of(0).spec.time_limit_ms == 0
    rig.control(Action.STOP)
    assert "service user/prod/web" in rig.configure("").message


def test_its_jobs_cannot_be_made_to_differ_or_to_run_twice():
    rig = Rig().running()
    job_id = rig.job_of(0).id
    assert "service's instance" in rig.modify(job_id, priority=1).message
    rig.finish(job_id, 1)
    rig.do(Forget((job_id,)))
    assert "xce service restart" in rig.act(JobAction.REQUEUE, job_id).message
    rig.pass_time(0)
    assert rig.states[0] == "throttled"
    rig.do(Forget((job_id,)))
    assert rig.job(job_id) is None


@pytest.mark.parametrize("policy", OnPartition)
def test_only_the_policy_replace_lets_a_successor_start_beside_a_silent_copy(policy):
    rig = Rig().running(instances=1, job={"on_partition": policy})
    rig.obeys, (host,) = False, rig.hosts
    rig.control(Action.RESTART)
    rig.silence(host)
    assert rig.states == ["running" if policy is OnPartition.REPLACE else "unknown"]


@pytest.mark.parametrize("policy", OnPartition)
def test_killing_a_silent_copy_that_must_never_run_twice_takes_force(policy):
    rig = Rig().running(instances=1, job={"on_partition": policy})
    rig.obeys, job_id = False, rig.job_of(0).id
    rig.silence(*rig.hosts)
    assert ("`xce kill 1`" in rig.show().instances[0].reason) == (policy is OnPartition.WAIT)
    rig.act(JobAction.CANCEL, job_id)
    rig.pass_time(0)
    assert rig.states == ["unknown" if policy is OnPartition.STOP else "running"]
    rig.act(JobAction.FORCE_END, job_id, author=ADMIN)
    rig.pass_time(0)
    assert rig.states == ["running"]


def test_names_are_the_askers_own_first_and_only_owners_and_operators_control():
    rig = Rig().running()
    refusal = rig.control(Action.STOP, name="user/prod/web", author=OTHER_USER)
    assert refusal.status is Status.FORBIDDEN
    assert "give that full name" in rig.control(Action.REMOVE, author=ADMIN).message
    rig.apply(author=OTHER_USER)
    assert rig.control(Action.STOP, author=OTHER_USER).name == "other/prod/web"
    assert "more than one" in rig.control(Action.STOP, author=OPERATOR).message
    assert rig.states == ["running"] * 3
    rig.control(Action.STOP, name="user/prod/web", author=OPERATOR)
    assert rig.states == ["stopped"] * 3
    assert rig.control(Action.STOP, name="eb").status is Status.NOT_FOUND


def test_only_an_admin_starts_what_runs_as_root():
    rig, plain_root, name = Rig(), Identity("root", Role.USER), "root/prod/web"
    rig.apply(author=ADMIN)
    assert rig.job_of(0).may_be_root
    assert rig.apply(b"two", author=plain_root).status is Status.FORBIDDEN
    assert rig.control(Action.STOP, author=plain_root).status is Status.FORBIDDEN
    assert rig.control(Action.STOP, name=name, author=OPERATOR).changed
    assert rig.control(Action.RESTART, name=name, author=OPERATOR).status is Status.FORBIDDEN


def test_an_owners_preferred_services_must_fit_the_quota_together():
    rig, preferred = Rig(), {"tier": Tier.PREFERRED}
    assert "has none" in rig.apply(job=preferred).message
    assert "has none" in rig.offer(**preferred).message
    rig.do(SetQuota(Quota("user", millicpus=4000)))
    rig.running(job=preferred)
    assert "would need 5 CPUs" in rig.apply(name="api", instances=2, job=preferred).message
    assert "would need 5 CPUs" in rig.control(Action.SCALE, count=5).message
    assert rig.apply(name="api", instances=1, job=preferred).update == 1
    assert [use.millicpus for use in rig.state.ledger.holdings.of("user")] == [4000]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"name": "a/b"}, "can't be a service name"),
        ({"instances": 1001}, "from 0 to 1000"),
        ({"rules": {"minimum": 3}}, "more instances than the minimum"),
        ({"word": b"{port.http}"}, "names no port"),
        ({"word": b"x" * 70_000}, "the limit is 65536"),
        ({"job": {"retries": 1}}, "can't have `retries`"),
        ({"job": {"queue": "none"}}, "there is no queue"),
        ({"rules": {"links": (Label("x", "javascript:x"),)}}, "must start with http"),
        ({"rules": {"first_delay_ms": 600_000}}, "more than `longest_delay`, 5m"),
        ({"group_size": 0}, "group size"),
        ({"only": (5,)}, "no instance 5"),
    ],
)
def test_a_bad_definition_is_refused_and_leaves_nothing(fields, said):
    rig = Rig()
    assert said in rig.do(PutService(definition(**fields)), USER).message
    assert not rig.state.services.rows and not rig.state.services.last_id


def test_a_restore_brings_services_back_stopped():
    rig = Rig().running()
    rig.do(SetQuota(Quota("user", gpus=1)))
    rig.apply(b"two")
    backup = rig.back_up()
    rig.control(Action.REMOVE)
    rig.do(SetQuota(Quota("user"), remove=True))
    rig.stage(*backup)
    rig.commit()
    rig.pass_time(WATCH_MS)
    assert rig.states == ["stopped"] * 3 and rig.update_state == "aborted"
    assert {job.state for job in rig.state.jobs.rows.values()} == {JobState.CANCELLED}
    assert rig.state.ledger.granted == {"user": Quota("user", gpus=1)}
    rig.control(Action.RESTART)
    assert rig.words == ["two", "one", "one"]
