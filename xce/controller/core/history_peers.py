"""Fills the gaps in this controller's history from its peers, and lets them fill theirs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from xce.controller.core.history_feed import HistoryFeed
from xce.controller.core.links import Links
from xce.history.spans import Span, Spans, common, merged, without
from xce.history.tasks import Copied
from xce.model.history_messages import FetchHistory, HistoryRows
from xce.raft.membership import Peer
from xce.raft.node import Raft
from xce.raft.timing import NEVER

FIRST_SURVEY_PAUSE_MS = 50
LONGEST_SURVEY_PAUSE_MS = 10_000
PAGE_MS = 3000  # For a page to arrive.
HOPE_MS = 30_000  # From a new gap or the latest page, during which a fill is expected.

Read = Callable[[FetchHistory, Callable[[object], None]], None]


class Holding(NamedTuple):
    spans: Spans
    ticket: int  # Of the request that it answered, which tells how fresh it is.


@dataclass(slots=True)
class Fill:
    peer: Peer
    span: Span
    generation: int
    ticket: int = 0
    deadline: int = NEVER


class HistoryPeers:
    def __init__(self, feed: HistoryFeed, raft: Raft, links: Links, read: Read, now: int) -> None:
        self._feed, self._raft, self._links, self._read = feed, raft, links, read
        self._holdings: dict[Peer, Holding] = {}
        self._fill: Fill | None = None
        self._ticket = now << 16  # Above those of an earlier process, whose answers may yet come.
        self._now = now
        self._gaps: Spans = ()
        self._hope_until_ms = 0
        self._survey_ms = 0
        self._pause_ms = FIRST_SURVEY_PAUSE_MS

    @property
    def deadline(self) -> int:
        hope_ms = self._hope_until_ms if self._now < self._hope_until_ms else NEVER
        if self._fill:
            return min(self._fill.deadline, hope_ms)
        return min(self._survey_ms, hope_ms) if self._feed.gaps else NEVER

    @property
    def expects_fill(self) -> bool:
        gaps = self._feed.gaps
        if not gaps or (self._now >= self._hope_until_ms and not without(gaps, self._gaps)):
            return False
        holdings = map(self._holdings.get, self._others())
        return any(holding is None or common(holding.spans, gaps) for holding in holdings)

    def holding(self, peer: Peer, since_ticket: int) -> Spans | None:
        holding = self._holdings.get(peer)
        return holding.spans if holding and holding.ticket >= since_ticket else None

    def survey(self) -> int:
        """Ask every other member what it holds, and return the request's ticket."""
        self._ticket += 1
        for peer in self._others():
            self._links.send(peer.name, FetchHistory(0, 0, ticket=self._ticket))
        return self._ticket

    def on_fetch(self, peer: Peer, request: FetchHistory) -> None:
        def send(answer: object = None) -> None:
            rows = answer if isinstance(answer, HistoryRows) else HistoryRows(0, 0, b"")
            held = tuple(chain.from_iterable(self._feed.held))
            self._links.send(peer.name, replace(rows, ticket=request.ticket, held=held))

        if request.through_lsn:
            self._read(request, send)
        else:
            self._feed.when_durable(send)

    def on_rows(self, peer: Peer, page: HistoryRows, now: int) -> None:
        # Any other may be of another founding, whose LSNs mean other entries.
        if peer not in self._others() or page.ticket > self._ticket:
            return
        if self.holding(peer, page.ticket + 1) is None:
            spans = merged(zip(page.held[::2], page.held[1::2], strict=False))
            self._holdings[peer] = Holding(spans, page.ticket)
        fill = self._fill
        if fill is None or (fill.peer, fill.ticket) != (peer, page.ticket):
            return
        fill.ticket, fill.deadline = 0, NEVER
        if (page.after_lsn, page.through_lsn) == fill.span:
            self._hope_until_ms = now + HOPE_MS
            copied = Copied(page.rows, page.after_lsn, fill.generation)
            self._feed.copy(copied, partial(self._on_copied, fill, page.next))
        else:
            self._give_up(fill)

    def flush(self, now: int) -> None:
        self._now, gaps = now, self._feed.gaps
        if gaps is not self._gaps:
            if without(gaps, self._gaps):
                self._holdings.clear()  # A peer may well have come further since.
                self._hope_until_ms, self._survey_ms = now + HOPE_MS, now
                self._pause_ms = FIRST_SURVEY_PAUSE_MS
            self._gaps = gaps
        if self._fill and now >= self._fill.deadline:
            self._give_up(self._fill)
        if gaps and not self._fill and not self._begin_fill(gaps) and now >= self._survey_ms:
            self.survey()
            self._survey_ms = now + self._pause_ms
            self._pause_ms = min(2 * self._pause_ms, LONGEST_SURVEY_PAUSE_MS)

    def _others(self) -> list[Peer]:
        members, name = self._raft.log.membership.members, self._raft.me.name
        return [member.peer for member in members if member.name != name]

    def _begin_fill(self, gaps: Spans) -> bool:
        # The primary comes last, since it has the most to do.
        for peer in sorted(self._others(), key=lambda peer: peer.name == self._raft.leader):
            if not self._feed.problem and (useful := common(gaps, self.holding(peer, 0) or ())):
                self._fill = Fill(peer, useful[-1], self._feed.generation)
                self._ask(self._fill, b"")
                return True
        return False

    def _ask(self, fill: Fill, cursor: bytes) -> None:
        self._ticket += 1
        fill.ticket, fill.deadline = self._ticket, self._now + PAGE_MS
        self._links.send(fill.peer.name, FetchHistory(*fill.span, cursor, fill.ticket))

    def _on_copied(self, fill: Fill, cursor: bytes, is_stored: bool) -> None:
        if fill is not self._fill:
            return
        if not is_stored:
            self._give_up(fill)
        elif cursor and fill.generation == self._feed.generation:
            self._ask(fill, cursor)
        else:
            self._fill = None

    def _give_up(self, fill: Fill) -> None:
        """That peer is not asked for rows again until it has answered a survey."""
        self._holdings.pop(fill.peer, None)
        self._fill = None
