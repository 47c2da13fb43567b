"""The production client core, which keeps a history of its calls."""

from dataclasses import dataclass

from tests.simulator.world import Process
from xce.client.core import effects
from xce.client.core.machine import ClientCore


@dataclass(eq=False)
class Operation:
    body: object
    began: int  # In steps of the world, which order events within one millisecond too.
    then: object = None
    ended: int | None = None
    result: object = None  # The answer's body, or an exception.

    @property
    def is_done(self):
        return self.ended is not None


class SimulatedClient(Process):
    def __init__(self, world, network, checker, credentials, addresses, timeout_ms):
        super().__init__(world, credentials.name)
        self.network, self.checker, self.token = network, checker, credentials.token
        self.core = ClientCore(addresses, credentials, timeout_ms, world.random.getrandbits)
        self.is_up = True
        self.history = []
        self._open = {}

    @property
    def is_idle(self):
        return not self._open

    def begin(self, body, then=None):
        self.trace(f"asks {body!r:.200}" if self.world.is_tracing else "")
        operation = self._open[self.core.begin(body, self.now)] = Operation(
            body, self.world.steps, then
        )
        self.history.append(operation)
        self.flush_at(self.now)
        return operation

    def call(self, body, within_ms=30_000):
        """Run the world until the answer comes, and return it."""
        operation = self.begin(body)
        assert self.world.run_until(lambda: operation.is_done, within_ms), f"no answer to {body}"
        return operation.result

    def on_connected(self, number, server):
        self.core.on_connected(number, self.now)

    def on_frame(self, number, frame):
        self.core.on_frame(number, frame, self.now)

    def on_closed(self, number, reason, refused):
        self.core.on_closed(number, reason, self.now)

    def flush(self):
        for effect in self.core.advance(self.now):
            match effect:
                case effects.Dial(number, address):
                    self.network.dial(self, number, address)
                case effects.Send(number, frame) if number in self.ends:
                    self.ends[number].send(frame)
                case effects.Close(number) if number in self.ends:
                    self.ends[number].close()
                case effects.Complete(call, result):
                    operation = self._open.pop(call)
                    operation.ended, operation.result = self.world.steps, result
                    self.checker.on_answered(operation)
                    if operation.then:
                        self.world.after(0, operation.then, result)
        if (deadline := self.core.next_deadline_ms()) is not None:
            self.flush_at(max(deadline, self.now + 1))
