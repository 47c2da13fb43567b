import random

import pytest

from tests.policy.rig import MINUTE, Rig
from xce.policy.holding import HOSTS_CONSIDERED
from xce.policy.placement import PLACES_HELD

KEPT = "RESERVED: waiting behind a job that goes first: {} wanted, and what is free is kept for job"


def test_only_jobs_that_end_in_time_use_a_held_place():
    rig = Rig(a=4)
    running = rig.run(cpus=2, time="1h")
    wide = rig.submit(cpus=4, time="1h")
    endless, too_long, in_time = rig.submit(), rig.submit(time="3600001ms"), rig.submit(time="1h")
    assert rig.starts() == [in_time]
    assert rig.reason(too_long) == f"{KEPT.format('1 CPU')} {wide}"
    assert rig.why(endless).blockers == (wide,)
    assert [rig.minutes_until_start(job) for job in (wide, endless)] == [60, 120]
    rig.advance("1h")
    rig.finish(running, in_time)
    assert rig.starts() == [wide]


def test_any_job_may_use_what_the_waiting_one_will_not_need():
    rig = Rig(a=8)
    rig.run(cpus=4, time="1h")
    rig.submit(cpus=6)
    small = rig.submit_many(4)
    assert rig.starts() == small[:2]


def test_the_place_is_on_the_host_that_comes_free_first():
    rig = Rig(a=4, b=4)
    rig.run(cpus=1, time="2h")
    rig.run(cpus=3, time="1h")
    rig.submit(cpus=4)
    rig.submit_many(4)
    assert rig.plan() == {4: "a", 5: "a", 6: "a"}


def test_nothing_is_backfilled_while_the_start_is_unknown():
    rig = Rig(a=4)
    rig.run()
    wide, _ = rig.submit(cpus=4), rig.submit(time="1s")
    assert (rig.plan(), rig.minutes_until_start(wide)) == ({}, None)


@pytest.mark.parametrize(
    ("site", "wide"),
    [("[queues.normal]\nhold_place = false", {"cpus": 4}), ("", {"cpus": 5}), ("", {"tasks": 5})],
)
def test_no_place_is_held_if_the_queue_says_so_or_the_job_could_never_run(site, wide):
    rig = Rig(site, a=4)
    rig.run()
    rig.submit(**wide)
    small = rig.submit_many(3)
    assert rig.starts() == small


def test_a_job_that_waits_for_licences_keeps_those_and_no_host():
    rig = Rig("[resources.vcs]\nshared = 2", a=4)
    rig.run(resources={"vcs": 1})
    wide = rig.submit(cpus=3, resources={"vcs": 2})
    licensed, plain = rig.submit(resources={"vcs": 1}), rig.submit()
    assert rig.starts() == [plain]
    assert rig.reason(licensed) == f"{KEPT.format('1 vcs')} {wide}"


def test_places_are_held_for_a_bounded_number_of_shapes():
    hosts = [f"h{number:02}" for number in range(PLACES_HELD + 1)]
    rig = Rig(**dict.fromkeys(hosts, 2))
    for _ in hosts:
        rig.run()
    for number in range(len(hosts)):
        rig.submit(cpus=2, time=f"{number + 1}m")
    rig.submit_many(2)
    assert list(rig.plan().values()) == hosts[-1:]


def test_the_one_large_host_is_held_among_many_emptier_small_ones():
    rig = Rig()
    rig.join("large", 2, "64G")
    rig.run()
    for number in range(HOSTS_CONSIDERED + 10):
        rig.join(f"small{number}", 2, "1G")
    rig.submit(cpus=2, mem="32G")
    rig.submit(mem="2G")
    assert rig.plan() == {}


def test_a_job_that_its_run_window_would_suspend_does_not_end_in_time():
    rig = Rig('[queues.normal]\n[queues.day]\npriority = 1\nrun_window = "8:00-12:30"', a=4)
    rig.run(time="1h")
    rig.submit(cpus=4)
    rig.submit(queue="day", time="31m")
    in_time = rig.submit(queue="day", time="30m")
    assert rig.starts() == [in_time]


def test_a_place_may_be_used_until_an_accept_interval_is_over():
    rig = Rig('[queues.normal]\naccept_interval = "10m"\n[queues.low]\npriority = 1', a=2)
    rig.run()
    rig.submit()
    rig.submit(queue="low", time="11m")
    in_time = rig.submit(queue="low", time="10m")
    assert rig.starts() == [in_time]


WIDE = [{"cpus": 4}, {"mem": "16G"}, {"tasks": 7}, {"tasks": 6, "require": "span[ptile=3]"}]


@pytest.mark.parametrize("wide", [*WIDE, {"resources": {"vcs": 8}}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_a_stream_of_jobs_without_time_limits_does_not_starve_a_wide_one(seed, wide):
    chance, rig = random.Random(seed), Rig("[resources.vcs]\nshared = 8", a=4, b=4)
    small = {"mem": "1G", "resources": {"vcs": 1}}
    rig.submit_many(8, **small)
    rig.plan()
    job = rig.submit(**wide)
    rig.submit(array="1-1000", **small)
    ended = 0
    while job not in rig.plan():
        # Two turns in three end the oldest job, so the first eight are gone within twelve.
        oldest = min(rig.placed(), key=lambda each: rig.job(each).attempts[-1].started_ms)
        rig.finish(oldest if ended % 3 else chance.choice(rig.placed()))
        rig.advance("1m")
        ended += 1
        assert ended <= 12


@pytest.mark.parametrize("seed", range(24))
def test_backfill_never_delays_the_first_job_beyond_its_estimate(seed):
    chance, rig = random.Random(seed), Rig(a=4, b=4, c=4)

    def submit_small():
        time = f"{chance.randint(1, 30)}m"
        rig.submit(cpus=chance.randint(1, 2), mem=f"{chance.randint(1, 4)}G", time=time)

    def end_of(job):
        return job.attempts[-1].started_ms + job.spec.time_limit_ms

    for _ in range(6):
        submit_small()
    rig.plan()
    wide = rig.submit(priority=1, **WIDE[seed % len(WIDE)])
    promised_ms = rig.why(wide).estimated_start_ms or rig.now_ms
    while wide not in rig.plan():
        assert rig.now_ms < promised_ms
        rig.now_ms += MINUTE
        rig.finish(*(each for each in rig.placed() if end_of(rig.job(each)) <= rig.now_ms))
        submit_small()
    assert rig.now_ms == promised_ms
