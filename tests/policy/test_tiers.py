"""Preferred jobs and their quotas, and revocable jobs on idle CPUs."""

import itertools
import random

import pytest

from tests.policy.rig import Rig
from xce.model import commands
from xce.model.claims import IDLE_CPU
from xce.model.jobs import JobAction
from xce.model.reasons import Cause
from xce.model.tiers import Quota, Tier
from xce.policy.books import Books
from xce.policy.cpu_use import PEAK_REPORTS
from xce.policy.outlook import Readings
from xce.policy.revocation import revocable_victims

PREFERRED, REVOCABLE = Tier.PREFERRED, Tier.REVOCABLE
SITE = """
[queues.normal]
default = true
[queues.spot]
when_preempted = "requeue"
[queues.safe]
when_preempted = "never"
[queues.low]
priority = 1
[queues.urgent]
priority = 90
preempts = true
"""


def with_quota(config=SITE, millicpus=100_000, **cpus_by_host):
    rig = Rig(config, **cpus_by_host)
    rig.do(commands.SetQuota(Quota("ann", millicpus)))
    return rig


def test_preferred_jobs_keep_within_their_owners_quota_and_preempt_nobody_for_it():
    rig = with_quota(millicpus=3000, a=6)
    other = rig.run("bob")
    first, second = rig.submit_many(2, cpus=2, tier=PREFERRED)
    plain = rig.submit(cpus=3)
    assert (rig.starts(), rig.suspended()) == ([first, plain], [])
    assert rig.reason(second) == (
        "LIMIT: held back by a limit: 2 CPUs wanted, and ann's quota for preferred jobs leaves 1 "
        "(see `xce quota show`)"
    )
    assert rig.why(second).blockers == (first,)
    rig.do(commands.SetQuota(Quota("ann"), remove=True))
    rig.finish(first, other)
    assert rig.starts() == [] and "quota for preferred jobs leaves 0" in rig.reason(second)


def test_a_preferred_job_needs_no_quota_on_its_owners_dedicated_host():
    rig = Rig('[hosts.a]\ndedicated = "ann"', a=2)
    rig.run(tier=PREFERRED, dedicated=True)


def test_the_line_has_preferred_jobs_first_in_their_queue_and_revocable_ones_last_of_all():
    rig = with_quota(a=8)
    revocable = rig.submit(queue="urgent", tier=REVOCABLE, priority=9)
    low = rig.submit(queue="low", tier=PREFERRED)
    plain = rig.submit(priority=10**9)
    preferred = rig.submit(queue="spot", tier=PREFERRED, priority=-(10**9))
    urgent = rig.submit(queue="urgent")
    assert rig.starts() == [urgent, preferred, plain, low, revocable]


@pytest.mark.parametrize(
    ("victim", "state"),
    [
        ({"queue": "normal"}, "suspended"),
        ({"queue": "low"}, "suspended"),
        ({"queue": "spot", "priority": 9}, "pending"),
        ({"queue": "safe"}, "running"),
        ({"queue": "urgent"}, "running"),
        ({"queue": "low", "tier": PREFERRED}, "running"),
    ],
)
def test_a_preferred_job_preempts_as_the_victims_queue_says(victim, state):
    rig = with_quota(a=1)
    job = rig.run(**victim)
    preferred = rig.submit(tier=PREFERRED)
    rig.plan()
    rig.finish_stopping()
    rig.plan()
    assert rig.states(job, preferred) == f"{state} {'pending' if state == 'running' else 'running'}"
    assert state != "suspended" or rig.why(job).blockers == (preferred,)


def test_no_queue_preempts_a_preferred_job_or_for_a_revocable_one():
    rig = with_quota(a=1, b=1)
    rig.run(queue="low", tier=PREFERRED)
    rig.run(queue="low", mem="16G")
    rig.submit(queue="urgent", require="hname==a")
    rig.submit(queue="urgent", tier=REVOCABLE)
    assert (rig.plan(), rig.suspended(), rig.stopping()) == ({}, [], [])


def test_an_instance_is_requeued_where_a_job_would_be_suspended():
    rig = Rig(SITE, a=1)
    (instance,) = rig.instances(1)
    rig.plan()
    rig.submit(queue="urgent")
    assert (rig.plan(), rig.suspended(), rig.stopping()) == ({}, [], [instance])


def test_an_instance_preempts_where_no_maintenance_will_move_it():
    rig = with_quota(a=1, b=1)
    on_a, _ = rig.run(), rig.run(priority=-1)
    rig.maintain("b", "1h")
    rig.instances(1, tier=PREFERRED)
    assert (list(rig.plan().values()), rig.suspended()) == (["a"], [on_a])


def test_a_revocable_job_takes_claimed_cpus_once_they_are_seen_to_be_idle():
    rig = Rig(a=4)
    firm, first, second = rig.submit(cpus=4), *rig.submit_many(2, cpus=2, tier=REVOCABLE)
    assert rig.starts() == [firm]
    assert rig.reason(first).endswith("2 idle CPUs wanted, at most 0 free")
    assert (rig.why(first).blockers, rig.warning(first)) == ((firm,), "")
    rig.use({firm: 0.55}, reports=1)
    assert rig.starts() == [], "one report gives no rate"
    rig.use({firm: 0.55}, reports=1)
    assert rig.starts() == [first]
    assert rig.reason(second).endswith("2 idle CPUs wanted, at most 1.5 free")
    rig.finish(firm)
    assert rig.starts() == [second]
    assert "5 idle CPUs wanted, at most 4" in rig.warning(rig.submit(cpus=5, tier=REVOCABLE))


