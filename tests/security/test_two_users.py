"""What one user's job can touch, and what one user can do to another's, on real processes."""

import os
from pathlib import Path

import psutil
import pytest

from tests.processes.cluster import wait_for
from tests.security.department import DESIGN_GID, UIDS, as_user
from xce import Refused, Status
from xce.worker.agent import end_jobs

ON_BOTH = pytest.mark.parametrize("on", ["cgroups", "polling"])
ALICE = UIDS["alice"]


def forbidden(action, *arguments, **options):
    with pytest.raises(Refused) as caught:
        action(*arguments, **options)
    assert caught.value.status is Status.FORBIDDEN
    return str(caught.value)


def running(department, user, text="echo up; exec sleep 600", **options):
    job_id = department.submit(user, text, **options)
    assert next(department.client_of(user).follow(job_id))
    return job_id


@ON_BOTH
def test_a_job_runs_as_its_owner_with_their_groups_and_nothing_of_the_worker(department, on):
    script = """#!/bin/sh
        grep -E '^(Uid|Gid|Groups|CapEff|CapPrm):' /proc/$$/status
        echo $HOME $USER ${SECRET-none} $(stat -c '%U %a' $TMPDIR $0) $(cat $XCE_HOSTFILE)
        sh -c 'echo descriptors $(ls /proc/self/fd)'
        echo reopened >> /dev/stdout
    """
    alice, home = department.client_of("alice"), department.home("alice")
    job_id = alice.submit(script=script.encode(), cwd=home, clean_env=True, require=f"hname=={on}")
    assert alice.wait(job_id).state == "succeeded", alice.logs(job_id, stderr=True)
    assert [" ".join(line.split()) for line in alice.logs(job_id).decode().splitlines()] == [
        "Uid:" + f" {ALICE}" * 4,
        "Gid:" + f" {ALICE}" * 4,
        f"Groups: {ALICE} {DESIGN_GID}",
        "CapPrm: 0000000000000000",
        "CapEff: 0000000000000000",
        f"{home} alice none alice 700 alice 700 {on} slots=1",
        "descriptors 0 1 2 3",  # The last is the listing's own.
        "reopened",
    ]


def test_the_owners_environment_reaches_no_process_of_roots(department):
    # The loader of every program that starts with these writes a file, as that program's user.
    (traces := department.public / "traces").mkdir()
    traces.chmod(0o777)
    variables = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": f"{traces}/trace"}
    job, _ = department.run("alice", "true", env=variables, queue="hooked", pre_exec="true")
    assert job.state == "succeeded"
    assert {path.stat().st_uid for path in traces.iterdir()} == {ALICE}


def test_hooks_tasks_and_checkpoints_run_as_the_owner(department):
    hooks = {"pre_exec": "echo pre $(id -un)", "post_exec": "echo post $(id -un)"}
    _, output = department.run("bob", "id -un", queue="hooked", **hooks)
    assert output == "queue pre bob\npre bob\nbob\npost bob\nqueue post bob\n"
    bob, job_id = department.client_of("bob"), running(department, "bob")
    (task,) = bob.launch(["sh", "-c", "id -un > task"], job_id=job_id, cwd=department.home("bob"))
    assert task.exit_code == 0 and (department.home("bob") / "task").read_text() == "bob\n"
    bob.checkpoint(job_id, method="site")
    saved = department.home("bob") / ".xce-checkpoints" / job_id
    assert (saved / "by").read_text() == "bob\n" and saved.stat().st_uid == UIDS["bob"]
    bob.kill(job_id)


