"""What one base scheduler has yet to be told of the site, and in which order all of it goes out.

Only the names of what has changed are kept. A row is built when it is sent, so changes merge.
"""

from collections import OrderedDict
from collections.abc import Iterator

from xce.controller.core.lending import base_site_rows as rows
from xce.controller.core.lending.base_job_feed import JobFeed
from xce.controller.core.lending.base_pages import take_page
from xce.model import base_scheduler as base
from xce.model.claims import is_inner, is_shared
from xce.model.config import Config
from xce.model.sessions import Terms
from xce.policy.books import Books
from xce.state.tables import State

_Names = OrderedDict[str, None]


def _drawn(names: _Names) -> Iterator[str]:
    while names:
        yield names.popitem(last=False)[0]


class Feed:
    def __init__(self, state: State, cluster_name: str, terms: Terms) -> None:
        self._state, self._cluster_name, self._terms = state, cluster_name, terms
        self._jobs = JobFeed(state)
        self._config: Config | None = None  # As last told,
        self._switches: dict[str, int] = {}  # like these, by queue.
        self._has_switched = False
        self._workers: _Names = OrderedDict()
        self._workers_sent: int | None = None  # In the present run of pages, if there is one.
        self._values: _Names = OrderedDict()  # By host.

    @property
    def has_work(self) -> bool:
        if self._config is not self._state.config or self._has_switched:
            return True
        return bool(self._workers or self._values) or self._jobs.has_work

    def on_applied(self) -> None:
        state = self._state
        self._has_switched |= state.has_switched_queue
        for name in (*state.touched_workers, *(each.name for each in state.changed_workers)):
            self._workers[name] = None
        for pool in sorted(state.ledger.moved):
            if not is_inner(pool):
                self._values[rows.SHARED if is_shared(pool) else pool] = None
        self._jobs.on_applied()

    def refresh_values(self) -> None:
        """Readings are not logged, and change too often to be passed on one by one."""
        self._values.update(dict.fromkeys((rows.SHARED, *self._state.workers)))

    def take(self, books: Books) -> Iterator[object]:
        """The messages of one turn."""
        state = self._state
        if self._config is not state.config:
            self._config, self._has_switched = state.config, False
            yield (config := rows.config_of(books, self._cluster_name, self._terms))
            self._switches = {queue.name: queue.state for queue in config.queues}
            self._workers.update(dict.fromkeys(state.workers))
            self._workers_sent = self._workers_sent or 0  # Even no workers make a page.
        if self._has_switched:
            self._has_switched = False
            yield from self._switched_queues()
        if self._workers or self._workers_sent is not None:
            yield self._worker_page(books)
        if self._workers and not self._jobs.has_begun:
            return
        hosts = take_page(rows.values_on(books, name) for name in _drawn(self._values))
        if values := tuple(value for host in hosts for value in host):
            yield base.ValuesChanged(values)
        if self._jobs.has_work:
            yield from self._jobs.take()

    def _switched_queues(self) -> Iterator[base.SchedulerQueue]:
        for name, queue in self._state.site.queues.items():
            if (switches := rows.switches_of(self._state, queue)) != self._switches[name]:
                self._switches[name] = switches
                yield rows.queue_row(self._state, queue, self._terms.name)

    def _worker_page(self, books: Books) -> base.SchedulerWorkerPage:
        page = take_page(rows.worker_row(books, name) for name in _drawn(self._workers))
        position = self._workers_sent or 0
        self._workers_sent = position + len(page) if self._workers else None
        return base.SchedulerWorkerPage(page, position + len(page) + len(self._workers), position)
