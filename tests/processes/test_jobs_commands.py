"""The job commands, against one real cluster."""

import os
import sys

import pytest

from tests.processes.cluster import wait_for

ODD_WORDS = [
    b"",
    b"a b",
    b"--help",
    b"--",
    b"$HOME",
    b"*",
    b"'\"\\",
    b"\n",
    b"\xff\xfe",
    "é".encode(),
]


@pytest.fixture(scope="module")
def client(cluster):
    return cluster.client()


def submit(cluster, *arguments, **options):
    printed = cluster.xce("submit", *arguments, text=False, **options).stdout.decode()
    assert printed == f"{int(printed)}\n"
    return printed.strip()


def output_of(client, job_id):
    assert client.wait(job_id).state == "succeeded"
    return client.logs(job_id)


@pytest.mark.parametrize("separator", [["--"], []])
def test_arguments_arrive_as_typed(cluster, client, separator):
    job_id = submit(cluster, *separator, "printf", r"%s\0", *ODD_WORDS)
    assert output_of(client, job_id).split(b"\0")[:-1] == ODD_WORDS


def test_the_environment_arrives_byte_for_byte_and_nothing_leaks_in(cluster, client):
    given = {
        b"PATH": os.environb[b"PATH"],
        b"XCE_CONFIG": bytes(cluster.config),
        b"ODD\xff name": b"\xfe\n=x",
        b"EMPTY": b"",
    }
    parent = {b"XCE_JOB_ID": b"999", b"XCE_ARRAY_INDEX": b"3", b"SET": b"old"}
    job_id = submit(cluster, "--env", b"SET=new=\xff", "env", "-0", env=given | parent)
    seen = dict(entry.split(b"=", 1) for entry in output_of(client, job_id).split(b"\0")[:-1])
    assert seen.items() >= given.items()
    assert (seen[b"SET"], seen[b"XCE_JOB_ID"], seen[b"XCE_ATTEMPT"]) == (
        b"new=\xff",
        job_id.encode(),
        b"1",
    )
    assert seen.get(b"XCE_ARRAY_INDEX") != b"3"
    assert b"LC_CTYPE" not in seen


def test_a_clean_environment_holds_only_what_is_named(cluster, client):
    env = cluster.environment() | {"KEPT": "yes", "SECRET": "no"}
    printed = output_of(client, submit(cluster, "--clean-env", "--env", "KEPT", "env", env=env))
    assert b"KEPT=yes\n" in printed
    assert b"SECRET" not in printed


def test_directory_umask_and_output_files(cluster, client, tmp_path):
    directory = os.path.join(bytes(tmp_path), b"odd \xff")
    os.mkdir(directory)
    options = ("--output", b"new/\xfe.out", "--error", "e", "--shell", "pwd; umask; echo oh >&2")
    job_id = submit(cluster, *options, cwd=directory, umask=0o027)
    expected = directory + b"\n0027\n"
    assert output_of(client, job_id) == expected
    with open(directory + b"/new/\xfe.out", "rb") as out, open(directory + b"/e", "rb") as err:
        assert (out.read(), err.read()) == (expected, b"oh\n")


def test_logs_are_byte_for_byte_across_chunks(cluster, client, tmp_path):
    data = os.urandom(3 * 256 * 1024)
    (tmp_path / "data").write_bytes(data)
    job_id = client.submit(shell="cat data; printf '\\377' >&2", cwd=tmp_path)
    assert output_of(client, job_id) == data
    assert cluster.xce("logs", job_id, text=False).stdout == data
    assert cluster.xce("logs", job_id, "--stderr", "-f", text=False).stdout == b"\xff"


def test_a_windows_script_runs_with_its_options_and_arguments(cluster, client, tmp_path):
    script = tmp_path / "job.sh"
    text = '#!/bin/sh\n#xce --CPUS 0.5 --mem 1G\n#XCE --project a\necho "$1|$2"\n#XCE --hold\n'
    script.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    done = cluster.xce("submit", "--project", "b", "--script", script, "x y", "--z")
    script.unlink()
    assert done.stderr.startswith("Warning: Line 5 of the script is ignored")
    assert output_of(client, done.stdout) == b"x y|--z\n"
    job = client.show(done.stdout)
    assert (job.name, job.cpus, job.mem, job.project) == ("job.sh", 0.5, 2**30, "b")


def test_a_script_on_stdin_runs_by_its_interpreter(cluster, client):
    script = f"#!{sys.executable}\n#XCE --name piped\nprint(6 * 7)\n".encode()
    job_id = submit(cluster, "--script", "-", input=script)
    assert (output_of(client, job_id), client.show(job_id).name) == (b"42\n", "piped")


