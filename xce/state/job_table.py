"""The jobs, and the indexes that spare everything else a scan of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from sortedcontainers import SortedDict, SortedList

from xce.model.conditions import terms_of
from xce.model.index_ranges import Indexes
from xce.model.job_ids import LAST_JOB_ID, array_of, index_of, is_element
from xce.model.jobs import FINAL_STATES, PLACED_STATES, WAITING_STATES, Job, JobSpec, JobState
from xce.state.arrays import element_spec, own_state, rest_element
from xce.state.indexes import include
from xce.state.job_pages import JobPages
from xce.state.lending.ties import Ties
from xce.state.numbers import Numbers
from xce.state.pending import Pending
from xce.state.shapes import Shape, turn_of


class Wishes(NamedTuple):
    """What a job names of the site's configuration, beside its queue."""

    require: str
    resources: tuple[str, ...]
    methods: frozenset[str]

    @staticmethod
    def of(job: Job) -> "Wishes":
        spec, request = job.spec, job.checkpoint_request
        under_way = request if request and not request.finished_ms else None
        methods = [
            spec.checkpoint_method,
            *(each.method for each in (job.checkpoint, under_way) if each),
        ]
        return Wishes(spec.require, tuple(each.name for each in spec.resources), frozenset(methods))


class JobTable:
    """Only `rows`, `last_id` and `last_start_ms` are stored.

    `apply` must not rely on the order of any other set or dict.
    """

    def __init__(self) -> None:
        self.rows = JobPages()
        self.last_id = 0
        self.last_start_ms: dict[tuple[str, str], int] = {}  # By queue and worker.
        self.ids = Numbers()  # Without elements,
        self.elements: dict[int, Numbers] = {}  # which are here, by array.
        self.pending = Pending()
        self.delayed: SortedList[tuple[int, int]] = SortedList()  # By time.
        self.blocked: set[int] = set()
        self.dependents: dict[int, set[int]] = {}  # By the job or element that they name,
        self.pins: dict[int, set[int]] = {}  # and by its array, which is kept for them.
        self.suspended: set[int] = set()
        self.placed_in: dict[str, set[int]] = {}  # By queue.
        self.placed_for: dict[int, Counter[str]] = {}  # By service and worker.
        self.keys: dict[tuple[str, str], int] = {}  # By user and idempotency key.
        self.counts: Counter[tuple[str, JobState]] = Counter()  # By queue and state.
        self.waiting_of: Counter[str] = Counter()  # By user. An array counts as one.
        self.wishes: Counter[Wishes] = Counter()  # Of the unfinished jobs.
        self.ties = Ties()
        self._finished: SortedDict[int, Numbers] = SortedDict()  # By second, without elements.
        self._placed: dict[str, set[int]] = {}
        self._names: SortedList[str] = SortedList()  # See `_name_entry`.
        self._indexes: dict[int, Indexes] = {}
        self._element_specs: dict[int, tuple[JobSpec, JobSpec]] = {}

    def placed_on(self, worker: str) -> list[int]:
        return sorted(self._placed.get(worker, ()))

    def count_on(self, worker: str) -> int:
        return len(self._placed.get(worker, ()))

    def named(self, user: str, name: str) -> Iterator[int]:
        """The name may end in `*`."""
        prefix = f"{user}\0{name[:-1]}" if name.endswith("*") else f"{user}\0{name}\0"
        entries = takewhile(lambda entry: entry.startswith(prefix), self._names.irange(prefix))
        return (int(entry.rpartition("\0")[2]) for entry in entries)

    def finished_by(self, time_ms: int) -> Iterator[int]:
        """Without elements, and the earliest first, to the second."""
        for second in self._finished.irange(maximum=time_ms // 1000):
            for job_id in self._finished[second]:
                if second < time_ms // 1000 or self.rows[job_id].finished_ms <= time_ms:
                    yield job_id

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

    def put(self, job: Job) -> Job | None:
        """Return the row that it replaces."""
        previous = self.rows.put(job)
        if previous is None:
            self._enter(job)
        elif job.array and _differ_in_counts_alone(previous, job):
            self._count(previous, -1)
            self._count(job, 1)
            return previous
        else:
            self._unindex(previous)
            if previous.spec.name != job.spec.name:
                self._name(previous, is_added=False)
                self._name(job, is_added=True)
        self._index(job)
        return previous

    def add_plain(self, jobs: Sequence[Job], shapes: Sequence[Shape]) -> None:
        """As `put` for each, in half the time. They are new, and `is_plain`."""
        self.rows.add_at_rest(jobs)
        add_id, add_name, add_turn = self.ids.add, self._names.add, self.pending.add
        for job, shape in zip(jobs, shapes, strict=True):
            spec = job.spec
            add_id(job.id)
            add_turn(shape, turn_of(job.id))
            if spec.name:
                add_name(_name_entry(job))
            if spec.key:
                self.keys[job.user, spec.key] = job.id
            if spec.require or spec.resources or spec.checkpoint_method:
                self._wish(job, 1)
        for (queue, user), count in Counter([(job.spec.queue, job.user) for job in jobs]).items():
            self.counts[queue, JobState.PENDING] += count
            self.waiting_of[user] += count

    def remove(self, job: Job) -> None:
        """An array goes after its elements."""
        self._unindex(job)
        self.rows.remove(job)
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

    def _enter(self, job: Job) -> None:
        if is_element(job.id):
            self.elements[array_of(job.id)].add(job.id)
            return
        self.ids.add(job.id)
        self._name(job, is_added=True)
        if job.spec.key:
            self.keys[job.user, job.spec.key] = job.id
        if job.array:
            self.elements[job.id] = Numbers()

    def _name(self, job: Job, *, is_added: bool) -> None:
        if job.spec.name and not is_element(job.id):
            (self._names.add if is_added else self._names.remove)(_name_entry(job))

    def _count(self, job: Job, sign: int) -> None:
        if job.id <= LAST_JOB_ID and own_state(job) in WAITING_STATES:
            self.waiting_of[job.user] += sign
        if job.array:
            self.counts[job.spec.queue, job.array.rest] += sign * job.array.rest_count
        else:
            self.counts[job.spec.queue, job.state] += sign

    def _wish(self, job: Job, sign: int) -> None:
        spec = job.spec
        if (
            spec.require
            or spec.resources
            or spec.checkpoint_method
            or job.checkpoint_request
            or job.checkpoint
        ):
            wishes = Wishes.of(job)
            self.wishes[wishes] += sign
            if not self.wishes[wishes]:
                del self.wishes[wishes]

    def _index(self, job: Job) -> None:
        self._count(job, 1)
        if job.tie or job.spec.reservation:
            self.ties.index(job, is_in=True)
        state = own_state(job)
        if job.state in FINAL_STATES:
            if not is_element(job.id):
                if (ended := self._finished.get(second := job.finished_ms // 1000)) is None:
                    ended = self._finished[second] = Numbers()
                ended.add(job.id)
            return
        self._wish(job, 1)
        if state in PLACED_STATES:
            attempt, queue = job.attempts[-1], job.spec.queue
            self.placed_in.setdefault(queue, set()).add(job.id)
            if job.orders and job.orders.suspension:
                self.suspended.add(job.id)
            for host in attempt.hosts:
                self._placed.setdefault(host.worker, set()).add(job.id)
            if job.service:
                self.placed_for.setdefault(job.service, Counter())[attempt.worker] += 1
        elif state is JobState.PENDING and not job.condition and not job.not_before_ms:
            self.pending.add(Shape.of(job), turn_of(job.id))
        elif state in WAITING_STATES:
            if job.not_before_ms:
                self.delayed.add((job.not_before_ms, job.id))
            if job.condition:
                self.blocked.add(job.id)
                for term in terms_of(job.condition):
                    self.dependents.setdefault(term.job_id, set()).add(job.id)
                    self.pins.setdefault(array_of(term.job_id), set()).add(job.id)

    def _unindex(self, job: Job) -> None:
        self._count(job, -1)
        if job.tie or job.spec.reservation:
            self.ties.index(job, is_in=False)
        state = own_state(job)
        if job.state in FINAL_STATES:
            if not is_element(job.id):
                self._finished[second := job.finished_ms // 1000].remove(job.id)
                if not self._finished[second]:
                    del self._finished[second]
            return
        self._wish(job, -1)
        if state in PLACED_STATES:
            include(self.placed_in, job.spec.queue, job.id, is_in=False)
            self.suspended.discard(job.id)
            for host in job.attempts[-1].hosts:
                include(self._placed, host.worker, job.id, is_in=False)
            if job.service:
                self._unplace(job.service, job.attempts[-1].worker)
        elif state is JobState.PENDING and not job.condition and not job.not_before_ms:
            self.pending.remove(Shape.of(job), turn_of(job.id))
        elif state in WAITING_STATES:
            if job.not_before_ms:
                self.delayed.remove((job.not_before_ms, job.id))
            if job.condition:
                self.blocked.remove(job.id)
                for term in terms_of(job.condition):
                    include(self.dependents, term.job_id, job.id, is_in=False)
                    include(self.pins, array_of(term.job_id), job.id, is_in=False)

    def _unplace(self, service: int, worker: str) -> None:
        counts = self.placed_for[service]
        counts[worker] -= 1
        if not counts[worker]:
            del counts[worker]
        if not counts:
            del self.placed_for[service]


def is_plain(job: Job) -> bool:
    """Whether it is a job by itself that has never run, and could start now."""
    is_free = job.state is JobState.PENDING and not (job.condition or job.not_before_ms)
    is_tied = job.tie or job.spec.reservation
    return is_free and not (job.array or job.attempts or is_tied) and job.id <= LAST_JOB_ID


def _name_entry(job: Job) -> str:
    """A name holds no NUL. One string takes half the memory of a tuple and its parts."""
    return f"{job.user}\0{job.spec.name}\0{job.id}"


def _differ_in_counts_alone(old: Job, new: Job) -> bool:
    return (
        old.spec is new.spec
        and old.condition is new.condition
        and old.not_before_ms == new.not_before_ms
        and own_state(old) is own_state(new)
        and old.state not in FINAL_STATES
        and new.state not in FINAL_STATES
    )
