"""Follows the cluster's events, and compares them with pictures of the whole state at each LSN."""

from collections import Counter
from unittest.mock import patch

from tests.simulator.admin import PATIENCE_MS
from xce.client.core.subscription import Mark, Sign, Subscription
from xce.model import limits
from xce.model.errors import Status
from xce.model.event_messages import REMOVED, NewsPage, Subject, Topic
from xce.model.job_ids import is_element
from xce.model.workers import Gate, WorkerState
from xce.state.describing import view_of

_GATES = {Gate.OPEN: "ok", Gate.CLOSED: "closed", Gate.DRAINING: "draining"}
_SWITCHES = {
    (True, True): "open",
    (False, True): "closed",
    (True, False): "inactive",
    (False, False): "closed,inactive",
}


# So that a snapshot has many pages, a page ends within an entry, and a subscriber can fall behind.
with_small_pages = patch.multiple(limits, EVENTS_PER_PAGE=4, EVENT_BYTES=40_000)


def picture_of(state):
    """By looking at everything, and not at what `apply` says that it has changed."""
    picture = {Topic(Subject.CONFIG): (str(state.config.version), "")}
    for name, queue in state.site.queues.items():
        reason = state.switches[name].reason if name in state.switches else ""
        word = _SWITCHES[state.is_open(queue), state.is_active(queue)]
        picture[Topic(Subject.QUEUE, name)] = (word, reason)
    for name, worker in state.workers.items():
        word = _GATES[worker.gate] if worker.state is WorkerState.OK else "unavailable"
        picture[Topic(Subject.WORKER, name)] = (word, worker.gate_reason)
    for job in state.jobs.rows.values():
        picture[Topic(Subject.JOB, job_id=job.id)] = view_of(job)
    return picture


def _listed(picture):
    return {topic: value for topic, value in picture.items() if not is_element(topic.job_id)}


class Subscriber:
    def __init__(self, cluster, pause_ms=(0, 60)):
        self.counts = Counter()
        self.mirror = {}
        self.place = None  # None until it is ready.
        self._cluster, self._pause_ms = cluster, pause_ms
        self._pictures = cluster.checker.keep_pictures(picture_of)
        self._client = cluster.new_client(PATIENCE_MS, "user")
        cluster.clients.remove(self._client)  # It is never idle.
        self._told = {}  # During a snapshot: the earliest LSN that each thing's news can be of.
        self._start(None)

    @property
    def is_up_to_date(self):
        return bool(self.place) and self.place.lsn == self._cluster.checker.state.lsn

    def check_at_the_end(self):
        self._cluster.until(lambda: self.is_up_to_date, 60_000)
        assert _listed(self.mirror) == _listed(picture_of(self._cluster.checker.state))

    def _start(self, place):
        self._stream, self.place = Subscription(None, place, snapshot=True), place
        self._ask()

    def _ask(self):
        self._client.begin(self._stream.request(self._client.now), self._on_answer)

    def _on_answer(self, page):
        world = self._cluster.world
        if getattr(page, "status", None) is Status.EVENTS_MISSED:
            self.counts["missed"] += 1
            self._start(None)
            return
        assert isinstance(page, NewsPage), page
        for item in self._stream.take(page, self._client.now):
            if isinstance(item, Mark):
                self._on_mark(item)
            else:
                self._on_news(item)
        if self.place:
            self._move_to(page.place)
        pause_ms = world.random.randint(*self._pause_ms)
        if self.place and world.random.random() < 0.1:  # As another process would, by the cursor.
            world.after(pause_ms, self._start, self.place)
        else:
            world.after(pause_ms, self._ask)

    def _on_mark(self, mark):
        self.counts[mark.sign.value] += 1
        if mark.sign is Sign.SNAPSHOT:
            self.mirror, self._told = {}, {}
        elif mark.sign is Sign.READY and self.place is None:
            self.place = mark.place
            assert not mark.place.skip
            assert _listed(self.mirror) == _listed(self._pictures[mark.place.lsn]), (
                "a false snapshot"
            )

    def _on_news(self, news):
        value = news.job or (None if news.state == REMOVED else (news.state, news.reason))
        if self.place:
            self.counts["change"] += 1
            assert (news.place.lsn, news.place.skip) > (self.place.lsn, self.place.skip), "a repeat"
            self._move_to(news.place)
            assert value == self._pictures[news.place.lsn + 1].get(news.topic), f"untrue: {news}"
        elif news.topic in self._told:
            self.counts["change during a snapshot"] += 1
            self._check_goes_forward(news.topic, value)
        else:
            lsns = [lsn for lsn, each in self._pictures.items() if each.get(news.topic) == value]
            self._told[news.topic] = min(lsns)
        self.mirror[news.topic] = value
        if value is None:
            del self.mirror[news.topic]

    def _check_goes_forward(self, topic, value):
        later = (lsn for lsn in self._pictures if lsn > self._told[topic])
        found = next((lsn for lsn in later if self._pictures[lsn].get(topic) == value), None)
        assert found, f"{topic} went back in time"
        self._told[topic] = found

    def _move_to(self, place):
        """Each entry that is passed has been told of in full."""
        for lsn in range(self.place.lsn + 1, place.lsn + 1):
            before, after = self._pictures[lsn - 1], self._pictures[lsn]
            assert _listed(self.mirror) == _listed(after), f"a gap at LSN {lsn}"
            for topic, value in after.items():
                assert value == before.get(topic) or self.mirror.get(topic) == value, "a gap"
        self.place = place
