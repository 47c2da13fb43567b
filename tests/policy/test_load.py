import pytest

from tests.policy.rig import Rig
from xce.model.jobs import JobAction

SITE = """
[hosts.all]
thresholds = { r1m = "1/2" }
[queues.normal]
[queues.low]
priority = 1
thresholds = { mem = "100M/10M" }
"""


def loaded():
    rig = Rig(SITE, a=8)
    rig.report("a", r1m=0, mem=1000)
    return rig


@pytest.mark.parametrize(
    ("readings", "started", "text"),
    [
        ({"r1m": 1, "mem": 100}, [1, 2], ""),
        ({"r1m": 1.01, "mem": 100}, [], "r1m is above its threshold of 1"),
        ({"r1m": 1, "mem": 99}, [1], "mem is below its threshold of 100"),
        ({"r1m": 0}, [1], "mem has a threshold, and no reading"),
    ],
)
def test_a_threshold_of_the_host_or_the_queue_holds_jobs_back(readings, started, text):
    rig = Rig(SITE, a=4)
    rig.report("a", **readings)
    rig.submit()
    low = rig.submit(queue="low")
    assert rig.starts() == started
    assert rig.reason(low) == (f"LOAD: no host can take it (a: {text})" if text else "NONE: ")


def test_no_job_starts_where_it_would_be_suspended_at_once():
    rig = Rig('[hosts.a]\nthresholds = { ut = "/0.9" }', a=4, b=1)
    rig.report("a", ut=0.95)
    job = rig.submit()
    assert rig.plan() == {job: "b"}


def test_each_report_suspends_one_job_the_least_valued_first_and_resumes_in_reverse():
    rig = loaded()
    low, old, new, favoured = rig.run(queue="low"), rig.run(), rig.run(), rig.run(priority=1)
    assert rig.regulate("a", r1m=2, mem=1000) is None
    for suspended in ([low], [low, new], [low, old, new]):
        assert rig.regulate("a", r1m=2.5, mem=1000) == "r1m on a is 2.5, and its threshold 2"
        assert rig.suspended() == suspended
    suspended_for = "SUSPENDED: suspended for its host's load"
    assert rig.reason(low) == f"{suspended_for} (r1m on a is 2.5, and its threshold 1)"
    assert rig.regulate("a", r1m=2.5, mem=1000) is None, "the last one is spared"
    assert rig.regulate("a", r1m=1.5, mem=1000) is None, "between the thresholds, nothing changes"
    for suspended in ([low, new], [low], []):
        rig.regulate("a", r1m=1, mem=1000)
        assert rig.suspended() == suspended
    assert rig.states(favoured) == "running"


def test_a_queues_threshold_suspends_only_its_own_jobs():
    rig = loaded()
    normal, low = rig.run(), rig.run(queue="low")
    for _ in range(2):
        rig.regulate("a", r1m=0, mem=5, ls=1)
    assert rig.states(normal, low) == "running suspended"


def test_a_lone_job_yields_to_someone_who_is_logged_in_or_to_a_sites_own_index():
    rig = loaded()
    job = rig.run()
    rig.regulate("a", r1m=9, ls=1)
    assert rig.suspended() == [job]

    site = '[resources.heat]\nscript = "t"\nhigh_is_good = false\n[hosts.a.thresholds]\n'
    rig = Rig(site + 'heat = "60/80"', a=1)
    rig.report("a", heat=50)
    job = rig.run()
    assert rig.regulate("a", heat=81) == "heat on a is 81, and its threshold 80"
    assert rig.regulate("a") is None, "with no reading it stays as it is"
    rig.regulate("a", heat=60)
    assert rig.states(job) == "running"


def test_a_parallel_job_resumes_only_when_all_its_hosts_allow():
    rig = Rig(SITE, a=1, b=1)
    for host in "ab":
        rig.report(host, r1m=0)
    job = rig.run(tasks=2)
    rig.regulate("b", r1m=3, ls=1)
    rig.regulate("a", r1m=0)
    assert rig.suspended() == [job]
    rig.regulate("b", r1m=0)
    assert rig.suspended() == []


def test_low_load_does_not_undo_a_users_suspension():
    rig = loaded()
    job = rig.run()
    rig.regulate("a", r1m=9, ls=1)
    rig.act(JobAction.SUSPEND, job)
    rig.regulate("a", r1m=0)
    assert rig.reason(job) == "SUSPENDED: suspended by hand"
