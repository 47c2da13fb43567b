"""The order in which waiting jobs get their turn."""

import heapq
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from itertools import count

from xce.model.claims import Account
from xce.model.job_ids import LAST_JOB_ID, array_of, element_id
from xce.model.jobs import PLACED_STATES, Job, Suspension
from xce.model.sessions import SessionKind
from xce.policy.books import Books
from xce.policy.fair_share import Standings
from xce.state.orders import is_ending, orders_of
from xce.state.shapes import AFTER_PREFERRED, BEFORE_REVOCABLE, Shape, job_of, turn_of

_AFTER_ANY_QUEUE = 2**40
_EVEN, _BEFORE_ANY_SHARE = (0.0, 0.0), (-1.0, 0.0)
Rank = tuple[int, int, tuple[float, float], int]


@dataclass(slots=True)
class Bookmark:
    """How far a pass has come."""

    # In each queue: the level, and for each account the next turn.
    levels: dict[str, tuple[int, dict[Account, int]]] = field(default_factory=dict)
    shapes: list[Shape] = field(default_factory=list)  # Behind that, and still due a turn.


@dataclass(slots=True)
class Turn:
    job_id: int
    shape: Shape
    behind: Iterator[int] | None  # `None` for a preempted job that is due its CPUs back.


@dataclass(slots=True)
class _Level:
    """Stands for the jobs of one tier and priority in a queue, until the pass gets to them."""

    queue: str
    key: int


@dataclass(slots=True)
class _Lines:
    """Stands for those of an account's shapes in a level that have yet to be given a turn."""

    account: Account
    key: int
    first: int
    others: Iterator[int]


def is_at_cap(books: Books, array: Job) -> bool:
    if array.array is None or not array.spec.array_cap:
        return False
    placed = array.array.count(*PLACED_STATES) + books.started_in_array[array.id]
    return placed >= array.spec.array_cap


