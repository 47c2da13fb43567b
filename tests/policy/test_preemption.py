import itertools
import random

import pytest

from tests.policy.rig import Rig
from xce.model.jobs import JobAction
from xce.policy import forecast, placement
from xce.policy.preemption import HOSTS_CONSIDERED

SITE = """
[resources.vcs]
shared = 4
[queues.top]
priority = 99
[queues.urgent]
priority = 90
preempts = ["all", "!spared"]
[queues.normal]
[queues.idle]
priority = 1
[queues.spot]
when_preempted = "requeue"
[queues.safe]
when_preempted = "never"
[queues.spared]
"""


def test_a_suspended_job_gives_up_its_cpus_and_gets_them_back_before_its_queues_others():
    rig = Rig(SITE, a=2)
    victim = rig.run(cpus=2)
    urgent, other = rig.submit(queue="urgent"), rig.submit(priority=9)
    assert (rig.starts(), rig.suspended()) == ([urgent], [victim])
    assert rig.reason(victim) == "SUSPENDED: suspended for a job of a higher queue or tier"
    assert (rig.why(victim).blockers, rig.why(other).blockers) == ((urgent,), (victim,))
    rig.finish(urgent)
    assert (rig.starts(), rig.suspended()) == ([victim], [])


def test_a_requeued_job_ends_before_the_other_starts_and_nobody_else_takes_the_room():
    rig = Rig(SITE, a=3)
    victim = rig.run(queue="spot", cpus=2)
    urgent, other = rig.submit(queue="urgent", cpus=3), rig.submit()
    assert (rig.plan(), rig.stopping()) == ({}, [victim])
    assert rig.reason(urgent) == "PREEMPTING: waiting for the jobs that make room for it to end"
    assert rig.why(urgent).blockers == (victim,)
    rig.finish_stopping()
    assert rig.starts() == [urgent]
    rig.finish(urgent)
    assert (rig.starts(), rig.job(victim).retries_used) == ([victim, other], 0)


@pytest.mark.parametrize("queue", ["top", "urgent", "safe", "spared"])
def test_only_lower_queues_that_are_named_and_allow_it_are_preempted(queue):
    rig = Rig(SITE, a=1)
    rig.run(queue=queue)
    rig.submit(queue="urgent", priority=9)
    assert (rig.plan(), rig.suspended(), rig.stopping()) == ({}, [], [])


@pytest.mark.parametrize("need", [{"mem": "10G"}, {"gpus": 1}, {"resources": {"vcs": 3}}], ids=str)
@pytest.mark.parametrize("queue", ["normal", "spot"])
def test_only_requeueing_frees_memory_gpus_and_licences(queue, need):
    rig = Rig(SITE)
    rig.join("a", 1, gpus=1)
    holder = rig.run(queue=queue, **need)
    rig.submit(queue="urgent", **need)
    assert (rig.plan(), rig.suspended()) == ({}, [])
    assert rig.stopping() == [holder] * (queue == "spot")


def test_a_licence_is_taken_from_a_job_on_another_host():
    rig = Rig(SITE, a=1, b=1)
    holder = rig.run(queue="spot", resources={"vcs": 4})
    urgent = rig.submit(queue="urgent", resources={"vcs": 1}, require="hname==b")
    assert (rig.plan(), rig.stopping()) == ({}, [holder])
    rig.finish_stopping()
    assert rig.plan() == {urgent: "b"}


def test_nobody_is_preempted_if_there_is_room_or_if_it_would_not_be_enough():
    rig = Rig(SITE, a=3, b=1)
    rig.run(queue="safe")
    rig.run(cpus=2)
    rig.submit(queue="urgent", cpus=3)
    fits = rig.submit(queue="urgent")
    assert (rig.plan(), rig.suspended()) == ({fits: "b"}, [])


def test_victims_are_of_the_lowest_queue_then_priority_then_the_latest_to_start():
    rig, jobs = Rig(SITE, a=2, b=2), []
    for options in ({"queue": "idle", "priority": 9}, {"priority": -1}, {}, {}):
        jobs.append(rig.run(**options))
        rig.advance("1m")
    for suspended in ([1], [1, 2], [1, 2, 4], jobs):
        rig.run(queue="urgent")
        assert rig.suspended() == suspended


