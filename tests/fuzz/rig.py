"""One real controller, and connections that send it anything, through the real codec."""

import dataclasses

from msgspec.structs import replace

from tests.fixtures.settings import SETTINGS
from tests.scenarios.staging import Line
from tests.simulator.cluster import TOKENS, SimulatedCluster, by_digest
from tests.simulator.history import SimulatedHistory
from tests.state.invariants import check_everything
from tests.state.machine import Machine
from xce.history.tasks import HistoryWritten
from xce.model.admin_messages import Restore, RestoreState
from xce.model.backups import BackupInfo, RestoreStep
from xce.model.cron import ListCron
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.history_messages import ListHistory, SummariseUsage, UsagePeriod
from xce.model.identity import Identity, Role
from xce.model.messages import (
    ApplyConfig,
    ExplainJob,
    ListJobs,
    ListQueues,
    ListWorkers,
    Probe,
    Reply,
    Request,
)
from xce.model.record import Record
from xce.model.service_messages import ListServices, ListUpdates, ShowService
from xce.model.site_messages import ListOwners, ShowSharing
from xce.model.values import Reading
from xce.model.worker_messages import Heartbeat, Join, ReportLoad
from xce.model.workers import HostFacts
from xce.state.image import Image, restore
from xce.wire.codec import decode, encode
from xce.wire.frames import BadFrame

TOKEN_OF = {"user": "user", "operator": "operator", "admin": "admin"}
TOKEN_OF |= {"w1": "worker", "w2": "worker"}
JOIN = Join(HostFacts(8, 2**34, "linux", gpus=2, first_port=5000, port_count=8), "journal")
LOAD = ReportLoad((Reading("r1m", 1.0), Reading("mem", 9000.0), Reading("metered", 4.0)))
SITE = SETTINGS.replace("[persist]", '[workers]\nheartbeat_interval = "1s"\n[persist]')
BACKUP = BackupInfo("backup", "lab", "simulated", 1, 1, 1, 1)
STEP_MS = 12  # For a write to be synced, applied and answered.
LONGEST_PAUSE_MS = 12_000
LONGEST_SKIP_MS = 20 * 366 * 86_400_000
JOBS_EXPLAINED = 8


class Pause(Record):
    """Time passes. If the sender is a worker, it is silent meanwhile."""

    ms: int
    skipped_ms: int = 0  # By the wall clock alone.


class Restart(Record):
    """The controller is killed, and recovers from its files."""


class StageOwnBackup(Record):
    """An admin stages a backup of the state as it is now."""


class RawFrame(Record):
    """For the base protocol's forms, which the encoder never writes."""

    data: bytes


class _Unchecked:
    """The simulator's checker expects workers that tell the truth."""

    def __getattr__(self, name):
        return lambda *arguments: None


class _Line(Line):
    asked = 0  # The sequence number of the latest request that the controller made.

    def on_frame(self, number, frame):
        if isinstance(frame, Request) and frame.seq:
            self.asked = frame.seq
        super().on_frame(number, frame)


class _StrictHistory(SimulatedHistory):
    """The history turns any exception into a result. This one's disk is sound, so each is a bug."""

    def _perform(self, task):
        result = super()._perform(task)
        if isinstance(result, HistoryWritten):
            assert not result.problem and not result.warning, result
        elif isinstance(answer := result.answer, Refusal):
            assert answer.status is not Status.OVERLOADED, answer.message
        return result