class Line:
    """By queue priority, then preferred jobs, preempted ones, job priority, fair share and age.
    Revocable jobs come after all others, or one could take back the room that it was evicted from.

    It gives the first job of each shape. The next one comes only if `go_on` says so. It costs by
    how far it is followed, and passes over all jobs of an account that `is_barred`.
    """

    def __init__(
        self,
        books: Books,
        standings: Standings,
        started: Container[int],
        is_barred: Callable[[Account], bool],
    ) -> None:
        self.opening_steps = 0  # Each pass takes these again, so they bring it no further.
        self._reached = Bookmark().levels
        self._books, self._standings, self._started = books, standings, started
        self._is_barred = is_barred
        self._jobs, self._queues = books.state.jobs, books.state.site.queues
        self._heap: list[tuple[Rank, int, Turn | _Level | _Lines]] = []
        self._numbers = count()
        self._name_of = books.state.ledger.past.name_of
        has_frameworks = SessionKind.FRAMEWORK in books.state.lending.sessions.of_kind
        self._is_contested = len(self._jobs.pending.lines) > 1 or has_frameworks

    def from_the_front(self) -> "Line":
        for job in map(self._jobs.rows.__getitem__, sorted(self._jobs.suspended)):
            is_due = orders_of(job).suspension == Suspension.PREEMPTION and not is_ending(job)
            if is_due and job.id not in self._started:
                self.add_preempted(job.id)
        return self.onwards(Bookmark())

    def onwards(self, bookmark: Bookmark) -> "Line":
        """The state may have changed since that pass."""
        self._reached = reached = bookmark.levels
        for queue in self._jobs.pending.levels:
            self._add_level(queue, reached[queue][0] if queue in reached else None)
        for shape in filter(self._jobs.pending.lines.__contains__, bookmark.shapes):
            self.add_shape(shape)
        return self

    def bookmark(self) -> Bookmark:
        due = (item.shape for _, _, item in self._heap if isinstance(item, Turn) and item.behind)
        return Bookmark(self._reached, list(dict.fromkeys(due)))

    def add_shape(self, shape: Shape) -> None:
        self.go_on(Turn(0, shape, self._waiting(shape)))

    def add_preempted(self, job_id: int) -> None:
        """What it gave up must not go to jobs that rank below it."""
        self._push(Turn(job_id, Shape.of(self._jobs.rows[job_id]), None))

    def next_turn(self) -> Turn | None:
        """`None` if that step gave none. The line is over once it is false."""
        rank, _, item = heapq.heappop(self._heap)
        if isinstance(item, _Level):
            self._open_level(item)
        elif self._is_contested and self._rank(item) != rank:  # Its owner has had more since.
            self._push(item)
        elif isinstance(item, _Lines):
            return self._open_line(item)
        elif item.behind and self._is_capped(array_of(item.job_id)):
            self.go_on(item)
        else:
            return item
        return None

    def __bool__(self) -> bool:
        return bool(self._heap)

    @property
    def queue_priority(self) -> int:
        """Of what comes next."""
        return -self._heap[0][0][0]

    @property
    def rank(self) -> Rank:
        """Of what comes next, or less."""
        return self._heap[0][0]

    def go_on(self, turn: Turn) -> None:
        if turn.behind and (job_id := next(turn.behind, 0)):
            turn.job_id = job_id
            self._push(turn)

    def _is_capped(self, top: int) -> bool:
        return top in self._jobs.elements and is_at_cap(self._books, self._jobs.rows[top])

    def _add_level(self, queue: str, lowest_key: int | None) -> None:
        for key in self._jobs.pending.levels[queue].irange(lowest_key):
            self._push(_Level(queue, key))
            break

    def _open_level(self, level: _Level) -> None:
        queue, key = level.queue, level.key
        if queue not in self._reached or self._reached[queue][0] != key:
            self._reached[queue] = (key, {})
        reached = self._reached[queue][1]
        for account, firsts in self._jobs.pending.levels[queue][key].items():
            others = firsts.onwards(reached.get(account, 0))
            if first := next(others, 0):
                self._push(_Lines(account, key, first, others))
                self.opening_steps += 1
        self._add_level(queue, key + 1)

    def _open_line(self, lines: _Lines) -> Turn | None:
        reached, first = self._reached[lines.account.queue][1], lines.first
        if self._is_barred(lines.account):
            reached[lines.account] = 2**64
            return None
        reached[lines.account] = first + 1
        if following := next(lines.others, 0):
            lines.first = following
            self._push(lines)
        shape = self._jobs.pending.led_by[first]
        behind = self._waiting(shape)
        turn = Turn(next(behind, 0), shape, behind)
        if turn.job_id == job_of(first):
            return turn
        if turn.job_id:
            self._push(turn)
        return None

    def _push(self, item: Turn | _Level | _Lines) -> None:
        heapq.heappush(self._heap, (self._rank(item), next(self._numbers), item))

    def _rank(self, item: Turn | _Level | _Lines) -> Rank:
        if isinstance(item, _Level):
            return self._queue_rank(item.queue, item.key), item.key, _BEFORE_ANY_SHARE, 0
        if isinstance(item, _Lines):
            account, key, turn = item.account, item.key, item.first
            if job_of(turn) in self._jobs.elements:  # An array's rest begins with an element.
                turn = turn_of(element_id(job_of(turn), 0))
        else:
            account, turn = item.shape.account, turn_of(item.job_id)
            key = item.shape.level if item.behind else AFTER_PREFERRED
        share = self._standings.score(self._name_of(account)) if self._is_contested else _EVEN
        return self._queue_rank(account.queue, key), key, share, turn

    def _queue_rank(self, queue: str, key: int) -> int:
        return _AFTER_ANY_QUEUE * (key > BEFORE_REVOCABLE) - self._queues[queue].priority

    def _waiting(self, shape: Shape) -> Iterator[int]:
        line, jobs = self._jobs.pending.lines[shape], self._jobs
        turns = iter(line)
        while (turn := next(turns, None)) is not None:
            job_id = job_of(turn)
            top = jobs.rows[job_id & LAST_JOB_ID] if job_id & LAST_JOB_ID in jobs.elements else None
            if top and is_at_cap(self._books, top):
                turns = line.onwards(turn_of(top.id) + 1)
            elif top and top.array and job_id == top.id:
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
