import pytest

from tests.importing.sites import SAMPLES, Site, queue, site_of
from xce.model.errors import InvalidInput
from xce.model.groups import Groups


@pytest.fixture(scope="module")
def site():
    return Site(SAMPLES / "lsf")


def test_queues(site):
    assert site.toml["queues"] == {
        "normal": {
            "default": True,
            "priority": 30,
            "default_time": "30m",
            "max_time": "12h",
            "description": "For everyday work, by day or night.",
            "preempts": True,  # Since night is preemptable.
        },
        "urgent": {
            "priority": 90,
            "users": ["design"],
            "operators": ["alice"],
            "hosts": ["big1", "racks"],
            "require": "select[mem>2G && !site_gpu] rusage[mem=4G:vcs=1]",
            "pre_exec": 'test -d "/scratch/#1"',
            "post_exec": 'rm -rf "$TMPDIR"',
            "requeue_exit_codes": [30],
            "requeue_elsewhere_exit_codes": [20, 21],
            "preempts": True,
        },
        "night": {
            "priority": 10,
            "hosts": ["all", "!big1"],
            "run_window": "20:00-8:00",
            "accept_interval": "20s",
            "thresholds": {"r1m": "0.7/2.0"},
        },
    }


def test_limits(site):
    assert list(site.toml["limits"].values()) == [
        {"queues": ["normal"], "slots": 2},
        {"queues": ["urgent"], "per": ["user"], "slots": 4},
        {"queues": ["night"], "per": ["host"], "cpus": "50%"},
        {"queues": ["night"], "per": ["host"], "slots": 4},
        {"hosts": ["big1"], "per": ["user", "host"], "slots": 8},
        {"users": ["alice"], "slots": 50},
        {"users": ["verify"], "per": ["user"], "slots": 10},
        {"users": ["design"], "slots": 80},
        {"users": ["!alice", "!verify"], "per": ["user"], "slots": 20},
        {"users": ["all", "!alice"], "queues": ["normal", "night"], "per": ["user"]}
        | {"resources": {"vcs": 2}, "mem": "64G"},
        {"users": ["verify"], "hosts": ["compute"], "per": ["host"], "slots": 4, "mem": "50%"},
        {"projects": ["chip"], "jobs": 100},
    ]


def test_groups_shares_and_resources(site):
    users, hosts = Groups(site.settings.user_groups), Groups(site.settings.host_groups)
    assert [users.matches("design", each) for each in ("alice", "carol", "dave")] == [1, 1, 0]
    inside = [number for number in range(30) if hosts.matches("compute", f"node{number:02}")]
    assert inside == [number for number in range(1, 17) if number != 7]
    shares = site.toml["fair_share"]
    assert [*shares["weights"].items()] == [("design", 3), ("carol", 2), ("dave", 2), ("others", 1)]
    assert 0.5 ** (36_000_000 / site.settings.fair_share.half_life_ms) == pytest.approx(0.1, 1e-3)
    assert site.toml["resources"]["vcs"]["shared"] == 3
    assert list(site.toml["resources"]["uplink"]["instances"].values()) == [
        {"hosts": ["node01", "node02"], "value": 4},
        {"hosts": ["all"], "value": 2},
    ]


@pytest.mark.parametrize(
    ("host", "key", "value"),
    [
        ("big1", "slots", 64),
        ("big1", "cpu_factor", 2.5),
        ("big1", "resources", {"bigmem": True, "scratch": 500}),
        ("node02", "slots", None),  # Its model has a row, so the default is not for it.
        ("node02", "dispatch_window", "5:19:00-1:8:30 20:00-8:30"),
        ("node02", "resources", {"scratch": 100}),
        ("gpu1", "slots", 8),
        ("gpu1", "taints", {"site_gpu": "exclusive"}),
    ],
)
def test_what_a_host_ends_up_with(site, host, key, value):
    groups, found = Groups(site.settings.host_groups), {}
    for pattern, rule in site.toml["hosts"].items():
        found |= rule if groups.matches(pattern, host) else {}
    assert found.get(key) == value


