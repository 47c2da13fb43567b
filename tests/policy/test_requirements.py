"""`select`, `order` and `rusage`. `span` and `same` are with the parallel jobs."""

import pytest

from tests.policy.rig import Rig

SITE = """
[resources.vcs]
shared = 1
[resources.octave]
shared = 1
[hosts.b]
cpu_factor = 2
model = "epyc"
[hosts.c]
cpu_factor = 0.5
type = "arm"
resources = { scratch = 10 }
"""


def three_hosts():
    rig = Rig(SITE)
    rig.join("a", 4, "8G", type="x86", labels={"cuda": "9.2"})
    rig.join("b", 3, "16G", type="x86", labels={"cuda": "12.1"})
    rig.join("c", 2, "32G", type="x86")
    for host, load, free in (("a", 2, 8000), ("b", 0.5, 2000), ("c", 1, 30000)):
        rig.report(host, r1m=load, mem=free, tmp=1000)
    return rig


@pytest.mark.parametrize(
    ("require", "hosts"),
    [
        ("type==x86", "ab"),
        ("type==local", "c"),
        ("model==epyc || cpuf<1", "bc"),
        ("maxmem>8G && ncpus>=3", "b"),
        ("mem>4G", "ac"),
        ("r1m<=1", "bc"),
        ("cuda>10", "b"),
        ("!defined(cuda)", "c"),
        ("scratch>=10 && vcs>0", "c"),
        ("nonesuch", ""),
    ],
)
def test_select_keeps_a_job_to_the_hosts_that_pass(require, hosts):
    rig = three_hosts()
    rig.submit_many(9, require=require, origin="c")
    assert "".join(sorted(set(rig.plan().values()))) == hosts


def test_select_sees_what_claims_leave():
    rig = three_hosts()
    rig.submit_many(2, require="scratch>5", resources={"scratch": 5})
    rig.submit_many(2, require="hname==a && mem>4G", mem="4G")
    assert rig.plan() == {1: "c", 3: "a"}
    assert rig.reason(2) == "LOAD: no host can take it (c: select[scratch>5] is false at present)"


@pytest.mark.parametrize(
    ("order", "hosts"),
    [
        ("", "a*4 b*3 c*2"),
        ("order[r1m]", "b*3 c*2 a*4"),
        ("order[-r1m]", "a*4 c*2 b*3"),
        ("order[mem]", "c*2 a*4 b*3"),
        ("order[cpuf]", "b*3 a*4 c*2"),
        ("order[tmp:maxmem]", "c*2 b*3 a*4"),
        ("order[cuda]", "b*3 a*4 c*2"),
        ("order[-scratch]", "c*2 a*4 b*3"),
    ],
)
def test_order_takes_the_best_host_first_and_those_without_the_value_last(order, hosts):
    rig = three_hosts()
    assert rig.hosts_of(rig.run(tasks=9, require=order)) == hosts


def test_order_sees_the_claims_of_the_jobs_just_placed():
    rig = Rig("[hosts.a.resources]\ndisk = 100\n[hosts.b.resources]\ndisk = 90", a=4, b=4)
    rig.submit_many(4, require="order[disk] rusage[disk=20]")
    assert list(rig.plan().values()) == ["a", "b", "a", "b"]


def test_a_jobs_order_replaces_its_queues():
    rig = Rig('[queues.normal]\nrequire = "order[-ncpus]"', a=8, b=2)
    assert [rig.hosts_of(rig.run(require=each)) for each in ("", "order[ncpus]")] == ["b", "a"]


def test_rusage_and_an_option_claim_the_larger_of_the_two():
    rig = Rig(a=8)
    rig.run(mem="2G", require="rusage[mem=6G]")
    rig.run(mem="6G", require="rusage[mem=2G]")
    assert rig.reason(rig.submit(mem="5G")).endswith("5G of memory wanted, at most 4G free")


@pytest.mark.parametrize("decay", ["", ":decay=1"])
def test_rusage_is_held_in_full_for_its_duration_and_the_jobs_own_claim_stays(decay):
    rig = Rig(SITE, a=8)
    first = rig.run(mem="2G", require=f"rusage[vcs=1:mem=16G:duration=10{decay}]")
    licensed, large, too_large = (
        rig.submit(resources={"vcs": 1}),
        rig.submit(mem="14G"),
        rig.submit(mem="1G"),
    )
    assert rig.minutes_until_start(licensed) == 10
    rig.advance("599999ms")
    assert rig.plan() == {}
    rig.advance("1ms")
    assert (rig.starts(), rig.states(first, too_large)) == ([licensed, large], "running pending")


def test_the_first_alternative_that_fits_is_taken():
    rig = Rig(SITE, a=8)
    rig.submit_many(3, require="rusage[vcs=1 || octave=1]")
    assert rig.starts() == [1, 2]
    claims = rig.state.ledger.claims.values()
    assert [claim.shares[-1].resource for claim in claims] == ["vcs", "octave"]


def test_a_reason_is_about_an_alternative_that_could_be_had():
    rig = Rig(SITE, a=8)
    rig.run(resources={"octave": 1})
    possible = rig.submit(require="rusage[vcs=2 || octave=1]")
    hopeless = rig.submit(require="rusage[vcs=2 || octave=2]")
    assert rig.reason(possible).endswith("waiting for resources: 1 octave wanted, at most 0 free")
    assert rig.reason(hopeless) == "TOO_LARGE: there are too few: 2 vcs wanted, at most 1 in all"
