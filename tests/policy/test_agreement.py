"""On random sites: the ledger takes every proposal, `why` tells the truth, and all work ends."""

import os
import random

import pytest

from tests.policy.rig import Rig
from xce.model.commands import CallOffMaintenance, SetQuota
from xce.model.jobs import Constraint, JobAction, JobState
from xce.model.reasons import Cause
from xce.model.tiers import Quota, Tier
from xce.model.workers import Gate
from xce.policy.explaining import Explainer, waiting_part

SEEDS = range(int(os.environ.get("POLICY_SEEDS", "12")))
SITE = """
[resources.vcs]
shared = 3
[resources.link.instances]
east = { hosts = ["a", "b"], value = 2 }
west = { hosts = ["c"], value = 1 }
[hosts.c]
slots = 3
taints = { spot = "yes" }
[queues.normal]
[queues.top]
priority = 99
[queues.urgent]
priority = 90
preempts = true
[queues.spot]
priority = 10
when_preempted = "requeue"
[queues.slow]
priority = 40
accept_interval = "7m"
preempts = ["spot"]
[queues.day]
run_window = "12:00-12:40 13:00-11:00"
"""
LIMITS = [
    'per = "user"\ncpus = "50%"',
    'per = "host"\njobs = 3',
    'queues = "urgent"\nslots = 4',
    'hosts = ["a", "c"]\nmem = "12G"',
    'per = "user"\nresources = { link = 1, vcs = 2 }',
    'per = "host"\nhosts = ["b", "c"]\nresources = { link = 1 }',
]
CHOICES = {
    "queue": ["normal", "normal", "top", "urgent", "urgent", "spot", "spot", "slow", "day"],
    "cpus": [0.5, 1, 1, 2, 4],
    "mem": ["0", "0", "1G", "5G"],
    "gpus": [0] * 6 + [1],
    "time": ["0", "10m", "1h"],
    "tasks": [1] * 5 + [3, 5, (2, 6)],
    "array": [""] * 6 + ["1-3", "1-4%2"],
    "priority": [0, 0, 1],
    "tier": [Tier.PREEMPTIBLE] * 2 + list(Tier),
    "constraints": [()] * 3 + [(Constraint("host", limit=1),), (Constraint("host", ("a", "c")),)],
    "resources": [None] * 4 + [{"vcs": 2}, {"link": 1}],
    "tolerate": [None, {"spot": ""}],
    "require": [""] * 6
    + ["span[hosts=1]", "span[ptile=2]", "same[ncpus]", "order[-ncpus]", "hname!=a"]
    + ["rusage[vcs=1:mem=6G:duration=5]", "rusage[vcs=3 || link=1]"],
}
LASTING = {Cause.TOO_LARGE, Cause.SELECT, Cause.TAINT, Cause.HOST_NOT_ALLOWED}


def explain_all(rig):
    pending = [waiting_part(rig.state, job) for job in rig.state.jobs.rows.values()]
    pending = [job for job in pending if job.state is JobState.PENDING]
    explainer = Explainer(rig.state, rig.outlook, pending)
    return {job.id: explainer.explain(job) for job in pending}


def plan_and_compare(rig):
    rig.settle()
    for _ in range(10):
        explained = explain_all(rig)
        warned = {job for job in explained if rig.warning(job)}
        command = rig.plan_once()
        started = {each.attempt.job_id for each in command.placements} if command else set()
        for job, explanation in explained.items():
            assert explanation.reason
            assert (explanation.cause is Cause.ABOUT_TO_START) == (job in started), explanation
            assert job not in warned & started
            assert job in warned or explanation.cause not in LASTING, explanation
        if command is None:
            return
    raise AssertionError("the planner does not come to rest")


@pytest.mark.parametrize("seed", SEEDS)
def test_the_planner_the_ledger_and_the_reasons_agree(seed):
    chance = random.Random(seed)
    limits = enumerate(chance.sample(LIMITS, chance.randint(0, 3)))
    rig = Rig(SITE + "".join(f"[limits.l{number}]\n{text}\n" for number, text in limits))
    for name, cpus, gpus in (("a", 4, 0), ("b", 4, 2), ("c", 6, 1)):
        rig.join(name, cpus, "8G", gpus=gpus, first_port=31000, port_count=1)
    for owner in ("ann", "bob"):
        rig.do(SetQuota(Quota(owner, 20_000)))
    for _ in range(24):
        options = {name: chance.choice(values) for name, values in CHOICES.items()}
        user, is_single = chance.choice(["ann", "bob"]), options["tasks"] == 1
        options["ports"] = chance.choice([(), (), ("http",)]) if is_single else ()
        if is_single and not options["array"] and chance.random() < 0.3:
            rig.instances(2, user=user, **options)
        else:
            rig.submit(user, **options)
        running = [job for job in rig.placed() if rig.states(job) == "running"]
        match chance.randrange(10):
            case 0 | 1 | 2 if running:
                rig.finish(chance.choice(running))
            case 3 if running:
                rig.act(JobAction.CANCEL, chance.choice(running))
            case 4 | 5:
                rig.finish_stopping()
            case 6:
                rig.gate(chance.choice([Gate.OPEN, Gate.CLOSED]), chance.choice("abc"))
            case 7:
                rig.use({job: chance.choice([0, 0, 2]) for job in running})
            case 8:
                rig.maintain(chance.choice("abc"), "90m")
        rig.advance("3m")
        plan_and_compare(rig)

    rig.gate(Gate.OPEN, "all")
    rig.attempt(CallOffMaintenance("all"))
    is_busy = True
    while is_busy:
        rig.advance("10m")
        rig.plan()
        rig.finish_stopping()
        running = [job for job in rig.placed() if rig.states(job) == "running"]
        rig.finish(*running)
        is_busy = bool(running or rig.plan() or rig.stopping())
    assert rig.placed() == []
    assert [each for job, each in explain_all(rig).items() if not rig.warning(job)] == []
