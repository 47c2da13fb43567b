"""The jobs, and the indexes that spare everything else a scan of them."""

from collections import Counter, OrderedDict
from typing import NamedTuple

from sortedcontainers import SortedList

from xce.model.jobs import FINAL_STATES, PLACED_STATES, Job, JobState


class Shape(NamedTuple):
    """Pending jobs of one shape are alike to placement, so a pass costs by shapes, not by jobs."""

    queue: str
    priority: int
    millicpus: int
    memory_bytes: int

    @staticmethod
    def of(job: Job) -> "Shape":
        spec = job.spec
        return Shape(spec.queue, spec.priority, spec.millicpus, spec.memory_bytes)


class JobTable:
    """Only `rows` and `last_id` are stored. `apply` must not depend on the order of an index."""

    def __init__(self) -> None:
        self.rows: dict[int, Job] = {}
        self.last_id = 0
        self.ids: SortedList[int] = SortedList()
        self.pending: dict[Shape, SortedList[int]] = {}
        self.finished: OrderedDict[int, None] = OrderedDict()  # Earliest first.
        self.keys: dict[tuple[str, str], int] = {}  # By user and idempotency key.
        self.counts: Counter[tuple[str, JobState]] = Counter()  # By queue and state.
        self._placed: dict[str, set[int]] = {}

    def placed_on(self, worker: str) -> list[int]:
        return sorted(self._placed.get(worker, ()))

    def count_on(self, worker: str) -> int:
        return len(self._placed.get(worker, ()))

    def put(self, job: Job) -> None:
        previous = self.rows.get(job.id)
        if previous is not None:
            self._unindex(previous)
        else:
            self.ids.add(job.id)
            if job.spec.key:
                self.keys[job.user, job.spec.key] = job.id
        self.rows[job.id] = job
        self._index(job)

    def remove(self, job: Job) -> None:
        self._unindex(job)
        del self.rows[job.id]
        self.ids.remove(job.id)
        if job.spec.key:
            del self.keys[job.user, job.spec.key]

    def sort_finished(self) -> None:
        """Put `finished` back in order, after rows were loaded in order of id."""
        in_order = sorted(self.finished, key=lambda job_id: self.rows[job_id].finished_ms)
        self.finished = OrderedDict.fromkeys(in_order)

    def _index(self, job: Job) -> None:
        self.counts[job.spec.queue, job.state] += 1
        if job.state is JobState.PENDING:
            shape = Shape.of(job)
            if shape not in self.pending:
                self.pending[shape] = SortedList()
            self.pending[shape].add(job.id)
        elif job.state in PLACED_STATES:
            self._placed.setdefault(job.attempts[-1].worker, set()).add(job.id)
        elif job.state in FINAL_STATES:
            self.finished[job.id] = None

    def _unindex(self, job: Job) -> None:
        self.counts[job.spec.queue, job.state] -= 1
        if job.state is JobState.PENDING:
            shape = Shape.of(job)
            self.pending[shape].remove(job.id)
            if not self.pending[shape]:
                del self.pending[shape]
        elif job.state in PLACED_STATES:
            worker = job.attempts[-1].worker
            self._placed[worker].remove(job.id)
            if not self._placed[worker]:
                del self._placed[worker]
        elif job.state in FINAL_STATES:
            del self.finished[job.id]
