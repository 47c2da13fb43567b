"""Grouping, blockers, estimates and warnings. Each feature's file has the wording of its cause."""

import re
from pathlib import Path

import pytest

from tests.policy.rig import Rig
from xce.model.jobs import JobAction
from xce.model.reasons import Cause
from xce.model.workers import Gate
from xce.policy import diagnosis, forecast, wording


def test_the_guide_has_a_row_for_each_cause():
    page = (Path(__file__).parents[2] / "docs" / "scheduling.md").read_text()
    section = page.partition("## Why a job waits")[2].partition("\n## ")[0]
    assert re.findall(r"(?m)^\| `(\w+)` \|", section) == [cause.name.lower() for cause in Cause]


def test_the_reason_follows_a_job_through_its_life():
    rig = Rig()
    job = rig.submit(hold=True)
    assert rig.reason(job) == "HELD: held by ann"
    rig.act(JobAction.RELEASE, job)
    assert rig.reason(job) == "NO_WORKERS: no worker has joined"
    rig.join("a")
    rig.expire("a")
    assert rig.reason(job) == "HOST_UNAVAILABLE: no worker is available"
    rig.join("a")
    assert rig.reason(job) == "ABOUT_TO_START: about to be placed"
    rig.plan()
    assert rig.reason(job) == "NONE: "


def test_hosts_are_grouped_by_reason_the_nearest_to_taking_the_job_first():
    site = '[hosts.spot]\ntaints = { spot = "yes" }\n[hosts.apart]\npools = ["x"]'
    rig, busy = Rig(site), [f"n{number:02}" for number in range(12)]
    for name in busy:
        rig.join(name, mem="4G")
        rig.run(mem="2G" if name == "n07" else "3G", require=f"hname=={name}")
    rig.join("tiny", mem="1G")
    for name in ("spot", "apart", "shut", "silent", "old"):
        rig.join(name)
    rig.gate(Gate.CLOSED, "shut")
    rig.expire("silent")
    explanation = rig.why(rig.submit(mem="3G", require="hname!=old"))
    assert explanation.reason == "waiting for resources: 3G of memory wanted, at most 2G free"
    assert [(each.cause, wording.on_hosts(each)) for each in explanation.hosts] == [
        (Cause.RESOURCES, "12 hosts: 3G of memory wanted, at most 2G free"),
        (Cause.HOST_CLOSED, "shut: closed by root"),
        (Cause.HOST_UNAVAILABLE, "silent: unavailable"),
        (Cause.TOO_LARGE, "tiny: 3G of memory wanted, at most 1G on one"),
        (Cause.SELECT, "old: select[hname!=old] is false"),
        (Cause.TAINT, "spot: the taint spot=yes is not tolerated"),
        (Cause.HOST_NOT_ALLOWED, "apart: not in a pool of queue normal"),
    ]
    assert explanation.hosts[0].hosts == tuple(busy[: wording.HOSTS_NAMED])
    assert explanation.blockers == (8,)


def test_blockers_hold_what_is_wanted_the_first_to_end_first_and_are_bounded():
    rig = Rig("[resources.vcs]\nshared = 12", a=16)
    rig.run(time="1s")
    holders = [rig.run(resources={"vcs": 1}, time=f"{20 - each}m") for each in range(12)]
    explanation = rig.why(rig.submit(resources={"vcs": 1}))
    assert list(explanation.blockers) == holders[::-1][: diagnosis.BLOCKERS]


def test_a_job_behind_others_like_it_is_told_which_is_next_and_its_own_start():
    rig = Rig(a=1)
    rig.run(time="1h")
    rig.advance("15m")
    _, second = rig.submit_many(2, time="30m")
    assert rig.reason(second).endswith("1 CPU wanted, at most 0 free (job 2 is next)")
    assert rig.minutes_until_start(second) == 75


def test_an_estimate_counts_time_spent_suspended_and_is_absent_while_that_lasts():
    rig = Rig(a=1)
    running, waiting = rig.run(time="1h"), rig.submit()
    rig.act(JobAction.SUSPEND, running)
    rig.advance("20m")
    assert rig.minutes_until_start(waiting) is None
    rig.act(JobAction.RESUME, running)
    assert rig.minutes_until_start(waiting) == 60


