"""A client written from docs/protocol.md and the schema alone, against real controllers.

It sets and reads only the base protocol's fields.
"""

import contextlib
import itertools
import re
import socket
import ssl
import struct
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import capnp
import pytest

from tests.processes.cluster import wait_for

PROJECT = Path(__file__).parents[2]
SCHEMA = PROJECT / "schema" / "xce.capnp"
LOADED = capnp.SchemaParser().load(str(SCHEMA))  # Owns the memory that `Request` points into.
Request = LOADED.Request

NOT_PRIMARY, UNAUTHENTICATED, FORBIDDEN, NOT_FOUND, UNSUPPORTED = 1, 5, 7, 9, 13
STANDBY, PRIMARY = 0, 2
JOBS, WORKERS = 2, 3
PENDING, RUNNING, SUSPENDED, SUCCEEDED, CANCELLED = 1, 3, 4, 6, 8
QUEUE_INACTIVE, HOST_CLOSED = 5, 15


class Link:
    def __init__(self, address, settings, name):
        context = ssl.create_default_context(cadata=settings["ca"])
        context.check_hostname = False
        self.socket = context.wrap_socket(socket.create_connection(address, timeout=60))
        self.stream = self.socket.makefile("rb")
        self.sender = {"from": {"host": name, "key": settings["token"]}}
        self.numbers = itertools.count(1)
        self.notices = []

    def ask(self, opcode, **body):
        seq, sender, self.sender = next(self.numbers), self.sender, {}
        self.socket.sendall(
            Request.new_message(opcode=opcode, seq=seq, **sender, **body).to_bytes()
        )
        while (answer := self.receive()).opcode == "notify":
            self.notices.append(answer.notice)
        assert (answer.opcode, answer.seq) == ("reply", seq)
        assert (answer.reply.opcode, answer.reply.seq) == (opcode, seq)
        return answer.reply

    def receive(self):
        count = struct.unpack("<I", self.stream.read(4))[0] + 1
        sizes = struct.unpack_from(f"<{count}I", self.stream.read(4 * (count | 1)))
        return Request.from_segments([self.stream.read(8 * size) for size in sizes])

    def next_notice(self):
        return self.notices.pop(0) if self.notices else self.receive().notice

    def signal(self, job_id, number):
        return self.succeed(
            "jobcontrol", jobControl={"jobId": job_id, "signal": {"number": number}}
        )

    def succeed(self, opcode, **body):
        reply = self.ask(opcode, **body)
        assert reply.status == 0, reply
        return reply

    def submit(self, cmdline, directory="", **description):
        description["launch"] = {"cmdline": cmdline, "directory": directory}
        return self.succeed("jobsub", submit={"description": description}).jobId

    def get(self, table, **match):
        return self.succeed("get", get={"table": table, "match": match}).table

    def job_in_state(self, job_id, state):
        def look():
            (job,) = self.get(JOBS, jobId=job_id).jobs.jobs
            return job.state == state and job

        return wait_for(look, f"job {job_id} to reach state {state}")

    def has_ended(self):
        try:
            return self.stream.read(1) == b""
        except ConnectionResetError:
            return True

    def close(self):
        self.stream.close()
        self.socket.close()


@pytest.fixture
def connect(cluster):
    """Open a link to a controller by name or address, or else to the primary."""
    with contextlib.ExitStack() as stack:

        def open_link(target=None, file="client.toml", name="page", **overrides):
            if not isinstance(target, tuple):
                host, _, port = cluster.addresses[target or cluster.primary()].rpartition(":")
                target = (host, int(port))
            settings = tomllib.loads(cluster.config.with_name(file).read_text()) | overrides
            return stack.enter_context(contextlib.closing(Link(target, settings, name)))

        yield open_link


