"""The jobs' rows, kept so that a million take little memory and no step costs by their number.

Rows are in small pages, so no large dict is ever resized, and a snapshot borrows the pages instead
of copying the rows. A job that is at rest is held as MessagePack, in a fifth of the memory. No
reader can tell which jobs are.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from xce.model.job_ids import ARRAY_BITS, LAST_JOB_ID
from xce.model.jobs import PLACED_STATES, Job

ROW_OVERHEAD_BYTES = 256  # In the indexes.
_PAGE_BITS = 8
_WITHIN_ELEMENT_PAGE = ((1 << _PAGE_BITS) - 1) << ARRAY_BITS

Page = dict[int, Job | bytes]

pack_job = msgspec.msgpack.Encoder().encode
unpack_job = msgspec.msgpack.Decoder(Job).decode


def _page_of(job_id: int) -> int:
    return job_id >> _PAGE_BITS if job_id <= LAST_JOB_ID else ~(job_id & ~_WITHIN_ELEMENT_PAGE)


def _size(row: Job | bytes) -> int:
    """A placed job is left out, since the hosts bound their number."""
    return len(row) if isinstance(row, bytes) else len(pack_job(row.spec)) if row.array else 0


@dataclass(frozen=True, slots=True)
class LentPages:
    """The rows as they were. They never change, so another thread may read them."""

    _pages: list[Page]

    def __iter__(self) -> Iterator[Job]:
        for page in self._pages:
            yield from [unpack_job(row) if isinstance(row, bytes) else row for row in page.values()]

    def encodable(self) -> Iterator[list[Any]]:
        """For each page, what encodes as its jobs do."""
        for page in self._pages:
            yield [msgspec.Raw(row) if isinstance(row, bytes) else row for row in page.values()]


class JobPages(Mapping[int, Job]):
    """The order of the rows follows from the log alone, and an array comes before its elements."""

    def __init__(self) -> None:
        self._pages: dict[int, Page] = {}
        self._own: dict[int, Page] = {}  # Those that no snapshot has borrowed.
        self._count = 0
        self.bytes_of: Counter[str] = Counter()  # By user.
        self._last: tuple[bytes, Job] | None = None  # The same row is often wanted next.

    def __getitem__(self, job_id: int) -> Job:
        row = self._pages[_page_of(job_id)][job_id]
        return self._unpack(row) if isinstance(row, bytes) else row

    def get(self, job_id: int) -> Job | None:  # type: ignore[override]
        page = self._pages.get(_page_of(job_id))
        row = page.get(job_id) if page else None
        return self._unpack(row) if isinstance(row, bytes) else row

    def __contains__(self, job_id: Any) -> bool:
        return job_id in self._pages.get(_page_of(job_id), ())

    def __iter__(self) -> Iterator[int]:
        return (job_id for page in self._pages.values() for job_id in page)

    def __len__(self) -> int:
        return self._count

    def packed(self, job_ids: Iterable[int]) -> list[bytes]:
        pages = self._pages
        rows = [pages[_page_of(job_id)][job_id] for job_id in job_ids]
        return [row if isinstance(row, bytes) else pack_job(row) for row in rows]

    def put(self, job: Job) -> Job | None:
        """Return the row that it replaces."""
        job_id, key = job.id, _page_of(job.id)
        page = self._own.get(key) or self._make_own(key)
        previous = page.get(job_id)
        growth = ROW_OVERHEAD_BYTES if previous is None else -_size(previous)
        if previous is None:
            self._count += 1
        elif isinstance(previous, bytes):
            previous = self._unpack(previous)
        if job.array or job.state in PLACED_STATES:
            page[job_id] = job
        else:
            row = page[job_id] = pack_job(job)
            self._last = (row, job)
        self.bytes_of[job.user] += growth + _size(page[job_id])
        return previous

    def add_at_rest(self, jobs: Sequence[Job]) -> None:
        """They are new, and no elements."""
        key, page, bytes_of = -1, Page(), self.bytes_of
        for job in jobs:
            if job.id >> _PAGE_BITS != key:
                key = job.id >> _PAGE_BITS
                page = self._own.get(key) or self._make_own(key)
            row = page[job.id] = pack_job(job)
            bytes_of[job.user] += ROW_OVERHEAD_BYTES + len(row)
        self._count += len(jobs)

    def remove(self, job: Job) -> None:
        key = _page_of(job.id)
        page = self._own.get(key) or self._make_own(key)
        self.bytes_of[job.user] -= ROW_OVERHEAD_BYTES + _size(page.pop(job.id))
        self._count -= 1
        if not page:
            del self._pages[key], self._own[key]

    def lend(self) -> LentPages:
        self._own = {}
        return LentPages(list(self._pages.values()))

    def _make_own(self, key: int) -> Page:
        page = self._pages[key] = self._own[key] = self._pages.get(key, {}).copy()
        return page

    def _unpack(self, row: bytes) -> Job:
        if self._last is None or self._last[0] is not row:
            self._last = (row, unpack_job(row))
        return self._last[1]