def test_an_estimate_gives_up_on_a_job_that_is_too_far_back():
    rig = Rig(a=1)
    rig.submit(array="1-1000", time="1m")
    rig.plan()
    assert rig.minutes_until_start(f"1.{forecast.PASSES}") == forecast.PASSES - 1
    assert rig.minutes_until_start(f"1.{forecast.PASSES + 1}") is None


SITE = """
[resources.vcs]
shared = 2
[hosts.g]
pools = ["gpu"]
[hosts.t]
taints = { spot = "yes" }
[queues.normal]
[queues.nowhere]
hosts = ["gone"]
[limits.small]
projects = ["small"]
cpus = 1
"""
OTHERS = "; t: the taint spot=yes is not tolerated; g: not in a pool of queue normal"


def site_with_a_choice():
    rig = Rig(SITE, a=4, t=8)
    rig.join("g", gpus=1)
    return rig


@pytest.mark.parametrize(
    ("options", "cause", "warning"),
    [
        ({"cpus": 5}, "TOO_LARGE", "a: 5 CPUs wanted, at most 4 on one" + OTHERS),
        ({"gpus": 1}, "TOO_LARGE", "a: 1 GPU wanted, at most 0 on one" + OTHERS),
        ({"resources": {"vcs": 3}}, "TOO_LARGE", "a: 3 vcs wanted, at most 2 in all" + OTHERS),
        ({"require": "ncpus>4"}, "SELECT", "a: select[ncpus>4] is false" + OTHERS),
        ({"tasks": 5}, "TOO_LARGE", "5 tasks wanted, and its hosts hold at most 4"),
        (
            {"cpus": 2, "project": "small"},
            "LIMIT",
            "a: 2 CPUs wanted, and limit small leaves 1" + OTHERS,
        ),
        ({"tasks": 2, "project": "small"}, "LIMIT", "2 CPUs wanted, and limit small leaves 1"),
        (
            {"queue": "nowhere"},
            "HOST_NOT_ALLOWED",
            "2 hosts: not a host of queue nowhere; g: not in a pool of queue nowhere",
        ),
    ],
)
def test_a_job_that_no_host_could_ever_run_gets_a_warning(options, cause, warning):
    rig = site_with_a_choice()
    job = rig.submit(**options)
    assert (rig.warning(job), rig.why(job).cause.name, rig.plan()) == (warning, cause, {})


@pytest.mark.parametrize(
    ("options", "cause", "ending"),
    [
        ({"resources": {"vsc": 1}}, "TOO_LARGE", "'vsc': did you mean 'vcs'?"),
        ({"require": "rusage[zzz=1 || yyy=1]"}, "TOO_LARGE", "'zzz'"),
        ({"require": "!absent && hnmae==a"}, "SELECT", "'hnmae': did you mean 'hname'?"),
    ],
)
def test_a_name_that_no_host_has_is_called_that_and_not_a_shortage(options, cause, ending):
    rig = site_with_a_choice()
    job, text = rig.submit(**options), f"no host has a resource or label {ending}"
    assert (rig.warning(job), rig.reason(job)) == (text, f"{cause}: {text}")


@pytest.mark.parametrize("require", ["hname==absent", "rusage[absent=1 || vcs=3]"])
def test_a_name_that_is_not_the_whole_cause_is_not_blamed(require):
    rig = site_with_a_choice()
    assert rig.warning(rig.submit(require=require)).startswith("a: ")


def test_no_warning_is_given_for_what_waiting_can_change():
    rig = site_with_a_choice()
    rig.run(cpus=4, resources={"vcs": 2})
    rig.gate(Gate.CLOSED, "a")
    rig.expire("a")
    job = rig.submit(cpus=4, resources={"vcs": 2}, require="select[r1m<1] rusage[tmp=1G]")
    assert rig.warning(job) == ""


def test_the_reason_does_not_deny_a_large_host_that_the_job_may_not_use():
    rig = site_with_a_choice()
    assert rig.reason(rig.submit(cpus=8)) == (
        "TOO_LARGE: no worker that it may use is large enough: 8 CPUs wanted, at most 4 on one"
    )
    rig = Rig(a=4)
    assert rig.reason(rig.submit(cpus=8)) == (
        "TOO_LARGE: no worker is large enough: 8 CPUs wanted, at most 4 on one"
    )
    rig = Rig('[hosts.all]\ntaints = { spot = "yes" }', a=4)
    assert rig.reason(rig.submit()) == (
        "TAINT: no host can take it (a: the taint spot=yes is not tolerated)"
    )