def test_a_job_that_is_already_ending_spares_a_victim():
    rig = Rig(SITE, a=2)
    cancelled, _ = rig.run(), rig.run()
    rig.act(JobAction.CANCEL, cancelled)
    urgent = rig.submit(queue="urgent")
    assert (rig.plan(), rig.suspended(), rig.why(urgent).blockers) == ({}, [], (cancelled,))


def test_those_to_be_suspended_run_on_until_those_to_be_requeued_are_gone():
    rig = Rig(SITE, a=4)
    suspended, requeued = rig.run(queue="idle"), rig.run(queue="spot", priority=-1)
    _, second = rig.run(queue="spot"), rig.run(queue="spot")
    urgent = [rig.submit(queue="urgent", cpus=2), rig.submit(queue="urgent")]
    assert (rig.plan(), rig.suspended(), rig.stopping()) == ({}, [], [requeued, second])
    rig.finish_stopping()
    assert (rig.starts(), rig.suspended()) == (urgent, [suspended])


@pytest.mark.parametrize("queue", ["normal", "spot"])
@pytest.mark.parametrize(
    ("site", "array"),
    [
        (SITE, "1-4%1"),
        (SITE + '[limits.one]\nqueues = "urgent"\njobs = 1', "1-4"),
        (SITE.replace("priority = 90", 'priority = 90\naccept_interval = "1h"'), "1-4"),
    ],
    ids=["cap", "limit", "interval"],
)
def test_no_victim_is_taken_for_a_job_that_could_not_start_anyway(site, array, queue):
    rig = Rig(site, a=4)
    jobs = [rig.run(queue=queue) for _ in range(4)]
    rig.submit(queue="urgent", array=array)
    rig.plan()
    assert rig.suspended() + rig.stopping() == jobs[-1:]


@pytest.mark.parametrize("queue", ["normal", "spot"])
def test_preemption_does_not_take_the_place_that_is_held_for_a_higher_job(queue):
    rig = Rig(SITE, a=2)
    rig.run(queue=queue, cpus=2, time="1h")
    top, urgent = rig.submit(queue="top", cpus=2), rig.submit(queue="urgent", time="2h")
    assert (rig.plan(), rig.suspended(), rig.stopping()) == ({}, [], [])
    assert [rig.minutes_until_start(job) for job in (top, urgent)] == [60, None]


def test_preemption_takes_what_a_held_place_does_not_count_on():
    rig = Rig(SITE, a=4)
    rig.run(queue="safe", cpus=2, time="1h")
    victims = [rig.run(), rig.run()]
    rig.submit(queue="top", cpus=2)
    urgent = rig.submit_many(2, queue="urgent")
    assert (rig.starts(), rig.suspended()) == (urgent, victims)


def test_a_suspended_job_resumes_in_a_held_place_if_the_holder_waits_for_its_memory():
    rig = Rig(SITE, a=2)
    victim = rig.run(cpus=2, mem="10G")
    first = rig.run(queue="urgent", cpus=2)
    second = rig.submit(queue="urgent", cpus=2, mem="10G")
    rig.finish(first)
    assert rig.starts() == [victim]
    rig.finish(victim)
    assert rig.starts() == [second]


def test_a_suspended_job_that_its_host_has_become_too_small_for_does_not_block_it():
    rig = Rig(SITE, a=4)
    victim = rig.run(cpus=4)
    rig.finish(rig.run(queue="urgent"))
    rig.join("a", 2)
    other = rig.submit()
    assert (rig.starts(), rig.suspended()) == ([other], [victim])


def test_the_one_large_host_is_found_among_many_small_ones_with_victims():
    rig = Rig(SITE, **{f"small{number}": 1 for number in range(HOSTS_CONSIDERED + 10)}, z=2)
    victim = rig.run(cpus=2)
    rig.submit(array=f"1-{HOSTS_CONSIDERED + 10}")
    rig.plan()
    rig.run(queue="urgent", cpus=2)
    assert rig.suspended() == [victim]


