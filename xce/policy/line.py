"""The order in which waiting jobs get their turn."""

import heapq
from collections.abc import Container, Iterator
from dataclasses import dataclass

from xce.model.job_ids import LAST_JOB_ID, array_of, element_id
from xce.model.jobs import PLACED_STATES, Job, Suspension
from xce.policy.books import Books
from xce.policy.fair_share import Standings
from xce.state.orders import is_ending, orders_of
from xce.state.shapes import Shape, job_of, turn_of

_BEFORE_ANY_PRIORITY = -(2**62)
_Rank = tuple[int, int, tuple[float, float], int]


@dataclass(slots=True)
class Turn:
    job_id: int
    shape: Shape
    behind: Iterator[int] | None  # `None` for a preempted job that is due its CPUs back.


def is_at_cap(books: Books, array: Job) -> bool:
    if array.array is None or not array.spec.array_cap:
        return False
    placed = array.array.count(*PLACED_STATES) + books.started_in_array[array.id]
    return placed >= array.spec.array_cap


class Line:
    """By queue priority, then preempted jobs, job priority, fair share and age.

    It gives the first job of each shape. The next one comes only if `go_on` says so.
    """

    def __init__(self, books: Books, standings: Standings, started: Container[int]) -> None:
        self._books, self._standings, self._started = books, standings, started
        self._jobs, self._queues = books.state.jobs, books.state.site.queues
        self._heap: list[tuple[_Rank, Turn]] = []
        past = books.state.ledger.past
        self._name_of = past.name_of
        self._is_contested = len({past.name_of(each.account) for each in self._jobs.pending}) > 1
        for shape in self._jobs.pending:
            self.go_on(Turn(0, shape, self._waiting(shape)))
        for job in map(self._jobs.rows.__getitem__, self._jobs.suspended):
            is_due = orders_of(job).suspension == Suspension.PREEMPTION and not is_ending(job)
            if is_due and job.id not in started:
                self.add_preempted(job.id)

    def add_preempted(self, job_id: int) -> None:
        """What it gave up must not go to jobs that rank below it."""
        self._push(Turn(job_id, Shape.of(self._jobs.rows[job_id]), None))

    def __iter__(self) -> Iterator[Turn]:
        while self._heap:
            rank, turn = heapq.heappop(self._heap)
            if self._is_contested and self._rank(turn) != rank:  # Its owner has had more since.
                self._push(turn)
            elif turn.behind and is_at_cap(self._books, self._jobs.rows[array_of(turn.job_id)]):
                self.go_on(turn)
            else:
                yield turn

    def go_on(self, turn: Turn) -> None:
        if turn.behind and (job_id := next(turn.behind, 0)):
            turn.job_id = job_id
            self._push(turn)

    def _push(self, turn: Turn) -> None:
        heapq.heappush(self._heap, (self._rank(turn), turn))

    def _rank(self, turn: Turn) -> _Rank:
        shape, share = turn.shape, (0.0, 0.0)
        if self._is_contested:
            share = self._standings.score(self._name_of(shape.account))
        priority = -shape.priority if turn.behind else _BEFORE_ANY_PRIORITY
        return -self._queues[shape.account.queue].priority, priority, share, turn_of(turn.job_id)

    def _waiting(self, shape: Shape) -> Iterator[int]:
        line, rows = self._jobs.pending[shape], self._jobs.rows
        turns = iter(line)
        while (turn := next(turns, None)) is not None:
            job_id = job_of(turn)
            top = rows[job_id & LAST_JOB_ID]
            if is_at_cap(self._books, top):
                turns = line.irange(turn_of(top.id) + 1)
            elif top.array and job_id == top.id:
                yield from self._rest(top, top.array.cursor)
            elif job_id not in self._started:
                yield job_id

    def _rest(self, array: Job, cursor: int) -> Iterator[int]:
        indexes = self._jobs.indexes(array.id)
        for position in range(cursor, len(indexes)):
            if is_at_cap(self._books, array):
                return
            job_id = element_id(array.id, indexes[position])
            if job_id not in self._jobs.rows and job_id not in self._started:
                yield job_id
