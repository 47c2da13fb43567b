from tests.policy.rig import MINUTE, START, Rig
from xce.model.commands import SubmitJob, SwitchQueue
from xce.model.identity import Identity, Role
from xce.model.jobs import JobSpec
from xce.model.site_messages import QueueAction


def test_a_queue_uses_only_its_hosts_through_nested_groups_with_exclusions():
    site = """
    [host_groups]
    nodes = ["n*", "!n2"]
    usable = ["nodes", "x", "!n3"]
    [queues.normal]
    hosts = ["usable"]
    """
    rig = Rig(site, n1=1, n2=1, n3=1, x=1, y=1)
    rig.submit_many(5)
    assert rig.plan() == {1: "n1", 2: "x"}


def test_a_queue_takes_only_its_users_through_nested_groups_with_exclusions():
    rig = Rig("""
    [user_groups]
    verify = ["carol", "dave"]
    design = ["ann", "verify", "!dave"]
    [queues.normal]
    users = ["design"]
    """)
    command = SubmitJob(JobSpec((b"true",)))
    for user in ("ann", "bob", "carol", "dave"):
        rig.attempt(command, Identity(user, Role.USER))
    assert [job.user for job in rig.state.jobs.rows.values()] == ["ann", "carol"]


def test_a_queue_uses_only_the_hosts_in_its_pools():
    site = """
    [hosts.g]
    pools = ["gpu"]
    [hosts.both]
    pools = ["gpu", "default"]
    [queues.normal]
    [queues.gpu]
    pools = ["gpu"]
    """
    for queue, hosts in (("normal", ["both", "plain"]), ("gpu", ["both", "g"])):
        rig = Rig(site, g=1, both=1, plain=1)
        rig.submit_many(3, queue=queue)
        assert list(rig.plan().values()) == hosts


def test_the_selects_of_queue_and_job_both_apply_and_the_jobs_amounts_win():
    rig = Rig('[queues.normal]\nrequire = "select[ncpus>=4] rusage[mem=8G]"', a=2, b=4, c=8)
    rig.submit_many(3, require="hname!=c")
    assert rig.plan() == {1: "b", 2: "b"}
    rig.submit_many(5, require="hname==c rusage[mem=4G]")
    assert rig.plan() == {4: "c", 5: "c", 6: "c", 7: "c"}


def test_an_accept_interval_spaces_a_queues_starts_on_each_host():
    rig = Rig('[queues.normal]\naccept_interval = "1m"\n[queues.other]\npriority = 1', a=4, b=4)
    rig.submit_many(5)
    other = rig.submit(queue="other")
    assert rig.plan() == {1: "a", 2: "b", other: "a"}
    assert rig.wake_ms == START + MINUTE
    assert rig.reason(3) == (
        "ACCEPT_INTERVAL: no host can take it (2 hosts: within the accept interval of queue normal)"
    )
    assert [rig.minutes_until_start(job) for job in (3, 4, 5)] == [1, 1, 2]
    rig.advance("59999ms")
    assert rig.plan() == {}
    rig.advance("1ms")
    assert rig.plan() == {3: "b", 4: "a"}


def test_a_job_waits_for_the_later_of_the_scheduling_delay_and_its_begin_time():
    rig = Rig('[queues.normal]\nschedule_delay = "1m"', a=4)
    delayed, late = rig.submit(begin_ms=START + 1), rig.submit(begin_ms=START + 5 * MINUTE)
    assert rig.reason(delayed) == (
        "BEGIN_TIME: waiting until 2027-01-04T12:01:00Z, for the scheduling delay of queue normal"
    )
    assert rig.reason(late) == "BEGIN_TIME: waiting until 2027-01-04T12:05:00Z, for its begin time"
    assert rig.minutes_until_start(late) == 5
    for step, started in (("59999ms", []), ("1ms", [delayed]), ("3m", []), ("1m", [late])):
        rig.advance(step)
        assert rig.starts() == started


def test_a_queues_default_and_maximum_times_are_what_plans_count_on():
    site = """
    [queues.normal]
    default_time = "10m"
    max_time = "1h"
    [queues.long]
    max_time = "2h"
    """
    rig = Rig(site, a=1)
    rig.run()
    jobs = [rig.submit(queue="long"), rig.submit(time="1h"), rig.submit()]
    assert [rig.minutes_until_start(job) for job in jobs] == [10, 130, 190]


def test_an_inactive_queue_starts_nothing_and_keeps_no_place():
    rig = Rig("[queues.normal]\n[queues.high]\npriority = 90\nactive = false", a=2)
    high = rig.submit(queue="high")
    rig.run()
    assert rig.reason(high) == "QUEUE_INACTIVE: queue high is inactive"
    rig.finish(rig.run())
    rig.do(SwitchQueue(QueueAction.ACTIVATE, "high", ""))
    assert rig.starts() == [high]


def test_an_operators_switch_stands_until_the_file_changes_that_key():
    rig = Rig(a=1)
    job = rig.submit()
    rig.do(SwitchQueue(QueueAction.INACTIVATE, "normal", "disk repair"))
    rig.configure("[queues.normal]\npriority = 5")
    assert rig.reason(job) == "QUEUE_INACTIVE: queue normal is inactive (set by root: disk repair)"
    rig.configure("[queues.normal]\nactive = false")
    rig.configure("[queues.normal]\nactive = true")
    assert rig.starts() == [job]


def test_a_closed_queue_still_starts_the_jobs_that_it_has():
    rig = Rig(a=1)
    job = rig.submit()
    rig.do(SwitchQueue(QueueAction.CLOSE, "normal", ""))
    assert rig.starts() == [job]


def test_exit_codes_requeue_after_a_pause_and_some_exclude_the_host():
    site = "[queues.normal]\nrequeue_exit_codes = [3]\nrequeue_elsewhere_exit_codes = [4]"
    rig = Rig(site, a=2, b=1)
    job = rig.run()
    rig.finish(job, code=3)
    assert rig.reason(job).endswith("for a pause after attempt 1 (exited with code 3)")
    for pause, host in (("500ms", "a"), ("1s", "b")):
        rig.advance(pause)
        assert rig.plan() == {job: host}
        rig.finish(job, code=4)
    rig.advance("2s")
    assert rig.plan() == {}
    assert rig.reason(job) == (
        "HOST_NOT_ALLOWED: no host can take it "
        "(2 hosts: it exited there with a code that excludes the host)"
    )
