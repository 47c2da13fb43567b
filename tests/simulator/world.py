"""Simulated time, and the processes that live in it."""

import heapq
import itertools
from random import Random

EPOCH_MS = 1_800_000_000_000


class World:
    """One seed decides everything, so a run can be replayed exactly."""

    def __init__(self, seed, trace=None):
        self.random = Random(seed)
        self.now = 0
        self.steps = 0
        self.skipped_ms = 0  # By every wall clock at once, to reach a window's edge.
        self._trace = trace
        self._events = []
        self._order = itertools.count()

    @property
    def is_tracing(self):
        return self._trace is not None

    def trace(self, who, text):
        if self._trace:
            self._trace(f"{self.now / 1000:9.3f} {who:<9} {text}")

    def after(self, delay_ms, action, *arguments):
        heapq.heappush(self._events, (self.now + delay_ms, next(self._order), action, arguments))

    def run_until(self, condition, within_ms):
        """Return whether the condition came true in time."""
        deadline, events = self.now + within_ms, self._events
        same_moment = 0
        while not condition():
            if not events or events[0][0] > deadline:
                self.now = deadline
                return False
            at, _, action, arguments = heapq.heappop(events)
            same_moment = same_moment + 1 if at == self.now else 0
            assert same_moment < 50_000, "something spins without letting time pass"
            self.now, self.steps = at, self.steps + 1
            action(*arguments)
        return True

    def run_for(self, duration_ms):
        self.run_until(lambda: False, duration_ms)


class Process:
    """It can crash and freeze, and has clocks of its own. Subclasses implement `flush`."""

    def __init__(self, world, name):
        self.world, self.name = world, name
        self.is_up = False
        self.clock_rate = 1.0
        self.wall_offset_ms = 0
        self.ends = {}  # Its open connections, by id.
        self.clock_origin = world.random.randrange(1000, 10**7)
        self._life = 0
        self._frozen_events = None
        self._flush_at = None

    @property
    def now(self):
        return self.clock_origin + int(self.world.now * self.clock_rate)

    @property
    def wall_ms(self):
        return EPOCH_MS + self.world.now + self.world.skipped_ms + self.wall_offset_ms

    @property
    def is_frozen(self):
        return self._frozen_events is not None

    def trace(self, text):
        self.world.trace(self.name, text)

    def after(self, delay_ms, action, *arguments):
        """Run `action` in this life of the process, and then flush."""
        self.world.after(delay_ms, self._handle, self._life, action, arguments)

    def handle(self, action, *arguments):
        self._handle(self._life, action, arguments)

    def _handle(self, life, action, arguments):
        if life != self._life or not self.is_up:
            return
        if self._frozen_events is not None:
            self._frozen_events.append((action, arguments))
            return
        action(*arguments)
        if life == self._life:
            self.flush_at(self.now)

    def flush_at(self, deadline):
        """`deadline` is on the process's own clock."""
        delay_ms = max(0, int(-((self.now - deadline) // self.clock_rate)))
        at = self.world.now + delay_ms
        if self._flush_at is None or at < self._flush_at:
            self._flush_at = at
            self.world.after(delay_ms, self._on_flush_due, self._life, at)

    def _on_flush_due(self, life, at):
        if life == self._life and at == self._flush_at:
            self._flush_at = None
            if self.is_up and not self.is_frozen:
                self.flush()

    def freeze(self):
        if self.is_up and not self.is_frozen:
            self.trace("FREEZES")
            self._frozen_events = []

    def thaw(self):
        if self._frozen_events is None:
            return
        self.trace("THAWS")
        waiting, self._frozen_events = self._frozen_events, None
        # The worst order: its timers fire before it has read anything.
        self.flush()
        for action, arguments in waiting:
            self.after(0, action, *arguments)

    def end(self, *, silently=False):
        """Without power, nobody is told that its connections are gone."""
        self.is_up, self._frozen_events, self._flush_at = False, None, None
        self._life += 1
        for end in list(self.ends.values()):
            end.close(silently=silently)
