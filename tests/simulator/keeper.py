"""The production keeper and journal, with make-believe processes.

A job's arguments, or a hook's words, are `run`, how many milliseconds it takes, its exit code, and
perhaps the bytes of memory that it uses. Of several codes, as in `0/0/1`, chance picks one.
A URL to fetch ends with such words, as in `file:///run/50/0`.
"""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from tests.simulator.disk import PowerLoss, SimulatedDisk
from tests.simulator.world import Process
from xce.model.attempts import Usage
from xce.worker.core import keeper_effects
from xce.worker.core.history import Spawned
from xce.worker.core.keeper import KeeperCore
from xce.worker.journal import Journal, JournalUnwritable, Owner

JOURNAL = Path("/worker/journal")
SIGKILL, SIGTERM = 9, 15


@dataclass(eq=False)
class Command:
    attempt: object
    parent: KeeperCore
    is_hook: bool
    code: int
    memory_bytes: int
    left_ms: int
    resumed_at: int | None = None  # In the world's time. `None` while it is suspended.


# Workloads send these two with that aim, and with no other.
FOR_FIRST, FOR_TASKS = 40, 41


class SimulatedKeeper(Process):
    def __init__(self, world, checker, agent):
        super().__init__(world, f"{agent.name}-keeper")
        self.checker, self.agent = checker, agent
        self.files = SimulatedDisk(world.random)
        self.processes = {}  # They outlive the keeper, but not the power.
        self.volumes = {}  # By id: the attempts that have had it. They outlive the power too.
        self.signals = []
        self.can_spawn = True
        self.core = self._journal = self._batch = None
        self._checkpoints = {}
        self._boot = 0

    @property
    def now(self):
        return self.agent.now

    def start(self):
        owner = Owner("simulated", self.agent.name)
        try:
            self._journal, history = Journal.open(JOURNAL, owner, self.world.random, self.files)
        except JournalUnwritable:
            return
        self.core = KeeperCore(self._journal.label.journal, history, f"boot {self._boot}")
        self.is_up, self._batch, self.clock_rate = True, None, self.agent.clock_rate
        self._checkpoints = {}
        self.handle(lambda: self._carry_out(self.core.recover()))

    def crash(self, *, power):
        if self.is_up and self._batch:
            self.files.steps_until_power_loss = self.world.random.randint(0, 3)
            with contextlib.suppress(PowerLoss, JournalUnwritable):
                self._journal.write(self._batch)
        self.end()
        self.files.end_process()
        if power:
            self.files.lose_power()
            self._boot += 1
            for attempt in list(self.processes):
                self._vanish(attempt)
        else:
            self.checker.unsupervised.update(self.processes)

    def on_message(self, message):
        self._carry_out(self.core.on_message(message, self.now))

    def greet(self):
        self.agent.is_greeted = True
        self._carry_out(self.core.greet_agent())

    def delete_volume(self, volume):
        users = self.volumes.pop(volume, set()) & self.processes.keys()
        assert not users, f"volume {volume} was deleted under {users}"

    def flush(self):
        self._carry_out(self.core.on_timer(self.now))
        if self._batch is None and (batch := self.core.take_batch(self.now)) is not None:
            self._batch = batch
            self.after(self.world.random.randint(1, 3), self._write)
        if (deadline := self.core.next_deadline()) is not None:
            self.flush_at(max(deadline, self.now + 1))

    def _write(self):
        batch, self._batch = self._batch, None
        try:
            self._journal.write(batch)
        except JournalUnwritable as error:
            self._carry_out(self.core.on_write_failed(str(error), self.now))
        else:
            self._carry_out(self.core.on_written(self.now))

    def _carry_out(self, effects):
        random = self.world.random
        for effect in effects:
            command = self.processes.get(getattr(effect, "attempt", None))
            match effect:
                case keeper_effects.Spawn(attempt, launch):
                    self._spawn(attempt, launch, launch.arguments, is_hook=False)
                case keeper_effects.SpawnHook(attempt, launch, words):
                    self._spawn(attempt, launch, words.split(), is_hook=True)
                case keeper_effects.SpawnFetch(attempt, launch, fetch):
                    words = fetch.url.encode().split(b"/")[-3:]
                    self._spawn(attempt, launch, words, is_hook=True)
                case keeper_effects.SpawnCleanUp(attempt, launch):
                    self._spawn(attempt, launch, [b"run", b"20", b"0/1"], is_hook=True)
                case keeper_effects.Suspend() if command:
                    command.left_ms -= self.world.now - command.resumed_at
                    command.resumed_at = None
                case keeper_effects.Resume() if command:
                    self._resume(command)
                case keeper_effects.Terminate() if command:
                    delay_ms = random.choice([1] * 10 + [300, 300, 60_000])
                    self.world.after(delay_ms, self._exit, command, 128 + SIGTERM, SIGTERM)
                    self._resume(command)
                case keeper_effects.Kill() if command:
                    self.world.after(0, self._exit, command, 128 + SIGKILL, SIGKILL)
                case keeper_effects.Deliver(attempt, signal, to_first_only):
                    assert to_first_only == (signal == FOR_FIRST)
                    assert signal != (FOR_FIRST if attempt.task else FOR_TASKS)
                    self.signals.append((attempt, signal))
                case keeper_effects.BeginCheckpoint(order):
                    self._checkpoints[order.attempt] = order
                    problem = random.choice(["", "", "", "it failed"])
                    self.after(random.choice([1, 50]), self._checkpointed, order, problem)
                case keeper_effects.AbandonCheckpoint(attempt, why):
                    self.after(0, self._checkpointed, self._checkpoints[attempt], why)
                case keeper_effects.KillSurvivors(attempts):
                    for attempt in attempts:
                        self._vanish(attempt)
                    self.core.on_survivors_gone(self.now)
                case keeper_effects.ToAgent(message):
                    if self.agent.is_greeted:
                        self.agent.after(0, self.agent.on_keeper_message, message)

    def _spawn(self, attempt, launch, words, *, is_hook):
        if not self.can_spawn:
            self._carry_out(self.core.on_not_started(attempt, 1, "no fork", self.now, True))
            return
        self.trace(f"spawns {'a hook of ' * is_hook}{attempt}")
        assert attempt not in self.processes
        for volume in launch.volumes:
            self.volumes.setdefault(volume.id, set()).add(attempt)
        if not is_hook:
            self.checker.on_spawned(self.agent.name, attempt, launch)
        code, memory_bytes = (
            self.world.random.choice(words[2].split(b"/")),
            sum(map(int, words[3:])),
        )
        command = Command(attempt, self.core, is_hook, int(code), memory_bytes, int(words[1]))
        self.processes[attempt] = command
        self._resume(command)
        if 0 < launch.memory_bytes < memory_bytes:
            self.after(1, self._notice_memory, command)
        self._carry_out(self.core.on_spawned(Spawned(attempt, 1000, self.now), self.now))

    def _resume(self, command):
        if command.resumed_at is None:
            command.resumed_at = self.world.now
            self.world.after(command.left_ms, self._exit_if_due, command)

    def _exit_if_due(self, command):
        if (
            command.resumed_at is not None
            and command.resumed_at + command.left_ms <= self.world.now
        ):
            self._exit(command, command.code, 0)

    def _notice_memory(self, command):
        if self.processes.get(command.attempt) is command:
            used = command.memory_bytes
            self._carry_out(self.core.on_memory_exceeded(command.attempt, used, self.now))

    def _checkpointed(self, order, problem):
        if self._checkpoints.get(order.attempt) is order:
            del self._checkpoints[order.attempt]
            self._carry_out(self.core.on_checkpointed(order.attempt, b"saved", problem, self.now))

    def _exit(self, command, code, signal):
        attempt, usage = command.attempt, Usage(1, command.memory_bytes)
        if self.processes.get(attempt) is command:
            self._vanish(attempt, code)
            if command.parent is self.core:
                self.handle(
                    lambda: self._carry_out(
                        self.core.on_exited(attempt, code, signal, self.now, usage)
                    )
                )

    def _vanish(self, attempt, code=None):
        if (command := self.processes.pop(attempt, None)) and not command.is_hook:
            self.checker.on_exited(attempt, code)
