import itertools
from collections import Counter

import pytest

from tests.policy.rig import Rig

KINDS = {"user": "users", "queue": "queues", "project": "projects", "host": "hosts"}
VALUES = {"user": ("ann", "bob"), "queue": ("normal", "other"), "project": "pq", "host": "ab"}
MIXES = [mix for size in range(5) for mix in itertools.combinations(KINDS, size)]
ACCOUNTS = [dict(zip(KINDS, each, strict=True)) for each in itertools.product(*VALUES.values())]


def started_under(limit):
    """Two jobs for each user, queue, project and host. Return the accounts of those that start."""
    rig = Rig(f"[queues.normal]\n[queues.other]\n[limits.cap]\njobs = 1\n{limit}", a=99, b=99)
    accounts = {}
    for each in ACCOUNTS * 2:
        options = {"queue": each["queue"], "project": each["project"]}
        accounts[rig.submit(each["user"], require=f"hname=={each['host']}", **options)] = each
    return [accounts[job] for job in rig.plan()]


@pytest.mark.parametrize("mix", MIXES, ids="-".join)
def test_a_limit_for_each_of_any_mix_counts_each_apart(mix):
    started = started_under(f"per = {list(mix)}")
    counts = Counter(tuple(account[kind] for kind in mix) for account in started)
    assert counts == dict.fromkeys(itertools.product(*(VALUES[kind] for kind in mix)), 1)


@pytest.mark.parametrize("mix", MIXES, ids="-".join)
def test_a_limit_on_any_mix_counts_only_the_jobs_that_match_all_of_it(mix):
    started = started_under("\n".join(f'{KINDS[kind]} = ["{VALUES[kind][0]}"]' for kind in mix))
    matches = Counter(all(each[kind] == VALUES[kind][0] for kind in mix) for each in started)
    assert (matches[True], matches[False]) == (1, 32 - 32 // 2 ** len(mix))


@pytest.mark.parametrize(
    ("cap", "count", "text"),
    [
        ("cpus = 2.75", 5, "0.5 CPUs wanted, and limit cap leaves 0.25"),
        ('cpus = "25%"', 8, "0.5 CPUs wanted, and limit cap leaves 0"),
        ('mem = "3G"', 3, "1G of memory wanted, and limit cap leaves 0B"),
        ('mem = "12.5%"', 4, "1G of memory wanted, and limit cap leaves 0B"),
        ("gpus = 2", 2, "1 GPU wanted, and limit cap leaves 0"),
        ('gpus = "20%"', 3, "1 GPU wanted, and limit cap leaves 0"),
        ("slots = 6", 6, "1 slot wanted, and limit cap leaves 0"),
        ('slots = "25%"', 4, "1 slot wanted, and limit cap leaves 0"),
        ("jobs = 0", 0, "1 job wanted, and limit cap leaves 0"),
        ("resources = { vcs = 5 }", 2, "2 vcs wanted, and limit cap leaves 1"),
        ('resources = { vcs = "15%" }', 3, "2 vcs wanted, and limit cap leaves 0"),
        ('gpus = "25%"\nper = "host"', 4, "1 GPU wanted, and limit cap on each host leaves 0"),
        ('cpus = "25%"\nper = "user"', 8, "0.5 CPUs wanted, and limit cap for user ann leaves 0"),
    ],
)
def test_any_resource_is_capped_by_a_number_or_a_percentage(cap, count, text):
    rig = Rig(f"[resources.vcs]\nshared = 40\n[limits.cap]\n{cap}")
    for host in "ab":
        rig.join(host, 8, gpus=8)
    jobs = rig.submit_many(10, cpus=0.5, mem="1G", gpus=1, resources={"vcs": 2})
    assert rig.starts() == jobs[:count]
    explanation = rig.why(jobs[count])
    assert rig.reason(jobs[count]) == f"LIMIT: held back by a limit: {text}"
    assert explanation.limit == "cap"
    assert bool(explanation.blockers) == bool(count) and set(explanation.blockers) <= set(jobs)


def test_a_percentage_follows_the_hosts_that_the_limit_covers():
    rig = Rig('[limits.half]\nhosts = ["n*"]\ncpus = "50%"', n1=4, other=1)
    rig.submit_many(9)
    assert Counter(rig.plan().values()) == {"n1": 2, "other": 1}
    rig.join("n2", 4)
    assert rig.plan() == {4: "n2", 5: "n2"}


def test_a_group_shares_one_cap_and_its_excluded_member_has_none():
    site = """
    [user_groups]
    team = ["ann", "bob", "cy", "!cy"]
    [limits.team]
    users = "team"
    jobs = 2
    """
    rig = Rig(site, a=8)
    for user in ("ann", "bob", "bob", "cy", "cy", "ann"):
        rig.submit(user)
    assert sorted(rig.starts()) == [1, 2, 4, 5]
    assert sorted(rig.why(3).blockers) == [1, 2]


def test_a_job_that_a_limit_holds_back_keeps_no_place():
    rig = Rig('[limits.each]\nper = "user"\ncpus = 3', a=4)
    rig.run(cpus=2)
    rig.submit(cpus=3, priority=1)
    others = rig.submit_many(2, "bob")
    assert rig.starts() == others


def test_a_lowered_limit_stops_no_job_and_admits_none_until_they_fit():
    rig = Rig(a=8)
    jobs = [rig.run() for _ in range(3)]
    rig.configure("[limits.cap]\njobs = 2")
    waiting = rig.submit()
    rig.finish(jobs[0])
    assert (rig.plan(), rig.stopping()) == ({}, [])
    rig.finish(jobs[1])
    assert rig.starts() == [waiting]


def test_a_limit_counts_a_parallel_jobs_tasks_on_all_its_hosts():
    rig = Rig("[limits.cap]\nslots = 5\njobs = 2", a=2, b=2, c=2, d=2)
    first = rig.submit(tasks=(2, 8))
    assert rig.plan() == {first: "a*2 b*2 c"}
    rig.finish(first)
    single = rig.run()
    wide = rig.submit(tasks=5)
    assert rig.reason(wide) == "LIMIT: held back by a limit: 5 slots wanted, and limit cap leaves 4"
    assert rig.why(wide).blockers == (single,)


@pytest.mark.parametrize(("cap", "placed"), [(1, {}), (2, {1: "a b"})])
def test_a_job_that_spans_two_instances_is_charged_for_both(cap, placed):
    site = f"""
    [resources.link.instances]
    east = {{ hosts = "a", value = 1 }}
    west = {{ hosts = "b", value = 1 }}
    [limits.cap]
    resources = {{ link = {cap} }}
    """
    rig = Rig(site, a=1, b=1)
    rig.submit(tasks=2, resources={"link": 1})
    assert rig.plan() == placed


def test_a_job_keeps_to_one_instance_if_a_limit_allows_no_more():
    site = """
    [resources.link.instances]
    east = { hosts = "e*", value = 1 }
    west = { hosts = "w", value = 1 }
    [limits.cap]
    resources = { link = 1 }
    """
    rig = Rig(site, w=3, e1=2, e2=2)
    job = rig.submit(tasks=4, resources={"link": 1})
    assert rig.plan() == {job: "e1*2 e2*2"}
