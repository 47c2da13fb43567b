"""Users' jobs in real containers, of an image that is built here, and the files that they fetch."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

import psutil
import pytest

from tests.processes.cluster import wait_for
from tests.security.department import SETTINGS, UIDS, file_for
from tests.worker.file_server import serving
from tests.worker.test_archives import file, tar

PAGE = (Path(__file__).parents[2] / "docs/containers.md").read_text()
WITH_RUNC, OWN_LAUNCHER = re.findall(r"(?s)```toml\n(.*?)```", PAGE)
ALICE = UIDS["alice"]
RUNTIMES = pytest.mark.parametrize("launcher", ["apptainer", "podman"])

# It counts signals as they come, which a shell's traps would merge.
PROBE = r"""
#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int count;
static void counted(int _) { count++; write(1, "signal\n", 7); }
static void ended(int _) { _exit(40 + count); }

int main(int _, char **words) {
    if (!strcmp(words[1], "eat")) {
        /* Bounded, so that a limit that does not hold fails the test and spares the machine. */
        for (int eaten = 0; eaten < 600; eaten++) memset(malloc(1 << 20), 1, 1 << 20);
        return 0;
    }
    signal(SIGRTMIN, counted);
    signal(SIGTERM, ended);
    struct sockaddr_in peer = {AF_INET, htons(atoi(words[1])), {htonl(INADDR_LOOPBACK)}};
    connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&peer, sizeof peer);
    for (;;) pause();
}
"""


def build_image(root):
    for name in ("bin", "etc", "dev", "proc", "sys", "tmp", "var/tmp", "input"):
        (root / name).mkdir(parents=True)
    compile_probe = ["gcc", "-w", "-x", "c", "-", "-o", root / "bin/probe"]
    subprocess.run(compile_probe, input=PROBE.encode(), check=True)
    for name in ("sh", "cat", "sleep"):
        shutil.copy(shutil.which(name), root / "bin" / name)
    needed = subprocess.check_output(["ldd", *(root / "bin").iterdir()], text=True)
    for library in set(re.findall(r"\s(/\S+) \(", needed)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    (root / "etc/image").write_text("the image\n")
    with tarfile.open(f"{root}.tar", "w") as archive:
        archive.add(root, ".")


@pytest.fixture(scope="module")
def site(department):
    for program in ("apptainer", "podman", "catatonit", "runc", "bwrap", "gcc"):
        if not shutil.which(program):
            pytest.skip(f"containers need `{program}`")
    image, podman = department.public / "image", department.public / "podman"
    if not image.exists():
        build_image(image)
        # Or it would share its state with the alice of another test process.
        state = department.home("alice") / ".run"
        podman.write_text(
            f"#!/bin/sh\nexport XDG_RUNTIME_DIR={state}\nmkdir -p {state}\n"
            f'exec {shutil.which("podman")} "$@"\n'
        )
        podman.chmod(0o755)
        job, _ = department.run("alice", f"{podman} import {image}.tar localhost/image")
        assert job.state == "succeeded", department.admin.logs(job.id, stderr=True)
    is_v2 = os.path.exists("/sys/fs/cgroup/cgroup.controllers")
    table = "[launchers.podman]\ndefault = true\n" if is_v2 else WITH_RUNC
    table += f'program = "{podman}"\nparameters = ["env=SITE=*"]\n'
    apptainer = f'program = "{shutil.which("apptainer")}"\nparameters = ["env=SITE=*"]\n'
    department.admin.apply_config(
        f"{SETTINGS}\n{table}\n[launchers.apptainer]\n{apptainer}\n{OWN_LAUNCHER}".replace(
            "max_processes = 40", "max_processes = 400"
        )
    )
    department.images = {"podman": "localhost/image", "apptainer": image, "bubblewrap": image}
    yield department
    department.admin.apply_config(SETTINGS)


def boxed(site, launcher):
    return {"launcher": launcher, "image": site.images[launcher]}


@pytest.fixture(autouse=True)
def earlier_processes(department):
    """Other tests of this cluster may have left jobs running."""
    department.earlier = ()
    department.earlier = processes_of_jobs(department)


def processes_of_jobs(site):
    workers = {str(site.data(name)) for name in site.workers}
    keepers = [
        each
        for each in psutil.process_iter(["name", "cmdline"])
        if each.info["name"] == "xce-keeper" and workers.intersection(each.info["cmdline"] or ())
    ]
    assert keepers
    children = (
        each for keeper in keepers for each in keeper.children() if each not in site.earlier
    )
    return [each for child in children for each in (child, *descendants_of(child))]


def descendants_of(process):
    try:
        return process.children(recursive=True)
    except psutil.NoSuchProcess:
        return []


def assert_nothing_is_left(site):
    wait_for(lambda: not processes_of_jobs(site))
    records = site.home("alice").glob(".local/share/containers/storage/*-containers/*/userdata")
    assert not list(records)


@RUNTIMES
def test_a_script_has_its_environment_files_volumes_and_exit_code(site, launcher):
    data, alice, home = site.public / f'a,"{launcher}', site.client_of("alice"), site.home("alice")
    data.mkdir()
    os.chown(data, ALICE, ALICE)
    script = f"""#!/bin/sh
        cat /etc/image $XCE_HOSTFILE
        printf '%s|' "$1" "$ODD" $SITE $XCE_ATTEMPT $PWD $(umask)
        echo > $TMPDIR/a && echo > {launcher} && echo > /out/made
        (echo > /in/refused) 2> /dev/null || echo read-only >&2
        exit 7
    """
    job_id = alice.submit(
        ["a b"],
        script=script.encode(),
        cwd=home,
        clean_env=True,
        env={"ODD": "$(id) '\"\n", "UID": "5", "odd%name": "1"},
        volumes=[f"{data}:/in", f"{data}:/out:rw"],
        launcher_options={"env": "SITE=allowed"},
        require="hname == cgroups",
        **boxed(site, launcher),
    )
    job, umask = alice.wait(job_id), os.umask(0o022)
    os.umask(umask)
    assert (job.exit_code, alice.logs(job_id, stderr=True)) == (7, b"read-only\n")
    assert alice.logs(job_id).decode() == (
        f"the image\ncgroups slots=1\na b|$(id) '\"\n|allowed|1|{home}|{umask:04o}|"
    )
    assert [each.stat().st_uid for each in (*data.iterdir(), home / launcher)] == [ALICE] * 2
    assert_nothing_is_left(site)


@pytest.mark.parametrize(
    ("launcher", "on"), [("apptainer", "cgroups"), ("podman", "polling"), ("bubblewrap", "cgroups")]
)
def test_it_has_the_hosts_network_and_gets_each_signal_once(site, launcher, on):
    alice = site.client_of("alice")
    other = site.submit("alice", "sleep 600", on=on)  # It could own whatever has no marker.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        text = f"exec probe {listener.getsockname()[1]}"
        job_id = site.submit("alice", text, on=on, **boxed(site, launcher))
        listener.accept()[0].close()
    (probe,) = [each for each in processes_of_jobs(site) if each.name() == "probe"]
    assert set(probe.uids()) == {ALICE}
    alice.suspend(job_id)
    wait_for(lambda: probe.status() == psutil.STATUS_STOPPED)
    alice.resume(job_id)
    alice.kill(job_id, signal=34)
    assert next(alice.follow(job_id)) == b"signal\n"
    alice.kill(other, signal="KILL")
    alice.kill(job_id)
    assert alice.wait(job_id).exit_code == 41
    assert_nothing_is_left(site)


@RUNTIMES
def test_the_memory_limit_holds_and_its_kill_leaves_nothing(site, launcher):
    job, _ = site.run("alice", "exec probe eat", mem="150M", **boxed(site, launcher))
    assert job.state == "failed" and "memory limit" in job.reason
    assert_nothing_is_left(site)


def shell_of_alice(site, script, **variables):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    variables |= {
        "PATH": path,
        "HOME": site.home("alice"),
        "XCE_CONFIG": file_for(site, "alice")[1],
    }
    options = {"cwd": site.home("alice"), "env": variables, "text": True, "capture_output": True}
    done = subprocess.run(["sh", "-ec", script], check=False, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@RUNTIMES
def test_input_reaches_it(site, launcher):
    command = f"echo piped | xce run --launcher {launcher} --image {site.images[launcher]} -- cat"
    assert shell_of_alice(site, command) == "piped\n"


def test_the_pages_examples_print_what_they_say(site):
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", PAGE))
    with serving() as web:
        web.files["data.tgz"] = tar(file("greeting", b"hello\n"))
        output = shell_of_alice(site, script, SERVER=web.url, IMAGE=site.images["podman"])
    assert output.splitlines() == re.findall(r"(?m)^# (.*)", script) == ["hello", "42"]


def test_a_fetch_has_its_owners_rights_and_a_cache_of_their_own(department):
    secret = department.home("alice") / "secret"
    secret.write_text("hers")
    job, _ = department.run("bob", "true", fetch=secret.as_uri())
    assert job.reason == f"could not start: can't fetch {secret.as_uri()}: Permission denied"
    cache = department.data("polling") / "cache"
    with serving() as web:
        for user, seen in (("alice", "alice"), ("bob", "bob"), ("alice", "alice")):
            web.files["page"] = f"{user if len(web.asked) < 2 else 'changed'}\n".encode()
            text = f"cat page; stat -c %U page; rm page; cd {cache}/{UIDS[user]} || echo closed"
            _, output = department.run(user, text, on="polling", fetch=f"{web.url}/page cache")
            assert output.split() == [seen, user, "closed"]
    assert (cache / str(ALICE)).is_dir()


def test_a_revocable_job_has_the_lowest_weight_or_else_is_nice(department):
    text = (
        "nice; cat /sys/fs/cgroup/cpu$(sed -n 's/^[0-9]*:cpu\\(,cpuacct\\)*://p' /proc/$$/cgroup)"
        "/cpu.shares /sys/fs/cgroup$(sed -n 's/^0:://p' /proc/$$/cgroup)/cpu.weight"
    )
    for on in ("cgroups", "polling"):
        (enforcement,) = [
            each.enforcement for each in department.admin.workers() if each.name == on
        ]
        nice, *weights = department.run("alice", text, on=on, tier="revocable")[1].split()
        assert nice == "19" if enforcement == "polling" else weights in (["1"], ["2"])
