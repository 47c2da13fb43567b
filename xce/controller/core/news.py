"""What the latest entries changed. Every controller keeps the same, so any can go on with a stream.

Subscribers pull, and nothing is kept for any one of them: a slow one only falls off the end.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from xce.model import limits
from xce.model.event_messages import REMOVED, News, Place, Subject, Topic
from xce.model.job_ids import is_element
from xce.model.workers import Gate, Worker, WorkerState
from xce.state.job_pages import pack_job
from xce.state.tables import State

SHORTEST_RETAIN_MS = 60_000
_ENTRY_BYTES = 200
_ITEM_BYTES = 48
_NEWS_BYTES = 400


class RemovedJob(NamedTuple):
    row: bytes


# A job is its packed row, which it shares with the table until it changes again.
Item = bytes | RemovedJob | News


class Changed(NamedTuple):
    lsn: int
    at_ms: int
    items: tuple[Item, ...]
    size: int


def config_news(state: State) -> News:
    return News(Topic(Subject.CONFIG), str(state.config.version))


def queue_news(state: State) -> dict[str, News]:
    found = {}
    for name, queue in sorted(state.site.queues.items()):
        bars = ["closed"] * (not state.is_open(queue)) + ["inactive"] * (not state.is_active(queue))
        reason = switch.reason if (switch := state.switches.get(name)) else ""
        found[name] = News(Topic(Subject.QUEUE, name), ",".join(bars) or "open", reason)
    return found


def worker_news(worker: Worker) -> News:
    is_gated = worker.state is WorkerState.OK and worker.gate is not Gate.OPEN
    word = (worker.gate if is_gated else worker.state).name.lower()
    return News(Topic(Subject.WORKER, worker.name), word, worker.gate_reason)


class NewsFeed:
    def __init__(self, state: State) -> None:
        self.start_from(state)

    def start_from(self, state: State) -> None:
        """What led to this state is not known."""
        self._state, self._restores = state, state.lineage.restores
        self._entries: deque[Changed] = deque()
        self._size = 0
        self._after_lsn = state.lsn  # Every change since is here.
        self._config, self._queues = state.config, queue_news(state)

    def on_applied(self) -> bool:
        """Return whether the entry changed anything that is told of."""
        state = self._state
        if self._restores != state.lineage.restores:
            self.start_from(state)
            return True
        items: list[Item] = []
        size = _ENTRY_BYTES
        if state.config is not self._config or state.has_switched_queue or state.touched_workers:
            items += (of_site := list(self._of_site()))
            size += sum(_NEWS_BYTES + len(each.reason) for each in of_site)
        if state.changed_jobs:
            rows = state.jobs.rows.packed(sorted({job.id for job in state.changed_jobs}))
            items += rows
            size += sum(map(len, rows))
        for job in state.removed_jobs:
            if not is_element(job.id):
                items.append(RemovedJob(row := pack_job(job)))
                size += _ITEM_BYTES + len(row)
        if not items:
            return False
        size += _ITEM_BYTES * len(items)
        entries = self._entries
        entries.append(Changed(state.lsn, state.now_ms, tuple(items), size))
        self._size += size
        retain_ms = max(state.config.settings.persist.finished_retain_ms, SHORTEST_RETAIN_MS)
        while len(entries) > 1 and (
            self._size > limits.EVENT_BYTES or entries[0].at_ms < state.now_ms - retain_ms
        ):
            oldest = entries.popleft()
            self._size, self._after_lsn = self._size - oldest.size, oldest.lsn
        return True

    def _of_site(self) -> Iterator[News]:
        state = self._state
        if state.config is not self._config or state.has_switched_queue:
            if state.config.version != self._config.version:
                yield config_news(state)
            earlier, self._queues, self._config = self._queues, queue_news(state), state.config
            yield from (news for name, news in self._queues.items() if news != earlier.get(name))
            for name, news in earlier.items():
                if name not in self._queues:
                    yield News(news.topic, REMOVED)
        for name in sorted(set(state.touched_workers)):
            worker = state.workers.get(name)
            yield worker_news(worker) if worker else News(Topic(Subject.WORKER, name), REMOVED)

    def reaches(self, place: Place) -> bool:
        return self._after_lsn <= place.lsn <= self._state.lsn

    def after(self, place: Place) -> Iterator[tuple[Changed, int]]:
        """Each change, as its entry and its position there."""
        entries = self._entries
        first = bisect_right(entries, place.lsn, key=lambda entry: entry.lsn)
        for index in range(first, len(entries)):
            entry = entries[index]
            skip = place.skip if entry.lsn == place.lsn + 1 else 0
            for position in range(skip, len(entry.items)):
                yield entry, position
