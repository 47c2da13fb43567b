"""The production agent, keeper and journal, with make-believe job processes.

A job's arguments are `run`, how many milliseconds it takes, and its exit code.
"""

import contextlib
from pathlib import Path

from tests.simulator.disk import PowerLoss, SimulatedDisk
from tests.simulator.world import Process
from xce.model.messages import Output, Reply
from xce.worker.core import agent_effects, keeper_effects
from xce.worker.core.agent import AgentCore
from xce.worker.core.history import Spawned
from xce.worker.core.keeper import KeeperCore
from xce.worker.journal import Journal, JournalUnwritable, Owner

JOURNAL = Path("/worker/journal")
SIGKILL, SIGTERM = 9, 15


class SimulatedKeeper(Process):
    def __init__(self, world, checker, agent):
        super().__init__(world, f"{agent.name}-keeper")
        self.checker, self.agent = checker, agent
        self.files = SimulatedDisk(world.random)
        self.processes = {}  # They outlive the keeper, but not the power.
        self.signals = []
        self.core = self._journal = self._batch = None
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
        for effect in effects:
            match effect:
                case keeper_effects.Spawn(attempt, launch):
                    self.trace(f"spawns {attempt}")
                    self.checker.on_spawned(self.agent.name, attempt)
                    self.processes[attempt] = self.core
                    self.core.on_spawned(Spawned(attempt, attempt.job_id, self.now), self.now)
                    duration_ms, code = map(int, launch.arguments[1:])
                    self.world.after(duration_ms, self._exit, attempt, code, 0)
                case keeper_effects.Terminate(attempt):
                    delay_ms = self.world.random.choice([1] * 10 + [300, 300, 60_000])
                    self.world.after(delay_ms, self._exit, attempt, 128 + SIGTERM, SIGTERM)
                case keeper_effects.Kill(attempt):
                    self.world.after(0, self._exit, attempt, 128 + SIGKILL, SIGKILL)
                case keeper_effects.Deliver(attempt, signal):
                    self.signals.append((attempt, signal))
                case keeper_effects.KillSurvivors(attempts):
                    for attempt in attempts:
                        self._vanish(attempt)
                    self.core.on_survivors_gone(self.now)
                case keeper_effects.ToAgent(message):
                    if self.agent.is_greeted:
                        self.agent.after(0, self.agent.on_keeper_message, message)

    def _exit(self, attempt, code, signal):
        parent = self.processes.pop(attempt, None)
        if parent is not None:
            self.checker.on_exited(attempt, code)
            if parent is self.core:
                self.handle(lambda: self.core.on_exited(attempt, code, signal, self.now))

    def _vanish(self, attempt):
        if self.processes.pop(attempt, None):
            self.checker.on_exited(attempt, None)


class SimulatedWorker(Process):
    def __init__(self, world, network, checker, credentials, facts, addresses):
        super().__init__(world, credentials.name)
        self.network, self.credentials, self.facts = network, credentials, facts
        self.addresses, self.learned = addresses, ()
        self.keeper = SimulatedKeeper(world, checker, self)
        self.is_greeted = False
        self.core = None

    def start(self):
        if self.is_up:
            return
        self.trace("STARTS")
        self.network.unpowered.discard(self.name)
        if not self.keeper.is_up:
            self.keeper.start()
        if self.keeper.is_up:
            random = self.world.random
            self.core = AgentCore(
                self.credentials, self.facts, self.addresses, self.learned, random
            )
            self.is_up = True
            self.keeper.after(0, self.keeper.greet)

    def crash(self, *, keeper=False, power=False):
        self.trace("LOSES POWER" if power else f"IS KILLED{' with its keeper' * keeper}")
        self.is_greeted = False
        self.end(silently=power)
        if keeper or power:
            self.keeper.crash(power=power)
        if power:
            self.network.unpowered.add(self.name)

    def wipe(self):
        self.crash(power=True)
        self.trace("IS WIPED")
        self.keeper.files = SimulatedDisk(self.world.random)

    def on_keeper_message(self, message):
        self._carry_out(self.core.on_keeper_message(message, self.now))

    def on_connected(self, number, server):
        self._carry_out(self.core.on_connected(number, self.now))

    def on_frame(self, number, frame):
        self._carry_out(self.core.on_frame(number, frame, self.now))

    def on_closed(self, number, reason, refused):
        self._carry_out(self.core.on_closed(number, reason, self.now))

    def flush(self):
        self._carry_out(self.core.on_timer(self.now))
        if (deadline := self.core.next_deadline()) is not None:
            self.flush_at(max(deadline, self.now + 1))

    def _carry_out(self, effects):
        for effect in effects:
            end = self.ends.get(getattr(effect, "link", None))
            match effect:
                case agent_effects.Dial(number, address):
                    self.network.dial(self, number, address)
                case agent_effects.Send(_, frame) if end:
                    end.send(frame)
                case agent_effects.HangUp() if end:
                    end.close()
                case agent_effects.Answer(_, seq, request) if end:
                    text = b"output of %d" % request.job_id
                    end.send(Reply(seq, Output(request.attempt, text[request.offset :], True)))
                case agent_effects.ToKeeper(message):
                    self.keeper.after(0, self.keeper.on_message, message)
                case agent_effects.Remember(addresses):
                    self.learned = addresses
                case agent_effects.Log(text):
                    self.trace(text)
                case agent_effects.GiveUp(message):
                    raise AssertionError(f"{self.name} gave up: {message}")
