"""Calls that are held until a job changes, so that no client has to poll."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import count

from sortedcontainers import SortedList

from xce.controller.core.callers import Call, Caller
from xce.model.errors import Refusal
from xce.model.jobs import Job
from xce.model.limits import LONG_POLL_MS
from xce.raft.timing import NEVER


@dataclass(frozen=True, slots=True)
class Poll:
    call: Call
    job_ids: Collection[int]
    deadline: int
    is_awaited: Callable[[Job], bool]
    finish: Callable[[], None]  # Answers the call, from the state as it then is.


class LongPolls:
    def __init__(self) -> None:
        self.refusal: Refusal | None = None  # Once the term has ended.
        self._numbers = count()
        self._polls: dict[int, Poll] = {}
        self._by_job: dict[int, set[int]] = {}
        self._by_caller: dict[int, set[int]] = {}
        self._deadlines: SortedList[tuple[int, int]] = SortedList()
        self._woken: list[Poll] = []

    @property
    def deadline(self) -> int:
        return self._deadlines[0][0] if self._deadlines else NEVER

    def hold(
        self,
        call: Call,
        job_ids: Collection[int],
        wait_ms: int,
        now: int,
        is_awaited: Callable[[Job], bool],
        finish: Callable[[], None],
    ) -> None:
        number, deadline = next(self._numbers), now + min(wait_ms, LONG_POLL_MS)
        self._polls[number] = Poll(call, job_ids, deadline, is_awaited, finish)
        self._deadlines.add((deadline, number))
        self._by_caller.setdefault(call.caller.connection, set()).add(number)
        for job_id in job_ids:
            self._by_job.setdefault(job_id, set()).add(number)

    def on_job_changed(self, job: Job) -> None:
        for number in sorted(self._by_job.get(job.id, ())):
            if self._polls[number].is_awaited(job):
                self._woken.append(self._remove(number))

    def wake(self, key: int) -> bool:
        """End the polls that name this in the place of a job. Return whether there were any."""
        if key not in self._by_job:
            return False
        self._woken += map(self._remove, sorted(self._by_job[key]))
        return True

    def on_closed(self, caller: Caller) -> None:
        for number in list(self._by_caller.get(caller.connection, ())):
            self._remove(number)

    def advance(self, now: int) -> None:
        """Answer after a whole run of entries, so that jobs that end together are told together."""
        while self.deadline <= now:
            self._woken.append(self._remove(self._deadlines[0][1]))
        woken, self._woken = self._woken, []
        for poll in woken:
            poll.finish()

    def abandon(self, refusal: Refusal) -> None:
        self.refusal = refusal
        self.refuse_all(refusal)

    def refuse_all(self, refusal: Refusal) -> None:
        woken, self._woken = self._woken, []
        for poll in (*woken, *map(self._remove, list(self._polls))):
            poll.call.answer(refusal)

    def _remove(self, number: int) -> Poll:
        poll = self._polls.pop(number)
        self._deadlines.remove((poll.deadline, number))
        _discard(self._by_caller, poll.call.caller.connection, number)
        for job_id in poll.job_ids:
            _discard(self._by_job, job_id, number)
        return poll


def _discard(index: dict[int, set[int]], key: int, number: int) -> None:
    index[key].discard(number)
    if not index[key]:
        del index[key]
