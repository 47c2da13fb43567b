"""`xce compat install`, the commands that it writes, and what they do in an outage."""

import os
import re
import subprocess
import sys
from importlib import import_module

import psutil
import pytest

from tests.compat.site import Site
from tests.processes.cluster import wait_for
from tests.processes.conftest import new_cluster  # noqa: F401
from tests.processes.sandbox import CHECKOUT, Sandbox, contents, one_message
from xce.cli.compat import installing, running
from xce.cli.compat.call import Call
from xce.cli.compat.catalogue import COMMANDS
from xce.cli.compat.options import by_spelling


@pytest.fixture
def sandbox(tmp_path):
    with Sandbox(tmp_path) as found:
        yield found


def test_it_needs_no_cluster_and_shadows_nothing_until_it_is_sourced(sandbox):
    home = sandbox.root / "it's $here"
    sourcing = sandbox.run("compat", "install", home.name).stdout
    assert sorted(os.listdir(home / "bin")) == sorted(COMMANDS)
    assert os.listdir(sandbox.home) == []
    script = f'command -v bsub; {sourcing}{sourcing}echo "$PATH"; echo "$LSF_ENVDIR"; bsub -V'
    path, folder, version = sandbox.execute("sh", "-c", script).stdout.splitlines()
    assert (path, folder) == (f"{home}/bin:{sandbox.environment['PATH']}", f"{home}/lsf")
    assert version.startswith("XCE ")


def test_it_replaces_only_its_own_files(sandbox):
    sandbox.run("compat", "install", "mine")
    (settings := sandbox.root / "mine/lsf/lsf.conf").write_text("LSF_UNIT_FOR_LIMITS=GB\n")
    assert sandbox.json("compat", "install", "mine")["commands"] == list(COMMANDS)
    assert settings.read_text() == "LSF_UNIT_FOR_LIMITS=GB\n"
    (real := sandbox.root / "site/bin/sbatch").parent.mkdir(parents=True)
    real.write_text("the site's own")
    assert "is not XCE's" in one_message(sandbox.attempt("compat", "install", "site"))
    assert list(contents(sandbox.root / "site")) == [real]
    assert "$PATH can't hold" in one_message(sandbox.attempt("compat", "install", "a:b"))


def test_python_may_be_anywhere(tmp_path, monkeypatch):
    (link := tmp_path / "a python's place").symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(link / "bin" / "python"))
    installing.install(tmp_path, "lab", None)
    assert subprocess.check_output([tmp_path / "bin" / "bsub", "-V"]).startswith(b"XCE ")


def test_a_job_gets_exported_functions_and_the_users_python_path_is_not_used(site):
    (site.directory / "click.py").write_text("raise SystemExit('the wrong module')")
    (site.directory / "job").write_text("#!/bin/bash\nmodule load\n")
    script = 'module() { echo "did $1"; }; export -f module; PYTHONPATH=$PWD bsub -I < job'
    assert site.shell(script).stdout.endswith("did load\n")


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_and_a_place_in_the_docs(name, capsys):
    front_end = COMMANDS[name].partition(".")[0]
    assert re.search(rf"`{name}[ `]", (CHECKOUT / "docs" / f"{front_end}.md").read_text())
    table = getattr(import_module(f"xce.cli.compat.{COMMANDS[name]}"), name.upper()).table
    assert len(by_spelling(table)) == sum(len(option.spellings.split()) for option in table)
    assert running.run(name, ["--help"], None) == 0
    text = capsys.readouterr().out
    assert text.startswith(f"Usage: {name}") and max(map(len, text.splitlines())) <= 100
    assert all(option.name in text for option in table)


def test_the_commands_wait_five_minutes_unless_told_otherwise(cluster, monkeypatch):
    monkeypatch.setenv("XCE_CONFIG", str(cluster.config))
    monkeypatch.delenv("XCE_TIMEOUT", raising=False)
    assert Call("bjobs", None).client.timeout == 300


def test_an_outage_is_sat_out_and_never_reads_as_no_jobs(new_cluster, tmp_path):  # noqa: F811
    cluster = new_cluster().start(workers=0)
    cluster.xce("compat", "install", cluster.directory / "compat")
    site = Site(cluster, tmp_path)
    job_id = site.submit("bsub true")
    stopped = [cluster.primary(), cluster.standbys()[0]]
    for name in stopped:
        cluster.kill(name)
    for line, code in (
        ("bjobs", 255),
        (f"bjobs -json -o stat {job_id}", 255),
        ("squeue", 1),
        ("sacct", 1),
    ):
        done = site.run(line, code=code, env={"XCE_TIMEOUT": "100ms"})
        assert done.stdout == "" and "primary" in done.stderr
    waiting = [
        subprocess.Popen(words, env=site.environment, stdout=subprocess.PIPE, text=True)
        for words in (
            ["bjobs", "-noheader", "-o", "stat", job_id],
            ["squeue", "-ho", "%t", "-j", job_id],
            ["bsub", "-J", "once", "true"],
        )
    ]
    wait_for(lambda: all(psutil.Process(each.pid).net_connections() for each in waiting))
    cluster.start_controller(stopped[0])
    assert [each.communicate()[0][:4] for each in waiting] == ["PEND", "PD\n", "Job "]
    assert len(site.client.jobs(name="once")) == 1


@pytest.mark.parametrize("name", ["compat", "lsf"])
def test_the_examples_print_what_they_say(site, name):
    page = (CHECKOUT / "docs" / f"{name}.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    done = site.shell(f"PATH={os.path.dirname(sys.executable)}:$PATH HOME=$PWD\n{script}")
    assert done.stdout.splitlines() == re.findall(r"(?m)^# (.*)", script) != []