def test_paths_are_opened_as_the_owner(department):
    home, secret = department.home("alice"), department.public / "secret"
    job, output = department.run("alice", "echo mine", output="new/folder/out")
    assert output == "mine\n"
    assert {(home / each).stat().st_uid for each in ("new", "new/folder/out")} == {ALICE}

    secret.write_text("for root\n")
    secret.chmod(0o600)
    (home / "link").symlink_to(secret)
    for options in (
        {"output": "link"},
        {"error": department.home("bob") / "made" / "err"},
        {"cwd": department.home("bob")},
    ):
        job, _ = department.run("alice", "echo overwritten", **options)
        assert job.state == "failed" and "Permission denied" in job.reason
    assert secret.read_text() == "for root\n" and not (department.home("bob") / "made").exists()

    alice = department.client_of("alice")
    job_id = department.submit("alice", f"ln -sf {secret} swapped", output="swapped")
    assert alice.wait(job_id).state == "succeeded"
    with pytest.raises(Refused, match="Permission denied"):
        alice.logs(job_id)


def test_a_group_of_the_owners_opens_a_directory_to_them_alone(department):
    (shared := department.public / "design").mkdir()
    os.chown(shared, 0, DESIGN_GID)
    shared.chmod(0o770)
    assert department.run("alice", "echo in", output=shared / "out")[1] == "in\n"
    assert "Permission denied" in department.run("bob", "true", output=shared / "his")[0].reason


def test_a_program_is_looked_for_as_the_owner(department):
    (program := department.home("bob") / "tool").write_text("#!/bin/sh\n")
    program.chmod(0o755)
    alice = department.client_of("alice")
    job = alice.wait(alice.submit([program], cwd="/", clean_env=True, post_exec="echo after"))
    assert (job.exit_code, job.attempts[0].ending, alice.logs(job.id)) == (126, "not_started", b"")
    assert "Permission denied" in job.reason


@ON_BOTH
def test_a_job_can_read_nothing_of_the_workers_or_of_another_users(department, on):
    job_id = running(department, "bob", "echo $TMPDIR $$; exec sleep 600", on=on)
    temporary, pid = department.client_of("bob").logs(job_id).decode().split()
    data = department.data(on)
    places = [data, data / "journal", data / "spool", temporary, Path(temporary).parent]
    text = "".join(f"ls {each}; " for each in places)
    text += f"cat /proc/{pid}/environ /proc/$PPID/environ {data}/spool/{job_id}-1.out; "
    text += f"test -w {data}/keeper.sock && echo socket; kill -0 $PPID && echo signal"
    assert department.run("alice", text, on=on)[1] == ""
    department.admin.kill(job_id)


def test_clearing_a_temporary_directory_follows_no_link(department):
    (kept := department.public / "kept").mkdir()
    (kept / "file").touch()
    text = f"mkdir -p $TMPDIR/a/b; ln -s {kept} $TMPDIR/a/b/link; chmod 0 $TMPDIR/a; echo $TMPDIR"
    temporary = Path(department.run("alice", text)[1].strip())
    trash = temporary.parents[1] / "trash"
    wait_for(lambda: not temporary.exists() and not any(trash.glob("[0-9]*")))
    assert (kept / "file").exists()


def test_another_users_directory_is_spared_though_a_job_moves_it_into_its_own(department):
    (theirs := department.home("alice") / "project" / "bobs").mkdir(0o700, parents=True)
    (theirs / "thesis").touch()
    os.chown(theirs.parent, ALICE, ALICE)
    os.chown(theirs, UIDS["bob"], UIDS["bob"])
    temporary = department.run("alice", "mv project $TMPDIR; echo $TMPDIR", on="polling")[1]
    trash = Path(temporary.strip()).parents[1] / "trash"
    wait_for(lambda: not any(trash.glob("[0-9]*")) and any(trash.glob("foreign-*/thesis")))


@pytest.mark.parametrize(
    ("user", "role", "reason"),
    [
        ("root", "user", "only an admin's job may run as root"),
        ("root", "operator", "only an admin's job may run as root"),
        ("toor", "admin", "only an admin's job may run as root"),
        ("0", "user", "the user 0 is unknown"),
        ("carol", "admin", "the user carol is unknown"),
    ],
)
def test_root_is_for_admins_and_a_stranger_fails_with_that_reason(department, user, role, reason):
    client = department.client_of(user, role)
    job = client.wait(client.submit(["id"], cwd="/", clean_env=True))
    assert job.state == "failed" and reason in job.reason and client.logs(job.id) == b""


