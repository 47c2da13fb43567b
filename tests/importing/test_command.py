import contextlib
import re

import pytest

from tests.importing.sites import SAMPLES
from tests.processes.cluster import Cluster, wait_for
from tests.processes.sandbox import CHECKOUT, Sandbox, one_message


def test_the_pages_example_and_its_options(tmp_path):
    page = (CHECKOUT / "docs/importing.md").read_text()
    command = ("config", "import", "slurm.conf")
    with Sandbox(tmp_path) as box:
        box.follow(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
        saved = tmp_path / "cluster.toml"
        text = saved.read_text()
        printed = box.run(*command)
        assert printed.stdout == text
        assert all(f"# {line}\n" in text for line in printed.stderr.splitlines()[:-1])

        saved.write_text("mine")
        assert "--force" in one_message(box.attempt(*command, "-o", "cluster.toml"))
        assert saved.read_text() == "mine"
        result = box.json(*command, "-o", "cluster.toml", "--force")
        assert result["text"] == saved.read_text() == text
        [row] = re.findall(r"(?m)^\| `--json` \|(.*)", page)
        assert {*result, *result["notes"][0]} == set(re.findall(r"`(\w+)`", row))
        assert "no such file" in one_message(box.attempt("config", "import", "missing"))


def test_imported_sites_behave_on_a_real_cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    with contextlib.closing(Cluster(tmp_path / "cluster", controllers=1)) as cluster:
        cluster.start(workers=0)
        cluster.start_worker("n01", "--cpus", 8, "--mem", "4G")
        client = cluster.client()

        def apply(system):
            cluster.xce("config", "import", SAMPLES / system, "--output", f"{system}.toml")
            cluster.xce("config", "apply", f"{system}.toml")

        def only_two_run(limit):
            jobs = [client.submit(["sleep", "600"], cpus=1) for _ in range(3)]
            wait_for(lambda: all(client.show(job).state == "running" for job in jobs[:2]))
            why = client.why(jobs[2])
            assert why.cause == "limit" and limit in why.reason
            client.kill(jobs[0])
            wait_for(lambda: client.show(jobs[2]).state == "running")
            for job in jobs[1:]:
                client.kill(job)
            wait_for(lambda: not client.jobs(state="running"))

        apply("lsf")
        only_two_run("normal-qjob_limit")
        apply("slurm")
        only_two_run("batch-cpus")
        with pytest.warns(UserWarning, match=r"select\[site_gpu\] is false"):
            client.submit(["true"], require="site_gpu")
        job = client.submit(["true"], require="avx2 rusage[ansys_hpc=1]")
        wait_for(lambda: client.show(job).state == "succeeded")
