from tests.policy.rig import Rig
from xce.model.values import Label
from xce.model.worker_messages import ReportLoad

SCRIPTED = '[resources.spice]\nshared = true\nscript = "free-licences"'


def sensors(rig, host):
    return [sensor.name for sensor in rig.readings.sensors_for(rig.state.site, host)]


def test_a_hosts_resource_is_claimed_for_each_task():
    rig = Rig("[hosts.a]\nresources = { scratch = 100 }", a=8, c=8)
    rig.join("b", 4, resources={"scratch": 50})
    rig.submit(tasks=3, resources={"scratch": 40})
    rig.submit_many(2, resources={"scratch": 20})
    assert rig.plan() == {1: "a*2 b", 2: "a"}
    assert rig.reason(3) == "RESOURCES: waiting for resources: 20 scratch wanted, at most 10 free"


def test_a_clusters_resource_is_claimed_once_for_each_job():
    rig = Rig("[resources.vcs]\nshared = 3", a=4, b=4)
    rig.submit(tasks=5, resources={"vcs": 2})
    rig.submit_many(3, resources={"vcs": 1})
    plain = rig.submit()
    assert rig.plan() == {1: "a*4 b", 2: "b", plain: "b"}
    rig.finish(1)
    assert rig.starts() == [3, 4]


def test_each_set_of_hosts_has_its_own_instance():
    site = """
    [resources.uplink.instances.east]
    hosts = ["e*"]
    value = 2
    [resources.uplink.instances.west]
    hosts = ["w*"]
    value = 1
    """
    rig = Rig(site, e1=4, e2=4, outside=8, w1=4, w2=4)
    rig.submit_many(4, resources={"uplink": 1})
    assert rig.plan() == {1: "e1", 2: "e2", 3: "w1"}


def test_booleans_and_strings_are_selected_and_never_used_up():
    site = """
    [resources.site]
    shared = "lab"
    [resources.fast.instances.rack]
    hosts = ["b", "c"]
    value = true
    [hosts.a]
    resources = { bigmem = true, os = "rhel9" }
    [hosts.b]
    resources = { bigmem = false, os = "RHEL9" }
    """
    for require, hosts in {
        "bigmem": "aa",
        "!bigmem": "bbcc",
        "os==rhel9": "aabb",
        "fast && site==lab": "bbcc",
        "site==home": "",
    }.items():
        rig = Rig(site, a=2, b=2, c=2)
        rig.submit_many(6, require=require)
        assert "".join(sorted(rig.plan().values())) == hosts, require


def test_a_scripts_reading_less_the_claims_is_what_is_free():
    rig = Rig(SCRIPTED, a=8)
    rig.submit_many(5, resources={"spice": 1})
    assert (rig.plan(), rig.warning(1), sensors(rig, "a")) == ({}, "", ["spice"])
    for reading, started in ((2, [1, 2]), (2.9, []), (-1, []), ("down", []), (3, [3])):
        rig.report("a", spice=reading)
        assert rig.starts() == started


def test_a_shared_script_runs_on_one_worker_and_moves_when_that_fails_or_goes():
    rig = Rig(SCRIPTED, a=1, b=1)
    assert (sensors(rig, "a"), sensors(rig, "b")) == (["spice"], [])
    rig.readings.on_report("a", ReportLoad((), (Label("spice", "exited with code 1"),)))
    assert (sensors(rig, "b"), sensors(rig, "a")) == (["spice"], [])
    rig.report("b", spice=5)
    rig.readings.on_gone("b")
    rig.submit(resources={"spice": 1})
    assert (rig.plan(), sensors(rig, "a")) == ({}, ["spice"])


def test_a_script_on_each_host_gives_each_its_own_value():
    rig = Rig('[resources.disk]\nscript = "df"\n[resources.os]\ntype = "string"\nscript = "os"')
    for host, disk, system in (("a", 10, "old"), ("b", 25, "new"), ("c", 90, "old")):
        rig.join(host)
        rig.report(host, disk=disk, os=system)
    rig.submit_many(3, resources={"disk": 10}, require="os==new")
    assert rig.plan() == {1: "b", 2: "b"}


def test_gpus_are_given_out_by_index_and_the_freed_ones_again():
    rig = Rig(plain=16)
    rig.join("g", 8, gpus=4)

    def gpus(*jobs):
        return [rig.job(job).attempts[-1].hosts[0].gpus for job in jobs]

    jobs = rig.run(gpus=1), rig.run(gpus=2), rig.run(require="rusage[gpu=1:duration=1m]")
    assert gpus(*jobs) == [(0,), (1, 2), (3,)]
    pair = rig.submit(gpus=1, tasks=2)
    rig.advance("2m")
    rig.finish(jobs[0])
    assert rig.plan() == {}
    rig.finish(jobs[2])
    assert (rig.plan(), gpus(pair)) == ({pair: "g*2"}, [(0, 3)])