class Rig:
    def __init__(self, settings=SITE):
        self.cluster = cluster = SimulatedCluster(1, checker=_Unchecked())
        self.node = node = cluster.controllers["c1"]
        tokens = by_digest(TOKENS | {"operator": Identity("operator", Role.OPERATOR)})
        node.setup = dataclasses.replace(node.setup, tokens=tokens)
        node.history = _StrictHistory(node)
        cluster.network.uses_codec = True
        self._lines = {}
        node.start()
        cluster.elect()
        if settings:
            assert not isinstance(self.send("admin", ApplyConfig(settings)), Refusal)
        for name in ("w1", "w2"):
            self.send(name, JOIN)
            self.send(name, LOAD)

    def send(self, sender, body):
        """Return the answer, if one comes at once."""
        line = self._line(sender)
        seq = line.send(body)
        self.cluster.world.run_until(lambda: seq in line.answers, STEP_MS)
        return line.answers.get(seq)

    def take(self, sender, step):
        match step:
            case Pause():
                self._pause(sender, step)
            case Restart():
                self.node.crash()
                self._lines.clear()
                self.node.start()
                self.cluster.elect()
            case StageOwnBackup():
                own = replace(BACKUP, history=self.node.raft.log.membership.history)
                return self.stage(list(Image.for_backup(self.node.state).blocks()), own)
            case RawFrame():
                try:
                    frame = decode(step.data)
                except BadFrame:
                    return None
                return self._send_decoded(sender, frame)
            case _ if can_travel(Request(1, step)):
                return self.send(sender, step)
            case _ if can_travel(Reply(1, step)):
                line = self._line(sender)
                line.ends[1].send(Reply(line.asked, step))
        return None

    def stage(self, blocks, backup=BACKUP):
        answer = self.send("admin", Restore(RestoreStep.BEGIN, backup))
        for position, block in enumerate([*blocks, b""]):
            if isinstance(answer, RestoreState):
                answer = self.send("admin", Restore(RestoreStep.ADD_BLOCK, backup, position, block))
        return answer

    def _send_decoded(self, sender, frame):
        self.send(sender, Probe())
        line, network = self._lines[sender], self.cluster.network
        if not line.is_open or isinstance(frame, Reply):
            return None
        network.uses_codec = False
        seq = line.send(frame.body)
        network.uses_codec = True
        self.cluster.world.run_until(lambda: seq in line.answers, STEP_MS)
        return line.answers.get(seq)

    def _pause(self, sender, pause):
        world = self.cluster.world
        world.skipped_ms += min(abs(pause.skipped_ms), LONGEST_SKIP_MS)
        left_ms = min(abs(pause.ms), LONGEST_PAUSE_MS)
        while left_ms > 0:
            world.run_for(min(left_ms, 2000))
            left_ms -= 2000
            for name in ("w1", "w2") if left_ms > 0 else ():
                if name != sender:
                    self.send(name, Heartbeat())

    def _line(self, sender):
        if sender not in self._lines or not self._lines[sender].is_open:
            self._lines[sender] = _Line(self.cluster, self.node, TOKEN_OF[sender], sender)
        return self._lines[sender]

    def check(self):
        """Let it schedule, ask about everything, and take the state through its files."""
        self.cluster.world.run_for(100)
        rows = list(self.node.state.jobs.rows)
        questions = [ListJobs(), ListWorkers(), ListQueues(), ShowSharing(), ListHistory()]
        questions += [SummariseUsage(by_user=True, period=UsagePeriod.DAY)]
        questions += [ListServices(with_instances=True), ListCron(), ListOwners()]
        for name in list(self.node.state.services.rows)[:2]:
            questions += [ShowService(name), ListUpdates(name, 1)]
        questions += map(ExplainJob, rows[-JOBS_EXPLAINED:])
        for question in questions:
            self.send("operator", question)
        assert self.node.is_primary, self.node.failure
        state = self.node.state
        check_everything(state)
        image = Image.of(state)
        assert Image.of(restore(image.blocks())).digest() == image.digest()
        staged = Machine().stage(BACKUP, Image.for_backup(state).blocks())
        assert isinstance(staged, RestoreState), "a true backup was refused"
        self.node.history.set_aside()


def can_travel(frame):
    try:
        encode(frame)
    except (InvalidInput, NotImplementedError):
        return False
    return True
