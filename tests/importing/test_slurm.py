import pytest

from tests.importing.sites import SAMPLES, Site, site_of
from xce.model.groups import Groups


def test_the_sample():
    site = Site(SAMPLES / "slurm")
    common = {"requeue_exit_codes": [3, 4, 5, 9], "preempts": True, "when_preempted": "requeue"}
    assert site.toml["queues"] == {
        "batch": common
        | {"priority": 1, "hosts": ["n0[1-9]", "n1[0-6]", "n20"], "default": True}
        | {"default_time": "30m", "max_time": "2d12h"},
        "urgent": common
        | {"priority": 10, "hosts": ["all"], "max_time": "1h30m", "when_preempted": "never"}
        | {"users": ["root", "oncall"]},
        "gpu": common | {"priority": 1, "hosts": ["accelerated"], "max_time": "0s", "open": False},
    }
    assert site.toml["resources"] == {"vcs": {"shared": 3}, "ansys_hpc": {"shared": 1}}
    assert site.toml["host_groups"]["accelerated"] == ["g1", "g2"]
    assert list(site.toml["hosts"].values()) == [
        {"resources": {"avx2": True, "ib": True}},
        {"resources": {"bandwidth": 2048, "site_gpu": True}, "labels": {"gpu_type": "a100"}},
    ]
    assert list(site.toml["limits"].values()) == [
        {"queues": ["batch"], "per": ["host"], "cpus": 2},
        {"queues": ["gpu"], "projects": ["!vision"], "jobs": 0},
    ]
    assert site.toml["fair_share"] == {"half_life": "14d"}
    assert "--cpus 32 --mem 64000M`" in site.said("NodeName=n[01-16,20]: NodeName")
    assert "--cpus 48 --mem 64000M --gpus 4`" in site.said("NodeName=g[1-2]: NodeName")
    assert site.noted("dropped") == {
        *("the whole file", "ClusterName", "SlurmctldHost", "AccountingStoragePass"),
        *("NodeName=n[01-16,20]: Weight", "PartitionName=DEFAULT: DefMemPerCPU"),
    }
    assert "sesame" not in str(site.imported)


@pytest.mark.parametrize(
    ("written", "key", "value"),
    [
        ("MaxTime=90", "max_time", "1h30m"),
        ("MaxTime=1:30", "max_time", "2m"),
        ("MaxTime = 1-2:30", "max_time", "1d2h30m"),
        ('maxtime="infinite"', "max_time", "0s"),
        ("Nodes= State=DOWN", "hosts", ["!all"]),
        ("Nodes= State=DOWN", "active", False),
        ("Nodes=n[1-", "hosts", ["!all"]),
        ("Priority=7", "priority", 7),
        ("RootOnly=YES", "users", ["root"]),
    ],
)
def test_a_partitions_setting(tmp_path, written, key, value):
    site = site_of(tmp_path, {"slurm.conf": f"PartitionName=p {written}"})
    assert site.toml["queues"]["p"][key] == value


def test_includes_that_moved_are_missing_or_loop(tmp_path):
    main = f"Include {tmp_path}/etc/a.conf\nInclude parts/*.conf\nInclude gone\nInclude slurm.conf"
    files = {"slurm.conf": main, "a.conf": "PartitionName=a", "parts/b.conf": "PartitionName=b"}
    site = site_of(tmp_path, files)
    assert list(site.toml["queues"]) == ["a", "b"]
    noted = [(note.line, note.kind) for note in site.notes if note.setting == "Include"]
    assert noted == [(1, "changed"), (3, "dropped"), (4, "dropped")]


def test_a_large_site_with_a_line_for_each_node_fits(tmp_path):
    nodes = "".join(f"NodeName=compute-{n:04} CPUs=8 Features=f{n % 2}\n" for n in range(1, 2501))
    site = site_of(tmp_path, {"slurm.conf": nodes + "PartitionName=p Nodes=compute-[0001-2500]"})
    assert len(site.toml["hosts"]) == 2 and len(site.noted("worker")) == 2500
    assert "more do not fit here" in site.imported.text.splitlines()[-1]
    hosts = site.settings.queues[0].hosts
    admitted = [n for n in range(2600) if Groups().admits(hosts, f"compute-{n:04}")]
    assert admitted == list(range(1, 2501))


@pytest.mark.parametrize(
    ("mode", "effect", "kind"),
    [
        ("suspend,gang", "suspend", "changed"),
        ("CANCEL", "requeue", "changed"),
        ("REQUEU", "never", "dropped"),
    ],
)
def test_a_mode_that_xce_lacks_is_noted(tmp_path, mode, effect, kind):
    text = f"PreemptType=preempt/partition_prio\nPreemptMode={mode}\nPartitionName=p Default=YES"
    site = site_of(tmp_path, {"slurm.conf": text})
    assert site.toml["queues"]["p"]["when_preempted"] == effect
    assert [(note.setting, note.kind) for note in site.notes] == [("PreemptMode", kind)]


def test_an_empty_file_is_noted(tmp_path):
    assert "It is empty" in site_of(tmp_path, {"slurm.conf": "\n"}).said("the whole file")