def test_the_pages_example_runs(cluster):
    page = (PROJECT / "docs" / "protocol.md").read_text()
    (program,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    command = [sys.executable, "-c", program, SCHEMA, cluster.config]
    assert subprocess.check_output(command, text=True, timeout=60) == "0 lab\n"


def test_every_controller_answers_a_probe(cluster, connect):
    found = {
        name: connect(name).succeed("ctrlstatus").controllerStatus for name in cluster.addresses
    }
    assert sorted(status.responderRole for status in found.values()) == [STANDBY, STANDBY, PRIMARY]
    for name, status in found.items():
        assert (status.clusterName, status.name, status.memberCount) == ("lab", name, 3)
        assert found[status.primary].responderRole == PRIMARY
        assert {
            each.name: f"{each.host}:{each.port}" for each in status.members
        } == cluster.addresses
    assert connect("c1").succeed("hello", greeting="hi").controllerStatus.name == "c1"


def test_a_submit_follows_a_redirect_runs_and_is_listed(cluster, connect, tmp_path):
    began = int(time.time())
    submit = {"description": {"launch": {"cmdline": "true"}}}
    refusal = connect(cluster.standbys()[0]).ask("jobsub", submit=submit)
    assert (refusal.status, bool(refusal.message)) == (NOT_PRIMARY, True)

    link = connect((refusal.redirectHost, refusal.redirectPort))
    cmdline = "echo héllo | tr h H > out"
    job_id = link.submit(cmdline, str(tmp_path), name="greet", project="chip", user="somebody-else")
    job = link.job_in_state(job_id, SUCCEEDED)

    assert (tmp_path / "out").read_text() == "Héllo\n"
    described = job.description
    assert (described.name, described.project, described.queue) == ("greet", "chip", "normal")
    assert described.launch.cmdline == cmdline
    assert described.user not in ("", "somebody-else")
    assert [each.host for each in job.placement.hosts] == ["w1"]
    assert began <= job.submittedSeconds <= job.startedSeconds <= job.finishedSeconds <= time.time()
    page = link.get(JOBS, all=None).jobs
    assert page.total == len(page.jobs)
    assert job_id in [each.id for each in page.jobs]
    assert job_id in [each.id for each in link.get(JOBS, worker="w1").jobs.jobs]


def test_a_signal_ends_a_job(connect):
    link = connect()
    job_id = link.submit("sleep 600")
    link.job_in_state(job_id, RUNNING)
    reply = link.signal(job_id, 9)
    assert reply.which() == "none"
    link.job_in_state(job_id, CANCELLED)
    unknown = {"jobId": 10**9, "signal": {"number": 9}}
    assert link.ask("jobcontrol", jobControl=unknown).status == NOT_FOUND


def test_an_array_waits_for_its_queue_and_its_host_and_then_runs(connect, tmp_path):
    link = connect()
    link.succeed("queuecontrol", queueControl={"action": 3, "queue": "normal"})
    link.succeed("hostcontrol", hostControl={"gate": 1, "hosts": "w1"})
    assert link.succeed("clusterconf").queueList.queues[0].state == 1
    assert link.get(WORKERS, worker="w1").workers.workers[0].state == 2
    launch = {"cmdline": "touch $XCE_ARRAY_INDEX", "directory": str(tmp_path)}
    job_id = link.succeed(
        "jobsub", submit={"arraySize": 2, "description": {"launch": launch}}
    ).jobId
    assert link.job_in_state(job_id, PENDING).pendingReasons.cause == QUEUE_INACTIVE
    link.succeed("queuecontrol", queueControl={"action": 2, "queue": "normal"})
    assert link.job_in_state(job_id, PENDING).pendingReasons.cause == HOST_CLOSED
    link.succeed("hostcontrol", hostControl={"gate": 0, "hosts": "w1"})
    link.job_in_state(job_id, SUCCEEDED)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "2"]


