"""Memory, CPUs, processes and output, held by this host's cgroups and by polling."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.processes.cluster import wait_for
from xce.model.limits import MIB

ON_BOTH = pytest.mark.parametrize("on", ["cgroups", "polling"])


@pytest.fixture
def site(department):
    ways = {each.name: each.enforcement for each in department.admin.workers()}
    if ways["cgroups"] not in ("cgroup v1", "cgroup v2"):
        pytest.skip("this process may not make cgroups for memory, CPUs and processes")
    assert ways["polling"] == "polling"
    return department


def test_the_listing_shows_which_is_in_force(site):
    lines = site.xce("workers").stdout.splitlines()
    rows = {line.split()[0]: line.partition(" ")[2] for line in lines}
    assert "LIMITS BY" in rows["NAME"] and "cgroup v" in rows["cgroups"]
    assert "polling" in rows["polling"]


@ON_BOTH
def test_a_job_over_its_memory_ends_with_that_reason_and_its_peak(site, on):
    # Its first process survives the kernel's choice, and would go on.
    text = "(head -c 100M /dev/zero; sleep 600) | tail | cat; sleep 600"
    job, _ = site.run("alice", text, on=on, mem="32M")
    assert (job.state, job.attempts[0].ending) == ("failed", "memory_limit")
    assert job.reason.startswith("went over its memory limit, with a peak of ")
    assert 31 * MIB <= job.usage.peak_mem <= (33 if on == "cgroups" else 120) * MIB


def test_a_cgroup_catches_a_spike_that_is_over_before_any_poll(site):
    job, _ = site.run("alice", "exec dd if=/dev/zero of=/dev/null bs=40M count=1", mem="20M")
    assert job.attempts[0].ending == "memory_limit"


def test_a_job_is_held_to_its_cpus_and_can_not_leave_its_cgroup(site):
    text = "echo $$; find /sys/fs/cgroup -name cgroup.procs -writable"
    alice = site.client_of("alice")
    job_id = site.submit("alice", text + "; echo end; while :; do :; done", cpus=0.2)
    pid, end = wait_for(lambda: b"end" in (output := alice.logs(job_id)) and output).split()
    assert end == b"end"
    memberships = Path(f"/proc/{int(pid)}/cgroup").read_text().splitlines()
    (own,) = {line.split(":")[2] for line in memberships if "cpu" in line and "xce-" in line} or {
        memberships[-1].split(":")[2]
    }
    root = Path("/sys/fs/cgroup")
    directory = next(each for top in (root, root / "cpu") if (each := top / own[1:]).exists())
    quota = next(
        each for name in ("max", "cfs_quota_us") if (each := directory / f"cpu.{name}").exists()
    )
    assert quota.read_text().split()[0] == "20000"
    wait_for(lambda: "nr_throttled 0" not in (directory / "cpu.stat").read_text())
    alice.kill(job_id)
    wait_for(lambda: not directory.exists())


@ON_BOTH
def test_a_job_has_only_so_many_processes(site, on):
    job, output = site.run("bob", "for each in $(seq 60); do sleep 600 & echo; done; wait", on=on)
    if on == "cgroups":
        assert job.state == "failed" and len(output) == 39
    else:
        assert job.reason == "had more than 40 processes (`max_processes`)"


@pytest.mark.parametrize(
    "options",
    [
        {"text": "head -c 2M /dev/zero"},
        {"text": "head -c 2M /dev/zero; sleep 600"},
        {"text": "true", "pre_exec": "head -c 2M /dev/zero; sleep 600"},
    ],
)
def test_spooled_output_has_a_cap(department, options):
    job, output = department.run("alice", **options)
    assert (job.state, job.attempts[0].ending, len(output)) == ("failed", "over_limit", MIB)
    assert "wrote more than 1M of output" in job.reason and "--output" in job.reason


def test_output_to_a_users_own_file_has_none(department):
    job, output = department.run("alice", "head -c 2M /dev/zero", output="large")
    assert (job.state, len(output)) == ("succeeded", 2 * MIB)


def test_a_full_spool_closes_the_host_until_there_is_room(department):
    admin, data = department.admin, department.data("small")
    data.mkdir()
    mount = f'mount -t tmpfs -o size=80m,mode=700 xce {data}; exec "$@"'
    prefix = ("unshare", "--mount", "sh", "-ec", mount, "-")
    environment = os.environ | {"XCE_CGROUPS": "off"}
    department.start_worker("small", "--taint", "small=1", prefix=prefix, env=environment)
    filler = Path(f"/proc/{department.processes['small'].pid}/root{data}/filler")
    subprocess.run(["fallocate", "-l", "20M", filler], check=True)
    department.wait_for_worker("small", "closed")
    assert "its spool is full" in admin.workers()[-1].reason
    job_id = admin.submit(["true"], require="hname == small", tolerate=["small"], cwd="/")
    assert "its spool is full" in str(admin.why(job_id))
    filler.unlink()
    assert admin.wait(job_id).state == "succeeded"
    department.kill("small", 15)
    admin.close_host("small")


@ON_BOTH
def test_a_health_check_has_its_owners_rights_and_its_jobs_cgroup(site, on):
    alice, home = site.client_of("alice"), site.home("alice")
    record = "{ id -ru; id -u; id -G; cat /proc/self/cgroup; } > new-$0; mv new-$0 $0"
    alice.apply_service(
        {
            "name": "checked",
            "command": ["sh", "-c", record + "; exec sleep 600", f"job-{on}"],
            "cwd": str(home),
            "require": f"hname == {on}",
            "health": {"command": ["sh", "-c", record + "; echo > /dev/stderr", f"check-{on}"]},
        }
    )
    wait_for(lambda: alice.service("checked").counts.get("running"))
    wait_for((home / f"job-{on}").exists)
    seen = (home / f"check-{on}").read_text()
    assert seen.startswith("61001\n61001\n61001 61010\n")
    assert seen == (home / f"job-{on}").read_text() and ("/xce-" in seen) == (on == "cgroups")
    alice.remove_service("checked")
    wait_for(lambda: not alice.services())
