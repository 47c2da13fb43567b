"""`xce launch` starts tasks on a job's hosts, and tells what became of each."""

import contextlib
import json
import signal
import subprocess
import sys

import psutil
import pytest

from tests.processes.cluster import XCE, Cluster, wait_for

# Writes long lines in pieces, says that it is halfway, and goes on once the file `go` exists.
TALKER = """
import os, time
rank = os.environ["XCE_TASK_RANK"]
with open(f"pid{rank}", "x") as file:
    file.write(str(os.getpid()))
for number in range(200):
    os.write(1, f"{number} ".encode())
    while number == 100 and not os.path.exists("go"):
        time.sleep(0.01)
    os.write(1, rank.encode() * 3000 + b"\\n")
os.write(2, os.environ["GREETING"].encode())
if rank == "3":
    os.kill(os.getpid(), 9)
raise SystemExit(int(rank == "1"))
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("cluster"))) as running:
        yield running.start(workers=2, cpus=2)


@pytest.fixture
def job(cluster):
    client = cluster.client()
    job_id = client.submit(["sleep", "600"], tasks=4)
    wait_for(lambda: client.show(job_id).state == "running")
    yield job_id
    if not client.show(job_id).finished:
        client.kill(job_id)


def test_a_launch_loses_and_repeats_nothing_in_a_failover(cluster, tmp_path):
    client = cluster.client()
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "talker.py").write_text(TALKER)
    launch = f"{' '.join(XCE)} launch --label -v --report report.json {sys.executable} talker.py"
    line = f"cd work && GREETING=bye {launch}"
    job_id = client.submit(shell=line, tasks=4, cwd=tmp_path, env=cluster.environment())
    wait_for(lambda: client.logs(job_id).count(b"\n") == 400, "the first half of the output")
    primary = cluster.primary()
    cluster.kill(primary)
    (tmp_path / "work" / "go").touch()
    job = client.wait(job_id)
    cluster.start_controller(primary)

    lines = client.logs(job_id).decode().splitlines()
    assert (job.exit_code, len(lines)) == (137, 800)
    for rank in "0123":
        own = [line for line in lines if line.startswith(rank)]
        assert own == [f"{rank}: {number} {rank * 3000}" for number in range(200)]
    pids = [int((tmp_path / "work" / f"pid{rank}").read_text()) for rank in range(4)]
    hosts = [worker for worker in job.workers for _ in range(2)]
    report = json.loads((tmp_path / "work" / "report.json").read_text())
    assert [(task["worker"], task["pid"], task["exit_code"]) for task in report] == list(
        zip(hosts, pids, [0, 1, 0, 137], strict=True)
    )
    ends = ["exited with code 0", "exited with code 1", "exited with code 0", "was ended by signal"]
    told = client.logs(job_id, stderr=True).decode()
    for rank, (host, pid, end) in enumerate(zip(hosts, pids, ends, strict=True)):
        assert told.count(f"xce: Task {rank} on {host} has pid {pid}.\n") == 1
        assert told.count(f"xce: Task {rank} on {host} (pid {pid}) {end}") == 1
        assert told.count(f"{rank}: bye\n") == 1


def test_failures_are_told_and_one_tasks_bytes_pass_unchanged(cluster, job):
    done = cluster.xce("launch", "--job", job, "--host", "W2", "--json", "nothing", code=127)
    tasks = json.loads(done.stdout)
    assert [(task["worker"], task["ending"]) for task in tasks] == [("w2", "not_started")] * 2
    assert done.stderr.count("on w2 could not start: ") == 2

    words = ["printf", r'"$XCE_WORKER\377";', "exit", "5"]
    done = cluster.xce("launch", "--job", job, "--rsh", "w2", *words, code=5, text=False)
    assert done.stdout == b"w2\xff"

    assert (
        "Use one of: w" in cluster.xce("launch", "--job", job, "--rsh", "w3", "id", code=2).stderr
    )
    assert "--job" in cluster.xce("launch", "true", code=2).stderr


def test_more_tasks_than_readers(cluster, job):
    done = cluster.xce("launch", "--job", job, "--tasks", 34, "printenv", "XCE_TASK_RANK")
    assert sorted(map(int, done.stdout.split())) == list(range(34))


def test_tasks_outlive_their_launcher_and_end_with_their_job(cluster, job):
    command = [*XCE, "launch", "--job", job, "--per-host=1", "sh", "-c", "echo $$; exec sleep 600"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": cluster.environment()}
    with (
        subprocess.Popen(command, **options) as first,
        subprocess.Popen(command, **options) as last,
    ):
        try:
            pids = [int(each.stdout.readline()) for each in (first, first, last, last)]
            first.send_signal(signal.SIGTERM)
            assert first.wait(60) == 143
            assert b"2 tasks may still run. Tasks end with their job" in first.stderr.read()
            assert all(map(psutil.pid_exists, pids))
        finally:
            cluster.client().kill(job)
        assert last.wait(60) != 0
        assert last.stderr.read().count(b"xce: Task ") == 2
    cluster.client().wait(job)
    assert not any(map(psutil.pid_exists, pids))
    assert "not running" in cluster.xce("launch", "--job", job, "true", code=1).stderr
