"""Joins a snapshot that was read a page at a time to the changes that follow it.

Each page is of its own LSN. The changes are read from the first page's, and one that its own
page already shows is left out. So nothing is missed, repeated or told out of order, and no
controller has to hold anything still for the subscriber.
"""

from bisect import bisect_left
from enum import Enum
from typing import NamedTuple

from msgspec.structs import replace

from xce.model.event_messages import News, NewsPage, Place, ReadNews, ReadPresent, Topic
from xce.model.jobs import JobFilter

HEARTBEAT_MS = 5000


class Sign(Enum):
    SNAPSHOT = "snapshot"
    READY = "ready"
    HEARTBEAT = "heartbeat"


class Mark(NamedTuple):
    sign: Sign
    at_ms: int
    place: Place | None = None


class Subscription:
    """Only what follows `READY` has a place, since only from there can a stream be resumed."""

    def __init__(self, wanted: JobFilter | None, after: Place | None, *, snapshot: bool) -> None:
        self._wanted, self._place = wanted, after
        self._is_listing = snapshot and after is None
        self._listed: Topic | None = None
        self._ends: list[Topic] = []  # Of each page of the snapshot but the last,
        self._lsns: list[int] = []  # and the LSN of every one.
        self._is_ready = False
        self._told_ms = 0

    def request(self, now_ms: int) -> ReadPresent | ReadNews:
        if self._is_listing:
            return ReadPresent(self._listed, self._wanted)
        wait_ms = max(0, self._told_ms + HEARTBEAT_MS - now_ms) if self._is_ready else 0
        return ReadNews(self._place, self._wanted, wait_ms)

    def take(self, page: NewsPage, now_ms: int) -> list[News | Mark]:
        told = self._take_present(page) if self._is_listing else self._take_changes(page)
        if not told and now_ms >= self._told_ms + HEARTBEAT_MS:
            told = [Mark(Sign.HEARTBEAT, page.at_ms, self._place if self._is_ready else None)]
        if told:
            self._told_ms = now_ms
        return told

    @property
    def is_ready(self) -> bool:
        return self._is_ready

    def _take_present(self, page: NewsPage) -> list[News | Mark]:
        told: list[News | Mark] = []
        if not self._lsns:
            self._place = page.place
            told.append(Mark(Sign.SNAPSHOT, page.at_ms))
        self._lsns.append(page.place.lsn)
        if page.next:
            self._ends.append(page.next)
        self._listed, self._is_listing = page.next, page.has_more
        return told + [replace(news, at_ms=page.at_ms) for news in page.news]

    def _take_changes(self, page: NewsPage) -> list[News | Mark]:
        earlier, self._place = self._place, page.place
        if self._is_ready:
            return list(page.news)
        if not self._lsns:
            self._is_ready = True
            return [Mark(Sign.READY, page.at_ms, earlier or page.place), *page.news]
        # Once every entry up to the last page's has been told, and none after, all is of one LSN.
        place = Place(page.place.history, last_lsn := max(self._lsns))
        early = [news for news in page.news if news.place and news.place.lsn < last_lsn]
        told: list[News | Mark] = [
            replace(each, place=None) for each in early if self._is_new(each)
        ]
        if page.place.lsn >= last_lsn:
            self._is_ready, self._ends, self._lsns = True, [], []
            told += [Mark(Sign.READY, page.at_ms, place), *page.news[len(early) :]]
        return told

    def _is_new(self, news: News) -> bool:
        assert news.place
        return news.place.lsn >= self._lsns[bisect_left(self._ends, news.topic.listed_as)]