def test_revocable_jobs_go_to_the_idlest_host_and_keep_no_firm_job_from_its_cpus():
    rig = Rig(a=4, b=3)
    on_a, on_b = rig.run(cpus=3), rig.run(cpus=3)
    rig.use({on_a: 3, on_b: 0})
    rig.submit_many(5, tier=REVOCABLE)
    assert list(rig.plan().values()) == ["b", "b", "a", "b"]
    assert (rig.hosts_of(rig.run()), rig.stopping()) == ("a", [])


def test_a_limit_on_cpus_counts_idle_ones():
    rig = Rig('[limits.each]\nper = "user"\ncpus = 3', a=8)
    rig.run()
    _, second = rig.submit_many(2, cpus=1.5, tier=REVOCABLE)
    assert len(rig.starts()) == 1 and rig.why(second).limit == "each"


@pytest.mark.parametrize("need", [{"mem": "10G"}, {"gpus": 1}, {"ports": ("http",)}, {}])
def test_any_firmer_job_evicts_a_revocable_one_that_has_what_it_needs(need):
    rig = Rig(SITE + ("" if need else "[hosts.a]\nslots = 1"))
    rig.join("a", gpus=1, first_port=31000, port_count=1)
    revocable = rig.run(queue="safe", tier=REVOCABLE, **need)
    firm = rig.submit(queue="low", **need)
    assert (rig.plan(), rig.stopping()) == ({}, [revocable])
    assert (rig.why(firm).cause, rig.why(firm).blockers) == (Cause.PREEMPTING, (revocable,))
    rig.finish_stopping()
    assert (rig.starts(), rig.states(revocable)) == ([firm], "pending")


def test_no_revocable_job_is_evicted_for_a_job_that_also_lacks_cpus():
    rig = Rig(a=2)
    revocable, running = rig.run(tier=REVOCABLE, mem="10G"), rig.run(time="1h")
    large = rig.submit(cpus=2, mem="10G")
    short, _ = rig.submit(time="1h"), rig.submit(time="2h", cpus=0.5)
    assert (rig.starts(), rig.stopping()) == ([short], [])
    assert rig.minutes_until_start(large) == 60
    rig.finish(running, short)
    assert (rig.starts(), rig.stopping()) == ([], [revocable])


def test_two_revocable_jobs_go_before_one_firm_job():
    rig = Rig(SITE, a=8)
    rig.run(queue="spot", mem="8G")
    revocable = [rig.run(tier=REVOCABLE, mem="4G") for _ in range(2)]
    rig.submit(queue="urgent", mem="8G")
    assert (rig.plan(), rig.stopping()) == ({}, revocable)


def test_a_preempted_job_takes_its_slot_back_from_a_revocable_one():
    rig = Rig(SITE + "[hosts.a]\nslots = 1", a=1)
    victim, urgent = rig.run(), rig.run(queue="urgent")
    rig.act(JobAction.SUSPEND, victim)
    rig.finish(urgent)
    revocable = rig.run(tier=REVOCABLE)
    rig.act(JobAction.RESUME, victim)
    assert (rig.plan(), rig.stopping()) == ({}, [revocable])
    rig.finish_stopping()
    assert rig.starts() == [victim]


def test_firm_jobs_get_their_cpus_back_and_the_evicted_stay_away_for_a_while():
    rig = Rig(a=4)
    firm = rig.run(cpus=4)
    rig.use({firm: 0})
    _, middle, newest = (rig.run(tier=REVOCABLE) for _ in range(3))
    assert rig.use({firm: 1.09}) == []
    assert rig.use({firm: 4}, reports=1) + rig.use({firm: 0}) == [], "one burst is let pass"
    assert rig.use({firm: 2.5}, reports=5) == [newest, middle]
    rig.finish_stopping()
    for _ in range(PEAK_REPORTS - 1):
        assert (rig.use({firm: 0}, reports=1), rig.starts()) == ([], [])
    rig.use({firm: 0}, reports=PEAK_REPORTS + 1)
    assert rig.starts() == [middle, newest]


def test_nothing_is_evicted_on_a_guess_as_after_a_failover():
    rig = Rig(a=2)
    revocable, firm = rig.run(cpus=2, tier=REVOCABLE), rig.run(cpus=2)
    assert rig.use({firm: 0}) == []
    rig.readings = Readings()
    assert rig.use({revocable: 2}) + rig.use({firm: 0}) == []
    assert rig.use({firm: 2}) == [revocable]


@pytest.mark.parametrize("seed", range(5))
def test_the_fewest_are_evicted_and_of_those_the_newest(seed):
    chance, rig = random.Random(seed), Rig(a=32)
    sizes = [chance.randint(1, 5) for _ in range(6)]
    cpus = {rig.run(cpus=size, tier=REVOCABLE): size for size in sizes}
    newest_first = sorted(cpus, reverse=True)
    sets = [each for size in range(1, 7) for each in itertools.combinations(newest_first, size)]
    for wanted in range(1, sum(sizes) + 2):
        best = next((each for each in sets if sum(map(cpus.get, each)) >= wanted), ())
        victims = revocable_victims(Books(rig.state, rig.outlook), ("a", IDLE_CPU), wanted * 1000)
        assert tuple(each.attempt.job_id for each in victims) == best
