"""The jobs, and the indexes that spare everything else a scan of them."""

from collections import Counter, OrderedDict
from collections.abc import Iterator
from itertools import takewhile
from typing import TypeVar

from sortedcontainers import SortedList

from xce.model.conditions import terms_of
from xce.model.index_ranges import Indexes
from xce.model.job_ids import array_of, index_of, is_element
from xce.model.jobs import FINAL_STATES, PLACED_STATES, Job, JobSpec, JobState
from xce.state.arrays import element_spec, own_state, rest_element
from xce.state.shapes import Shape, turn_of

Key = TypeVar("Key")


class JobTable:
    """Only `rows`, `last_id` and `last_start_ms` are stored.

    `apply` must not rely on the order of any other set or dict.
    """

    def __init__(self) -> None:
        self.rows: dict[int, Job] = {}
        self.last_id = 0
        self.last_start_ms: dict[tuple[str, str], int] = {}  # By queue and worker.
        self.ids: SortedList[int] = SortedList()  # Without elements,
        self.elements: dict[int, SortedList[int]] = {}  # which are here, by array.
        self.pending: dict[Shape, SortedList[int]] = {}  # The turns of those that could start now.
        self.delayed: SortedList[tuple[int, int]] = SortedList()  # By time.
        self.blocked: set[int] = set()
        self.dependents: dict[int, set[int]] = {}  # By the job or element that they name,
        self.pins: dict[int, set[int]] = {}  # and by its array, which is kept for them.
        self.suspended: set[int] = set()
        self.placed_in: dict[str, set[int]] = {}  # By queue.
        self.finished: OrderedDict[int, None] = OrderedDict()  # Earliest first, without elements.
        self.keys: dict[tuple[str, str], int] = {}  # By user and idempotency key.
        self.counts: Counter[tuple[str, JobState]] = Counter()  # By queue and state.
        self._placed: dict[str, set[int]] = {}
        self._names: SortedList[tuple[str, str, int]] = SortedList()
        self._indexes: dict[int, Indexes] = {}
        self._element_specs: dict[int, tuple[JobSpec, JobSpec]] = {}

    def placed_on(self, worker: str) -> list[int]:
        return sorted(self._placed.get(worker, ()))

    def count_on(self, worker: str) -> int:
        return len(self._placed.get(worker, ()))

    def named(self, user: str, name: str) -> Iterator[int]:
        """The name may end in `*`."""
        prefix = name.removesuffix("*")

        def matches(entry: tuple[str, str, int]) -> bool:
            is_match = entry[1] == name if prefix == name else entry[1].startswith(prefix)
            return entry[0] == user and is_match

        return (entry[2] for entry in takewhile(matches, self._names.irange((user, prefix, 0))))

    def indexes(self, array_id: int) -> Indexes:
        if array_id not in self._indexes:
            self._indexes[array_id] = Indexes(self.rows[array_id].spec.array)
        return self._indexes[array_id]

    def find(self, job_id: int) -> Job | None:
        """Elements that have no row are found too, and an array that is half forgotten is not."""
        top = self.rows.get(array_of(job_id))
        if top is None or top.array is None:
            return self.rows.get(job_id)
        if len(self.elements[top.id]) + top.array.rest_count != top.array.size:
            return None
        if job := self.rows.get(job_id):
            return job
        if self.indexes(top.id).position_of(index_of(job_id)) is None:
            return None
        specs = self._element_specs.get(top.id)
        if specs is None or specs[0] is not top.spec:  # So that the elements share one.
            specs = self._element_specs[top.id] = (top.spec, element_spec(top.spec))
        return rest_element(top, index_of(job_id), specs[1])

    def put(self, job: Job) -> None:
        previous = self.rows.get(job.id)
        self.rows[job.id] = job
        if previous is None:
            self._enter(job)
        elif job.array and _differ_in_counts_alone(previous, job):
            self._count(previous, -1)
            self._count(job, 1)
            return
        else:
            self._unindex(previous)
            if previous.spec.name != job.spec.name:
                self._name(previous, is_added=False)
                self._name(job, is_added=True)
        self._index(job)

    def remove(self, job: Job) -> None:
        """An array goes after its elements."""
        self._unindex(job)
        del self.rows[job.id]
        if is_element(job.id):
            self.elements[array_of(job.id)].remove(job.id)
            return
        self.ids.remove(job.id)
        self._name(job, is_added=False)
        if job.spec.key:
            del self.keys[job.user, job.spec.key]
        if job.array:
            del self.elements[job.id]
            self._indexes.pop(job.id, None)
            self._element_specs.pop(job.id, None)

    def sort_finished(self) -> None:
        """Put `finished` back in order, after rows were loaded in order of id."""
        in_order = sorted(self.finished, key=lambda job_id: self.rows[job_id].finished_ms)
        self.finished = OrderedDict.fromkeys(in_order)

    def _enter(self, job: Job) -> None:
        if is_element(job.id):
            self.elements[array_of(job.id)].add(job.id)
            return
        self.ids.add(job.id)
        self._name(job, is_added=True)
        if job.spec.key:
            self.keys[job.user, job.spec.key] = job.id
        if job.array:
            self.elements[job.id] = SortedList()

    def _name(self, job: Job, *, is_added: bool) -> None:
        if job.spec.name and not is_element(job.id):
            (self._names.add if is_added else self._names.remove)((job.user, job.spec.name, job.id))

    def _count(self, job: Job, sign: int) -> None:
        if job.array:
            self.counts[job.spec.queue, job.array.rest] += sign * job.array.rest_count
        else:
            self.counts[job.spec.queue, job.state] += sign

    def _index(self, job: Job) -> None:
        self._count(job, 1)
        state = own_state(job)
        if job.state in FINAL_STATES:
            if not is_element(job.id):
                self.finished[job.id] = None
        elif state in PLACED_STATES:
            attempt, queue = job.attempts[-1], job.spec.queue
            self.placed_in.setdefault(queue, set()).add(job.id)
            if job.orders and job.orders.suspension:
                self.suspended.add(job.id)
            for host in attempt.hosts:
                self._placed.setdefault(host.worker, set()).add(job.id)
        elif state is JobState.PENDING and not job.condition and not job.not_before_ms:
            shape = Shape.of(job)
            if (line := self.pending.get(shape)) is None:
                line = self.pending[shape] = SortedList()
            line.add(turn_of(job.id))
        elif state in (JobState.PENDING, JobState.HELD):
            if job.not_before_ms:
                self.delayed.add((job.not_before_ms, job.id))
            if job.condition:
                self.blocked.add(job.id)
                for term in terms_of(job.condition):
                    self.dependents.setdefault(term.job_id, set()).add(job.id)
                    self.pins.setdefault(array_of(term.job_id), set()).add(job.id)

    def _unindex(self, job: Job) -> None:
        self._count(job, -1)
        state = own_state(job)
        if job.state in FINAL_STATES:
            self.finished.pop(job.id, None)
        elif state in PLACED_STATES:
            _discard(self.placed_in, job.spec.queue, job.id)
            self.suspended.discard(job.id)
            for host in job.attempts[-1].hosts:
                _discard(self._placed, host.worker, job.id)
        elif state is JobState.PENDING and not job.condition and not job.not_before_ms:
            shape = Shape.of(job)
            line = self.pending[shape]
            line.remove(turn_of(job.id))
            if not line:
                del self.pending[shape]
        elif state in (JobState.PENDING, JobState.HELD):
            if job.not_before_ms:
                self.delayed.remove((job.not_before_ms, job.id))
            if job.condition:
                self.blocked.remove(job.id)
                for term in terms_of(job.condition):
                    _discard(self.dependents, term.job_id, job.id)
                    _discard(self.pins, array_of(term.job_id), job.id)


def _differ_in_counts_alone(old: Job, new: Job) -> bool:
    return (
        old.spec is new.spec
        and old.condition is new.condition
        and old.not_before_ms == new.not_before_ms
        and own_state(old) is own_state(new)
        and old.state not in FINAL_STATES
        and new.state not in FINAL_STATES
    )


def _discard(index: dict[Key, set[int]], key: Key, job_id: int) -> None:
    if members := index.get(key):
        members.discard(job_id)
        if not members:
            del index[key]
