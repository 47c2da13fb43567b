"""Holds a controller's removal back while some of the history would go with it."""

from dataclasses import dataclass

from xce.controller.core.archive import Archive
from xce.controller.core.callers import Call
from xce.history.spans import Span, Spans, common, in_words, without
from xce.model.admin_messages import RemoveMember
from xce.model.errors import Refusal, Status
from xce.raft.membership import UNKNOWN_INCARNATION, Member
from xce.raft.node import Raft
from xce.raft.timing import NEVER

WAIT_MS = 3000
SURVEY_MS = 50
CONFIRM_MS = 600_000  # Asking again within this time removes a silent one all the same.
LEAVING_MS = 1000  # From being let through until the membership shows it.
OPEN_REMOVALS = 16


@dataclass(slots=True)
class Departure:
    call: Call
    request: RemoveMember
    lsn: int  # What comes after it, the others have from the log.
    since_ticket: int
    deadline: int


class Departures:
    def __init__(self, archive: Archive, raft: Raft) -> None:
        self.deadline = NEVER
        self._feed, self._peers, self._raft = archive.feed, archive.peers, raft
        self._waiting: list[Departure] = []
        self._warned_until: dict[str, int] = {}
        self._leaving = ("", 0)  # Two that go at once must not each rely on the other.

    def add(self, call: Call, request: RemoveMember, lsn: int, now: int) -> None:
        if len(self._waiting) >= OPEN_REMOVALS:
            call.answer(Refusal(Status.OVERLOADED, "other removals are waiting: try again"))
        else:
            self._waiting.append(Departure(call, request, lsn, self._peers.survey(), now + WAIT_MS))
            self.deadline = now + SURVEY_MS

    def take_cleared(self, now: int) -> list[Departure]:
        """Those that the history no longer stands in the way of."""
        if not self._waiting:
            return []
        cleared, waiting, self._waiting = [], self._waiting, []
        for each in filter(lambda each: each.call.caller.is_open, waiting):
            name = each.request.name
            problem = self._problem(each, now)
            if not problem:
                cleared.append(each)
                self._leaving = (name, now + LEAVING_MS)
            elif now < each.deadline:
                self._waiting.append(each)
            else:
                if self._holding_of(name, each) is None:
                    self._warned_until[name] = now + CONFIRM_MS
                each.call.answer(Refusal(Status.CONFLICT, problem))
        if not self._waiting:
            self.deadline = NEVER
        elif now >= self.deadline:
            self._peers.survey()
            self.deadline = now + SURVEY_MS
        return cleared

    def _problem(self, departure: Departure, now: int) -> str:
        name, leadership = departure.request.name, self._raft.leadership
        membership = self._raft.log.membership
        member, rest = membership.find(name), membership.without(name)
        # These have answers of their own.
        if not (member and leadership and rest.voters and leadership.keeps_quorum(rest, now)):
            return ""
        leaving = self._leaving[0] if now < self._leaving[1] else ""
        kept: list[Span] = []
        for other in rest.members:
            if other.name != leaving:
                kept += self._holding_of(other.name, departure) or ()
        missing, own = without([(0, departure.lsn)], kept), self._holding_of(name, departure)
        if own is not None and (lost := common(missing, own)):
            return (
                f"only {name} has {in_words(lost)} of the history of finished jobs, and the "
                "others have yet to copy it: check `xce ctrlstatus`, and try again shortly"
            )
        if own is None and missing and not self._is_given_up(member, departure, now):
            return (
                f"{name} does not answer, and may be the only one with {in_words(missing)} of the "
                "history of finished jobs: start it, and try again. If it is gone for good, "
                f"repeat this within {CONFIRM_MS // 60_000} minutes to remove it all the same"
            )
        return ""

    def _is_given_up(self, member: Member, departure: Departure, now: int) -> bool:
        if member.incarnation == UNKNOWN_INCARNATION:  # It has never run.
            return True
        return now >= departure.deadline and now < self._warned_until.get(member.name, 0)

    def _holding_of(self, name: str, departure: Departure) -> Spans | None:
        if name == self._raft.me.name:
            feed = self._feed
            return feed.held if feed.problem else without([(0, departure.lsn)], feed.gaps)
        member = self._raft.log.membership.find(name)
        return self._peers.holding(member.peer, departure.since_ticket) if member else None
