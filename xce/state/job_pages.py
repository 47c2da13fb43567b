"""The jobs' rows, kept so that a million take little memory and no step costs by their number.

Rows are in small pages, so no large dict is ever resized, and a snapshot borrows the pages instead
of copying the rows. A job that is at rest is held as MessagePack, in a fifth of the memory. No
reader can tell which jobs are.
"""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from xce.model.job_ids import ARRAY_BITS, LAST_JOB_ID
from xce.model.jobs import PLACED_STATES, Job

UNPACKED_ROWS = 20_000  # The latest to change, which are the likeliest to be read.
_PAGE_BITS = 8
_WITHIN_ELEMENT_PAGE = ((1 << _PAGE_BITS) - 1) << ARRAY_BITS

Page = dict[int, Job | bytes]

_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(Job).decode


def _page_of(job_id: int) -> int:
    return job_id >> _PAGE_BITS if job_id <= LAST_JOB_ID else ~(job_id & ~_WITHIN_ELEMENT_PAGE)


@dataclass(frozen=True, slots=True)
class LentPages:
    """The rows as they were. They never change, so another thread may read them."""

    _pages: list[Page]

    def __iter__(self) -> Iterator[Job]:
        for page in self._pages:
            yield from [_unpack(row) if isinstance(row, bytes) else row for row in page.values()]

    def encodable(self) -> Iterator[list[Any]]:
        """For each page, what encodes as its jobs do."""
        for page in self._pages:
            yield [msgspec.Raw(row) if isinstance(row, bytes) else row for row in page.values()]


class JobPages(Mapping[int, Job]):
    """The order of the rows follows from the log alone, and an array comes before its elements."""

    def __init__(self) -> None:
        self._pages: dict[int, Page] = {}
        self._own: dict[int, Page] = {}  # Those that no snapshot has borrowed.
        self._unpacked: deque[int] = deque()
        self._count = 0
        self._last: tuple[bytes, Job] | None = None  # A row that is read is often replaced next.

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

    def put(self, job: Job) -> Job | None:
        """Return the row that it replaces."""
        job_id, key = job.id, _page_of(job.id)
        page = self._own.get(key) or self._make_own(key)
        previous, page[job_id] = page.get(job_id), job
        if job.array is None and job.state not in PLACED_STATES:
            self._unpacked.append(job_id)
            if len(self._unpacked) > UNPACKED_ROWS:
                self._pack(self._unpacked.popleft())
        if previous is None:
            self._count += 1
        return self._unpack(previous) if isinstance(previous, bytes) else previous

    def remove(self, job_id: int) -> None:
        key = _page_of(job_id)
        page = self._own.get(key) or self._make_own(key)
        del page[job_id]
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
            self._last = (row, _unpack(row))
        return self._last[1]

    def _pack(self, job_id: int) -> None:
        key = _page_of(job_id)
        page = self._pages.get(key)
        row = page.get(job_id) if page else None
        if isinstance(row, Job) and row.state not in PLACED_STATES:
            (self._own.get(key) or self._make_own(key))[job_id] = _pack(row)
