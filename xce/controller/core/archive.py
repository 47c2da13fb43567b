"""Questions for the history. Each sees every entry that had been applied when it was asked."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

from msgspec.structs import replace

from xce.controller.core.effects import Effect
from xce.controller.core.history_feed import HistoryFeed
from xce.controller.core.history_peers import HistoryPeers
from xce.controller.core.links import Links
from xce.history.spans import in_words
from xce.history.tasks import (
    FindJobs,
    HistoryRead,
    HistoryWritten,
    Question,
    ReadHistory,
    RecallJobs,
    Report,
)
from xce.model.errors import Refusal, Status
from xce.model.history_messages import HistoryPage, UsageReport
from xce.model.job_ids import is_element
from xce.model.jobs import PastJob
from xce.model.views import JobView
from xce.raft.node import Raft
from xce.state.tables import State

OPEN_REPORTS = 8
OPEN_LOOKUPS = 1024
SHARES = 4  # One user has at most this part of either.

_BUSY = Refusal(Status.OVERLOADED, "the history is busy with other requests: try again")


class Archive:
    def __init__(
        self,
        state: State,
        opened: HistoryWritten,
        raft: Raft,
        links: Links,
        effects: list[Effect],
        now: int,
    ) -> None:
        self.feed = HistoryFeed(state, opened, effects)
        self.peers = HistoryPeers(self.feed, raft, links, self._read, now)
        self._effects, self._name = effects, raft.me.name
        self._tickets = count()
        self._reports: dict[int, Callable[[Any], None]] = {}
        self._lookups: dict[int, Callable[[Any], None]] = {}
        self._askers: Counter[tuple[str, bool]] = Counter()
        self._answered: list[HistoryRead] = []

    @property
    def deadline(self) -> int:
        return min(self.feed.deadline, self.peers.deadline)

    def flush(self, now: int) -> None:
        self.feed.flush(now)
        self.peers.flush(now)

    def ask(
        self,
        query: Report,
        then: Callable[[HistoryPage | UsageReport | Refusal], None],
        asker: str = "",
    ) -> None:
        earlier_warning = self._warning()  # A gap may be filled just after the query has run.

        def answered(answer: HistoryPage | UsageReport | Refusal) -> None:
            if not isinstance(answer, Refusal):
                answer = replace(answer, warning=self._warning() or earlier_warning)
            then(answer)

        self._read(query, answered, asker)

    def find(
        self,
        job_ids: Iterable[int],
        then: Callable[[list[JobView] | Refusal], None],
        asker: str = "",
    ) -> None:
        """Give those that it knows, elements of a cancelled rest too."""
        wanted = tuple(job_ids)
        self._look_up(FindJobs(wanted), wanted, then, asker)

    def recall(
        self,
        job_ids: Iterable[int],
        paired_ids: Iterable[int],
        user: str,
        names: Iterable[str],
        paired_names: Iterable[str],
        then: Callable[[list[PastJob] | Refusal], None],
    ) -> None:
        """A name, which may end in `*`, gives that user's latest job of each name that matches."""
        asked = RecallJobs(
            tuple(job_ids), tuple(paired_ids), user, tuple(names), tuple(paired_names)
        )
        is_plain = not (asked.paired_ids or asked.names or asked.paired_names)
        self._look_up(asked, asked.job_ids if is_plain else None, then, user)

    def on_read(self, result: HistoryRead) -> None:
        if result.found_damage:
            self.feed.hurry()
        self._answered.append(result)

    def deliver(self) -> None:
        """An answer may lead to a write, so call this only when the primary's role is certain."""
        answered, self._answered = self._answered, []
        for ticket, answer, _ in answered:
            (self._reports.pop(ticket, None) or self._lookups.pop(ticket))(answer)

    def _look_up(
        self,
        question: Question,
        job_ids: tuple[int, ...] | None,
        then: Callable[[Any], None],
        asker: str,
    ) -> None:
        """While rows are still to come, only a job that has its own can be vouched for."""
        earlier_doubt = self._doubt()

        def answered(answer: list[JobView] | list[PastJob] | Refusal) -> None:
            doubt = self._doubt() or earlier_doubt
            if doubt and not isinstance(answer, Refusal):
                found = {job.id for job in answer if not is_element(job.id)}
                if job_ids is None or not found.issuperset(job_ids):
                    answer = Refusal(Status.OVERLOADED, f"{doubt}: try again shortly")
            then(answer)

        self._read(question, answered, asker)

    def _read(self, question: Question, then: Callable[[Any], None], asker: str = "") -> None:
        is_report = isinstance(question, Report)
        waiting = self._reports if is_report else self._lookups
        most, share = OPEN_REPORTS if is_report else OPEN_LOOKUPS, (asker, is_report)
        if len(waiting) >= most or (asker and self._askers[share] >= most // SHARES):
            then(_BUSY)
            return

        def answered(answer: object) -> None:
            self._askers -= Counter([share])
            then(answer)

        self._askers[share] += 1
        ticket = next(self._tickets)
        waiting[ticket] = answered
        self.feed.when_stored(lambda: self._effects.append(ReadHistory(ticket, question)))

    def _doubt(self) -> str:
        if self.peers.expects_fill:
            return f"{self._name} is still copying the history from the other controllers"
        if self.feed.is_behind:
            return f"{self._name} can't write its history ({self.feed.problem})"
        return ""

    def _warning(self) -> str:
        missing, name = "some finished jobs may be missing, since", self._name
        if problem := self.feed.problem:
            return f"{missing} {name} can't write its history ({problem}): check its disk"
        if self.peers.expects_fill:
            return f"{missing} {self._doubt()}: ask again later"
        if gaps := self.feed.gaps:
            return (
                f"{missing} the history on {name} lacks {in_words(gaps)}, which no other "
                "controller has given it: start any that is stopped"
            )
        return ""