def test_an_estimate_knows_that_victims_end_at_once_and_bounds_its_search(monkeypatch):
    rig = Rig(SITE, a=1)
    rig.run(queue="spot", time="10h")
    rig.submit(queue="urgent", time="1h")
    second = rig.submit(queue="urgent")
    assert rig.minutes_until_start(second) == 60
    monkeypatch.setattr(forecast, "STEPS", 1)
    assert rig.minutes_until_start(second) is None


@pytest.mark.parametrize("seed", range(120))
def test_the_victims_are_as_few_as_trying_every_set_finds(seed):
    chance, rig = random.Random(seed), Rig(SITE, a=8, b=8)
    for _ in range(10):
        queue = chance.choice(["normal", "spot", "spot", "safe"])
        job = rig.submit(queue=queue, cpus=chance.randint(1, 3), mem=f"{chance.randint(1, 5)}G")
        if job not in rig.plan():
            rig.act(JobAction.CANCEL, job)
    running = [rig.job(each) for each in rig.placed()]
    tasks = chance.choice([1, 1, 2, 3])
    cpus, gigabytes = chance.randint(2, 8 // tasks + 1), chance.randint(1, 12 // tasks)

    def fits_without(victims):
        room = 0
        for host in "ab":
            jobs = [job for job in running if job.attempts[-1].worker == host]
            free_cpus = 8 - sum(job.spec.millicpus for job in jobs if job not in victims) // 1000
            kept = [job for job in jobs if job not in victims or job.spec.queue != "spot"]
            free_memory = 16 - sum(job.spec.memory_bytes >> 30 for job in kept)
            room += min(free_cpus // cpus, free_memory // gigabytes)
        return room >= tasks

    candidates = [job for job in running if job.spec.queue != "safe"]
    sets = (each for size in range(11) for each in itertools.combinations(candidates, size))
    fewest = next(filter(fits_without, sets), None)

    urgent = rig.submit(queue="urgent", cpus=cpus, mem=f"{gigabytes}G", tasks=tasks)
    rig.plan()
    requeued = rig.stopping()
    rig.finish_stopping()
    rig.plan()
    assert rig.states(urgent) == ("pending" if fewest is None else "running")
    assert len(requeued + rig.suspended() + rig.stopping()) == len(fewest or ())


def test_an_estimate_knows_that_a_suspended_job_gets_its_cpus_back_first():
    rig = Rig(SITE, a=1)
    rig.run()
    rig.submit(queue="urgent", time="1h")
    assert rig.minutes_until_start(rig.submit()) is None


def test_the_last_host_of_a_ptile_needs_room_only_for_the_remainder():
    rig = Rig(SITE, a=2, b=1)
    rig.submit_many(3)
    rig.plan()
    urgent = rig.run(queue="urgent", tasks=3, require="span[ptile=2]")
    assert (rig.suspended(), rig.hosts_of(urgent)) == ([1, 2, 3], "a*2 b")


def test_requeueing_frees_what_rusage_holds_for_a_duration():
    rig = Rig(SITE, a=2)
    holder = rig.run(queue="spot", require="rusage[vcs=4:duration=1h]")
    rig.submit(queue="urgent", resources={"vcs": 1})
    assert (rig.plan(), rig.stopping()) == ({}, [holder])


def test_one_pass_searches_a_bounded_number_of_hosts_and_later_passes_go_on(monkeypatch):
    monkeypatch.setattr(placement, "PREEMPTION_HOSTS", 4)
    for queue in ("normal", "spot"):
        rig = Rig(SITE, a=2, b=2)
        rig.submit_many(4, queue=queue)
        rig.plan()
        urgent = rig.submit_many(4, queue="urgent")
        rig.plan_once()
        assert len(rig.suspended() + rig.stopping()) == 2
        for _ in range(2):
            rig.plan()
            rig.finish_stopping()
        rig.plan()
        assert rig.states(*urgent) == "running running running running"
