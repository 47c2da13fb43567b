"""The keeper's core on its real journal, over a disk that fills, fails and loses power."""

from pathlib import Path
from random import Random

import msgspec
import pytest

import wal
from tests.simulator.disk import PowerLoss, SimulatedDisk
from xce.model.attempts import AttemptId
from xce.model.errors import XceError
from xce.worker import journal as journal_module
from xce.worker.core import unwritten
from xce.worker.core.keeper import KeeperCore
from xce.worker.core.keeper_effects import Spawn, ToAgent
from xce.worker.core.keeper_messages import Forget, Launch, Results, Start, Stop
from xce.worker.journal import Journal, JournalUnwritable, Owner

DIRECTORY, OWNER = Path("/data/journal"), Owner("cluster", "w1")


class Keeper:
    def __init__(self, seed):
        self.random = Random(seed)
        self.disk = SimulatedDisk(self.random)
        self.spawned, self.results, self.journals, self.now_ms = [], {}, set(), 0
        self.restart()

    def restart(self):
        self.disk.failing_syncs, self.disk.free_bytes, self.running = 0, None, []
        self.journal, history = Journal.open(DIRECTORY, OWNER, self.random, self.disk)
        self.journals.add(self.journal.label.journal)
        assert self.results.items() <= (history.results | history.tombstones).items()
        self.core = KeeperCore("journal", history, "boot")
        self.results |= {each.attempt: each for each in self.core.inventory().results}
        self.core.recover()
        self.core.on_survivors_gone(self.now_ms)

    def write(self):
        self.now_ms += 1000
        if (batch := self.core.take_batch(self.now_ms)) is None:
            return
        try:
            self.journal.write(batch)
        except JournalUnwritable as error:
            self.core.on_write_failed(str(error), self.now_ms)
            return
        for effect in self.core.on_written(self.now_ms):
            match effect:
                case Spawn(attempt):
                    self.spawned.append(attempt)
                    self.running.append(attempt)
                case ToAgent(Results(results)):
                    for result in results:
                        assert self.results.setdefault(result.attempt, result) == result

    def step(self, job_id):
        attempt = AttemptId(job_id, 1)
        messages = [Start(attempt, Launch())] * 4 + [Stop(attempt, 0), Forget((attempt,))]
        self.core.on_message(self.random.choice(messages), self.now_ms)
        if self.running and self.random.random() < 0.5:
            self.core.on_exited(self.running.pop(), 0, 0, self.now_ms)
        self.write()


@pytest.fixture
def small_journal(monkeypatch):
    monkeypatch.setattr(unwritten, "RECORDS_PER_REWRITE", 20)
    monkeypatch.setattr(journal_module, "SEGMENT_BYTES", 500)


@pytest.mark.parametrize("seed", range(30))
def test_no_fault_starts_an_attempt_twice_or_changes_a_reported_result(seed, small_journal):
    keeper = Keeper(seed)
    disk, random = keeper.disk, keeper.random
    for step in range(300):
        match random.randrange(25):
            case 0:
                disk.failing_syncs = random.randint(1, 3)
            case 1:
                disk.free_bytes = random.randrange(100)
            case 2 | 3:
                disk.free_bytes = None
            case 4:
                disk.steps_until_power_loss = random.randrange(6)
        try:
            keeper.step(random.randint(step // 4, step // 4 + 5))
        except PowerLoss:
            random.choice([disk.lose_power, disk.end_process])()
            keeper.restart()
    disk.lose_power()
    keeper.restart()
    keeper.write()
    assert len(set(keeper.spawned)) == len(keeper.spawned) > 20
    assert set(keeper.spawned) <= set(keeper.results)
    assert len(keeper.journals) == 1


def test_the_journal_stays_bounded(small_journal, monkeypatch):
    monkeypatch.setattr("xce.worker.core.history.TOMBSTONES", 10)
    keeper, sizes = Keeper(1), []
    for job_id in range(600):
        keeper.step(job_id)
        keeper.core.on_message(Forget(tuple(keeper.results)[-10:]), keeper.now_ms)
        sizes.append(sum(map(len, keeper.disk.contents().values())))
    assert len(keeper.results) > 400 and max(sizes) < 4000


@pytest.mark.parametrize(
    ("label", "words"),
    [(["XCEWORKR", 2, {"new": "shape"}], "has format 2"), ([3, "c1"], "not a worker's journal")],
)
def test_a_newer_or_foreign_log_is_refused_untouched(label, words):
    disk = SimulatedDisk(Random(1))
    log, _ = wal.Log.open(DIRECTORY, disk, create=True)
    log.set_state(msgspec.msgpack.encode(label))
    log.append([b"unknown"])
    log.sync()
    before = disk.contents()
    with pytest.raises(XceError, match=words):
        Journal.open(DIRECTORY, OWNER, Random(1), disk)
    assert disk.contents() == before
