"""What every simulated scheduler does: it keeps a session, and now and then fails."""

from collections import defaultdict

from tests.simulator.admin import PATIENCE_MS
from xce.model.errors import Refused, Status
from xce.model.sessions import (
    ControlSession,
    OpenSession,
    PollSession,
    SessionAction,
    SessionId,
    Terms,
)


class Guest:
    """Its scripts yield a request, to be sent the answer, or a number of milliseconds to pause."""

    kind = None
    token = "admin"

    def __init__(self, cluster, name, **terms):
        self.cluster, self.world, self.random = cluster, cluster.world, cluster.world.random
        self.client = cluster.new_client(PATIENCE_MS, self.token)
        self.terms = Terms(self.kind, name, self.random.choice([900, 2500]), **terms)
        self.session = None
        self.is_working = self.is_running = True  # It winds down once it is no longer working.
        self.received = defaultdict(dict)
        self._number = 0
        self.run(self._live())

    def run(self, script, answer=None):
        if isinstance(answer, Exception):
            assert isinstance(answer, Refused), answer
        try:
            step = script.send(answer)
        except StopIteration:
            return
        if isinstance(step, int):
            self.world.after(step, self.run, script)
        else:
            self.client.begin(step, lambda result: self.run(script, result))

    def chance(self, probability):
        return self.is_working and self.random.random() < probability

    def _live(self):
        while self.is_running:
            if self.chance(0.01):
                yield self.random.choice([500, 3000])
            if self.session is None or self.chance(0.005):
                opened = yield OpenSession(self.terms)
                if not isinstance(opened, SessionId):
                    yield 200
                    continue
                self.session, self._number = opened, 0
                yield from self.on_registered()
            yield from self.turn()
        if self.session:
            yield ControlSession(self.session, SessionAction.CLOSE)

    def turn(self):
        session = self.session
        answer = yield PollSession(session, 0, self._number, self.random.randint(50, 300))
        if isinstance(answer, Refused):
            assert answer.status is Status.NOT_FOUND, answer
            self.session = None
            return
        for notice in answer.notices:
            self.received[session.id][notice.number] = notice
            self._number = notice.number
            yield from self.on_notice(notice)
        yield from self.act()

    def on_registered(self):
        yield from ()

    def on_notice(self, notice):
        yield from ()

    def act(self):
        yield from ()