def test_an_admins_job_runs_as_root_and_nobody_else_can_steer_it(department):
    admin, namesake = department.admin, department.client_of("root")
    operator = department.client_of("carol", "operator")
    job_id = admin.submit(shell="id -u; exec sleep 600", cwd="/", clean_env=True, name="roots")
    assert next(admin.follow(job_id)) == b"0\n"
    assert [task.exit_code for task in admin.launch(["true"], job_id=job_id, cwd="/")] == [0]
    forbidden(namesake.launch, ["true"], job_id=job_id)
    forbidden(namesake.logs, job_id)
    forbidden(namesake.kill, name="roots")
    for other in (namesake, operator):
        forbidden(other.requeue, job_id)
        forbidden(other.checkpoint, job_id, method="site")
        forbidden(other.modify, job_id, name="chosen")
    assert operator.kill(job_id) == 1


def test_another_users_job_can_be_seen_but_neither_read_nor_touched(department):
    job_id = running(department, "alice", env={"PASSWORD": "hunter2"})
    bob, operator = department.client_of("bob"), department.client_of("carol", "operator")
    assert bob.show(job_id).user == "alice" and "hunter2" not in str(bob.show(job_id))
    for action in (bob.logs, bob.kill, bob.suspend, bob.requeue, bob.checkpoint):
        assert "is alice's" in forbidden(action, job_id)
    forbidden(bob.modify, job_id, name="mine")
    forbidden(bob.kill, user="alice")
    for outsider in (bob, operator, department.admin):
        forbidden(outsider.launch, ["true"], job_id=job_id)
    assert operator.logs(job_id) == b"up\n" and operator.kill(job_id) == 1
    assert operator.wait(job_id).reason == "cancelled by carol"


def test_a_queues_operator_controls_that_queue_alone(department):
    bob = department.client_of("bob")
    inside = department.submit("alice", "true", hold=True, queue="bobs")
    outside = department.submit("alice", "true", hold=True)
    forbidden(bob.kill, outside)
    forbidden(bob.close_queue, "normal")
    forbidden(bob.close_host, "polling")
    forbidden(department.client_of("alice").close_queue, "bobs")
    bob.close_queue("bobs", "tape-out")
    assert bob.kill(user="alice", queue="bobs") == 1
    assert [bob.show(each).state for each in (inside, outside)] == ["cancelled", "held"]
    latest = department.admin.audit(limit=1)[0]
    assert (latest.user, latest.text) == ("bob", "closed queue bobs: tape-out")


def test_a_worker_that_is_not_root_runs_only_its_users_jobs_unless_the_site_says(department):
    admin, data = department.admin, department.data("own")
    data.mkdir()
    os.chown(data, ALICE, ALICE)
    prefix, original = (*department.with_users, *as_user(ALICE)), admin.config().text
    department.start_worker("own", "--cpus", 1, "--taint", "own=1", prefix=prefix)
    assert {each.name: each.user for each in admin.workers() if each.user} == {"own": "alice"}
    options = {"on": "own", "tolerate": ["own"], "cwd": "/"}
    assert department.run("alice", "id -un", **options)[1] == "alice\n"
    with pytest.warns(UserWarning, match="runs only alice's jobs"):
        job_id = department.submit("bob", "id -un", **options)
    assert "runs only alice's jobs" in str(admin.why(job_id))
    admin.apply_config(original + "[hosts.own]\nany_user = true\n")
    assert admin.wait(job_id).state == "succeeded" and admin.logs(job_id) == b"alice\n"
    admin.apply_config(original)
    department.kill("own")
    end_jobs(data)


@ON_BOTH
def test_nothing_of_a_job_outlives_it(department, on):
    # With a cgroup, not even what has shed its session and its marker while another job runs.
    other = running(department, "alice", on=on)
    hide = "env -i setsid" if on == "cgroups" else "setsid"
    _, output = department.run("alice", f"({hide} sleep 600 & echo $!); sleep 0.05", on=on)
    assert not psutil.pid_exists(int(output))
    department.admin.kill(other)
