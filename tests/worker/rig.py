"""A real agent and keeper, and a scripted primary on loopback for them to talk to."""

import asyncio
import itertools
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

from msgspec.structs import astuple

from xce.model.attempts import AttemptId
from xce.model.jobs import JobSpec
from xce.model.messages import (
    ControllerStatus,
    Done,
    Output,
    Probe,
    ReadOutput,
    Reply,
    Request,
    Stream,
)
from xce.model.views import ControllerRole, MemberView
from xce.model.worker_messages import Contact, Heartbeat, Join, Report, StartAttempt, StopAttempt
from xce.net.certificates import create_authority
from xce.net.connection import Connection
from xce.net.settings import ControllerSettings
from xce.net.tls import controller_contexts
from xce.worker.accounts import own_account
from xce.worker.agent import end_jobs
from xce.worker.keeper_control import find_keeper, wait_for_exit

CHECKOUT = Path(__file__).parents[2]
USER = own_account().name
CLUSTER = "c" * 32
AUTHORITY = create_authority(CLUSTER)

AGENT = """
import json, logging, pathlib, sys
from xce.model.errors import XceError
from xce.net.settings import ConnectionSettings
from xce.worker.agent import run_worker
from xce.worker.core.finder import Finder
from xce.worker.host import Offer
logging.basicConfig(level=logging.INFO)
controllers, ca, cluster, name, data_dir, gpus, is_patient = json.loads(sys.argv[1])
if is_patient:
    Finder.patience_ms = 30_000
settings = ConnectionSettings(tuple(controllers), ca, "token", cluster)
try:
    run_worker(settings, name=name, data_dir=pathlib.Path(data_dir), offer=Offer(3, gpus=gpus))
except XceError as error:
    sys.exit(f"Error: {error}")
"""


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return result


def is_alive(pid):
    """A zombie's other threads may still hold its sockets and locks."""
    return not wait_for_exit(pid, 0)


def pid_in(path):
    return int(until(lambda: path.exists() and path.read_text().strip()))


class FakePrimary:
    """Accepts every join and report, unless a test sets `refusal` or `is_deaf`."""

    def __init__(self, authority=AUTHORITY):
        self.contact = Contact(1, 200, 600_000, 600_000)
        self.refusal = None
        self.is_deaf = False
        self.members = ()
        self.requests, self.joins, self.results, self.replies = [], [], {}, {}
        self._connection = None
        self._seqs = itertools.count(1)
        settings = ControllerSettings("lab", CLUSTER, {}, authority.certificate, authority.key, {})
        context, _ = controller_contexts(settings, "c1", "127.0.0.1:1")
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(
            self._loop.create_server(self._accept, "127.0.0.1", 0, ssl=context)
        )
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def close(self):
        if not self._loop.is_closed():
            self.hang_up()
            self._loop.call_soon_threadsafe(self._server.close)
            self._loop.call_soon_threadsafe(self._loop.call_later, 0.01, self._loop.stop)
            self._thread.join()
            self._loop.close()

    def hang_up(self):
        if self._connection:
            self._loop.call_soon_threadsafe(self._connection.abort)

    def send(self, body):
        seq = next(self._seqs)
        self._loop.call_soon_threadsafe(self._connection.send, Request(seq, body))
        return seq

    def heard(self, kind):
        return [frame.body for frame in list(self.requests) if isinstance(frame.body, kind)]

    def answer_to(self, seq):
        return until(lambda: self.replies.get(seq))

    def _accept(self):
        return Connection(self._on_frame, lambda *_: None)

    def _on_frame(self, connection, frame):
        if isinstance(frame, Reply):
            self.replies[frame.seq] = frame.body
            return
        self.requests.append(frame)
        if self.is_deaf:
            return
        if self.refusal:
            connection.send(Reply(frame.seq, self.refusal, frame.opcode))
            return
        answers = {Join: self.contact, Heartbeat: self.contact, Probe: self._status()}
        connection.send(Reply(frame.seq, answers.get(type(frame.body), Done()), frame.opcode))
        if isinstance(frame.body, Join):
            self._connection = connection
            self.joins.append(frame.body)
        elif isinstance(frame.body, Report):
            for result in frame.body.results:
                self.results.setdefault(result.attempt, result)

    def _status(self):
        members = tuple(MemberView(f"c{at}", each, True) for at, each in enumerate(self.members))
        return ControllerStatus(
            "lab", CLUSTER, "c1", ControllerRole.PRIMARY, "c1", 1, 1, 1, False, "", 1, "", members,
            0, "0", 1, 0, 0,
        )  # fmt: skip


