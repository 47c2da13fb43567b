"""Controllers that do as a test says, on a fake clock and network."""

import heapq
import itertools
import random

from msgspec.structs import replace

from xce.client.core.effects import Close, Complete, Dial, Send
from xce.client.core.machine import ClientCore
from xce.model.errors import Refusal, Status
from xce.model.jobs import JobSpec
from xce.model.messages import (
    ControllerStatus,
    Credentials,
    JobPage,
    Probe,
    Reply,
    Submit,
    Submitted,
    WaitJobs,
)
from xce.model.views import ControllerRole, MemberView

CREDENTIALS = Credentials("host", "token", "abc")
SUBMIT = Submit(JobSpec((b"true",)))
NAMES = ("c1", "c2", "c3")
MEMBERS = tuple(MemberView(name, f"{name}:1", True) for name in NAMES)
HOLD = object()  # As an answer: none for now.


def status_of(name, primary, term=1, **changes):
    role = ControllerRole.PRIMARY if name == primary else ControllerRole.STANDBY
    status = ControllerStatus(
        "lab", "abc", name, role, primary, term, 7, 7, False, "", 1, "f0", MEMBERS, 0, "1", 1, 0, 0
    )
    return replace(status, **changes)


class Controller:
    def __init__(self, name):
        self.name = name
        self.status = status_of(name, "c1")
        self.condition = "up"  # Or "dead", "frozen" or "foreign".
        self.script = []  # Answers to give before the usual ones.
        self.probe_answer = None
        self.requests = []
        self.probes = 0
        self.dials = 0


class World:
    """Each hop takes 1 ms. `jobs` stands for the replicated state."""

    def __init__(self, addresses=None, timeout_ms=10_000, seed=0, core=None):
        self.now = 1000
        self.controllers = {name: Controller(name) for name in NAMES}
        addresses = addresses or [member.address for member in MEMBERS]
        bits = random.Random(seed).getrandbits
        self.core = core or ClientCore(addresses, CREDENTIALS, timeout_ms, bits)
        self.jobs = {}
        self.results = {}
        self.links = {}
        self.held = []
        self._greeted = set()
        self._events = []
        self._order = itertools.count()

    def __getitem__(self, name):
        return self.controllers[name]

    def elect(self, primary, term):
        for controller in self.controllers.values():
            if controller.condition == "up":
                controller.status = status_of(controller.name, primary, term)

    def cut(self, name):
        for link, controller in list(self.links.items()):
            if controller.name == name:
                del self.links[link]
                self.later(1, lambda link=link: self.core.on_closed(link, "reset", self.now))

    def kill(self, name):
        self[name].condition = "dead"
        self.cut(name)

    def later(self, delay_ms, action):
        heapq.heappush(self._events, (self.now + delay_ms, next(self._order), action))

    def begin(self, body):
        return self.core.begin(body, self.now)

    def call(self, body):
        return self.finish(self.begin(body))

    def finish(self, call):
        self.run(600_000, until=lambda: call in self.results)
        return self.results[call]

    def run(self, duration_ms, until=lambda: False):
        end = self.now + duration_ms
        while True:
            for effect in self.core.advance(self.now):
                self._carry_out(effect)
            if until() or self.now >= end:
                return
            deadline = self.core.next_deadline_ms()
            assert deadline is None or deadline > self.now, "the core would spin"
            self.now = min(end, deadline or end, self._events[0][0] if self._events else end)
            while self._events and self._events[0][0] <= self.now:
                heapq.heappop(self._events)[2]()

    def _carry_out(self, effect):
        match effect:
            case Dial(link, address):
                self._dial(link, self[address.partition(":")[0]])
            case Send(link, frame):
                assert (frame.credentials == CREDENTIALS) == (link not in self._greeted)
                self._greeted.add(link)
                self.later(1, lambda: self._serve(link, frame))
            case Close(link):
                self.links.pop(link, None)
            case Complete(call, result):
                assert call not in self.results
                self.results[call] = result

    def _dial(self, link, controller):
        controller.dials += 1
        if controller.condition == "up":
            self.links[link] = controller
            self.later(2, lambda: self.core.on_connected(link, self.now))
        elif controller.condition != "frozen":
            foreign = controller.condition == "foreign"
            reason = "another certificate" if foreign else "connection refused"
            self.later(1, lambda: self.core.on_closed(link, reason, self.now, foreign))

    def _serve(self, link, frame):
        controller = self.links.get(link)
        if controller is None or controller.condition != "up":
            return
        answer = self._answer(controller, frame.body)
        if answer is HOLD:
            self.held.append((link, frame))
        else:
            self.answer(link, frame, answer)

    def answer(self, link, frame, body):
        def deliver():
            if link in self.links:
                self.core.on_frame(link, Reply(frame.seq, body), self.now)

        self.later(1, deliver)

    def _answer(self, controller, body):
        if isinstance(body, Probe):
            controller.probes += 1
            return controller.probe_answer or controller.status
        controller.requests.append(body)
        if controller.script:
            return controller.script.pop(0)
        if controller.status.role != ControllerRole.PRIMARY and not getattr(body, "stale", False):
            return Refusal(Status.NOT_PRIMARY, "not the primary")
        if isinstance(body, Submit):
            key = (body.request.client, body.request.sequence)
            return Submitted(self.jobs.setdefault(key, len(self.jobs) + 1))
        return HOLD if isinstance(body, WaitJobs) and body.wait_ms else JobPage(())
