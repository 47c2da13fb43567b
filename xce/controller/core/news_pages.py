"""The primary's answers to those who follow the cluster."""

import heapq
from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from xce.controller.core.backlog import Backlog
from xce.controller.core.callers import Call
from xce.controller.core.consensus import Consensus
from xce.controller.core.job_queries import JOBS_SCANNED_PER_PAGE
from xce.controller.core.long_polls import LongPolls
from xce.controller.core.news import (
    NewsFeed,
    RemovedJob,
    config_news,
    queue_news,
    worker_news,
)
from xce.model import limits
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.event_messages import (
    REMOVED,
    News,
    NewsPage,
    Place,
    ReadNews,
    ReadPresent,
    Subject,
    Topic,
)
from xce.model.jobs import Job, JobFilter
from xce.model.page_sizes import job_bytes
from xce.model.validation import check_filter
from xce.state.describing import view_of
from xce.state.filtering import matcher
from xce.state.job_pages import unpack_job
from xce.state.tables import State

ANY_CHANGE = 0  # What a poll waits for, in the place of a job's id.

_MISSED = Refusal(
    Status.EVENTS_MISSED,
    "the cluster does not have the changes since that cursor: the subscriber fell too far behind, "
    "a backup was restored, or the cursor is another cluster's. Start again, from a snapshot",
)


def _job_news(job: Job) -> News:
    return News(Topic(Subject.JOB, job_id=job.id), job.state.name.lower(), job.reason, view_of(job))


class _Page:
    def __init__(self) -> None:
        self.news: list[News] = []
        self._size = self._scanned = 0

    @property
    def is_full(self) -> bool:
        return (
            len(self.news) >= limits.EVENTS_PER_PAGE
            or self._size > limits.PAGE_BYTES
            or self._scanned >= JOBS_SCANNED_PER_PAGE
        )

    def take(self, news: News | None) -> None:
        self._scanned += 1
        if news:
            self.news.append(news)
            self._size += job_bytes(news.job) if news.job else 0


class NewsPages:
    """Each request comes once its read has been confirmed."""

    def __init__(
        self,
        state: State,
        consensus: Consensus,
        feed: NewsFeed,
        history: int,
        backlog: Backlog,
        polls: LongPolls,
    ) -> None:
        self._state, self._feed, self._history = state, feed, history
        self._consensus, self._backlog, self._polls = consensus, backlog, polls

    def handle(self, call: Call, request: ReadPresent | ReadNews, now: int) -> None:
        try:
            check_filter(request.filter or JobFilter())
        except InvalidInput as error:
            call.answer(Refusal(Status.INVALID, str(error)))
            return
        if isinstance(request, ReadPresent):
            self._backlog.add(call, lambda: self._present(request))
            return
        place = request.after or self._latest

        def answer() -> None:
            self._backlog.add(call, lambda: self._changes(place, request.filter))

        if request.wait_ms and self._reaches(place) and not any(self._feed.after(place)):
            self._polls.hold(call, (ANY_CHANGE,), request.wait_ms, now, lambda job: True, answer)
        else:
            answer()

    @property
    def _latest(self) -> Place:
        return Place(self._history, self._state.lsn)

    def _reaches(self, place: Place) -> bool:
        return place.history == self._history and self._feed.reaches(place)

    def _changes(self, place: Place, wanted: JobFilter | None) -> NewsPage | Refusal:
        if not self._reaches(place):
            return _MISSED
        page, matches = _Page(), matcher(wanted or JobFilter())
        for entry, position in self._feed.after(place):
            if page.is_full:
                return NewsPage(tuple(page.news), place, self._consensus.time_ms, has_more=True)
            item, place = entry.items[position], Place(self._history, entry.lsn - 1, position + 1)
            if isinstance(item, News):
                news = None if wanted else item
            elif not matches(job := unpack_job(item.row if isinstance(item, RemovedJob) else item)):
                news = None
            elif isinstance(item, RemovedJob):
                news = News(Topic(Subject.JOB, job_id=job.id), REMOVED)
            else:
                news = _job_news(job)
            page.take(news and replace(news, place=place, at_ms=entry.at_ms))
        return NewsPage(tuple(page.news), self._latest, self._consensus.time_ms)

    def _present(self, request: ReadPresent) -> NewsPage:
        page, last, now_ms = _Page(), request.after, self._consensus.time_ms
        for topic, news in self._things_after(request.after, request.filter):
            if page.is_full:
                return NewsPage(tuple(page.news), self._latest, now_ms, has_more=True, next=last)
            page.take(news)
            last = topic
        return NewsPage(tuple(page.news), self._latest, now_ms)

    def _things_after(
        self, after: Topic | None, wanted: JobFilter | None
    ) -> Iterator[tuple[Topic, News | None]]:
        state, matches = self._state, matcher(wanted or JobFilter())
        if wanted is None and (after is None or after.subject is not Subject.JOB):
            for news in (config_news(state), *queue_news(state).values()):
                if after is None or news.topic > after:
                    yield news.topic, news
            name = after.name if after and after.subject is Subject.WORKER else ""
            later = (each for each in state.workers if each > name)
            # One more than a page holds, so that it ends before the jobs if any worker is left.
            for each in heapq.nsmallest(limits.EVENTS_PER_PAGE + 1, later):
                yield (news := worker_news(state.workers[each])).topic, news
        job_ids = state.jobs.ids.onwards(after.job_id + 1 if after else 0)
        for job in map(state.jobs.rows.__getitem__, islice(job_ids, JOBS_SCANNED_PER_PAGE + 1)):
            yield Topic(Subject.JOB, job_id=job.id), _job_news(job) if matches(job) else None
