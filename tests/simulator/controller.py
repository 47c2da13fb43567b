"""The production controller core, storage and `wal`, on a simulated disk and network."""

import contextlib
from collections import deque
from pathlib import Path

import wal
from tests.simulator.disk import PowerLoss, SimulatedDisk
from tests.simulator.history import SimulatedHistory
from tests.simulator.world import Process
from xce.controller.core import effects
from xce.controller.core.controller import Controller
from xce.controller.disk import open_disk
from xce.history.tasks import ReadHistory, WriteHistory
from xce.model.errors import XceError
from xce.storage.identity import set_aside

DATA = Path("/data")


class SimulatedController(Process):
    def __init__(self, world, network, checker, setup):
        super().__init__(world, setup.name)
        self.network, self.checker, self.setup = network, checker, setup
        self.files = SimulatedDisk(world.random)
        self.history = SimulatedHistory(self)
        self.sync_ms = (1, 1)
        self.snapshot_ms = (1, 5)
        self.is_disk_stalled = False
        self.core = None
        self.notes = []
        self.failure = None  # Why it last stopped by itself.
        self._disk = None
        self._lanes = {}
        network.listeners[setup.address] = self

    @property
    def raft(self):
        return self.core.replica.raft

    @property
    def state(self):
        return self.core.replica.state

    @property
    def status(self):
        return self.core.status(self.now)

    @property
    def is_primary(self):
        return self.is_up and bool((primary := self.core.replica.primary) and primary.is_ready)

    def start(self):
        if self.is_up:
            return
        self.trace("STARTS")
        self.network.unpowered.discard(self.name)
        try:
            wal.make_directory(DATA, self.files)
            self._disk, start, warnings = open_disk(
                DATA, self.files, self.history, self.setup, self.world.random
            )
        except (wal.DiskFull, wal.DiskFailed, XceError) as error:
            self._fail(error)
            return
        for text in filter(None, [*warnings, start.damage]):
            self._note(text)
        self.core = Controller(self.setup, start, self.world.random, self.now, self.wall_ms)
        self.is_up, self.failure = True, None
        self._lanes = (
            {self._disk.write_log: deque(), self._disk.perform: deque()} if self._disk else {}
        )
        self.history.on_started(self._disk and self._disk.history)
        self.checker.on_started(self, start)
        self.flush_at(self.now)

    def crash(self, *, power=False):
        """The disk tasks under way get as far as chance lets them."""
        self.trace("LOSES POWER" if power else "IS KILLED")
        for perform, lane in self._lanes.items() if self.is_up else ():
            self.files.steps_until_power_loss = self.world.random.randint(0, 12)
            if lane and not self.is_disk_stalled:
                with contextlib.suppress(PowerLoss, wal.DiskFailed):
                    perform(lane[0])
        self.history.on_crash()
        self.end(silently=power)
        if power:
            self.network.unpowered.add(self.name)
            self.files.lose_power()
        else:
            self.files.end_process()

    def stop(self):
        self.handle(lambda: self.core.stop(self.now))

    def wipe(self):
        self.crash()
        self.trace("IS WIPED")
        self.history.set_aside()
        self.files = SimulatedDisk(self.world.random)

    def on_accepted(self, number, dialler):
        certified = dialler.name if isinstance(dialler, SimulatedController) else None
        self.core.on_accepted(number, certified, self.now)

    def on_connected(self, number, server):
        self.core.on_connected(number, server.name, self.now)

    def on_frame(self, number, frame):
        self.core.on_frame(number, frame, self.now)

    def on_closed(self, number, reason, refused):
        self.core.on_closed(number, reason, self.now, refused=refused)

    def flush(self):
        batch = self.core.flush(self.now, self.wall_ms)
        self.checker.on_step(self)
        for effect in batch:
            match effect:
                case effects.Send(number, frame):
                    if end := self.ends.get(number):
                        self.checker.on_send(self, end, frame.body)
                        end.send(frame)
                case effects.WriteLog():
                    self._submit(self._disk.write_log, effect)
                case WriteHistory() | ReadHistory():
                    self.history.submit(effect)
                case effects.Dial(number, address):
                    self.network.dial(self, number, address)
                case effects.Close(number):
                    if end := self.ends.get(number):
                        end.close()
                case effects.Note(text):
                    self._note(text)
                case effects.Exit(error):
                    self._fail(error)
                    return
                case effects.StartAfresh():
                    self.end()
                    set_aside(DATA, self.files)
                    self.history.set_aside()
                    self.start()
                    return
                case effects.Admit() | effects.SetLevel():
                    pass
                case _:
                    self._submit(self._disk.perform, effect)
        self.flush_at(self.core.deadline)

    def _submit(self, perform, task):
        self._lanes[perform].append(task)
        if len(self._lanes[perform]) == 1:
            self._schedule(perform)

    def _schedule(self, perform):
        is_log = perform == self._disk.write_log
        delay_ms = self.world.random.randint(*(self.sync_ms if is_log else self.snapshot_ms))
        self.after(delay_ms, self._complete, perform)

    def _complete(self, perform):
        if self.is_disk_stalled:
            self.after(50, self._complete, perform)
            return
        lane = self._lanes[perform]
        task = lane.popleft()
        try:
            result = perform(task)
        except wal.DiskFailed as error:
            self._fail(error)
            return
        if lane:
            self._schedule(perform)
        if isinstance(task, effects.WriteLog):
            self.checker.on_log_written(self, task.batch, isinstance(result, effects.LogSynced))
        if result is not None:
            self.core.on_disk(result, self.now)

    def _fail(self, error):
        self.trace(f"EXITS {error}")
        self.failure = str(error)
        self.end()
        self.files.end_process()

    def _note(self, text):
        self.notes.append(text)
        self.trace(text)
