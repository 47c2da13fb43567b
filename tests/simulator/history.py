"""A controller's history on SQLite in memory, which keeps what was committed and nothing else."""

import sqlite3
from collections import deque
from random import Random

from xce.history.tasks import LANES, WriteHistory, lane_of


class SimulatedHistory:
    """Implements `Place`, and runs the history's lanes."""

    def __init__(self, node):
        self.task_ms = (1, 3)
        self.is_full = False
        self.stalled_lanes = set()
        self.connection = None
        self._node, self._random = node, Random(node.clock_origin)
        self._history, self._lanes = None, {}

    def connect(self):
        if self.connection is None:
            self.connection = sqlite3.connect(":memory:", isolation_level=None)
        self._follow_disk()
        return self.connection

    def release(self, connection):
        pass

    def set_aside(self):
        if self.connection:
            self.connection.close()
        self.connection = None
        return "memory"

    def on_started(self, history):
        self._history, self._lanes = history, {lane: deque() for lane in LANES}

    def on_crash(self):
        """The write under way may or may not have committed."""
        lanes, self._lanes = self._lanes, {}
        for lane, tasks in lanes.items() if self._node.is_up else ():
            is_writing = tasks and isinstance(tasks[0], WriteHistory) and not self._is_stalled(lane)
            if is_writing and self._random.random() < 0.5:
                self._perform(tasks[0])

    def submit(self, task):
        lane = lane_of(task)
        self._lanes[lane].append(task)
        if len(self._lanes[lane]) == 1:
            self._schedule(lane)

    def _schedule(self, lane):
        self._node.after(self._random.randint(*self.task_ms), self.complete, lane)

    def _is_stalled(self, lane):
        return self._node.is_disk_stalled or lane in self.stalled_lanes

    def complete(self, lane):
        if not self._lanes[lane]:  # A test has done it early.
            return
        if self._is_stalled(lane):
            self._node.after(50, self.complete, lane)
            return
        result = self._perform(self._lanes[lane].popleft())
        if self._lanes[lane]:
            self._schedule(lane)
        self._node.core.on_disk(result, self._node.now)

    def _perform(self, task):
        self._follow_disk()
        return self._history.perform(task)

    def _follow_disk(self):
        is_full = self.is_full or self._node.files.free_bytes is not None
        if self.connection:
            self.connection.execute(f"PRAGMA query_only = {is_full:d}")