def test_a_job_runs_a_task_and_is_suspended_and_resumed(connect):
    link = connect()
    job_id = link.submit("sleep 600", minimumTasks=2)
    (host,) = link.job_in_state(job_id, RUNNING).placement.hosts
    assert {each.name: each.amount for each in host.resources} == {"slots": 2, "cpus": 2}
    groups = [{"worker": "w1", "count": 1, "cmdline": "exit 3"}]
    link.succeed("runtasks", runTasks={"clientIndex": 7, "jobId": job_id, "groups": groups})
    while (notice := link.next_notice()).which() == "taskProcesses":
        assert notice.taskProcesses.pids[0] > 0
    ended = notice.taskFinished
    assert (ended.jobId, ended.host, ended.rank) == (job_id, "w1", 0)
    assert (ended.exitCode, ended.clientIndex) == (3, 7)
    for number, state in ((19, SUSPENDED), (18, RUNNING), (9, CANCELLED)):
        link.signal(job_id, number)
        link.job_in_state(job_id, state)


def test_a_worker_joins_and_heartbeats_and_is_given_no_jobs(connect):
    worker, client = connect(file="worker.toml", name="bare"), connect()
    facts = {"type": "linux", "cpus": 64, "memoryMebibytes": 2048}
    assert worker.succeed("join", join={"role": "worker", "facts": facts}).which() == "none"
    worker.succeed("heartbeat", heartbeat={})
    load = {"name": "r1m", "value": {"real": 0.5}}
    worker.succeed("update", update={"resourceValues": {"values": [load]}})

    page = client.get(WORKERS, worker="bare").workers
    (listed,) = page.workers
    assert (page.total, listed.name, listed.state) == (2, "bare", 0)
    assert listed.facts.to_dict().items() >= facts.items()
    assert load in [each.to_dict() for each in listed.resourceValues]

    # More jobs than w1 has CPUs: the last would go to the new worker if anything did.
    *running, last = job_ids = [client.submit("sleep 600") for _ in range(5)]
    for job_id in running:
        assert client.job_in_state(job_id, RUNNING).placement.hosts[0].host == "w1"
    worker.succeed("heartbeat")
    client.job_in_state(last, PENDING)
    for job_id in reversed(job_ids):
        client.signal(job_id, 9)
    assert worker.ask("get", get={"table": JOBS}).status == FORBIDDEN


def test_a_large_request_may_follow_a_nop_without_waiting_for_its_answer(connect):
    link = connect()
    nop = Request.new_message(opcode="nop", seq=1, **link.sender)
    large = Request.new_message(opcode="hello", seq=2, greeting="g" * 300 * 1024)
    link.socket.sendall(nop.to_bytes() + large.to_bytes())
    assert [link.receive().reply.status for _ in range(2)] == [0, 0]


def test_what_is_not_served_is_named_and_changes_nothing(connect):
    link = connect()
    link.succeed("join", join={"role": "client"})
    before = link.get(JOBS, all=None).jobs.total
    grouped = {"description": {"userGroup": "staff", "launch": {"cmdline": "true"}}}
    for reply, words in (
        (link.ask("jobsub", submit=grouped), "user group"),
        (link.ask("shutdown"), "shutdown"),
    ):
        assert reply.status == UNSUPPORTED
        assert words in reply.message
    assert link.get(JOBS, all=None).jobs.total == before


def test_a_wrong_token_is_refused_and_the_connection_closed(connect):
    link = connect(token="wrong")
    assert link.ask("ctrlstatus").status == UNAUTHENTICATED
    assert link.has_ended()


@pytest.mark.parametrize(
    ("is_first", "data"),
    [
        pytest.param(True, struct.pack("<II", 0, 256 * 1024 // 8), id="first frame too large"),
        pytest.param(False, struct.pack("<II", 0, 12 * 1024 * 1024 // 8), id="too large"),
        pytest.param(False, struct.pack("<II", 512, 0), id="too many segments"),
        pytest.param(False, struct.pack("<II", 0, 1) + b"\xff" * 8, id="malformed"),
    ],
)
def test_a_bad_frame_closes_only_its_connection(connect, is_first, data):
    bystander, offender = connect(), connect()
    bystander.succeed("nop")
    if not is_first:
        offender.succeed("nop")
    offender.socket.settimeout(8)  # Sooner than a silent connection is dropped anyway.
    offender.socket.sendall(data)
    assert offender.has_ended()
    assert bystander.get(WORKERS, worker="w1").workers.workers[0].name == "w1"