class Rig:
    def __init__(self, root):
        self.root, self.data_dir = root, root / "data"
        self.primary = FakePrimary()
        self.agent = None
        # The primary is a thread of the tests' process, which may stall, as for a collection.
        # An agent would then leave it, and unlike a real one it repeats no order.
        self.is_agent_patient = True
        self._agents = []
        self._job_ids = itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for agent in self._agents:
            agent.kill()
            agent.wait()
        self.primary.close()
        if (self.data_dir / "keeper.sock").exists():
            end_jobs(self.data_dir)

    def launch(
        self, *, name="w1", cluster=CLUSTER, controllers=None, prefix=(), gpus=None, **options
    ):
        settings = [
            controllers or [self.primary.address],
            AUTHORITY.certificate,
            cluster,
            name,
            str(self.data_dir),
            gpus,
            self.is_agent_patient,
        ]
        with open(self.root / f"agent{len(self._agents)}.log", "wb") as log:
            agent = subprocess.Popen(
                [*prefix, sys.executable, "-c", AGENT, json.dumps(settings)],
                cwd=CHECKOUT,
                **{"stdout": log, "stderr": log, **options},
            )
        agent.log = Path(log.name).read_text
        self._agents.append(agent)
        return agent

    def start_agent(self, **options):
        joins = len(self.primary.joins)
        self.agent = self.launch(**options)
        until(lambda: len(self.primary.joins) > joins or self.agent.poll() is not None)
        assert self.agent.poll() is None, self.agent.log()
        return self.primary.joins[-1]

    def stop_agent(self):
        self.agent.terminate()
        assert self.agent.wait(30) == 0, self.agent.log()

    def kill_agent(self):
        self.agent.kill()
        self.agent.wait()

    def refused_start(self, **options):
        """Return the one message of an agent that must not run."""
        agent = self.launch(**options)
        assert agent.wait(30) == 1, agent.log()
        assert agent.log().count("Error: ") == 1 and "Traceback" not in agent.log(), agent.log()
        return agent.log().partition("Error: ")[2]

    def keeper_pid(self):
        keeper = until(lambda: find_keeper(self.data_dir))
        keeper.connection.close()
        return keeper.welcome.pid

    def start(self, *arguments, attempt=None, order=None, user=USER, **fields):
        """`fields` are the spec's, and `order` has more of `StartAttempt`'s."""
        attempt = attempt or AttemptId(next(self._job_ids), 1)
        fields.setdefault("directory", os.fsencode(self.root))
        spec = JobSpec(arguments=tuple(map(os.fsencode, arguments)), **fields)
        term, journal = self.primary.contact.term, self.primary.joins[-1].journal
        job_id, number, task = astuple(attempt)
        self.primary.send(
            StartAttempt(
                term, journal, job_id, number, user, spec, task, may_be_root=True, **order or {}
            )
        )
        return attempt

    def shell(self, text, **fields):
        return self.start("/bin/sh", "-c", text, **fields)

    def stop(self, attempt, grace_ms=0):
        term = self.primary.contact.term
        self.primary.send(StopAttempt(term, attempt.job_id, attempt.number, grace_ms, attempt.task))

    def result(self, attempt):
        return until(lambda: self.primary.results.get(attempt))

    def read(self, attempt, stream=Stream.STDOUT, offset=0, wait_ms=20_000):
        request = ReadOutput(attempt.job_id, attempt.number, stream, offset, wait_ms, attempt.task)
        return self.primary.answer_to(self.primary.send(request))

    def output(self, attempt, stream=Stream.STDOUT):
        data = b""
        while True:
            answer = self.read(attempt, stream, len(data))
            assert isinstance(answer, Output), answer
            data += answer.data
            if answer.ended:
                return data