def test_all_that_is_left_out_is_named_with_its_line(site):
    assert [
        (note.file.rpartition("/")[2], note.line, note.setting)
        for note in site.notes
        if note.kind == "dropped"
    ] == [
        ("lsb.applications", 0, "the whole file"),
        ("lsb.params", 3, "MBD_SLEEP_TIME"),
        ("lsb.queues", 4, "queue normal: NICE"),
        ("lsb.queues", 34, "queue night: MEMLIMIT"),
        ("lsb.queues", 37, "HJOB_LIMIT"),
        ("lsb.resources", 7, "limit licences: SWP"),
        ("lsb.resources", 17, "limit solver: NAME"),
        ("lsb.users", 4, "usergroup design: USER_SHARES"),
        ("lsf.cluster.lab", 2, "Administrators"),
        ("lsf.cluster.lab", 12, "host login1: HOSTNAME"),
        ("lsf.cluster.lab", 20, "resourcemap spice: LOCATION"),
        ("lsf.conf", 2, "LSF_MASTER_LIST"),
        ("lsf.conf", 3, "LSF_LOGDIR"),
        ("lsf.shared", 1, "Begin Cluster"),
        ("lsf.shared", 24, "resource spice: INTERVAL"),
    ]
    assert "time_zone" in site.said("queue night: RUN_WINDOW")
    assert "affinity" in site.said("queue urgent: RES_REQ")


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ("runlimit=90/Fast", "max_time", "1h30m"),
        ("REQUEUE_EXIT_VALUES = all ~1 ~2", "requeue_exit_codes", list(range(3, 256))),
        ("HOSTS = ~n1", "hosts", ["all", "!n1"]),
        ("HOSTS = none", "hosts", ["!all"]),
        ("HOSTS = all@other", "hosts", ["!all"]),
        ("HOSTS = all ~n[9-1]", "hosts", ["!all"]),
        ("HOSTS = n[1:3, 7] others", "hosts", ["n[1237]", "all"]),
        ('RES_REQ = "2<swp && mem/maxmem>0.5"', "require", "2G<swp && mem/maxmem>0.5"),
        ("RES_REQ = rusage[mem=500MB, tmp=1.5]", "require", "rusage[mem=500MB, tmp=1.5G]"),
        ("DESCRIPTION = Ann's \\#1 # isn't this", "description", "Ann's #1"),
        ("USERS = a \\\n# b \\\n c", "users", ["a", "c"]),
        ("USERS = " + "x" * 300, "open", False),
    ],
    ids=range(12),
)
def test_a_queues_setting(tmp_path, line, key, value):
    files = {"lsb.queues": queue("q", line), "lsf.conf": "LSF_UNIT_FOR_LIMITS=gb"}
    assert site_of(tmp_path, files).toml["queues"]["q"][key] == value


@pytest.mark.parametrize(
    "line",
    ["PRIORITY = high", "RUNLIMIT = 1 2 3", "RES_REQ = select[", "RUN_WINDOW = 25-99", "r1m = 2/1"],
)
def test_a_bad_value_costs_only_that_setting(tmp_path, line):
    site = site_of(tmp_path, {"lsb.queues": queue("q", line, "USERS = ann")})
    assert site.toml["queues"] == {"q": {"priority": 1, "users": ["ann"], "default": True}}
    assert site.noted("dropped") == {f"queue q: {line.split()[0]}"}


def test_only_the_named_queues_are_preempted(tmp_path):
    high = queue("high", "PRIORITY = 9", "PREEMPTION = PREEMPTIVE[a+1 top]")
    text = high + queue("a") + queue("b") + queue("top", "PRIORITY = 20")
    site = site_of(tmp_path, {"lsb.queues": text})
    assert [each.preempts for each in site.settings.queues] == [("a",), (), (), ()]
    assert "'top'" in site.said("queue high: PREEMPTION")


def test_clashes_are_taken_out_with_a_note(tmp_path):
    files = {
        "lsb.users": "Begin UserGroup\nGROUP_NAME GROUP_MEMBER\na (b)\nb (a)\nEnd UserGroup",
        "lsb.queues": queue("q") + queue("Q") + queue("q", "PRIORITY = 5"),
        "lsb.resources": "Begin Limit\nNAME = x\nRESOURCE = [unknown, 1]\nEnd Limit",
        "lsf.cluster.a": "Begin ResourceMap\nRESOURCENAME LOCATION\nr 1@[all]\nr 2@[all]\nEnd",
    }
    site = site_of(tmp_path, files)
    assert list(site.toml["queues"]) == ["q", "Q_2"] and "limits" not in site.toml
    assert site.noted("dropped") == {
        *("usergroup a: GROUP_MEMBER", "queue q: QUEUE_NAME", "resourcemap r: LOCATION"),
        *("limit x: NAME", "limit x: RESOURCE"),
    }


def test_includes_backups_and_a_second_cluster(tmp_path):
    files = {
        "lsbatch/lab/configdir/lsb.queues": '#INCLUDE "more"\n# if you like\n' + queue("a"),
        "lsbatch/lab/configdir/more": queue("b", "DESCRIPTION = Grüße").encode("latin-1"),
        "lsf.cluster.lab": "",
        "lsf.cluster.lab.old": "",
    }
    site = site_of(tmp_path, files)
    assert [(q.name, q.description) for q in site.settings.queues] == [("b", "Grüße"), ("a", "")]
    assert [note.file for note in site.notes if note.kind == "dropped"] == ["lsf.cluster.lab.old"]
    assert list(Site(tmp_path / "lsbatch/lab/configdir/more").toml["queues"]) == ["b"]
    with pytest.raises(InvalidInput, match=r"has both .*lab.* and .*other"):
        site_of(tmp_path, {"lsbatch/other/configdir/lsb.queues": queue("c")})