def test_wait_reports_each_ending(cluster, client, tmp_path):
    (tmp_path / "plain").write_text("true")
    ids = [
        client.submit(["true"]),
        client.submit(shell="exit 3"),
        client.submit(shell="kill -USR1 $$"),
        client.submit(["no-such-program"]),
        client.submit([tmp_path / "plain"]),
        client.submit(["sleep", "600"], time="100ms"),
    ]
    jobs = cluster.json("wait", *ids, code=1)
    assert [job["id"] for job in jobs] == ids
    assert [job["state"] for job in jobs] == ["succeeded"] + ["failed"] * 5
    assert [job["exit_code"] for job in jobs] == [0, 3, 138, 127, 126, 143]
    assert "no-such-program" in jobs[3]["reason"]
    assert "time limit" in jobs[5]["reason"]
    assert "succeeded" in cluster.xce("wait", ids[0]).stdout


def test_retries_keep_each_attempts_output(cluster, client):
    job_id = submit(cluster, "--retries", 5, "--shell", "echo $XCE_ATTEMPT; [ $XCE_ATTEMPT = 3 ]")
    assert cluster.xce("logs", job_id, "--follow", "--attempt", 1).stdout == "1\n2\n3\n"
    assert [attempt.exit_code for attempt in client.wait(job_id).attempts] == [1, 1, 0]
    assert (client.logs(job_id), client.logs(job_id, attempt=2)) == (b"3\n", b"2\n")
    assert "no attempt 4" in cluster.xce("logs", job_id, "--attempt", 4, code=1).stderr


def test_hold_release_and_priority_order(cluster, client, tmp_path):
    blocker = client.submit(["sleep", "600"], cpus=4)
    wait_for(lambda: client.show(blocker).state == "running")
    ids = [
        client.submit(shell=f"echo {name} >> order", priority=priority, cpus=4, cwd=tmp_path)
        for name, priority in [("low", -1), ("first", 0), ("second", 0), ("high", 5), ("held", 9)]
    ]
    cluster.xce("hold", ids[-1])
    cluster.xce("kill", blocker)
    client.wait_all(ids[:-1])
    assert (client.show(blocker).state, client.show(ids[-1]).state) == ("cancelled", "held")
    assert "has not finished" in cluster.xce("wait", ids[-1], "--max-wait", "50ms", code=1).stderr
    cluster.xce("release", ids[-1])
    client.wait(ids[-1])
    assert (tmp_path / "order").read_text().split() == ["high", "first", "second", "low", "held"]


def test_a_signal_is_only_delivered(cluster, client):
    job_id = client.submit(shell="trap 'echo got; exit 0' USR1; echo ready; sleep 600 & wait")
    assert next(client.follow(job_id)) == b"ready\n"
    cluster.xce("kill", job_id, "--signal", "sigusr1")
    assert output_of(client, job_id) == b"ready\ngot\n"


def test_kill_does_what_it_can_and_names_the_rest(cluster, client):
    job_id = client.submit(["true"], hold=True)
    assert "no job 99999" in cluster.xce("kill", 99999, job_id, code=1).stderr
    job = client.show(job_id)
    assert (job.state, job.exit_code) == ("cancelled", None)


def test_a_key_gives_the_same_job_and_refuses_another(cluster):
    first = submit(cluster, "--key", "nightly", "true")
    env = cluster.environment() | {"OTHER": "1"}
    assert submit(cluster, "--key", "nightly", "true", env=env) == first
    assert f"job {first}" in cluster.xce("submit", "--key", "nightly", "false", code=1).stderr


def test_listings_filter_and_keep_text_inert(cluster, client):
    name = "list-\x1b[2J\nx"
    done = client.wait(client.submit(["true"], name="list-done")).id
    stuck = client.submit(["echo", b"\x1b\xff"], name=name, cpus=64)
    assert [job["name"] for job in cluster.json("jobs", "--name", "list-*")] == [name]
    everything = cluster.xce("jobs", "--all", "--name", "list-*").stdout.splitlines()
    assert [line.split()[0] for line in everything] == ["ID", done, stuck]
    assert r"list-\x1b[2J\nx" in everything[2]
    shown = cluster.xce("show", stuck).stdout
    assert r"echo '\x1b\xff'" in shown
    assert client.show(stuck).reason in shown
    client.kill(stuck)
    assert cluster.json("show", done) == client.show(done).to_json()
    assert cluster.json("jobs", "--state", "failed,lost", "--name", "list-*") == []
