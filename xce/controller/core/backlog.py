"""Answers that are costly to build and encode, given out a few in each turn of the loop.

Otherwise a burst of listings would hold heartbeats back until the standbys called an election.
"""

from collections.abc import Callable

from xce.controller.core.callers import Call
from xce.controller.core.turns import Turns
from xce.model.limits import JOBS_PER_PAGE
from xce.model.messages import JobPage
from xce.model.page_sizes import job_bytes

# In jobs. A page takes about 10 ms.
COST_PER_TURN = JOBS_PER_PAGE
BYTES_PER_COST = 8192


class Backlog:
    def __init__(self) -> None:
        self._lines: Turns[tuple[Call, Callable[[], object], bool]] = Turns()

    def __bool__(self) -> bool:
        return bool(self._lines)

    def add(self, call: Call, build: Callable[[], object], *, scans: bool = True) -> None:
        """One that scans a table takes a whole turn. Any other costs what its answer holds."""
        self._lines.add(call.caller.account.name, (call, build, scans))

    def advance(self) -> None:
        cost = 0
        while self._lines and cost < COST_PER_TURN:
            call, build, scans = self._lines.take()
            if not call.caller.is_open:
                continue
            answer = build()
            call.answer(answer)
            cost += COST_PER_TURN if scans else _cost(answer)


def _cost(answer: object) -> int:
    jobs = answer.jobs if isinstance(answer, JobPage) else ()
    size = sum(map(job_bytes, jobs))
    return 1 + sum(1 + len(job.attempts) // 4 for job in jobs) + size // BYTES_PER_COST
